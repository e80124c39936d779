"""The interface of every cue."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar
from weakref import WeakKeyDictionary

from edgeage.age import Age
from edgeage.arrays import Pixels
from edgeage.detection.detector import Detections
from edgeage.media.picture import Picture
from edgeage.tracking.events import Sighting
from edgeage.tracking.track import Track

Record = TypeVar("Record")


class Scene(NamedTuple):
    """One frame, after association. Its pixels are the caller's, so copy what you keep."""

    picture: Picture
    t: float
    sightings: Sequence[Sighting]  # every track that was detected, tentative ones too
    detections: Detections  # also those that no track took
    masks: Sequence[Pixels] | None  # a caller's silhouettes, one for each body


class PerTrack(WeakKeyDictionary[Track, Record], Generic[Record]):
    """A record for each track, which goes when the track does."""

    def __init__(self, new_record: Callable[[], Record]) -> None:
        super().__init__()
        self._new_record = new_record

    def of(self, track: Track) -> Record:
        """Starts one for a track that has none."""
        record = self.get(track)
        if record is None:
            record = self[track] = self._new_record()
        return record


class Cue(Protocol):
    """One kind of evidence about age, for one stream.

    Keep each track's evidence in a `PerTrack`.
    """

    def observe(self, scene: Scene) -> Sequence[Track]:
        """Takes in all of a frame's tracks at once, so that a net can run them as one batch.

        Returns the tracks whose face is now someone else's, which is usually none. Each of those is ended, and
        `observe` is called once more for the frame, with the new tracks alone.
        """

    def age(self, track: Track) -> Age | None:
        """What the cue says so far. None where it cannot apply."""

    def finish(self, track: Track) -> None:
        """A confirmed track has ended: the last chance to use evidence, before `age` is asked for its visit."""
