"""What can change in a store, as plain data: what a watch writes, and what a device tells its centre."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgeage.results import Visit
from edgeage.store.rows import View


class Entry(NamedTuple):
    """A visit, with the footage that it came from."""

    visit: Visit
    camera: str | None = None
    watch: str | None = None
    dated: float | None = None  # for one without a time: when it was first stored


@dataclass
class Piece:
    """Time that was watched without a break, in seconds into the stream."""

    start: float
    end: float
    view: View | None
    recording: str | None


class Watched(NamedTuple):
    """A span of one camera's time, in Unix seconds."""

    id: str
    source: str
    start: float
    end: float
    live: bool
    camera: str
    watch: str | None = None
    recording: str | None = None
    view: View | None = None


class Erasure(NamedTuple):
    """What a watch has replaced. It spares that watch's own visits and spans, unless it names their ids."""

    watch: str
    camera: str | None = None
    times: Sequence[tuple[float, float]] = ()  # of that camera; a visit goes if it lies wholly within one
    recordings: Sequence[str] = ()
    visits: Sequence[str] = ()
    spans: Sequence[str] = ()


class Purge(NamedTuple):
    """An order to erase, which each store carries out once."""

    id: str
    source: str | None  # a digest of its name, or None for all
    before: float


class Changes(NamedTuple):
    """Erasures come first: the visits and spans are as they were after all of them."""

    erasures: list[Erasure]
    entries: list[Entry]
    spans: list[Watched]
    revision: int  # of the last of them

    @property
    def visits(self) -> list[Visit]:
        return [entry.visit for entry in self.entries]
