"""Footage counts once, however often and by whomever it is watched."""

import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest
from scripted import DAY, DOOR, NINE, Computer, Passer, Play, home, passers, seconds_watched, totals, watch  # noqa: F401
from visitors import full_disk, on_disk

from edgeage import EdgeAgeError, Store
from edgeage.results import Span
from edgeage.store import live, recorder
from edgeage.visits.config import StreamConfig
from edgeage.visits.sink import Ending

PEOPLE = passers(1, 200)  # twenty, each for 6 s in every 10
HOUR = timedelta(hours=1)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "visits.db") as opened:
        yield opened


@pytest.fixture
def eager(monkeypatch):
    """Scripted time runs far faster than the recorder's timers."""
    monkeypatch.setattr(recorder, "_HEARTBEAT_SECONDS", 0)
    monkeypatch.setattr(recorder, "_RETRY_SECONDS", 0)


def test_a_growing_or_remuxed_file_counts_once(store):
    for last, people in ((45, 5), (123, 13), (200, 20), (200, 20)):
        watch(store, PEOPLE, 0, last, lag=last / 1000)
        assert len(store) == people
        assert seconds_watched(store) == last
    assert totals(store) == (20, 20)


@pytest.mark.parametrize("clip", [(50, 100), (53, 103), (55, 106), (52, 55)])
@pytest.mark.parametrize("clip_first", [False, True])
def test_a_clip_replaces_its_own_span_and_cuts_nobody_in_two(store, clip, clip_first):
    for first, last in [clip, (0, 200)] if clip_first else [(0, 200), clip]:
        watch(store, PEOPLE, first, last)
    assert totals(store) == (20, 20)
    assert sorted(visit.end - visit.start for visit in store) == [6] * 20
    assert seconds_watched(store) == 200


def test_overlapping_files_join_the_visit_that_both_saw_a_part_of(store):
    people = [Passer(40, 80)]
    watch(store, people, 0, 70)
    watch(store, people, 65, 100)
    (visit,) = store
    assert (visit.started_at, visit.end - visit.start) == (NINE + timedelta(seconds=40), 40)
    assert totals(store) == (1, 1)


def test_a_new_watch_replaces_what_was_found_and_nothing_else(store):
    watch(store, PEOPLE, 0, 200)
    watch(store, PEOPLE, 0, 200, camera="other", name="door")
    watch(store, [], 50, 100)
    assert totals(store) == (35, 35)


def test_ids_that_begin_with_the_same_file_do_not_overwrite_later_files(store):
    watch(store, PEOPLE, 0, 200, files=[("a", 0), ("b", 50)])
    watch(store, [*PEOPLE[:5], Passer(44, 47)], 0, 49, files=[("a", 0)])
    assert totals(store) == (21, 21)


@pytest.mark.parametrize("origin", [NINE, None])
@pytest.mark.parametrize("content", ["same", "other"])
@pytest.mark.parametrize("killed", [False, True])
def test_an_interrupted_watch_spoils_no_earlier_one(store, origin, content, killed):
    watch(store, PEOPLE, 0, 200, "same", origin=origin)
    before = list(store)
    play = Play(store, PEOPLE[::2], files=[(content if origin else "same", 0)], origin=origin).to(103)
    if not killed:
        play.close(Ending.INTERRUPTED)
    assert list(store) == before


@pytest.mark.parametrize("origin", [NINE, None])
def test_a_second_interrupted_watch_that_gets_further_is_kept(store, origin):
    for last, people in ((50, 5), (100, 10), (30, 10)):
        watch(store, PEOPLE, 0, last, "same", Ending.INTERRUPTED, origin=origin)
        assert totals(store) == (people, people)


@pytest.mark.parametrize("files", [[("same", 0)], None], ids=["file", "live"])
@pytest.mark.parametrize("stride", [1, 7, 13])
def test_two_programs_on_one_camera_count_once(store, tmp_path, eager, files, stride):
    with Store(tmp_path / "visits.db") as other:
        plays = [Play(store, PEOPLE, files=files), Play(other, PEOPLE, files=files, lag=0.3)]
        for t in range(0, 200, stride):
            for play in plays:
                play.to(t)
            plays.reverse()
            assert len(store) <= t // 10 + 1
        for play in plays:
            play.to(200).close()
    assert totals(store) == (20, 20)
    assert seconds_watched(store) == 200


