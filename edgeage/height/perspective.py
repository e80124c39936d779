"""Takes perspective out of the heights of boxes, so that people at different places can be compared.

On level ground, a person's height in the picture is close to a plane over the position of their feet. So

    log(box height) = log(plane(feet)) + bumps(feet) + the person's size + noise

where smooth bumps absorb lens distortion, a steep view and uneven ground. A walk shows the shape of that surface
whoever the walker is. Lengths are in heights of the frame, and sizes are logarithms.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeage.arrays import Doubles

_BUMP_CENTERS = np.array([(x, y) for x in (0.1, 0.6, 1.1, 1.6) for y in (0.25, 0.6, 0.95)])
_BUMP_WIDTHS = np.array([0.4, 0.28])
# The prior's standard deviations. The plane's slopes are in box heights per height of the frame.
_SIDEWAYS_SLOPE_STD = 0.15
_DOWNWARD_SLOPE_STD = 3.0
_BUMP_STD = 0.05
_PRIOR_PRECISION = np.diag([1, _SIDEWAYS_SLOPE_STD**-2, _DOWNWARD_SLOPE_STD**-2, *[_BUMP_STD**-2] * len(_BUMP_CENTERS)])
_PLANE_TERMS = 3
_MIN_NOISE = 0.025
_MIN_SIZE_SPREAD = 0.06  # that of adults
_STD_PER_MEDIAN_ERROR = 1.48  # for a normal distribution
_DEGREES = 3  # of Student's t, by which stray boxes and unusual people count for less
_MAX_INDEPENDENT_STEPS = 4  # a detector makes the same mistake along a walk
_ITERATIONS = 5


class Step(NamedTuple):
    """Where someone's feet were, and how tall their box was there."""

    x: float
    y: float
    height: float


class Sizes(NamedTuple):
    """One for each walk. Only differences between sizes mean anything."""

    sizes: Doubles
    errors: Doubles  # standard deviations
    unevenness: Doubles  # how far a walk's steps stray from one size, as on stairs


