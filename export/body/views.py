"""A stored crop as the net gets it: from a random camera in training, and at a set size in tests."""

import cv2
import numpy as np
from numpy.random import Generator

from edgeage.arrays import Pixels
from edgeage.people.body import GREY, MIN_HEIGHT
from export import degrade
from export.body.data import BodyCrop
from export.body.network import HEIGHT, WIDTH
from export.people.cameras import badly_filmed

TEST_HEIGHT = 96  # of the person, in pixels


def shrunk(image: Pixels, scale: float) -> Pixels:
    height, width = image.shape[:2]
    return degrade.resize(image, round(width * scale), round(height * scale))


def plain_views(bodies: list[BodyCrop], box_height: float = TEST_HEIGHT) -> Pixels:
    """A planar batch, from pictures in which each person is this many pixels tall."""
    views = [degrade.resize(shrunk(body.image, box_height / body.box_height), WIDTH, HEIGHT) for body in bodies]
    return planar(views)


def planar(views: list[Pixels]) -> Pixels:
    return np.ascontiguousarray(np.stack(views).transpose(0, 3, 1, 2))


def random_view(body: BodyCrop, rng: Generator) -> Pixels:
    view = _reframed(body, rng)
    if rng.random() < 0.08:
        view = _behind_something(view, rng)
    if rng.random() < 0.5:
        box_height = MIN_HEIGHT * (TEST_HEIGHT / MIN_HEIGHT) ** (rng.random() ** 0.5)
        view = shrunk(view, box_height / TEST_HEIGHT)
    if rng.random() < 0.6:
        view = badly_filmed(view, rng)
    return degrade.resize(view, WIDTH, HEIGHT)


def _reframed(body: BodyCrop, rng: Generator) -> Pixels:
    """A detector's box is never exact, pixels may be stretched, and the frame may end above the legs."""
    height, width = body.image.shape[:2]
    image = body.image
    centre_y = height / 2
    shown_share = 1.0
    if rng.random() < 0.12:
        shown_share = rng.uniform(0.55, 0.85)
        centre_y -= body.box_height * (1 - shown_share) / 2
        if rng.random() < 0.6:
            image = image[: round(centre_y + body.box_height * shown_share / 2)]
    zoom = HEIGHT / height / shown_share * np.exp(rng.normal(0.01, 0.06))
    stretch = np.exp(rng.normal(0, 0.05 if rng.random() < 0.8 else 0.16)) * rng.choice([-1, 1])
    matrix = np.asarray(cv2.getRotationMatrix2D((width / 2, centre_y), rng.normal(0, 4), zoom), np.float64)
    matrix[:, 2] -= width / 2, centre_y
    matrix[0] *= stretch
    matrix[:, 2] += rng.normal((WIDTH / 2, HEIGHT / 2), 2.5)
    border = cv2.BORDER_REPLICATE if image is body.image and rng.random() < 0.7 else cv2.BORDER_CONSTANT
    return degrade.pixels(cv2.warpAffine(image, matrix, (WIDTH, HEIGHT), borderMode=border, borderValue=(GREY,) * 3))


def _behind_something(view: Pixels, rng: Generator) -> Pixels:
    """It leaves the head clear."""
    below_the_head = HEIGHT // 3
    return np.concatenate([view[:below_the_head], degrade.obstruct(view[below_the_head:], rng)])
