"""Recordings as recorders write them: known by camera and time, and watched across the cuts."""

import json
import os
import shutil
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import av
import numpy as np
import pytest
from click.testing import CliRunner
from filming import BLANK, bust, passing, showing, write_video

from edgeage import EdgeAgeError, Store
from edgeage.cli import main
from edgeage.media.dating import read_name
from edgeage.media.footage import find_footage
from edgeage.media.series import Series
from edgeage.media.sources import parse_source
from edgeage.media.video import open_video
from edgeage.visits.pacer import Pacer

UTC = timezone.utc
NINE = datetime(2027, 1, 1, 9, tzinfo=UTC)
DOOR = {"door": ((320, 0), (320, 240))}
PETS = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def remux(source, target, shift=0, **metadata):
    with av.open(source) as reader, av.open(target, "w") as writer:
        writer.metadata.update(metadata)
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in reader.demux():
            if packet.size:
                ticks = round(shift / Fraction(packet.time_base.numerator, packet.time_base.denominator))
                packet.pts += ticks
                packet.dts += ticks
                packet.stream = stream
                writer.mux(packet)
    return target


@pytest.fixture(scope="module")
def frames():
    """Two people of 4 s each, from 1 s and from 9 s. Cuts every 3 s go through both."""
    return [BLANK] * 10 + passing(4) + [BLANK] * 40 + passing(4)[::-1] + [BLANK] * 20


