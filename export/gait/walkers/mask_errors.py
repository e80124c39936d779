"""The errors that segmenters make, added to clean masks. Sizes are in the canvas's pixels."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from edgeage.arrays import Pixels
from export.degrade import pixels
from export.gait.walkers.rendering import CANVAS_CENTRE, CANVAS_HEIGHT, CANVAS_WIDTH, FIGURE_HEIGHT
from export.gait.walkers.skeleton import Array

FOREGROUND = 255
BACKGROUND = 0
_CENTRE_X = CANVAS_WIDTH / 2
_FEET_Y = (CANVAS_HEIGHT + FIGURE_HEIGHT) / 2
_CROWN_Y = (CANVAS_HEIGHT - FIGURE_HEIGHT) / 2


class _Ellipse(NamedTuple):
    centre: Array
    radii: Array
    angle: float = 0

    def fill(self, mask: Pixels, value: int) -> None:
        cv2.ellipse(mask, (self.centre.tolist(), (2 * self.radii).tolist(), self.angle), (value,), -1)


class _RecurringErrors(NamedTuple):
    """The errors that come and go throughout one walk."""

    shadow: _Ellipse | None
    hole: _Ellipse | None  # clothes that match the background
    missing_head: bool
    missing_feet: bool
    pole: bool


def simulate_segmenter(masks: Pixels, height: float, severity: float, rng: Generator) -> Pixels:
    """The masks as a segmenter gives them for someone `height` pixels tall. At severity 0 it makes no mistake."""
    recurring = _sample_recurring_errors(severity, rng)
    if rng.random() < 0.35 * severity:
        _crop_to_tight_box(masks, rng)
    if rng.random() < 0.35 * severity:
        _crop_to_short_box(masks, rng)
    if rng.random() < 0.25 * severity:
        _add_passer_by(masks, rng)
    if rng.random() < 0.3 * severity:
        add_patches(masks, rng.uniform(0.02, 0.14), BACKGROUND, rng)
    for mask in masks:
        _add_recurring_errors(mask, recurring, rng)
        _add_specks(mask, severity, rng)

    # As one tall image, all frames take one OpenCV call.
    rows = round(CANVAS_HEIGHT * height / FIGURE_HEIGHT)
    columns = round(CANVAS_WIDTH * height / FIGURE_HEIGHT)
    stacked = masks.reshape(-1, CANVAS_WIDTH)
    stacked = pixels(cv2.resize(stacked, (columns, rows * len(masks)), interpolation=cv2.INTER_AREA))
    if severity:
        stacked = _roughen_outlines(stacked, height, severity, rng)
    binary = np.where(stacked > 127, np.uint8(FOREGROUND), np.uint8(BACKGROUND))
    return binary.reshape(len(masks), rows, columns)


def add_patches(masks: Pixels, share: float, value: int, rng: Generator) -> None:
    """Sets about this share of the pixels to `value`, in small patches."""
    stacked = masks.reshape(-1, masks.shape[-1])
    rows, columns = stacked.shape
    patch_size = int(rng.integers(4, 12))
    noise = rng.random((rows // patch_size, columns // patch_size), np.float32)
    patches = cv2.resize((noise < share).astype(np.uint8) * 255, (columns, rows))
    stacked[patches > 110] = value


def _sample_recurring_errors(severity: float, rng: Generator) -> _RecurringErrors:
    has_shadow = rng.random() < severity * 0.45
    missing_head = rng.random() < severity * 0.15
    missing_feet = rng.random() < severity * 0.2
    has_hole = rng.random() < severity * 0.4
    pole = rng.random() < severity * 0.15
    shadow_centre = np.array([_CENTRE_X + rng.normal(0, 12), _FEET_Y - 3])
    shadow = _Ellipse(shadow_centre, radii=rng.uniform([12, 1.5], [40, 5]))
    hole_centre = np.array([_CENTRE_X + rng.normal(0, 5), rng.uniform(_CROWN_Y + 25, _FEET_Y - 30)])
    hole = _Ellipse(hole_centre, radii=rng.uniform(3, [12, 18]))
    return _RecurringErrors(
        shadow=shadow if has_shadow else None,
        hole=hole if has_hole else None,
        missing_head=missing_head,
        missing_feet=missing_feet,
        pole=pole,
    )


def _add_recurring_errors(mask: Pixels, errors: _RecurringErrors, rng: Generator) -> None:
    if errors.shadow and rng.random() < 0.8:
        centre = errors.shadow.centre + rng.normal(0, 1.5, 2)
        radii = errors.shadow.radii * rng.uniform(0.6, 1.2)
        _Ellipse(centre, radii, angle=rng.normal(0, 4)).fill(mask, FOREGROUND)
    if errors.missing_head and rng.random() < 0.4:
        centre = np.array([_CENTRE_X + rng.normal(3, 8), _CROWN_Y + rng.uniform(-3, 14)])
        _Ellipse(centre, radii=rng.uniform(3, 9, 2)).fill(mask, BACKGROUND)
    if errors.missing_feet and rng.random() < 0.6:
        mask[round(_FEET_Y - rng.uniform(0, 9)) :] = BACKGROUND
    if errors.hole and rng.random() < 0.7:
        centre = errors.hole.centre + rng.normal(0, 2, 2)
        radii = errors.hole.radii * rng.uniform(0.5, 1.2)
        _Ellipse(centre, radii).fill(mask, BACKGROUND)
    if errors.pole and rng.random() < 0.2:
        centre = CANVAS_CENTRE + rng.normal(0, [15, 5])
        radii = np.array([rng.uniform(1.5, 4), CANVAS_HEIGHT])
        _Ellipse(centre, radii).fill(mask, BACKGROUND)


def _add_specks(mask: Pixels, severity: float, rng: Generator) -> None:
    for _ in range(rng.poisson(severity * 0.8)):
        centre = CANVAS_CENTRE + rng.normal(0, [18, 40])
        radii = rng.uniform(1, 6, 2)
        _Ellipse(centre, radii).fill(mask, int(rng.choice([BACKGROUND, FOREGROUND])))


def _crop_to_tight_box(masks: Pixels, rng: Generator) -> None:
    """A detector's narrow box cuts off the feet at full stride."""
    half_width = rng.uniform(24, 42)
    shifts = rng.normal(0, 3) + rng.normal(0, 2, len(masks))
    for mask, shift in zip(masks, shifts, strict=True):
        mask[:, : round(_CENTRE_X + shift - half_width)] = BACKGROUND
        mask[:, round(_CENTRE_X + shift + half_width) :] = BACKGROUND


