"""Dates what a camera stored while the clock was not set, also after its watch has ended.

Until the next boot, the computer's uptime says how long ago that was.
"""

import json
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from edgeage.store import clock
from edgeage.store.catalog import SOURCE
from edgeage.store.changes import Piece, Watched
from edgeage.store.records import read_entries
from edgeage.store.rows import View, visit_rows
from edgeage.store.seals import put, unsealed
from edgeage.store.writer import Writer
from edgeage.times import from_timestamp


class _Row(NamedTuple):
    watch: str
    source: int
    dated: float  # as for a visit without a time
    boot: str
    uptime: float  # at the stream's 0
    pieces: str  # JSON: the start, end and view of each, in seconds into the stream


def note(writer: Writer, watch: str, source: str, began: clock.Uptime, pieces: Iterable[Piece]) -> None:
    """For each write of a live watch under a clock that is not set."""
    encoded = json.dumps([(piece.start, piece.end, piece.view and piece.view.encode()) for piece in pieces])
    put(writer.connection, "undated", _Row(watch, writer.names.add(SOURCE, source), writer.now, *began, encoded))


def forget(writer: Writer, watch: str) -> None:
    writer.connection.execute("DELETE FROM undated WHERE watch = ?", (watch,))


def is_due(connection: sqlite3.Connection) -> bool:
    return time.time() >= clock.UNSET_BEFORE and bool(_rows(connection))


def date_all(writer: Writer) -> None:
    if not is_due(writer.connection):
        return
    clock.proven_time(writer.connection, None)  # or a wrong clock could be the first that retention sees
    now = clock.uptime()
    for row in _rows(writer.connection):
        origin = time.time() - now.seconds + row.uptime
        if row.boot != now.boot:
            _date(writer, row, None)
        elif origin >= clock.UNSET_BEFORE:
            _date(writer, row, origin)


def _date(writer: Writer, row: _Row, origin: float | None) -> None:
    """Without an origin the visits get no time, but they count as stored now, so that retention reaches them."""
    stored = visit_rows(writer.connection, "source = ? AND watch = ? AND started_at IS NULL", (row.source, row.watch))
    for_dating = read_entries(writer.connection, writer.links, stored)
    if origin is None:
        writer.add_entries(entry._replace(dated=None) for entry in for_dating)
    else:
        writer.add_entries(
            entry._replace(visit=replace(entry.visit, started_at=from_timestamp(origin + entry.visit.start, None)))
            for entry in for_dating
        )
        name = writer.names.text(row.source)
        for start, end, view in json.loads(row.pieces):
            span_id = f"{row.watch}-{writer.revision}"
            span = Watched(span_id, name, origin + start, origin + end, live=True, camera=name, watch=row.watch)
            writer.add_span(span._replace(view=view and View.decode(view)))
    forget(writer, row.watch)


def _rows(connection: sqlite3.Connection) -> list[_Row]:
    return [_Row(*unsealed(row)) for row in connection.execute("SELECT * FROM undated")]