def write_parts(folder, frames, name="door_20270101_0900{second:02}.mp4", seconds=3):
    folder.mkdir(exist_ok=True, parents=True)
    return [
        write_video(folder / name.format(second=start // 10, number=number), frames[start : start + 10 * seconds])
        for number, start in enumerate(range(0, len(frames), 10 * seconds), 8)
    ]


@pytest.fixture(scope="module")
def door(tmp_path_factory, frames):
    return write_parts(tmp_path_factory.mktemp("recorder") / "jane/Ward 3", frames)[0].parent


def summary(visits):
    return [(round(visit.start), round(visit.end), [way for _, way, _ in visit.crossings]) for visit in visits]


WHOLE = [(1, 5, ["out"]), (9, 13, ["in"])]


@pytest.mark.parametrize(
    ("name", "label", "started"),
    [
        ("door_20270101_090000.mp4", "door", "2027-01-01T09:00"),
        ("2027-01-01 09-00-00.mkv", "", "2027-01-01T09:00"),
        ("Front Door 2027-01-01T09.00.05Z.mp4", "Front Door", "2027-01-01T09:00:05+00:00"),
        ("door-20270101T090000+0100.ts", "door", "2027-01-01T09:00+01:00"),
        ("cam2_20270101_0930.avi", "cam2", "2027-01-01T09:30"),
        ("PXL_20270101_090000250.mp4", "PXL", "2027-01-01T09:00:00.250"),
        ("NVR_ch1_main_20270101090000_20270101100000.dav", "NVR_ch1_main", "2027-01-01T09:00"),
        ("20270101_090000_ch2.mp4", "ch2", "2027-01-01T09:00"),
        ("RecM01_20270101_090000_091500.mp4", "RecM01", "2027-01-01T09:00"),
        ("2027-01-01/001/dav/09/09.00.00-09.15.00[R][0@0][0].dav", "", "2027-01-01T09:00"),
        ("2027/01/01/door_090000.mp4", "door", "2027-01-01T09:00"),
        ("door-1798794000.mp4", "door", "2027-01-01T09:00+00:00"),
        ("Recording 2027-01-01 at 2.05.00\u202fPM.mov", "Recording", "2027-01-01T14:05"),
        ("door_2027-01-01_12-05-00_am.mp4", "door", "2027-01-01T00:05"),
        ("20270101_090000_amsterdam.mp4", "amsterdam", "2027-01-01T09:00"),
        ("door_2027-1-3_9-05-00.mp4", "door", "2027-01-03T09:05"),
        ("door-20270101T090000-0500.mp4", "door", "2027-01-01T09:00-05:00"),
        ("door 2027-01-01 09:00:00 -03:30.mp4", "door", "2027-01-01T09:00-03:30"),
        ("door-2027-01-01T09-00-00+01-00.mp4", "door", "2027-01-01T09:00+01:00"),
        ("door_2027-01-01T09:00:00.123456Z.mp4", "door", "2027-01-01T09:00:00.123456+00:00"),
        ("door_20270101T0900-0930.mp4", "door", "2027-01-01T09:00"),
        ("door_20270101T090000-093000.mp4", "door", "2027-01-01T09:00"),
        ("door_20270101_090000-0500.mp4", "door_0500", "2027-01-01T09:00"),
        ("door_01-02-2027_090000.mp4", "door_01-02-2027_090000", None),
        ("door_20271399_090000.mp4", "door_20271399_090000", None),
        ("holiday 2027-01-01.mp4", "holiday 2027-01-01", None),
    ],
)
def test_times_in_names(name, label, started):
    found = read_name(Path("/videos", name))
    assert (found.label, found.started) == (label, started and datetime.fromisoformat(started))


@pytest.mark.parametrize(
    ("names", "seconds", "is_dated"),
    [
        (["door_20270101_0900.mp4", "door_20270101_0901.mp4"], 90, True),
        (["door_20270101_0001.mp4", "door_20270101_0002.mp4"], 300, False),
    ],
)
def test_no_frame_is_lost_where_names_have_no_seconds(tmp_path, names, seconds, is_dated):
    for name in names:
        write_video(tmp_path / name, [BLANK[:16, :16]] * seconds, fps=1)
    (footage,) = find_footage(tmp_path, UTC, one_camera=False).cameras
    assert [frame.t for frame in Series(footage).frames()] == list(range(2 * seconds))
    assert bool(footage.clips[0].started) == is_dated


def test_a_list_of_chapters_that_all_have_the_first_ones_time(estimator, frames, tmp_path):
    parts = write_parts(tmp_path / "plain", frames)
    chapters = [remux(part, tmp_path / f"GH{n}01.mp4", creation_time=NINE.isoformat()) for n, part in enumerate(parts)]
    visits = list(estimator.watch(chapters, lines=DOOR))
    assert summary(visits) == WHOLE and abs(visits[1].started_at - NINE - timedelta(seconds=9)).total_seconds() < 0.3


def test_a_name_from_files_and_the_same_name_given_are_one_camera(estimator, tmp_path):
    def watched(path, frames, **settings):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        list(estimator.watch(write_video(tmp_path / path, frames), store=store, tz="UTC", **settings))
        return len(store)

    with Store(tmp_path / "v.db") as store:
        assert watched("shop/door_20270101_090000.mp4", passing()) == 1
        assert watched("export.mkv", passing(), name="door", start_time=NINE) == 1
        assert watched("shop/door_20270101_090000.mp4", passing()) == 1
        assert watched("shop/door_20270101_090000 (1).mp4", passing()) == 1
        assert watched("another shop/door_20270101_090000.mp4", passing()[::-1]) == 2


def test_one_start_time_for_several_cameras_is_refused(estimator, tmp_path):
    cameras(tmp_path, "door_20270101_090000.mp4", "till_20270101_090000.mp4")
    with pytest.raises(EdgeAgeError, match="several cameras' videos one time"):
        estimator.watch(tmp_path, start_time=NINE)


def test_a_folder_is_watched_as_the_whole_file_and_dated_from_its_names(estimator, door):
    visits = list(estimator.watch(door, lines=DOOR, tz="Europe/Paris"))
    assert summary(visits) == WHOLE and {visit.source for visit in visits} == {"door"}
    assert abs(visits[1].started_at - datetime(2027, 1, 1, 8, 0, 9, tzinfo=UTC)) < timedelta(seconds=0.3)


def test_pets_in_files_of_ten_seconds(estimator, tmp_path):
    if not PETS.exists():
        pytest.skip("needs Debian's opencv-doc")
    video = open_video(parse_source(PETS))
    pixels = [frame.pixels() for _, frame in zip(range(300), video.frames(), strict=False)]
    video.close()
    for start in (0, 100, 200):
        name = f"door_20270101_0900{start // 10:02}.avi"
        write_video(tmp_path / name, pixels[start : start + 100], codec="rawvideo", pixels="bgr24")
    tracker = estimator.tracker()
    for number, frame in enumerate(pixels):
        tracker.update(frame, number / 10)
    assert summary(estimator.watch(tmp_path, fps=10)) == summary(tracker.close())


def test_files_are_dated_from_their_metadata(estimator, frames, tmp_path):
    (tmp_path / "card").mkdir()
    for number, part in enumerate(write_parts(tmp_path / "plain", frames)):
        created = (NINE + timedelta(seconds=3 * number)).strftime("%Y-%m-%dT%H:%M:%S.000000Z")
        remux(part, tmp_path / f"card/clip{9 - number}.mp4", creation_time=created)
    visits = list(estimator.watch(tmp_path / "card", lines=DOOR))
    assert summary(visits) == WHOLE and abs(visits[0].started_at - NINE - timedelta(seconds=1)).total_seconds() < 0.3


def test_undated_files_follow_each_other_when_they_are_said_to_be_one_camera(estimator, frames, tmp_path):
    parts = write_parts(tmp_path, frames, "part{number}.mp4")
    assert summary(estimator.watch(parts, lines=DOOR)) == WHOLE
    assert summary(estimator.watch(tmp_path, lines=DOOR, name="door")) == WHOLE
    assert {visit.source for visit in estimator.watch(tmp_path)} == {
        "part8.mp4",
        "part9.mp4",
        "part11.mp4",
        "part12.mp4",
    }


def cameras(folder, *names, seconds=1):
    """The files that are found under each camera's name."""
    clip = write_video(folder / ".clip.mp4", [BLANK] * 10 * seconds)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, folder / name)
    found = find_footage(folder, UTC, one_camera=False).cameras
    assert len({footage.name for footage in found}) == len({footage.camera for footage in found}) == len(found)
    return sorted(
        [names.index(str(Path(clip.source.address).relative_to(folder))) for clip in one.clips] for one in found
    )


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["door_20270101_090000.mp4", "till_20270101_090000.mp4", "door_20270101_090001.mp4"], [[0, 2], [1]]),
        (["ch1_20270101_090000.mp4", "ch2_20270101_100000.mp4"], [[0], [1]]),
        (["20270101_090000_101.mp4", "20270101_090000_201.mp4"], [[0], [1]]),
        (["door_20270101_090000_0001.mp4", "door_20270101_090001_0002.mp4"], [[0, 1]]),
        (["a/20270101_090000.mp4", "b/20270101_090001.mp4"], [[0], [1]]),
        (["a/door_20270101_090000.mp4", "b/door_20270101_090000.mp4"], [[0], [1]]),
        (["2027-01-01/23/235959.mp4", "2027-01-02/00/000000.mp4"], [[0, 1]]),
        (["2027-01-01/01/090000.mp4", "2027-01-01/02/090000.mp4"], [[0], [1]]),
    ],
)
def test_cameras_in_one_folder_stay_apart(tmp_path, names, expected):
    assert cameras(tmp_path, *names) == expected


