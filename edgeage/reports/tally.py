"""Counts by age that add up, over groups and over time.

A count corrects for its crowd's own mix of ages, so the same hour would come out differently within different ranges.
Here the crowd is always one whole day at one place. Its quarter hours are rounded to tenths of a person, and every
longer period is the sum of those.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import tzinfo

import numpy as np

from edgeage.arrays import Doubles
from edgeage.parsing import AgeRange
from edgeage.population.counting import Counts
from edgeage.reports.periods import QUARTER_SECONDS, row_edges
from edgeage.store.report import PlaceQuery

TENTHS = 10


class Tally:
    """Each array has a number for each period between `edges`."""

    def __init__(self, query: PlaceQuery, edges: Doubles, age_edges: Sequence[int], tz: tzinfo | None) -> None:
        def zeros() -> Doubles:
            return np.zeros(len(edges) - 1)

        self.total = zeros()
        self.unknown = zeros()
        self.tenths: dict[AgeRange, Doubles] = defaultdict(zeros)  # only the groups that some count had
        self.by_cue: dict[str, Doubles] = defaultdict(zeros)
        for day in _days(query, row_edges("day", edges[0], edges[-1] - 1e-3, tz), age_edges):
            owed: dict[AgeRange, float] = defaultdict(float)
            for start, counts in day:
                tenths = round_to_tenths(counts, owed)
                if edges[0] <= start < edges[-1]:
                    self._add(int(edges.searchsorted(start, "right")) - 1, counts, tenths)

    def _add(self, row: int, counts: Counts, tenths: dict[AgeRange, int]) -> None:
        self.total[row] += counts.total
        self.unknown[row] += counts.unknown
        for ages, amount in tenths.items():
            self.tenths[ages][row] += amount
        for cue, people in counts.by_cue.items():
            if people:
                self.by_cue[cue][row] += people


def _days(query: PlaceQuery, midnights: Doubles, age_edges: Sequence[int]) -> Iterator[list[tuple[float, Counts]]]:
    """For each day, the start and the count of each quarter hour in which someone came."""
    times = query.events.times
    days = midnights.searchsorted(times, "right") - 1
    order = np.argsort(days, kind="stable")
    firsts = days[order].searchsorted(np.arange(len(midnights)))
    for midnight, first, end in zip(midnights.tolist(), firsts, firsts[1:], strict=False):
        if first < end:
            chosen = order[first:end]
            quarters, parts = np.unique((times[chosen] - midnight) // QUARTER_SECONDS, return_inverse=True)
            starts = (midnight + quarters * QUARTER_SECONDS).tolist()
            yield list(zip(starts, query.count_together(chosen, parts, age_edges), strict=True))


def round_to_tenths(counts: Counts, owed: dict[AgeRange, float]) -> dict[AgeRange, int]:
    """Whole tenths that add up to the people with an age.

    What a group loses by rounding is `owed` to it in the next count, so that a rare one is not rounded away all day.
    """
    people = counts.total - counts.unknown
    if not people:
        return {}
    groups = list(map(AgeRange, counts.groups, counts.groups[1:]))
    for ages, expected in zip(groups, counts.expected, strict=True):
        owed[ages] += TENTHS * expected
    tenths = {ages: max(int(owed[ages]), 0) for ages in groups}

    def shortfall(ages: AgeRange) -> float:
        return owed[ages] - tenths[ages]

    while sum(tenths.values()) < TENTHS * people:
        tenths[max(groups, key=shortfall)] += 1
    while sum(tenths.values()) > TENTHS * people:
        tenths[min((ages for ages in groups if tenths[ages]), key=shortfall)] -= 1
    for ages in groups:
        owed[ages] -= tenths[ages]
    return tenths
