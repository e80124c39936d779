"""Estimates a crowd's own mix of ages.

A model's distributions assume its prior. The crowd's mix is that prior times a weight for each age, found in two steps:

1. A window. A school or a care home is mostly of one range of ages, with a few others.
2. A smooth curve exp(f), with a Gaussian process over age as the prior on f, for whatever the window leaves.

Each step also weighs the chance that the crowd is as the prior says, so an ordinary or a small one is left as it is.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from edgeage.age import AGES
from edgeage.arrays import Doubles, Floats, Indices, Ints

# Both steps work on log(age + 12), so that a year counts for more in childhood.
_AGE_OFFSET = 12
_WINDOW_ENDS = 0, 2, 4, 6, 8, 10, 13, 16, 18, 20, 23, 26, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, AGES
_MIN_WINDOW_WIDTH = 0.25
_WINDOW_SOFTNESS = 0.02
_OUTSIDE_WEIGHTS = 0.02, 0.08, 0.3
_NEGLIGIBLE = 1e-4  # of a window's probability
_SCALE_PRIOR = {0.03: 0.5, 0.3: 0.2, 1: 0.2, 2: 0.1}  # standard deviations of f, and how likely each is
_LENGTH_SCALE = 0.13
_BASIS_SIZE = 14
# A model is a little off on every new camera, however many people it sees. So a crowd counts as this many at most.
# A curve can bend to fit such errors, and a window hardly can.
_MAX_PEOPLE_FOR_A_WINDOW = 600
_MAX_PEOPLE_FOR_A_CURVE = 150
_MAX_SAMPLE = 4000  # more rows would not change the estimate
_MAX_STEPS = 30
_CONVERGED_STEP = 3e-3


class Mix(NamedTuple):
    weights: Floats  # per age: the crowd's share over the prior's
    sample: Doubles  # some of the crowd's distributions, under those weights
    deviations: Doubles  # (101, k): the logarithm of the weights is uncertain by a standard normal times each column

    def share_variances(self, edges: Ints) -> Doubles:
        """Per group: of its share of the crowd, from the uncertainty of the weights, by the delta method."""
        probs = self.sample
        in_group = ((np.arange(AGES) >= edges[:-1, None]) & (np.arange(AGES) < edges[1:, None])).astype(float)
        jacobian = (in_group * probs.sum(0) - (probs @ in_group.T).T @ probs) / len(probs)
        return np.asarray(np.square(jacobian @ self.deviations).sum(1))


class _Weights(NamedTuple):
    by_age: Doubles
    deviations: Doubles


class _Fit(NamedTuple):
    coefficients: Doubles
    covariance: Doubles
    log_evidence: float


def sample_of(members: Indices) -> Indices:
    """In order, and at random, because an even step could follow a rhythm in the rows."""
    if len(members) <= _MAX_SAMPLE:
        return members
    return members.take(np.sort(np.random.default_rng(0).integers(len(members), size=_MAX_SAMPLE)))


def estimate_mix(sample: Floats, prior: Floats) -> Mix:
    """For a model that tells every age apart."""
    window = _fit_window(sample, prior)
    probs = _reweighted(sample, window.by_age)
    curve = _fit_curve(probs, _reweighted(prior, window.by_age), _smooth_basis())
    weights = (window.by_age * curve.by_age).astype(np.float32)
    return Mix(weights, _reweighted(probs, curve.by_age), np.hstack([window.deviations, curve.deviations]))


def estimate_coarse_mix(sample: Floats, prior: Floats, basis: Doubles) -> Mix:
    """For a model that tells only some groups apart. The weights' logarithm is a sum of the columns of `basis`."""
    curve = _fit_curve(sample.astype(np.float64), prior.astype(np.float64), basis)
    return Mix(curve.by_age.astype(np.float32), _reweighted(sample, curve.by_age), curve.deviations)


def _reweighted(probs: Floats | Doubles, weights: Doubles) -> Doubles:
    weighted = probs * weights
    return np.asarray(weighted / weighted.sum(-1, keepdims=True))


def _posterior(log_probabilities: Doubles) -> Doubles:
    probabilities = np.exp(log_probabilities - log_probabilities.max())
    return np.asarray(probabilities / probabilities.sum())


