"""Detected faces to calibrated ages, or to the reason why there is none."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeage import _native
from edgeage.age import AGES
from edgeage.arrays import Floats, Pixels
from edgeage.backends.runner import Runner
from edgeage.boxes import Box, FrameSize
from edgeage.face.detector import FaceDetections, sigmoid
from edgeage.face.geometry import align_matrices
from edgeage.face.illumination import even_light
from edgeage.media.picture import Picture
from edgeage.models.manifest import Graph, Model
from edgeage.provenance import read_model_info
from edgeage.results import Face, Landmarks

# The net reports noise, blur, covered eyes and a covered mouth. These are their names as problems.
CONDITIONS = ("dark", "blurred", "covered", "covered")
_MIN_EYE_SPAN = 0.42  # over the distance from eyes to mouth: about 1 from the front, and less than this past profile
_MAX_LANDMARKS_OUTSIDE = 2
_MIN_SCORE = 0.5
_DEGRADED = 0.5  # the probability above which a condition is taken to hold
_BRIGHTNESS_STEP = 8  # a crop's brightness is the mean of every eighth row and column
_CHILDHOOD = np.interp(np.arange(AGES), (12, 20), (1, 0)).astype(np.float32)


class AlignedFaces(NamedTuple):
    """All that is needed of one picture, so that the picture can be let go."""

    detections: FaceDetections
    crops: Pixels
    size: FrameSize


@dataclass(frozen=True)
class Calibration:
    """Turns the net's logits into honest distributions."""

    alphas: tuple[float, float]  # the learned weights of the regression and ranking heads
    log_temperature: float
    condition_slopes: Floats  # added to it in proportion to each condition's probability
    age_temperatures: Floats  # also added to it, by how many rank classifiers say "older"
    age_weights: Floats  # multiplies every distribution, which corrects the net's lean toward adulthood
    child_odds: float  # how much likelier childhood is made in a degraded view, where the net leans on its adult prior

    @classmethod
    def from_manifest(cls, entry: dict[str, Any]) -> "Calibration":
        regression, ranking = map(float, entry["alphas"])
        return cls(
            alphas=(regression, ranking),
            log_temperature=float(entry["log_temperature"]),
            condition_slopes=np.array(entry["condition_slopes"], np.float32).reshape(len(CONDITIONS)),
            age_temperatures=np.array(entry["age_temperatures"], np.float32).reshape(AGES),
            age_weights=np.array(entry["age_weights"], np.float32).reshape(AGES),
            child_odds=float(entry["child_odds"]),
        )

    def distributions(self, outputs: Sequence[Floats]) -> tuple[Floats, Floats]:
        """The (N, 101) ages, and the probability of each viewing condition."""
        regression, ranking, condition_logits = outputs
        conditions = sigmoid(condition_logits)
        by_age = self.age_temperatures.take(_native.rank_count(ranking, 0))
        temperature = np.exp(conditions @ self.condition_slopes + by_age + self.log_temperature)
        regression_weight, ranking_weight = self.alphas
        regression_share = regression_weight / (regression_weight + ranking_weight)
        probs = _native.blend_heads(regression, ranking, temperature, regression_share)
        probs *= self.age_weights * (1 + conditions.max(1, keepdims=True) * (self.child_odds - 1) * _CHILDHOOD)
        probs /= probs.sum(1, keepdims=True)
        return probs, conditions

    def paper_ages(self, outputs: Sequence[Floats]) -> Floats:
        """The point estimate of the paper's equation 3."""
        regression, ranking, *_ = outputs
        regression_weight, ranking_weight = self.alphas
        _, means, _ = _native.softmax_moments(regression)
        return (regression_weight * means + ranking_weight * _native.rank_count(ranking, 0)).astype(np.float32)


@dataclass(frozen=True)
class Limits:
    """Past these, a face gets no age."""

    min_size: float
    min_brightness: float
    max_spread: float
    max_degraded_spread: float

    def widest(self, conditions: Floats) -> NDArray[np.float64]:
        """The largest standard deviation that each face's age may have."""
        return np.where(conditions.max(1) > _DEGRADED, self.max_degraded_spread, self.max_spread)


