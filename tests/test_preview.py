"""edgeage preview, and what watch --draw shows for an audit."""

from itertools import combinations

import av
import numpy as np
import pytest
from click.testing import CliRunner
from filming import BLANK, passing, write_video
from PIL import Image

from edgeage import Frame, Person, Visit
from edgeage.camera_check import CameraCheck
from edgeage.cli import main
from edgeage.cli.output.scene import Scene
from edgeage.cli.output.totals import RunningTotals
from edgeage.results import Crossing
from edgeage.visits.config import StreamConfig


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("preview") / "clip.mp4", passing())


def run(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--device", "cpu"], catch_exceptions=False)


def test_a_preview_tells_and_shows_what_the_camera_sees(clip, tmp_path):
    result = run("preview", clip, "--draw", tmp_path / "a.png", "--line", "door=320,0,320,240")
    assert result.exit_code == 0 and "640x240 pixels" in result.stdout
    assert "which is enough" in result.stdout and "Ages here come from face (1)" in result.stdout
    picture = np.asarray(Image.open(tmp_path / "a.png"))
    assert picture[225, 320].tolist() == [90, 180, 255] and picture[225, 550, 0] > picture[225, 555, 0] + 20


@pytest.mark.parametrize("command", ["preview", "watch"])
def test_the_person_detector_can_be_chosen(clip, command):
    result = run(command, clip, "--people-model", "gaitset")
    assert result.exit_code == 1 and "expected" in result.stderr and "person-detector" in result.stderr


def test_a_line_outside_the_frame_is_an_error_that_comes_with_the_grid(clip, tmp_path):
    result = run("preview", clip, "--draw", tmp_path / "a.jpg", "--line", "door=900,0,900,240")
    assert result.exit_code == 1 and "640x240 frame" in result.stderr
    assert Image.open(tmp_path / "a.jpg").size == (640, 240)
    assert run("preview", clip, "--draw", tmp_path / "a.mp4").exit_code == 2
    assert "No such file" in run("preview", tmp_path / "none.mp4").stderr


def test_advice_for_a_dark_and_distant_view():
    check = CameraCheck(busiest=False)
    people = [Person(f"a-{number}", (100, 100, 120, 150), None, None, problem="small") for number in range(3)]
    check.add(Frame(0, lambda: BLANK // 8), people)
    assert check.footprints == [(0.17, 0.62)]
    advice = " ".join(check.advice(StreamConfig(lines={"door": [[0, 9], [99, 9]]})))
    expected = "dark", "about 4 px wide, and need 28", "0 of 3 people", "small (3)", "50 px tall", "crossed the line"
    assert [words for words in expected if words not in advice] == [] and "feet, which" not in advice


def test_no_label_covers_another():
    rng = np.random.default_rng(0)
    for _ in range(5):
        scene = Scene(Image.new("RGB", (640, 360)))
        scene.add_heading(["door: 12 in, 9 out"])
        for number, (x, y) in enumerate(rng.uniform(-20, 80, (25, 2)).tolist()):
            scene.add_person(Person(f"a-{number}", (x, y, x + 30, y + 90), None, None, problem="never seen whole"))
        boxes = [box for box, _, _ in scene.labels.placed]
        assert len(boxes) == 26 and not any(first.overlap(second) for first, second in combinations(boxes, 2))
        assert all(box.x1 >= 0 and box.y1 >= 0 and box.x2 <= 641 and box.y2 <= 360 for box in boxes)


def test_a_crossing_counts_once_from_when_it_is_made():
    totals = RunningTotals()
    came, left = Crossing("door", "in", 1), Crossing("door", "out", 2)
    totals.see([Person(name, (0, 0, 1, 1), None, None, crossings=(came,)) for name in ("a-1", "a-2")], 1)
    totals.see([], 2)  # both are hidden
    assert totals.captions(["door"]) == ["door: 2 in, 0 out"]
    totals.end(Visit("a-1", "a", 0, 2, crossings=(came, left)))
    assert totals.captions(["door"]) == ["door: 2 in, 1 out"]
    totals.see([], 30)  # the other never made a visit
    assert totals.captions(["door"]) == ["door: 1 in, 1 out"]


def test_a_drawn_video_has_running_totals(clip, tmp_path, monkeypatch):
    headings = []
    monkeypatch.setattr(Scene, "add_heading", lambda _, lines: headings.extend(lines))
    assert run("watch", clip, "--draw", tmp_path / "a.mp4", "--line", "door=320,240,320,0").exit_code == 0
    assert headings[:8] == ["door: 0 in, 0 out"] * 8 and headings[-4:] == ["door: 1 in, 0 out"] * 4
    with av.open(str(tmp_path / "a.mp4")) as video:
        assert len(list(video.decode())) == len(headings) == 20