def test_two_cameras_of_one_time_are_both_kept_and_each_only_once(door, tmp_path):
    folder = shutil.copytree(door, tmp_path / "both")
    for part in door.iterdir():
        shutil.copy(part, folder / part.name.replace("door", "till"))
    for sources in ([folder], sorted(folder.iterdir())):
        run("watch", *sources, "--db", tmp_path / "v.db", "--tz", "UTC")
        with Store(tmp_path / "v.db") as store:
            assert {row.key: row.counts.total for row in store.count("source")} == {"door": 2, "till": 2}


def totals(db, **filters):
    with Store(db) as store:
        return {row.key: row.counts.total for row in store.count("source", **filters)}


def test_a_file_that_grows_or_is_remuxed_counts_once(frames, tmp_path):
    known = "--name", "door", "--start-time", "2027-01-01T09:00Z", "--db", tmp_path / "v.db"
    for length, visits in ((30, 1), (110, 2), (150, 2)):
        run("watch", write_video(tmp_path / "growing.ts", frames[:length]), *known)
        assert totals(tmp_path / "v.db") == {"door": visits}
    run("watch", remux(tmp_path / "growing.ts", tmp_path / "copy.mkv"), *known)
    assert totals(tmp_path / "v.db") == {"door": 2}


def write_growing(path, frames, lengths):
    """Yields whenever it has so many frames, as a recorder does that is still writing; and when it is finished."""
    options = {"movflags": "frag_keyframe+empty_moov"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", options={"flush_packets": "1", **options}) as container:
        stream = container.add_stream("libx264", 10, {"g": "10", "tune": "zerolatency"}, width=640, height=240)
        for number, frame in enumerate(frames):
            if number in lengths:
                yield
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())
    yield


