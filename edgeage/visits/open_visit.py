"""A visit while it lasts."""

from edgeage.boxes import FrameSize
from edgeage.cues.ensemble import Finding
from edgeage.results import Crossing, Shot, Visit
from edgeage.tracking.events import TrackSeen
from edgeage.tracking.track import Track
from edgeage.visits.counting import CountingConfig, RegionState
from edgeage.visits.regions import Regions
from edgeage.visits.stream import Stream

_FACE_SHOT_BONUS = 3  # a view with the face is worth this many without


class OpenVisit:
    """Gathers where one track went, and its best view."""

    def __init__(self, regions: Regions, size: FrameSize, config: CountingConfig) -> None:
        """It counts in the pixels of a frame of this `size`, which are those of the `regions`."""
        self._size = size
        self._region_state = RegionState(regions, config)
        self._best: TrackSeen | None = None
        self._best_quality = 0.0
        self.first: TrackSeen | None = None
        self.last: TrackSeen | None = None

    @property
    def crossings(self) -> list[Crossing]:
        """As they were noticed."""
        return self._region_state.crossings

    @property
    def crossings_in_order(self) -> tuple[Crossing, ...]:
        return tuple(sorted(self.crossings, key=lambda crossing: crossing.seconds))

    def add(self, seen: TrackSeen) -> None:
        self.last = seen.in_frame(self._size)
        self.first = self.first or self.last
        self._region_state.update(self.last)
        quality = seen.score**2 * self.last.person_height
        if seen.face_seen:
            quality *= _FACE_SHOT_BONUS
        if quality > self._best_quality:
            self._best = seen
            self._best_quality = quality

    def end(self) -> None:
        self._region_state.end()

    def as_visit(self, track: Track, finding: Finding, stream: Stream) -> Visit:
        """As far as it has got."""
        shot = None
        part = stream.part_at(self._best.t if self._best else track.start)
        if self._best:
            x1, y1, x2, y2 = self._best.box
            shot = Shot(self._best.t - (part.offset if part else 0), (x1, y1, x2, y2))
        return Visit(
            id=stream.visit_id(track),
            source=stream.name,
            start=track.start,
            end=track.last_seen,
            **finding._asdict(),
            started_at=stream.clock(track.start),
            crossings=self.crossings_in_order,
            dwell=dict(self._region_state.dwell),
            file=part.file if part else None,
            shot=shot,
            recording=part.recording if part else None,
        )
