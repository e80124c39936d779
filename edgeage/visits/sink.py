"""Where a watch writes its visits before it reports them."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from edgeage.results import Visit
from edgeage.visits.config import StreamConfig
from edgeage.visits.stream import Part, Stream


class Ending(Enum):
    COMPLETE = auto()  # a recording was read to its end
    DAMAGED = auto()  # all that could be read of it was
    INTERRUPTED = auto()  # the watch was stopped or closed, so its last visits are cut short


class Step(NamedTuple):
    """What a watch has learned from one frame, or from waiting for one."""

    t: float | None  # of the frame, if one came
    visits: Sequence[Visit] = ()  # those that just ended
    open_visits: Sequence[Visit] = ()  # those that go on and just crossed a line, as far as they have got
    unwatched_since: float | None = None  # from this time on the frames come, but are no good for counting
    blind_lines: frozenset[str] = frozenset()  # those that nobody can cross


class Sink(Protocol):
    """For one camera of one watch, which calls these in this order."""

    # `Tracker.learned`: the camera's last, from `announce` on. The watch sets it, and it is kept with the next write.
    learned: bytes | None

    @property
    def problem(self) -> str | None:
        """Why what was written is not kept yet, such as a full disk."""

    def recall(self, first: Part) -> Mapping[str, Any]:
        """The settings of the last watch of a recording's first part, as keywords of `StreamConfig`."""

    def announce(self, name: str, config: StreamConfig) -> None:
        """Called once, also when the source never answers."""

    def write(self, stream: Stream, step: Step) -> None:
        """Called at each step."""

    def close(self, stream: Stream, visits: list[Visit], ending: Ending) -> None:
        """Called once the source was open, with the visits that were still open."""
