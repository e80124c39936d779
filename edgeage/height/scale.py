"""Finds the size of an adult among a camera's people, and from it what each one's size says about their age.

Sizes alone cannot tell a class of children from a group of adults. So this weighs every scale under several kinds of
crowd, and faces and bodies decide between them. Ages are in bands: each year of growth, and then everyone older.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeage.age import AGES, CHILDHOOD_ENDS, Age, passers_by
from edgeage.arrays import Doubles, Floats
from edgeage.gait.pace import bundled_pace

_GROWN = 16
BANDS = _GROWN + 1
BAND_OF_AGE = np.minimum(np.arange(AGES), _GROWN)
_SIZE_STD = 0.042  # at one age and sex
_SCALES = np.arange(-0.3, 0.7, 0.02)  # an adult's size over the crowd's median
# How much noisier a camera's sizes are than their own errors say, and how likely that is.
_CAMERA_ERRORS = {0.015: 0.6, 0.06: 0.3, 0.11: 0.1}
# Some sizes are plainly wrong, as when legs are hidden all the way.
_WRONG_SHARE = 0.025
_WRONG_SIZES = -0.6, 0.3
_WRONG_REFERENCE_ODDS = 0.001  # of any one other scale, against what the camera had learned
# A scale counts as known when it is this probable within this margin, even if half of all cameras watched schools.
_MIN_SCALE_PROBABILITY = 0.75
_SCALE_MARGIN = 0.11
_MIN_SCHOOL_PROBABILITY = 0.6


class _Crowd(NamedTuple):
    likelihood: float
    child_share: float
    youngest: int = 2
    oldest: int = CHILDHOOD_ENDS - 1


_CROWDS = (
    _Crowd(0.32, child_share=0.01),  # an office
    _Crowd(0.43, child_share=0.12),  # a street
    _Crowd(0.2, child_share=0.4),  # families
    _Crowd(0.02, child_share=0.88),  # a school, and its classes
    _Crowd(0.01, child_share=0.9, youngest=2, oldest=5),
    _Crowd(0.01, child_share=0.9, youngest=6, oldest=8),
    _Crowd(0.01, child_share=0.9, youngest=9, oldest=12),
)
_IS_SCHOOL = np.array([crowd.child_share > 0.5 for crowd in _CROWDS])
_CROWD_PRIOR = np.array([crowd.likelihood for crowd in _CROWDS])
_TEENAGER_SHARE = 0.012  # of those who are not children, for each year of growth


class Reference(NamedTuple):
    """An adult's size, from outside the crowd."""

    size: float
    error: float
    is_given: bool = False  # by the user, so that no other cue overrules it


class Reading(NamedTuple):
    by_band: Doubles  # a row per person: the probability of each band
    holds: NDArray[np.bool_]  # per person: whether that can be trusted
    adult: Reference | None  # None while the scale is unknown


@cache
def adult_metres() -> float:
    return float(np.exp(bundled_pace().heights[:, -1].mean()))


def log_likelihoods(age: Age) -> Doubles:
    """Per band, from another cue's age."""
    assert age.usual is not None
    return np.asarray(np.log((np.bincount(BAND_OF_AGE, age.probs) + 1e-5) / np.bincount(BAND_OF_AGE, age.usual)))


