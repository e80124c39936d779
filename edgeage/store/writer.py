"""Writes visits, spans and erasures to the store's tables."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice

import numpy as np

from edgeage.age import AGES
from edgeage.errors import InputError
from edgeage.population.crowd import NO_AGE
from edgeage.results import DIRECTIONS, Visit
from edgeage.store import clock, history, pages
from edgeage.store.catalog import DECLARED, SOURCE, ZONE, Models, Names, read_mark, storable
from edgeage.store.changes import Entry, Erasure, Watched
from edgeage.store.database import PATIENCE_SECONDS, Database
from edgeage.store.records import PATH_ONLY
from edgeage.store.rows import SpanRow, VisitRow, span_rows, visit_rows
from edgeage.store.seals import digest, put, sealed
from edgeage.times import checked_timestamp

_VISITS_AT_ONCE = 900  # old SQLite builds take at most 999 parameters in a statement
_NO_PROBS = np.zeros(AGES, np.float32)
_ROUNDING_SECONDS = 1e-3


@contextmanager
def writing(database: Database, patience: float = PATIENCE_SECONDS) -> Iterator["Writer"]:
    with database.writing(patience) as connection:
        writer = Writer(database, connection)
        first = writer.revision
        yield writer
        if writer.revision > first:
            database.last_written = history.advance(connection, database.last_written, writer.revision)


class Writer:
    """For one transaction. Every change gets the next revision, so that a reader can follow them."""

    def __init__(self, database: Database, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.links = database.links
        self.names = Names(connection)
        self.revision = read_mark(connection, history.LATEST)
        self._store_id = database.id

    def next_revision(self) -> int:
        self.revision += 1
        return self.revision

    def add_entries(self, entries: Iterable[Entry], replace: bool = True) -> int:
        """Returns how many are new. Of several with one id, the last counts."""
        added = 0
        remaining = iter(entries)
        while some := list(islice(remaining, _VISITS_AT_ONCE)):
            added += self._add_some(some, replace)
        return added

    def declare(self, source: str, lines: Iterable[str], zones: Iterable[str]) -> int:
        """Records that a source has these lines and zones, and returns its number."""
        number = self.names.add(SOURCE, source)
        lines = list(lines)
        regions = [self.names.add(direction, line) for direction in DIRECTIONS for line in lines]
        regions += [self.names.add(ZONE, zone) for zone in zones]
        self._add_views((number, region) for region in (DECLARED, *regions))
        return number

    def add_span(self, span: Watched) -> None:
        """It replaces the one with its id."""
        if span.view is None:
            source = self.names.add(SOURCE, span.source)
        else:
            source = self.declare(span.source, span.view.lines, span.view.zones)
        view = None if span.view is None else span.view.encode()
        camera = storable(span.camera)
        self.put_span(
            SpanRow(span.id, source, span.start, span.end, span.live, 0, camera, span.watch, span.recording, view)
        )

    def grow_span(self, span: Watched) -> None:
        """One with the same id and start only grows, as when a file is watched again in part."""
        stored = span_rows(self.connection, "id = ? AND start = ?", (span.id, span.start))
        self.add_span(span._replace(end=max([span.end, *(row.end for row in stored)])))

    def put_span(self, row: SpanRow) -> None:
        put(self.connection, "spans", row._replace(revision=self.next_revision()))

    def put_learned(self, source: str, state: bytes | None) -> None:
        self.names.add(SOURCE, source)  # it is purged with this name
        put(self.connection, "learned", (storable(source), state))

    def replaced_by(self, erasure: Erasure) -> list[VisitRow]:
        """The visits that an erasure would take."""
        found = [row for each in erasure.visits for row in visit_rows(self.connection, "id = ?", (each,))]
        for recording in erasure.recordings:
            found += visit_rows(self.connection, "recording = ? AND watch IS NOT ?", (recording, erasure.watch))
        for start, end in erasure.times:
            found += visit_rows(
                self.connection,
                "dated BETWEEN :start AND :end AND dated + end - start <= :end AND started_at IS NOT NULL"
                " AND camera = :camera AND watch IS NOT :watch",
                {
                    "start": start - _ROUNDING_SECONDS,
                    "end": end + _ROUNDING_SECONDS,
                    "camera": erasure.camera,
                    "watch": erasure.watch,
                },
            )
        return list({row.number: row for row in found}.values())

    def erase(self, erasure: Erasure) -> None:
        """Carries it out, and records it for a central store."""
        details = erasure.watch, erasure.times, erasure.recordings, erasure.visits, erasure.spans
        put(self.connection, "erasures", (self.next_revision(), erasure.camera, json.dumps(details)))
        self.delete_visits([row.number for row in self.replaced_by(erasure)])
        self.connection.executemany("DELETE FROM spans WHERE id = ?", zip(erasure.spans))
        for recording in erasure.recordings:
            self.connection.execute(
                "DELETE FROM spans WHERE recording = ? AND watch IS NOT ?", (recording, erasure.watch)
            )
        for start, end in erasure.times:
            overlapping = "camera = ? AND end > ? AND start < ? AND watch IS NOT ?"
            for span in span_rows(self.connection, overlapping, (erasure.camera, start, end, erasure.watch)):
                self._cut(span, start, end)

    def delete_visits(self, numbers: Sequence[int]) -> None:
        if numbers:
            self.connection.executemany("DELETE FROM visits WHERE number = ?", zip(numbers))
            zeros = np.broadcast_to(_NO_PROBS, (len(numbers), AGES))
            pages.rewrite(self.connection, np.array(numbers), zeros, np.zeros(0, pages.EVENT))

    def delete_recording(self, recording: str) -> None:
        """The extent of one that was purged stays, so that it does not come back as a part of a longer file."""
        self.connection.execute("DELETE FROM recordings WHERE recording = ?", (recording,))
        self.connection.execute(
            "DELETE FROM extents WHERE recording = ? AND NOT EXISTS (SELECT 1 FROM purged_footage WHERE footage = ?)",
            (recording, digest(recording)),
        )
        self.links.remove(recording)

    @cached_property
    def now(self) -> float:
        return clock.storing_time(self.connection)

    @cached_property
    def _models(self) -> Models:
        return Models(self.connection)

    def _cut(self, span: SpanRow, start: float, end: float) -> None:
        self.connection.execute("DELETE FROM spans WHERE id = ?", (span.id,))
        if span.start < start or span.live:  # even an empty span says that the camera is expected from then on
            self.put_span(span._replace(end=max(start, span.start)))
        if span.end > end:
            self.put_span(span._replace(id=span.id_from(end), start=end))

    def _add_some(self, entries: list[Entry], replace: bool) -> int:
        for entry in entries:
            if not isinstance(entry.visit, Visit):
                got = type(entry.visit).__name__
                raise InputError(f"Got a {got}; expected Visits, as Estimator.watch gives them.")
        by_id = {str(entry.visit.id): entry for entry in entries}
        numbers = {}
        for row in visit_rows(self.connection, f"id IN ({','.join('?' * len(by_id))})", list(by_id)):
            numbers[row.id] = row.number
            if by_id[row.id].watch is None:  # a visit that is added again still comes from the same footage
                by_id[row.id] = by_id[row.id]._replace(camera=row.camera, watch=row.watch)
        new_ids = [visit_id for visit_id in by_id if visit_id not in numbers]
        (next_number,) = self.connection.execute("SELECT coalesce(max(number) + 1, 0) FROM visits").fetchone()
        numbers.update((visit_id, number) for number, visit_id in enumerate(new_ids, next_number))
        written = [by_id[visit_id] for visit_id in (by_id if replace else new_ids)]
        if written:
            self._write(written, [numbers[str(entry.visit.id)] for entry in written])
        return len(new_ids)

    def _write(self, entries: list[Entry], numbers: list[int]) -> None:
        rows = []
        events = []
        views = set()
        files = {}
        for entry, number in zip(entries, numbers, strict=True):
            visit = entry.visit
            row = self._row(entry, number)
            rows.append(sealed(row))
            started = row.dated if row.started_at else math.nan
            for region, delay in self._regions(visit):
                events.append((started + delay, number, row.source, row.model, region))
                if region != pages.WHOLE_VIEW:
                    views.add((row.source, region))
            # A zone that was not entered is known too, so that it counts zero.
            views.update((row.source, self.names.add(ZONE, zone)) for zone in visit.dwell)
            if row.recording and visit.file:
                files[row.recording] = visit.file
        self.connection.executemany(f"REPLACE INTO visits VALUES ({'?, ' * len(VisitRow._fields)}?)", rows)
        probs = np.array([entry.visit.age.probs if entry.visit.age else _NO_PROBS for entry in entries])
        pages.rewrite(self.connection, np.array(numbers), probs, np.array(events, pages.EVENT))
        self._add_views(views)
        for recording, file in files.items():
            self.links.add(recording, file)

    def _row(self, entry: Entry, number: int) -> VisitRow:
        visit = entry.visit
        if visit.started_at is None:
            dated = self.now if entry.dated is None else entry.dated
        else:
            dated = checked_timestamp(visit.started_at, "started_at")
        details: list[object] = [visit.crossings, visit.dwell, None, visit.shot]
        further = {"cues": visit.cues, "problem": visit.problem, "height_m": visit.height_m}
        if any(further.values()):
            details.append({name: value for name, value in further.items() if value})
        recording = visit.recording
        if recording is None and visit.file:
            recording = PATH_ONLY + digest(f"{self._store_id} {visit.file}")
        return VisitRow(
            number=number,
            id=str(visit.id),
            source=self.names.add(SOURCE, visit.source),
            model=self._models.add(visit.age.model_info) if visit.age else NO_AGE,
            start=float(visit.start),
            end=float(visit.end),
            started_at=visit.started_at.isoformat() if visit.started_at else None,
            dated=dated,
            details=json.dumps(details, separators=(",", ":"), default=float),
            revision=self.next_revision(),
            camera=entry.camera and storable(entry.camera),
            watch=entry.watch,
            recording=recording,
        )

    def _regions(self, visit: Visit) -> list[tuple[int, float]]:
        """The region of each of its events, with the seconds from its start."""
        regions = [(pages.WHOLE_VIEW, 0.0)]
        for line, direction, seconds in visit.crossings:
            if direction not in DIRECTIONS:
                raise InputError(f'A crossing has the direction {direction!r:.40}; expected "in" or "out".')
            regions.append((self.names.add(direction, line), seconds - visit.start))
        regions += [(self.names.add(ZONE, zone), 0.0) for zone, seconds in visit.dwell.items() if seconds > 0]
        return regions

    def _add_views(self, pairs: Iterable[tuple[int, int]]) -> None:
        self.connection.executemany("INSERT OR IGNORE INTO views VALUES (?, ?)", pairs)
