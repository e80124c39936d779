"""A walk to a calibrated age, or to the reason why there is none."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgeage import _native
from edgeage.age import AGES, CHILDHOOD_ENDS, Age
from edgeage.arrays import Doubles, Floats, Pixels
from edgeage.backends.runner import Runner
from edgeage.errors import InputError
from edgeage.gait.checks import NOT_A_WALK, check_gei, check_silhouettes
from edgeage.gait.pace import bundled_pace, cadence
from edgeage.gait.silhouettes import faces_left, normalize, normalize_gei, spread_over
from edgeage.models.manifest import Graph, Model
from edgeage.provenance import read_model_info

HEIGHT_RANGE = 0.5, 2.5
FPS_RANGE = 1, 2000
_TALLEST_CHILD = 1.6  # metres; few twelve-year-olds are taller


class WalkReading(NamedTuple):
    """What a walk shows, before any height is known."""

    probs: Floats  # from the silhouettes
    steps_a_minute: float | None


@dataclass(frozen=True)
class GaitCalibration:
    prior: Floats
    log_temperature: float
    prior_share: float  # mixed in, for the walks that training did not foresee
    adult_from: int  # from this age on the net cannot tell ages apart, and the prior shapes the distribution
    max_unfit_logit: float
    max_child_unfit_logit: float  # lower, because a view that is not from the side shortens an adult to a child

    @classmethod
    def from_manifest(cls, manifest: dict[str, Any]) -> "GaitCalibration":
        entry = manifest["calibration"]
        return cls(
            prior=np.array(manifest["prior"], np.float32).reshape(AGES),
            log_temperature=float(entry["log_temperature"]),
            prior_share=float(entry["prior_share"]),
            adult_from=int(entry["adult_from"]),
            max_unfit_logit=float(entry["max_unfit_logit"]),
            max_child_unfit_logit=float(entry.get("max_child_unfit_logit", entry["max_unfit_logit"])),
        )

    def max_unfit_logit_for(self, probs: Floats) -> float:
        return self.max_child_unfit_logit if _reads_as_child(probs) else self.max_unfit_logit

    def distributions(self, logits: Floats) -> Floats:
        probs, _, _ = _native.softmax_moments(logits * np.float32(np.exp(-self.log_temperature)))
        _shape_like(self.prior, probs, self.adult_from)
        probs += np.float32(self.prior_share) * (self.prior - probs)
        return probs


class GaitAgeModel:
    def __init__(self, model: Model, open_graph: Callable[[Graph], Runner]) -> None:
        self._info = read_model_info(model)
        with model.reading():
            self._calibration = GaitCalibration.from_manifest(model.manifest)
            self.takes_gei = model.manifest["preprocessing"]["input"] == "gei"
            graph = model.graphs["age"]
            _, self._max_frames, self._height, _ = graph.max_shape
        self._net = open_graph(graph)

    def predict(self, masks: Iterable[ArrayLike], fps: float | None, height_m: float | None) -> Age:
        _check_range("height_m", height_m, HEIGHT_RANGE, "metres")
        return self._age_with_height(self.read(masks, fps), height_m)

    def predict_gei(self, image: ArrayLike, height_m: float | None) -> Age:
        _check_range("height_m", height_m, HEIGHT_RANGE, "metres")
        if not self.takes_gei:
            raise InputError(f"{self._info.name} needs silhouettes. For an energy image, choose a GEINet with gait=.")
        gei = normalize_gei(image, self._height)
        return self._age_with_height(WalkReading(self._distribution(gei[None], gei), None), height_m)

    def read(self, masks: Iterable[ArrayLike], fps: float | None) -> WalkReading:
        _check_range("fps", fps, FPS_RANGE, "frames a second")
        silhouettes = normalize(masks, self._height)
        check_silhouettes(silhouettes, fps)
        gei = _native.gait_energy(silhouettes.frames)
        if self.takes_gei:
            frames = gei[None]
        else:
            frames = silhouettes.frames[spread_over(len(silhouettes.frames), self._max_frames)]
        return WalkReading(self._distribution(frames, gei), cadence(silhouettes, fps) if fps else None)

    def age_given_height(self, reading: WalkReading, height_m: float | None) -> Age | None:
        """For a caller who counts the height as evidence of its own. None where the height rules the reading out."""
        if height_m and height_m > _TALLEST_CHILD and _reads_as_child(reading.probs):
            return None
        probs = reading.probs * bundled_pace().cadence_likelihoods(height_m, reading.steps_a_minute)
        return self._age(probs, alike_from=max(self._info.tells_apart or [AGES]))

    def _age_with_height(self, reading: WalkReading, height_m: float | None) -> Age:
        probs = reading.probs * bundled_pace().likelihoods(height_m, reading.steps_a_minute)
        return self._age(probs, self._calibration.adult_from)

    def _age(self, weights: Doubles, alike_from: int) -> Age:
        """From the age `alike_from` on, no age is made likelier than another."""
        usual = self._info.mean_distribution
        assert usual is not None
        probs = np.asarray(weights / weights.sum(), np.float32)
        _shape_like(usual, probs[None], alike_from)
        return self._info.age(probs)

    def _distribution(self, frames: Pixels, gei: Pixels) -> Floats:
        check_gei(gei, lenient=self._info.synthetic and not self.takes_gei)
        facing_right = frames[..., ::-1] if faces_left(gei) else frames
        logits, unfit_logit = self._net(np.ascontiguousarray(facing_right[None]))
        probs: Floats = self._calibration.distributions(logits)[0]
        if unfit_logit.item() > self._calibration.max_unfit_logit_for(probs):
            raise InputError(f"The masks show no side-on walk, or one seen from above; {NOT_A_WALK}.")
        return probs


def _reads_as_child(probs: Floats) -> bool:
    return bool(probs[:CHILDHOOD_ENDS].sum() > 0.5)


def _shape_like(prior: Floats, probs: Floats, from_age: int) -> None:
    """In each row, spreads the mass from that age on as the prior does."""
    older = prior[from_age:]
    probs[:, from_age:] = probs[:, from_age:].sum(1, keepdims=True) * (older / (older.sum() or 1))


def _check_range(name: str, value: float | None, ends: tuple[float, float], unit: str) -> None:
    low, high = ends
    if value is not None and not (isinstance(value, Real) and low <= value <= high):
        raise InputError(f"{name} is {value!r}; expected {low} to {high} {unit}.")
