"""Keeps a live camera's visits. A camera cannot wait, so what the store cannot take yet is held for later."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace

from edgeage.results import Visit
from edgeage.store import clock, undated
from edgeage.store.changes import Entry, Piece
from edgeage.store.footage import CLOSING_SECONDS, Footage
from edgeage.store.records import read_entries
from edgeage.store.rows import visit_rows
from edgeage.store.seams import TOLERANCE_SECONDS, Interval
from edgeage.store.writer import Writer
from edgeage.times import from_timestamp
from edgeage.visits.stream import Stream

MAX_HELD = 10_000  # visits, of about 2 kB each; and as many pieces of time
_JUMP_SECONDS = 2.0
_LEASE_SECONDS = 45.0  # another watch of this camera that has written nothing for longer is taken to be gone
_SETTLED_SECONDS = 86_400  # a clock that has run this long was not wrong


class LiveKeeper:
    """`write` runs in a transaction that may fail, so only `written` lets go of anything."""

    def __init__(self, stream: Stream) -> None:
        self.footage = Footage(stream)
        self.pieces: list[Piece] = []
        self.lost_count = 0
        self._stream = stream
        self._held: dict[str, Visit] = {}
        self._has_written = False
        self._origin = self._read_origin()  # the clock's time at the stream's 0
        now = clock.uptime()
        self._began = now._replace(seconds=now.seconds - (time.time() - self._origin))
        self._origin_since = 0.0  # in the stream's seconds
        self._origin_revision = 0
        self._stored_origin: float | None = self._origin  # what the rows after that revision go by
        self._slept = _seconds_slept()
        self._first_t: float | None = None
        self._left: tuple[list[Visit], float, int] = [], -math.inf, 0

    def hold(self, visits: Iterable[Visit], *, final: bool) -> None:
        self._held.update((visit.id, visit) for visit in visits)
        while len(self._held) > MAX_HELD:
            lost = self._held.pop(next(iter(self._held)))
            self.lost_count += 1
            self._drop_time_before(lost.end)  # which is then unwatched, and not a time when nobody came
        del self.pieces[:-MAX_HELD]

    def clock_was_set(self) -> bool:
        """A clock that falls back to 1970 is not followed."""
        origin = self._read_origin()
        return abs(origin - self._origin) > _JUMP_SECONDS and not origin < clock.UNSET_BEFORE <= self._origin

    def follow_clock(self, t: float) -> None:
        """What a young or unset clock dated is dated again. After a sleep, the earlier dates were right."""
        slept = _seconds_slept()
        was_right = self._is_set(t) and (
            slept - self._slept > _JUMP_SECONDS or t - self._origin_since > _SETTLED_SECONDS
        )
        if was_right:
            self._stored_origin = None
            self._origin_since = t
        self._origin = self._read_origin()
        self._slept = slept

    def write(self, writer: Writer, t: float, retract_since: float | None, closing: bool) -> None:
        footage = self.footage
        if not self._has_written:
            # Earlier spans at these times come from a clock that was wrong, and not from the same footage.
            footage.since_revision = writer.revision
        origin_revision = self._origin_revision
        if self._stored_origin is None or not self._has_written:
            origin_revision = writer.revision
        elif self._stored_origin != self._origin:
            self._date_again(writer, t, self._stored_origin)

        claim_until = -math.inf
        ready_until = math.inf
        if self._is_set(t):
            claim_until = math.inf if closing else self._rival_until(writer, t)
            ready_until = claim_until - CLOSING_SECONDS
            if retract_since is not None:
                footage.retract(writer, self._origin + retract_since)
            undated.forget(writer, footage.watch)
        else:
            undated.note(writer, footage.watch, self._stream.name, self._began, self.pieces)
        for piece in self.pieces:
            if piece.start <= claim_until:
                times = Interval(self._origin + piece.start, self._origin + min(piece.end, claim_until))
                footage.claim(writer, piece, times)
        ready = [self._dated(visit, t) for visit in self._held.values() if visit.end <= ready_until]
        footage.add(writer, ready)
        self._left = [visit for visit in self._held.values() if visit.end > ready_until], claim_until, origin_revision

    def written(self) -> None:
        visits, claimed_until, self._origin_revision = self._left
        self._held = {visit.id: visit for visit in visits}
        self._drop_time_before(claimed_until)
        self._stored_origin = self._origin
        self._has_written = True

    def release(self) -> None:
        self._held.clear()

    def _rival_until(self, writer: Writer, t: float) -> float:
        """How far another program has got that is watching this camera too; for ever if there is none."""
        if self._first_t is None:
            self._first_t = self.pieces[0].start if self.pieces else t
        since = max(self._first_t + TOLERANCE_SECONDS, t - _LEASE_SECONDS)
        rivals = self.footage.rivals(writer, self._origin + since, self._origin + t)
        return max((span.end - self._origin for span in rivals if span.live), default=math.inf)

    def _date_again(self, writer: Writer, t: float, stored_origin: float) -> None:
        footage = self.footage
        shift = self._origin - stored_origin
        for span in footage.own_spans(writer, -math.inf):
            # A clock that is not set dates no span. Any that there is comes from `undated`, and is right.
            if span.revision > self._origin_revision and stored_origin >= clock.UNSET_BEFORE:
                writer.put_span(span._replace(start=span.start + shift, end=span.end + shift))
        rows = visit_rows(writer.connection, "revision > ? AND watch = ?", (self._origin_revision, footage.watch))
        entries = read_entries(writer.connection, writer.links, rows)
        writer.add_entries(Entry(self._dated(each.visit, t), footage.camera, footage.watch) for each in entries)

    def _dated(self, visit: Visit, t: float) -> Visit:
        """Without a time while the clock is not set, so that no visit is ever dated 1970."""
        if not self._is_set(t):
            return replace(visit, started_at=None)
        started = self._origin + visit.start
        if visit.started_at and abs(visit.started_at.timestamp() - started) <= _JUMP_SECONDS:
            return visit
        return replace(visit, started_at=from_timestamp(started, None))

    def _drop_time_before(self, t: float) -> None:
        """The last piece stays, if only as an instant, because the next frame continues it."""
        self.pieces[:-1] = [piece for piece in self.pieces[:-1] if piece.end > t]
        for piece in self.pieces:
            piece.start = min(max(piece.start, t), piece.end)

    def _is_set(self, t: float) -> bool:
        return self._origin + t >= clock.UNSET_BEFORE

    def _read_origin(self) -> float:
        origin = self._stream.clock(0)
        return origin.timestamp() if origin else 0.0


def _seconds_slept() -> float:
    return clock.uptime().seconds - time.monotonic()
