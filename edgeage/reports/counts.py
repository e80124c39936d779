"""A report of counts: a row for each period, and columns for the whole view, each line and each zone."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from edgeage.arrays import Doubles
from edgeage.errors import InputError
from edgeage.reports.groups import Groups
from edgeage.reports.periods import PERIODS, row_edges
from edgeage.reports.sections import DECIMALS, Column, Kind, Section, SectionBuilder
from edgeage.reports.stays import LONGEST_VISIT_SECONDS
from edgeage.reports.table import Cell, Heading, Table, local_time
from edgeage.results import DIRECTIONS
from edgeage.store.filters import Filters
from edgeage.store.report import PlaceQuery
from edgeage.store.store import Store
from edgeage.times import from_timestamp, timezone_name

_INSTANT = 1e-3
_WRITE_LAG_SECONDS = 45  # a camera that sees nobody records its uptime only twice a minute
_Queries = dict[str | None, PlaceQuery]  # by direction


@dataclass(frozen=True)
class Report:
    by: str
    timezone: str
    edges: list[datetime]  # each period's start, and the last one's end; none for an empty store
    sections: list[Section]
    undated: int  # visits without a time, which are in no period

    def to_dict(self) -> dict[str, Any]:
        sections = [{**vars(section), "columns": list(map(vars, section.columns))} for section in self.sections]
        return {**vars(self), "edges": [edge.isoformat() for edge in self.edges], "sections": sections}

    def table(self) -> Table:
        headings = [Heading(f"start ({self.timezone})"), Heading("end"), Heading("UTC offset (h)")]
        columns = []
        for section in self.sections:
            for column in section.columns:
                number_format = "0.00%" if column.role == "watched" else f"{0:.{DECIMALS[column.role]}f}"
                headings.append(Heading(_full_title(section, column), number_format))
                columns.append(column.values)
        rows: list[list[Cell]] = []
        for (start, end), *figures in zip(pairwise(self.edges), *columns, strict=True):
            clock, offset = local_time(start)
            end_clock, _ = local_time(end)
            rows.append([clock, end_clock, offset, *figures])
        return Table("counts", headings, rows)


def count_report(store: Store, by: str, groups: Groups, tz: tzinfo | None, filters: Filters) -> Report:
    """The range is widened to whole periods. A line or a zone in `filters` leaves out the other places."""
    if by not in PERIODS:
        raise InputError(f"by is {by!r:.40}; expected one of {', '.join(PERIODS)}.")
    if filters.direction:
        raise InputError("A report of counts has in and out side by side. Leave out the direction.")
    with store.database.reading_apart() as connection:
        query = partial(PlaceQuery, connection, store.database.links)
        all_time = query(Filters(source=filters.source))
        undated = int(np.isnan(all_time.events.times).sum())
        places = _places(query, all_time, _in_whole_days(filters, tz))
        edges = _edges(by, filters, tz, [each for queries in places.values() for each in queries.values()])
        if edges is None:
            return Report(by, timezone_name(tz), [], [], undated)
        sections = []
        for (kind, name), queries in places.items():
            section = SectionBuilder(queries, edges, groups, tz).build(kind, name)
            is_named = kind == "view" or name in (filters.line, filters.zone)
            if is_named or section.has_figures or not all(each.is_gone for each in queries.values()):
                sections.append(section)
    return Report(by, timezone_name(tz), [from_timestamp(edge, tz) for edge in edges.tolist()], sections, undated)


def _in_whole_days(filters: Filters, tz: tzinfo | None) -> Filters:
    """And from a day earlier, for those who are still in a zone."""
    since = filters.since_timestamp
    until = filters.until_timestamp
    if since is not None:
        midnight = row_edges("day", since, since, tz)[0]
        filters = replace(filters, since=from_timestamp(midnight - LONGEST_VISIT_SECONDS, tz))
    if until is not None:
        midnight = row_edges("day", until - _INSTANT, until - _INSTANT, tz)[-1]
        filters = replace(filters, until=from_timestamp(midnight, tz))
    return filters


def _places(
    query: Callable[[Filters], PlaceQuery], all_time: PlaceQuery, filters: Filters
) -> dict[tuple[Kind, str | None], _Queries]:
    anywhere = replace(filters, line=None, zone=None)
    places: dict[tuple[Kind, str | None], _Queries] = {}
    if filters == anywhere:
        places["view", None] = {None: query(anywhere)}
        lines, zones = all_time.regions()
    else:
        lines = [] if filters.line is None else [filters.line]
        zones = [] if filters.zone is None else [filters.zone]
    for line in lines:
        places["line", line] = {way: query(replace(anywhere, line=line, direction=way)) for way in DIRECTIONS}
    for zone in zones:
        places["zone", zone] = {None: query(replace(anywhere, zone=zone))}
    return places


def _edges(by: str, filters: Filters, tz: tzinfo | None, queries: Iterable[PlaceQuery]) -> Doubles | None:
    """An open end is that of what is stored. A period that is still going on ends now."""
    stored = [moment for query in queries for moment in query.moments()]
    first = filters.since_timestamp
    last = None if filters.until_timestamp is None else filters.until_timestamp - _INSTANT
    moments = stored + [moment for moment in (first, last) if moment is not None]
    if not moments:
        return None
    edges = row_edges(by, min(moments) if first is None else first, max(moments) if last is None else last, tz)

    now = time.time()
    latest = max(stored, default=0.0) + _INSTANT
    if edges[0] < now < edges[-1] and latest <= now:  # a recording may be dated later than now
        present = latest if latest > max(now - _WRITE_LAG_SECONDS, edges[0]) else now
        edges = np.append(edges[edges < present], present)
    return edges


def _full_title(section: Section, column: Column) -> str:
    """Such as "visits", "line door in", "line door in: no age" or "zone till: visits"."""
    if section.kind == "view":
        return column.title
    place = " ".join(filter(None, [section.kind, section.name, column.direction]))
    return place if column.title == column.direction else f"{place}: {column.title}"
