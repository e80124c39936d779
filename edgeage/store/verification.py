"""Checks a whole store, so that damage shows before a question happens upon it."""

import sqlite3

import numpy as np

from edgeage.store import pages
from edgeage.store.seals import Damage, unsealed

_SEALED_TABLES = (
    "visits",
    "spans",
    "names",
    "kinds",
    "recordings",
    "extents",
    "undated",
    "learned",
    "erasures",
    "purges",
    "clock",
)


def verify(connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        raise Damage
    for table in _SEALED_TABLES:
        for row in connection.execute(f"SELECT * FROM {table}"):
            unsealed(row)
    visit_count = 0
    for events in pages.read_events(connection, None, None):
        numbers = np.unique(events["visit"])
        visit_count += sum(len(batch.rows) for batch in pages.read_ages(connection, numbers))
    if connection.execute("SELECT count(*) FROM visits").fetchone() != (visit_count,):
        raise Damage