@pytest.mark.parametrize("suffix", [".ts", ".mkv", ".mp4"])
def test_an_undated_file_that_grows_counts_once_and_keeps_its_settings(estimator, frames, tmp_path, suffix):
    path = tmp_path / f"growing{suffix}"
    settings = {"name": "door", "lines": DOOR}
    with Store(tmp_path / "v.db") as store:
        for visits, _ in zip((1, 2, 2), write_growing(path, frames, (71, 125)), strict=True):
            with suppress(EdgeAgeError):  # it is cut short
                list(estimator.watch(path, store=store, **settings))
            settings = {}
            assert [visit.source for visit in store] == ["door"] * visits
        assert summary(store) == WHOLE


def test_what_was_purged_does_not_come_back_in_a_file_that_has_grown(estimator, frames, tmp_path):
    path = tmp_path / "growing.ts"
    with Store(tmp_path / "v.db") as store:
        for turn, _ in enumerate(write_growing(path, frames, (71, 125))):
            with suppress(EdgeAgeError):
                list(estimator.watch(path, store=store, lines=DOOR))
            if turn == 0:
                assert store.purge(source="growing.ts") == 1
        assert summary(store) == WHOLE[1:]


def test_another_recording_in_the_same_file_is_no_longer_version(estimator, frames, tmp_path):
    with Store(tmp_path / "v.db") as store:
        for people in (frames[:70], frames[:10] + frames[80:]):  # both start with the same empty view
            path = write_video(tmp_path / "today.avi", people, codec="mjpeg", pixels="yuvj420p")
            list(estimator.watch(path, store=store))
        assert len(store) == 2


@pytest.mark.parametrize("dated_first", [False, True])
def test_a_file_that_gains_or_loses_the_time_in_its_name_counts_once(estimator, tmp_path, dated_first):
    dated = write_video(tmp_path / "door_20270101_090000.mp4", passing())
    plain = shutil.copy(dated, tmp_path / "clip.mp4")
    with Store(tmp_path / "v.db") as store:
        for path in (dated, plain) if dated_first else (plain, dated):
            list(estimator.watch(path, store=store, tz="UTC"))
        (visit,) = store
    assert abs(visit.started_at - NINE) < timedelta(seconds=0.3)


def test_a_folder_watched_again_without_its_settings_loses_nothing(door, tmp_path):
    db = tmp_path / "v.db"
    run("watch", door, "--db", db, "--name", "front", "--tz", "Asia/Tokyo", "--line", "door=320,0,320,240")
    with Store(db) as store:
        before = [(visit.started_at, visit.crossings) for visit in store]
    run("watch", door, "--db", db)
    with Store(db) as store:
        assert [(visit.started_at, visit.crossings) for visit in store] == before
    assert totals(db, line="door") == {"front": 2}

    run("watch", door, "--db", db, "--tz", "UTC")
    with Store(db) as store:
        assert [visit.started_at - started for visit, (started, _) in zip(store, before, strict=True)] == [
            timedelta(hours=9)
        ] * 2


