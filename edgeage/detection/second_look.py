"""Looks again, at a finer scale, where the person detector found someone small.

Near its lower limit it merges neighbours and draws boxes too tall, which hides the children in a group.
"""

import math

import numpy as np

from edgeage.arrays import Floats
from edgeage.boxes import OUTWARD, SCORE, Box, FrameSize, heights
from edgeage.media.picture import Picture
from edgeage.people.nets import LONGEST_SIDE, PersonNets, distinct

_SMALL_HEIGHT = 44  # in the detector's pixels
_MIN_SCORE = 0.3
_MARGIN_HEIGHTS = 0.4
_MAX_GROWTH = 1.25  # someone who is taller than small by more than this was seen well enough the first time


def with_second_look(nets: PersonNets, picture: Picture, rows: Floats, factor: int) -> Floats:
    """`rows` of x1, y1, x2, y2, score were found at this `factor`. The small ones are replaced."""
    is_small = heights(rows) < _SMALL_HEIGHT * factor
    small = rows[is_small & (rows[:, SCORE] >= _MIN_SCORE), :SCORE]
    size = FrameSize.of(picture.pixels)
    finer = max(factor // 2, math.ceil(max(size) / LONGEST_SIDE))
    if finer >= factor or not len(small):
        return rows

    grown = (small + _MARGIN_HEIGHTS * heights(small)[:, None] * OUTWARD).clip(0, size * 2)
    kept = [rows[~is_small]]
    for window in _merged([Box(*corners) for corners in grown.round().tolist()]):
        found = nets.detect_within(picture, window, finer)
        kept.append(found[heights(found) < _MAX_GROWTH * _SMALL_HEIGHT * factor])
    return distinct(np.concatenate(kept))


def _merged(windows: list[Box]) -> list[Box]:
    """Until no two touch."""
    apart: list[Box] = []
    while windows:
        window = windows.pop()
        other = next((other for other in apart if other.touches(window)), None)
        if other is None:
            apart.append(window)
        else:
            apart.remove(other)
            windows.append(window.hull(other))
    return apart
