"""Keeps a recording's visits. What an earlier watch has of the same footage is replaced only at the end, at once."""

import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator

from edgeage.errors import StoreError
from edgeage.results import Visit
from edgeage.store import settings
from edgeage.store.catalog import SOURCE
from edgeage.store.changes import Erasure, Piece
from edgeage.store.footage import Footage
from edgeage.store.inheritance import Inheritance
from edgeage.store.rows import RecordingRow, View, recording_row
from edgeage.store.seals import put
from edgeage.store.seams import Interval
from edgeage.store.versions import Versions
from edgeage.store.writer import Writer
from edgeage.visits.config import StreamConfig
from edgeage.visits.sink import Ending
from edgeage.visits.stream import Part, Stream

_SLIVER_SECONDS = 1.0  # two watches may differ by this much in their first and last frames
_SPOOL_IN_MEMORY_BYTES = 4 << 20


class RecordedKeeper:
    def __init__(self, stream: Stream, config: StreamConfig, decided: View, versions: Versions) -> None:
        self.footage = Footage(stream, versions)
        self.pieces: list[Piece] = []
        self._stream = stream
        self._config = config
        self._decided = decided
        self._versions = versions
        self._unwritten: dict[str, Visit] = {}
        self._written_until = -math.inf
        self._writing_until = -math.inf
        self._reached: dict[str, float] = {}  # seconds into each recording
        self._has_withheld = False
        # Every visit may be needed again at the end, and a month's would not fit in memory.
        self._spool = tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY_BYTES)  # noqa: SIM115
        self._spooled_count = 0

    def hold(self, visits: Iterable[Visit], *, final: bool) -> None:
        for visit in visits:
            self._unwritten[visit.id] = visit
            if final:
                try:
                    pickle.dump(visit, self._spool)
                except OSError as error:
                    raise StoreError(f"No temporary file can be written: {error.strerror}. Set TMPDIR.") from error
                self._spooled_count += 1

    def reach(self, part: Part, t: float) -> None:
        self._versions.look_up(part)
        self._reached[part.recording] = t - part.offset

    def write(self, writer: Writer, t: float, retract_since: float | None, closing: bool) -> None:
        """Stores what no other watch has, so that a first watch loses nothing when it is killed."""
        footage = self.footage
        pieces = [piece for piece in self.pieces if piece.end >= self._written_until]
        recordings = {piece.recording for piece in pieces} | set(map(self._recording_of, self._unwritten.values()))
        current = self._stream.part_at(t)
        parts = [part for part in self._stream.parts if part.recording in recordings or part is current]
        taken = {part.recording for part in parts if not self._take(writer, part)}

        retracted = None if retract_since is None else self._stream.clock(retract_since)
        if retracted:
            footage.retract(writer, retracted.timestamp())
        self._claim(writer, (piece for piece in pieces if piece.recording not in taken))
        free = [
            visit
            for visit in self._unwritten.values()
            if self._recording_of(visit) not in taken and not footage.is_contested(writer, visit)
        ]
        footage.add(writer, free)
        self._has_withheld |= bool(taken) or len(free) < len(self._unwritten)
        self._writing_until = t

    def written(self) -> None:
        self._unwritten.clear()
        self._written_until = self._writing_until

    def finish(self, writer: Writer, ending: Ending) -> None:
        footage = self.footage
        earlier = {part.recording: self._earlier_reach(writer, part) for part in self._stream.parts}
        taken = {recording: seconds for recording, seconds in earlier.items() if seconds is not None}
        # A watch that broke off replaces only what it has outdone.
        margin = _SLIVER_SECONDS if ending is Ending.DAMAGED else -_SLIVER_SECONDS
        outdone = all(self._reached.get(recording, 0) + margin >= seconds for recording, seconds in taken.items())
        if ending is Ending.COMPLETE or (outdone and (taken or ending is Ending.DAMAGED)):
            times, is_contested = self._replaced_times(writer)
            recordings = [version for recording in earlier for version in self._versions.of(recording)]
            erasure = Erasure(footage.watch, footage.camera, times, recordings, self._strays(writer))
            if taken or is_contested or erasure.visits or self._has_withheld:
                self._replace(writer, erasure)
            else:
                writer.erase(erasure)  # a central store may have a watch of it that this one has forgotten
        elif self._has_withheld:
            footage.add(writer, (visit for visit in self._spooled() if self._recording_of(visit) not in taken))

    def release(self) -> None:
        self._spool.close()

    def _strays(self, writer: Writer) -> list[str]:
        """Visits with this stream's ids that a caller added."""
        # "." is the character after "-", so this is a prefix search that can use the index.
        strays = writer.connection.execute(
            "SELECT id FROM visits WHERE id > :id || '-' AND id < :id || '.' AND recording IS NULL AND watch IS NULL",
            {"id": self._stream.id},
        )
        return [visit_id for (visit_id,) in strays]

    def _replace(self, writer: Writer, erasure: Erasure) -> None:
        footage = self.footage
        inheritance = Inheritance(writer, erasure, self._stream, self._decided, self._versions)
        writer.erase(erasure)
        for recording in set(erasure.recordings) - {part.recording for part in self._stream.parts}:
            writer.delete_recording(recording)
        for part in self._stream.parts:
            self._register(writer, part)
        self._claim(writer, [*self.pieces, *inheritance.pieces(self.pieces)])
        footage.add(writer, inheritance.pass_on(self._spooled(), footage.watch), prevails=True)

    def _replaced_times(self, writer: Writer) -> tuple[list[Interval], bool]:
        """The times watched, and whether another watch has any of them."""
        watched: list[Interval] = []
        for piece in self.pieces:
            times = self._times(piece)
            if times and watched and abs(times.start - watched[-1].end) <= _SLIVER_SECONDS:
                watched[-1] = Interval(watched[-1].start, times.end)
            elif times:
                watched.append(times)
        is_contested = False
        for index, (start, end) in enumerate(watched):
            rivals = [span for span in self.footage.rivals(writer, start, end) if span.start < end and span.end > start]
            if rivals:
                first = min(span.start for span in rivals)
                last = max(span.end for span in rivals)
                starts_alike = 0 < start - first <= _SLIVER_SECONDS
                ends_alike = 0 < last - end <= _SLIVER_SECONDS
                watched[index] = Interval(first if starts_alike else start, last if ends_alike else end)
                is_contested = True
        return watched, is_contested

    def _claim(self, writer: Writer, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            times = self._times(piece)
            if times:
                self.footage.claim(writer, piece, times)

    def _times(self, piece: Piece) -> Interval | None:
        start = self._stream.clock(piece.start)
        end = self._stream.clock(piece.end)
        return Interval(start.timestamp(), end.timestamp()) if start and end else None

    def _take(self, writer: Writer, part: Part) -> bool:
        """False when the store holds another watch of this content."""
        if self._earlier_reach(writer, part) is not None:
            return False
        self._register(writer, part)
        return True

    def _earlier_reach(self, writer: Writer, part: Part) -> float | None:
        """How far another watch got into this content, if one has it."""
        reaches = [self._reach_into(writer, version) for version in self._versions.of(part.recording)]
        return max((seconds for seconds in reaches if seconds is not None), default=None)

    def _reach_into(self, writer: Writer, recording: str) -> float | None:
        row = recording_row(writer.connection, recording)
        if row:
            return None if row.watch == self.footage.watch else row.seconds
        query = "SELECT max(end) FROM visits WHERE recording = ? AND watch IS NOT ?"  # those that `Store.add` stored
        (end,) = writer.connection.execute(query, (recording, self.footage.watch)).fetchone()
        return None if end is None else float(end)

    def _register(self, writer: Writer, part: Part) -> None:
        seconds = self._reached.get(part.recording, 0.0)
        if part.offset + seconds < self.footage.purged_until(writer, part.recording):
            return
        began = self._stream.clock(part.offset)
        row = RecordingRow(
            recording=part.recording,
            source=writer.names.add(SOURCE, self._stream.name),
            watch=self.footage.watch,
            seconds=seconds,
            dated=began.timestamp() if began else writer.now,
            settings=settings.encode(self._config, self._stream, part),
        )
        put(writer.connection, "recordings", row)
        self._versions.register(writer.connection, part.recording)

    def _recording_of(self, visit: Visit) -> str:
        return visit.recording or self._stream.id

    def _spooled(self) -> Iterator[Visit]:
        self._spool.seek(0)
        for _ in range(self._spooled_count):
            yield pickle.load(self._spool)
