"""Figures that compare age distributions with true ages, whatever the cue."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeage.age import CHILDHOOD_ENDS, intervals, medians
from edgeage.arrays import Floats

BANDS = (0, 4), (5, 12), (13, 17), (18, 29), (30, 44), (45, 59), (60, 100)
_RESAMPLES = 1000


class Bounded(NamedTuple):
    value: float
    low: float
    high: float

    def text(self, form: str) -> str:
        return f"{self.value:{form}} ({self.low:{form}} to {self.high:{form}})"


def mean_with_bounds(values: ArrayLike, people: ArrayLike | None = None) -> Bounded:
    """The mean and its 95% bootstrap interval. One person's samples are not independent, so people are resampled."""
    samples = np.asarray(values, np.float64)
    groups = np.arange(len(samples)) if people is None else np.unique(people, return_inverse=True)[1]
    sums, counts = np.bincount(groups, samples), np.bincount(groups)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    low, high = np.quantile([sums[draw].sum() / counts[draw].sum() for draw in draws], (0.025, 0.975))
    return Bounded(float(samples.mean()), float(low), float(high))


def covered(probs: Floats, truth: NDArray[np.int64]) -> NDArray[np.bool_]:
    low, high = intervals(probs, 0.9).T
    return np.asarray((low <= truth) & (truth <= high))


def cross_entropies(probs: Floats, truth: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(-np.log(probs[np.arange(len(probs)), truth].clip(min=1e-12), dtype=np.float64))


def childhood_figures(probs: Floats, truth: NDArray[np.int64]) -> dict[str, float]:
    """How well under-13s are told from the rest, and aged."""
    young, children = probs[:, :CHILDHOOD_ENDS].sum(1), truth < CHILDHOOD_ENDS
    samples = {
        "under-13 recall": young[children] > 0.5,
        "under-13 mae": np.abs(medians(probs) - truth)[children],
        "adults surely 13 or over": young[truth >= 18] < 0.2,
        "coverage": covered(probs, truth),
    }
    return {name: float(values.mean()) for name, values in samples.items() if len(values)}


def markdown(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(
        "| " + " | ".join(re.sub(r"([|<\[\\])", r"\\\1", str(cell)) for cell in line) + " |" for line in lines
    )
