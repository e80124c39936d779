"""A report with a row for each visit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo

import numpy as np

from edgeage.age import Age
from edgeage.errors import InputError
from edgeage.reports.table import Cell, Heading, Table, local_time
from edgeage.results import DIRECTIONS, Visit
from edgeage.store.filters import Filters
from edgeage.store.report import PlaceQuery
from edgeage.store.store import Store
from edgeage.times import from_timestamp, timezone_name

MAX_VISITS = 1_000_000  # a sheet has hardly more rows
_LEVEL = 0.9
_SUREST = 0.99


@contextmanager
def visit_table(store: Store, tz: tzinfo | None, filters: Filters) -> Iterator[Table]:
    """In order of time, and then those without one. The rows are read from the store as they are taken."""
    with store.database.reading_apart() as connection:
        query = PlaceQuery(connection, store.database.links, filters)
        numbers, firsts = np.unique(query.events.visits, return_index=True)  # a visit may have several crossings
        if len(numbers) > MAX_VISITS:
            raise InputError(f"That is {len(numbers)} visits; expected at most {MAX_VISITS}. Narrow it with filters.")
        lines, zones = PlaceQuery(connection, store.database.links, Filters(source=filters.source)).regions()
        headings = [
            Heading(f"start ({timezone_name(tz)})"),
            Heading("UTC offset (h)"),
            Heading("source"),
            Heading("seconds", "0.0"),
            Heading("age", "0.0"),
            Heading("age from", "0"),
            Heading("age to", "0"),
            Heading("chance of that range", "0%"),
            Heading("cues"),
            Heading("problem"),
            *(Heading(f"line {line} {direction}", "0") for line in lines for direction in DIRECTIONS),
            *(Heading(f"zone {zone}: dwell (s)", "0.0") for zone in zones),
            Heading("id"),
        ]
        visits = query.visits(numbers[np.argsort(query.events.times[firsts], kind="stable")])
        yield Table("visits", headings, (_row(visit, lines, zones, tz) for visit in visits))


def _row(visit: Visit, lines: Sequence[str], zones: Sequence[str], tz: tzinfo | None) -> list[Cell]:
    started = local_time(from_timestamp(visit.started_at.timestamp(), tz)) if visit.started_at else (None, None)
    crossed = [(crossing.line, crossing.direction) for crossing in visit.crossings]
    return [
        *started,
        visit.source,
        round(visit.end - visit.start, 1),
        *_age_cells(visit.age),
        "+".join(visit.cues or ([visit.age.cue] if visit.age else [])) or None,
        visit.problem,
        *(crossed.count((line, direction)) for line in lines for direction in DIRECTIONS),
        *(round(visit.dwell[zone], 1) if zone in visit.dwell else None for zone in zones),
        visit.id,
    ]


def _age_cells(age: Age | None) -> tuple[Cell, Cell, Cell, Cell]:
    """Where the cues tell only a group, its years would be the prior's, so that group is the range."""
    if age is None:
        return None, None, None, None
    group = age.group
    if group:
        return None, group.start, group.end - 1, round(min(age.prob(*group), _SUREST), 2)
    return round(age.years, 1), *age.interval(_LEVEL), _LEVEL