class Perspective:
    """Fits two walks or more."""

    def __init__(self, walks: Sequence[Sequence[Step]]) -> None:
        steps = np.array([step for walk in walks for step in walk])
        self._step_counts = np.array([len(walk) for walk in walks])
        self._starts = self._step_counts.cumsum() - self._step_counts
        feet = steps[:, :2]
        heights = steps[:, 2]
        self._center = feet.mean(0)
        self._unit = float(np.median(heights))
        self._terms = self._terms_at(feet)
        self._heights = heights / self._unit

        # The plane starts as the one with the least relative error.
        relative = self._terms[:, :_PLANE_TERMS] / self._heights[:, None]
        ridge = _PRIOR_PRECISION[:_PLANE_TERMS, :_PLANE_TERMS] * _MIN_SIZE_SPREAD**2
        self._coefficients = np.zeros(len(_PRIOR_PRECISION))
        self._coefficients[:_PLANE_TERMS] = np.linalg.solve(relative.T @ relative + ridge, relative.sum(0))
        self._step_weights = np.ones(len(steps))
        for _ in range(_ITERATIONS):
            self._improve()

    def heights_at(self, feet: Doubles) -> Doubles:
        """Of someone of size 0."""
        terms = self._terms_at(feet)
        bumps = terms[:, _PLANE_TERMS:] @ self._coefficients[_PLANE_TERMS:]
        return np.asarray(self._unit * self._plane(terms) * np.exp(bumps))

    def sizes(self) -> Sizes:
        """Each is measured against a surface that its own size did not bend, or a lone child would look grown."""
        fit = self._fit
        others_slopes = (fit.slopes.sum(0) - fit.slopes) / (len(fit.slopes) - 1)
        contrasts = fit.slopes - others_slopes
        # Sherman and Morrison's formula takes one walk's size out of the fit.
        influences = fit.slopes @ fit.covariance
        gains = fit.weights / (1 - fit.weights * (influences * fit.slopes).sum(1))
        reach = (influences * contrasts).sum(1)
        sizes = fit.sizes * (1 + gains * reach)
        variances = ((contrasts @ fit.covariance) * contrasts).sum(1) + gains * reach**2
        noise = np.maximum(fit.noise, fit.unevenness)
        noise_variances = noise**2 / self._step_counts.clip(max=_MAX_INDEPENDENT_STEPS)
        return Sizes(sizes, np.sqrt(variances + noise_variances), fit.unevenness)

    def _terms_at(self, feet: Doubles) -> Doubles:
        bumps = np.exp(-0.5 * np.square((feet[:, None] - _BUMP_CENTERS) / _BUMP_WIDTHS).sum(2))
        return np.column_stack([np.ones(len(feet)), feet - self._center, bumps])

    def _plane(self, terms: Doubles) -> Doubles:
        """It stays positive above the horizon, where a stray box may stand."""
        return np.asarray(np.maximum(terms[:, :_PLANE_TERMS] @ self._coefficients[:_PLANE_TERMS], 0.05))

    def _by_walk(self, values: Doubles) -> Doubles:
        """Each walk's weighted mean of some columns."""
        weights = self._step_weights[:, None]
        return np.asarray(np.add.reduceat(weights * values, self._starts) / np.add.reduceat(weights, self._starts))

    def _improve(self) -> None:
        """One step of Gauss and Newton's method, with new weights."""
        plane = self._plane(self._terms)
        residuals = np.log(self._heights / plane) - self._terms[:, _PLANE_TERMS:] @ self._coefficients[_PLANE_TERMS:]
        slopes = self._terms.copy()  # of the surface's logarithm, by each coefficient
        slopes[:, :_PLANE_TERMS] /= np.maximum(plane, self._heights / 2)[:, None]

        # Within a walk, only the surface and noise change a box.
        sizes = self._by_walk(residuals[:, None]).ravel()
        walk_slopes = self._by_walk(slopes)
        strays = residuals - sizes.repeat(self._step_counts)
        stray_slopes = slopes - walk_slopes.repeat(self._step_counts, 0)
        noise = max(_spread(strays), _MIN_NOISE)
        self._step_weights = _student_weights(strays / noise)
        independence = (2 * _MAX_INDEPENDENT_STEPS / self._step_counts).clip(max=1).repeat(self._step_counts)
        weighted_strays = stray_slopes.T * (self._step_weights * independence / noise**2)

        # Between walks, the walkers' sizes do too.
        middle = np.median(sizes)
        size_spread = max(_spread(sizes - middle), _MIN_SIZE_SPREAD)
        walk_weights = _student_weights((sizes - middle) / size_spread) / size_spread**2
        weighted_walks = walk_slopes.T * walk_weights

        covariance = np.linalg.inv(weighted_strays @ stray_slopes + weighted_walks @ walk_slopes + _PRIOR_PRECISION)
        pull = weighted_strays @ strays + weighted_walks @ sizes - _PRIOR_PRECISION @ self._coefficients
        change = covariance @ pull
        self._coefficients += change
        unevenness = np.add.reduceat(np.abs(strays - stray_slopes @ change), self._starts) / self._step_counts
        self._fit = _Fit(sizes - walk_slopes @ change, walk_slopes, walk_weights, covariance, noise, unevenness)


class _Fit(NamedTuple):
    sizes: Doubles
    slopes: Doubles  # a row per walk
    weights: Doubles  # per walk: the precision with which its size pulls the surface
    covariance: Doubles  # of the coefficients
    noise: float  # the standard deviation of a step
    unevenness: Doubles


def _spread(deviations: Doubles) -> float:
    return _STD_PER_MEDIAN_ERROR * float(np.median(np.abs(deviations)))


def _student_weights(deviations: Doubles) -> Doubles:
    return np.asarray(_DEGREES / (_DEGREES + deviations**2))
