"""How much of the time the cameras that a question is about were watched."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from edgeage.arrays import Doubles

_FOR_EVER = 1e12
_INSTANT = 1e-3  # an exclusive end lies this much after the last moment that it includes
_Intervals = dict[str, list[tuple[float, float]]]  # by camera


class CameraSpan(NamedTuple):
    camera: str
    start: float
    end: float
    live: bool
    is_blind: bool  # for the line that is asked about
    is_recorded: bool  # by a watch, which leaves no time unaccounted for; else a caller added it


class Coverage:
    """Between two times. `spans` come in order of their start."""

    def __init__(self, spans: Iterable[CameraSpan], since: float | None, until: float | None) -> None:
        self._since = -math.inf if since is None else since
        self._until = math.inf if until is None else until
        self._watched: _Intervals = defaultdict(list)
        self._expected: _Intervals = defaultdict(list)
        self._moments = [self._since, self._until - _INSTANT]
        self.is_recorded = False
        for span in spans:
            self.is_recorded |= span.is_recorded
            # A camera is expected from its first span on, so one that is down shows. Recordings add up.
            _extend(self._expected[span.camera], span.start, _FOR_EVER if span.live else span.end)
            start = max(span.start, self._since)
            end = min(span.end, self._until)
            if start < end:
                self._moments += [start, end - _INSTANT]
                if not span.is_blind:
                    _extend(self._watched[span.camera], start, end)

    @property
    def is_known(self) -> bool:
        return bool(self._expected)

    @property
    def is_unwatched(self) -> bool:
        return self.is_known and not self._watched

    def moments(self) -> list[float]:
        """The ends of what was asked for and of what was watched. The periods have to hold them."""
        return [moment for moment in self._moments if math.isfinite(moment)]

    def shares(self, edges: Doubles) -> Doubles:
        """Per period, the time watched over the time that all cameras should have been."""
        watched = _total_seconds(self._watched, edges)
        expected = np.maximum(_total_seconds(self._expected, edges), np.diff(edges))
        return np.asarray((watched / expected).round(7).clip(0, 1))


def _extend(intervals: list[tuple[float, float]], start: float, end: float) -> None:
    last_start, last_end = intervals[-1] if intervals else (-math.inf, -math.inf)
    if start <= last_end:
        intervals[-1] = last_start, max(last_end, end)
    else:
        intervals.append((start, end))


def _total_seconds(by_camera: _Intervals, edges: Doubles) -> Doubles:
    """How much of each period the intervals cover, summed, in time that is linear in their number."""
    count = len(edges) - 1
    intervals = np.array([each for own in by_camera.values() for each in own]).reshape(-1, 2)
    if not count or not len(intervals):
        return np.zeros(count)
    starts, ends = intervals.clip(edges[0], edges[-1]).T
    first = (edges.searchsorted(starts, "right") - 1).clip(max=count - 1)
    last = (edges.searchsorted(ends, "right") - 1).clip(max=count - 1)
    # Whole periods from the first up to the last, less the part before the start, and with the part before the end.
    whole = np.cumsum(np.bincount(first, minlength=count) - np.bincount(last, minlength=count)) * np.diff(edges)
    parts = np.bincount(last, ends - edges[last], count) - np.bincount(first, starts - edges[first], count)
    return np.asarray(whole + parts)
