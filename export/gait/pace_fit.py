"""Fits what height and cadence say about age, and tests it on real people."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from edgeage.age import AGES, CHILDHOOD_ENDS, medians
from edgeage.gait.pace import Doubles, PaceModel
from export.gait.norms import paces, real_walkers
from export.gait.walkers.population import ADULT, Population
from export.scores import covered

_BODIES_PER_AGE = 256


def from_norms(norms: Path) -> PaceModel:
    """Height by age as Anny has it from the WHO, and cadence at a normal pace. Adults are all alike."""
    population, rng = Population(norms), np.random.default_rng(0)
    heights = np.empty((2, 2, ADULT + 1))  # mean and spread, by sex and age
    for age in range(ADULT + 1):
        bodies = population.bodies([age] * _BODIES_PER_AGE, rng)
        for sex in (0, 1):
            logs = np.log([body.height for body in bodies if body.female == sex])
            heights[:, sex, age] = logs.mean(), logs.std()
    rows = [row for row in paces(norms) if row.pace == "normal"]
    cadences = np.log(
        [
            np.mean([row.cadence for row in rows if row.youngest <= max(age, 1) <= row.oldest])
            for age in range(ADULT + 1)
        ]
    )
    years = np.arange(AGES).clip(max=ADULT)
    smooth_cadences, spreads = (gaussian_filter1d(curve, 1, mode="nearest") for curve in (cadences, heights[1]))
    return PaceModel(heights[0][:, years], spreads[:, years], smooth_cadences[years], 0, 0)


def fitted(base: PaceModel, people: Doubles) -> PaceModel:
    """Moves the norms' curves to real people, whose cadence is lower than on a timed walkway, and learns how cadence
    goes with height at one age."""
    ages = people[:, 0].astype(int)
    tallness, quickness = np.log(people[:, 1]) - base.heights.mean(0)[ages], np.log(people[:, 2]) - base.cadences[ages]
    youth = (1 - np.arange(AGES) / ADULT).clip(min=0)
    terms = np.column_stack([np.ones(len(ages)), youth[ages], tallness - tallness.mean()])
    weights = np.linalg.lstsq(terms, quickness, rcond=None)[0]
    return replace(
        base,
        heights=base.heights + tallness.mean(),
        cadences=base.cadences + weights[0] + weights[1] * youth,
        cadence_spread=float((quickness - terms @ weights).std(ddof=len(weights))),
        slope=float(weights[2]),
    )


def left_out_figures(base: PaceModel, norms: Path, prior: Doubles) -> dict[str, float]:
    """Each real person is aged, in whole years, by a fit to all the others."""
    people = real_walkers(norms)
    odds = np.array([fitted(base, np.delete(people, at, 0)).likelihoods(*people[at, 1:]) for at in range(len(people))])
    odds *= prior
    probs, truth = (odds / odds.sum(1, keepdims=True)).astype(np.float32), people[:, 0].astype(np.int64)
    errors, children = np.abs(medians(probs) - truth), truth < CHILDHOOD_ENDS
    return {
        "under 13": int(children.sum()),
        "their median error": float(np.median(errors[children])),
        "their mae": float(errors[children].mean()),
        "their coverage": float(covered(probs, truth)[children].mean()),
        "adults": int((truth >= ADULT).sum()),
        "adults surely 13 or over": float((probs[truth >= ADULT, CHILDHOOD_ENDS:].sum(1) > 0.8).mean()),
    }
