"""Whether someone is old enough, with a measured rate of wrong passes."""

import json
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

import numpy as np

from edgeage.age import AGES, Age
from edgeage.errors import InputError, ModelError
from edgeage.models.manifest import Model
from edgeage.results import Face, Person

THRESHOLDS = "gate.json"
DEFAULT_FALSE_ACCEPT = 0.02
NEAR_MISS_YEARS = 5
RULE_OF_THREE = 3  # no wrong pass among n people shows only that the rate is below 3 / n
_MIN_PROB_FOR_UNDER = 0.9


@dataclass(frozen=True, eq=False)
class Verdict:
    """A gate's answer. Compare it with "over", "under" or "unsure"; `bool(verdict)` raises.

    Attributes:
        value: One of those three strings.
        reason: Why, in words for a person.
    """

    value: Literal["over", "under", "unsure"]
    reason: str

    def __eq__(self, other: object) -> bool:
        return self.value == (other.value if isinstance(other, Verdict) else other)

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> NoReturn:
        raise TypeError('A verdict is not true or false, as it may be "unsure". Write: if verdict == "over".')

    def __str__(self) -> str:
        return self.value

    def __format__(self, form: str) -> str:
        return format(self.value, form)

    def to_dict(self) -> dict[str, Any]:
        """Returns `verdict` and `reason`, as strings."""
        return {"verdict": self.value, "reason": self.reason}


class Gate:
    """A check that someone is old enough. Get one from `Estimator.gate`. It detects no spoofs.

    Attributes:
        limit: The youngest age that may pass.
        false_accept: The largest share of people in the five years below `limit` who get "over".
    """

    def __init__(self, model: Model, limit: int, false_accept: float) -> None:
        if isinstance(limit, bool) or limit not in range(1, AGES):
            raise InputError(f"The age limit is {limit!r}; expected a whole number of years, 1 to {AGES - 1}.")
        if not (isinstance(false_accept, float | np.floating) and 0 < false_accept < 1):
            raise InputError(f"false_accept is {false_accept!r}; expected a share between 0 and 1, such as 0.02.")
        self.limit = int(limit)
        self.false_accept = float(false_accept)
        self._model_name = model.name
        self._max_prob_under = _read_threshold(model, self.limit, self.false_accept)

    def __call__(self, face: Face | Person | None) -> Verdict:
        """Decides on one face, or on one tracked person.

        Args:
            face: A `Face` from a photo, or a `Person` from video. Each `Face` is a new chance to pass, so on video
                give it the `Person`, for whom `false_accept` holds however often you ask.

        Returns:
            "over", "under" or "unsure", with the reason. No face, or one without an age, is "unsure".

        Raises:
            EdgeAgeError: It is neither of those types, or its age is from another model than the gate's.
        """
        if isinstance(face, Person):
            return self._of_person(face)
        if face is None:
            return Verdict("unsure", "no face")
        if not isinstance(face, Face):
            raise InputError(f"Got a {type(face).__name__}; expected one Face, such as estimate(image)[0], or Person.")
        if face.age is None:
            return Verdict("unsure", face.problem or "no face")
        return self._of_age(face.age)

    def _of_person(self, person: Person) -> Verdict:
        """The track's looks all have to pass, so more frames can take a pass away, but never add a chance."""
        if person.face is None or person.face.age is None:
            return self(person.face)
        if person.doubt or not person.looks or not person.face_age:
            return Verdict("unsure", person.doubt or "no clear look at the face yet")
        pooled = self._of_age(person.face_age)
        looks = [self._of_age(age) for age in person.looks]
        if pooled == "over" and any(look != "over" for look in looks):
            return self._too_close()
        return pooled

    def _of_age(self, age: Age) -> Verdict:
        if age.cue != "face" or age.synthetic:
            return Verdict("unsure", "the age is not from a model trained on real faces")
        if age.model != self._model_name:
            raise InputError(f"The age is from {age.model!r}; expected one from this gate's {self._model_name!r}.")
        prob_under = age.prob(0, self.limit)
        if prob_under < self._max_prob_under:
            return Verdict("over", f"looks clearly {self.limit} or over")
        if prob_under >= _MIN_PROB_FOR_UNDER:
            return Verdict("under", f"looks clearly under {self.limit}")
        return self._too_close()

    def _too_close(self) -> Verdict:
        return Verdict("unsure", f"too close to {self.limit} to tell")

    def __repr__(self) -> str:
        return f"Gate({self.limit}, false_accept={self.false_accept:g}, model={self._model_name!r})"


def _read_threshold(model: Model, limit: int, false_accept: float) -> float:
    """The probability of being under the limit below which a face passes, for the nearest rate that is no higher."""
    if THRESHOLDS not in model.manifest["checksums"]:
        raise ModelError(f"{model.folder} has no thresholds for a gate. Export the model folder again.")
    model.verify()
    with model.reading():
        entry = json.loads((model.folder / THRESHOLDS).read_bytes())[str(limit)]
        people = int(entry["people"])
        thresholds = {float(rate): float(prob) for rate, prob in zip(entry["rates"], entry["doubts"], strict=True)}
    allowed_rates = [rate for rate in thresholds if rate <= false_accept]
    if allowed_rates:
        return thresholds[max(allowed_rates)]
    rounding_up = 5e-5
    remedy = f"Ask for {min(thresholds) + rounding_up:.4f} or more, or train" if thresholds else "Train"
    raise InputError(
        f"false_accept={false_accept:g} cannot be shown to hold: {model.name} was checked on {people} "
        f"people aged {max(limit - NEAR_MISS_YEARS, 0)} to {limit - 1}, and n people show no "
        f"rate below {RULE_OF_THREE}/n. {remedy} a model with more exact ages in that range."
    )
