"""The windows that the refiner trains on: faces, the proposer's mistakes, and made-up things."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edgeage.arrays import Floats, Pixels
from edgeage.boxes import ious
from edgeage.face.geometry import WINDOW_SCALE
from edgeage.face.scan import scan
from edgeage.media.picture import Picture
from export import degrade
from export.crops import cut, into_crop
from export.detector.networks import WINDOW, Proposer
from export.detector.scenes import Scene, SceneFace, SceneSet, box_centre, box_width
from export.detector.views import back_of_head, box_size, boxes_in_view, paste, pattern, pick, plain, view_matrix
from export.trainer import predict

# A batch's make-up, in its order.
CROWD_FACES = 40
PORTRAITS = 26
MISTAKES = 50
MADE_UP = 12
FACES = CROWD_FACES + PORTRAITS
_MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]


class FaceWindow(NamedTuple):
    crop: Pixels
    points: Floats  # as the refiner gives them


class Batch(NamedTuple):
    crops: list[Pixels]
    points: Floats  # of the faces
    mistakes: NDArray[np.intp]  # which ones follow the faces


def mistakes(proposer: Proposer, scene: Scene) -> Floats:
    """The proposer's candidates that are surely no face."""
    run = partial(predict, proposer)
    boxes = np.concatenate([scan(run, Picture(scene.image, False), factor, 0.1) for factor in (1, 2)])[:, :4]
    wrong = (ious(boxes, scene.boxes) < 0.15).all(1) & (box_width(boxes) > 14)
    return np.asarray(boxes[wrong & ~scene.in_unlabelled(boxes)])


def _window(box: Floats, rng: Generator, *, turn: bool = True) -> Floats:
    """A window around a box that is off by anything from nothing to a poor candidate's error."""
    error = rng.uniform(0.02, 0.15)
    size = box_size(box)
    centre = box_centre(box) + rng.normal(0, error, 2).clip(-0.3, 0.3) * size
    zoom = np.exp(np.clip(rng.normal(0, 1.6 * error), -0.45, 0.45))
    return view_matrix(centre, WINDOW_SCALE * size * zoom, WINDOW, rng, turn=turn)


def _repeats(face: SceneFace) -> int:
    """Large faces are rare in crowds, so they are drawn more often."""
    if box_width(face.box) > 34:
        return 4
    return 2 if box_width(face.box) > 22 else 1


def _tight_frame(face: SceneFace, rng: Generator) -> NDArray[np.int64]:
    """The edges of a picture that is cropped close to the face, or that cuts one side of it off."""
    all_around = rng.random() < 0.5
    insets = rng.uniform(-0.25, 0.12, 4) if all_around else rng.permutation([rng.uniform(0, 0.4), -1, -1, -1])
    frame = face.box + insets * np.tile(face.box[2:] - face.box[:2], 2) * (1, 1, -1, -1)
    height, width = face.scene.image.shape[:2]
    return np.asarray(frame.clip(0, (width, height, width, height)), np.int64)


def _degraded(crop: Pixels, rng: Generator) -> Pixels:
    return degrade.recolor(crop, rng) if rng.random() < 0.35 else degrade.camera(crop, rng, fewest_pixels=20).image


