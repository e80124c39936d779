"""Random views of scenes, and made-up things that are not faces."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from edgeage.arrays import Floats, Pixels
from export import degrade
from export.crops import cut, into_crop, perturb, square_matrix
from export.detector.scenes import Scene, SceneFace, box_centre

Item = TypeVar("Item")


class View(NamedTuple):
    """A square picture to train a detector on."""

    image: Pixels
    boxes: Floats
    unlabelled: Floats  # regions that count neither way


def pick(items: Sequence[Item], rng: Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def box_size(box: Floats) -> float:
    left, top, right, bottom = box
    return float(np.sqrt((right - left) * (bottom - top)))


def view_matrix(centre: Floats, side: float, size: int, rng: Generator, *, turn: bool = True) -> Floats:
    """A square view, mirrored at random and, with `turn`, rolled as heads and cameras are."""
    angle = rng.normal(0, 0.4 if rng.random() < 0.25 else 0.08) if turn else 0
    return perturb(square_matrix(centre, side, size), size, angle, zoom=1, mirror=rng.random() < 0.5)


def boxes_in_view(boxes: Floats, matrix: Floats) -> Floats:
    """Boxes keep their shape under a roll, as the ellipse of a face nearly does."""
    centres = into_crop(box_centre(boxes), matrix)
    halves = (boxes[:, 2:] - boxes[:, :2]) / (2 * np.hypot(matrix[0, 0], matrix[1, 0]))
    return np.concatenate([centres - halves, centres + halves], 1)


def scene_view(image: Pixels, scene: Scene, matrix: Floats) -> View:
    """`image` shows `scene` through `matrix`."""
    return View(image, boxes_in_view(scene.boxes, matrix), boxes_in_view(scene.unlabelled, matrix))


def paste(background: Pixels, image: Pixels, matrix: Floats, rng: Generator) -> Pixels:
    """A view of `image` that shows `background` past the image's edges."""
    height, width = image.shape[:2]
    corners = into_crop(np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32), matrix)
    inside = np.zeros(background.shape[:2], np.float32)
    cv2.fillConvexPoly(inside, (corners * 16 - 8).astype(np.int32), (1,), shift=4)
    top_left, _, bottom_right, _ = corners
    softness = 1 + 2 * int(rng.uniform(0, 0.1) * abs(bottom_right - top_left).max())
    alpha = np.asarray(cv2.blur(inside, (softness, softness)), np.float32)
    return degrade.blend(background, cut(image, matrix, len(background)), alpha)


def plain(size: int, rng: Generator) -> Pixels:
    color = pick([0, 128, 255, rng.integers(256), rng.integers(256, size=3)], rng)
    return np.full((size, size, 3), color, np.uint8)


def pattern(size: int, rng: Generator) -> Pixels:
    """Noise at any scale, blobs, or print."""
    kind = rng.random()
    if kind < 0.4:
        cells = round(size ** rng.uniform(0.2, 1))
        noise = rng.integers(256, size=(cells, cells, pick([1, 3], rng)), dtype=np.uint8)
        return degrade.resize(np.broadcast_to(noise, (cells, cells, 3)).copy(), size, size)
    image = plain(size, rng)
    for _ in range(rng.integers(8)):
        color = rng.integers(256, size=3).tolist()
        x, y = rng.integers(size, size=2).tolist()
        if kind < 0.7:
            axes = rng.integers(1, size // 2, 2).tolist()
            cv2.ellipse(image, (x, y), axes, rng.uniform(0, 180), 0, 360, color, pick([-1, 1, 3], rng))
        else:
            text = "".join(map(chr, rng.integers(33, 127, 6)))
            cv2.putText(image, text, (x - size // 2, y), cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 1.5), color, 1)
    return image


def back_of_head(face: SceneFace, matrix: Floats, size: int, rng: Generator) -> Pixels:
    """A real head and shoulders, with the hair above the face drawn down over it."""
    scene = face.scene
    x1, y1, x2, y2 = face.box
    width = x2 - x1
    height = y2 - y1
    wide, tall = rng.uniform([0.3, 0.1], [0.8, 0.25]) * (width, height)
    band = [[wide / size, 0, (x1 + x2 - wide) / 2], [0, tall / size, y1 - tall + rng.uniform(0, 0.08) * height]]
    hair = cut(scene.image, np.array(band, np.float32), size)
    if rng.random() < 0.5:  # a short cut leaves the neck bare
        cheek = scene.image[int(y1 + 0.55 * height), int(x1 + 0.5 * width)]
        nape = ((np.arange(size) / size - rng.uniform(0.5, 0.8)) * rng.uniform(4, 20)).clip(0, 1)
        hair = degrade.blend(hair, np.full_like(hair, cheek), np.tile(nape[:, None].astype(np.float32), size))
    left, top, right, bottom = boxes_in_view(face.box[None], matrix)[0].tolist()
    cover = np.zeros((size, size), np.float32)
    head = ((left + right) / 2, (top + bottom) / 2), (1.15 * (right - left), 1.08 * (bottom - top)), 0
    cv2.ellipse(cover, head, (1,), -1)
    return degrade.blend(cut(scene.image, matrix, size), hair, np.asarray(cv2.blur(cover, (5, 5))))
