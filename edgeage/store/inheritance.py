"""What a new watch takes over from the one that it replaces: the lines and zones that it was not told of."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from edgeage.results import Visit
from edgeage.store import seams, settings
from edgeage.store.changes import Erasure, Piece
from edgeage.store.records import read_entries
from edgeage.store.rows import SpanRow, View, VisitRow, recording_row, span_rows
from edgeage.store.versions import Versions
from edgeage.store.writer import Writer
from edgeage.visits.stream import Stream


class Inheritance:
    """Made before the erasure is carried out.

    `decided` has the watch's own lines and zones, and those that it was told of and left out.
    """

    def __init__(self, writer: Writer, erasure: Erasure, stream: Stream, decided: View, versions: Versions) -> None:
        self._stream = stream
        self._parts = {version: part for part in stream.parts for version in versions.of(part.recording)}
        self._earlier = {recording: recording_row(writer.connection, recording) for recording in self._parts}
        self._offsets = {recording: settings.recall(writer.connection, [recording]).offset for recording in self._parts}
        self._lines = set(decided.lines)
        self._zones = set(decided.zones)
        origin = stream.clock(0)
        self._origin = origin.timestamp() if origin else 0.0

        rows = [row for row in writer.replaced_by(erasure) if row.watch != erasure.watch and self._has_more(row)]
        entries = read_entries(writer.connection, writer.links, rows)
        self._visits = [seams.shifted(each.visit, self._shift(row)) for row, each in zip(rows, entries, strict=True)]
        self._spans: list[SpanRow] = []
        for recording in erasure.recordings:
            self._spans += span_rows(writer.connection, "recording = ? AND watch IS NOT ?", (recording, erasure.watch))
        for start, end in erasure.times:
            overlapping = "camera = ? AND end > ? AND start < ? AND watch IS NOT ?"
            found = span_rows(writer.connection, overlapping, (erasure.camera, start, end, erasure.watch))
            self._spans += [span for span in found if span.recording not in erasure.recordings]

    def pieces(self, watched: Sequence[Piece]) -> Iterator[Piece]:
        """The times at which those lines and zones had been watched."""
        for span in self._spans:
            view = None
            if span.view:
                old = View.decode(span.view)
                lines = tuple(line for line in old.lines if line not in self._lines)
                zones = tuple(zone for zone in old.zones if zone not in self._zones)
                view = View(lines, zones, tuple(line for line in old.blind if line in lines))
            if any(view) if view else self._visits:
                earlier = self._earlier.get(span.recording or "")
                origin = earlier.dated - self._parts[earlier.recording].offset if earlier else self._origin
                for piece in watched:
                    start = max(span.start - origin, piece.start)
                    end = min(span.end - origin, piece.end)
                    if start < end:
                        yield Piece(start, end, view, piece.recording)

    def pass_on(self, visits: Iterable[Visit], watch: str) -> Iterator[Visit]:
        """Each old visit's crossings go to the new one that is nearest in time. With none, it stays a visit."""
        if not self._visits:
            yield from visits
            return
        heirs = list(visits)
        times = np.array([(visit.start, visit.end) for visit in heirs]).reshape(-1, 2)
        is_taken = np.zeros(len(heirs), bool)
        for number, old in enumerate(self._visits):
            crossings = tuple(crossing for crossing in old.crossings if crossing.line not in self._lines)
            dwell = {zone: seconds for zone, seconds in old.dwell.items() if zone not in self._zones}
            overlapping = np.flatnonzero((times[:, 0] <= old.end) & (times[:, 1] >= old.start))
            if len(overlapping):
                distances = np.abs(times[overlapping] - (old.start, old.end)).sum(1) + is_taken[overlapping]
                index = overlapping[distances.argmin()]
                is_taken[index] = True
                heir = heirs[index]
                crossings = tuple(sorted((*heir.crossings, *crossings), key=lambda crossing: crossing.seconds))
                for zone, seconds in heir.dwell.items():
                    dwell[zone] = dwell.get(zone, 0) + seconds
                heirs[index] = replace(heir, crossings=crossings, dwell=dwell)
            elif crossings or any(dwell.values()):
                kept = replace(old, id=f"{watch}-{number}", crossings=crossings, dwell=dwell)
                yield replace(kept, source=self._stream.name, started_at=self._stream.clock(old.start))
        yield from heirs

    def _has_more(self, row: VisitRow) -> bool:
        crossings, dwell, *_ = json.loads(row.details)
        return not ({line for line, _, _ in crossings} <= self._lines and set(dwell) <= self._zones)

    def _shift(self, row: VisitRow) -> float:
        """From the old stream's seconds to the new one's."""
        if row.recording in self._parts:
            return self._parts[row.recording].offset - self._offsets[row.recording]
        return row.dated - row.start - self._origin if row.started_at else 0.0
