"""How the parts fit: loading, cues, settings, sinks, the runner of many streams, and the public names."""

import inspect
import json
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from datetime import datetime, timedelta, timezone
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from click.testing import CliRunner
from filming import bust, passing, showing, walking, write_video
from puppet import puppet

import edgeage
from edgeage import Age, EdgeAgeError, Estimator, StreamConfig, wiring
from edgeage.backends.choice import Backend
from edgeage.cli import main
from edgeage.cli.common import sample_portrait
from edgeage.errors import StoreError
from edgeage.media.footage import find_footage
from edgeage.models.manifest import BUNDLED
from edgeage.parsing import parse_time
from edgeage.service.config import read_config
from edgeage.streams import StreamJob, StreamListener, StreamRunner
from edgeage.visits.sink import Ending
from edgeage.visits.watch import Watch

PHOTO_GRAPHS = {"face-detector/proposer", "face-detector/refiner", "multifeature-lite/age"}
VIDEO_GRAPHS = PHOTO_GRAPHS | {"person-detector/detector", "person-detector/segmenter", "gaitset/age", "body/age"}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("wiring") / "clip.mp4", passing())


@pytest.fixture
def opened(monkeypatch):
    """The names of the graphs that are opened, in order."""
    names = []
    open_graph = Backend.open

    def noting(backend, graph):
        names.append(graph.name)
        return open_graph(backend, graph)

    monkeypatch.setattr(Backend, "open", noting)
    return names


@pytest.mark.parametrize(
    ("uses", "graphs"),
    [((), PHOTO_GRAPHS), (("gait",), {"gaitset/age"}), (("gei",), {"geinet/age"}), (("photos", "video"), VIDEO_GRAPHS)],
)
def test_warmup_loads_what_will_be_used_and_no_more(opened, uses, graphs):
    Estimator(device="cpu").warmup(*uses)
    assert sorted(opened) == sorted(graphs)


def test_warmup_refuses_an_unknown_use_before_loading(opened):
    with pytest.raises(EdgeAgeError, match="photos, people, video"):
        Estimator(device="cpu").warmup("photos", "film")
    assert opened == []


def test_no_frame_waits_for_a_model(opened, clip):
    tracker = Estimator(device="cpu").tracker()
    assert sorted(opened) == sorted(VIDEO_GRAPHS)
    for number, (frame, box, _) in enumerate(walking()):
        tracker.update(frame, number / 15, boxes=[box])
    assert tracker.close()[0].age.cue == "gait"
    assert len(opened) == len(VIDEO_GRAPHS)

    opened.clear()
    with Estimator(device="cpu").watch(clip):
        assert sorted(opened) == sorted(VIDEO_GRAPHS)


def test_a_slow_model_holds_up_no_other_and_loads_once(opened, monkeypatch):
    loading = threading.Event()
    go_on = threading.Event()
    open_graph = Backend.open

    def slow_for_gait(backend, graph):
        if graph.name == "gaitset/age":
            loading.set()
            assert go_on.wait(60)
        return open_graph(backend, graph)

    monkeypatch.setattr(Backend, "open", slow_for_gait)
    estimator = Estimator(device="cpu")
    with ThreadPoolExecutor(3) as pool:
        walks = [pool.submit(estimator.estimate_gait, puppet()) for _ in range(2)]
        try:
            assert loading.wait(60)
            assert pool.submit(estimator.estimate, sample_portrait()).result(30)
        finally:
            go_on.set()
    assert walks[0].result() == walks[1].result()
    assert opened.count("gaitset/age") == 1


def test_a_photo_app_loads_nothing_of_video_or_the_store(python):
    script = """
        import sys, edgeage
        assert edgeage.Estimator(device="cpu").estimate(sys.argv[1])
        print(*sys.modules)
        """
    loaded = set(python(script, sample_portrait()).stdout.split())
    assert not loaded & {"av", "sqlite3", "lap", "dateutil", "msgspec", "edgeage.visits", "edgeage.population"}


