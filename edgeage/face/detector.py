"""Finds faces and their landmarks: a cheap scan proposes, and a refiner checks each candidate at full size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgeage import _native
from edgeage.arrays import Floats, Indices
from edgeage.backends.runner import Runner
from edgeage.boxes import NO_BOXES, SCORE, FrameSize, ScoredBoxes, sizes, widths
from edgeage.face.geometry import window_matrices, windows
from edgeage.face.scan import first_factor, scan
from edgeage.media.picture import Picture
from edgeage.models.manifest import Graph, Model

_MAX_OVERLAP = 0.55
_MIN_FACE_SLACK = 0.8  # a box's width is only an estimate
_MAX_SETTLED_SHIFT = 0.12  # of its width: a box that the second pass moves further gets a third
# Small faces are more often false. Each halving of the width below the first number asks for this much more logit.
_FULL_WIDTH = 40
_LOGIT_PER_HALVING = 1.0
_WINDOWS_AT_ONCE = 512
_CORNERS = 2
_LANDMARKS = 5


def sigmoid(logits: Floats) -> Floats:
    """Through tanh, which cannot overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


class FaceDetections(NamedTuple):
    """The faces in one picture, a row each."""

    boxes: Floats  # (N, 4), inside the picture
    logits: Floats  # (N,): the log-odds of a face
    landmarks: Floats  # (N, 5, 2)

    @property
    def scores(self) -> Floats:
        """The logits as probabilities."""
        return sigmoid(self.logits)

    def scored(self) -> ScoredBoxes:
        return ScoredBoxes(self.boxes, self.scores) if len(self.boxes) else NO_BOXES

    def take(self, rows: Indices) -> "FaceDetections":
        return FaceDetections(self.boxes.take(rows, 0), self.logits.take(rows), self.landmarks.take(rows, 0))

    def joined(self, other: "FaceDetections") -> "FaceDetections":
        return FaceDetections(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


NO_FACES = FaceDetections(NO_BOXES.boxes, NO_BOXES.scores, np.zeros((0, _LANDMARKS, 2), np.float32))


class _Refined(NamedTuple):
    logits: Floats  # (N,)
    corners: Floats  # (N, 2, 2), of the corrected box
    landmarks: Floats  # (N, 5, 2)


class FaceDetector:
    """Runs the two nets of a face-detector folder."""

    def __init__(self, model: Model, open_graph: Callable[[Graph], Runner]) -> None:
        with model.reading():
            calibration = model.manifest["calibration"]
            self._proposal_score = float(calibration["proposal_score"])
            self._candidate_logit = float(calibration["candidate_logit"])
            self._face_logit = float(calibration["face_logit"])
            proposer = model.graphs["proposer"]
            refiner = model.graphs["refiner"]
        self._window_side = refiner.opt_shape[-1]
        self._proposer = open_graph(proposer)
        self._refiner = open_graph(refiner)

    def detect(self, picture: Picture, min_face: float | None = None, factor: int | None = None) -> FaceDetections:
        """Every face, largest first. A part of a picture is searched with the whole one's `factor`."""
        proposals = scan(self._proposer, picture, factor or first_factor(picture, min_face), self._proposal_score)
        if not len(proposals):
            return NO_FACES
        first = self._refine(picture, proposals)
        (likely,) = (first.logits > self._candidate_logit).nonzero()
        if not len(likely):
            return NO_FACES
        rows = np.empty((len(likely), SCORE + 1), np.float32)
        rows[:, :SCORE] = _clipped_boxes(first.corners.take(likely, 0), picture)
        rows[:, SCORE] = first.logits.take(likely)
        rows = rows.take(_native.suppress(rows, _MAX_OVERLAP), 0)
        boxes = rows[:, :SCORE]  # views, so that `rows` follows them
        mean_logits = rows[:, SCORE]

        # The landmarks come from a pass over the box that is returned, so that `describe` on that box repeats them.
        logits, corners, landmarks = self._refine(picture, boxes)
        mean_logits += logits
        mean_logits /= 2
        corrected = _clipped_boxes(corners, picture)
        moved = np.abs(corrected - boxes).max(1) > _MAX_SETTLED_SHIFT * widths(boxes)
        (unsettled,) = (moved & (mean_logits > self._face_logit)).nonzero()
        if len(unsettled):
            boxes[unsettled] = corrected[unsettled]
            third = self._refine(picture, boxes[unsettled])
            logits[unsettled] = third.logits
            landmarks[unsettled] = third.landmarks
        return FaceDetections(boxes, logits, landmarks).take(self._accepted(rows, min_face))

    def describe(self, picture: Picture, boxes: Floats) -> FaceDetections:
        """The landmarks of the face in each box."""
        refined = self._refine(picture, boxes)
        return FaceDetections(boxes, refined.logits, refined.landmarks.copy())

    def describe_crop(self, picture: Picture) -> FaceDetections:
        """The one face that a picture was cropped to."""
        width, height = FrameSize.of(picture.pixels)
        refined = self._refine(picture, np.array([[0, 0, width, height]], np.float32))
        return self.describe(picture, _clipped_boxes(refined.corners, picture))

    def _accepted(self, rows: Floats, min_face: float | None) -> Indices:
        """Which of these rows of corners and logit are faces, largest first."""
        box_widths, box_heights = sizes(rows).T
        halvings = np.log2(_FULL_WIDTH / box_widths.clip(1, _FULL_WIDTH))
        wanted = rows[:, SCORE] > self._face_logit + _LOGIT_PER_HALVING * halvings
        wanted &= box_widths > _MIN_FACE_SLACK * (min_face or 1)
        kept = _native.suppress(rows, _MAX_OVERLAP)
        kept = kept[wanted.take(kept)]
        largest_first = (-box_widths * box_heights).take(kept).argsort(kind="stable")
        return np.asarray(kept.take(largest_first))

    def _refine(self, picture: Picture, boxes: Floats) -> _Refined:
        side = self._window_side
        logits = np.empty(len(boxes), np.float32)
        points = np.empty((len(boxes), _CORNERS + _LANDMARKS, 2), np.float32)
        for start in range(0, len(boxes), _WINDOWS_AT_ONCE):
            part = slice(start, start + _WINDOWS_AT_ONCE)
            centers, sides = windows(boxes[part])
            part_logits, offsets = self._refiner(picture.crops(window_matrices(centers, sides, side), side))
            logits[part] = part_logits.ravel()
            points[part] = (offsets * sides).reshape(len(sides), -1, 2) + centers[:, None]
        return _Refined(logits, points[:, :_CORNERS], points[:, _CORNERS:])


def _clipped_boxes(corners: Floats, picture: Picture) -> Floats:
    far_corner = np.array(FrameSize.of(picture.pixels), np.float32)
    clipped = np.minimum(np.maximum(corners, 0), far_corner)
    clipped.sort(1)
    return clipped.reshape(-1, 4)
