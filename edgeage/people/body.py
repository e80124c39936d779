"""A person's crop, from any side, to a calibrated age group: child, senior, or neither."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeage import _native
from edgeage.age import AGES, CHILDHOOD_ENDS, SENIOR_FROM, Age
from edgeage.arrays import Floats, Pixels
from edgeage.backends.runner import Runner
from edgeage.boxes import FrameSize, centers, heights, widths
from edgeage.face.geometry import window_matrices
from edgeage.media.picture import Picture
from edgeage.models.manifest import Graph, Model
from edgeage.provenance import read_model_info

BODY_MODEL = "body"
GROUPS = ("child", "adult", "senior")  # the net's outputs; teenagers count as adults
GROUP_OF_AGE = np.digitize(np.arange(AGES), (CHILDHOOD_ENDS, SENIOR_FROM))
MIN_HEIGHT = 32  # pixels
GREY = 128
CROP_SCALE = 1.2  # a crop's height over its box's
_WIDTH_SCALE = 2.16  # a crop's height over its box's width, for a box that would otherwise not fit
_MAX_CROP_SCALE = 1.54  # a box that is wider still loses its sides


def crop_heights(boxes: Floats) -> Floats:
    """In the picture's pixels. A crop is half as wide, and centred on its box."""
    box_heights = heights(boxes)
    return np.asarray(np.clip(_WIDTH_SCALE * widths(boxes), CROP_SCALE * box_heights, _MAX_CROP_SCALE * box_heights))


def body_crops(picture: Picture, boxes: Floats, height: int) -> Pixels:
    """An (N, 3, height, height / 2) batch, grey where the picture ends."""
    matrices = window_matrices(centers(boxes), crop_heights(boxes)[:, None], height)
    squares = picture.crops(matrices, height)
    right, bottom = FrameSize.of(picture.pixels)
    for square, ((scale, _, left), (_, _, top)) in zip(squares, matrices.tolist(), strict=True):
        square[:, : max(round(-top / scale), 0)] = GREY
        square[:, round((bottom - top) / scale) :] = GREY
        square[:, :, : max(round(-left / scale), 0)] = GREY
        square[:, :, round((right - left) / scale) :] = GREY
    return np.ascontiguousarray(squares[..., height // 4 : 3 * height // 4])


@dataclass(frozen=True)
class BodyCalibration:
    """Each group's log odds against "adult" are a line in the net's. Slopes under 1 are the doubt that an unfamiliar
    camera calls for."""

    prior: Floats  # per age
    slopes: Floats  # per group
    offsets: Floats
    prior_share: float  # mixed in, for the views that calibration did not foresee

    @classmethod
    def from_manifest(cls, manifest: dict[str, Any]) -> "BodyCalibration":
        entry = manifest["calibration"]
        return cls(
            prior=np.array(manifest["usual"], np.float32).reshape(AGES),
            slopes=np.array(entry["slopes"], np.float32).reshape(len(GROUPS)),
            offsets=np.array(entry["offsets"], np.float32).reshape(len(GROUPS)),
            prior_share=float(entry["prior_share"]),
        )

    @property
    def group_prior(self) -> Floats:
        return np.bincount(GROUP_OF_AGE, self.prior).astype(np.float32)

    def group_probs(self, logits: Floats) -> Floats:
        log_odds = logits - logits[:, GROUPS.index("adult"), None]
        probs, _, _ = _native.softmax_moments(log_odds * self.slopes + self.offsets)
        return probs + np.float32(self.prior_share) * (self.group_prior - probs)

    def distributions(self, logits: Floats) -> Floats:
        """Within a group the net cannot tell ages apart, so the prior shapes each one."""
        likelihoods = self.group_probs(logits) / self.group_prior
        return likelihoods[:, GROUP_OF_AGE] * self.prior


class BodyAgeModel:
    def __init__(self, model: Model, open_graph: Callable[[Graph], Runner]) -> None:
        self.info = read_model_info(model)
        with model.reading():
            self._calibration = BodyCalibration.from_manifest(model.manifest)
            graph = model.graphs["age"]
            _, _, self._crop_height, _ = graph.max_shape
        self._net = open_graph(graph)

    def predict(self, picture: Picture, boxes: Floats) -> list[Age | None]:
        """One age for each row of x1, y1, x2, y2, or None where the box is too small to judge."""
        large_enough = heights(boxes) >= MIN_HEIGHT
        if not large_enough.any():
            return [None] * len(boxes)
        (logits,) = self._net(body_crops(picture, boxes[large_enough], self._crop_height))
        distributions = iter(self._calibration.distributions(logits))
        return [self.info.age(next(distributions)) if judged else None for judged in large_enough]