class _NetResult(NamedTuple):
    """For one crop."""

    probs: Floats
    too_wide: bool
    brightness: float
    conditions: list[float]


class FaceAgeModel:
    """Runs the net of a face-age folder on aligned crops."""

    def __init__(self, model: Model, open_graph: Callable[[Graph], Runner]) -> None:
        self._info = read_model_info(model)
        with model.reading():
            self._calibration = Calibration.from_manifest(model.manifest["calibration"])
            self._crop_side = int(model.manifest["preprocessing"]["size"])
            self._evens_light = bool(model.manifest["preprocessing"]["dtcwt"])
            self._limits = Limits(*(float(model.manifest["limits"][field.name]) for field in fields(Limits)))
            graph = model.graphs["age"]
        self._net = open_graph(graph)

    def align(self, picture: Picture, detections: FaceDetections) -> AlignedFaces:
        """Cuts out each face, with its landmarks on the template."""
        crops = picture.crops(align_matrices(detections.landmarks, self._crop_side), self._crop_side)
        return AlignedFaces(detections, crops, FrameSize.of(picture.pixels))

    def predict(self, pictures: Sequence[AlignedFaces], *, keep_wide: bool = False) -> list[list[Face]]:
        """Runs the faces of all the pictures as one batch. With `keep_wide`, a face whose only problem is the width of
        its distribution still has that age."""
        crops = pictures[0].crops if len(pictures) == 1 else np.concatenate([faces.crops for faces in pictures])
        if not len(crops):
            return [[] for _ in pictures]
        results = self._run(crops)
        return [self._faces(aligned, results, keep_wide) for aligned in pictures]

    def _run(self, crops: Pixels) -> Iterator[_NetResult]:
        probs, conditions = self._calibration.distributions(
            self._net(even_light(crops) if self._evens_light else crops)
        )
        _, stds = _native.moments(probs)
        too_wide = stds > self._limits.widest(conditions)
        brightness = crops[:, :, ::_BRIGHTNESS_STEP, ::_BRIGHTNESS_STEP].reshape(len(crops), -1).mean(1)
        return map(_NetResult, probs, too_wide.tolist(), brightness.tolist(), conditions.tolist())

    def _faces(self, aligned: AlignedFaces, results: Iterator[_NetResult], keep_wide: bool) -> list[Face]:
        """Takes this picture's share of `results`."""
        found = aligned.detections
        rows = zip(found.boxes.tolist(), found.scores.tolist(), found.landmarks.tolist(), strict=True)
        faces = []
        for corners, score, points in rows:
            result = next(results)
            landmarks = tuple(map(tuple, points))
            problem = self._view_problem(Box(*corners), score, result.brightness)
            problem = problem or _pose_problem(landmarks, aligned.size)
            age = None
            if not problem and (keep_wide or not result.too_wide):
                age = self._info.age(result.probs)
            if not problem and result.too_wide:
                problem = _cause_of_width(result.conditions)
            faces.append(Face(tuple(corners), score, landmarks, age, problem))
        return faces

    def _view_problem(self, box: Box, score: float, brightness: float) -> str | None:
        if box.width * box.height < self._limits.min_size**2:
            return "small"
        if brightness < self._limits.min_brightness:
            return "dark"
        return "no face" if score < _MIN_SCORE else None


def _pose_problem(landmarks: Landmarks, size: FrameSize) -> str | None:
    outside = [(x, y) for x, y in landmarks if not (0 <= x <= size.width and 0 <= y <= size.height)]
    if len(outside) > _MAX_LANDMARKS_OUTSIDE:
        return "cut off"
    left_eye, right_eye, _, left_corner, right_corner = landmarks
    eyes_to_mouth = math.dist(_midpoint(left_eye, right_eye), _midpoint(left_corner, right_corner))
    return "turned" if math.dist(left_eye, right_eye) < _MIN_EYE_SPAN * eyes_to_mouth else None


def _midpoint(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    x1, y1 = first
    x2, y2 = second
    return (x1 + x2) / 2, (y1 + y2) / 2


def _cause_of_width(conditions: list[float]) -> str:
    likeliest = max(conditions)
    return CONDITIONS[conditions.index(likeliest)] if likeliest > _DEGRADED else "unclear"
