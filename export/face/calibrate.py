"""Fits the temperatures and age weights that make intervals hold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from edgeage import _native
from edgeage.age import AGES, CHILDHOOD_ENDS, medians
from edgeage.arrays import Floats
from edgeage.face.model import CONDITIONS, Calibration, Limits
from export.face.data import LabelledFace
from export.face.evaluate import true_ages
from export.face.nets.base import AgeNet
from export.scores import BANDS

LIMITS = Limits(min_size=20, min_brightness=8, max_spread=16, max_degraded_spread=12)
_TEMPERATURE_KNOTS = 3, 12, 25, 45, 70
_WEIGHT_KNOTS = 0, 6, 13, 18, 25, 35, 50, 65, 100
# Coverage has to be 87 to 93% per source and 85% per group. These leave room for the noise of a val split,
# and lean wide, because a new camera is harder than any source that the net has seen.
_PER_SOURCE = 0.897, 0.915
_PER_GROUP = 0.885
# On val, less than this lets darkness turn one more child into a confident adult.
CHILD_ODDS = 4
_MINORS_WEIGHT = 0.25
_COVERAGE_WEIGHT = 300
_RELIABLE_GROUP = 150  # faces; a smaller group's coverage counts for less


def neutral(net: AgeNet) -> Calibration:
    regression, ranking = net.alphas.detach().clamp(min=0).tolist()
    return Calibration(
        alphas=(regression, ranking),
        log_temperature=0,
        condition_slopes=np.zeros(len(CONDITIONS), np.float32),
        age_temperatures=np.zeros(AGES, np.float32),
        age_weights=np.ones(AGES, np.float32),
        child_odds=1,
    )


def _soft_hits(probs: Floats, truth: NDArray[np.int64]) -> NDArray[np.float64]:
    """Whether the 90% interval holds the truth, in a form that has a gradient."""
    rows = np.arange(len(probs))
    up_to = probs.cumsum(1)[rows, truth]
    tail = np.minimum(up_to, 1 - up_to + probs[rows, truth]).clip(min=1e-6)
    return np.asarray(expit(6 * np.log(tail.astype(np.float64) / 0.05)))


def calibrate(net: AgeNet, views: Sequence[list[Floats]], faces: list[LabelledFace]) -> Calibration:
    """`views` holds the net's outputs for the faces, clean first. Looks for the least error and negative log-likelihood
    at which the 90% interval holds for each source, each age band, and each degraded view, and for children."""
    truth = true_ages(faces)
    sources = np.array([face.source for face in faces])
    minors = truth < 18
    rows = np.arange(len(faces))
    start = neutral(net)

    def candidate(values: NDArray[np.float64]) -> Calibration:
        temperature, slopes, age_temperatures, log_weights = np.split(
            values, np.cumsum([1, len(CONDITIONS), len(_TEMPERATURE_KNOTS)])
        )
        weights = np.exp(np.interp(np.arange(AGES), _WEIGHT_KNOTS, log_weights - log_weights.max()))
        return replace(
            start,
            log_temperature=float(temperature[0]),
            child_odds=CHILD_ODDS,
            condition_slopes=slopes.astype(np.float32),
            age_temperatures=np.interp(np.arange(AGES), _TEMPERATURE_KNOTS, age_temperatures).astype(np.float32),
            age_weights=weights.astype(np.float32),
        )

    def coverage_error(hits: NDArray[np.float64], low: float, high: float = 1) -> float:
        share = hits.mean() if len(hits) else low
        return float(max(low - share, share - high, 0) ** 2 * min(len(hits) / _RELIABLE_GROUP, 1))

    def cost(values: NDArray[np.float64]) -> float:
        calibration = candidate(values)
        total = 0.0
        coverage_errors = 0.0
        for number, outputs in enumerate(views):
            probs, conditions = calibration.distributions(outputs)
            hits = _soft_hits(probs, truth)
            total -= np.log(probs[rows, truth] + 1e-4).mean(dtype=np.float64) * 2 / len(views)
            if number == 0:
                errors = np.abs(medians(probs) - truth)
                total += errors.mean() + (_MINORS_WEIGHT * errors[minors].mean() if minors.any() else 0)
                coverage_errors += sum(
                    coverage_error(hits[sources == source], *_PER_SOURCE) for source in np.unique(sources)
                )
                coverage_errors += sum(
                    coverage_error(hits[(truth >= low) & (truth <= high)], _PER_GROUP) for low, high in BANDS
                )
            else:
                _, spreads = _native.moments(probs)
                aged = spreads <= LIMITS.widest(conditions)
                coverage_errors += coverage_error(hits[aged], _PER_GROUP) + coverage_error(
                    hits[aged & (truth < CHILDHOOD_ENDS)], _PER_GROUP
                )
        temperature_terms, log_weights = np.split(values, [-len(_WEIGHT_KNOTS)])
        roughness = np.square(np.diff(log_weights)).sum() + np.square(temperature_terms).sum()
        return float(total + _COVERAGE_WEIGHT * coverage_errors + 30 * roughness / len(faces))

    # Real occlusions are harder than ours, so no condition may narrow a distribution.
    bounds = [
        (-1.5, 1.5),
        *[(0, 1.5)] * len(CONDITIONS),
        *[(-1, 1)] * len(_TEMPERATURE_KNOTS),
        *[(-2, 2)] * len(_WEIGHT_KNOTS),
    ]
    options = {"eps": 0.02, "maxiter": 25}  # wide steps, because refusals make the cost jump
    return candidate(minimize(cost, np.zeros(len(bounds)), method="L-BFGS-B", bounds=bounds, options=options).x)