@cache
def _windows() -> Floats:
    """A row of weights for each. The last is flat."""
    log_ages = np.log(np.arange(AGES) + _AGE_OFFSET)

    def from_age(start: int) -> Doubles:
        if start in (0, AGES):
            return np.full(AGES, float(start == 0))
        return np.asarray(0.5 + 0.5 * np.tanh((log_ages - np.log(start - 0.5 + _AGE_OFFSET)) / (2 * _WINDOW_SOFTNESS)))

    windows = [
        outside + (1 - outside) * (from_age(start) - from_age(end))
        for start, end in combinations(_WINDOW_ENDS, 2)
        if np.log((end + _AGE_OFFSET) / (start + _AGE_OFFSET)) >= _MIN_WINDOW_WIDTH
        for outside in _OUTSIDE_WEIGHTS
    ]
    return np.array([*windows, np.ones(AGES)], np.float32)


def _fit_window(probs: Floats, prior: Floats) -> _Weights:
    """The windows are averaged by their posterior probability. The flat one is as likely as all others together."""
    windows = _windows() / (_windows() @ prior)[:, None]
    trust = 1 / (1 + len(probs) / _MAX_PEOPLE_FOR_A_WINDOW)
    log_probabilities = trust * np.log(probs @ windows.T).sum(0, np.float64)
    log_probabilities[-1] += np.log(len(windows) - 1)
    posterior = _posterior(log_probabilities)
    mean = posterior @ windows
    likely = posterior > _NEGLIGIBLE
    return _Weights(mean, np.log(windows[likely] / mean).T * np.sqrt(posterior[likely]))


@cache
def _smooth_basis() -> Doubles:
    """(101, basis size): f is a sum of these columns, with independent normal coefficients."""
    log_ages = np.log(np.arange(AGES) + _AGE_OFFSET)
    kernel = np.exp(-0.5 * ((log_ages[:, None] - log_ages) / _LENGTH_SCALE) ** 2)
    eigenvalues, eigenvectors = np.linalg.eigh(kernel)
    return np.asarray(eigenvectors[:, -_BASIS_SIZE:] * np.sqrt(eigenvalues[-_BASIS_SIZE:]))


def _fit_curve(probs: Doubles, prior: Doubles, basis: Doubles) -> _Weights:
    """The fits at each scale are averaged by their posterior probability."""
    fits = [_fit_at_scale(probs, prior, scale, basis) for scale in _SCALE_PRIOR]
    posterior = _posterior(np.array([fit.log_evidence for fit in fits]) + np.log(list(_SCALE_PRIOR.values())))
    coefficients = np.array([fit.coefficients for fit in fits])
    mean = posterior @ coefficients
    offsets = coefficients - mean
    within_fits = np.tensordot(posterior, np.array([fit.covariance for fit in fits]), 1)
    covariance = within_fits + offsets.T * posterior @ offsets
    return _Weights(np.exp(basis @ mean), basis @ np.linalg.cholesky(covariance))


def _fit_at_scale(probs: Doubles, prior: Doubles, scale: float, basis: Doubles) -> _Fit:
    """The likeliest f at this scale, by Fisher scoring, with Laplace's approximation around it."""
    trust = 1 / (1 + len(probs) / _MAX_PEOPLE_FOR_A_CURVE)
    coefficients = np.zeros(basis.shape[1])
    for _ in range(_MAX_STEPS):
        weights = np.exp(basis @ coefficients)
        weighted = basis * weights[:, None]
        scores = probs @ weighted / (probs @ weights)[:, None] - prior @ weighted / (prior @ weights)
        precision = trust * scores.T @ scores + np.eye(len(coefficients)) / scale**2
        step = np.linalg.solve(precision, trust * scores.sum(0) - coefficients / scale**2)
        coefficients += step / max(1, np.abs(basis @ step).max(initial=0))  # f moves by at most 1
        if np.abs(step).max(initial=0) < _CONVERGED_STEP:
            break
    weights = np.exp(basis @ coefficients)
    log_likelihood = trust * np.log(probs @ weights / (prior @ weights)).sum()
    log_prior = -(coefficients @ coefficients) / (2 * scale**2)
    _, log_determinant = np.linalg.slogdet(precision * scale**2)
    covariance = np.asarray(np.linalg.inv(precision), np.float64)
    return _Fit(coefficients, covariance, float(log_likelihood + log_prior - log_determinant / 2))
