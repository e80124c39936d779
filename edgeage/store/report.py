"""What a report reads from the store: the events at one place, and the visits behind them."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgeage.arrays import Doubles, Indices, Ints
from edgeage.population.counting import DEFAULT_METHOD, Counts, count_crowd
from edgeage.results import Visit
from edgeage.store.catalog import SOURCE, Names
from edgeage.store.coverage import Coverage
from edgeage.store.queries import NameGroup, Query
from edgeage.store.records import read_entries
from edgeage.store.rows import visit_rows
from edgeage.store.seals import Damage

_VISITS_AT_ONCE = 900


class Events(NamedTuple):
    """In order of visit."""

    visits: Ints  # their numbers
    models: Ints
    times: Doubles  # in Unix seconds, or NaN


class PlaceQuery(Query):
    """The visits, crossings or stays that pass its filters. For one read transaction."""

    @cached_property
    def events(self) -> Events:
        return Events(*self._columns((), "time"))

    @cached_property
    def coverage(self) -> Coverage:
        return self._coverage(NameGroup(None, {}, None))

    def moments(self) -> list[float]:
        """Among them are the first and the last at which anything was watched or counted."""
        times = self.events.times[~np.isnan(self.events.times)]
        asked = 2 - [self._filters.since, self._filters.until].count(None)
        watched = self.coverage.moments()[asked:]  # it begins with the ends that were asked for
        return watched + ([times.min(), times.max()] if len(times) else [])

    @property
    def is_gone(self) -> bool:
        """Whether no camera has its line or zone any more, as after a change of name."""
        latest = {span.camera: span for span in self._spans}
        current = self._views.spans_with(latest.values(), self._filters.line, self._filters.zone)
        return bool(latest) and next(current, None) is None

    def regions(self) -> tuple[list[str], list[str]]:
        """The names of the lines and of the zones that its source may have."""
        source = None if self._filters.source is None else next(iter(self._sources))
        lines = sorted({name.text for name in self._lines.values()})
        zones = sorted(name.text for name in self._zones.values())
        return (
            [line for line in lines if self._is_possible(NameGroup(source, {"line": line}, None))],
            [zone for zone in zones if self._is_possible(NameGroup(source, {"zone": zone}, None))],
        )

    def count_together(self, chosen: Indices, parts: Indices, edges: Sequence[int]) -> list[Counts]:
        """A count for each part of the chosen events, under one estimate of their mix. `chosen` rises.

        Groups that their cues cannot tell apart are merged.
        """
        events = self.events
        crowd = self._crowd(events.visits[chosen], events.models[chosen], parts.astype(np.int32), int(parts.max()) + 1)
        return [counts.merged for counts in count_crowd(crowd, edges, DEFAULT_METHOD)]

    def visits(self, numbers: Ints) -> Iterator[Visit]:
        """In the order given."""
        for at in range(0, len(numbers), _VISITS_AT_ONCE):
            wanted = numbers[at : at + _VISITS_AT_ONCE].tolist()
            rows = visit_rows(self._connection, f"number IN ({','.join('?' * len(wanted))})", wanted)
            if len(rows) != len(set(wanted)):
                raise Damage
            entries = read_entries(self._connection, self._links, rows)
            found = {row.number: entry.visit for row, entry in zip(rows, entries, strict=True)}
            yield from (found[number] for number in wanted)


def visits_by_source(connection: sqlite3.Connection) -> dict[str, int]:
    names = Names(connection).having([SOURCE])
    counts = connection.execute("SELECT source, count(*) FROM visits GROUP BY source")
    return {names[source].text: count for source, count in counts}
