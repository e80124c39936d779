"""One watch's claim on its camera's time. Whichever watch has a moment first keeps it, until one replaces it."""

import math
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace

from edgeage.results import Visit
from edgeage.store import purging, seams
from edgeage.store.catalog import storable
from edgeage.store.changes import Entry, Erasure, Piece, Watched
from edgeage.store.records import read_entries
from edgeage.store.rows import LONGEST_SPAN_SECONDS, SpanRow, span_rows, visit_rows
from edgeage.store.seams import TOLERANCE_SECONDS, Interval
from edgeage.store.versions import Versions
from edgeage.store.writer import Writer
from edgeage.visits.stream import Stream

CLOSING_SECONDS = 15.0  # a tracker reports a visit at most this long after its end
_SEAM_SECONDS = 5.0  # someone may be hidden this long around a cut
_SAME_MOMENT = 1e-3


class Footage:
    """Each call works within the caller's transaction."""

    def __init__(self, stream: Stream, versions: Versions | None = None) -> None:
        self.watch = secrets.token_hex(8)
        self.camera = storable(stream.camera or stream.id)
        self.since_revision = 0  # what was written up to here is no rival, and no purge of this footage
        self.purged_ids: set[str] = set()  # of the visits that were kept out
        self._stream = stream
        self._versions = versions
        self._twins: dict[str, str] = {}  # from another watch's visit id to this one's

    def rivals(self, writer: Writer, start: float, end: float) -> list[SpanRow]:
        """Other watches' spans that touch this time."""
        touching = "camera = ? AND end >= ? AND start <= ? AND end > start AND watch IS NOT ? AND +revision > ?"
        return span_rows(writer.connection, touching, (self.camera, start, end, self.watch, self.since_revision))

    def own_spans(self, writer: Writer, ending_after: float) -> list[SpanRow]:
        own = "camera = ? AND end >= ? AND watch = ?"
        return span_rows(writer.connection, own, (self.camera, ending_after, self.watch))

    def purged_until(self, writer: Writer, recording: str | None) -> float:
        """Up to where in the stream this content was purged, under whatever name or time."""
        versions = self._versions.of(recording) if self._versions and recording else []
        ends = [end for version in versions for _, end in purging.purged_times(writer.connection, version, 0)]
        if not ends:
            return -math.inf
        offset = next((part.offset for part in self._stream.parts if part.recording == recording), 0)
        return offset + max(ends)

    def claim(self, writer: Writer, piece: Piece, times: Interval) -> None:
        """Records as watched what nobody else has of this time."""
        taken = [(span.start, span.end) for span in self.rivals(writer, *times)]
        taken += purging.purged_times(writer.connection, self.camera, self.since_revision)
        taken.append((-math.inf, times.start - piece.start + self.purged_until(writer, piece.recording)))
        view = piece.view and piece.view.encode()
        for start, end in seams.without(times, taken):
            for span in self.own_spans(writer, start - _SAME_MOMENT):
                is_alike = (span.view, span.recording) == (view, piece.recording)
                has_room = not span.live or span.end - span.start < LONGEST_SPAN_SECONDS
                if span.start <= start + _SAME_MOMENT and is_alike and has_room:
                    if end > span.end:
                        writer.put_span(span._replace(end=end))
                    break
            else:
                stream = self._stream
                span_id = f"{self.watch}-{writer.revision}"
                place = self.camera, self.watch, piece.recording, piece.view
                writer.add_span(Watched(span_id, stream.name, start, end, stream.live, *place))

    def retract(self, writer: Writer, since: float) -> None:
        """The frames from this time on were no good after all."""
        for span in self.own_spans(writer, since):
            if span.end > max(since, span.start):
                writer.put_span(span._replace(end=max(since, span.start)))

    def is_contested(self, writer: Writer, visit: Visit, margin: float = 0) -> bool:
        """Whether another watch may have seen this person."""
        if visit.started_at is None:
            return False
        started = visit.started_at.timestamp()
        return bool(self.rivals(writer, started - margin, started + visit.end - visit.start + margin))

    def add(self, writer: Writer, visits: Iterable[Visit], *, prevails: bool = False) -> None:
        """Stores those that no other watch has. With `prevails`, this watch wins where both saw a whole visit."""
        writer.add_entries(Entry(visit, self.camera, self.watch) for visit in self._admit(writer, visits, prevails))

    def other_id(self, visit_id: str) -> str:
        """For when a watch that began with the same file has given this id to a visit elsewhere."""
        return f"{visit_id}.{self.watch}"

    def _admit(self, writer: Writer, visits: Iterable[Visit], prevails: bool) -> Iterator[Visit]:
        purged = purging.purged_times(writer.connection, self.camera, self.since_revision)
        for visit in visits:
            started = visit.started_at.timestamp() if visit.started_at else None
            was_purged = started is not None and any(start <= started < end for start, end in purged)
            if was_purged or visit.start < self.purged_until(writer, visit.recording):
                self.purged_ids.add(visit.id)
                continue
            kept = visit
            if started is not None and self.is_contested(writer, visit, _SEAM_SECONDS):
                settled = self._settle(writer, visit, started, prevails)
                if settled is None:
                    continue
                kept = settled
            owners = self._owners(writer, visit.id)
            if self.other_id(visit.id) in owners or owners.get(visit.id, self.watch) != self.watch:
                kept = replace(kept, id=self.other_id(visit.id))
            yield kept

    def _owners(self, writer: Writer, visit_id: str) -> dict[str, str | None]:
        query = "SELECT id, watch FROM visits WHERE id IN (?, ?)"
        return dict(writer.connection.execute(query, (visit_id, self.other_id(visit_id))))

    def _settle(self, writer: Writer, visit: Visit, started: float, prevails: bool) -> Visit | None:
        """None when the other watch's record of this person stands."""
        ended = started + visit.end - visit.start
        is_stored = self.watch in self._owners(writer, visit.id).values()
        # A live rival that was killed has not stored the people who had only just left.
        reported_by = ended + (CLOSING_SECONDS if self._stream.live else 0)
        taken = [(span.start, span.end) for span in self.rivals(writer, started, reported_by)]
        if not is_stored and not seams.without(Interval(started, reported_by), taken):
            return None

        others = visit_rows(
            writer.connection,
            "dated BETWEEN ? AND ? AND dated + end - start > ? AND camera = ? AND watch IS NOT ? AND +revision > ?"
            " AND started_at IS NOT NULL",
            (started - seams.LONGEST_VISIT_SECONDS, ended, started, self.camera, self.watch, self.since_revision),
        )
        unpaired = [row for row in others if self._twins.get(row.id, visit.id) == visit.id]
        twin = seams.find_twin(visit.start, visit.end, started, unpaired)
        if twin is None:
            return self._with_stored(writer, visit) if is_stored else visit
        self._twins[twin.id] = visit.id
        saw_more = started < twin.dated - TOLERANCE_SECONDS or ended > twin.ended + TOLERANCE_SECONDS
        saw_less = started > twin.dated + TOLERANCE_SECONDS or ended < twin.ended - TOLERANCE_SECONDS
        if not (saw_more or is_stored or (prevails and not saw_less)):
            return None
        (entry,) = read_entries(writer.connection, writer.links, [twin])
        writer.erase(Erasure(self.watch, visits=[twin.id]))
        return seams.joined(visit, seams.shifted(entry.visit, twin.dated - twin.start - (started - visit.start)))

    def _with_stored(self, writer: Writer, visit: Visit) -> Visit:
        """Its provisional form may have taken over a twin's crossings."""
        if visit.id not in self._twins.values():
            return visit
        rows = visit_rows(
            writer.connection, "id IN (?, ?) AND watch = ?", (visit.id, self.other_id(visit.id), self.watch)
        )
        return seams.joined(visit, read_entries(writer.connection, writer.links, rows)[0].visit)
