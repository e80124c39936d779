"""Erases for good: on a user's order, which is recorded and passed on, and by age."""

import json
import math
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from edgeage.errors import StoreError
from edgeage.store import clock, renames
from edgeage.store.catalog import DEVICE, SOURCE, Names, read_mark, storable, write_mark
from edgeage.store.changes import Purge
from edgeage.store.database import PATIENCE_SECONDS, BusyError, Database, DiskError
from edgeage.store.retirement import is_retirement
from edgeage.store.rows import LONGEST_SPAN_SECONDS, recording_row, span_rows, visit_rows
from edgeage.store.seals import digest, put, unsealed
from edgeage.store.writer import Writer, writing

OWN = ""  # in place of a device: the store's own sources
_UNSCRUBBED = "unscrubbed"  # the mark counts the erasures of which the files may still hold something
_RELAYED = "relayed "  # begins the id of a purge that a former name has from its successor
_VISITS_AT_ONCE = 1000  # in a transaction, so that cameras get their turns between two
_PAUSE_SECONDS = 0.01
_SCRUB_SECONDS = 3.0
_INSTANT = 1e-3
_EVER = 1e12
Result = TypeVar("Result")


class _DeviceSource(NamedTuple):
    device: str
    name: str  # that the source has there


class _Pending(NamedTuple):
    device: str
    purge: Purge
    through: int  # the last revision that it applies to


def purges_of(connection: sqlite3.Connection, device: str) -> list[Purge]:
    return [purge for purge in _recorded(connection, device) if not purge.id.startswith(_RELAYED)]


def is_purging(connection: sqlite3.Connection) -> bool:
    return bool(_pending(connection))


def record(writer: Writer, device: str, purges: Iterable[Purge]) -> None:
    """Takes on those that are new here. `finish` carries them out, on what is stored by now."""
    known = {purge.id for purge in _recorded(writer.connection, device)}
    for purge in purges:
        if purge.id not in known:
            put(writer.connection, "purges", (device, *purge, writer.next_revision()))


def share(writer: Writer, former: str, successor: str) -> None:
    """Between two names of one device. Should the former be a device of its own, it is never told of the other's."""
    earlier = purges_of(writer.connection, former)
    record(writer, successor, earlier)
    later = set(purges_of(writer.connection, successor)) - set(earlier)
    record(writer, former, (purge._replace(id=_RELAYED + purge.id) for purge in later))


def order(database: Database, before: float | None, source: str | None) -> int:
    """Returns how many visits were erased."""
    erased = finish(database)
    _with_room(database, lambda _: _record_order(database, before, source))
    erased += finish(database)
    if not scrub(database, _SCRUB_SECONDS):
        raise StoreError(
            f"{erased} visits are gone from all results, but not yet from the disk: another program is reading"
            f" {database.path}. Purge again once it has finished."
        )
    return erased


def finish(database: Database) -> int:
    """Carries out the purges that are recorded, also those that a program left undone when it was killed."""
    with database.reading() as connection:
        pending = _pending(connection)
    return sum(_carry_out(database, each) for each in pending)


def expire(database: Database, limit: float, patience: float) -> bool:
    """Erases a batch of what is dated before `limit`, and returns whether that was the last."""

    def step(batch: int) -> bool:
        with writing(database, patience) as writer:
            # A clock that was never set says nothing of how old a visit without a time is.
            due = "dated < :before AND (started_at IS NOT NULL OR dated >= :unset)"
            parameters = {"before": limit, "unset": clock.UNSET_BEFORE}
            if _erase_visits(writer, due, parameters, batch, remember=False) == batch:
                return False
            _erase_the_rest(writer, None, limit, _EVER, remember=False, whole_sources=False)
            return True

    return _with_room(database, step)


def owed_scrubs(database: Database, patience: float) -> int:
    with database.writing(patience) as connection:  # a camera may call this, and must not queue behind a count
        return read_mark(connection, _UNSCRUBBED)


def scrub(database: Database, patience: float) -> bool:
    """Whether all that was erased has left the files."""
    try:
        owed = owed_scrubs(database, patience)
    except BusyError:
        return False
    if not owed:
        return True
    if not _with_room(database, lambda _: database.empty_log(patience) and database.wipe()):
        return False
    with suppress(BusyError, DiskError), database.writing(_SCRUB_SECONDS) as connection:  # else it is only done again
        connection.execute("DELETE FROM marks WHERE name = ? AND revision = ?", (_UNSCRUBBED, owed))
    database.keep_reserve()
    return True


def purged_times(connection: sqlite3.Connection, footage: str, after: int) -> list[tuple[float, float]]:
    """What was purged since a revision: of a camera in Unix seconds, or of a recording in seconds into it."""
    query = "SELECT start, end FROM purged_footage WHERE footage = ? AND revision > ?"
    return connection.execute(query, (digest(footage), after)).fetchall()