class FurtherCue:
    """A whole cue, as small as one can be."""

    def __init__(self):
        self.heights = {}
        self.batch_sizes = set()
        self.finished = []

    def observe(self, scene):
        self.batch_sizes.add(len(scene.sightings))
        self.heights |= {one.track: one.body.height for one in scene.sightings if one.body}
        return ()

    def age(self, track):
        return Age(
            np.eye(101)[8 if self.heights[track] < 100 else 40], "shoes", usual=np.full(101, 1 / 101, np.float32)
        )

    def finish(self, track):
        self.finished.append(track.number)


def test_a_further_cue_sees_all_tracks_and_ages_those_without_a_face(estimator, monkeypatch):
    cue = FurtherCue()
    monkeypatch.setattr(wiring, "GaitCue", lambda *_, **__: cue)
    tracker = estimator.tracker()
    for number in range(6):
        boxes = [(400, 100, 430, 170), (500, 50, 540, 170), (40, 40, 170, 210)]
        people = tracker.update(showing((bust(), 40 + 2 * number)), number / 10, boxes=boxes)
    visits = tracker.close()
    assert [person.age.cue for person in people] == ["shoes", "shoes", "face"]
    assert [visit.age.years for visit in visits[:2]] == pytest.approx([8, 40], abs=0.01)
    assert (cue.batch_sizes, cue.finished) == ({3}, [1, 2, 3])


def test_every_stream_setting_is_the_same_in_python_the_command_line_and_toml(clip, tmp_path, monkeypatch):
    expected = StreamConfig(
        name="door",
        start_time=datetime(2027, 1, 31, 9, tzinfo=timezone.utc),
        lines={"a": [(0, 1), (2, 3)]},
        zones={"b": [(0, 0), (5, 5)]},
        ignore=[[(0, 0), (0.1, 0.1)]],
        tz="Asia/Tokyo",
        fps=2.5,
        min_person=30,
        known_height=[300, 40, 200, 1.75],
    )
    assert all(getattr(expected, field.name) for field in fields(StreamConfig))
    toml = f"""
        [[camera]]
        source = "{clip}"
        name = "door"
        start_time = 2027-01-31T09:00:00Z
        lines = {{ a = [[0, 1], [2, 3]] }}
        zones = {{ b = [[0, 0], [5, 5]] }}
        ignore = [[[0, 0], [0.1, 0.1]]]
        tz = "Asia/Tokyo"
        fps = 2.5
        min_person = 30
        known_height = [300, 40, 200, 1.75]
        """
    (tmp_path / "a.toml").write_text(toml)
    configs = [camera.stream for camera in read_config(tmp_path / "a.toml").cameras]
    monkeypatch.setattr(Watch, "close", lambda watch: configs.append(watch.config))
    options = "--name door --start-time 2027-01-31T09:00Z --line a=0,1,2,3 --zone b=0,0,5,5 --fps 2.5 --min-person 30"
    options += " --ignore 0,0,0.1,0.1 --tz Asia/Tokyo --known-height 300,40,200,1.75"
    assert CliRunner().invoke(main, ["watch", str(clip), *options.split()]).exit_code == 0

    def comparable(config):
        shapes = dict(zip(("lines", "zones", "ignore"), config.regions, strict=True))
        return config.keywords() | shapes | {"tz": str(config.tz)}  # a zone may be given as itself, or by its name

    assert [comparable(config) for config in configs] == [comparable(expected)] * 2


