"""An age as a probability distribution."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeage import _native
from edgeage.arrays import Floats
from edgeage.errors import InputError

AGES = 101
CHILDHOOD_ENDS = 13
_HALF = np.array([0.5], np.float32)


def medians(probs: Floats) -> Floats:
    return _native.quantiles(probs, _HALF)[:, 0]


def intervals(probs: Floats, level: float) -> Floats:
    """(N, 2) whole years, both included, that leave out at most (1 - level) / 2 on each side."""
    return np.rint(_native.quantiles(probs, np.array([(1 - level) / 2, (1 + level) / 2], np.float32)))


@dataclass(frozen=True, eq=False, repr=False)
class Age:
    """`probs[k]` is the probability of being k years old; the last entry stands for 100 and over."""

    probs: Floats
    cue: str = "face"
    model: str = ""
    synthetic: bool = False
    usual: Floats | None = None  # its model's mean answer, which counting corrects for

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
        """The median."""
        return float(medians(self.probs[None])[0])

    @property
    def mean(self) -> float:
        return float(_native.moments(self.probs[None])[0][0])

    @property
    def std(self) -> float:
        return float(_native.moments(self.probs[None])[1][0])

    def interval(self, level: float = 0.9) -> tuple[int, int]:
        """The youngest and oldest age, both included, of a central range with at least this probability."""
        if not 0 < level < 1:
            raise InputError(f"The level is {level}; expected a share between 0 and 1, such as 0.9.")
        low, high = intervals(self.probs[None], level)[0].tolist()
        return int(low), int(high)

    def prob(self, low: float = 0, high: float = math.inf) -> float:
        """P(low <= age < high), for age in whole years."""
        if not low <= high:
            raise InputError(f"The range is {low} to {high}; expected the younger age first.")
        edges = np.array([math.ceil(min(max(end, 0), AGES)) for end in (low, high)], np.int32)
        return min(float(_native.bin_sums(self.probs[None], edges)[0, 0]), 1.0)

    def to_dict(self) -> dict[str, Any]:
        return {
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
        return Age, (self.probs, self.cue, self.model, self.synthetic, self.usual)  # copies stay read-only

    def __repr__(self) -> str:
        return f"Age(years={self.years:.1f}, interval={self.interval()}, cue={self.cue!r}, model={self.model!r})"
