"""What a store withstands: old formats, kills, damage, readers, full disks and wrong clocks."""

import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from filming import passing, write_video
from scripted import DAY, NINE, Computer, Passer, Play, home, seconds_watched, sync, totals  # noqa: F401
from visitors import START, on_disk, visitors

from edgeage import EdgeAgeError, Store
from edgeage.cli import main
from edgeage.media.sources import fingerprint
from edgeage.results import Span
from edgeage.store import clock, pages, purging, retention
from edgeage.store.replication import Outbox

VISITS = visitors(300)
TESTS = Path(__file__).parent
RECORDING = "0123456789abcdef" * 2
FORMAT_1 = """
PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA application_id = 0x45414745; PRAGMA user_version = 1;
CREATE TABLE visits (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, source INTEGER NOT NULL, kind INTEGER, start REAL NOT NULL,
    end REAL NOT NULL, started_at TEXT, dated REAL NOT NULL, details TEXT NOT NULL, revision INTEGER NOT NULL
);
CREATE INDEX visits_by_revision ON visits (revision);
CREATE TABLE spans (
    id TEXT PRIMARY KEY, source INTEGER NOT NULL, start REAL NOT NULL, end REAL NOT NULL, live INTEGER NOT NULL,
    revision INTEGER NOT NULL
);
CREATE INDEX spans_by_revision ON spans (revision);
CREATE TABLE names (number INTEGER PRIMARY KEY, role TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (role, name));
CREATE TABLE kinds (
    number INTEGER PRIMARY KEY, cue TEXT NOT NULL, model TEXT NOT NULL, synthetic INTEGER NOT NULL, usual BLOB NOT NULL,
    UNIQUE (cue, model, synthetic, usual)
);
CREATE TABLE age_pages (page INTEGER PRIMARY KEY, probs BLOB NOT NULL);
CREATE TABLE event_pages (page INTEGER PRIMARY KEY, first REAL, last REAL, events BLOB NOT NULL);
CREATE TABLE marks (name TEXT PRIMARY KEY, revision INTEGER NOT NULL);
INSERT INTO names VALUES (1, 'source', 'street'), (2, 'in', 'door'), (3, 'out', 'door');
INSERT INTO marks VALUES ('latest', 11), ('published', 11), ('identity', 77);
"""