@pytest.mark.parametrize("killed_at", [63, 66, 68, 70])
def test_a_second_live_program_takes_over_from_one_that_is_killed(store, eager, killed_at):
    first = Play(store, PEOPLE).to(22)
    second = Play(store, PEOPLE, 23, lag=0.2)
    for t in range(23, 201):
        first.to(min(t, killed_at))
        second.to(t)
    assert totals(store) == (20, 20)
    assert seconds_watched(store) == pytest.approx(200, abs=1)


def test_a_recording_replaces_what_was_watched_live(store):
    Play(store, PEOPLE).to(200).close()
    watch(store, PEOPLE, 53, 150)
    assert totals(store) == (20, 20)


def test_a_clock_that_starts_behind_takes_nothing_for_a_repeat(store):
    Play(store, PEOPLE).to(200).close()
    Play(store, PEOPLE).to(100).close()
    assert totals(store) == (30, 30)


def test_the_same_content_moves_to_its_new_name_and_time(store):
    watch(store, PEOPLE, 0, 200, "same")
    watch(store, PEOPLE, 0, 200, "same", camera="hall", origin=NINE + HOUR)
    assert {(visit.source, visit.started_at.hour) for visit in store} == {("hall", 10)}
    assert [(row.key.hour, row.counts.total) for row in store.count("hour", tz="UTC")] == [(10, 20)]


def test_settings_are_recalled_and_a_time_is_never_lost(store):
    given = {"start_time": NINE, "zones": {"till": [0, 0, 50, 50]}, "min_person": 80, "tz": "Europe/Paris"}
    watch(store, PEOPLE, 0, 50, "given", **given)
    recalled = Play(store, [], files=[("given", 0)]).recalled
    assert StreamConfig(**recalled) == StreamConfig(name="door", lines=DOOR, **given)

    watch(store, PEOPLE, 100, 150, "dated by its name")
    assert "start_time" not in watch(store, PEOPLE, 100, 150, "dated by its name", origin=None).recalled
    assert [(row.key, row.counts.total) for row in store.count("hour", tz="UTC")] == [(NINE, 10)]


def test_a_line_goes_only_when_a_watch_was_told_of_it(store):
    watch(store, PEOPLE, 0, 100, "first")
    for content in ("remuxed and longer", "remuxed and longer"):
        watch(store, PEOPLE, 0, 200, content, lines=None)
        assert totals(store) == (20, 10)
        assert (seconds_watched(store), seconds_watched(store, line="door")) == (200, 100)
    watch(store, PEOPLE, 0, 200, "again")
    watch(store, PEOPLE, 0, 200, "again", lines={})
    assert totals(store) == (20, 0)


def test_a_killed_watch_keeps_the_crossings_made(store):
    play = Play(store, [Passer(1, 41)]).to(25)
    assert totals(store) == (1, 1)
    play.to(50)
    assert [(visit.end, len(visit.crossings)) for visit in store] == [(41, 1)]


@pytest.mark.parametrize("files", [[("a", 0)], None], ids=["file", "live"])
def test_bad_frames_and_blind_lines_are_unwatched(store, eager, files):
    play = Play(store, [], files=files, lines=DOOR | {"top": [[0, 5], [640, 5]]}).to(100)
    play.to(120, unwatched_since=60).to(150).to(200, blind_lines=frozenset({"top"})).close()
    assert seconds_watched(store) == seconds_watched(store, line="door") == 60 + 79
    assert seconds_watched(store, line="top") == 60 + 30


def test_visits_from_frames_that_were_never_good_are_shown_as_unwatched(store):
    Play(store, PEOPLE, files=[("a", 0)]).to(50, unwatched_since=0).close()
    assert [(row.watched, row.counts.total) for row in store.count("hour")] == [(0, 5)]


