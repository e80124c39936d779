"""Reads visits, spans and changes from the store's tables."""

import json
import sqlite3
from collections.abc import Sequence
from datetime import datetime
from functools import cache

import numpy as np

from edgeage.arrays import Floats
from edgeage.population.crowd import NO_AGE
from edgeage.results import Crossing, Shot, Visit
from edgeage.store import history, pages
from edgeage.store.catalog import Models, Names, read_mark
from edgeage.store.changes import Changes, Entry, Erasure, Watched
from edgeage.store.links import Links
from edgeage.store.rows import SpanRow, View, VisitRow, span_rows, visit_rows
from edgeage.store.seals import Damage, unsealed

PATH_ONLY = "path "  # begins the `recording` of a visit that a caller gave only a file


def read_visits(connection: sqlite3.Connection, links: Links, numbers: list[int]) -> list[Visit]:
    rows = [row for number in numbers for row in visit_rows(connection, "number = ?", (number,))]
    if len(rows) != len(numbers):
        raise Damage
    return [entry.visit for entry in read_entries(connection, links, rows)]


def read_entries(connection: sqlite3.Connection, links: Links, rows: Sequence[VisitRow]) -> list[Entry]:
    models = Models(connection).infos
    names = Names(connection)
    find_file = cache(links.find)
    rising = np.unique(np.array([row.number for row in rows], np.intp))
    probs: dict[int, Floats] = {}
    for batch in pages.read_ages(connection, rising):
        probs.update(zip(rising[batch.members].tolist(), batch.probs[batch.rows], strict=True))

    entries = []
    for row in rows:
        crossings, dwell, file, shot, *rest = json.loads(row.details)
        further = rest[0] if rest else {}
        if shot:
            seconds, box = shot
            shot = Shot(seconds, tuple(box))
        visit = Visit(
            id=row.id,
            source=names.text(row.source),
            start=row.start,
            end=row.end,
            age=None if row.model == NO_AGE else models[row.model].age(probs[row.number]),
            started_at=datetime.fromisoformat(row.started_at) if row.started_at else None,
            crossings=tuple(Crossing(*crossing) for crossing in crossings),
            dwell=dwell,
            file=file or (find_file(row.recording) if row.recording else None),  # only format 1 kept the path
            shot=shot,
            recording=None if row.recording and row.recording.startswith(PATH_ONLY) else row.recording,
            cues=tuple(further.get("cues", ())),
            problem=further.get("problem"),
            height_m=further.get("height_m"),
        )
        entries.append(Entry(visit, row.camera, row.watch, row.dated))
    return entries


def as_watched(names: Names, row: SpanRow) -> Watched:
    view = View.decode(row.view) if row.view else None
    source = names.text(row.source)
    return Watched(row.id, source, row.start, row.end, bool(row.live), row.camera, row.watch, row.recording, view)


def read_changes(connection: sqlite3.Connection, links: Links, after: int, limit: int) -> Changes:
    following = "revision > ? ORDER BY revision LIMIT ?"
    # A damaged index can start a search too far on. The row before that point then fails its check.
    preceding = "revision <= ? ORDER BY revision DESC LIMIT 1"
    if any(row.revision > after for row in visit_rows(connection, preceding, (after,))):
        raise Damage
    visits = visit_rows(connection, following, (after, limit))
    spans = span_rows(connection, following, (after, limit))
    erasures = list(map(unsealed, connection.execute(f"SELECT * FROM erasures WHERE {following}", (after, limit))))
    revisions = sorted([row.revision for row in visits] + [row.revision for row in spans] + [e[0] for e in erasures])
    last = revisions[limit - 1] if len(revisions) >= limit else max(after, read_mark(connection, history.LATEST))
    names = Names(connection)
    return Changes(
        [_erasure(camera, details) for revision, camera, details in erasures if revision <= last],
        read_entries(connection, links, [row for row in visits if row.revision <= last]),
        [as_watched(names, row) for row in spans if row.revision <= last],
        last,
    )


def _erasure(camera: str | None, details: str) -> Erasure:
    watch, times, recordings, visits, spans = json.loads(details)
    return Erasure(watch, camera, [(start, end) for start, end in times], recordings, visits, spans)
