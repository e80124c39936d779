"""What a fixed camera sees when nobody is there. It tells a person from a coat stand that looks like one."""

import math

import numpy as np

from edgeage import _native
from edgeage.arrays import Floats, Pixels
from edgeage.boxes import ScoredBoxes

_FOREGROUND_LEVELS = 14  # the difference from the background that makes a cell foreground
_TIME_CONSTANT_SECONDS = 4.0
_UPDATE_SECONDS = 0.5
_OCCUPIED_SCORE = 0.5  # the background is not learned behind such a body
_TRUSTED_SCORE = 0.7  # such a body needs no second opinion
_MOVING_CAMERA_SHARE = 0.5  # with more foreground than this, the background says nothing
# A body's score changes with the share of foreground in its middle, linearly between these two cases.
_FOREGROUND_SHARES = 0.15, 0.5
_SCORE_CHANGES = -0.15, 0.1
_MIDDLE_INSET = 0.2
_SURROUNDINGS_INSET = -0.1


class BackgroundModel:
    """A running average of the frame, shrunk to cells of `cell_size` pixels."""

    def __init__(self, cells: Pixels, cell_size: int, t: float) -> None:
        self._background = cells.astype(np.float32)
        self._cell_size = cell_size
        self._updated_at = t

    def rescored(self, bodies: ScoredBoxes, cells: Pixels) -> ScoredBoxes:
        """Lowers a weak body's score where it matches the background, and raises it a little where it does not."""
        weak = bodies.scores < _TRUSTED_SCORE
        if not np.count_nonzero(weak):
            return bodies
        foreground = _native.changed_cells(cells, self._background.astype(np.uint8), _FOREGROUND_LEVELS)
        if foreground.mean() > _MOVING_CAMERA_SHARE:
            return bodies
        shares = [foreground[window].mean() for window in self._windows(bodies.boxes[weak], _MIDDLE_INSET)]
        changes = np.interp(shares, _FOREGROUND_SHARES, _SCORE_CHANGES)
        scores = bodies.scores.copy()
        scores[weak] = (scores[weak] + changes).clip(0, _TRUSTED_SCORE - 0.01)
        return ScoredBoxes(bodies.boxes, scores)

    def update(self, cells: Pixels, bodies: ScoredBoxes, t: float) -> None:
        """Learns everywhere but behind people, so that they may stand for as long as they like."""
        elapsed = t - self._updated_at
        if elapsed < _UPDATE_SECONDS:
            return
        step = (cells - self._background) * (1 - math.exp(-elapsed / _TIME_CONSTANT_SECONDS))
        for window in self._windows(bodies.boxes[bodies.scores >= _OCCUPIED_SCORE], _SURROUNDINGS_INSET):
            step[window] = 0
        self._background += step
        self._updated_at = t

    def _windows(self, boxes: Floats, inset: float) -> list[tuple[slice, slice]]:
        """Each box's cells, without this share of its width at each side and half that of its height."""
        windows = []
        for corners in boxes.tolist():
            x1, y1, x2, y2 = (edge / self._cell_size for edge in corners)
            inset_x = inset * (x2 - x1)
            inset_y = inset * (y2 - y1) / 2
            rows = slice(max(int(y1 + inset_y), 0), int(y2 - inset_y) + 1)
            columns = slice(max(int(x1 + inset_x), 0), int(x2 - inset_x) + 1)
            windows.append((rows, columns))
        return windows
