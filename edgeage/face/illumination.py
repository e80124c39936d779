"""Illumination normalisation with the dual-tree complex wavelet transform (Kingsbury, 2001)."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from edgeage.arrays import Floats, Pixels

Subbands = NDArray[np.complex64]  # (6, ..., height, width), one per direction

# Level 1 is Kingsbury's near-symmetric 5/7 pair, undecimated: even and odd samples are the two trees.
_LOW_1 = np.array([-1, 5, 12, 5, -1]) / 20
_HIGH_1 = np.array([3, -15, -73, 170, -73, -15, 3]) / 280
# Later levels use his 6-tap Q-shift filter. Its reverse, in the other tree, lags by half a sample.
_Q_SHIFT = np.array([0.03516384, 0, -0.08832942, 0.23389032, 0.76027237, 0.58751830, 0, -0.11430184, 0, 0])
_LIGHT_CELLS = 7  # light is whatever varies more slowly than this many cells across a face
_STRONGEST_EDGE = 0.5  # in log brightness; a stronger one is mostly a shadow's
_CROPS_AT_ONCE = 8  # each needs a hundred bytes a pixel
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def _filter_matrix(size: int, taps: NDArray[np.float64], positions: NDArray[np.int64]) -> NDArray[np.float64]:
    """Row i applies `taps` to the samples at positions[i], mirrored at both ends."""
    folded = positions % (2 * size)
    matrix = np.zeros((len(positions), size))
    np.add.at(matrix, (np.arange(len(positions))[:, None], np.minimum(folded, 2 * size - 1 - folded)), taps)
    return matrix


@cache
def _level(size: int, first: bool) -> tuple[Floats, Floats]:
    """The analysis matrix, low-pass rows over high-pass rows, and its inverse. The trees are interleaved."""
    if first:
        halves = [
            _filter_matrix(size, taps, np.arange(size)[:, None] + np.arange(len(taps)) - len(taps) // 2)
            for taps in (_LOW_1, _HIGH_1)
        ]
    else:
        rows = np.arange(size // 2)[:, None]
        positions = 4 * (rows // 2) + rows % 2 + 2 * np.arange(len(_Q_SHIFT)) - 8
        high = _Q_SHIFT[::-1] * (-1) ** np.arange(len(_Q_SHIFT))
        halves = [_filter_matrix(size, np.where(rows % 2, taps[::-1], taps), positions) for taps in (_Q_SHIFT, high)]
    analysis = np.concatenate(halves)
    return analysis.astype(np.float32), np.linalg.pinv(analysis).astype(np.float32)


def _quadrants(coefficients: Floats) -> list[Floats]:
    return [part for half in np.split(coefficients, 2, -2) for part in np.split(half, 2, -1)]


def transform(images: Floats, levels: int) -> tuple[Floats, list[Subbands]]:
    """The low-pass residue and each level's subbands, of square images whose side divides by 2**levels."""
    low = images
    details = []
    for level in range(levels):
        analysis, _ = _level(low.shape[-1], level == 0)
        low, *highs = _quadrants(analysis @ low @ analysis.T)
        trees = np.stack(highs) * np.float32(0.5**0.5)
        p = trees[..., ::2, ::2] + 1j * trees[..., ::2, 1::2]
        q = trees[..., 1::2, 1::2] - 1j * trees[..., 1::2, ::2]
        details.append(np.concatenate([p - q, p + q]))
    return low, details


def reconstruct(low: Floats, details: list[Subbands]) -> Floats:
    """The inverse of `transform`."""
    for level in reversed(range(len(details))):
        minus, plus = np.split(details[level] * np.float32(0.5**0.5), 2)
        p = plus + minus
        q = plus - minus
        trees = np.empty((3, *low.shape), np.float32)
        trees[..., ::2, ::2] = p.real
        trees[..., ::2, 1::2] = p.imag
        trees[..., 1::2, 1::2] = q.real
        trees[..., 1::2, ::2] = -q.imag
        _, synthesis = _level(low.shape[-1] * (2 if level else 1), level == 0)
        top_right, bottom_left, bottom_right = trees
        low = synthesis @ np.block([[low, top_right], [bottom_left, bottom_right]]) @ synthesis.T
    return low


def even_light(crops: Pixels) -> Pixels:
    """Planar RGB crops (N, 3, S, S), S even, as if lit evenly. Light multiplies reflectance, so in log brightness it
    is the low-pass residue, which is flattened, and the excess of the strongest edges, which is cut."""
    if len(crops) > _CROPS_AT_ONCE:
        return np.concatenate(
            [even_light(crops[at : at + _CROPS_AT_ONCE]) for at in range(0, len(crops), _CROPS_AT_ONCE)]
        )
    size = crops.shape[-1]
    possible_halvings = (size & -size).bit_length() - 1
    levels = max(1, min(round(np.log2(size / _LIGHT_CELLS)), possible_halvings))
    brightness = np.log(np.einsum("nchw,c->nhw", crops.astype(np.float32), _LUMA) + 4)
    low, details = transform(brightness, levels)
    for level, subbands in enumerate(details):
        ceiling = _STRONGEST_EDGE * 2**level
        subbands *= ceiling / np.maximum(np.abs(subbands), ceiling)
    flat = np.full_like(low, np.log(120) * 2 ** (levels - 1))  # each level after the first doubles a constant
    gain = np.exp(reconstruct(flat, details) - brightness)
    return np.asarray((crops * gain[:, None] + 0.5).clip(0, 255), np.uint8)
