"""Detected faces to calibrated ages, or to the reason why there is none."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edgeage import _native
from edgeage.age import AGES, Age
from edgeage.arrays import Floats, Pixels
from edgeage.backends.runner import Runner
from edgeage.face.detector import Detections
from edgeage.face.geometry import align_matrices
from edgeage.face.result import Face
from edgeage.media.picture import Picture
from edgeage.models.manifest import Graph, Model

# The net reports noise, blur, covered eyes and a covered mouth. These are their names as problems.
CONDITIONS = ("dark", "blurred", "covered", "covered")
_MIN_EYE_SPAN = 0.42  # over the distance from eyes to mouth: about 1 from the front, and less than this past profile
_CHILDHOOD = np.interp(np.arange(AGES), (12, 20), (1, 0)).astype(np.float32)


class AlignedFaces(NamedTuple):
    """All that is needed of one picture, so that the picture can be let go."""

    found: Detections
    crops: Pixels
    width: int
    height: int


@dataclass(frozen=True)
class Calibration:
    """Turns the net's logits into honest distributions."""

    alphas: tuple[float, float]  # the learned weights of the regression and ranking heads
    log_temperature: float
    condition_slopes: Floats  # added to it in proportion to each condition's probability
    age_weights: Floats  # multiplies every distribution, which corrects the net's lean toward adulthood
    child_odds: float  # how much likelier childhood is made in a degraded view, where the net leans on its adult prior

    @classmethod
    def from_manifest(cls, entry: dict[str, Any]) -> "Calibration":
        regression, ranking = map(float, entry["alphas"])
        slopes = np.array(entry["condition_slopes"], np.float32).reshape(len(CONDITIONS))
        return cls(
            (regression, ranking),
            float(entry["log_temperature"]),
            slopes,
            np.array(entry["age_weights"], np.float32).reshape(AGES),
            float(entry["child_odds"]),
        )

    def distributions(self, outputs: Sequence[Floats]) -> tuple[Floats, Floats]:
        """The (N, 101) ages, and the probability of each viewing condition."""
        regression, ranking, condition_logits = outputs
        conditions = 0.5 + 0.5 * np.tanh(0.5 * condition_logits)
        temperature = np.exp(conditions @ self.condition_slopes + self.log_temperature)
        probs = _native.blend_heads(regression, ranking, temperature, self.alphas[0] / sum(self.alphas))
        probs *= self.age_weights * (1 + conditions.max(1, keepdims=True) * (self.child_odds - 1) * _CHILDHOOD)
        probs /= probs.sum(1, keepdims=True)
        return probs, conditions

    def paper_ages(self, outputs: Sequence[Floats]) -> Floats:
        """The point estimate of the paper's equation 3."""
        expected, count = _native.softmax_moments(outputs[0])[1], _native.rank_count(outputs[1], 0)
        return (self.alphas[0] * expected + self.alphas[1] * count).astype(np.float32)


class FaceAger:
    def __init__(self, model: Model, open_graph: Callable[[Graph], Runner]) -> None:
        with model.reading():
            self._name, self._synthetic = model.name, bool(model.manifest["training"]["synthetic"])
            self._calibration = Calibration.from_manifest(model.manifest["calibration"])
            self._size = int(model.manifest["preprocessing"]["size"])
            limits = model.manifest["limits"]
            self._min_size, self._min_brightness = float(limits["min_size"]), float(limits["min_brightness"])
            self._max_spread = float(limits["max_spread"])
            self._max_degraded_spread = float(limits["max_degraded_spread"])
            graph = model.graphs["age"]
        self._net = open_graph(graph)

    def align(self, picture: Picture, found: Detections) -> AlignedFaces:
        height, width = picture.pixels.shape[:2]
        return AlignedFaces(
            found, picture.crops(align_matrices(found.landmarks, self._size), self._size), width, height
        )

    def judge(self, pictures: Sequence[AlignedFaces]) -> list[list[Face]]:
        """Runs the faces of all the pictures as one batch."""
        crops = pictures[0].crops if len(pictures) == 1 else np.concatenate([faces.crops for faces in pictures])
        if not len(crops):
            return [[] for _ in pictures]
        probs, conditions = self._calibration.distributions(self._net(crops))
        brightness = crops[:, :, ::8, ::8].reshape(len(crops), -1).mean(1)
        readings = zip(probs, _native.moments(probs)[1].tolist(), brightness.tolist(), conditions.tolist(), strict=True)
        results = []
        for found, _, width, height in pictures:
            faces = []
            for box, logit, points in zip(
                found.boxes.tolist(), found.logits.tolist(), found.landmarks.tolist(), strict=True
            ):
                distribution, *quality = next(readings)
                problem = self._problem(box, logit, _pose_problem(points, width, height), *quality)
                age = None if problem else Age(distribution, "face", self._name, self._synthetic)
                faces.append(
                    Face(tuple(box), 0.5 + 0.5 * math.tanh(logit / 2), tuple(map(tuple, points)), age, problem)
                )
            results.append(faces)
        return results

    def _problem(
        self,
        box: list[float],
        logit: float,
        pose: str | None,
        spread: float,
        brightness: float,
        conditions: list[float],
    ) -> str | None:
        if (box[2] - box[0]) * (box[3] - box[1]) < self._min_size**2:
            return "small"
        if brightness < self._min_brightness:
            return "dark"
        if logit < 0:
            return "no face"
        if pose:
            return pose
        worst = max(conditions)
        if worst > 0.5 and spread > self._max_degraded_spread:
            return CONDITIONS[conditions.index(worst)]
        return "unclear" if spread > self._max_spread else None


def _pose_problem(landmarks: list[list[float]], width: int, height: int) -> str | None:
    if sum(not (0 <= x <= width and 0 <= y <= height) for x, y in landmarks) >= 3:
        return "cut off"
    left_eye, right_eye, _, left_corner, right_corner = (complex(x, y) for x, y in landmarks)
    eyes_to_mouth = abs(left_corner + right_corner - left_eye - right_eye) / 2
    return "turned" if abs(right_eye - left_eye) < _MIN_EYE_SPAN * eyes_to_mouth else None
