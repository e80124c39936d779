"""One track's way over lines and through zones. It follows the point that `tracking.anchor` gives."""

import math
from collections import deque
from dataclasses import dataclass

from edgeage.boxes import Point
from edgeage.results import Crossing
from edgeage.tracking.events import TrackSeen
from edgeage.visits.regions import Line, Regions


@dataclass(frozen=True)
class CountingConfig:
    """The thresholds of counting, in seconds (`_s`) and in the person's own height (`_heights`)."""

    clearance_heights: float = 0.08
    """A detector's jitter is no crossing. So a side counts once the anchor is this far into it."""
    end_clearance_heights: float = 0.04
    """This far is enough for the side on which a track begins or ends, where no jitter can count twice."""
    stay_s: float = 0.06
    """And once it has been there for this long, unless it came in a steady walk."""
    steady_step_share: float = 0.5
    """A walk is steady when two steps in a row differ by less than this share of the longer one."""
    heading_heights: float = 0.2
    """Someone's heading is known once they have gone this far."""
    heading_s: float = 2.0
    """They have to do so within this time."""
    edge_margin_heights: float = 0.1
    """A box this close to the frame's edge is coming in or going out, if it heads that way."""
    top_share: float = 0.05
    """A line within this share of the frame from its top is blind, until someone crosses it."""
    blind_after_visits: int = 5
    """So is one at which this many visits began or ended, with all their feet on one side."""


class LineCounter:
    """Finds one track's crossings of one line."""

    def __init__(self, name: str, line: Line, point: Point, t: float, config: CountingConfig) -> None:
        self._name = name
        self._line = line
        self._config = config
        self._length = line.length
        self._t = t
        self._point = point
        _, self._right = line.coordinates(point)
        self._start_right = self._right
        self._first_side: bool | None = None  # the first and the last side that counted; True is the right
        self._side: bool | None = None
        self._is_pending = False  # whether it is on a new side, but only far enough for a track that ends there
        self._arrived_at = t  # on the side that the anchor is on now
        self._between_ends = False  # whether it came through the line, and not around it

    def update(self, point: Point, t: float, person_height: float, is_steady: bool = False) -> Crossing | None:
        """`is_steady` says that this step is much like the one before, so that neither end of them is a stray box."""
        _, right = self._line.coordinates(point)
        on_right = right > 0
        has_stayed = on_right == (self._right > 0)
        config = self._config
        height = person_height / self._length  # like `right`, in lengths of the line
        end_clearance = config.end_clearance_heights * height
        if self._side is None:
            if is_steady and abs(self._start_right) > end_clearance:
                self._first_side = self._side = self._start_right > 0
            elif has_stayed and max(abs(right), abs(self._right)) > end_clearance:
                self._first_side = self._side = on_right
        if not has_stayed:
            share = self._right / (self._right - right)  # of the step, at which it meets the line
            self._arrived_at = self._t + share * (t - self._t)
            self._between_ends = self._line.meets(self._point, point)
        self._t = t
        self._point = point
        self._right = right

        has_arrived = is_steady or (has_stayed and t - self._arrived_at >= config.stay_s)
        self._is_pending = self._side not in (None, on_right) and has_arrived and abs(right) > end_clearance
        return self.settle() if abs(right) > config.clearance_heights * height else None

    def settle(self) -> Crossing | None:
        """Takes the side that the anchor has reached as its own. Call it too when the track ends."""
        if not self._is_pending:
            return None
        self._is_pending = False
        self._side = self._right > 0
        return self._crossing(self._side, self._arrived_at) if self._between_ends else None

    def enter(self, outside: Point, t: float) -> Crossing | None:
        """The track began at `t`, having come in from this point on the frame's edge."""
        came_from_right = self._line.is_on_right(outside)
        if self._first_side is None:
            self._first_side = self._side = came_from_right
            self._between_ends = self._line.meets(outside, self._point)
        elif self._first_side != came_from_right and self._line.meets(outside, self._point):
            return self._crossing(self._first_side, t)
        return None

    def leave(self, outside: Point) -> Crossing | None:
        """The track has ended, going out toward this point on the frame's edge."""
        goes_right = self._line.is_on_right(outside)
        if self._side is None or self._side == goes_right:
            return None
        if (self._right > 0) == goes_right:
            return self._crossing(goes_right, self._arrived_at) if self._between_ends else None
        return self._crossing(goes_right, self._t) if self._line.meets(self._point, outside) else None

    def _crossing(self, to_right: bool, t: float) -> Crossing:
        return Crossing(self._name, "in" if to_right else "out", t)