def write_format_1(path, recording, unset_count=0):
    """Ten people in a recording of 100 s, who each go in at the door.

    With `unset_count` it is a camera, which saw so many of them before its clock was set.
    """
    file = None if unset_count else "/old/street.mp4"
    nine = NINE.timestamp()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(FORMAT_1)
        events = []
        for number in range(10):
            t = 10 * number + 1
            details = json.dumps([[["door", "in", t + 3]], {}, file, None])
            dated = t + (0 if number < unset_count else nine)
            started = datetime.fromtimestamp(dated, timezone.utc).isoformat()
            row = number, f"{recording}-{number + 1}", 1, -1, t, t + 6, started, dated, details, number + 1
            connection.execute("INSERT INTO visits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            events += [(dated, number, 1, -1, 0), (dated + 3, number, 1, -1, 2)]
        packed = np.array(events, pages.EVENT)
        times = packed["time"]
        connection.execute("INSERT INTO event_pages VALUES (0, ?, ?, ?)", (times.min(), times.max(), packed.tobytes()))
        connection.execute("INSERT INTO age_pages VALUES (0, ?)", (bytes(10 * 404),))
        spans = (0, 10 * unset_count), (nine + 10 * unset_count, nine + 100)
        for number, (start, end) in enumerate(spans):
            if start < end:
                row = f"{recording}-{number}", start, end, file is None
                connection.execute("INSERT INTO spans VALUES (?, 1, ?, ?, ?, 11)", row)
    return path


def test_a_migration_that_is_killed_leaves_format_1_or_all_of_format_2(tmp_path):
    original = write_format_1(tmp_path / "original.db", RECORDING)
    # One program forks a child per trial, which dies at its nth statement.
    script = """
import itertools, os, shutil, signal, sqlite3, sys
from edgeage import Store
connect = sqlite3.connect
for last in itertools.count(4, 9):
    path = shutil.copy(sys.argv[1], f"{sys.argv[2]}/trial {last}.db")
    if not os.fork():
        statements = itertools.count()
        def doomed(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.set_trace_callback(lambda _: next(statements) == last and os.kill(os.getpid(), signal.SIGKILL))
            return connection
        sqlite3.connect = doomed
        Store(path)
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""
    subprocess.run([sys.executable, "-c", script, original, tmp_path], check=True)
    formats = []
    for path in tmp_path.glob("trial *.db"):
        with closing(sqlite3.connect(path)) as connection:
            formats += connection.execute("PRAGMA user_version").fetchone()
        with Store(path) as store:
            store.verify()
            assert (totals(store), seconds_watched(store, line="door")) == ((10, 10), 100)
            assert {visit.file for visit in store} == {"/old/street.mp4"}
    assert formats.count(1) > 5
    assert 2 in formats


def test_a_migrated_recording_that_is_watched_again_loses_nothing(tmp_path):
    with Store(tmp_path / "centre.db") as centre:
        recording = Play(centre, [], files=[("street", 0)]).stream.id
        with Store(write_format_1(tmp_path / "v.db", recording)) as store:
            outbox = Outbox(store)
            assert outbox.store_id == f"{77:015x}"
            assert outbox.next_report().is_empty  # the upgrade alone sends nothing again
            people = [Passer(start, start + 6) for start in range(1, 90, 10)]  # it misses the last one
            for _ in range(2):
                play = Play(store, people, files=[("street", 0)], camera="street", origin=None, lines=None)
                assert play.recalled["name"] == "street"
                assert play.recalled.get("start_time", NINE) == NINE
                play.to(100).close()
                assert (totals(store, since=NINE), seconds_watched(store, line="door")) == ((10, 10), 100)
            sync(outbox, centre, "a")
        assert totals(centre) == (10, 10)


def test_a_migrated_file_with_a_time_in_its_name_counts_once(estimator, tmp_path):
    clip = write_video(tmp_path / "street_20260302_090000.mp4", passing())
    with Store(write_format_1(tmp_path / "v.db", fingerprint(clip))) as store:
        list(estimator.watch(clip, store=store, tz="UTC", lines={"door": ((320, 240), (320, 0))}))
        assert totals(store) == (1, 1)


@pytest.mark.parametrize("unset_count", [4, 10])
def test_format_1_visits_from_1970_get_their_time_or_none(tmp_path, unset_count):
    with Store(write_format_1(tmp_path / "v.db", RECORDING, unset_count)) as store:
        store.verify()
        rows = [(row.key, row.counts.total) for row in store.count("hour", line="door", tz="UTC")]
        times = [visit.started_at and (visit.started_at - NINE).total_seconds() for visit in store]
        if unset_count < 10:
            assert (rows, times, seconds_watched(store)) == ([(NINE, 10)], list(range(1, 100, 10)), 100)
        else:
            assert (rows, times) == ([(None, 10)], [None] * 10)


def test_retention_believes_a_weekend_between_an_old_stores_last_visit_and_its_upgrade(tmp_path, monkeypatch, caplog):
    Computer(monkeypatch, NINE.timestamp() + 2 * DAY)
    Store(write_format_1(tmp_path / "v.db", RECORDING), retention_days=90).close()
    assert not caplog.text


def test_a_new_store_is_private_and_an_empty_file_is_none(tmp_path):
    mask = os.umask(0o022)
    try:
        with Store(tmp_path / "v.db") as store:
            store.add(VISITS[0])
            modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    finally:
        os.umask(mask)
    assert modes == dict.fromkeys(["v.db", "v.db-wal", "v.db-shm", "v.db-reserve"], 0o600)
    (tmp_path / "empty.db").touch()
    result = CliRunner().invoke(main, ["count", "--db", str(tmp_path / "empty.db")])
    assert result.exit_code
    assert "is empty" in result.output
    assert (tmp_path / "empty.db").stat().st_size == 0


def answers(store):
    rows = store.count(("day", "line"), method="soft", tz="UTC") + store.count("zone", method="soft", since=START)
    return rows, store.names(), [match.item for match in store.search(30)], list(store)


@pytest.mark.parametrize("harm", ["zeroed block", "flipped bit"])
def test_damage_changes_no_answer_in_silence(tmp_path, harm):
    with Store(tmp_path / "sound.db") as store:
        store.add(VISITS[:130], [Span("watched", "hall", START, START + timedelta(days=2))])
        right = answers(store)
    sound = (tmp_path / "sound.db").read_bytes()
    used = np.flatnonzero(np.frombuffer(sound, np.uint8))
    rng = random.Random(0)
    noticed = 0
    for trial in range(int(os.environ.get("TRIALS", 50))):
        content = bytearray(sound)
        at = rng.choice(used[used >= 512])
        if harm == "flipped bit":
            content[at] ^= 1 << rng.randrange(8)
        else:
            content[at // 512 * 512 : at // 512 * 512 + 512] = bytes(512)
        path = tmp_path / f"{trial}.db"
        path.write_bytes(content)
        store = None
        try:
            with Store(path) as store:
                assert answers(store) == right
        except EdgeAgeError as error:
            assert "The store is damaged" in str(error)
            assert store is None or store.problem == str(error)
            noticed += 1
    assert noticed > 25


def test_verify_finds_damage_that_no_question_has_met(tmp_path):
    with Store(tmp_path / "v.db") as store:
        store.add(VISITS)
        store.verify()
        with closing(sqlite3.connect(tmp_path / "v.db")) as connection, connection:
            connection.execute("UPDATE visits SET end = end + 1 WHERE number = 7")
        assert store.problem is None
        with pytest.raises(EdgeAgeError, match="The store is damaged"):
            store.verify()
        assert "damaged" in store.problem


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """So many visits that SQLite has moved rows between pages, and left copies of some."""
    rng = random.Random(0)
    visits = [replace(visit, id=f"<{rng.getrandbits(128):032x}>", age=None) for visit in visitors(12_000)]
    path = tmp_path_factory.mktemp("crowded") / "v.db"
    with Store(path) as store:
        for first in range(0, len(visits), 500):
            store.add(visits[first : first + 500])
        store.add(rng.sample(visits, 1000))
    return path


def ids_in(content):
    return {found.decode() for found in re.findall(rb"<[0-9a-f]{32}>", content)}


@pytest.mark.parametrize("auto_vacuum", [False, True])
def test_nothing_of_a_large_purge_stays_on_the_disk(crowded, tmp_path, auto_vacuum):
    path = shutil.copy(crowded, tmp_path)
    if auto_vacuum:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    with Store(path) as store:
        store.purge(source="hall")
        store.purge(START + timedelta(days=1))
        content = on_disk(tmp_path)
        kept = {visit.id for visit in store}
        store.verify()
    assert 4000 < len(kept) < 5000
    assert ids_in(content) == kept
    assert b"hall" not in content


@pytest.mark.parametrize("by_camera", [False, True])
def test_nothing_that_retention_erases_stays_on_the_disk(crowded, tmp_path, monkeypatch, by_camera):
    computer = Computer(monkeypatch, (START + timedelta(days=4)).timestamp())
    monkeypatch.setattr(retention, "_CHECK_SECONDS", 1e-3)
    path = shutil.copy(crowded, tmp_path)
    with Store(path) as store, store.database.writing() as connection:
        clock.start(connection, computer.wall)
    with Store(path, retention_days=4) as store:
        computer.run(2 * DAY)
        time.sleep(1e-3)
        if by_camera:
            for _ in range(7):
                store.add([])
        else:
            store.expire()
        kept = {visit.id for visit in store}
    assert 5500 < len(kept) < 6500
    assert ids_in(on_disk(tmp_path)) == kept


def test_wiping_harms_nothing_that_another_program_writes_meanwhile(crowded, tmp_path):
    path = shutil.copy(crowded, tmp_path)
    script = """
import sys, time, edgeage, visitors
with edgeage.Store(sys.argv[1]) as store:
    print(flush=True)
    for visit in visitors.visitors(200):
        store.add(visit)
        time.sleep(0.005)
"""
    with Store(path) as store, subprocess.Popen([sys.executable, "-c", script, path], stdout=-1, cwd=TESTS) as writer:
        writer.stdout.readline()
        wipes = 0
        while writer.poll() is None:
            wipes += store.database.wipe()
        store.verify()
        assert (writer.returncode, len(store)) == (0, 12_200)
    assert wipes


def test_a_purge_after_the_program_has_copied_the_file_keeps_the_log_in_place(tmp_path, python):
    with Store(tmp_path / "v.db") as store:
        store.add(VISITS[:10])
        shutil.copy(tmp_path / "v.db", tmp_path / "copy.db")  # which costs this process its locks on it
        store.purge(source="hall")
        store.add(VISITS[10:20])
        assert python("import sys, edgeage; print(len(edgeage.Store(sys.argv[1])))", tmp_path / "v.db").stdout == "15\n"


def test_a_purge_beside_a_reader_says_so_and_holds_up_no_writer(tmp_path, monkeypatch):
    with Store(tmp_path / "v.db") as store, closing(sqlite3.connect(tmp_path / "v.db")) as reader:
        store.add([replace(visit, id=f"{visit.source} secret {visit.id}") for visit in VISITS])
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM visits").fetchone()
        turns = []

        def write_meanwhile(_):
            with closing(sqlite3.connect(tmp_path / "v.db", timeout=0)) as camera:
                turns.append(camera.execute("BEGIN IMMEDIATE"))

        with monkeypatch.context() as patch, pytest.raises(EdgeAgeError, match=r"150 visits .* not yet from the disk"):
            patch.setattr(time, "sleep", write_meanwhile)
            patch.setattr(purging, "_SCRUB_SECONDS", 1)
            store.purge(source="hall")
        assert turns
        assert len(store) == 150
        reader.rollback()
        assert store.purge(source="hall") == 0
        assert b"hall secret" not in on_disk(tmp_path)


def test_a_purge_that_was_cut_short_is_finished_by_the_next_program(tmp_path, monkeypatch):
    with Store(tmp_path / "v.db") as store, monkeypatch.context() as patch:
        store.add(VISITS)
        patch.setattr(purging, "_VISITS_AT_ONCE", 50)
        patch.setattr(time, "sleep", sys.exit)
        with pytest.raises(SystemExit):
            store.purge(source="hall")
        assert len(store) == 250
    with Store(tmp_path / "v.db") as store:
        assert (len(store), store.names()["sources"]) == (150, ["shop"])


@pytest.mark.parametrize("reopened", [False, True])
def test_a_purge_works_on_a_full_disk(crowded, tmp_path, reopened):
    script = """
import contextlib, pathlib, re, shutil, sys, edgeage, visitors
folder, original, reopened = sys.argv[1:]
path = shutil.copy(original, folder)
store = edgeage.Store(path)
store.expire()
if reopened == "True":
    store.close()
with contextlib.suppress(OSError), open(f"{folder}/ballast", "wb", buffering=0) as ballast:
    while True:
        ballast.write(bytes(4096))
if reopened == "True":
    store = edgeage.Store(path)
with contextlib.suppress(edgeage.EdgeAgeError):  # as a camera would, it uses up any room that it finds
    for visit in store.changes(0, 500).visits:
        store.add(visit)
erased = store.purge(source="hall")
content = visitors.on_disk(pathlib.Path(folder))
print(erased, len(store), len(set(re.findall(rb"<[0-9a-f]{32}>", content))), b"hall" in content)
"""
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs -o size=24m none "$0" && exec "$@"']
    if not shutil.which("unshare") or subprocess.run([*mount, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    command = [*mount, tmp_path, sys.executable, "-c", script, tmp_path, crowded, str(reopened)]
    assert subprocess.run(command, stdout=-1, text=True, check=True, cwd=TESTS).stdout == "6000 6000 6000 False\n"


@pytest.fixture
def month(tmp_path, monkeypatch):
    """A computer, and a function that opens its store of 30 daily visits with 30 days' retention, and counts them."""
    computer = Computer(monkeypatch, NINE.timestamp())
    with Store(tmp_path / "v.db") as store:
        store.add([replace(VISITS[day], started_at=NINE - timedelta(days=day + 0.5)) for day in range(30)])

    def remaining():
        with Store(tmp_path / "v.db", retention_days=30) as store:
            return len(store)

    return computer, remaining


@pytest.mark.parametrize("reboots", [False, True])
def test_a_clock_jump_alone_erases_nothing(month, reboots):
    computer, remaining = month
    for jump in (365 * DAY, -365 * DAY, -NINE.timestamp(), NINE.timestamp(), 10 * DAY):
        if reboots:
            computer.reboot(jump)
        else:
            computer.wall += jump
        assert remaining() == remaining() == 30


def test_retention_follows_time_that_has_passed(month):
    computer, remaining = month
    computer.run(10 * DAY)
    assert remaining() == 20
    computer.reboot(2 * DAY)  # a weekend without power
    assert remaining() == 18
    computer.reboot(365 * DAY)
    assert remaining() == 18
    computer.run(5 * DAY)
    assert remaining() == 13
    computer.run(26 * DAY)
    assert remaining() == 0


def test_a_visit_stored_before_the_clock_was_set_is_not_taken_for_old(month, tmp_path):
    computer, remaining = month
    computer.reboot(-NINE.timestamp())
    with Store(tmp_path / "v.db") as store:
        store.add(replace(VISITS[40], started_at=None))
    computer.wall = NINE.timestamp()
    assert remaining() == 31
