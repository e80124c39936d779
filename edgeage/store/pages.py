"""Ages and events, packed 64 visits to a row. A million rows of their own would take seconds to read."""

import sqlite3
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from edgeage.age import AGES
from edgeage.arrays import Floats, Indices
from edgeage.population.crowd import Batch
from edgeage.store.seals import Damage, word_sum

PAGE = 64
# An event is a visit's start, a crossing, or a stay in a zone. `time` is in Unix seconds, or NaN. The others are the
# numbers of the visit, its source's name, its model, and the name of the zone or of the line's direction.
EVENT = np.dtype([("time", "<f8"), ("visit", "<i4"), ("source", "<i4"), ("model", "<i4"), ("region", "<i4")])
WHOLE_VIEW = 0  # the region of a visit's start
Events = NDArray[np.void]
_ROW_BYTES = 4 * AGES
_AGE_PAGES_AT_ONCE = 32  # which stay in the CPU's cache
_EVENT_PAGES_AT_ONCE = 256


def rewrite(connection: sqlite3.Connection, numbers: Indices, probs: Floats, events: Events) -> None:
    """Replaces all that the pages hold of these visits. A visit without events is gone."""
    events = _by_visit(events)
    order = np.argsort(numbers)
    pages, starts = np.unique(numbers[order] // PAGE, return_index=True)
    rows_by_page = np.split(order, starts[1:])
    events_by_page = np.split(events, np.searchsorted(events["visit"], pages[1:] * PAGE))
    for page, rows, page_events in zip(pages.tolist(), rows_by_page, events_by_page, strict=True):
        _rewrite_page(connection, page, numbers[rows] % PAGE, probs[rows], page_events)


def _rewrite_page(connection: sqlite3.Connection, page: int, slots: Indices, probs: Floats, added: Events) -> None:
    probs_blob, events_blob, age_sum, event_sum = connection.execute(
        "SELECT probs, events, age_sum, event_sum FROM page_sums"
        " LEFT JOIN age_pages USING (page) LEFT JOIN event_pages USING (page) WHERE page = ?",
        (page,),
    ).fetchone() or (b"", b"", 0, 0)
    if (word_sum(probs_blob), word_sum(events_blob)) != (age_sum, event_sum):  # a new sum would hide it
        raise Damage
    old_probs = np.frombuffer(probs_blob, "<f4").reshape(-1, AGES)
    old_events = np.frombuffer(events_blob, EVENT)

    replaced = np.zeros(PAGE, bool)
    replaced[slots] = True
    events = _by_visit(np.concatenate([old_events[~replaced[old_events["visit"] % PAGE]], added]))
    if not len(events):
        for table in ("age_pages", "event_pages", "page_sums"):
            connection.execute(f"DELETE FROM {table} WHERE page = ?", (page,))
        return

    page_probs = np.zeros((PAGE, AGES), "<f4")
    page_probs[: len(old_probs)] = old_probs
    page_probs[slots] = probs
    last_slot = events["visit"][-1] % PAGE
    probs_blob = page_probs[: last_slot + 1].tobytes()
    connection.execute("REPLACE INTO age_pages VALUES (?, ?)", (page, probs_blob))
    times = _write_events(connection, page, events)
    _write_sums(connection, page, times, probs_blob, events.tobytes())


def shift_times(connection: sqlite3.Connection, shifts: Mapping[int, float]) -> None:
    """Moves visits, by number, by some seconds. NaN takes their time away. For pages that have no checksums yet."""
    for page in {number // PAGE for number in shifts}:
        (blob,) = connection.execute("SELECT events FROM event_pages WHERE page = ?", (page,)).fetchone()
        events = np.frombuffer(blob, EVENT).copy()
        events["time"] += [shifts.get(number, 0) for number in events["visit"].tolist()]
        _write_events(connection, page, events)


def _write_events(connection: sqlite3.Connection, page: int, events: Events) -> float:
    """Returns the sum of their first and last times."""
    first = float(np.fmin.reduce(events["time"]))
    last = float(np.fmax.reduce(events["time"]))
    connection.execute("REPLACE INTO event_pages VALUES (?, ?, ?, ?)", (page, first, last, events.tobytes()))
    return first + last


def sum_all(connection: sqlite3.Connection) -> None:
    """For pages that have no checksums yet."""
    query = "SELECT page, first + last, probs, events FROM event_pages LEFT JOIN age_pages USING (page)"
    for row in connection.execute(query):
        _write_sums(connection, *row)


def _write_sums(connection: sqlite3.Connection, page: int, times: float | None, probs: bytes, events: bytes) -> None:
    connection.execute("REPLACE INTO page_sums VALUES (?, ?, ?, ?)", (page, times, word_sum(probs), word_sum(events)))


def _joined(rows: list[tuple[bytes, int]], item_bytes: int) -> bytes:
    """The blobs, checked against their sums."""
    if not all(isinstance(blob, bytes) and isinstance(total, int) for blob, total in rows):
        raise Damage
    joined = b"".join([blob for blob, _ in rows])
    if len(joined) % item_bytes or word_sum(joined) != sum(total for _, total in rows) % (1 << 32):
        raise Damage
    return joined


def _by_visit(events: Events) -> Events:
    return events[np.argsort(events["visit"], kind="stable")]


def read_events(connection: sqlite3.Connection, since: float | None, until: float | None) -> Iterator[Events]:
    """In order of visit. Pages that lie outside the times are left out."""
    # A page that was lost, or whose times have changed, would be left out in silence.
    sums, events, agreeing = connection.execute(
        "SELECT (SELECT count(*) FROM page_sums), count(*), total(times IS first + last)"
        " FROM event_pages LEFT JOIN page_sums USING (page)"
    ).fetchone()
    if not sums == events == agreeing:
        raise Damage
    cursor = connection.execute(
        "SELECT events, event_sum FROM event_pages LEFT JOIN page_sums USING (page)"
        " WHERE (:since IS NULL OR last >= :since) AND (:until IS NULL OR first < :until) ORDER BY page",
        {"since": since, "until": until},
    )
    while rows := cursor.fetchmany(_EVENT_PAGES_AT_ONCE):
        yield np.frombuffer(_joined(rows, EVENT.itemsize), EVENT)


def read_ages(connection: sqlite3.Connection, numbers: NDArray[np.integer]) -> Iterator[Batch]:
    """For visit numbers in rising order. Each batch's members are indices into `numbers`."""
    if not len(numbers):
        return
    page_starts = np.append(0, np.flatnonzero(np.diff(numbers // PAGE)) + 1)  # as indices into `numbers`
    pages = (numbers[page_starts] // PAGE).tolist()
    page_edges = np.append(page_starts, len(numbers))
    for at in range(0, len(pages), _AGE_PAGES_AT_ONCE):
        wanted = pages[at : at + _AGE_PAGES_AT_ONCE]
        found = connection.execute(
            "SELECT probs, age_sum FROM age_pages JOIN page_sums USING (page)"
            f" WHERE page IN ({','.join('?' * len(wanted))}) ORDER BY page",
            wanted,
        ).fetchall()
        if len(found) != len(wanted):
            raise Damage
        probs = np.frombuffer(_joined(found, _ROW_BYTES), "<f4").reshape(-1, AGES)
        edges = page_edges[at : at + len(wanted) + 1]
        first_rows = np.cumsum([0] + [len(blob) // _ROW_BYTES for blob, _ in found[:-1]])
        rows = np.repeat(first_rows, np.diff(edges)) + numbers[edges[0] : edges[-1]] % PAGE
        yield Batch(np.arange(edges[0], edges[-1]), probs, rows)