def read(sizes: Doubles, errors: Doubles, anchors: Doubles, reference: Reference | None) -> Reading:
    """`anchors` has a row of log likelihoods per person. Nobody's own counts for them: fusion adds it later."""
    scales = np.median(sizes) + _SCALES
    densities = _densities(sizes, errors, scales)  # by person, camera error, scale and band
    mixes = _crowd_mixes()
    anchored = np.exp(anchors - anchors.max(1, keepdims=True))
    by_person = np.log(densities @ (anchored[:, None, :, None] * mixes.T).astype(np.float32)).astype(np.float64)

    # By camera error, scale and crowd.
    joint = by_person.sum(0) + np.log(_CROWD_PRIOR)
    joint += np.log(list(_CAMERA_ERRORS.values()))[:, None, None]
    if reference:
        std = np.hypot(reference.error, _SCALES[1] - _SCALES[0])
        log_densities = -0.5 * np.square((scales - reference.size) / std)
        if not reference.is_given:
            log_densities = np.logaddexp(log_densities, np.log(_WRONG_REFERENCE_ODDS))
        joint += log_densities[:, None]

    posterior = np.exp(joint - joint.max()).sum(0)  # by scale and crowd
    posterior /= posterior.sum()
    adult = _adult_size(scales, posterior)
    is_school = posterior[:, _IS_SCHOOL].sum() > _MIN_SCHOOL_PROBABILITY

    others = joint - by_person
    others = np.exp(others - others.max((1, 2, 3), keepdims=True))
    own_priors = mixes if is_school else np.tile(np.bincount(BAND_OF_AGE, passers_by()), (len(_CROWDS), 1))
    by_band = (others @ own_priors * densities).sum((1, 2))
    by_band /= by_band.sum(1, keepdims=True)
    # Until the scale is known the tall may be children too, but the short are children either way.
    is_short = by_band[:, :CHILDHOOD_ENDS].sum(1) > passers_by()[:CHILDHOOD_ENDS].sum()
    return Reading(by_band, is_short | is_school | (adult is not None), adult)


def _adult_size(scales: Doubles, posterior: Doubles) -> Reference | None:
    by_scale = posterior.sum(1)
    is_near = np.abs(scales - scales[by_scale.argmax()]) <= _SCALE_MARGIN
    school_share = _CROWD_PRIOR[_IS_SCHOOL].sum()
    sceptical = posterior @ np.where(_IS_SCHOOL, 1 / school_share, 1 / (1 - school_share))
    if sceptical[is_near].sum() < _MIN_SCALE_PROBABILITY * sceptical.sum():
        return None
    size = np.average(scales[is_near], weights=by_scale[is_near])
    variance = np.average((scales[is_near] - size) ** 2, weights=by_scale[is_near])
    return Reference(float(size), float(np.sqrt(variance)))


def _densities(sizes: Doubles, errors: Doubles, scales: Doubles) -> Floats:
    relative = (sizes[:, None] - scales).astype(np.float32)[:, None, :, None]
    stds = np.sqrt(_SIZE_STD**2 + errors[:, None] ** 2 + np.square(list(_CAMERA_ERRORS)))
    stds = stds.astype(np.float32)[:, :, None, None]
    by_sex = [_normal(relative - growth, stds) for growth in _growth()]
    low, high = _WRONG_SIZES
    plausible = np.where((low < relative) & (relative < high), np.float32(1), np.float32(0.05))
    wrong = _WRONG_SHARE / (high - low) * plausible
    return np.asarray((1 - _WRONG_SHARE) * sum(by_sex) / len(by_sex) + wrong)


def _normal(offsets: NDArray[Any], stds: NDArray[Any]) -> NDArray[Any]:
    squares = np.minimum(np.square(offsets / stds), 60)  # further out, exp is slow and changes nothing
    return np.asarray(np.exp(-0.5 * squares) / (stds * (2 * np.pi) ** 0.5))


@cache
def _growth() -> Floats:
    """A row per sex: each band's size over an adult's."""
    heights = bundled_pace().heights[:, [*range(_GROWN), AGES - 1]]
    return np.asarray((heights - np.log(adult_metres())).astype(np.float32))


@cache
def _crowd_mixes() -> Doubles:
    """A row per kind of crowd: its share in each band."""
    mixes = np.full((len(_CROWDS), BANDS), 1e-4)
    for mix, crowd in zip(mixes, _CROWDS, strict=True):
        mix[crowd.youngest : crowd.oldest + 1] = crowd.child_share / (crowd.oldest + 1 - crowd.youngest)
        mix[CHILDHOOD_ENDS:_GROWN] = _TEENAGER_SHARE * (1 - crowd.child_share)
        mix[_GROWN] = 1 - mix[:_GROWN].sum()
    return mixes