def test_coverage_is_that_of_the_cameras_with_the_line(store):
    Play(store, PEOPLE, camera="entrance").to(200).close()
    for name in ("aisle", "till"):
        Play(store, [], camera=name, lines=None, origin=NINE + HOUR).to(360).close()
    later = {"since": NINE + HOUR, "until": NINE + 2 * HOUR}
    assert [(row.watched, row.counts) for row in store.count("hour", line="door", **later)] == [(0, None)]
    assert [row.watched for row in store.count("line", **later)] == [0, 0]
    assert store.count("hour", **later)[0].watched == pytest.approx(0.2 / 3)
    assert [row.key for row in store.count("source", line="door")] == ["entrance"]
    with pytest.raises(EdgeAgeError, match="'aisle' has no line 'door'"):
        store.count(source="aisle", line="door")


def test_a_camera_that_never_connected_stays_unwatched_under_retention(store, tmp_path):
    recorder.Recorder(store).announce("yard", StreamConfig(lines=DOOR))
    store.purge(datetime.now(timezone.utc) + HOUR)
    with Store(tmp_path / "visits.db", retention_days=1e-9) as again:
        assert [(row.key, row.watched) for row in again.count("source")] == [("yard", 0)]
        assert again.count("hour", source="yard", since=NINE, until=NINE + HOUR)[0].counts is None


def test_erasing_does_not_bring_back_a_camera_that_was_removed(store):
    Play(store, [], camera="yard").to(100).close()
    store.add([], [Span("removed", "yard", NINE + HOUR, NINE + HOUR, live=False)])
    Play(store, [], origin=NINE + 3 * HOUR).to(360).close()
    store.purge(NINE + 2 * HOUR)
    assert seconds_watched(store) == 360


@pytest.mark.parametrize("wrong", [datetime(1970, 1, 1, tzinfo=timezone.utc), NINE - 50 * HOUR, NINE + 9000 * HOUR])
def test_a_clock_that_is_set_later_dates_what_came_before(store, wrong):
    play = Play(store, PEOPLE, origin=wrong).to(103)
    assert all(visit.started_at is None or visit.started_at.year > 2020 for visit in store)
    play.origin = NINE
    play.to(200).close()
    assert sorted((visit.started_at - NINE).total_seconds() for visit in store) == [one.start for one in PEOPLE]
    assert [(row.key, row.counts.total) for row in store.count("hour", tz="UTC")] == [(NINE, 20)]
    assert seconds_watched(store) == 200


EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@pytest.mark.parametrize("ending", ["closed", "killed", "goes on"])
def test_a_clock_that_is_set_after_the_watch_dates_its_visits(store, tmp_path, monkeypatch, eager, ending):
    computer = Computer(monkeypatch, 0)
    play = Play(store, PEOPLE, origin=EPOCH).to(200)
    if ending == "closed":
        play.close()
    computer.run(500)
    computer.wall = NINE.timestamp() + 500
    Store(tmp_path / "visits.db").close()
    if ending == "goes on":
        play.origin = NINE
        play.close()
    assert sorted((visit.started_at - NINE).total_seconds() for visit in store) == [one.start for one in PEOPLE]
    assert (totals(store, since=NINE), seconds_watched(store, line="door")) == ((20, 20), 200)


def test_visits_of_a_boot_whose_clock_was_never_set_keep_no_time_and_expire(tmp_path, monkeypatch):
    computer = Computer(monkeypatch, 0)
    with Store(tmp_path / "v.db") as store:
        Play(store, PEOPLE, origin=EPOCH).to(200).close()
    computer.reboot(NINE.timestamp())
    for remaining in (20, 0):
        with Store(tmp_path / "v.db", retention_days=1) as store:
            assert [visit.started_at for visit in store] == [None] * remaining
        computer.run(2 * DAY)


