import json
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from filming import BLANK, bust, passing, showing, write_video
from PIL import Image

from edgeage import EdgeAgeError, Store, Tracker
from edgeage.cli import main
from edgeage.media.sources import fingerprint, parse_source
from edgeage.media.video import frame_at, open_video
from edgeage.service.config import read_config

NINE = datetime(2027, 1, 31, 9, tzinfo=timezone.utc)
FORMATS = {
    "h264.mp4": {"movflags": "faststart"},
    "h265.mkv": {"codec": "libx265"},
    "raw.avi": {"codec": "rawvideo", "pixels": "bgr24"},
    "mjpeg.AVI": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "clip.gif": {"codec": "gif", "pixels": "rgb8"},
    "stream.ts": {},
}


@pytest.fixture(scope="module")
def two_visits():
    return passing() + [BLANK] * 40 + passing(image=bust("collins"))[::-1]


@pytest.fixture(scope="module")
def clip(tmp_path_factory, two_visits):
    return write_video(tmp_path_factory.mktemp("video") / "Sánchez 年: 1%d.mp4", two_visits)


def read(path):
    with closing(open_video(parse_source(path))) as video:
        return [(frame.t, frame.pixels()) for frame in video.frames()]


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_whole_and_cut_short(estimator, two_visits, tmp_path, name):
    path = write_video(tmp_path / name, two_visits, **FORMATS[name])
    first, second = estimator.watch(path, fps=10)
    assert [first.start, first.end, second.start, second.end] == pytest.approx([0, 1.9, 6, 7.9], abs=0.11)
    assert first.age.years > second.age.years > 20 and first.source == name
    path.write_bytes(path.read_bytes()[: int(0.9 * path.stat().st_size) | 1])
    visits = []
    with pytest.raises(EdgeAgeError, match=f"{name} .*cut short"):
        visits.extend(estimator.watch(path, fps=10))
    assert visits[0].end == first.end


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_display_rotation(estimator, tmp_path, rotation):
    upright = passing()
    path = write_video(
        tmp_path / "turned.mp4", [np.rot90(frame, -rotation // 90) for frame in upright], rotation=rotation
    )
    assert np.abs(read(path)[0][1].astype(int) - upright[0]).mean() < 4
    assert next(estimator.watch(path)).age.years > 50


def test_frames_stored_at_half_their_width(tmp_path):
    frame = showing((bust(), 100))
    path = write_video(tmp_path / "narrow.mp4", [frame[:, ::2]] * 3, stretch=2)
    assert np.abs(read(path)[0][1].astype(int) - frame).mean() < 4


def test_variable_frame_rate_with_b_frames(tmp_path):
    times = np.random.default_rng(0).choice([0.02, 0.04, 0.3], 20).cumsum().tolist()
    found = [t for t, _ in read(write_video(tmp_path / "uneven.mp4", passing(), times=times))]
    assert found == pytest.approx(np.subtract(times, times[0]), abs=1e-3)


def test_a_file_gives_every_frame_that_was_asked_for(estimator, tmp_path):
    path = write_video(tmp_path / "fast.mp4", passing(1, 30), fps=30)
    for fps, frames in ((10, 10), (30, 30), (float("inf"), 30)):
        watch = estimator.watch(path, fps=fps)
        assert len(list(watch)) == 1 and (watch.health.frames, watch.health.dropped) == (frames, 0)


def test_what_is_no_video(estimator, tmp_path, clip):
    Image.fromarray(BLANK).save(tmp_path / "photo.jpg")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 200)
    (tmp_path / "no index.mp4").write_bytes(clip.read_bytes()[:9000])
    causes = {"photo.jpg": "picture", "empty.mp4": "empty", "notes.txt": "video", "no index.mp4": "cut short"}
    for name, cause in {**causes, "absent.mp4": "No such file", "folder": "no videos"}.items():
        with pytest.raises(EdgeAgeError, match=f"{name} .*{cause}"):
            list(estimator.watch(tmp_path / name))
    for source, cause in ((999, "camera 999"), ("csi://0", "GStreamer"), (BLANK, "tracker")):
        with pytest.raises(EdgeAgeError, match=cause):
            estimator.watch(source)


def test_watching_a_file_again_counts_it_once(estimator, clip, tmp_path):
    with Store(tmp_path / "visits.db") as store:
        first = list(estimator.watch(clip, store=store))
        again = list(
            estimator.watch(shutil.copy(clip, tmp_path / "copy.mp4"), name="hall", start_time=NINE, store=store)
        )
        assert [visit.id for visit in first] == [visit.id for visit in again] and list(store) == again
        (row,) = store.count("hour", tz="UTC")
        assert (row.key, row.counts.total, row.watched) == (NINE, 2, pytest.approx(7.9 / 3600, abs=1e-6))
        assert len(list(estimator.watch(clip, store=store, fps=10))) == len(store) == 2
        store.add(replace(again[0], id=again[0].id[:-1] + "10"))
        assert len(list(estimator.watch(clip, store=store))) == len(store) == 2


def test_an_interrupted_watch_spoils_no_earlier_one(estimator, clip, tmp_path):
    with Store(tmp_path / "visits.db") as store:
        whole = list(estimator.watch(clip, store=store, lines={"far": (0, 1, 9, 1)}))
        watch = estimator.watch(clip, store=store)
        watch.on_frame = lambda frame, _: frame.t > 1 and watch.stop()
        assert len(list(watch)) == 1 and list(store) == whole
        assert store.count(line="far", direction="in")[0].counts.total == 0


def test_a_gap_in_a_recording_is_unwatched(estimator, tmp_path):
    path = write_video(tmp_path / "motion.mkv", passing(), times=[at / 10 + 7200 * (at > 9) for at in range(20)])
    with Store(tmp_path / "visits.db") as store:
        list(estimator.watch(path, store=store, start_time=NINE))
        assert [row.watched * 3600 for row in store.count("hour", tz="UTC")] == pytest.approx([0.9, 0, 0.9], abs=0.01)
        list(estimator.watch(path, store=store))
        assert [row.watched * 3600 for row in store.count("hour", tz="UTC")] == pytest.approx([0.9, 0, 0.9], abs=0.01)


@pytest.mark.parametrize("name", ["a.ts", "a.h264", "a.mkv"])
def test_a_frame_is_found_again_by_its_time(tmp_path, name):
    source = parse_source(path := write_video(tmp_path / name, passing()))
    t, pixels = read(path)[17]
    assert t == pytest.approx(1.7) and (frame_at(source, fingerprint(path), t) == pixels).all()


def test_leaving_a_watch_stores_its_open_visits(estimator, tmp_path):
    image = bust("collins")
    frames = [showing((bust(), 20 + 8 * step)) for step in range(10)] + [BLANK] * 50
    frames = [showing((image, 450 - 2 * step), backdrop=frame) for step, frame in enumerate(frames)]
    path = write_video(tmp_path / "stay.mp4", frames)
    with Store(tmp_path / "visits.db") as store:
        with estimator.watch(path, store=store) as watch:
            assert next(watch).end < 1 and len(store) == 1
        assert len(store) == 2


def test_watch_search_and_count_on_the_command_line(clip, tmp_path):
    db = ["--db", tmp_path / "v.db"]
    places = ["--line", "=door=320,240,320,0", "--zone", "left=0,0,320,240"]
    when = ["--start-time", "2027-01-31 09:59:55", "--tz", "europe/paris"]
    watched = run(
        "watch", clip, tmp_path / "absent.mp4", *db, *places, *when, "--json", "--draw", tmp_path / "out", status=1
    )
    visits = [json.loads(line) for line in watched.stdout.splitlines()]
    assert [visit["crossings"][0]["direction"] for visit in visits] == ["in", "out"] and "absent.mp4" in watched.stderr
    assert visits[1]["started_at"][:19] == "2027-01-31T10:00:01" and visits[0]["dwell"]["left"] > 0.5
    (drawn,) = (tmp_path / "out").iterdir()
    assert [t for t, _ in read(drawn)] == pytest.approx(np.arange(80) / 10)

    found = run("search", *db, "--age", "60+", "--json", "--sheet", tmp_path / "sheet.png").stdout.splitlines()
    assert [json.loads(line)["item"] for line in found] == visits
    assert np.asarray(Image.open(tmp_path / "sheet.png"))[60:180, 40:140].std() > 30
    assert len(run("search", *db, "--age", "30-39", "--since", "2027-01-31T09:00Z").stdout.splitlines()) == 2

    by_hour = run("count", *db, "--by", "hour", "--tz", "Europe/Paris", "--groups", "0-17,18+", "--json").stdout
    rows = [json.loads(line) for line in by_hour.splitlines()]
    assert [(row["key"][11:], round(row["counts"]["expected"][1])) for row in rows] == [
        ("09:00:00+01:00", 1),
        ("10:00:00+01:00", 1),
    ]
    by_line = run("count", *db, "--by", "line", "--groups", "0,18", "--csv", "--plot", tmp_path / "plot.png").stdout
    assert by_line.splitlines()[2].startswith("'=door,in,,18,100,") and Image.open(tmp_path / "plot.png").width
    assert (
        "unwatched" in run("count", *db, "--by", "day", "--until", "2027-02-02", "--plot", tmp_path / "plot.png").stdout
    )
    assert "people" in run("count", *db, "--plot", tmp_path / "plot.svg").stdout and (tmp_path / "plot-2.png").exists()
    assert run("purge", *db, "--before", "2027-01-31T09:00Z").stdout == "Erased 1 visits.\n"


def test_a_sheet_is_not_cut_from_another_file(clip, tmp_path):
    copy = shutil.copy(clip, tmp_path / "a.mp4")
    db = ["--db", tmp_path / "v.db"]
    assert "face" in run("watch", tmp_path, *db).stdout
    write_video(copy, passing())
    assert "has changed" in run("search", *db, "--age", 6, "--sheet", tmp_path / "s.jpg", status=1).stderr
    assert "no time" in run("count", *db, "--by", "hour").stdout


@pytest.mark.parametrize(
    "call",
    [
        "watch a.mp4 --line 1,2,3",
        "watch a.mp4 --line a=1,2,1,2",
        "watch a.mp4 --start-time 01/02/2027",
        "watch a.mp4 --start-time 2026-10-25T02:30 --tz Europe/Paris",
        "watch a.mp4 b.mp4 --draw one.mp4",
        "watch a.mp4 b.mp4 c.mp4 --name a --name b",
        "search --db v.db --age 40-30",
        "count --db v.db --groups 0-17,20-64",
        "count --db v.db --line dor",
        "count --db v.db --tz Mars",
        "purge --db v.db",
    ],
)
def test_wrong_calls(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Store("v.db").close()
    assert "Error" in run(*call.split(), status=2).stderr


@pytest.mark.parametrize(("example", "said"), [("sign", "garden"), ("checkout", "approved")])
def test_the_examples(example, said, tmp_path):
    path = write_video(tmp_path / "a.mp4", [showing((bust(height=220), 200, 10))] * 20)
    script = Path(__file__).parents[1] / f"examples/{example}.py"
    assert said in subprocess.run([sys.executable, script, path], capture_output=True, text=True, check=True).stdout


def test_frame_is_importable_from_where_the_released_example_takes_it():
    from edgeage import Frame
    from edgeage.media import video

    assert video.Frame is Frame


def test_a_cameras_next_watch_starts_with_what_it_learned(estimator, clip, tmp_path, monkeypatch):
    given = []
    monkeypatch.setattr(Tracker, "learned", property(lambda _: b"heights", lambda _, state: given.append(state)))
    with Store(tmp_path / "v.db") as store:
        for name in ("hall", "hall", "shop"):
            list(estimator.watch(clip, name=name, store=store))
        store.purge(source="hall")
        list(estimator.watch(clip, name="hall", store=store))
    assert given == [None, b"heights", None, None]


@pytest.mark.parametrize(
    ("key", "value"), [("fps", "241"), ("fps", "inf"), ("name", '"a\\u0000"'), ("known_height", "[1]")]
)
def test_a_wrong_stream_setting_in_toml(tmp_path, key, value):
    (tmp_path / "a.toml").write_text(f"[[camera]]\nsource = 0\n{key} = {value}")
    with pytest.raises(EdgeAgeError, match=rf"camera\[1\]\.{key} is .*; expected"):
        read_config(tmp_path / "a.toml")


@pytest.mark.parametrize("password", ["se#cret", "se/cret", "se?cret", "s@e/cret"])
def test_a_password_that_would_be_taken_for_the_host_is_refused(password):
    with pytest.raises(EdgeAgeError, match="write # as %23") as caught:
        parse_source(f"rtsp://admin:{password}@127.0.0.1:9/stream")
    assert "cret" not in str(caught.value)
