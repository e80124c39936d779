"""Zeroes the unused space inside the store's pages, in place, so it works on a full disk.

`secure_delete` overwrites a row where it is. But when SQLite moves rows between pages, it can leave a copy in the
space between a page's cell pointers and its cells, which no statement reaches. The layout is described in
https://sqlite.org/fileformat2.html#b_tree_pages

It runs as a program of its own, because a process that closes a file loses all the locks that it has on it, SQLite's
too. So it imports only the standard library.
"""

import os
import sqlite3
import struct
import sys
import time
from pathlib import Path
from typing import NoReturn

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by a B-tree page's first byte
_MAX_PAGES = 2 << 24  # with more, a page that starts with another's number could pass for a B-tree page
_PAGES_AT_ONCE = 2048  # in a transaction, so that cameras get their turns between two
_PATIENCE_SECONDS = 3.0
_PAUSE_SECONDS = 0.01


def wipe(connection: sqlite3.Connection, descriptor: int, path: Path) -> None:
    _begin_with_empty_log(connection, path)
    page_count = _pragma(connection, "page_count")
    if page_count >= _MAX_PAGES or _pragma(connection, "auto_vacuum"):  # which adds pages of another kind
        connection.execute("ROLLBACK")
        connection.execute("VACUUM")
        _begin_with_empty_log(connection, path)
        return
    page_bytes = _pragma(connection, "page_size")
    for first in range(1, page_count, _PAGES_AT_ONCE):  # page 0 holds only the schema
        if not connection.in_transaction:
            time.sleep(_PAUSE_SECONDS)
            _begin_with_empty_log(connection, path)
        for page in range(first, min(first + _PAGES_AT_ONCE, _pragma(connection, "page_count"))):
            _wipe_page(descriptor, page * page_bytes, page_bytes)
        os.fsync(descriptor)
        # Any write makes the other connections drop the pages that they have cached, and would write back.
        connection.execute(f"PRAGMA user_version = {_pragma(connection, 'user_version')}")
        connection.execute("COMMIT")


def _begin_with_empty_log(connection: sqlite3.Connection, path: Path) -> None:
    """Until this transaction ends, all pages are in the main file, and nobody else writes to it."""
    log = path.with_name(f"{path.name}-wal")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if "locked" not in str(error):
                raise
        else:
            if not (log.exists() and log.stat().st_size):
                return
            connection.execute("ROLLBACK")
        time.sleep(_PAUSE_SECONDS)
    raise sqlite3.OperationalError("database is locked")


def _wipe_page(descriptor: int, offset: int, page_bytes: int) -> None:
    page = os.pread(descriptor, page_bytes, offset)
    kind, _first_freeblock, cell_count, cells_start = struct.unpack_from(">BHHH", page)
    if kind not in _HEADER_BYTES:
        return
    pointers_end = _HEADER_BYTES[kind] + 2 * cell_count
    unused = page[pointers_end:cells_start]
    zeros = bytes(len(unused))
    if unused != zeros:
        os.pwrite(descriptor, zeros, offset + pointers_end)


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    ((value,),) = connection.execute(f"PRAGMA {name}").fetchall()
    return int(value)


def main(path: Path) -> NoReturn:
    """It never closes the store: that would delete the log of a caller that lost its locks by copying the file."""
    try:
        descriptor = os.open(path, os.O_RDWR)
        connection = sqlite3.connect(path, timeout=0, isolation_level=None)
        wipe(connection, descriptor, path)
    except (sqlite3.Error, OSError) as error:
        os.write(sys.stderr.fileno(), os.fsencode(str(error)))
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
