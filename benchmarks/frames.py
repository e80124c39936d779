"""Camera-sized frames, put together from photos that no net was trained on."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from edgeage.arrays import Floats, Pixels
from export.degrade import resize
from export.detector.scenes import face_scenes, faceless_scenes
from export.detector.views import pick

_MARGIN = 0.7  # of a face's width, kept around it


def padded(image: Pixels) -> Pixels:
    """As BGR, with half its size in grey on each side."""
    return np.pad(image[..., ::-1], [(len(image) // 2,) * 2] * 2 + [(0, 0)], constant_values=128)


class Frames:
    def __init__(self, scenes: Path) -> None:
        self.photos = face_scenes(scenes / "fddb-faces.zip", "test")
        self._backdrops = [
            s.image for s in faceless_scenes(scenes, "val") if not len(s.unlabelled) and len(s.image) >= 240
        ]
        self.faces = [(s.image, box) for s in self.photos for box in s.boxes if box[2] - box[0] >= 40]
        self.loners = [
            (s.image, s.boxes[0]) for s in self.photos if len(s.boxes) == 1 and s.boxes[0, 2] - s.boxes[0, 0] >= 80
        ]

    def scene(self, width: int, height: int, rng: Generator) -> Pixels:
        """One photo of a place without people."""
        return resize(pick(self._backdrops, rng), width, height)

    def clutter(self, width: int, height: int, rng: Generator) -> Pixels:
        """A mosaic of such photos, unscaled: pets, food and rooms, full of things that resemble faces."""
        rows = [[pick(self._backdrops, rng)[:240] for _ in range(width // 200)] for _ in range(height // 240)]
        return np.vstack([np.hstack(row)[:, :width] for row in rows])

    def compose(
        self, frame: Pixels, faces: list[tuple[Pixels, Floats]], face_width: float, rng: Generator
    ) -> tuple[Pixels, Floats]:
        """`frame` as BGR with up to six faces pasted on, and their boxes."""
        (height, width), boxes = frame.shape[:2], []
        for (image, box), cell in zip(faces, rng.permutation(6), strict=False):
            margin = _MARGIN * (box[2] - box[0])
            left, top, right, bottom = (box + np.array([-1, -0.7, 1, 0.7]) * margin).clip(min=0).astype(int)
            scale, patch = face_width / (box[2] - box[0]), image[top:bottom, left:right]
            patch = resize(patch, round(patch.shape[1] * scale), round(patch.shape[0] * scale))[
                : height // 2, : width // 3
            ]
            x = cell % 3 * (width // 3) + rng.integers(width // 3 - patch.shape[1] + 1)
            y = cell // 3 * (height // 2) + rng.integers(height // 2 - patch.shape[0] + 1)
            frame[y : y + patch.shape[0], x : x + patch.shape[1]] = patch
            boxes.append((box - (left, top) * 2) * scale + (x, y) * 2)
        return frame[..., ::-1].copy(), np.array(boxes, np.float32)
