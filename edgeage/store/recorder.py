"""Keeps a watch's visits in a store, with the spans of time that were watched."""

import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from edgeage.errors import StoreError
from edgeage.results import Visit
from edgeage.store import catalog, clock, seams, settings, undated
from edgeage.store.changes import Erasure, Piece, Watched
from edgeage.store.database import PATIENCE_SECONDS, BusyError
from edgeage.store.live import LiveKeeper
from edgeage.store.recorded import RecordedKeeper
from edgeage.store.rows import View, span_rows
from edgeage.store.seals import digest
from edgeage.store.store import Store
from edgeage.store.versions import Versions
from edgeage.store.writer import Writer, writing
from edgeage.visits.config import StreamConfig
from edgeage.visits.sink import Ending, Step
from edgeage.visits.stream import Part, Stream

log = logging.getLogger("edgeage")
_MAX_GAP_SECONDS = 2.5  # with no frame for longer, the source was not watched
_HEARTBEAT_SECONDS = 30.0  # between writes of the present span while nobody comes
_TURN_SECONDS = 0.5  # for which a live camera waits while another writes
_RETRY_SECONDS = 1.0
_BUSY_SECONDS = 10.0  # a store that is held for longer is a problem
_LATE_SECONDS = 60.0  # a camera that takes longer to connect was down meanwhile


