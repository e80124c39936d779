"""The columns of a report for one place: the whole view, a line or a zone."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from edgeage.arrays import Doubles, Indices
from edgeage.parsing import AgeRange
from edgeage.population.crowd import NO_AGE
from edgeage.reports.groups import Groups
from edgeage.reports.stays import sum_stays
from edgeage.reports.tally import TENTHS, Tally
from edgeage.store.report import PlaceQuery

Kind = Literal["view", "line", "zone"]
Role = Literal["watched", "total", "group", "unknown", "cue", "dwell", "occupancy"]
DECIMALS: dict[Role, int] = {"watched": 4, "total": 0, "group": 1, "unknown": 0, "cue": 0, "dwell": 1, "occupancy": 3}


@dataclass(frozen=True)
class Column:
    role: Role
    title: str
    direction: str | None
    values: list[float | None]  # for each period; None where there is no figure, which is not a zero
    total: float | None  # over the whole range: a sum, or else a mean
    bounds: tuple[int, int] | None = None  # of a group's total, at 90%


@dataclass(frozen=True)
class Section:
    kind: Kind
    name: str | None
    columns: list[Column]
    watched_seconds: float
    problems: dict[str, int]  # why people have no age

    @property
    def has_figures(self) -> bool:
        return any(column.total is not None for column in self.columns if column.role == "total")


class SectionBuilder:
    """`queries` are by direction for a line, and otherwise one under None."""

    def __init__(
        self, queries: Mapping[str | None, PlaceQuery], edges: Doubles, groups: Groups, tz: tzinfo | None
    ) -> None:
        self._queries = queries
        self._edges = edges
        self._groups = groups
        self._tallies = {direction: Tally(query, edges, groups.edges, tz) for direction, query in queries.items()}
        coverage = next(iter(queries.values())).coverage
        self._lengths = np.diff(edges)
        self._shares = coverage.shares(edges)
        anyone = np.any([tally.total for tally in self._tallies.values()], axis=0)
        self._has_figures = anyone | (self._shares > 0)
        # Visits that a program added come with no record of what was watched.
        self._share_is_unknown = anyone & (self._shares == 0) & (not coverage.is_recorded)

    def build(self, kind: Kind, name: str | None) -> Section:
        watched_seconds = float(self._shares @ self._lengths)
        share = None if self._share_is_unknown.any() else watched_seconds / self._lengths.sum()
        columns = [_column("watched", "watched", None, self._shares, ~self._share_is_unknown, share)]
        for direction, tally in self._tallies.items():
            columns.append(self._summed("total", direction or "visits", direction, tally.total))
        if kind == "zone" and name is not None:
            columns += self._stay_columns(name)
        for direction, tally in self._tallies.items():
            columns += self._group_columns(direction)
            columns.append(self._summed("unknown", "no age", direction, tally.unknown))
        for direction, tally in self._tallies.items():
            columns += [self._summed("cue", f"by {cue}", direction, tally.by_cue[cue]) for cue in sorted(tally.by_cue)]
        return Section(kind, name, columns, watched_seconds, self._problems())

    def _summed(self, role: Role, title: str, direction: str | None, values: Doubles) -> Column:
        total = values.sum() if self._has_figures.any() else None
        return _column(role, title, direction, values, self._has_figures, total)

    def _group_columns(self, direction: str | None) -> Iterator[Column]:
        """Where a day's cues cannot tell some groups apart, it has one figure for them all, in a column of its own."""
        groups = self._groups
        tenths = dict(self._tallies[direction].tenths)
        asked = list(map(AgeRange, groups.edges, groups.edges[1:]))
        bounds = self._bounds(self._queries[direction])
        for ages in sorted({*asked, *tenths}, key=lambda ages: (ages.end, -ages.low)):
            sharing = [other for other in tenths if other != ages and other.low < ages.end and ages.low < other.end]
            if sharing and ages not in tenths:
                continue
            values = tenths.get(ages, np.zeros_like(self._shares)) / TENTHS
            # A zero would say that nobody was of this age, though some in another column may be.
            is_open = np.any([tenths[other] for other in sharing], axis=0) & (values == 0)
            total = float(values.sum()) if self._has_figures.any() else None
            own_bounds = None
            if total is not None and ages in bounds and not sharing:
                low, high = bounds[ages]
                own_bounds = min(round(low), math.floor(total)), max(round(high), math.ceil(total))
            shown = self._has_figures & ~is_open
            yield _column("group", groups.title(ages), direction, values, shown, total, own_bounds)

    def _bounds(self, query: PlaceQuery) -> dict[AgeRange, tuple[float, float]]:
        """From one count of the whole range, because the days' bounds do not add up."""
        chosen = self._in_range(query)
        if not len(chosen):
            return {}
        (counts,) = query.count_together(chosen, np.zeros_like(chosen), self._groups.edges)
        groups = map(AgeRange, counts.groups, counts.groups[1:])
        return dict(zip(groups, zip(counts.low, counts.high, strict=True), strict=True))

    def _stay_columns(self, zone: str) -> Iterator[Column]:
        stays = sum_stays(self._queries[None], zone, self._edges)
        yield _ratio("dwell", "mean dwell (s)", stays.by_start, self._tallies[None].total)
        watched_seconds = np.where(self._share_is_unknown, 1, self._shares) * self._lengths
        yield _ratio("occupancy", "mean occupancy", stays.by_time, watched_seconds)

    def _problems(self) -> dict[str, int]:
        problems: Counter[str] = Counter()
        for query in self._queries.values():
            chosen = self._in_range(query)
            unaged = query.events.visits[chosen][query.events.models[chosen] == NO_AGE]
            problems.update(visit.problem for visit in query.visits(unaged) if visit.problem)
        return dict(problems.most_common())

    def _in_range(self, query: PlaceQuery) -> Indices:
        times = query.events.times
        return np.flatnonzero((times >= self._edges[0]) & (times < self._edges[-1]))


def _ratio(role: Role, title: str, amounts: Doubles, divisors: Doubles) -> Column:
    is_known = divisors > 0
    total = amounts[is_known].sum() / divisors.sum() if is_known.any() else None
    return _column(role, title, None, amounts / np.where(is_known, divisors, 1), is_known, total)


def _column(
    role: Role,
    title: str,
    direction: str | None,
    values: Doubles,
    shown: NDArray[np.bool_],
    total: float | None,
    bounds: tuple[int, int] | None = None,
) -> Column:
    def rounded(value: float) -> float:
        if role == "watched" and value:  # a short time in a long range is still not "unwatched"
            value = max(value, 10 ** -DECIMALS[role])
        return round(float(value), DECIMALS[role] or None)

    cells = [rounded(value) if is_shown else None for value, is_shown in zip(values.tolist(), shown, strict=True)]
    return Column(role, title, direction, cells, None if total is None else rounded(total), bounds)
