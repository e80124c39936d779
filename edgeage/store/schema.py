"""The tables of format 2. docs/store.md describes them."""

import sqlite3

FORMAT = 2
APPLICATION = 0x45414745  # "EAGE"
_TABLES = """
CREATE TABLE visits (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, source INTEGER NOT NULL, kind INTEGER,
    start REAL NOT NULL, end REAL NOT NULL, started_at TEXT, dated REAL NOT NULL, details TEXT NOT NULL,
    revision INTEGER NOT NULL, camera TEXT, watch TEXT, recording TEXT, seal INTEGER NOT NULL
);
CREATE INDEX visits_by_revision ON visits (revision);
CREATE INDEX visits_by_date ON visits (dated);
CREATE INDEX visits_by_source ON visits (source, dated);
CREATE INDEX visits_by_recording ON visits (recording) WHERE recording IS NOT NULL;
CREATE TABLE spans (
    id TEXT PRIMARY KEY, source INTEGER NOT NULL, start REAL NOT NULL, end REAL NOT NULL, live INTEGER NOT NULL,
    revision INTEGER NOT NULL, camera TEXT NOT NULL, watch TEXT, recording TEXT, view TEXT, seal INTEGER NOT NULL
);
CREATE INDEX spans_by_revision ON spans (revision);
CREATE INDEX spans_by_source ON spans (source);
CREATE INDEX spans_by_camera ON spans (camera, end);
CREATE INDEX spans_by_recording ON spans (recording) WHERE recording IS NOT NULL;
CREATE TABLE names (
    number INTEGER PRIMARY KEY, role TEXT NOT NULL, name TEXT NOT NULL, seal INTEGER NOT NULL, UNIQUE (role, name)
);
CREATE TABLE views (source INTEGER NOT NULL, region INTEGER NOT NULL, PRIMARY KEY (source, region)) WITHOUT ROWID;
CREATE TABLE kinds (
    number INTEGER PRIMARY KEY, cue TEXT NOT NULL, model TEXT NOT NULL, synthetic INTEGER NOT NULL,
    tells_apart TEXT NOT NULL, usual BLOB NOT NULL, seal INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS age_pages (page INTEGER PRIMARY KEY, probs BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS event_pages (page INTEGER PRIMARY KEY, first REAL, last REAL, events BLOB NOT NULL);
CREATE TABLE page_sums (page INTEGER PRIMARY KEY, times REAL, age_sum INTEGER NOT NULL, event_sum INTEGER NOT NULL);
CREATE TABLE recordings (
    recording TEXT PRIMARY KEY, source INTEGER NOT NULL, watch TEXT NOT NULL, seconds REAL NOT NULL,
    dated REAL NOT NULL, settings TEXT NOT NULL, seal INTEGER NOT NULL
);
CREATE TABLE extents (
    recording TEXT PRIMARY KEY, first_packet TEXT NOT NULL, bytes INTEGER NOT NULL, content TEXT NOT NULL,
    seal INTEGER NOT NULL
);
CREATE INDEX extents_by_first_packet ON extents (first_packet);
CREATE TABLE cameras (source TEXT PRIMARY KEY, camera TEXT NOT NULL);
CREATE TABLE undated (
    watch TEXT PRIMARY KEY, source INTEGER NOT NULL, dated REAL NOT NULL, boot TEXT NOT NULL, uptime REAL NOT NULL,
    pieces TEXT NOT NULL, seal INTEGER NOT NULL
);
CREATE TABLE learned (source TEXT PRIMARY KEY, state BLOB, seal INTEGER NOT NULL);
CREATE TABLE epochs (first INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE TABLE erasures (revision INTEGER PRIMARY KEY, camera TEXT, details TEXT NOT NULL, seal INTEGER NOT NULL);
CREATE TABLE purges (
    device TEXT NOT NULL, id TEXT NOT NULL, source TEXT, before REAL NOT NULL, pending INTEGER, seal INTEGER NOT NULL,
    PRIMARY KEY (device, id)
);
CREATE TABLE purged_footage (footage TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL, revision INTEGER NOT NULL);
CREATE INDEX purged_footage_by_name ON purged_footage (footage);
CREATE TABLE received (epoch TEXT PRIMARY KEY, store TEXT NOT NULL, revision INTEGER NOT NULL);
CREATE INDEX received_by_store ON received (store);
CREATE TABLE devices (
    name TEXT PRIMARY KEY, store TEXT NOT NULL, epoch TEXT NOT NULL, revision INTEGER NOT NULL, successor TEXT
);
CREATE TABLE clock (readings TEXT NOT NULL, seal INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, revision INTEGER NOT NULL)
"""


def create_tables(connection: sqlite3.Connection) -> None:
    """Within the caller's transaction. The tables that format 1 has in the same form may be there already."""
    for statement in _TABLES.split(";"):
        connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")