def test_a_new_stream_setting_is_one_declaration(python, clip, tmp_path):
    script = """
        import dataclasses, pathlib, sys
        from edgeage.visits import config

        @dataclasses.dataclass(frozen=True)
        class Extended(config.StreamConfig):
            mount_height: float | None = config._setting(config.Number(1, "metres"), "How high the camera is.")

        config.StreamConfig = Extended
        import edgeage
        from edgeage.cli import main
        from edgeage.service.config import read_config

        clip, toml = sys.argv[1:]
        print(edgeage.Estimator(device="cpu").watch(clip, mount_height=3).config.mount_height)
        print(read_config(pathlib.Path(toml)).cameras[0].stream.mount_height)
        main(["watch", clip, "--mount-height", "3"])
        """
    (tmp_path / "a.toml").write_text("[[camera]]\nsource = 0\nmount-height = 3")
    from_python, from_toml, _header, visit = python(script, clip, tmp_path / "a.toml").stdout.splitlines()
    assert from_python == from_toml == "3"
    assert "face" in visit


def test_a_tracker_refuses_a_setting_that_it_would_ignore(estimator):
    with pytest.raises(EdgeAgeError, match="fps is for watch"):
        estimator.tracker(fps=5)


class ListSink:
    problem = None
    learned = None

    def __init__(self):
        self.visits = []
        self.times = []

    def recall(self, first):
        return {}

    def announce(self, name, config):
        self.announced = name, list(config.lines)

    def write(self, stream, step):
        self.visits += step.visits
        self.times.append(step.t)

    def close(self, stream, visits, ending):
        self.visits += visits
        self.ending = ending


@pytest.mark.parametrize(("stop_at", "ending"), [(99, Ending.COMPLETE), (1, Ending.INTERRUPTED)])
def test_a_watch_writes_to_any_sink(estimator, clip, stop_at, ending):
    sink = ListSink()
    config = StreamConfig(name="hall", lines={"door": (320, 240, 320, 0)})
    trackers = partial(wiring.new_tracker, estimator._stages, None)
    watch = Watch(find_footage(clip, None, one_camera=True), config, trackers, lambda: sink, retry=False)
    watch.on_frame = lambda frame, _: frame.t >= stop_at and watch.stop()
    (visit,) = watch
    assert (sink.announced, sink.visits, sink.ending) == (("hall", ["door"]), [visit], ending)
    assert sink.times == pytest.approx(np.arange(min(20, 10 * stop_at + 1)) / 10)


@dataclass
class Listener(StreamListener):
    error_to_raise: Exception | None = None

    def __post_init__(self):
        self.sources = []
        self.errors = []

    def visited(self, visit):
        self.sources.append(visit.source)
        if self.error_to_raise and len(self.sources) == 1:
            raise self.error_to_raise

    def failed(self, job, error):
        self.errors.append(str(error))


def run_all(estimator, sources, listener, **options):
    cameras = [find_footage(source, None, one_camera=True).cameras[0] for source in sources]
    jobs = [StreamJob(footage, StreamConfig(name=str(number))) for number, footage in enumerate(cameras)]
    runner = StreamRunner(estimator, None, jobs, listener, retry=False, **options)
    runner.start()
    assert runner.join(60)
    return jobs


def test_files_share_threads_and_a_bad_one_stops_no_other(estimator, clip, tmp_path):
    listener = Listener()
    jobs = run_all(estimator, [clip, tmp_path / "absent.mp4", clip], listener, file_threads=1, restart_seconds=0)
    assert listener.sources == ["0", "2"]
    assert [(job.finished, job.visit_count, bool(job.error)) for job in jobs] == [
        (True, 1, False),
        (True, 0, True),
        (True, 1, False),
    ]


@pytest.mark.parametrize(("restart_seconds", "visits"), [(0, 2), (None, 1)])
def test_a_stream_restarts_after_its_store_failed_only_where_asked(estimator, clip, restart_seconds, visits):
    listener = Listener(StoreError("full"))
    (job,) = run_all(estimator, [clip], listener, restart_seconds=restart_seconds)
    assert (job.finished, job.visit_count, listener.errors) == (True, visits, ["full"])


def test_a_crash_is_kept_for_the_front(estimator, clip, monkeypatch):
    (job,) = run_all(estimator, [clip], Listener(IndexError("a bug")))
    assert (job.finished, repr(job.crash)) == (False, "IndexError('a bug')")
    monkeypatch.setattr(edgeage.Tracker, "update", lambda *_: 1 / 0)
    assert isinstance(CliRunner().invoke(main, ["watch", str(clip)]).exception, ZeroDivisionError)