def test_visits_that_were_dated_late_survive_a_clock_that_is_a_year_ahead(tmp_path, monkeypatch):
    computer = Computer(monkeypatch, 0)
    with Store(tmp_path / "v.db") as store:
        Play(store, PEOPLE, origin=EPOCH).to(200).close()
    computer.wall = NINE.timestamp()
    Store(tmp_path / "v.db").close()
    computer.wall += 365 * DAY
    with Store(tmp_path / "v.db", retention_days=30) as store:
        assert len(store) == 20


def test_a_clock_that_falls_back_to_1970_is_not_followed(store):
    play = Play(store, PEOPLE).to(100)
    play.origin = EPOCH
    play.to(200).close()
    assert [(row.key, row.counts.total) for row in store.count("hour", tz="UTC")] == [(NINE, 20)]


def test_a_sleep_is_no_wrong_clock(store, monkeypatch):
    play = Play(store, PEOPLE).to(100)
    slept = live._seconds_slept() + 3600
    monkeypatch.setattr(live, "_seconds_slept", lambda: slept)
    play.origin += HOUR
    play.to(200).close()
    assert [row.counts.total for row in store.count("hour", tz="UTC")] == [10, 10]


def test_a_live_camera_rides_out_a_full_disk(store, eager):
    people = passers(1, 200, every=2)
    play = Play(store, people).to(5)
    with full_disk(store):
        play.to(150)
        assert "disk is full" in play.recorder.problem
        assert "disk is full" in store.problem
    play.to(210)
    assert play.recorder.problem is store.problem is None
    assert totals(store) == (100, 100)
    assert seconds_watched(store) == 210


def test_a_camera_waits_for_no_other_program_and_holds_only_so_much(store, tmp_path, eager, monkeypatch):
    monkeypatch.setattr(live, "MAX_HELD", 5)
    monkeypatch.setattr(recorder, "_BUSY_SECONDS", 0)
    play = Play(store, PEOPLE).to(50)
    with closing(sqlite3.connect(tmp_path / "visits.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        began = time.monotonic()
        play.to(150)
        assert time.monotonic() - began < 30
        assert "5 visits are lost" in play.recorder.problem
    play.to(200).close()
    assert len(store) == 15
    assert seconds_watched(store) == 200 - (97 - 50)  # up to the last lost visit, the time is unwatched


@pytest.mark.parametrize("origin", [NINE, None])
def test_purged_footage_is_not_brought_back_by_a_restart(store, origin, caplog):
    watch(store, PEOPLE, 0, 100, "a", origin=origin)
    assert store.purge(source="door") == 10
    watch(store, PEOPLE, 0, 100, "a", origin=origin)
    assert (len(store), seconds_watched(store)) == (0, 0)
    assert "10 visits of door are not stored" in caplog.text
    watch(store, PEOPLE, 0, 200, "grown", origin=origin)
    assert len(store) == (10 if origin else 20)


@pytest.mark.parametrize("last", ["a", "remuxed"])
def test_a_purge_keeps_out_only_the_part_of_a_recording_that_it_covered(store, last):
    watch(store, PEOPLE, 0, 200, "a")
    watch(store, PEOPLE, 0, 200, last)
    store.purge(NINE + timedelta(seconds=50))
    watch(store, PEOPLE, 0, 200, "a", camera="renamed")
    assert totals(store, source="renamed") == (15, 15)


def test_a_live_camera_goes_on_after_a_purge(store):
    play = Play(store, PEOPLE).to(105)
    assert store.purge(source="door") == 11
    play.to(200).close()
    assert totals(store) == (9, 9)
    assert seconds_watched(store) == 95


def test_folders_stay_out_of_the_store_and_go_with_a_purge(store, tmp_path, home):  # noqa: F811
    watch(store, PEOPLE, 0, 100)
    assert all(visit.file.startswith("/jane/Ward 3/") for visit in store)
    assert b"Ward 3" not in on_disk(tmp_path)
    (link,) = (path for path in home.rglob("*") if path.is_file())
    assert (link.stat().st_mode & 0o077, link.parent.stat().st_mode & 0o077) == (0, 0)
    store.purge(source="door")
    assert on_disk(home) == b""