def test_a_watch_with_a_misplaced_line_spoils_no_earlier_one(door, tmp_path):
    run("watch", door, "--db", tmp_path / "v.db")
    refusal = run("watch", door, "--db", tmp_path / "v.db", "--line", "far=900,0,900,240", status=1)
    assert "expected it within the frame" in refusal.output
    assert totals(tmp_path / "v.db") == {"door": 2}


def test_the_hour_that_comes_twice(tmp_path):
    names = ["20271031_021000.mp4", "20271031_025000.mp4", "20271031_021001.mp4", "20271031_025500.mp4"]
    for order, name in enumerate(names):
        os.utime(write_video(tmp_path / name, [BLANK]), (order, order))
    (footage,) = find_footage(tmp_path, ZoneInfo("Europe/Paris"), one_camera=False).cameras
    assert [f"{clip.started.astimezone(UTC):%H:%M}" for clip in footage.clips] == ["00:10", "00:50", "01:10", "01:55"]


def test_a_missing_file_is_unwatched_and_a_broken_one_costs_only_itself(estimator, door, tmp_path):
    folder = shutil.copytree(door, tmp_path / "copy")
    (folder / "door_20270101_090006.mp4").write_bytes(b"")
    visits = []
    with Store(tmp_path / "v.db") as store:
        with pytest.raises(EdgeAgeError, match=r"090006\.mp4 is empty"):
            visits.extend(estimator.watch(folder, store=store, tz="UTC", lines=DOOR))
        (row,) = store.count("hour", tz="UTC")
    assert summary(visits) == WHOLE and row.watched * 3600 == pytest.approx(12, abs=0.3)


def test_seconds_that_two_files_share_are_watched_once(estimator, frames, tmp_path):
    write_video(tmp_path / "door_20270101_090000.mp4", frames[:120])
    write_video(tmp_path / "door_20270101_090008.mp4", frames[80:])
    assert summary(estimator.watch(tmp_path, lines=DOOR)) == WHOLE


def test_a_sheet_is_cut_from_the_right_file(door, tmp_path):
    run("watch", door, "--db", tmp_path / "v.db")
    result = run("search", "--db", tmp_path / "v.db", "--age", "60+", "--sheet", tmp_path / "sheet.jpg")
    assert (tmp_path / "sheet.jpg").exists() and "no frame" not in result.output and "changed" not in result.output


def test_a_dav_file_is_read_and_a_pipe_is_skipped(tmp_path):
    write_video(tmp_path / "a.h264", passing()).rename(tmp_path / "a.DAV")
    os.mkfifo(tmp_path / "pipe.mp4")
    (line,) = run("watch", tmp_path, "--json").stdout.splitlines()
    assert json.loads(line)["source"] == "a.DAV"


