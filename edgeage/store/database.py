"""The SQLite file: its transactions, its errors and its health."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from edgeage.errors import StoreError
from edgeage.store import clock, history, wiping
from edgeage.store.links import Links
from edgeage.store.migration import migrate
from edgeage.store.schema import APPLICATION, FORMAT, create_tables
from edgeage.store.seals import Damage

PATIENCE_SECONDS = 60.0
_SETTINGS = """
PRAGMA page_size = 8192; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 128
"""
_OWNER_ONLY = 0o600  # SQLite gives the -wal and -shm files the same mode
_RESERVE_BYTES = 2 << 20
_RESERVE_SHARE = 1 / 6  # of the free space, at most
_RETRY_SECONDS = 0.02
_SIGNS_OF_DAMAGE = "malformed", "Could not decode", "no such table", "no such column", "unsupported file format"
_NO_ROOM = {
    "disk is full": "the disk is full. What was stored before is intact; free some space",
    "disk I/O error": "the disk is full or failing. What was stored before is intact",
}
_ADVICE = {
    "not a database": "it is not an edgeage store, or the store is damaged. Choose another file",
    "unable to open": "it cannot be opened. Check that its folder exists, and that you may read and write both",
    "readonly": "it or its folder is read-only",
    "closed database": "it is closed",
}


class DiskError(StoreError):
    """The disk is full or failing."""


class BusyError(StoreError):
    """Another program or thread holds the store."""


class _Connection:
    def __init__(self, path: Path) -> None:
        self.sqlite = sqlite3.connect(path.absolute(), PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
        self.lock = threading.RLock()

    def close(self) -> None:
        with self.lock:
            self.sqlite.close()


class Database:
    """Any thread may use it. Readers have their own connection, so a long count holds up no camera."""

    def __init__(self, path: str | os.PathLike[str], create: bool) -> None:
        self.path = Path(path).expanduser()
        self._absolute_path = self.path.absolute()  # the program may change its folder
        self.last_written: history.Position | None = None
        self._reserve = self._absolute_path.with_name(f"{self.path.name}-reserve")
        self._released_bytes = 0
        self._damage: str | None = None
        self._write_failure: str | None = None
        if create:
            with suppress(OSError):  # SQLite says why
                if not self.path.exists():
                    self.path.touch(_OWNER_ONLY)
        elif not self.path.is_file():
            raise StoreError(f"{self.path} does not exist. Make it with: edgeage watch SOURCE --db FILE")
        try:
            self._open(create)
        except DiskError:  # even reading needs room for the log's index
            if not self.release_reserve():
                raise
            self._open(create)
            self.keep_reserve()
        with self.reading() as connection:
            self.id = history.store_id(connection)
        self.links = Links(self.id)

    @property
    def problem(self) -> str | None:
        """Damage stays until the store is opened again; a disk's failure, until something is written."""
        return self._damage or self._write_failure

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A transaction that sees one state of the store."""
        with self._reader.lock, self._explained(), self._reader.sqlite as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def reading_apart(self) -> Iterator[sqlite3.Connection]:
        """Like `reading`, for work so long that other questions must not queue behind it."""
        with self._explained(), closing(_Connection(self._absolute_path)) as own:
            own.sqlite.execute("BEGIN")
            yield own.sqlite

    @contextmanager
    def writing(self, patience: float = PATIENCE_SECONDS) -> Iterator[sqlite3.Connection]:
        """A transaction of which all is on the disk afterward, or none. It waits `patience` seconds for its turn."""
        try:
            with self._turn(patience) as connection, connection:
                connection.execute("BEGIN IMMEDIATE")
                changes = connection.total_changes
                yield connection
                has_written = connection.total_changes > changes
        except DiskError as error:
            self._write_failure = str(error)
            raise
        if has_written:
            self._write_failure = None

    def empty_log(self, patience: float) -> bool:
        """Empties the write-ahead log, and returns whether the readers let it.

        It tries again and again, because SQLite would keep all writers out while it waited for a reader.
        """
        deadline = time.monotonic() + patience
        while True:
            with suppress(BusyError), self._turn(0) as connection:
                is_blocked, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                if not is_blocked:
                    return True
            if time.monotonic() >= deadline:
                return False
            time.sleep(_RETRY_SECONDS)

    def wipe(self) -> bool:
        """Zeroes the copies that deleted rows may have left in the file, and returns whether it got its turn."""
        command = [sys.executable, "-I", "-S", wiping.__file__, str(self._absolute_path)]
        try:
            outcome = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        except OSError as error:
            raise StoreError(f"{self.path} cannot be wiped, as Python cannot be started: {error.strerror}.") from error
        with suppress(BusyError), self._explained():
            if outcome.returncode:
                raise sqlite3.OperationalError(outcome.stderr.strip())
            return True
        return False

    def keep_reserve(self) -> None:
        """Sets room aside in a file of zeros, since erasing needs some too."""
        with suppress(OSError):  # there is no room now
            if not self._reserve.exists():
                free = shutil.disk_usage(self._absolute_path).free
                # Room that came from the reserve goes back to it, before cameras can fill it.
                size = max(min(_RESERVE_BYTES, int(free * _RESERVE_SHARE)), min(self._released_bytes, free))
                if size >= _RESERVE_BYTES // 16:
                    self._reserve.touch(_OWNER_ONLY)
                    self._reserve.write_bytes(bytes(size))

    def release_reserve(self) -> bool:
        """Whether there was one."""
        try:
            self._released_bytes = self._reserve.stat().st_size
            self._reserve.unlink()
        except OSError:
            return False
        return True

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def _open(self, create: bool) -> None:
        with ExitStack() as on_failure, self._explained():
            self._writer = on_failure.enter_context(closing(_Connection(self.path)))
            self._reader = on_failure.enter_context(closing(_Connection(self.path)))
            self._prepare(create)
            on_failure.pop_all()

    def _prepare(self, create: bool) -> None:
        with self.reading() as connection:
            found = self._format(connection)
        if found is None and not create:
            raise StoreError(f"{self.path} is empty; expected a store. Make one with: edgeage watch SOURCE --db FILE")
        self._writer.sqlite.executescript(_SETTINGS)
        if found == FORMAT:
            return
        if found is None:
            with suppress(PermissionError):  # an empty file that someone else made
                self.path.chmod(_OWNER_ONLY)
            self._switch_to_wal()
        with self.writing() as connection:
            found = self._format(connection)  # another program may have done the work meanwhile
            if found is None:
                create_tables(connection)
                history.store_id(connection)
                clock.start(connection, time.time())
            elif found < FORMAT:
                migrate(connection)
        self.empty_log(0)
        self.keep_reserve()

    def _switch_to_wal(self) -> None:
        """This one statement does not wait for another program that is creating the same store."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                self._writer.sqlite.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
            time.sleep(_RETRY_SECONDS)

    def _format(self, connection: sqlite3.Connection) -> int | None:
        """None for an empty file. It raises for one with any other content than a store that it can read."""
        (table_count,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if not table_count:
            return None
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        if application != APPLICATION:
            raise StoreError(f"{self.path} is another program's database; expected an edgeage store or a new file.")
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if not 1 <= found <= FORMAT:
            raise StoreError(f"{self.path} has format {found}; this edgeage reads format {FORMAT}. Upgrade edgeage.")
        return int(found)

    @contextmanager
    def _turn(self, patience: float) -> Iterator[sqlite3.Connection]:
        if not self._writer.lock.acquire(timeout=patience):
            raise self._busy()
        try:
            with self._explained():
                self._writer.sqlite.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")
                yield self._writer.sqlite
        finally:
            self._writer.lock.release()

    def _busy(self) -> BusyError:
        return BusyError(f"The store {self.path} cannot be used: another program holds it.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            said = str(error)
            if isinstance(error, Damage | UnicodeDecodeError) or any(sign in said for sign in _SIGNS_OF_DAMAGE):
                self._damage = f"The store is damaged: {self.path}. Restore a copy, or choose another file."
                raise StoreError(self._damage) from error
            if "locked" in said:
                raise self._busy() from error
            kind = DiskError if any(sign in said for sign in _NO_ROOM) else StoreError
            advice = next((advice for sign, advice in (_NO_ROOM | _ADVICE).items() if sign in said), error)
            raise kind(f"The store {self.path} cannot be used: {advice}.") from error
