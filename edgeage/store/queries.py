"""Search and counting over the stored events."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeage import _native
from edgeage.age import ModelInfo
from edgeage.arrays import Doubles, Indices, Ints
from edgeage.errors import InputError
from edgeage.population.counting import Counts, count_crowd
from edgeage.population.crowd import NO_AGE, Batch, Crowd
from edgeage.population.ranking import Match, new_match
from edgeage.results import DIRECTIONS
from edgeage.store import pages, periods
from edgeage.store.catalog import SOURCE, ZONE, Models, Name, Names
from edgeage.store.coverage import Coverage
from edgeage.store.filters import Filters
from edgeage.store.links import Links
from edgeage.store.records import read_visits
from edgeage.store.retirement import is_retirement, until_retired
from edgeage.store.rows import SpanRow, span_rows
from edgeage.store.views import ANY, Views
from edgeage.times import from_timestamp

PERIODS = tuple(periods.SECONDS)
BREAKDOWNS = *PERIODS, "source", "line", "zone"
_MAX_ROWS = 200_000  # of several breakdowns together


@dataclass(frozen=True)
class Row:
    """One row of `Store.count`.

    Attributes:
        key: A period's start, or a name. It is None for the one row of everyone, and for the visits without a time.
            With several breakdowns it is the period, or else the first one's name.
        counts: None for a period in which nothing was watched, and nobody counted.
        direction: "in" or "out", when counting by line or by one direction.
        watched: The share of a period that was watched; None where that is not known.
        names: With several breakdowns, the row's "source", "line" or "zone".
    """

    key: datetime | str | None
    counts: Counts | None
    direction: str | None = None
    watched: float | None = None
    names: dict[str, str] = field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields, in types that strict JSON takes."""
        return {
            "key": self.key.isoformat() if isinstance(self.key, datetime) else self.key,
            **self.names,
            "direction": self.direction,
            "watched": None if self.watched is None else round(self.watched, 4),
            "counts": self.counts.to_dict() if self.counts else None,
        }


class NameGroup(NamedTuple):
    """One combination of the names that are counted by."""

    source: int | None
    names: dict[str, str]  # by breakdown
    direction: str | None


def checked_breakdowns(by: str | Sequence[str] | None) -> tuple[str, ...]:
    """Each once, with the period first."""
    given = () if by is None else tuple(by) if isinstance(by, tuple | list) else (by,)
    if not all(each in BREAKDOWNS for each in given):
        raise InputError(f"by is {by!r}; expected one of {', '.join(BREAKDOWNS)}, or several.")
    for first, second in (PERIODS, ("line", "zone")):
        if first in given and second in given:
            raise InputError(f"by has both {first} and {second}; expected one of the two.")
    return tuple(sorted(dict.fromkeys(map(str, given)), key=lambda each: each not in PERIODS))


