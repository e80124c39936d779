"""Estimates a crowd's own mix of ages.

A model's distributions assume its prior. The crowd's mix is that prior times exp(f), with a Gaussian process over age
as the prior on f. The scale of f is itself inferred, so an ordinary or a small crowd is left as it is.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from edgeage.age import AGES
from edgeage.arrays import Doubles, Floats, Indices, Ints

_SCALE_PRIOR = {0.03: 0.5, 0.3: 0.2, 1: 0.2, 2: 0.1}  # standard deviations of f, and how likely each is
# The process runs over log(age + 12), so that a year counts for more in childhood.
_AGE_OFFSET = 12
_LENGTH_SCALE = 0.13
_BASIS_SIZE = 14
_MAX_SAMPLE = 8000  # more rows would not change the estimate
_MAX_STEPS = 30
_CONVERGED_STEP = 3e-3


class Mix(NamedTuple):
    weights: Floats  # per age: the crowd's share over the prior's
    sample: Doubles  # some of the crowd's distributions, under those weights
    basis: Doubles
    covariance: Doubles  # of the basis's coefficients

    def share_variances(self, edges: Ints) -> Doubles:
        """Per group: of its share of the crowd, from the uncertainty of the weights, by the delta method."""
        probs = self.sample
        in_group = ((np.arange(AGES) >= edges[:-1, None]) & (np.arange(AGES) < edges[1:, None])).astype(float)
        jacobian = (in_group * probs.sum(0) @ self.basis - (probs @ in_group.T).T @ (probs @ self.basis)) / len(probs)
        return np.asarray(((jacobian @ self.covariance) * jacobian).sum(1))


class _Fit(NamedTuple):
    coefficients: Doubles
    covariance: Doubles
    log_evidence: float


@cache
def smooth_basis() -> Doubles:
    """(101, basis size): f is a sum of these columns, with independent normal coefficients."""
    log_ages = np.log(np.arange(AGES) + _AGE_OFFSET)
    kernel = np.exp(-0.5 * ((log_ages[:, None] - log_ages) / _LENGTH_SCALE) ** 2)
    eigenvalues, eigenvectors = np.linalg.eigh(kernel)
    return np.asarray(eigenvectors[:, -_BASIS_SIZE:] * np.sqrt(eigenvalues[-_BASIS_SIZE:]))


def sample_of(members: Indices) -> Indices:
    """In order, and at random, because an even step could follow a rhythm in the rows."""
    if len(members) <= _MAX_SAMPLE:
        return members
    return members.take(np.sort(np.random.default_rng(0).integers(len(members), size=_MAX_SAMPLE)))


def estimate_mix(sample: Floats, prior: Floats, basis: Doubles) -> Mix:
    probs = sample.astype(np.float64)
    fits = [_fit(probs, prior.astype(np.float64), scale, basis) for scale in _SCALE_PRIOR]

    # The fits are averaged by the posterior probability of their scales.
    log_evidences = np.array([fit.log_evidence for fit in fits])
    posterior = np.exp(log_evidences - log_evidences.max()) * list(_SCALE_PRIOR.values())
    posterior /= posterior.sum()
    coefficients = np.array([fit.coefficients for fit in fits])
    mean = posterior @ coefficients
    deviations = coefficients - mean
    within_fits = np.tensordot(posterior, np.array([fit.covariance for fit in fits]), 1)
    covariance = within_fits + deviations.T * posterior @ deviations

    weights = np.exp(basis @ mean)
    probs *= weights
    probs /= probs.sum(1, keepdims=True)
    return Mix(weights.astype(np.float32), probs, basis, covariance)


def _fit(probs: Doubles, prior: Doubles, scale: float, basis: Doubles) -> _Fit:
    """The likeliest f at this scale, by Fisher scoring, with Laplace's approximation around it."""
    coefficients = np.zeros(basis.shape[1])
    for _ in range(_MAX_STEPS):
        weights = np.exp(basis @ coefficients)
        weighted = basis * weights[:, None]
        scores = probs @ weighted / (probs @ weights)[:, None] - prior @ weighted / (prior @ weights)
        precision = scores.T @ scores + np.eye(len(coefficients)) / scale**2
        step = np.linalg.solve(precision, scores.sum(0) - coefficients / scale**2)
        coefficients += step / max(1, np.abs(basis @ step).max())  # f moves by at most 1
        if np.abs(step).max() < _CONVERGED_STEP:
            break
    weights = np.exp(basis @ coefficients)
    log_likelihood = np.log(probs @ weights / (prior @ weights)).sum()
    log_prior = -(coefficients @ coefficients) / (2 * scale**2)
    _, log_determinant = np.linalg.slogdet(precision * scale**2)
    covariance = np.asarray(np.linalg.inv(precision), np.float64)
    return _Fit(coefficients, covariance, float(log_likelihood + log_prior - log_determinant / 2))
