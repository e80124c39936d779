"""Turns a stream's track events into visits."""

from edgeage.boxes import FrameSize
from edgeage.results import Crossing
from edgeage.tracking.events import TrackSeen
from edgeage.tracking.track import Track
from edgeage.visits.blind_lines import BlindLines
from edgeage.visits.counting import CountingConfig
from edgeage.visits.open_visit import OpenVisit
from edgeage.visits.regions import Regions


class OpenVisits:
    """One for each track. `regions` are in the pixels of a frame of this `size`."""

    def __init__(self, regions: Regions, size: FrameSize, config: CountingConfig) -> None:
        self._regions = regions
        self._size = size
        self._config = config
        self._visits: dict[Track, OpenVisit] = {}
        self._reported: dict[Track, int] = {}  # how many crossings `newly_crossed` has given
        self._blind_lines = BlindLines(regions.lines, size, config)

    @property
    def blind_lines(self) -> dict[str, str]:
        return self._blind_lines.advice()

    def crossings(self, track: Track) -> tuple[Crossing, ...]:
        visit = self._visits.get(track)
        return visit.crossings_in_order if visit else ()

    def add(self, seen: TrackSeen) -> None:
        visit = self._visits.get(seen.track)
        if visit is None:
            visit = self._visits[seen.track] = OpenVisit(self._regions, self._size, self._config)
        known = len(visit.crossings)
        visit.add(seen)
        if len(visit.crossings) > known:
            self._blind_lines.add_crossed(crossing.line for crossing in visit.crossings[known:])

    def end(self, track: Track) -> OpenVisit:
        visit = self._visits[track]
        self.discard(track)
        visit.end()
        self._blind_lines.add_crossed(crossing.line for crossing in visit.crossings)
        if visit.first and visit.last:
            self._blind_lines.add_visit(visit.first, visit.last)
        return visit

    def discard(self, track: Track) -> None:
        self._visits.pop(track, None)
        self._reported.pop(track, None)

    def newly_crossed(self) -> dict[Track, OpenVisit]:
        """Those with a crossing since the last call. One that may yet be discarded waits until it cannot."""
        crossed = {}
        for track, visit in self._visits.items():
            if len(visit.crossings) > self._reported.get(track, 0) and track.is_visitor:
                self._reported[track] = len(visit.crossings)
                crossed[track] = visit
        return crossed
