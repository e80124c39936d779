"""An age as a probability distribution, and the identity of the model that gave it."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from edgeage import _native
from edgeage.arrays import Floats
from edgeage.errors import InputError

AGES = 101
CHILDHOOD_ENDS = 13
CUES = "face", "height", "body", "gait"
YEARS_OF_CHILDHOOD = tuple(range(1, CHILDHOOD_ENDS + 1))  # what a cue tells apart that sees growth, and no ageing
SENIOR_FROM = 65
OLDEST_PERSON = 122  # a greater age in a query is a typing error
# The share of passers-by in each year of age: a tenth are children, and a seventh 65 or over.
_PASSERS_BY = {0: 0.3, 3: 0.85, 12: 0.85, 20: 1.7, 45: 1.6, 65: 1.15, 80: 0.35, 92: 0.03, 100: 0.005}
_MAX_CHILD_PROBABILITY = 0.2  # of someone who is shown as 13 or over
_HALF = np.array([0.5], np.float32)


@cache
def passers_by() -> Floats:
    """The prior of everyone who is aged without a face."""
    shares = np.interp(np.arange(AGES), list(_PASSERS_BY), list(_PASSERS_BY.values()))
    prior: Floats = (shares / shares.sum()).astype(np.float32)
    prior.flags.writeable = False
    return prior


def medians(probs: Floats) -> Floats:
    return _native.quantiles(probs, _HALF)[:, 0]


def intervals(probs: Floats, level: float) -> Floats:
    """(N, 2) whole years, both included, that leave out at most (1 - level) / 2 on each side."""
    return np.rint(_native.quantiles(probs, np.array([(1 - level) / 2, (1 + level) / 2], np.float32)))


def implied_tells_apart(cue: str, synthetic: bool) -> tuple[int, ...] | None:
    """For an age that was kept without its manifest's entry: by 0.3.0, or as a dict."""
    return YEARS_OF_CHILDHOOD if cue == "gait" and synthetic else None


def checked_tells_apart(ages: Any) -> tuple[int, ...] | None:
    if ages is None:
        return None
    if not all(isinstance(age, int) and 0 < age < AGES for age in ages):
        raise InputError(f"tells_apart is {ages!r}; expected whole ages from 1 to {AGES - 1}, such as [13, 65].")
    return tuple(sorted(set(ages)))


class AgeGroup(NamedTuple):
    """The ages from `start` to `end`, exclusive."""

    start: int
    end: int

    def __str__(self) -> str:
        return f"{self.start}+" if self.end >= AGES else f"{self.start}-{self.end - 1}"


_ANY_AGE = AgeGroup(0, AGES)


