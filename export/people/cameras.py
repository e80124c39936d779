"""What fixed cameras do to a picture of people."""

import cv2
import numpy as np
from numpy.random import Generator

from edgeage.arrays import Floats, Pixels
from export import degrade


def _smooth_field(image: Pixels, rng: Generator, low: float, high: float) -> Floats:
    """A value for each pixel, which changes slowly across the picture."""
    knots = rng.uniform(low, high, (3, 3)).astype(np.float32)
    return np.asarray(cv2.resize(knots, image.shape[1::-1]), np.float32)


def haze(image: Pixels, rng: Generator, contrast: float) -> Pixels:
    """Fog, glare or a dirty dome, which leaves about this share of the contrast."""
    veil = np.empty_like(image)
    veil[:] = (rng.uniform(90, 230) + rng.normal(0, 8, 3)).clip(0, 255)
    return degrade.blend(veil, image, _smooth_field(image, rng, 0.8 * contrast, min(1.2 * contrast, 1)))


def infrared(image: Pixels, rng: Generator) -> Pixels:
    """A night camera's grey picture: its lamp lights the scene unevenly, and dark dyes can come out bright."""
    grey = cv2.transform(image, rng.dirichlet((2, 1, 1))[None])
    levels = np.linspace(0, 255, 4) + rng.normal(0, 25, 4)
    if rng.random() < 0.35:
        levels = rng.permutation(levels)
    curve = np.interp(np.arange(256), np.linspace(0, 255, 4), levels).clip(0, 255).astype(np.uint8)
    lit = (cv2.LUT(grey, curve) * _smooth_field(image, rng, 0.35, 1.25)).clip(0, 255).astype(np.uint8)
    return degrade.pixels(cv2.cvtColor(lit, cv2.COLOR_GRAY2RGB))


def unlit(image: Pixels, rng: Generator) -> Pixels:
    """A street at night, in colour or in grey."""
    if rng.random() < 0.5:
        image = degrade.pixels(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))
    return degrade.darken(image, rng, rng.uniform(0.1, 0.35), rng.uniform(0, 1.5))


def filmed(image: Pixels, rng: Generator) -> Pixels:
    """As a video camera would give it."""
    image = degrade.recolor(image, rng)
    if rng.random() < 0.45:
        image = degrade.blur(image, rng, rng.uniform(0.35, 0.9))
    if rng.random() < 0.15:
        image = degrade.darken(image, rng, rng.uniform(0.2, 1), rng.uniform(0, 5))
    return degrade.jpeg(image, int(rng.integers(30, 90))) if rng.random() < 0.3 else image


def badly_filmed(image: Pixels, rng: Generator) -> Pixels:
    """The same, at times by night or through haze."""
    if rng.random() < 0.1:
        image = infrared(image, rng)
    if rng.random() < 0.22:
        image = haze(image, rng, rng.uniform(0.28, 0.85))
    return filmed(image, rng)


def distortion(size: int, rng: Generator) -> Floats:
    """The homography of pixels that are not square, or of a camera that looks steeply down. It only enlarges, so a
    square view stays filled."""
    stretch = np.exp(rng.uniform(-0.35, 0.45))
    half_width = min(1 / stretch, 1) * size / 2
    half_height = min(stretch, 1) * size / 2
    # From above, heads are nearer than feet, and people at the sides lean outward.
    top_half_width = half_width * (rng.uniform(0.7, 1) if rng.random() < 0.5 else 1)
    lean = rng.uniform(-1, 1) * (half_width - top_half_width)
    source = size / 2 + np.array(
        [
            (lean - top_half_width, -half_height),
            (lean + top_half_width, -half_height),
            (half_width, half_height),
            (-half_width, half_height),
        ]
    )
    square = np.array([(0, 0), (size, 0), (size, size), (0, size)], np.float32)
    return np.asarray(cv2.getPerspectiveTransform(source.astype(np.float32), square), np.float32)


def distorted_image(image: Pixels, homography: Floats) -> Pixels:
    return degrade.pixels(cv2.warpPerspective(image, homography, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE))


def distorted_boxes(boxes: Floats, homography: Floats) -> Floats:
    """Around the middles of each box's moved edges, because a person does not fill the corners."""
    left, top, right, bottom = boxes.T
    x = (left + right) / 2
    y = (top + bottom) / 2
    middles = np.stack([left, y, right, y, x, top, x, bottom], 1).reshape(-1, 4, 2)
    moved = middles @ homography[:, :2].T + homography[:, 2]
    points = moved[..., :2] / moved[..., 2:]
    return np.concatenate([points.min(1), points.max(1)], 1).astype(np.float32)