def _record_order(database: Database, before: float | None, source: str | None) -> None:
    with writing(database) as writer:
        connection = writer.connection
        devices = _devices(connection, writer.names)
        if source is None:
            scopes: list[tuple[str, str | None]] = [(device, None) for device in (OWN, *devices)]
            numbers = None
        else:
            device, name = _split(storable(source), devices) if isinstance(source, str) else (OWN, "")
            scopes = [(device, digest(name))]
            is_stored = any(each.text == source for each in writer.names.having([SOURCE]).values())
            if not is_stored and any(purge.source == digest(name) for purge in purges_of(connection, device)):
                return  # it is being repeated, as after a reader held the first one up
            numbers = list(writer.names.select("source", [SOURCE], source))
        # An order may reach a device much later, or a restored one again. It must not take what came after it.
        newest = _newest(connection, numbers) + _INSTANT
        for device, source_digest in scopes:
            if renames.has_successor(connection, device):  # what came later came under another name
                limit = min(newest, math.inf if before is None else before)
            elif before is not None:
                limit = min(before, max(newest, time.time()))
            elif device == OWN:  # a centre may have later visits than a store that was restored
                limit = max(newest, clock.proven_time(connection, math.inf, save=False))
            else:
                limit = newest
            record(writer, device, [Purge(secrets.token_hex(8), source_digest, limit)])


def _newest(connection: sqlite3.Connection, sources: list[int] | None) -> float:
    newest = -_EVER
    for table, column in (("visits", "dated"), ("spans", "end"), ("recordings", "dated"), ("undated", "dated")):
        (moment,) = connection.execute(f"SELECT max({column}) FROM {table} WHERE {_among(sources)}").fetchone()
        newest = newest if moment is None else max(newest, moment)
    return newest


def _devices(connection: sqlite3.Connection, names: Names) -> list[str]:
    """Format 1 kept no list of devices, but their sources show them."""
    known = [name.text for name in names.having([DEVICE]).values()]
    if connection.execute("SELECT 1 FROM received WHERE epoch = store").fetchone():
        others = (name.text for name in names.having([SOURCE]).values() if _split(name.text, known).device == OWN)
        known += {device for device, slash, _ in (text.partition("/") for text in others) if slash} - {OWN}
    return known


def _split(source: str, devices: Iterable[str]) -> _DeviceSource:
    device = max((each for each in devices if source.startswith(f"{each}/")), key=len, default=OWN)
    return _DeviceSource(device, source if device == OWN else source.removeprefix(f"{device}/"))


def _recorded(connection: sqlite3.Connection, device: str) -> list[Purge]:
    rows = map(unsealed, connection.execute("SELECT * FROM purges WHERE device = ? ORDER BY id", (device,)))
    return [Purge(*purge) for _device, *purge, _through in rows]


def _pending(connection: sqlite3.Connection) -> list[_Pending]:
    rows = map(unsealed, connection.execute("SELECT * FROM purges WHERE pending IS NOT NULL ORDER BY pending"))
    return [_Pending(device, Purge(*purge), through) for device, *purge, through in rows]