class Windows:
    """Draws windows from one split. Mistakes that the refiner still accepts come up more often."""

    def __init__(self, scenes: SceneSet, proposer: Proposer, mine_every: int = 1) -> None:
        self._scenes = scenes
        self._faces = [face for face in scenes.faces for _ in range(_repeats(face))]
        self._heads = [face for face in scenes.faces if box_width(face.box) > 24]
        self._mistakes = [
            (scene, box) for scene in scenes.backgrounds[::mine_every] for box in mistakes(proposer, scene)
        ]
        self._hardness = np.full(len(self._mistakes), 0.1)

    def draw(self, rng: Generator) -> Batch:
        cumulative = self._hardness.cumsum()
        chosen = cumulative[:-1].searchsorted(rng.random(MISTAKES) * cumulative[-1])
        faces = [self._face(pick(self._faces, rng), rng, paste_share=0.1) for _ in range(CROWD_FACES)]
        for _ in range(PORTRAITS):
            faces.append(self._face(SceneFace(pick(self._scenes.portraits, rng), 0), rng, paste_share=0.75))
        crops = [face.crop for face in faces]
        for scene, box in (self._mistakes[index] for index in chosen):
            crops.append(self._cut(scene.image, _window(box, rng), rng, paste_share=0.05))
        crops += [self._made_up(rng) for _ in range(MADE_UP)]
        return Batch([_degraded(crop, rng) for crop in crops], np.stack([face.points for face in faces]), chosen)

    def update_hardness(self, batch: Batch, face_probs: Floats) -> None:
        """`face_probs` holds the refiner's answer for each of the batch's crops."""
        accepted = face_probs[FACES : FACES + MISTAKES]
        # What it insists on is mostly a face that nobody labelled.
        hardness = np.where(accepted < 0.95, accepted, 0).clip(0.003, 0.3)
        self._hardness[batch.mistakes] = 0.3 * self._hardness[batch.mistakes] + 0.7 * hardness

    def _cut(self, image: Pixels, matrix: Floats, rng: Generator, paste_share: float) -> Pixels:
        if rng.random() >= paste_share:
            return cut(image, matrix, WINDOW)
        if rng.random() < 0.35:
            return paste(plain(WINDOW, rng), image, matrix, rng)
        backdrop = pick(self._scenes.empty, rng).image
        centre = (rng.random(2) * backdrop.shape[1::-1]).astype(np.float32)
        return paste(cut(backdrop, view_matrix(centre, rng.uniform(30, 90), WINDOW, rng), WINDOW), image, matrix, rng)

    def _face(self, face: SceneFace, rng: Generator, paste_share: float) -> FaceWindow:
        image = face.scene.image
        box = face.box
        visible_box = face.box
        landmarks = face.landmarks
        if rng.random() < 0.15:
            left, top, right, bottom = _tight_frame(face, rng)
            if min(right - left, bottom - top) > 8:
                origin = np.array([left, top], np.float32)
                image = image[top:bottom, left:right]
                box = box - np.tile(origin, 2)
                visible_box = box.clip(0, image.shape[1::-1] * 2)
                landmarks = landmarks - origin
        matrix = _window(visible_box, rng)
        crop = self._cut(image, matrix, rng, paste_share)
        points = into_crop(landmarks, matrix)
        if np.linalg.det(matrix[:, :2]) < 0:
            points = points[_MIRRORED_LANDMARKS]
        if rng.random() < 0.14 and not np.isnan(points).any():
            crop = pick([degrade.mask, degrade.sunglasses], rng)(crop, rng, points)
        if rng.random() < 0.08:
            crop = degrade.obstruct(crop, rng)
        target = np.concatenate([boxes_in_view(box[None], matrix)[0], points.ravel()]) / WINDOW - 0.5
        return FaceWindow(crop, target.astype(np.float32))

    def _made_up(self, rng: Generator) -> Pixels:
        kind = rng.random()
        if kind < 0.4:
            head = pick(self._heads, rng)
            return back_of_head(head, _window(head.box, rng, turn=False), WINDOW, rng)
        if kind < 0.52:
            return pick([plain, pattern, pattern], rng)(WINDOW, rng)
        if kind < 0.7:  # an eye or a mouth of a large face
            portrait = pick(self._scenes.portraits, rng)
            centre = portrait.landmarks[0, rng.integers(5)] + rng.normal(0, 12, 2).astype(np.float32)
            return cut(portrait.image, view_matrix(centre, rng.uniform(25, 80), WINDOW, rng), WINDOW)
        # Padded like a portrait, so that padding says nothing.
        scene = pick(self._scenes.empty, rng)
        side = int(rng.uniform(0.15, 0.7) * min(scene.image.shape[:2]))
        top, left = (rng.integers(length - side) for length in scene.image.shape[:2])
        matrix = _window(np.array([0, 0, side, side], np.float32), rng)
        return self._cut(scene.image[top : top + side, left : left + side], matrix, rng, paste_share=0.75)