@pytest.mark.parametrize(("tells_apart", "label"), [((13,), "13+"), ((13, 90), "13-89"), (None, None)])
def test_the_manifest_says_which_ages_a_model_tells_apart(tmp_path, tells_apart, label):
    path = shutil.copytree(BUNDLED / "gaitset", tmp_path / "gait") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["training"]["synthetic"] = False
    path.write_text(json.dumps(manifest | {"tells_apart": tells_apart}))
    age = pickle.loads(pickle.dumps(Estimator(gait=path.parent, device="cpu").estimate_gait(puppet())))
    assert age.model_info == edgeage.ModelInfo("gait", "gaitset", False, tells_apart)
    assert age.label == (label or f"{age.years:.1f}")
    lowest_of_the_middle_aged = edgeage.count([age] * 100, [0, 13, 30, 60, 101], "soft").low[2]
    assert (lowest_of_the_middle_aged == 0) == bool(tells_apart)


def test_what_users_receive_is_importable(estimator, clip, tmp_path):
    with edgeage.Store(tmp_path / "v.db") as store, estimator.watch(clip, store=store) as watch:
        seen = []
        watch.on_frame = lambda frame, people: seen.extend([frame, *people])
        (visit,) = watch
        (row,) = store.count()
        gate = estimator.gate(18)
        received = [*seen, visit, visit.age, visit.age.model_info, visit.shot, watch, watch.health, watch.config, row]
        received += [row.counts, *store.search(70), gate, gate(None), estimator.tracker()]
    assert [each for each in received if type(each) is not getattr(edgeage, type(each).__name__)] == []


def public_calls():
    for name in edgeage.__all__:
        member = getattr(edgeage, name)
        if inspect.isfunction(member):
            yield member
        else:
            methods = (value for key, value in vars(member).items() if key == "__call__" or not key.startswith("_"))
            yield from filter(inspect.isfunction, methods)


@pytest.mark.parametrize("call", list(public_calls()), ids=lambda call: call.__qualname__)
def test_public_calls_document_every_argument_and_their_result(call):
    signature = inspect.signature(call)
    assert [name for name in signature.parameters if name != "self" and f"{name}: " not in call.__doc__] == []
    assert signature.return_annotation is None or "Returns" in call.__doc__


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-01-31", "2027-01-31T00:00:00+01:00"),
        ("2027/1/31 9:30", "2027-01-31T09:30:00+01:00"),
        (" 2027.07.01t09:30:15,5 ", "2027-07-01T09:30:15.500000+02:00"),
        ("2027-01-31T09:30z", "2027-01-31T09:30:00+00:00"),
        ("2027-01-31 09:30 UTC", "2027-01-31T09:30:00+00:00"),
        ("2027-01-31T09:30:00.123456789 -0530", "2027-01-31T09:30:00.123456-05:30"),
        ("2026-10-25T02:30+01", "2026-10-25T02:30:00+01:00"),
    ],
)
def test_typed_times(text, expected):
    assert parse_time(text, ZoneInfo("Europe/Paris")).isoformat() == expected


@pytest.mark.parametrize(
    "text", ["2027", "2027-01", "2027-31-01", "31/01/2027", "2027-01-31+01:00", "2027-01-31T25:00", "2027-03-28T02:30"]
)
def test_typed_times_that_are_no_single_moment(text):
    with pytest.raises(EdgeAgeError, match=r"2027-01-31T09:30|clocks change"):
        parse_time(text, ZoneInfo("Europe/Paris"))


def test_a_typed_day_may_mean_its_end():
    paris = ZoneInfo("Europe/Paris")
    start = parse_time("2026-10-25", paris)
    end = parse_time("2026-10-25", paris, end_of_day=True)
    assert end.timestamp() - start.timestamp() == timedelta(hours=25).total_seconds()
