"""The geometry of counting lines, zones and ignored regions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from edgeage.arrays import Doubles
from edgeage.boxes import FrameSize, Point, Scale
from edgeage.detection.polygons import Polygon
from edgeage.errors import InputError

MAX_REGIONS = 100
MAX_CORNERS = 1000
_MAX_COORDINATE = 1e9
_MIN_PIXELS = 2  # of a line's length, and of a polygon's width
_LARGEST_FRAME = FrameSize(65_535, 65_535)
_UNITS = "in pixels, or all from 0 to 1 as fractions of the frame"
_POLYGON = "the corners (x, y) of a polygon, or two opposite corners of a rectangle"
Region = TypeVar("Region")


class Line(NamedTuple):
    """The direction "in" is toward the right of someone who looks from `start` to `end` on screen."""

    start: Point
    end: Point

    @property
    def length(self) -> float:
        return math.dist(self.start, self.end)

    def coordinates(self, point: Point) -> tuple[float, float]:
        """How far a point is along the line from its start, and how far to its right; both in lengths of the line."""
        start, end = self
        line_x = end.x - start.x
        line_y = end.y - start.y
        x = point.x - start.x
        y = point.y - start.y
        squared_length = line_x * line_x + line_y * line_y
        return (x * line_x + y * line_y) / squared_length, (y * line_x - x * line_y) / squared_length

    def is_on_right(self, point: Point) -> bool:
        _, right = self.coordinates(point)
        return right > 0

    def meets(self, first: Point, second: Point) -> bool:
        """Whether the step between two points goes through the line, between its ends."""
        first_along, first_right = self.coordinates(first)
        second_along, second_right = self.coordinates(second)
        if (first_right > 0) == (second_right > 0):
            return False
        share = first_right / (first_right - second_right)
        return 0 <= first_along + share * (second_along - first_along) <= 1


class Regions(NamedTuple):
    """As they were given, until `placed` has turned fractions into pixels."""

    lines: dict[str, Line]
    zones: dict[str, Polygon]
    ignored: tuple[Polygon, ...] = ()

    def placed(self, size: FrameSize) -> "Regions":
        """In the pixels of a stream's first frame. Raises an `InputError` for one that could never count anything."""
        regions = self._mapped(lambda points: _in_pixels(points, size))
        for label, points, is_line in regions._shapes():
            if not _is_large_enough(Polygon(points).clipped(size), is_line):
                given = ", ".join(f"({x:g}, {y:g})" for x, y in points)
                raise InputError(
                    f"{label} is at {given:.80}, which leaves under {_MIN_PIXELS} pixels of it in the "
                    f"{size.width}x{size.height} frame; expected it within the frame, {_UNITS}."
                )
        return regions

    def scaled(self, scale: Scale) -> "Regions":
        return self._mapped(lambda points: tuple(map(scale.point, points)))

    def _mapped(self, change: Callable[[tuple[Point, ...]], tuple[Point, ...]]) -> "Regions":
        return Regions(
            {name: Line(*change(line)) for name, line in self.lines.items()},
            {name: Polygon(change(zone.corners)) for name, zone in self.zones.items()},
            tuple(Polygon(change(region.corners)) for region in self.ignored),
        )

    def _shapes(self) -> Iterator[tuple[str, tuple[Point, ...], bool]]:
        """Each one's name in errors, its points, and whether it is a line."""
        for name, line in self.lines.items():
            yield f"The line {name!r}", line, True
        for name, zone in self.zones.items():
            yield f"The zone {name!r}", zone.corners, False
        for number, region in enumerate(self.ignored, 1):
            yield f"Region {number} of ignore", region.corners, False


def parse_lines(given: Any) -> dict[str, Line]:
    return _parse_named(given, "line", _line, f"two points (x, y) that are {_MIN_PIXELS} pixels or more apart")


def parse_zones(given: Any) -> dict[str, Polygon]:
    return _parse_named(given, "zone", _polygon, _POLYGON)


def parse_ignored(given: Any) -> tuple[Polygon, ...]:
    is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim > 0)
    if not is_list or len(given) > MAX_REGIONS:
        raise InputError(f"ignore is not a list of at most {MAX_REGIONS} regions; expected each as {_POLYGON}.")
    return tuple(
        _parse(coordinates, f"Region {number} of ignore", _polygon, _POLYGON)
        for number, coordinates in enumerate(given, 1)
    )


def _parse_named(given: Any, noun: str, build: Callable[[Doubles], Region | None], expected: str) -> dict[str, Region]:
    is_named = isinstance(given, Mapping) and all(isinstance(name, str) and name for name in given)
    if not is_named or len(given) > MAX_REGIONS:
        raise InputError(f"{noun}s is not a dict of at most {MAX_REGIONS} names; expected each with {expected}.")
    return {name: _parse(coordinates, f"The {noun} {name!r}", build, expected) for name, coordinates in given.items()}


def _parse(coordinates: Any, label: str, build: Callable[[Doubles], Region | None], expected: str) -> Region:
    points = _points(coordinates)
    region = None if points is None else build(points)
    if region is None:
        raise InputError(f"{label} is {coordinates!r:.80}; expected {expected}, {_UNITS}.")
    return region


def _points(coordinates: Any) -> Doubles | None:
    try:
        points = np.array(coordinates, np.float64)
    except (TypeError, ValueError):
        return None
    if points.shape == (4,):
        points = points.reshape(2, 2)
    if points.shape[1:] != (2,) or not 2 <= len(points) <= MAX_CORNERS:
        return None
    return points if (np.abs(points) < _MAX_COORDINATE).all() else None


def _line(points: Doubles) -> Line | None:
    if len(points) != 2:
        return None
    line = Line(*(Point(*point) for point in points.tolist()))
    return line if _could_count(Polygon(line), is_line=True) else None


def _polygon(points: Doubles) -> Polygon | None:
    if len(points) == 2:
        (x1, y1), (x2, y2) = points
        points = np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)])
    polygon = Polygon(tuple(Point(*point) for point in points.tolist()))
    return polygon if _could_count(polygon, is_line=False) else None


def _could_count(shape: Polygon, is_line: bool) -> bool:
    """As far as can be told before there is a frame."""
    return _is_large_enough(Polygon(_in_pixels(shape.corners, _LARGEST_FRAME)), is_line)


def _is_large_enough(shape: Polygon, is_line: bool) -> bool:
    length, width = shape.extents()
    return round(length if is_line else width, 6) >= _MIN_PIXELS


def _in_pixels(points: Sequence[Point], size: FrameSize) -> tuple[Point, ...]:
    are_fractions = all(0 <= value <= 1 for point in points for value in point)
    return tuple(map(Scale(*size).point, points)) if are_fractions else tuple(points)
