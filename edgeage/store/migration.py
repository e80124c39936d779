"""Brings a store of format 1 to format 2, within one transaction."""

import json
import math
import re
import sqlite3
import time
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import PurePath

import numpy as np

from edgeage.age import implied_tells_apart
from edgeage.store import clock, history, pages
from edgeage.store.catalog import read_mark
from edgeage.store.rows import RecordingRow, SpanRow, VisitRow
from edgeage.store.schema import create_tables
from edgeage.store.seals import put, sealed
from edgeage.times import from_timestamp

_REBUILT = "visits", "spans", "names", "kinds"
_WATCHED_ID = re.compile(r"([0-9a-f]{32})-\d+")
_DEVICE_MARK = "device "


def migrate(connection: sqlite3.Connection) -> None:
    connection.execute("DROP INDEX visits_by_revision")
    connection.execute("DROP INDEX spans_by_revision")
    for table in _REBUILT:
        connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    create_tables(connection)
    _mend_boot_times(connection)

    for row in connection.execute("SELECT * FROM old_names"):
        put(connection, "names", row)
    for number, cue, model, synthetic, mean in connection.execute("SELECT * FROM old_kinds"):
        tells_apart = json.dumps(implied_tells_apart(cue, synthetic))
        put(connection, "kinds", (number, cue, model, synthetic, tells_apart, mean))
    names = dict(connection.execute("SELECT number, name FROM old_names"))
    recordings: dict[str, RecordingRow] = {}
    for span in _spans(connection, names, recordings):
        put(connection, "spans", span)
    insert = f"INSERT INTO visits VALUES ({'?, ' * len(VisitRow._fields)}?)"
    connection.executemany(insert, map(sealed, _visits(connection, names, recordings)))
    for recording in recordings.values():
        put(connection, "recordings", recording)
    for table in _REBUILT:
        connection.execute(f"DROP TABLE old_{table}")

    pages.sum_all(connection)
    for events in pages.read_events(connection, None, None):
        in_region = events[events["region"] != pages.WHOLE_VIEW]
        pairs = np.unique(in_region["source"].astype(np.int64) << 32 | in_region["region"])
        connection.executemany("REPLACE INTO views VALUES (?, ?)", (divmod(pair, 1 << 32) for pair in pairs.tolist()))
    _carry_replication_over(connection)
    (newest,) = connection.execute(
        "SELECT max(coalesce((SELECT max(dated) FROM visits), 0), coalesce((SELECT max(end) FROM spans), 0))"
    ).fetchone()
    clock.start(connection, min(newest, time.time()))


def _mend_boot_times(connection: sqlite3.Connection) -> None:
    """For what a camera stored before the clock was set. A later visit of the same stream tells the right time.

    Without one, such visits are left without a time.
    """
    spans = connection.execute("SELECT id, live FROM old_spans WHERE start < ?", (clock.BOOTED_BEFORE,)).fetchall()
    old_footage = {recording_of(span_id) for span_id, live in spans if not live}
    (newest,) = connection.execute("SELECT coalesce(max(dated), 0) FROM old_visits").fetchone()
    stream_shifts: dict[str | None, float] = {}
    visit_shifts = {}
    query = "SELECT number, id, start, dated, details FROM old_visits WHERE dated < ? AND started_at IS NOT NULL"
    for number, visit_id, start, dated, details in connection.execute(query, (clock.BOOTED_BEFORE,)).fetchall():
        stream = recording_of(visit_id)
        if _file_in(details) or (stream and stream in old_footage):
            continue
        if stream not in stream_shifts:
            stream_shifts[stream] = _origin_of(connection, stream) - (dated - start)
        shift = visit_shifts[number] = stream_shifts[stream]
        update = "UPDATE old_visits SET started_at = ?, dated = ? WHERE number = ?"
        if math.isnan(shift):
            connection.execute(update, (None, newest if newest >= clock.UNSET_BEFORE else time.time(), number))
        else:
            connection.execute(update, (from_timestamp(dated + shift, None).isoformat(), dated + shift, number))
    pages.shift_times(connection, visit_shifts)

    for span_id in (span_id for span_id, live in spans if live):
        shift = stream_shifts.get(recording_of(span_id), math.nan)
        if math.isnan(shift):
            connection.execute("DELETE FROM old_spans WHERE id = ?", (span_id,))
        else:
            update = "UPDATE old_spans SET start = start + :shift, end = end + :shift WHERE id = :id"
            connection.execute(update, {"shift": shift, "id": span_id})


