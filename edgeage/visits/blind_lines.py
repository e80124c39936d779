"""Notices the lines that people in a view cannot be seen to cross."""

from collections import Counter
from collections.abc import Iterable

from edgeage.boxes import Box, FrameSize, Point
from edgeage.detection.polygons import Polygon
from edgeage.tracking.events import TrackSeen
from edgeage.visits.counting import CountingConfig
from edgeage.visits.regions import Line

_TOO_HIGH = (
    "The line {name!r} lies along the top of the frame, where no feet have been seen. "
    "Lines count feet, so move it down onto the floor that people walk over."
)
_ONE_SIDED = (
    "People come into view or leave it at the line {name!r}, and their feet are never seen beyond it. "
    "Lines count feet, so move it further onto the open floor."
)


class BlindLines:
    """A line that is merely not used is not blind. One that anybody has crossed never is."""

    def __init__(self, lines: dict[str, Line], size: FrameSize, config: CountingConfig) -> None:
        self._config = config
        self._uncrossed = dict(lines)
        self._too_high = {name for name, line in lines.items() if _lowest(line, size) < config.top_share * size.height}
        self._sides: dict[str, set[bool]] = {name: set() for name in lines}  # on which visits began or ended
        self._cut_short: Counter[str] = Counter()  # the visits that began or ended with the line across the body

    def advice(self) -> dict[str, str]:
        advice = {}
        for name in self._uncrossed:
            if name in self._too_high:
                advice[name] = _TOO_HIGH.format(name=name)
            elif len(self._sides[name]) == 1 and self._cut_short[name] >= self._config.blind_after_visits:
                advice[name] = _ONE_SIDED.format(name=name)
        return advice

    def add_crossed(self, names: Iterable[str]) -> None:
        for name in names:
            self._uncrossed.pop(name, None)

    def add_visit(self, first: TrackSeen, last: TrackSeen) -> None:
        for name, line in self._uncrossed.items():
            self._sides[name] |= {line.is_on_right(seen.anchor.point) for seen in (first, last)}
            self._cut_short[name] += any(_lies_across(line, seen.box) for seen in (first, last))


def _lowest(line: Line, size: FrameSize) -> float:
    return max(corner.y for corner in Polygon(line).clipped(size).corners)


def _lies_across(line: Line, box: Box) -> bool:
    left = Point(box.x1, box.center.y)
    right = Point(box.x2, box.center.y)
    top = Point(box.center.x, box.y1)
    bottom = Point(box.center.x, box.y2)
    return line.meets(left, right) or line.meets(top, bottom)
