"""How many people are in each age group."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from edgeage.age import AGES, CUES
from edgeage.arrays import Ints
from edgeage.errors import InputError
from edgeage.population.crowd import NO_AGE, Crowd, crowd_of
from edgeage.population.items import Items, gather
from edgeage.population.subcrowd import Estimate, Subcrowds

PAPER_GROUPS = 0, 5, 10, 15, 20, 30, 40, 50, 60, 70, 80, 90, AGES
DEFAULT_METHOD = "mix"
METHODS = DEFAULT_METHOD, "soft", "hard"


@dataclass(frozen=True)
class Counts:
    """People by age group.

    Attributes:
        groups: The edges. Group k is the ages from `groups[k]` to `groups[k + 1]`, exclusive.
        expected: The count in each group.
        low: Its lower 90% bound.
        high: Its upper 90% bound.
        by_cue: How many people had each cue as their strongest.
        unknown: How many have no age. They are in no group.
    """

    groups: tuple[int, ...]
    expected: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    by_cue: dict[str, int] = field(hash=False)
    unknown: int
    _merged: "Counts | None" = field(default=None, repr=False)

    @property
    def merged(self) -> "Counts":
        """The counts to show: groups that too few people's cues can tell apart are one."""
        return self._merged or self

    @property
    def by_face(self) -> int:
        """How many were aged by their face."""
        return self.by_cue["face"]

    @property
    def by_gait(self) -> int:
        """How many were aged mainly by their gait."""
        return self.by_cue["gait"]

    @property
    def total(self) -> int:
        """Everyone, with or without an age."""
        return sum(self.by_cue.values()) + self.unknown

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields, and under "merged" those groups' figures, in types that strict JSON takes."""
        return {
            **self._figures(),
            "by_cue": dict(self.by_cue),
            "by_face": self.by_face,
            "by_gait": self.by_gait,
            "unknown": self.unknown,
            "merged": self.merged._figures(),
        }

    def _figures(self) -> dict[str, list[float]]:
        return {name: list(getattr(self, name)) for name in ("groups", "expected", "low", "high")}


def count(items: Items, groups: Sequence[int] = PAPER_GROUPS, method: str = DEFAULT_METHOD) -> Counts:
    """Counts people by age group.

    Args:
        items: `Age`s, `Face`s, `Person`s or `Visit`s; or an (N, 101) array from the default face model.
        groups: The groups' edges in whole years, rising. By default every 5 years to 20, and then every 10.
        method: "mix" first corrects each distribution for the crowd's own mix of ages. "soft" sums the distributions
            as they are, and "hard" counts each at its mean.

    Returns:
        The expected count in each group, with 90% bounds.

    Raises:
        EdgeAgeError: An item is none of those, or an argument is wrong.
    """
    (counts,) = count_crowd(crowd_of(gather(items)), groups, method)
    return counts


def count_crowd(crowd: Crowd, groups: Sequence[int], method: str) -> list[Counts]:
    """A result for each of the crowd's counts. They share one estimate of its mix, so they add up."""
    edges = checked_edges(groups)
    if method not in METHODS:
        raise InputError(f"method is {method!r}; expected one of {', '.join(METHODS)}.")
    subcrowds = Subcrowds(crowd, method)
    by_cue = _people_by_cue(crowd)
    unknown = np.bincount(crowd.count_indices[crowd.model_indices == NO_AGE], minlength=crowd.count_total).tolist()
    counts = _as_counts(edges, subcrowds.estimate(edges), by_cue, unknown)

    supported = subcrowds.supported_edges(edges)
    if np.array_equal(supported, edges):
        return counts
    merged = _as_counts(supported, subcrowds.estimate(supported), by_cue, unknown)
    return [replace(fine, _merged=coarse) for fine, coarse in zip(counts, merged, strict=True)]


def _people_by_cue(crowd: Crowd) -> list[dict[str, int]]:
    """One for each of the crowd's counts."""
    cues = list(dict.fromkeys([*CUES, *(model.cue for model in crowd.models)]))
    cue_of_model = np.array([cues.index(model.cue) for model in crowd.models], np.int32)
    aged = crowd.model_indices != NO_AGE
    cells = crowd.count_indices[aged] * len(cues) + cue_of_model[crowd.model_indices[aged]]
    table = np.bincount(cells, minlength=crowd.count_total * len(cues)).reshape(-1, len(cues))
    return [dict(zip(cues, row, strict=True)) for row in table.tolist()]


def _as_counts(edges: Ints, estimate: Estimate, by_cue: list[dict[str, int]], unknown: list[int]) -> list[Counts]:
    groups = tuple(edges.tolist())
    columns = *(column.tolist() for column in estimate), by_cue, unknown
    return [
        Counts(groups, tuple(expected), tuple(low), tuple(high), cues, without_age)
        for expected, low, high, cues, without_age in zip(*columns, strict=True)
    ]


def checked_edges(groups: Sequence[int]) -> Ints:
    wrong = f"groups is {groups!r}; expected rising whole ages from 0 to {AGES}, such as [0, 18, 65, {AGES}]."
    try:
        edges = np.minimum(np.array(groups, np.float64), AGES)
    except (TypeError, ValueError):
        raise InputError(wrong) from None
    is_list = edges.ndim == 1 and len(edges) > 1
    if not (is_list and edges.min() >= 0 and (np.diff(edges) > 0).all() and (edges % 1 == 0).all()):
        raise InputError(wrong)
    return edges.astype(np.int32)