@dataclass(frozen=True)
class ModelInfo:
    """What the ages from one model have in common. It identifies the model for counting, the store and MQTT.

    Attributes:
        cue: What the model reads: "face", "height", "body" or "gait".
        name: The name in its manifest.
        synthetic: Whether it was trained on generated data.
        tells_apart: The ages at which it can tell younger from older, rising; None for every age. With (13, 65), how a
            distribution runs between 13 and 64 is only its prior.
        mean_distribution: Its mean answer, which counting corrects for. It takes no part in comparisons.
    """

    cue: str
    name: str
    synthetic: bool
    tells_apart: tuple[int, ...] | None
    mean_distribution: Floats | None = field(default=None, compare=False, repr=False)

    def age(self, probs: Floats) -> "Age":
        """Makes an age from this model.

        Args:
            probs: The probability of each age from 0 to 100.

        Returns:
            The age, whose `model_info` equals this one.

        Raises:
            EdgeAgeError: `probs` is not 101 probabilities that sum to 1.
        """
        return Age(probs, self.cue, self.name, self.synthetic, self.mean_distribution, self.tells_apart)

    def widen(self, start: int, end: int) -> AgeGroup:
        """Widens a range of ages to what the model can tell.

        Args:
            start: The youngest age, from 0 to 100.
            end: The end of the range, exclusive; 101 at most.

        Returns:
            The narrowest group that holds the range, and whose ends the model tells apart.
        """
        if self.tells_apart is None:
            return AgeGroup(start, end)
        edges = 0, *self.tells_apart, AGES
        return AgeGroup(edges[bisect_right(edges, start) - 1], edges[bisect_right(edges, end - 1)])

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields but `mean_distribution`."""
        return {
            "cue": self.cue,
            "name": self.name,
            "synthetic": self.synthetic,
            "tells_apart": None if self.tells_apart is None else list(self.tells_apart),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Age:
    """A probability for each age from 0 to 100. It is frozen, and compares by value.

    Attributes:
        probs: `probs[k]` is the probability of being k years old; the last entry stands for 100 and over.
        cue: What it was read from: "face", "height", "body" or "gait". Of several cues, the strongest.
        model: The name of that cue's model.
        synthetic: Whether that model was trained on generated data.
        usual: That model's mean answer, which counting corrects for.
        tells_apart: The ages at which its cues can tell younger from older. Read it through `model_info`.

    Raises:
        EdgeAgeError: `probs` is not 101 probabilities that sum to 1.
    """

    probs: Floats
    cue: str = "face"
    model: str = ""
    synthetic: bool = False
    usual: Floats | None = None
    tells_apart: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        probs = np.array(self.probs, np.float32)
        if probs.shape != (AGES,) or not (abs(probs.sum() - 1) < 1e-3 and probs.min() >= 0):
            raise InputError(
                f"probs has shape {probs.shape} and sum {probs.sum():g}; "
                f"expected {AGES} non-negative probabilities that sum to 1."
            )
        probs.flags.writeable = False
        object.__setattr__(self, "probs", probs)

    @property
    def years(self) -> float:
        """The median, interpolated: the single best guess."""
        return float(medians(self.probs[None])[0])

    @property
    def mean(self) -> float:
        """The distribution's mean, in years."""
        means, _ = _native.moments(self.probs[None])
        return float(means[0])

    @property
    def std(self) -> float:
        """The distribution's standard deviation, in years."""
        _, stds = _native.moments(self.probs[None])
        return float(stds[0])

    @property
    def model_info(self) -> ModelInfo:
        """The model that this age came from."""
        tells_apart = implied_tells_apart(self.cue, self.synthetic) if self.tells_apart is None else self.tells_apart
        return ModelInfo(self.cue, self.model, self.synthetic, tells_apart, self.usual)

    @property
    def group(self) -> AgeGroup | None:
        """The age group, where the cues tell no more than that and `years` is the prior's guess. Otherwise None."""
        year = round(self.years)
        group = self.model_info.widen(year, year + 1)
        if group.end == group.start + 1:
            return None
        # Only the prior makes someone grown whose cues lean toward childhood.
        is_unsure = group.start == CHILDHOOD_ENDS and self.prob(0, CHILDHOOD_ENDS) > _MAX_CHILD_PROBABILITY
        return _ANY_AGE if is_unsure else group

    @property
    def label(self) -> str:
        """As much as the cues can tell, to show to people: "34.2", "13-64", "13+" or "unsure"."""
        group = self.group
        if group == _ANY_AGE:
            return "unsure"
        return str(group) if group else f"{self.years:.1f}"

    @property
    def range_label(self) -> str:
        """How sure `label` is, to show beside it: the 90% range, such as "27 to 44", or a `group`'s "96% likely"."""
        group = self.group
        if group == _ANY_AGE:
            return f"{self.prob(0, CHILDHOOD_ENDS):.0%} child"
        if group:
            return f"{min(self.prob(*group), 0.99):.0%} likely"
        low, high = self.interval()
        youngest = self.model_info.widen(low, low + 1).start
        oldest = self.model_info.widen(high, high + 1)
        return f"{youngest} to {oldest if oldest.start < AGES - 1 and oldest.end == AGES else oldest.end - 1}"

    def interval(self, level: float = 0.9) -> tuple[int, int]:
        """A central range of ages.

        Args:
            level: The least probability that the range holds, between 0 and 1.

        Returns:
            The youngest and the oldest age in whole years, both included.

        Raises:
            EdgeAgeError: `level` is not between 0 and 1.
        """
        if not 0 < level < 1:
            raise InputError(f"The level is {level}; expected a share between 0 and 1, such as 0.9.")
        low, high = intervals(self.probs[None], level)[0].tolist()
        return int(low), int(high)

    def prob(self, low: float = 0, high: float = math.inf) -> float:
        """The probability of a range of ages, in whole years. `prob(18)` is that of being 18 or older.

        Args:
            low: The youngest age, included.
            high: The end of the range, exclusive.

        Returns:
            P(low <= age < high).

        Raises:
            EdgeAgeError: `low` is above `high`.
        """
        if not low <= high:
            raise InputError(f"The range is {low} to {high}; expected the younger age first.")
        edges = np.array([math.ceil(min(max(end, 0), AGES)) for end in (low, high)], np.int32)
        return min(float(_native.bin_sums(self.probs[None], edges)[0, 0]), 1.0)

    def to_dict(self) -> dict[str, Any]:
        """Returns the summary figures, the model and `probs`, rounded, in types that strict JSON takes."""
        group = self.group
        return {
            "label": self.label,
            "range_label": self.range_label,
            "group": {**group._asdict(), "probability": round(self.prob(*group), 4)} if group else None,
            "years": round(self.years, 2),
            "mean": round(self.mean, 2),
            "std": round(self.std, 2),
            "interval": list(self.interval()),
            "cue": self.cue,
            "model": self.model,
            "synthetic": self.synthetic,
            "probs": self.probs.astype(float).round(7).tolist(),
        }

    def _key(self) -> tuple[bytes, str, str, bool]:
        return self.probs.tobytes(), self.cue, self.model, self.synthetic

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Age) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that a copy's probabilities are read-only too.
        return Age, (self.probs, self.cue, self.model, self.synthetic, self.usual, self.tells_apart)

    def __repr__(self) -> str:
        figures = f"group={self.label!r}" if self.group else f"years={self.years:.1f}, interval={self.interval()}"
        return f"Age({figures}, cue={self.cue!r}, model={self.model!r})"
