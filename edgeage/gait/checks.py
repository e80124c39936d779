"""Refuses what is not a side-on walk."""

import numpy as np

from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.gait.silhouettes import Silhouettes

MIN_FRAMES, MIN_SECONDS, MIN_PIXELS_TALL = 7, 0.8, 40
NOT_A_WALK = "expected one whole person, upright, walking across the view"
# How much of the figure's height changes between frames, per row. Side-on legs sweep 0.25 to 0.5, and a trunk 0.05.
_LEAST_LEG_SWEEP, _LEGS_OVER_TRUNK = 0.2, 1.5
_TODDLER_LEG_SWEEP = 0.14  # in a long coat
_LEAST_CORE, _WIDEST_HEAD = 0.6, 0.33


def check_silhouettes(found: Silhouettes, fps: float | None) -> None:
    whole, broken = len(found.frames), found.masks - found.empty - len(found.frames)
    if found.masks < MIN_FRAMES:
        raise InputError(f"The walk has too few frames: {found.masks}; expected {MIN_FRAMES} or more, over two steps.")
    if whole < MIN_FRAMES or whole < broken:
        raise InputError(
            f"Of {found.masks} masks, {found.empty} are empty and {broken} are broken; expected one bright, whole "
            f"figure on a dark ground in most, and in at least {MIN_FRAMES}."
        )
    if fps and whole / fps < MIN_SECONDS:
        raise InputError(f"The walk is too short: {whole / fps:.2f} s; expected {MIN_SECONDS} s or more.")
    if found.pixels_tall < MIN_PIXELS_TALL:
        raise InputError(
            f"The walker is too small: {found.pixels_tall:.0f} px tall; expected {MIN_PIXELS_TALL} or more."
        )


def check_gei(gei: Pixels, *, lenient: bool) -> None:
    """`lenient` is for a net that itself refuses people who face the camera, or whose legs are cut off."""
    height, width = gei.shape
    shares = gei * np.float32(1 / 255)
    sweeps = (shares - shares * shares).sum(1) * (4 / height)
    core = shares[height // 4 : height // 2, width * 7 // 16 : width * 9 // 16].mean()
    if core < _LEAST_CORE or shares[: height // 10].sum() > _WIDEST_HEAD * height * (height // 10):
        raise InputError(f"The figure is not shaped like a person; {NOT_A_WALK}.")
    legs, trunk = sweeps[height * 3 // 4 : height * 15 // 16].mean(), sweeps[height // 8 : height // 2].mean()
    if legs < max(_TODDLER_LEG_SWEEP if lenient else _LEAST_LEG_SWEEP, _LEGS_OVER_TRUNK * trunk):
        raise InputError(f"The person is not walking side-on, as their legs do not swing; {NOT_A_WALK}.")
