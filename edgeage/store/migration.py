"""Brings a store of format 1 to format 2, within one transaction."""

import json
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
        row = VisitRow._make((*old, names[old[2]], None, None))
        recording = recording_of(row.id)
        row = row._replace(recording=recording)
        file = json.loads(row.details)[2] if recording else None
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
