"""Text on a picture, placed so that no label covers another."""

from collections.abc import Iterator
from itertools import product

from PIL import ImageDraw

from edgeage.boxes import Box, FrameSize, Point
from edgeage.cli.output.style import PANEL, font
from edgeage.escaping import printable

Color = tuple[int, int, int]
_LINES_OF_TEXT = 36  # in a frame's height
_MIN_TEXT_SIZE = 11
_PADDING = 2
# The places to try, as steps sideways in half widths and downward in lines, nearest first.
_STEPS = sorted(product(range(-6, 7), range(-12, 13)), key=lambda step: (2.5 * step[0]) ** 2 + step[1] ** 2)


class Labels:
    """For one picture. Earlier labels get the better places."""

    def __init__(self, pen: ImageDraw.ImageDraw, size: FrameSize) -> None:
        self.text_size = max(round(size.height / _LINES_OF_TEXT), _MIN_TEXT_SIZE)
        self.line_height = self.text_size + 2 * _PADDING
        self._pen = pen
        self._size = size
        self.placed: list[tuple[Box, str, Color]] = []

    def add(self, text: str, corner: Point, color: Color) -> None:
        """With its bottom left at `corner`, or else nearby with a line to it. With no room at all it is left out."""
        text = printable(text)
        width = self._pen.textlength(text, font(self.text_size)) + 2 * _PADDING
        for tries, box in enumerate(self._places(corner, width)):
            if not any(box.overlap(other) for other, _, _ in self.placed):
                if tries:
                    nearest_x = min(max(corner.x, box.x1), box.x2)
                    self._pen.line([corner, (nearest_x, box.center.y)], color, 2)
                self.placed.append((box, text, color))
                return

    def draw(self) -> None:
        """Last, so that the labels lie on top."""
        for box, text, color in self.placed:
            self._pen.rectangle((box.x1, box.y1, box.x2 - 1, box.y2 - 1), PANEL)
            self._pen.text((box.x1 + _PADDING, box.center.y), text, color, font(self.text_size), "lm")

    def _places(self, corner: Point, width: float) -> Iterator[Box]:
        height = self.line_height
        for across, down in _STEPS:
            left = round(max(min(corner.x + across * width / 2, self._size.width - width), 0))
            top = round(max(min(corner.y + (down - 1) * height, self._size.height - height), 0))
            yield Box(left, top, left + width, top + height)