def _carry_out(database: Database, pending: _Pending) -> int:
    device, purge, through = pending
    with database.reading() as connection:
        names = Names(connection)
        devices = _devices(connection, names)
        sources = []
        for number, name in names.having([SOURCE]).items():
            owner, own_name = _split(name.text, devices)
            if owner == device and purge.source in (None, digest(own_name)):
                sources.append(number)
    due = f"dated < :before AND +revision <= :through AND {_among(sources)}"
    remember = device == OWN

    def step(batch: int) -> tuple[int, bool]:
        with writing(database, PATIENCE_SECONDS) as writer:
            count = _erase_visits(writer, due, {"before": purge.before, "through": through}, batch, remember=remember)
            if count == batch:
                return count, False
            whole = purge.source is not None
            _erase_the_rest(writer, sources, purge.before, through, remember=remember, whole_sources=whole)
            put(writer.connection, "purges", (device, *purge, None))
            return count, True

    erased = 0
    count = _VISITS_AT_ONCE
    while True:
        count, is_done = _with_room(database, step, min(count + count // 8 + 1, _VISITS_AT_ONCE))
        erased += count
        if is_done:
            return erased
        time.sleep(_PAUSE_SECONDS)


def _with_room(database: Database, step: Callable[[int], Result], batch: int = _VISITS_AT_ONCE) -> Result:
    """Erasing writes to the log first. On a full disk it gives up the reserve, and takes smaller batches."""
    while True:
        try:
            return step(batch)
        except DiskError:
            if batch == 1:
                raise
        batch = max(batch // 2, 1)
        database.release_reserve()
        database.empty_log(0)


def _erase_visits(writer: Writer, due: str, parameters: dict[str, float], batch: int, *, remember: bool) -> int:
    connection = writer.connection
    rows = visit_rows(connection, f"{due} LIMIT {batch}", parameters)
    writer.delete_visits([row.number for row in rows])
    for recording in {row.recording for row in rows if row.recording}:
        if not connection.execute("SELECT 1 FROM visits WHERE recording = ?", (recording,)).fetchone():
            writer.links.remove(recording)
    if remember:
        times: dict[tuple[str, str | None], list[float]] = {}
        for row in rows:
            if row.started_at and row.camera:
                times.setdefault((row.camera, row.watch), []).append(row.dated)
            elif row.recording and not row.started_at and (row.recording, None) not in times:
                watched = recording_row(connection, row.recording)
                times[row.recording, None] = [-_EVER, watched.seconds if watched else _EVER]
        for (footage, _), moments in times.items():
            _remember(writer, footage, min(moments), max(moments) + _INSTANT)
    if rows:
        _owe_scrub(connection)
    return len(rows)


def _erase_the_rest(
    writer: Writer, sources: list[int] | None, before: float, through: float, *, remember: bool, whole_sources: bool
) -> None:
    """The spans, settings and names that went with the visits."""
    connection = writer.connection
    changes = connection.total_changes
    among = _among(sources)
    expected = {}
    for span in span_rows(connection, f"start < ? AND {among} ORDER BY end", (before,)):
        if span.revision > through and not span.live:  # a camera's present span has grown since the order
            continue
        if remember:
            _remember(writer, span.camera, span.start, min(span.end + _INSTANT, before))
        connection.execute("DELETE FROM spans WHERE id = ?", (span.id,))
        if span.end > before:
            # A centre has its own retention, so it must not get the shorter span in place of the one that it has.
            may_grow = span.live and span.watch and span.end - before < LONGEST_SPAN_SECONDS
            put(connection, "spans", span._replace(id=span.id_from(before) if may_grow else span.id, start=before))
        elif span.live and not whole_sources:
            expected[span.camera] = span
        elif is_retirement(span):
            expected.pop(span.camera, None)
    for camera, span in expected.items():  # a camera that is down stays expected
        if not connection.execute("SELECT 1 FROM spans WHERE camera = ? AND live", (camera,)).fetchone():
            put(connection, "spans", span._replace(start=before, end=before))

    recordings = connection.execute(
        "SELECT recording, dated, seconds,"
        " EXISTS (SELECT 1 FROM visits WHERE visits.recording = recordings.recording)"
        " OR EXISTS (SELECT 1 FROM spans WHERE spans.recording = recordings.recording)"
        f" FROM recordings WHERE dated < ? AND {among}",
        (before,),
    )
    for recording, dated, seconds, is_in_use in recordings.fetchall():
        if remember:
            _remember(writer, recording, -_EVER, min(seconds + _INSTANT, before - dated))
        if not is_in_use:
            writer.delete_recording(recording)
    if remember:
        connection.execute(f"DELETE FROM undated WHERE dated < ? AND {among}", (before,))
    if whole_sources or connection.total_changes > changes or read_mark(connection, _UNSCRUBBED):
        _erase_names(connection, among)
        _owe_scrub(connection)


def _erase_names(connection: sqlite3.Connection, among: str) -> None:
    """Those that nothing refers to. A camera that never connected has an empty span, which keeps its name."""
    unused = connection.execute(
        f"SELECT source, name FROM (SELECT number AS source, name FROM names WHERE role = ?) AS own WHERE {among}"
        " AND NOT EXISTS (SELECT 1 FROM visits WHERE visits.source = own.source)"
        " AND NOT EXISTS (SELECT 1 FROM spans WHERE spans.source = own.source)"
        " AND source NOT IN (SELECT source FROM recordings UNION SELECT source FROM undated)",
        (SOURCE,),
    )
    for number, name in unused.fetchall():
        connection.execute("DELETE FROM names WHERE number = ?", (number,))
        connection.execute("DELETE FROM views WHERE source = ?", (number,))
        connection.execute("DELETE FROM learned WHERE source = ?", (name,))
    cameras = "camera IS NOT NULL AND NOT EXISTS (SELECT 1 FROM spans WHERE spans.camera = erasures.camera)"
    for revision, _, details in map(unsealed, connection.execute(f"SELECT * FROM erasures WHERE {cameras}").fetchall()):
        watch, _, *rest = json.loads(details)
        put(connection, "erasures", (revision, None, json.dumps([watch, [], *rest])))


def _remember(writer: Writer, footage: str, start: float, end: float) -> None:
    """So that watching it again does not bring it back."""
    row = digest(footage), start, end, writer.next_revision()
    writer.connection.execute("INSERT INTO purged_footage VALUES (?, ?, ?, ?)", row)


def _owe_scrub(connection: sqlite3.Connection) -> None:
    write_mark(connection, _UNSCRUBBED, read_mark(connection, _UNSCRUBBED) + 1)


def _among(sources: list[int] | None) -> str:
    return "TRUE" if sources is None else f"source IN ({','.join(map(str, sources))})"
