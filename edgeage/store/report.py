"""What a report reads from the store: the events at one place, and the visits behind them."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgeage.arrays import Doubles, Indices, Ints
from edgeage.population.counting import DEFAULT_METHOD, Counts, count_crowd
from edgeage.population.crowd import Batch, Crowd
from edgeage.results import Visit
from edgeage.store import pages
from edgeage.store.catalog import SOURCE, Models, Names
from edgeage.store.coverage import Coverage
from edgeage.store.filters import Filters
from edgeage.store.links import Links
from edgeage.store.queries import Query, _Group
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

    def __init__(self, connection: sqlite3.Connection, links: Links, filters: Filters) -> None:
        super().__init__(connection, links, filters)
        self._models = Models(connection).infos

    @cached_property
    def events(self) -> Events:
        return Events(*self._columns((), "time"))

    @cached_property
    def coverage(self) -> Coverage:
        return self._coverage(_Group(None, {}, None))

    def moments(self) -> list[float]:
        """Among them are the first and the last at which anything was watched or counted."""
        times = self.events.times[~np.isnan(self.events.times)]
        asked = 2 - [self._filters.since, self._filters.until].count(None)
        watched = self.coverage.moments()[asked:]  # it begins with the ends that were asked for
        return watched + ([times.min(), times.max()] if len(times) else [])

    def regions(self) -> tuple[list[str], list[str]]:
        """The names of the lines and of the zones that its source may have."""
        source = None if self._filters.source is None else next(iter(self._sources))
        lines = sorted({name.text for name in self._lines.values()})
        zones = sorted(name.text for name in self._zones.values())
        return (
            [line for line in lines if self._is_possible(_Group(source, {"line": line}, None))],
            [zone for zone in zones if self._is_possible(_Group(source, {"zone": zone}, None))],
        )

    def count_together(self, chosen: Indices, parts: Indices, edges: Sequence[int]) -> list[Counts]:
        """A count for each part of the chosen events, under one estimate of their mix. `chosen` rises.

        Groups that their cues cannot tell apart are merged.
        """
        numbers = self.events.visits[chosen]

        def read(members: Indices) -> Iterator[Batch]:
            for batch in pages.read_ages(self._connection, numbers[members]):
                yield Batch(members[batch.members], batch.probs, batch.rows)

        crowd = Crowd(self._models, self.events.models[chosen], parts.astype(np.int32), int(parts.max()) + 1, read)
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
