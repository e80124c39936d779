"""Masks of a moving body, from some camera, with the errors that segmenters make."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from edgeage.arrays import Pixels
from export.degrade import pixels
from export.gait.walkers.bodies import Points

_DRAWN_HEIGHT = 150  # pixels; the canvas is then shrunk to the camera's size
_CANVAS = 176, 152
_FRACTION_BITS = 4


def film(posed: Points, part_sizes: list[int], bearings: Points, pitch: float, rng: Generator) -> Pixels:
    """`bearings` are each frame's degrees from side-on, and `pitch` those by which the camera looks down."""
    euler = np.column_stack(np.broadcast_arrays(bearings, pitch, rng.normal(0, 1.5)))
    turns = Rotation.from_euler("zxy", euler, degrees=True).as_matrix()
    height = posed[..., 2].max()
    seen = (posed - np.array([0, 0, height / 2])) @ turns.transpose(0, 2, 1)
    flat = seen[..., ::2] * np.array([1, -1]) / (rng.uniform(2.5, 10) * height + seen[..., 1:2])
    low, high = flat.min((0, 1)), flat.max((0, 1))
    stretch = np.array([np.exp(rng.normal(0, 0.05)), 1]) * _DRAWN_HEIGHT / (high - low)[1]
    places = (((flat - (low + high) / 2) * stretch + np.array(_CANVAS[::-1]) / 2) * 2**_FRACTION_BITS).astype(np.int32)
    masks = np.zeros((len(posed), *_CANVAS), np.uint8)
    ends = np.cumsum([0, *part_sizes]).tolist()
    for mask, points in zip(masks, places, strict=True):
        for start, end in pairwise(ends):
            cv2.fillConvexPoly(mask, cv2.convexHull(points[start:end]), (255,), cv2.LINE_8, _FRACTION_BITS)
    return masks


def _blob(mask: Pixels, centre: Points, radii: Points, value: int, angle: float = 0) -> None:
    cv2.ellipse(mask, (centre.tolist(), (2 * radii).tolist(), angle), (value,), -1)


def mottle(masks: Pixels, rng: Generator, share: float, value: int) -> None:
    """Sets about this share of the pixels, in small patches."""
    strip, grain = masks.reshape(-1, masks.shape[2]), int(rng.integers(4, 12))
    noise = rng.random((len(strip) // grain, strip.shape[1] // grain), np.float32)
    strip[cv2.resize((noise < share).astype(np.uint8) * 255, strip.shape[::-1]) > 110] = value


def _spoil(masks: Pixels, rng: Generator, severity: float) -> None:
    """Shadows, clothes that match the background, things in the way, and specks."""
    size = np.array(_CANVAS[::-1])
    middle, ground, crown = size[0] / 2, (size[1] + _DRAWN_HEIGHT) / 2, (size[1] - _DRAWN_HEIGHT) / 2
    shadow, lost_head, lost_feet, hole, pole = rng.random(5) < severity * np.array([0.45, 0.15, 0.2, 0.4, 0.15])
    shade = np.array([middle + rng.normal(0, 12), ground - 3]), rng.uniform([12, 1.5], [40, 5])
    gap = np.array([middle + rng.normal(0, 5), rng.uniform(crown + 25, ground - 30)]), rng.uniform(3, [12, 18])
    if rng.random() < 0.35 * severity:  # a tight box cuts off the feet
        reach = rng.uniform(24, 42)
        for mask, shift in zip(masks, rng.normal(0, 3) + rng.normal(0, 2, len(masks)), strict=True):
            mask[:, : round(middle + shift - reach)] = mask[:, round(middle + shift + reach) :] = 0
    if rng.random() < 0.25 * severity:  # someone passes behind
        for place in np.arange(rng.integers(1, 4)) + rng.integers(len(masks) - 2):
            other = np.roll(masks[rng.integers(len(masks))], (rng.integers(-10, 5), rng.integers(-35, 35)), (0, 1))
            masks[place] |= other[:, ::-1]
    if rng.random() < 0.3 * severity:
        mottle(masks, rng, rng.uniform(0.02, 0.14), 0)
    for mask in masks:
        if shadow and rng.random() < 0.8:
            _blob(mask, shade[0] + rng.normal(0, 1.5, 2), shade[1] * rng.uniform(0.6, 1.2), 255, rng.normal(0, 4))
        if lost_head and rng.random() < 0.4:
            _blob(mask, np.array([middle + rng.normal(3, 8), crown + rng.uniform(-3, 14)]), rng.uniform(3, 9, 2), 0)
        if lost_feet and rng.random() < 0.6:
            mask[round(ground - rng.uniform(0, 9)) :] = 0
        if hole and rng.random() < 0.7:
            _blob(mask, gap[0] + rng.normal(0, 2, 2), gap[1] * rng.uniform(0.5, 1.2), 0)
        if pole and rng.random() < 0.2:
            _blob(mask, size / 2 + rng.normal(0, [15, 5]), np.array([rng.uniform(1.5, 4), size[1]]), 0)
        for _ in range(rng.poisson(severity * 0.8)):
            _blob(mask, size / 2 + rng.normal(0, [18, 40]), rng.uniform(1, 6, 2), int(rng.choice([0, 255])))


def segment(masks: Pixels, height: float, severity: float, rng: Generator) -> Pixels:
    """As a segmenter gives them for someone `height` pixels tall. At severity 0 it makes no mistake."""
    _spoil(masks, rng, severity)
    rows, columns = (round(side * height / _DRAWN_HEIGHT) for side in _CANVAS)
    strip = cv2.resize(masks.reshape(-1, _CANVAS[1]), (columns, rows * len(masks)), interpolation=cv2.INTER_AREA)
    if severity:
        # Blurring and then cutting at a shifting level rounds, thickens or thins an outline, and merges legs.
        soft = cv2.GaussianBlur(strip, (0, 0), 0.4 + severity * rng.uniform(0, 1.3) * (height / 80) ** 0.5)
        coarse = rng.standard_normal((len(strip) // 5, columns // 5), np.float32) * severity * rng.uniform(0, 38)
        levels = (coarse + 120 + severity * rng.uniform(-65, 45)).clip(15, 240).astype(np.uint8)
        strip = cv2.compare(soft, cv2.resize(levels, strip.shape[::-1]), cv2.CMP_GT)
    return np.where(pixels(strip) > 127, np.uint8(255), np.uint8(0)).reshape(len(masks), rows, columns)
