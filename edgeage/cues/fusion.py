"""Combines ages: several from one cue, and those of different cues."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeage.age import CHILDHOOD_ENDS, SENIOR_FROM, Age, passers_by
from edgeage.arrays import Doubles

# Cues make some of the same mistakes, so each further one's likelihood is raised to a power under 1.
_FURTHER_CUE_POWER = 0.75
_BESIDE_A_FACE_POWER = 0.4

_LIFE_STAGES = [0, CHILDHOOD_ENDS, SENIOR_FROM]  # where each starts
_MIN_LIKELIHOOD_RATIO = 3  # between two stages of life; with less, an age would be the prior's


class Fused(NamedTuple):
    age: Age | None
    cues: tuple[str, ...]  # strongest first


def pool(ages: Sequence[Age], weights: Sequence[float] | None = None) -> Age:
    """A mixture, which is never narrower than its parts: frames of one person are not independent evidence."""
    probs = np.array([age.probs for age in ages], np.float64)
    return replace(ages[0], probs=np.average(probs, 0, weights))


def fuse(ages: Sequence[Age]) -> Fused:
    """Takes one age from each cue. Their tempered likelihoods share one prior: a face's, or else the passers-by's."""
    face = next((age for age in ages if age.cue == "face"), None)
    likelihoods = {age: _likelihood(age) for age in ages if age is not face}
    others = sorted(likelihoods, key=lambda age: -_information(likelihoods[age]))
    if face:
        others = [age for age in others if _differ(_by_stage(likelihoods[age]))]
        probs = face.probs * np.prod([likelihoods[age] ** _BESIDE_A_FACE_POWER for age in others], 0)
        age = replace(face, probs=probs / probs.sum()) if others else face
        return Fused(age, tuple(each.cue for each in (face, *others)))
    if not others:
        return Fused(None, ())

    strongest, *further = others
    likelihood = likelihoods[strongest] * np.prod([likelihoods[age] ** _FURTHER_CUE_POWER for age in further], 0)
    if not _differ(_by_stage(likelihood)):
        return Fused(None, ())
    probs = passers_by() * likelihood
    synthetic = any(age.synthetic for age in others)
    tells_apart = _told_apart(others, likelihood)
    fused = Age(probs / probs.sum(), strongest.cue, strongest.model, synthetic, passers_by(), tells_apart)
    return Fused(fused, tuple(age.cue for age in others))


def _likelihood(age: Age) -> Doubles:
    assert age.usual is not None
    return np.asarray(age.probs.astype(np.float64) / age.usual + 1e-6)


def _information(likelihood: Doubles) -> float:
    """How far it moves the prior: Kullback and Leibler's divergence."""
    relative = likelihood / (passers_by() @ likelihood)
    return float(passers_by() @ (relative * np.log(relative)))


def _by_stage(likelihood: Doubles) -> Doubles:
    prior = passers_by()
    return np.asarray(np.add.reduceat(prior * likelihood, _LIFE_STAGES) / np.add.reduceat(prior, _LIFE_STAGES))


def _differ(likelihoods: Doubles) -> bool:
    return bool(likelihoods.max() >= _MIN_LIKELIHOOD_RATIO * likelihoods.min())


def _told_apart(ages: Sequence[Age], likelihood: Doubles) -> tuple[int, ...] | None:
    edges: set[int] = set()
    for age in ages:
        tells_apart = age.model_info.tells_apart
        if tells_apart is None:
            return None
        edges.update(tells_apart)
    _, *grown_stages = _by_stage(likelihood)
    if not _differ(np.array(grown_stages)):  # a model that can tell seniors has nothing to say of this person
        edges.discard(SENIOR_FROM)
    return tuple(sorted(edges))