class RegionState:
    """One track's crossings of all lines, and its seconds in each zone.

    A detector loses someone before their feet reach the frame's edge. So a path that begins or ends there is extended
    to the edge, and a line along it is counted too.
    """

    def __init__(self, regions: Regions, config: CountingConfig) -> None:
        self._regions = regions
        self._config = config
        self._counters: list[LineCounter] = []
        self._trail: deque[TrackSeen] = deque()  # the latest sightings, for long enough to tell a heading
        self._entry: TrackSeen | None = None  # the first sighting, until the heading from it is known
        self._inside: list[str] = []
        self._frame_s = math.inf  # the shortest time between two sightings
        self.crossings: list[Crossing] = []
        self.dwell = dict.fromkeys(regions.zones, 0.0)

    def update(self, seen: TrackSeen) -> None:
        point = seen.anchor.point
        trail = self._trail
        inside = [name for name, zone in self._regions.zones.items() if zone.contains(point)]
        if trail and not seen.anchor.corrected:
            for name in (*inside, *self._inside):  # each end of a step stands for half of its time
                self.dwell[name] += (seen.t - trail[-1].t) / 2
            if self._counters:
                self._step(seen)
        else:
            self._add([counter.settle() for counter in self._counters])
            lines = self._regions.lines.items()
            self._counters = [LineCounter(name, line, point, seen.t, self._config) for name, line in lines]
            self._entry = None if trail else seen
            trail.clear()
        trail.append(seen)
        while len(trail) > 2 and seen.t - trail[0].t > self._config.heading_s:
            trail.popleft()
        self._inside = inside

    def end(self) -> None:
        """The track has ended."""
        self._add([counter.settle() for counter in self._counters])
        last = self._trail[-1]
        before = next((seen for seen in reversed(self._trail) if self._are_apart(seen, last)), None)
        outside = before and self._edge_beyond(before, last)
        if outside:
            self._add([counter.leave(outside) for counter in self._counters])

    def _step(self, seen: TrackSeen) -> None:
        self._frame_s = min(self._frame_s, seen.t - self._trail[-1].t)
        is_steady = self._is_steady(seen)
        point = seen.anchor.point
        self._add([counter.update(point, seen.t, seen.person_height, is_steady) for counter in self._counters])
        entry = self._entry
        if entry and self._are_apart(entry, seen):
            self._entry = None
            outside = self._edge_beyond(seen, entry)
            if outside and entry is self._trail[0]:
                self._add([counter.enter(outside, entry.t) for counter in self._counters])

    def _add(self, crossings: list[Crossing | None]) -> None:
        self.crossings += filter(None, crossings)

    def _is_steady(self, seen: TrackSeen) -> bool:
        if len(self._trail) < 2:
            return False
        before = _velocity(self._trail[-2], self._trail[-1])
        now = _velocity(self._trail[-1], seen)
        return math.dist(before, now) < self._config.steady_step_share * max(math.hypot(*before), math.hypot(*now))

    def _are_apart(self, first: TrackSeen, second: TrackSeen) -> bool:
        return math.dist(first.anchor.point, second.anchor.point) > self._config.heading_heights * first.person_height

    def _edge_beyond(self, inner: TrackSeen, outer: TrackSeen) -> Point | None:
        """The point of the frame's edge that the way from `inner` to `outer` leads to, if `outer` touches that edge."""
        x, y = outer.anchor.point
        step_x = x - inner.anchor.point.x
        step_y = y - inner.anchor.point.y
        width, height = outer.size
        box = outer.box
        # At a low frame rate, the last step to the edge falls between two frames.
        step = math.hypot(step_x, step_y) * self._frame_s / max(abs(outer.t - inner.t), self._frame_s, 1e-6)
        margin = self._config.edge_margin_heights * outer.person_height + step
        if abs(step_x) >= abs(step_y):
            if step_x < 0:
                return Point(0, y) if box.x1 < margin else None
            return Point(width, y) if box.x2 > width - margin else None
        if step_y < 0:
            return Point(x, 0) if box.y1 < margin else None
        return Point(x, height) if box.y2 > height - margin else None


def _velocity(first: TrackSeen, second: TrackSeen) -> Point:
    elapsed = max(second.t - first.t, 1e-6)  # two frames may have one time
    start = first.anchor.point
    end = second.anchor.point
    return Point((end.x - start.x) / elapsed, (end.y - start.y) / elapsed)
