"""Draws a posed body as clean masks, through a perspective camera."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from edgeage.arrays import Pixels
from export.gait.walkers.skeleton import Array, X, Y, Z

# In pixels. Everyone is drawn at one size, and the canvas is shrunk afterwards.
FIGURE_HEIGHT = 150
CANVAS_WIDTH = 152
CANVAS_HEIGHT = 176
CANVAS_CENTRE = np.array([CANVAS_WIDTH, CANVAS_HEIGHT]) / 2
_SUBPIXEL_BITS = 4


class Camera(NamedTuple):
    """How a camera departs from a level, distant one with square pixels. Each render varies it a little."""

    pitch: float = 0  # degrees by which it looks down
    roll: float = 0  # degrees; people lean at the sides of a steep view
    nearness: float = 1  # divides its distance
    stretch: float = 1  # of widths


def render(posed: Array, part_sizes: list[int], bearings: Array, camera: Camera, rng: Generator) -> Pixels:
    """A mask per frame. In degrees, `bearings` turn each frame from side-on."""
    fixed_point = (_project(posed, bearings, camera, rng) * 2**_SUBPIXEL_BITS).astype(np.int32)
    masks = np.zeros((len(posed), CANVAS_HEIGHT, CANVAS_WIDTH), np.uint8)
    part_edges = np.cumsum([0, *part_sizes]).tolist()
    for mask, points in zip(masks, fixed_point, strict=True):
        for start, end in pairwise(part_edges):
            cv2.fillConvexPoly(mask, cv2.convexHull(points[start:end]), (255,), cv2.LINE_8, _SUBPIXEL_BITS)
    return masks


def _project(posed: Array, bearings: Array, camera: Camera, rng: Generator) -> Array:
    """Each point's (x, y) on the canvas, from a camera that looks along the y axis."""
    roll = rng.normal(camera.roll, 1.5)
    euler = np.column_stack(np.broadcast_arrays(bearings, camera.pitch, roll))
    rotations = Rotation.from_euler("zxy", euler, degrees=True).as_matrix()
    height = posed[..., Z].max()
    rotated = (posed - np.array([0, 0, height / 2])) @ rotations.transpose(0, 2, 1)

    distance = rng.uniform(2.5, 10) * height / camera.nearness
    depths = distance + rotated[..., Y, None]
    projected = np.stack([rotated[..., X], -rotated[..., Z]], -1) / depths

    low = projected.min((0, 1))
    high = projected.max((0, 1))
    _, projected_height = high - low
    pixel_aspect = camera.stretch * np.exp(rng.normal(0, 0.05))
    scale = np.array([pixel_aspect, 1]) * FIGURE_HEIGHT / projected_height
    return np.asarray((projected - (low + high) / 2) * scale + CANVAS_CENTRE)
