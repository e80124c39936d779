"""Points and boxes in pixels, with y pointing down. An array of boxes has a row of x1, y1, x2, y2 for each."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeage.arrays import Floats, Pixels
from edgeage.errors import InputError

MAX_BOXES = 10_000
X = 0  # along the last axis of points and sizes
Y = 1
SCORE = 4  # the column after the corners, in the rows that detectors and kernels exchange
OUTWARD = np.array([-1, -1, 1, 1])  # add a multiple of it to grow a box on every side


class Point(NamedTuple):
    x: float
    y: float


class Box(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        return self.y2 - self.y1

    @property
    def center(self) -> Point:
        return Point((self.x1 + self.x2) / 2, (self.y1 + self.y2) / 2)

    @property
    def area(self) -> float:
        return self.width * self.height

    def overlap(self, other: "Box") -> float:
        """The area that they share."""
        width = min(self.x2, other.x2) - max(self.x1, other.x1)
        height = min(self.y2, other.y2) - max(self.y1, other.y1)
        return max(width, 0) * max(height, 0)

    def hull(self, other: "Box") -> "Box":
        """The smallest box that holds both."""
        return Box(min(self.x1, other.x1), min(self.y1, other.y1), max(self.x2, other.x2), max(self.y2, other.y2))

    def margin_in(self, size: "FrameSize") -> float:
        """Its distance from the nearest edge of the frame."""
        return min(self.x1, self.y1, size.width - self.x2, size.height - self.y2)

    def touches(self, other: "Box", margin: float = 0) -> bool:
        gap_x = max(self.x1 - other.x2, other.x1 - self.x2)
        gap_y = max(self.y1 - other.y2, other.y1 - self.y2)
        return max(gap_x, gap_y) < margin


class FrameSize(NamedTuple):
    width: int
    height: int

    @classmethod
    def of(cls, pixels: Pixels) -> "FrameSize":
        height, width = pixels.shape[:2]
        return cls(width, height)


class Scale(NamedTuple):
    """From the pixels of one frame size to those of another."""

    x: float
    y: float

    @classmethod
    def between(cls, old: FrameSize, new: FrameSize) -> "Scale":
        return cls(new.width / old.width, new.height / old.height)

    def point(self, point: Point) -> Point:
        return Point(point.x * self.x, point.y * self.y)

    def box(self, box: Box) -> Box:
        return Box(box.x1 * self.x, box.y1 * self.y, box.x2 * self.x, box.y2 * self.y)


class ScoredBoxes(NamedTuple):
    boxes: Floats  # (N, 4)
    scores: Floats  # (N,), from 0 to 1

    @classmethod
    def from_rows(cls, rows: Floats) -> "ScoredBoxes":
        """From rows of x1, y1, x2, y2, score."""
        return cls(rows[:, :SCORE], rows[:, SCORE])

    def select(self, chosen: NDArray[np.bool_]) -> "ScoredBoxes":
        return ScoredBoxes(self.boxes[chosen], self.scores[chosen])

    def joined(self, other: "ScoredBoxes") -> "ScoredBoxes":
        return ScoredBoxes(np.concatenate([self.boxes, other.boxes]), np.concatenate([self.scores, other.scores]))


NO_BOXES = ScoredBoxes(np.zeros((0, 4), np.float32), np.zeros(0, np.float32))


class Motion(Enum):
    """Whether what a box shows has moved."""

    MOVED = auto()  # its place looked different a moment ago
    PARTLY_MOVED = auto()  # a face, part of which looks as it did: it moved a little, or something is in front of it
    UNKNOWN = auto()  # too much of it is hidden to tell
    STILL = auto()  # its place has looked just like this before
    FIXED = auto()  # and that was long ago

    @property
    def is_still(self) -> bool:
        return self is Motion.STILL or self is Motion.FIXED

    @property
    def may_be_scenery(self) -> bool:
        return self.is_still or self is Motion.PARTLY_MOVED


class Motions(NamedTuple):
    """One for each of a frame's detections."""

    bodies: Sequence[Motion]
    faces: Sequence[Motion]
    repeated: bool = False  # the detections and their motions are those of the frame before


def sizes(boxes: NDArray[Any]) -> NDArray[Any]:
    """(N, 2): each box's width and height."""
    return boxes[:, 2:4] - boxes[:, :2]  # type: ignore[no-any-return]


def widths(boxes: Floats) -> Floats:
    return boxes[:, 2] - boxes[:, 0]


def heights(boxes: Floats) -> Floats:
    return boxes[:, 3] - boxes[:, 1]


def centers(boxes: NDArray[Any]) -> NDArray[Any]:
    """(N, 2): each box's x and y."""
    return (boxes[:, :2] + boxes[:, 2:4]) / 2  # type: ignore[no-any-return]


def areas(boxes: Floats) -> Floats:
    return widths(boxes) * heights(boxes)


def overlaps(first: Floats, second: Floats) -> Floats:
    """The area shared by each pair of boxes."""
    sides = np.minimum(first[:, None, 2:4], second[:, 2:4]) - np.maximum(first[:, None, :2], second[:, :2])
    np.maximum(sides, 0, out=sides)
    return np.asarray(sides[..., 0] * sides[..., 1])


def ious(first: Floats, second: Floats) -> Floats:
    """The intersection over union of each pair of boxes."""
    shared = overlaps(first, second)
    return np.asarray(shared / (areas(first)[:, None] + areas(second) - shared + 1e-6))


def checked_boxes(boxes: ArrayLike, size: FrameSize) -> Floats:
    """A caller's boxes, clipped to the picture."""
    expected = "expected rows of (x1, y1, x2, y2) in pixels"
    return _clipped(_rows(boxes, (4,), MAX_BOXES, expected), size, expected)


def checked_scored_boxes(boxes: ArrayLike, size: FrameSize, max_boxes: int) -> ScoredBoxes:
    """A caller's boxes, clipped to the picture. A box without a score gets 1."""
    expected = "expected rows of (x1, y1, x2, y2) in pixels, with or without a score of 0 to 1"
    rows = _rows(boxes, (4, 5), max_boxes, expected)
    clipped = _clipped(rows, size, expected)
    if rows.shape[1] <= SCORE:
        return ScoredBoxes(clipped, np.ones(len(rows), np.float32))
    scores = rows[:, SCORE]
    if not (scores.min() >= 0 and scores.max() <= 1):
        raise InputError(f"boxes has scores of {scores.min():g} to {scores.max():g}; {expected}.")
    return ScoredBoxes(clipped, scores)


def _rows(boxes: ArrayLike, columns: tuple[int, ...], max_boxes: int, expected: str) -> Floats:
    try:
        rows = np.array(boxes, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"boxes cannot be read as numbers; {expected}.") from error
    if not rows.size:
        return NO_BOXES.boxes
    if rows.ndim != 2 or rows.shape[1] not in columns or len(rows) > max_boxes:
        raise InputError(f"boxes has shape {rows.shape}; {expected}, at most {max_boxes}.")
    return rows


def _clipped(rows: Floats, size: FrameSize, expected: str) -> Floats:
    far_corner = np.array([size.width, size.height, size.width, size.height], np.float32)
    clipped: Floats = np.minimum(np.maximum(rows[:, :SCORE], 0), far_corner)
    usable = (sizes(clipped) >= 1).all(1)
    if not usable.all():
        box = rows[usable.argmin()].tolist()
        raise InputError(f"The box {box} covers no pixel of the {size.width}x{size.height} image; {expected}.")
    return clipped