def test_time_goes_on_when_a_streams_clock_falls(estimator, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", passing() + [BLANK] * 45)
    halves = remux(clip, tmp_path / "a.ts", shift=1000), remux(clip, tmp_path / "b.ts", shift=0.2)
    (tmp_path / "joined.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    assert [visit.start for visit in estimator.watch(tmp_path / "joined.ts")] == pytest.approx([0, 6.5], abs=0.3)


@pytest.mark.parametrize(("asked", "source"), [(25, 30), (10, 30), (20, 25), (7, 10), (30, 30), (50, 30)])
def test_the_rate_that_is_asked_for_is_tracked(asked, source):
    pacer = Pacer(asked)
    jitter = np.random.default_rng(0).uniform(-0.001, 0.001, 20 * source)
    taken = sum(pacer.takes(number / source + error) for number, error in enumerate(jitter))
    assert taken / 20 == pytest.approx(min(asked, source), abs=0.1)


@pytest.mark.parametrize("source", [0, "csi://0"])
def test_a_start_time_on_a_camera_is_refused(estimator, source):
    with pytest.raises(EdgeAgeError, match=r"is live.*start_time"):
        estimator.watch(source, start_time=NINE, retry=True)


@pytest.mark.parametrize("source", [[], ["rtsp://127.0.0.1/a"], [Path(__file__).parent]])
def test_a_list_holds_files(estimator, source):
    with pytest.raises(EdgeAgeError, match="expected one camera's files"):
        estimator.watch(source)


def test_names_hold_no_folder_and_no_token(door):
    (footage,) = find_footage(next(door.iterdir()), None, one_camera=False).cameras
    assert footage.name == "door" and "jane" not in footage.camera
    urls = [
        "rtsp://cam:554/SECRET/live",
        "http://cam/video?src=front",
        "http://cam/video?src=side",
        "http://cam?SECRET",
    ]
    names = {parse_source(url).name for url in urls}
    assert len(names) == len(urls) and all("cam" in name and "SECRET" not in name for name in names)
    assert parse_source("rtsp://a:old@cam/1").name == parse_source("rtsp://a:new@cam/1").name


def watched_seconds(estimator, path, tmp_path):
    with Store(tmp_path / "v.db") as store:
        watch = estimator.watch(path, store=store, start_time=NINE)
        list(watch)
        return watch.health.warnings, sum(row.watched * 3600 for row in store.count("hour", tz="UTC"))


def test_one_frame_a_second_says_so_and_is_unwatched(estimator, tmp_path):
    path = write_video(tmp_path / "slow.mp4", passing(2), fps=1)
    warnings, seconds = watched_seconds(estimator, path, tmp_path)
    assert list(warnings) == ["few_frames"] and seconds < 0.1


def test_two_frames_a_second_are_enough(estimator, tmp_path):
    warnings, seconds = watched_seconds(estimator, write_video(tmp_path / "slow.mp4", passing(2), fps=2), tmp_path)
    assert not warnings and seconds == pytest.approx(9.5, abs=0.1)


def test_a_frozen_picture_says_so_and_is_unwatched_from_when_it_froze(estimator, tmp_path):
    moving = [frame[::2, ::2] for frame in passing(2)]
    path = write_video(tmp_path / "frozen.avi", moving + moving[-1:] * 100, 5, "mjpeg", "yuvj420p")
    warnings, seconds = watched_seconds(estimator, path, tmp_path)
    assert list(warnings) == ["frozen"] and 3.5 < seconds < 6


def write_still_scene(path, noise, seconds, codec, options):
    """Nobody is in it. Without a sensor's `noise` it is frozen."""
    rng = np.random.default_rng(0)
    scene = bust()[100:164, 10:106].astype(np.float32)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 10, options, width=96, height=64)
        for _ in range(10 * seconds):
            pixels = (scene + rng.normal(0, noise, (64, 96, 1))).round().clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("noise", [0, 1.5])
@pytest.mark.parametrize(
    ("codec", "options", "seconds"),
    [
        ("libx264", {"g": "23", "tune": "zerolatency"}, 45),
        ("libx264", {"g": "23", "tune": "zerolatency", "b": "200k", "maxrate": "200k", "bufsize": "200k"}, 45),
        ("libx264", {"crf": "35"}, 80),  # a key frame each 25 s, and no change between two
        ("mpeg4", {"b": "100k"}, 30),
    ],
)
def test_a_frozen_picture_is_told_from_a_still_scene_through_compression(
    estimator, tmp_path, codec, options, seconds, noise
):
    path = write_still_scene(tmp_path / "still.mkv", noise, seconds, codec, options)
    warnings, watched = watched_seconds(estimator, path, tmp_path)
    if noise:
        assert not warnings and watched == pytest.approx(seconds, abs=0.2)
    else:
        assert list(warnings) == ["frozen"] and watched < 0.4 * seconds


def test_someone_in_view_shows_a_freeze_before_the_next_key_frame(estimator, tmp_path):
    moving = [frame[::2, ::2] for frame in passing(2)]
    path = write_video(tmp_path / "frozen.mp4", moving + moving[-1:] * 210)
    warnings, seconds = watched_seconds(estimator, path, tmp_path)
    assert list(warnings) == ["frozen"] and seconds < 8


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg4"])
@pytest.mark.parametrize("row", [2, 108])
def test_a_recorders_running_clock_does_not_hide_a_freeze(estimator, tmp_path, codec, row):
    moving = [frame[::2, ::2] for frame in passing(2)]
    frames = [frame.copy() for frame in moving + moving[-1:] * 240]
    for number, frame in enumerate(frames):
        frame[row : row + 9, 4:80] = 255 * np.random.default_rng(number // 10).integers(2, size=(9, 76, 1))
    warnings, seconds = watched_seconds(estimator, write_video(tmp_path / "frozen.mp4", frames, codec=codec), tmp_path)
    assert list(warnings) == ["frozen"] and seconds < 10


def test_a_freeze_in_mid_stride_shows_at_a_bit_rate_that_never_settles(estimator, tmp_path):
    moving = [frame[::2, ::2] for frame in passing(2)]
    path = tmp_path / "frozen.mkv"
    with av.open(path, "w") as container:
        options = {"g": "23", "tune": "zerolatency", "b": "40k", "maxrate": "40k", "bufsize": "40k"}
        stream = container.add_stream("libx264", 10, options, width=320, height=120)
        for frame in moving + moving[-1:] * 240:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "bgr24")))
        container.mux(stream.encode())
    warnings, seconds = watched_seconds(estimator, path, tmp_path)
    assert list(warnings) == ["frozen"] and seconds < 10


