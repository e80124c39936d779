"""Masks of any size, as figures of one height that all face one way."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeage import _native
from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.media.picture import check_size

MAX_FRAMES = 20_000
_AREAS = 0.07, 0.4  # of a figure, over its height squared
_USUAL_AREAS = 0.6, 1.6  # over the walk's median
_MOST_STRAY = 0.3
_GOLDEN = (5**0.5 - 1) / 2


class Silhouettes(NamedTuple):
    frames: Pixels  # (T, H, W): those that hold a whole figure, in order
    places: NDArray[np.intp]  # their numbers among the masks
    masks: int
    empty: int
    pixels_tall: float


def width_for(height: int) -> int:
    return height * 11 // 16


def normalize(masks: Iterable[ArrayLike], height: int) -> Silhouettes:
    if isinstance(masks, np.ndarray):
        stacks: Iterable[Pixels] = [_checked(masks)] if masks.shape[:1] != (0,) else []
    elif isinstance(masks, Iterable) and not isinstance(masks, str | bytes):
        stacks = (_checked(np.asarray(mask)[None]) for mask in islice(masks, MAX_FRAMES + 1))
    else:
        raise InputError(f"Got a {type(masks).__name__}; expected masks as a (T, H, W) array or a list of 2-D arrays.")
    parts = [_native.normalize_silhouettes(stack, height, width_for(height)) for stack in stacks]
    if not parts:
        raise InputError("The walk has no masks; expected one per frame.")
    frames, figures = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    _check_count(len(frames))
    areas = frames.reshape(len(frames), -1).sum(1, dtype=np.uint32) / (255 * height**2)
    whole = (areas > _AREAS[0]) & (areas < _AREAS[1]) & (figures[:, 3] < _MOST_STRAY)
    if whole.any():
        usual = _middle(areas[whole])
        whole &= (areas > _USUAL_AREAS[0] * usual) & (areas < _USUAL_AREAS[1] * usual)
    places = whole.nonzero()[0]
    tall = _middle(figures[places, 1]) if len(places) else 0
    return Silhouettes(frames.take(places, 0), places, len(frames), int((figures[:, 1] == 0).sum()), tall)


def _middle(values: NDArray[Any]) -> float:
    return float(np.sort(values)[len(values) // 2])


def _check_count(frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"The walk has over {MAX_FRAMES} masks; expected one person's pass, of a few seconds.")


def _checked(masks: NDArray[Any]) -> Pixels:
    if masks.dtype not in (np.uint8, np.bool_):
        raise InputError(f"The masks have dtype {masks.dtype}; expected bool or uint8. For scores, pass masks > 0.5.")
    if masks.ndim != 3:
        advice = "Take one channel of each." if masks.ndim == 4 else "Pass an energy image as gei=."
        raise InputError(f"The masks have shape {masks.shape}; expected (T, H, W). {advice}")
    _check_count(len(masks))
    check_size((masks.shape[2], masks.shape[1]), "A mask")
    return np.ascontiguousarray(masks).view(np.uint8)


def normalize_gei(image: ArrayLike, height: int) -> Pixels:
    """A gait energy image of any size, in 0 to 1 or 0 to 255, at this height."""
    gei = np.asarray(image)
    if gei.ndim != 2 or gei.dtype.kind not in "uif":
        raise InputError(f"gei is {gei.dtype} {gei.shape}; expected one (H, W) image of numbers.")
    check_size((gei.shape[1], gei.shape[0]), "gei")
    if not (gei.min() >= 0 and 0 < gei.max() < np.inf):
        raise InputError(f"gei runs from {gei.min()} to {gei.max()}; expected a bright figure on a ground of 0.")
    grey = np.pad(np.rint(gei * (255 / float(gei.max()))).astype(np.uint8), 1)
    rows = (grey.max(1) > 16).nonzero()[0]
    columns = grey.sum(0, dtype=np.float64).cumsum()
    centre = np.interp(columns[-1] / 2, columns, np.arange(len(columns)) + 1)
    step = (rows[-1] + 1 - rows[0]) / height
    matrix = np.array([[[step, 0, centre - step * width_for(height) / 2], [0, step, rows[0]]]], np.float32)
    return _native.warp(np.repeat(grey[..., None], 3, 2), False, matrix, height)[0, 0, :, : width_for(height)].copy()


def faces_left(gei: Pixels) -> bool:
    """Hands and knees lead, and the lifted foot trails. A mirrored walk gives the opposite, which is what counts."""
    height, width = gei.shape
    leaning = gei @ (np.arange(width, dtype=np.float32) - (width - 1) / 2)
    return bool(
        leaning[height * 15 // 32 : height * 21 // 32].sum() < leaning[height * 3 // 4 : height * 15 // 16].sum()
    )


def spread_over(frames: int, count: int) -> NDArray[np.intp]:
    """At most `count` frame numbers, one from each equal stretch. An even step could meet the same pose each time."""
    if frames <= count:
        return np.arange(frames)
    edges = np.arange(count + 1) * frames // count
    return np.asarray(edges[:-1] + np.arange(1, count + 1) * _GOLDEN % 1 * np.diff(edges), np.intp)