class Query:
    """For one read transaction."""

    def __init__(self, connection: sqlite3.Connection, links: Links, filters: Filters) -> None:
        self._connection = connection
        self._links = links
        self._filters = filters
        names = Names(connection)
        self._highest_name = names.highest_number
        self._sources = names.select("source", [SOURCE], filters.source)
        self._zones = names.select("zone", [ZONE], filters.zone)
        both_ways = names.select("line", DIRECTIONS, filters.line)
        self._lines = {number: name for number, name in both_ways.items() if filters.direction in (None, name.role)}
        self._views = Views(connection, names)
        if filters.source is not None:
            (source,) = self._sources
            self._views.check(source, filters.line, filters.zone)

    def search(self, years: range, top: int) -> list[Match]:
        aged = [events["visit"][events["model"] != NO_AGE] for events in self._events(by=())]
        numbers = np.concatenate([np.zeros(0, np.int32), *aged])
        numbers = numbers[np.diff(numbers, prepend=-1) > 0]  # a visit with several crossings is one match

        # The best of each batch, and then the best of those.
        candidates = [np.zeros(0, np.intp)]
        masses = [np.zeros(0, np.float32)]
        for members, probs, rows in pages.read_ages(self._connection, numbers):
            chosen = probs if len(rows) == len(probs) else probs.take(rows, 0)
            best, best_masses = _native.top_rows(chosen, years.start, years.stop, min(top, len(rows)))
            candidates.append(members[best])
            masses.append(best_masses)
        best, best_masses = _native.top_rows(np.concatenate(masses)[:, None], 0, 1, min(top, len(numbers) + 1))
        indices = np.concatenate(candidates)[best]
        visits = read_visits(self._connection, self._links, numbers[indices].tolist())
        found = zip(indices.tolist(), visits, best_masses.tolist(), strict=True)
        return [new_match(index, visit, visit.age, mass, years) for index, visit, mass in found]

    def count(self, by: tuple[str, ...], groups: Sequence[int], method: str, tz: tzinfo | None) -> list[Row]:
        """The rows run through the periods, and within each through the names."""
        fields = ["time" if each in PERIODS else "source" if each == "source" else "region" for each in by]
        numbers, models, *columns = self._columns(by, *fields)
        edges = None
        period_count = 1
        row_indices = np.zeros_like(numbers)
        if by and by[0] in PERIODS:
            edges, period_count, row_indices = self._by_period(by, columns.pop(0), tz)
        named = [each for each in by if each not in PERIODS]
        choices = [self._choices(each) for each in named]
        row_count = period_count * math.prod(map(len, choices))
        if len(by) > 1 and row_count > _MAX_ROWS:
            raise InputError(f"That makes {row_count} rows; expected at most {_MAX_ROWS}. Narrow it with filters.")
        for names in choices:
            row_indices = row_indices * len(names) + _indices_among(names, columns.pop(0))

        counts = count_crowd(self._crowd(numbers, models, row_indices, row_count), groups, method)
        name_groups = [self._group(named, names) for names in product(*(names.items() for names in choices))]
        rows: dict[int, Row] = {}
        for first, group in enumerate(name_groups):
            own = range(first, row_count, len(name_groups))
            if self._is_possible(group) or any(counts[index].total for index in own):
                rows.update(zip(own, self._rows(by, group, [counts[index] for index in own], edges, tz), strict=True))
        return [rows[index] for index in sorted(rows)]

    def _crowd(self, numbers: Ints, models: Ints, row_indices: Ints, row_count: int) -> Crowd:
        """Of events, given by their visits' numbers, which rise."""

        def read(members: Indices) -> Iterator[Batch]:
            for batch in pages.read_ages(self._connection, numbers[members]):
                yield Batch(members[batch.members], batch.probs, batch.rows)

        return Crowd(self._models, models, row_indices, row_count, read)

    @cached_property
    def _models(self) -> list[ModelInfo]:
        return Models(self._connection).infos

    def _choices(self, by: str) -> dict[int, Name]:
        names = {"source": self._sources, "line": self._lines, "zone": self._zones}[by]
        in_order = sorted(names, key=lambda number: (names[number].text, names[number].role))
        return {number: names[number] for number in in_order}

    def _group(self, by: Sequence[str], names: Sequence[tuple[int, Name]]) -> NameGroup:
        source = next((number for number, name in names if name.role == SOURCE), None)
        direction = next((name.role for _, name in names if name.role in DIRECTIONS), self._filters.direction)
        return NameGroup(source, {each: name.text for each, (_, name) in zip(by, names, strict=True)}, direction)

    def _is_possible(self, group: NameGroup) -> bool:
        """A source gets no row of zeros for a line or zone that it does not have."""
        line = group.names.get("line", self._filters.line)
        zone = group.names.get("zone", self._filters.zone)
        return group.source is None or self._views.may_have(group.source, line, zone)

    def _rows(
        self, by: tuple[str, ...], group: NameGroup, counts: list[Counts], edges: Doubles | None, tz: tzinfo | None
    ) -> Iterator[Row]:
        names = group.names if len(by) > 1 else {}
        if edges is None:
            (whole,) = counts
            yield Row(next(iter(group.names.values()), None), whole, group.direction, self._share(group, whole), names)
            return
        coverage = self._coverage(group)
        shares = coverage.shares(edges).tolist()
        for start, share, own in zip(edges.tolist(), shares, counts, strict=False):
            key = from_timestamp(start, tz)
            if share or (own.total and coverage.is_recorded):
                yield Row(key, own, group.direction, share, names)
            elif own.total:  # they came from `add` alone, so how much was watched is not known
                yield Row(key, own, group.direction, None, names)
            else:
                yield Row(key, None, group.direction, 0.0, names)
        if len(counts) > len(shares):
            yield Row(None, counts[-1], group.direction, None, names)

    def _share(self, group: NameGroup, counts: Counts) -> float | None:
        """For a row that is no period: known between two times, and where nothing was watched at all."""
        since = self._filters.since_timestamp
        until = self._filters.until_timestamp
        if since is not None and until is not None:
            coverage = self._coverage(group)
            (share,) = coverage.shares(np.array([since, until])).tolist()
            return share if share or coverage.is_recorded or (coverage.is_known and not counts.total) else None
        return 0.0 if not counts.total and self._coverage(group).is_unwatched and not self._has_undated else None

    def _coverage(self, group: NameGroup) -> Coverage:
        filters = self._filters
        line = group.names.get("line", filters.line or (ANY if filters.direction else None))
        spans = self._spans if group.source is None else self._spans_by_source.get(group.source, [])
        chosen = self._views.spans_with(spans, line, group.names.get("zone", filters.zone))
        return Coverage(until_retired(chosen, self._retirements), filters.since_timestamp, filters.until_timestamp)

    @cached_property
    def _spans(self) -> list[SpanRow]:
        return [span for span in self._span_rows if not is_retirement(span)]

    @cached_property
    def _retirements(self) -> list[SpanRow]:
        return list(filter(is_retirement, self._span_rows))

    @cached_property
    def _span_rows(self) -> list[SpanRow]:
        return [span for span in span_rows(self._connection, "TRUE ORDER BY start") if span.source in self._sources]

    @cached_property
    def _spans_by_source(self) -> dict[int, list[SpanRow]]:
        spans = defaultdict(list)
        for span in self._spans:
            spans[span.source].append(span)
        return spans

    @cached_property
    def _has_undated(self) -> bool:
        """Whether a recording of these sources was watched that has no spans to show it."""
        query = (
            "SELECT source FROM recordings WHERE recording NOT IN (SELECT recording FROM spans WHERE recording > '')"
        )
        return any(source in self._sources for (source,) in self._connection.execute(query))

    def _columns(self, by: tuple[str, ...], *further: str) -> list[NDArray[Any]]:
        """The events' visits, their models, and further fields. Whole events would take twice the memory."""
        names = "visit", "model", *further
        parts = {name: [np.zeros(0, pages.EVENT[name])] for name in names}
        for events in self._events(by):
            for name in names:
                parts[name].append(events[name].copy())
        return [np.concatenate(parts.pop(name)) for name in names]

    def _events(self, by: tuple[str, ...]) -> Iterator[pages.Events]:
        """Stays when counting by zone; else crossings where a line is named or counted by; else the visits' starts."""
        filters = self._filters
        required = []  # a visit needs some event in each of these sets of regions
        if filters.zone is not None:
            required.append(self._is_among(self._zones))
        if "zone" in by:
            is_counted = self._is_among(self._zones)
            if filters.asks_for_crossings:
                required.append(self._is_among(self._lines))
        elif "line" in by or filters.asks_for_crossings:
            is_counted = self._is_among(self._lines)
        else:
            is_counted = self._is_among([pages.WHOLE_VIEW])
        is_source = self._is_among(self._sources)

        since = filters.since_timestamp
        until = filters.until_timestamp
        for events in pages.read_events(self._connection, since, until):
            kept = is_counted.take(events["region"]) & is_source.take(events["source"])
            if since is not None:
                kept &= events["time"] >= since
            if until is not None:
                kept &= events["time"] < until
            for is_required in required:
                kept &= np.isin(events["visit"], events["visit"][is_required.take(events["region"])])
            yield events.compress(kept)

    def _is_among(self, numbers: Collection[int]) -> NDArray[np.bool_]:
        """A table by name's number."""
        table = np.zeros(self._highest_name + 1, bool)
        table[list(numbers)] = True
        return table

    def _by_period(self, by: tuple[str, ...], times: Doubles, tz: tzinfo | None) -> tuple[Doubles, int, Ints]:
        """The periods' edges, how many rows they make, and each event's row."""
        moments = self._coverage(NameGroup(None, {}, None)).moments()
        untimed = np.isnan(times)
        if not untimed.all():
            moments += [np.nanmin(times), np.nanmax(times)]
        edges = periods.period_edges(by[0], min(moments), max(moments), tz) if moments else np.zeros(1)
        # NaN sorts past the last edge, and so into a row of its own.
        return edges, len(edges) - 1 + bool(untimed.any()), (edges.searchsorted(times, "right") - 1).astype(np.int32)


def _indices_among(names: dict[int, Name], event_names: Ints) -> Ints:
    index_of_name = np.zeros(max(names, default=0) + 1, np.int32)
    index_of_name[list(names)] = range(len(names))
    return index_of_name.take(event_names)
