"""Follows a device through a change of its name, so that its purges and erasures reach what it sent before.

A new name that takes up a store's history exactly where another left off is that one's successor. If the other reports
again, the store was copied, and the two are devices of their own.
"""

import sqlite3

from edgeage.store.history import Position


def former_names(connection: sqlite3.Connection, device: str, store_id: str, after: Position) -> list[str]:
    """Takes note of a report that starts at `after`."""
    connection.execute("UPDATE devices SET successor = NULL WHERE name = ? AND successor IS NOT NULL", (device,))
    query = "SELECT name FROM devices WHERE store = ? AND epoch = ? AND revision = ? AND revision > 0"
    stopped_here = [name for (name,) in connection.execute(query, (store_id, *after))]
    if device not in stopped_here:
        for name in stopped_here:
            connection.execute(
                "UPDATE devices SET successor = :new WHERE :old IN (name, successor) AND name != :new",
                {"old": name, "new": device},
            )
    return [name for (name,) in connection.execute("SELECT name FROM devices WHERE successor = ?", (device,))]


def advance(connection: sqlite3.Connection, device: str, store_id: str, position: Position) -> None:
    """The centre has all that this device has sent up to here."""
    row = device, store_id, *position
    query = "SELECT name, store, epoch, revision FROM devices WHERE name = ?"
    if connection.execute(query, (device,)).fetchone() != row:  # a heartbeat writes nothing
        connection.execute("REPLACE INTO devices VALUES (?, ?, ?, ?, NULL)", row)


def has_successor(connection: sqlite3.Connection, device: str) -> bool:
    query = "SELECT 1 FROM devices WHERE name = ? AND successor IS NOT NULL"
    return connection.execute(query, (device,)).fetchone() is not None