def _origin_of(connection: sqlite3.Connection, stream: str | None) -> float:
    """The time at its 0, by the first of its visits that a set clock dated; or NaN."""
    found = connection.execute(
        "SELECT dated - start FROM old_visits WHERE id > :id || '-' AND id < :id || '.'"
        " AND dated >= :set AND started_at IS NOT NULL ORDER BY start",
        {"id": stream, "set": clock.UNSET_BEFORE},
    )
    (origin,) = found.fetchone() or (math.nan,)
    return float(origin)


def _file_in(details: str) -> str | None:
    _crossings, _dwell, file, *_ = json.loads(details)
    return str(file) if file else None


def _spans(
    connection: sqlite3.Connection, names: dict[int, str], recordings: dict[str, RecordingRow]
) -> Iterator[SpanRow]:
    for span_id, source, start, end, live, revision in connection.execute("SELECT * FROM old_spans ORDER BY start"):
        recording = None if live else recording_of(span_id)
        if recording:
            first = recordings.get(recording)
            if first is None:
                settings = _settings(names[source], from_timestamp(start, timezone.utc))
                first = RecordingRow(recording, source, "", 0.0, start, settings)
            recordings[recording] = first._replace(seconds=end - first.dated)
        yield SpanRow(span_id, source, start, end, live, revision, names[source], None, recording, None)


def _visits(
    connection: sqlite3.Connection, names: dict[int, str], recordings: dict[str, RecordingRow]
) -> Iterator[VisitRow]:
    described = set()
    for old in connection.execute("SELECT * FROM old_visits"):
        row = VisitRow._make((*old, None, None, None))
        recording = recording_of(row.id)
        row = row._replace(camera=names[row.source], recording=recording)
        file = _file_in(row.details) if recording else None
        if recording and (file or recording in recordings):
            known = recordings.get(recording) or RecordingRow(recording, row.source, "", 0.0, row.dated, "")
            if recording not in described:  # a visit gives the start time more exactly than a span, and with its zone
                described.add(recording)
                started = datetime.fromisoformat(row.started_at) if row.started_at else None
                name = names[row.source]
                is_path = bool(file) and PurePath(str(file)).name == name
                start_time = started - timedelta(seconds=row.start) if started else None
                known = known._replace(settings=_settings(None if is_path else name, start_time))
            recordings[recording] = known._replace(seconds=max(known.seconds, row.end))
        yield row


def recording_of(row_id: str) -> str | None:
    """Format 1 names a recording only in the ids of its visits and spans."""
    found = _WATCHED_ID.fullmatch(row_id)
    return found[1] if found else None


def _settings(name: str | None, start_time: datetime | None) -> str:
    """Format 1 kept no lines or zones. A name with a slash is a path or URL that nobody gave as a name."""
    began = start_time.isoformat() if start_time else None
    settings = {"name": None if name and "/" in name else name, "start_time": began, "began": began}
    return json.dumps({key: value for key, value in settings.items() if value})


def _carry_replication_over(connection: sqlite3.Connection) -> None:
    """All of format 1 is one epoch, named after its store, so a device and its centre go on where they were."""
    store_id = history.store_id(connection)
    if read_mark(connection, history.LATEST):
        connection.execute("INSERT INTO epochs VALUES (1, ?)", (store_id,))
    for name, revision in connection.execute("SELECT * FROM marks").fetchall():
        if name.startswith(_DEVICE_MARK):
            sender = name.removeprefix(_DEVICE_MARK)
            connection.execute("INSERT INTO received VALUES (?, ?, ?)", (sender, sender, revision))
            connection.execute("DELETE FROM marks WHERE name = ?", (name,))
