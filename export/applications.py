"""Scores person search and people counting as the gait paper's section V does, beside its baselines."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeage import Age, count, search
from edgeage.arrays import Floats
from edgeage.population.counting import PAPER_GROUPS


def average_precision(ranked_hits: NDArray[np.bool_]) -> float:
    """Equation 14."""
    return float((ranked_hits.cumsum() / np.arange(1, len(ranked_hits) + 1))[ranked_hits].mean())


def histogram_iou(counts: ArrayLike, truth: NDArray[np.int64]) -> float:
    """Equation 18, over the paper's groups."""
    shares, true_shares = np.asarray(counts) / len(truth), np.histogram(truth, PAPER_GROUPS)[0] / len(truth)
    return float(np.minimum(shares, true_shares).sum() / np.maximum(shares, true_shares).sum())


def crowds(truth: NDArray[np.int64], seed: int = 0) -> dict[str, NDArray[np.intp]]:
    some = np.random.default_rng(seed).random(len(truth)) < 0.08
    chosen = {
        "everyone": truth >= 0,
        "50 and over, plus 8%": some | (truth >= 50),
        "under 20, plus 8%": some | (truth < 20),
    }
    return {name: np.flatnonzero(members) for name, members in chosen.items() if members.any()}


def application_table(ages: list[Age], truth: NDArray[np.int64], estimates: Floats) -> list[Sequence[str]]:
    """The baselines know only `estimates`, one number a person."""

    def precisions(low: int, high: int) -> tuple[float, float]:
        hits = (truth >= low) & (truth < high)
        ranked = [match.index for match in search(probs, (low, high), len(ages))]
        nearest = np.abs(estimates - (low + high - 1) / 2).argsort(kind="stable")
        return average_precision(hits[nearest]), average_precision(hits[ranked])

    probs = np.stack([age.probs for age in ages])
    by_group = {
        f"AP, {low} to {high - 1}": precisions(low, high)
        for low, high in pairwise(PAPER_GROUPS)
        if ((truth >= low) & (truth < high)).any()
    }
    searches = {
        "mAP, exact ages": np.mean([precisions(age, age + 1) for age in np.unique(truth).tolist()], 0),
        "mAP, age groups": np.mean(list(by_group.values()), 0),
        **by_group,
    }
    table: list[Sequence[str]] = [["Figure", "From one number", "From distributions", "With the crowd's own mix"]]
    table += [[name, *(f"{value:.3f}" for value in pair), ""] for name, pair in searches.items()]
    for name, members in crowds(truth).items():
        hard = tuple(np.histogram(np.rint(estimates[members]).clip(0, PAPER_GROUPS[-1] - 1), PAPER_GROUPS)[0])
        counted = (count([ages[at] for at in members], method=method).expected for method in ("soft", "mix"))
        table.append([f"IoU, {name}", *(f"{histogram_iou(each, truth[members]):.3f}" for each in (hard, *counted))])
    return table