def _crop_to_short_box(masks: Pixels, rng: Generator) -> None:
    """A box that is too short, or off centre, cuts off the crown or the feet throughout."""
    top = _CROWN_Y + rng.uniform(-10, 10)
    bottom = _FEET_Y - rng.uniform(-4, 16)
    for mask, shift in zip(masks, rng.normal(0, 2, len(masks)), strict=True):
        mask[: max(round(top + shift), 0)] = BACKGROUND
        mask[round(bottom + shift) :] = BACKGROUND


def _add_passer_by(masks: Pixels, rng: Generator) -> None:
    """For a few frames, a mirrored copy of the walker passes behind."""
    length = rng.integers(1, 4)
    first = rng.integers(len(masks) - 2)
    for frame in range(first, first + length):
        figure = masks[rng.integers(len(masks))]
        down = rng.integers(-10, 5)
        across = rng.integers(-35, 35)
        masks[frame] |= np.fliplr(np.roll(figure, (down, across), (0, 1)))


def _roughen_outlines(stacked: Pixels, height: float, severity: float, rng: Generator) -> Pixels:
    """Blurring and then thresholding at a varying level rounds, thickens or thins an outline, and merges the legs."""
    rows, columns = stacked.shape
    sigma = 0.4 + severity * rng.uniform(0, 1.3) * (height / 80) ** 0.5
    blurred = cv2.GaussianBlur(stacked, (0, 0), sigma)
    noise = rng.standard_normal((rows // 5, columns // 5), np.float32) * severity * rng.uniform(0, 38)
    thresholds = (noise + 120 + severity * rng.uniform(-65, 45)).clip(15, 240).astype(np.uint8)
    return pixels(cv2.compare(blurred, cv2.resize(thresholds, (columns, rows)), cv2.CMP_GT))