def test_someone_who_slows_down_and_stands_is_no_freeze(estimator, tmp_path):
    rng = np.random.default_rng(0)
    places = 300 - 240 * np.exp(-np.arange(240) / 8)
    frames = [showing((bust(), x))[::2, ::2] for x in places]
    frames = [(frame + rng.normal(0, 4, (120, 320, 1))).clip(0, 255).astype(np.uint8) for frame in frames]
    warnings, seconds = watched_seconds(estimator, write_video(tmp_path / "standing.mp4", frames), tmp_path)
    assert not warnings and seconds > 23


def test_a_line_that_nobody_can_cross_says_so_and_is_unwatched(estimator, tmp_path, caplog):
    path = write_video(tmp_path / "clip.mp4", passing())
    with Store(tmp_path / "v.db") as store:
        watch = estimator.watch(path, store=store, start_time=NINE, lines=DOOR | {"top": ((0, 10), (640, 10))})
        list(watch)
        watched = {line: store.count("hour", line=line)[0].watched for line in ("door", "top")}
    assert list(watch.health.warnings) == ["blind_line"] and "'top' lies along the top" in caplog.text
    assert watched["door"] > watched["top"] == 0


def test_the_command_line_says_so_too(python, tmp_path):
    path = write_video(tmp_path / "slow.mp4", passing(1), fps=1)
    child = python("from edgeage.cli import main; main()", "watch", path)
    assert "slow.mp4: Too few frames" in child.stderr


def test_what_a_native_library_prints_stays_out_of_the_results(python, tmp_path):
    script = """
        import os
        from edgeage.cli import main
        from edgeage.visits.pacer import Pacer
        takes = Pacer.takes
        Pacer.takes = lambda *arguments: os.write(1, b"Opening in BLOCKING MODE\\n") and takes(*arguments)
        main()
        """
    child = python(script, "watch", write_video(tmp_path / "clip.mp4", passing()), "--json")
    assert json.loads(child.stdout)["source"] == "clip.mp4" and "BLOCKING" in child.stderr
