import csv
import io
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from filming import walking
from puppet import ADULT, CHILD, puppet

from edgeage import EdgeAgeError, Estimator
from edgeage.boxes import Box
from edgeage.cli import main
from edgeage.cues.cue import Scene
from edgeage.cues.gait import GaitCue
from edgeage.gait.pace import cadence
from edgeage.gait.silhouettes import MAX_FRAMES, normalize, spread_over
from edgeage.media.picture import Picture
from edgeage.tracking.config import TrackerConfig
from edgeage.tracking.events import Sighting
from edgeage.tracking.track import Track

WALK = puppet()


@pytest.fixture(scope="module", params=["gaitset", "geinet"])
def gait(request):
    return Estimator(gait=request.param, device="cpu")


def distance(first, second):
    return abs(first.probs - second.probs).sum() / 2


def test_a_child_and_an_adult(gait):
    adult = gait.estimate_gait(WALK)
    child = gait.estimate_gait(puppet(CHILD))
    assert adult.prob(13) > 0.8 and child.prob(0, 13) > 0.8
    assert np.ptp(adult.interval()) > 40  # generated walkers do not show adult age
    assert (adult.cue, adult.synthetic) == ("gait", True) and adult.to_dict()["synthetic"]


def test_no_walk_makes_one_adult_age_likelier_than_another(gait):
    first, second = (gait.estimate_gait(walk).probs[18:] for walk in (WALK, puppet(stride=0.8, tall=70)))
    np.testing.assert_allclose(first / first.sum(), second / second.sum(), atol=1e-5)


def test_one_walk_in_any_form_gives_one_age(gait):
    age = gait.estimate_gait(WALK)
    travelling = np.zeros((len(WALK), 240, 640), np.uint8)
    for step, mask in enumerate(WALK):
        travelling[step, 50:182, 10 * step : 10 * step + 102] = 255 * mask
    ragged = [np.pad(mask, step % 7) for step, mask in enumerate(WALK)]
    with_empty = np.concatenate([WALK[:9] & False, WALK])
    for form in (WALK.astype(np.uint8), travelling, ragged, iter(WALK), WALK[..., ::-1], with_empty):
        assert distance(gait.estimate_gait(form), age) < 0.01
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(pickle.loads(pickle.dumps(gait)).estimate_gait, [WALK] * 8)) == {age}


@pytest.mark.parametrize("fps", [5, 7, 15, 30, 60])
@pytest.mark.parametrize("build", [ADULT, CHILD])
def test_a_small_short_walk_always_gets_an_age(gait, fps, build):
    assert gait.estimate_gait(puppet(build, int(1.5 * fps), fps, tall=60), fps=fps).cue == "gait"


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_long_walk_in_every_precision(gait, precision):
    long = np.tile(puppet(frames=36, cadence=100, tall=64), (60, 1, 1))
    other = Estimator(gait=gait.estimate_gait(WALK).model, device="cpu", precision=precision)
    assert distance(other.estimate_gait(long), gait.estimate_gait(long)) < 0.1


@pytest.mark.parametrize("period", [10, 20, 25, 50, 100])
def test_subsampling_meets_many_poses_whatever_the_period(period):
    chosen = spread_over(1200, 12)
    assert (np.diff(chosen) > 0).all() and len(set(chosen % period * 4 // period)) == 4


def noise():
    return np.random.default_rng(0).random((30, 128, 88))


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        (lambda: WALK[:4], "too few frames"),
        (lambda: WALK[:0], "no masks"),
        (lambda: WALK & False, "45 are empty"),
        (lambda: ~WALK, "45 are broken"),
        (lambda: noise() < 0.5, "broken|shaped"),
        (lambda: noise() < 0.2, "broken|shaped"),
        (lambda: puppet(tall=25), "too small"),
        (lambda: puppet(facing=True), "side-on"),
        (lambda: puppet(stride=0), "side-on"),
        (lambda: WALK[[8] * 30], "side-on"),
        (lambda: WALK[:, ::-1], "side-on|shaped"),
        (lambda: WALK[:, :70], "side-on|shaped"),
        (lambda: WALK[:, 55:], "side-on|shaped"),
        (lambda: WALK | np.roll(WALK, (7, 22), (0, 2)), "side-on|shaped"),
        (lambda: WALK.astype(float), "dtype float64"),
        (lambda: WALK[0], r"expected \(T, H, W\)"),
        (lambda: WALK[:, :0], "0 pixels"),
        (lambda: "folder", "Got a str"),
        (lambda: np.broadcast_to(WALK[0], (MAX_FRAMES + 1, *WALK[0].shape)), "over 20000"),
    ],
)
def test_what_is_no_side_on_walk_gets_no_age(gait, masks, message):
    with pytest.raises(EdgeAgeError, match=message):
        gait.estimate_gait(masks())


@pytest.mark.parametrize(
    "model", [pytest.param("gaitset", marks=pytest.mark.xfail(strict=True, reason="taken for a short box")), "geinet"]
)
def test_a_walk_that_is_cut_off_below_the_knees_gets_no_age(model):
    with pytest.raises(EdgeAgeError, match=r"side-on|shaped"):
        Estimator(gait=model, device="cpu").estimate_gait(WALK[:, :100])


