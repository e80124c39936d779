"""Tells whether a camera still shows the same scene, from a hash of its background. It keeps no picture."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeage import _native
from edgeage.arrays import Floats
from edgeage.boxes import FrameSize, overlaps
from edgeage.media.picture import Picture

_GRID = 8  # tiles along a side
TILES = _GRID**2
_TILE_SIDE = 8
_SIDE = _GRID * _TILE_SIDE
HASH_BITS = 32
_GREEN = 1  # it stands for brightness
_MIN_TEXTURE_LEVELS = 1.5  # a tile with less detail shows only noise
_MAX_WRONG_BITS = 8  # unrelated tiles differ in half of them
_MIN_COMPARED_TILES = 5
_MIN_SAME_SHARE = 0.4  # the rest may be doors, shadows, traffic, or people who were not detected


class Fingerprint(NamedTuple):
    known: NDArray[np.bool_]  # per tile: it has detail, and nobody is in it
    bits: NDArray[np.bool_]  # (tiles, bits)

    def shows_same_scene(self, other: "Fingerprint") -> bool | None:
        """None when too few tiles can be compared."""
        compared = self.known & other.known
        if compared.sum() < _MIN_COMPARED_TILES:
            return None
        same = (self.bits != other.bits).sum(1) <= _MAX_WRONG_BITS
        return bool(same[compared].mean() >= _MIN_SAME_SHARE)

    def completed_by(self, other: "Fingerprint") -> "Fingerprint":
        """Known tiles are never replaced, or a slow pan would go unnoticed."""
        return Fingerprint(self.known | other.known, np.where(self.known[:, None], self.bits, other.bits))


NO_FINGERPRINT = Fingerprint(np.zeros(TILES, bool), np.zeros((TILES, HASH_BITS), bool))


def fingerprint(picture: Picture, people: Floats) -> Fingerprint:
    """Each bit is the sign of one random projection of a tile's fine detail, which a change of light leaves alone."""
    width, height = FrameSize.of(picture.pixels)
    # Each sample is the mean of all the pixels around it, so that a mast's sway of a few pixels changes little.
    small = Picture(_native.shrink(picture.pixels, max(min(width, height) // _SIDE, 1)), picture.bgr)
    small_width, small_height = FrameSize.of(small.pixels)
    matrix = np.array([[[small_width / _SIDE, 0, 0], [0, small_height / _SIDE, 0]]], np.float32)
    grey = small.crops(matrix, _SIDE)[0, _GREEN].astype(np.float32)
    tiles = grey.reshape(_GRID, _TILE_SIDE, _GRID, _TILE_SIDE).swapaxes(1, 2).reshape(TILES, _TILE_SIDE, _TILE_SIDE)
    neighbours = tiles[:, :-2, 1:-1] + tiles[:, 2:, 1:-1] + tiles[:, 1:-1, :-2] + tiles[:, 1:-1, 2:]
    detail = (tiles[:, 1:-1, 1:-1] - neighbours / 4).reshape(TILES, -1)

    has_texture = np.square(detail).mean(1) > _MIN_TEXTURE_LEVELS**2
    is_covered = overlaps(_tile_boxes() * np.array([width, height] * 2, np.float32), people).any(1)
    return Fingerprint(has_texture & ~is_covered, detail @ _projections() > 0)


@cache
def _tile_boxes() -> Floats:
    """In fractions of the frame."""
    rows, columns = np.divmod(np.arange(TILES), _GRID)
    return np.asarray(np.stack([columns, rows, columns + 1, rows + 1], 1) / _GRID, np.float32)


@cache
def _projections() -> Floats:
    """Stored fingerprints depend on them, and NumPy keeps only this generator's numbers the same in every version."""
    return np.random.RandomState(0).standard_normal(((_TILE_SIDE - 2) ** 2, HASH_BITS)).astype(np.float32)