class Recorder:
    """The `Sink` that writes to a store.

    Attributes:
        problem: Why a live camera's visits are held back.
        learned: What the camera has learned.
    """

    def __init__(self, store: Store) -> None:
        self.problem: str | None = None
        self.learned: bytes | None = None
        self._stored_learned: bytes | None = None
        self._store = store
        self._config = StreamConfig()
        self._view = View()
        self._is_recording = False
        self._recalled = settings.Recalled({})
        self._versions = Versions(store.database)
        self._keeper: LiveKeeper | RecordedKeeper | None = None
        self._t = 0.0
        self._is_continuous = False
        self._unwatched_since: float | None = None
        self._retract_since: float | None = None
        self._has_written = False
        self._tried_at = -math.inf
        self._failing_since: float | None = None

    def recall(self, first: Part) -> Mapping[str, Any]:
        self._is_recording = True
        self._versions.look_up(first)
        with self._store.database.reading() as connection:
            self._recalled = settings.recall(connection, self._versions.of(first.recording))
        return self._recalled.keywords

    def announce(self, name: str, config: StreamConfig) -> None:
        self._config = config
        self._view = View(tuple(config.lines or ()), tuple(config.zones or ()))
        with suppress(StoreError), self._store.database.reading() as connection:
            self.learned = self._stored_learned = catalog.read_learned(connection, name)
        # The first write does this again, and tells of a failure.
        with suppress(StoreError), writing(self._store.database, _TURN_SECONDS) as writer:
            source = writer.declare(name, self._view.lines, self._view.zones)
            if not (self._is_recording or span_rows(writer.connection, "source = ? LIMIT 1", (source,))):
                # An empty span makes the camera expected, so it shows as unwatched if it never connects.
                writer.add_span(Watched(_waiting_id(name), name, writer.now, writer.now, True, name, view=self._view))

    def write(self, stream: Stream, step: Step) -> None:
        stream = self._dated(stream)
        keeper = self._keeper_for(stream)
        is_urgent = bool(step.visits or step.open_visits)
        if isinstance(keeper, LiveKeeper) and keeper.clock_was_set():
            self._try_flush(stream, keeper)  # by the clock that it happened under
            keeper.follow_clock(self._t)
            is_urgent = True
        is_urgent |= self._follow_time(stream, keeper, step)
        keeper.hold(_completed(stream, step.open_visits), final=False)
        keeper.hold(_completed(stream, step.visits), final=True)

        waited = time.monotonic() - self._tried_at
        if isinstance(keeper, RecordedKeeper):
            if is_urgent or waited > _HEARTBEAT_SECONDS:
                self._flush(stream, keeper, PATIENCE_SECONDS)
        elif self._failing_since is not None:
            if waited > _RETRY_SECONDS:
                self._try_flush(stream, keeper)
        elif is_urgent or waited > _HEARTBEAT_SECONDS:
            self._try_flush(stream, keeper)

    def close(self, stream: Stream, visits: list[Visit], ending: Ending) -> None:
        stream = self._dated(stream)
        keeper = self._keeper_for(stream)
        try:
            keeper.hold(_completed(stream, visits), final=True)
            if isinstance(keeper, LiveKeeper) and keeper.clock_was_set():
                keeper.follow_clock(self._t)
            self._flush(stream, keeper, PATIENCE_SECONDS, ending)
        finally:
            keeper.release()
        purged_count = len(keeper.footage.purged_ids)
        if purged_count and not stream.live:
            log.warning("%d visits of %s are not stored: their footage was purged.", purged_count, stream.name)

    def _keeper_for(self, stream: Stream) -> LiveKeeper | RecordedKeeper:
        if self._keeper is None:
            lines = *self._view.lines, *self._recalled.keywords.get("lines", ())
            zones = *self._view.zones, *self._recalled.keywords.get("zones", ())
            decided = View(lines, zones)
            if stream.live:
                self._keeper = LiveKeeper(stream)
            else:
                self._keeper = RecordedKeeper(self._identified(stream), self._config, decided, self._versions)
        return self._keeper

    def _identified(self, stream: Stream) -> Stream:
        """The first camera whose files name it "door" is the one that a user means by that name. Others stay apart."""
        if self._config.name or not (stream.camera and stream.clock(0)):
            return stream
        with self._store.database.writing() as connection:
            row = digest(stream.name), stream.camera
            connection.execute("INSERT OR IGNORE INTO cameras VALUES (?, ?)", row)
            is_first = connection.execute("SELECT 1 FROM cameras WHERE source = ? AND camera = ?", row).fetchone()
        return replace(stream, camera=stream.name) if is_first else stream

    def _dated(self, stream: Stream) -> Stream:
        """A copy whose name no longer says when it was filmed keeps the time that it had."""
        if self._recalled.began and stream.clock(0) is None:
            return replace(stream, clock=partial(seams.later, self._recalled.began))
        return stream

    def _follow_time(self, stream: Stream, keeper: LiveKeeper | RecordedKeeper, step: Step) -> bool:
        """Adds the frame to the pieces of watched time. Returns whether time that counted as watched is taken back."""
        pieces = keeper.pieces
        part = None if step.t is None else stream.part_at(step.t)
        recording = part.recording if part and not stream.live else None
        if step.t is not None:
            self._t = step.t
            if part and isinstance(keeper, RecordedKeeper):
                keeper.reach(part, step.t)

        since = step.unwatched_since
        is_news = since is not None and (
            self._is_continuous or self._unwatched_since is None or since < self._unwatched_since
        )
        if since is not None and is_news:
            self._is_continuous = False
            self._unwatched_since = since
            self._retract_since = since if self._retract_since is None else min(since, self._retract_since)
            while pieces and pieces[-1].start >= since:
                pieces.pop()
            if pieces:
                pieces[-1].end = min(pieces[-1].end, since)
            else:  # an empty span tells unwatched time from time of which nothing is known
                pieces.append(Piece(since, since, self._view, recording))
        if since is not None or step.t is None:
            return is_news

        view = self._view._replace(blind=tuple(sorted(step.blind_lines))) if step.blind_lines else self._view
        if self._is_continuous and pieces and 0 <= step.t - pieces[-1].end <= _MAX_GAP_SECONDS:
            pieces[-1].end = step.t
            if (pieces[-1].view, pieces[-1].recording) == (view, recording):
                return False
        pieces.append(Piece(step.t, step.t, view, recording))
        self._is_continuous = True
        return False

    def _try_flush(self, stream: Stream, keeper: LiveKeeper) -> None:
        try:
            self._flush(stream, keeper, _TURN_SECONDS if self._failing_since is None else 0)
        except StoreError as error:
            if self._failing_since is None:
                self._failing_since = self._tried_at
            if not isinstance(error, BusyError) or self._tried_at - self._failing_since > _BUSY_SECONDS:
                lost = f" {keeper.lost_count} visits are lost." if keeper.lost_count else ""
                self.problem = f"{error} Visits are held in memory meanwhile.{lost}"
        else:
            self._failing_since = None
            self.problem = None

    def _flush(
        self, stream: Stream, keeper: LiveKeeper | RecordedKeeper, patience: float, ending: Ending | None = None
    ) -> None:
        self._tried_at = time.monotonic()
        with writing(self._store.database, patience) as writer:
            if not self._has_written:
                undated.date_all(writer)
                self._end_waiting(writer, stream, keeper)
            keeper.write(writer, self._t, self._retract_since, closing=ending is not None)
            if ending and isinstance(keeper, RecordedKeeper):
                keeper.finish(writer, ending)
            if self.learned != self._stored_learned:
                writer.put_learned(stream.name, self.learned)
        keeper.written()
        self._stored_learned = self.learned
        self._has_written = True
        self._retract_since = None
        self._store.retention.apply_briefly()

    def _end_waiting(self, writer: Writer, stream: Stream, keeper: LiveKeeper | RecordedKeeper) -> None:
        writer.declare(stream.name, self._view.lines, self._view.zones)
        for span in span_rows(writer.connection, "id = ? AND watch IS NULL", (_waiting_id(stream.name),)):
            if stream.live and clock.UNSET_BEFORE <= span.start < time.time() - _LATE_SECONDS:
                writer.put_span(span._replace(camera=keeper.footage.camera, watch=keeper.footage.watch))
            else:
                writer.erase(Erasure(keeper.footage.watch, spans=[span.id]))


def _waiting_id(name: str) -> str:
    return f"waiting {digest(name)}"


def _completed(stream: Stream, visits: Sequence[Visit]) -> Iterator[Visit]:
    """A recording's visits are replaced by their content and their time, so they must name both."""
    for visit in visits:
        part = None if stream.live else stream.part_at(visit.start)
        if part:
            started_at = visit.started_at or stream.clock(visit.start)
            yield replace(visit, recording=visit.recording or part.recording, started_at=started_at)
        else:
            yield visit