@pytest.mark.parametrize(
    "settings", [{"height_m": 175}, {"fps": 0}, {"fps": float("nan")}, {"fps": 300}, {"gei": WALK.mean(0)}], ids=str
)
def test_wrong_settings(estimator, settings):
    with pytest.raises(EdgeAgeError, match=r"(?i)expected"):
        estimator.estimate_gait(WALK, **settings)


def test_an_energy_image_of_any_size_goes_to_geinet(estimator):
    age = Estimator(gait="geinet", device="cpu").estimate_gait(WALK)
    gei = normalize(WALK, 128).frames.mean(0)
    for form in (gei, gei / 255, gei.astype(np.uint8)[:, ::-1], np.pad(gei, 20)):
        found = estimator.estimate_gait(gei=form)
        assert found.model == "geinet" and distance(found, age) < 0.1
    for wrong in (gei * 0, gei + np.nan, normalize(WALK, 128).frames[8], WALK):
        with pytest.raises(EdgeAgeError):
            estimator.estimate_gait(gei=wrong)


@pytest.mark.parametrize("fps", [8, 30])
@pytest.mark.parametrize("steps", [90, 120, 180])
def test_cadence(fps, steps):
    walk = puppet(frames=3 * fps, fps=fps, cadence=steps, tall=60)
    walk[5:8] = False
    assert cadence(normalize(walk, 64), fps) == pytest.approx(steps, rel=0.04)
    assert cadence(normalize(walk[np.random.default_rng(0).permutation(len(walk))], 64), fps) is None


def test_height_and_cadence_sharpen_an_age(gait):
    walk = puppet(CHILD, cadence=140)
    plain = gait.estimate_gait(walk)
    measured = gait.estimate_gait(walk, fps=30, height_m=1.12)
    assert abs(measured.years - 5) < 1.5 and np.ptp(measured.interval()) <= 4 and measured != plain
    quick, slow = (gait.estimate_gait(WALK, fps=fps).prob(0, 13) for fps in (42, 28))
    assert quick > 3 * slow
    assert np.ptp(gait.estimate_gait(WALK, fps=30, height_m=1.8).interval()) > 40


def test_the_command_line(tmp_path, estimator):
    for name, masks in (("=walk", WALK), ("still", puppet(stride=0))):
        (tmp_path / name).mkdir()
        for number, mask in enumerate(masks):
            color = np.array([[0, 0, 128], [0, 0, 0, 255]][number % 2], np.uint8)  # dark red, or a black cut-out
            cv2.imwrite(tmp_path / name / f"frame{number}.png", mask[..., None] * color)

    def run(*arguments):
        return CliRunner().invoke(main, ["estimate", "--device", "cpu", *map(str, arguments)], catch_exceptions=False)

    both = run("--gait", tmp_path, "--json", "--fps", 30)
    walk, still = map(json.loads, both.stdout.splitlines())
    assert walk["age"] == estimator.estimate_gait(WALK, fps=30).to_dict()
    assert both.exit_code == 1 and still["age"] is None and "side-on" in still["error"]
    table = run("--gait", tmp_path / "=walk")
    assert table.exit_code == 0 and "synthetic" in table.stdout
    row = next(csv.DictReader(io.StringIO(run("--gait", tmp_path, "--csv", "--gait-model", "geinet").stdout)))
    assert (row["model"], row["synthetic"]) == ("geinet", "True")
    assert run("--gait", tmp_path, "--at-least", 18).exit_code == run(tmp_path, "--fps", 30).exit_code == 2
    assert "cannot be opened" in run("--gait", tmp_path / "missing").stderr


def tracked_age(estimator, build, height_m):
    """The gait cue's own answer, for a walker whose height another cue has measured."""
    cue = GaitCue(None, estimator._stages.gait.load(), unless=Mock(age=lambda _: None), height_m=lambda _: height_m)
    track = Track(0, TrackerConfig())
    for number, (frame, box, mask) in enumerate(walking(build)):
        cue.observe(Scene(Picture(frame, True), number / 15, [Sighting(track, Box(*box), 0)], None, [mask]))
    cue.finish(track)
    return cue.age(track)


def test_the_cue_gives_a_likelihood_that_is_flat_from_13(estimator):
    age = tracked_age(estimator, ADULT, None)
    likelihood = age.probs / age.usual
    assert likelihood[13] > 1 > likelihood[5]
    np.testing.assert_allclose(likelihood[13:], likelihood[13], rtol=1e-4)


def test_the_cue_takes_a_height_but_does_not_count_it(estimator):
    unknown, short = (tracked_age(estimator, ADULT, height_m) for height_m in (None, 1.1))
    assert short != unknown and short.prob(13) > 0.5
    assert tracked_age(estimator, CHILD, 1.1).prob(0, 13) > 0.5
    assert tracked_age(estimator, CHILD, 1.75) is None
