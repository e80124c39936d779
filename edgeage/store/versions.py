"""Knows a file again that has grown or was renamed since it was watched, which gives it another identity."""

import sqlite3
from contextlib import suppress

from edgeage.media.container import FirstPacket, read_first_packet
from edgeage.media.sources import FINGERPRINT_DIGITS, fingerprint
from edgeage.store.database import Database
from edgeage.store.seals import put, unsealed
from edgeage.visits.stream import Part


class Versions:
    """For one watch. A file is another's later version if it has that one's bytes from their first video packet on.

    What comes before that is a header, which a recorder fills in last.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._earlier: dict[str, list[str]] = {}
        self._extents: dict[str, tuple[str, int, str]] = {}

    def look_up(self, part: Part) -> None:
        """It reads the file, so call it outside a write."""
        if part.recording in self._earlier:
            return
        # Format 1 knew a file by its bytes alone.
        found = [part.recording[:FINGERPRINT_DIGITS]]
        first = read_first_packet(part.file) if part.file else None
        if part.file and first:
            with suppress(OSError):  # a recorder has just deleted it
                content = fingerprint(part.file, first.position, first.file_bytes)
                self._extents[part.recording] = first.digest, first.file_bytes, content
                found += self._contained_in(part.file, first, _salt(part.recording))
        self._earlier[part.recording] = sorted(set(found) - {part.recording})

    def of(self, recording: str) -> list[str]:
        """Itself, and then its earlier versions."""
        return [recording, *self._earlier.get(recording, ())]

    def register(self, connection: sqlite3.Connection, recording: str) -> None:
        if recording in self._extents:
            put(connection, "extents", (recording, *self._extents[recording]))

    def _contained_in(self, file: str, first: FirstPacket, salt: str) -> list[str]:
        with self._database.reading() as connection:
            query = "SELECT * FROM extents WHERE first_packet = ? AND bytes <= ?"
            rows = list(map(unsealed, connection.execute(query, (first.digest, first.file_bytes))))
        return [
            recording
            for recording, _, size, content in rows
            # Two names that each say a camera and a time are believed, whatever the bytes.
            if (_salt(recording) in (salt, "") or not salt) and fingerprint(file, first.position, size) == content
        ]


def _salt(recording: str) -> str:
    return recording[FINGERPRINT_DIGITS:]
