import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import pytest

from edgeage import EdgeAgeError, Estimator, _native
from edgeage.backends.onnx_runtime import OnnxRunner
from edgeage.cli.common import sample_portrait
from edgeage.face import scan
from edgeage.media.picture import Picture
from edgeage.models.manifest import DETECTOR, Model


@pytest.fixture(scope="module")
def frames(portrait):
    """Of varying sizes, with 0 to 3 faces."""
    small = _native.shrink(portrait, 2)[..., ::-1]
    return [np.tile(small[index:], (1, index % 4, 1)) if index % 4 else small[250:] for index in range(24)]


def years(results):
    return [face.age.years for faces in results for face in faces]


def test_many_equals_one_by_one(estimator, frames):
    images = [*frames, sample_portrait(), sample_portrait().read_bytes(), *frames[:3]]
    serial = [estimator.estimate(image) for image in images]
    batched = list(estimator.estimate_many(images))
    assert [len(faces) for faces in batched[:24]] == [0, 1, 2, 3] * 6
    assert years(batched) == pytest.approx(years(serial), abs=1e-3)


def test_many_is_lazy_and_survives_a_reused_buffer(estimator, portrait):
    def camera():
        buffer = np.empty_like(portrait)
        for index in count():
            buffer[...] = portrait * (index % 2)
            yield buffer

    assert [len(faces) for faces in islice(estimator.estimate_many(camera(), color="rgb"), 20)] == [0, 1] * 10


def test_many_survives_a_reused_file(tmp_path):
    def snapshots():
        for index in range(20):
            (tmp_path / "now.jpg").write_bytes(sample_portrait().read_bytes() if index % 2 else b"P5 1 1 255 x")
            yield tmp_path / "now.jpg"

    assert [len(faces) for faces in Estimator(device="cpu", threads=2).estimate_many(snapshots())] == [0, 1] * 10


def test_many_in_a_thread_that_outlives_the_main_one_and_in_a_fork(python):
    script = """
        import os, sys, threading, time, edgeage
        estimator = edgeage.Estimator(device="cpu", threads=2)
        def work():
            time.sleep(0.2)
            print(sum(map(len, estimator.estimate_many([sys.argv[1]] * 3))), flush=True)
        with estimator._stages.face_detector._lock, estimator._stages.face_age._lock:
            if not os.fork():
                work()
                os._exit(0)
        os.wait()
        threading.Thread(target=work).start()
        """
    assert python(script, sample_portrait()).stdout.split() == ["3", "3"]


def test_a_bad_image_among_many_costs_no_earlier_result(estimator):
    images = [sample_portrait(), b"", sample_portrait()]
    results = estimator.estimate_many(images)
    assert len(next(results)) == 1
    with pytest.raises(EdgeAgeError, match="empty"):
        next(results)
    first, error, last = estimator.estimate_many(images, return_errors=True)
    assert first == last and isinstance(error, EdgeAgeError)


def test_a_failing_source_costs_no_earlier_result(estimator):
    def source():
        yield sample_portrait()
        raise OSError("camera lost")

    results = estimator.estimate_many(source())
    assert len(next(results)) == 1
    with pytest.raises(OSError, match="camera lost"):
        next(results)


def test_eight_threads_equal_the_serial_results(estimator, frames):
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(Estimator(device="cpu").estimate, frames * 4))
            == [estimator.estimate(frame) for frame in frames] * 4
        )


def test_memory_stays_flat(python):
    script = """
        import numpy as np, edgeage
        from edgeage import _native
        from edgeage.cli.common import sample_portrait
        from edgeage.measure.footprint import peak_host_megabytes
        from edgeage.media.picture import load_picture
        crowd = np.tile(_native.shrink(load_picture(sample_portrait()).pixels, 4), (2, 3, 1))
        estimator, rng = edgeage.Estimator(device="cpu"), np.random.default_rng(0)
        for calls in (500, 4500):
            for _ in range(calls):
                estimator.estimate(crowd[: rng.integers(1, 300), : rng.integers(1, 384)], color="rgb")
            print(peak_host_megabytes())
        """
    early, late = map(float, python(script).stdout.split())
    assert late - early < 8


def test_tiles_find_what_one_pass_finds(portrait, monkeypatch):
    proposer = OnnxRunner(Model(DETECTOR).graphs["proposer"], "fp32")
    picture = Picture(np.tile(_native.shrink(portrait, 6), (5, 5, 1)), False)
    monkeypatch.setattr(scan, "_MAX_OVERLAP", 2)
    whole = scan.scan(proposer, picture, 1, 0.2)
    monkeypatch.setattr(scan, "TILE", 160)
    tiled = scan.scan(proposer, picture, 1, 0.2)
    assert len(whole) >= 25
    np.testing.assert_allclose(np.sort(tiled, 0), np.sort(whole, 0), atol=1e-2)


def test_it_pickles_by_its_settings(own_model):
    original = Estimator(own_model, device="cpu", precision="fp16", min_face=60)
    faces = original.estimate(sample_portrait())
    pickled = pickle.dumps(original)
    assert len(pickled) < 1000 and pickle.loads(pickled).estimate(sample_portrait()) == faces


def test_results_are_strict_json_and_hold_age_only(estimator):
    (face,) = estimator.estimate(sample_portrait())
    record = json.loads(json.dumps(face.to_dict(), allow_nan=False))
    assert list(record) == ["box", "score", "landmarks", "age", "problem"]
    assert (record["age"]["cue"], record["age"]["model"], record["age"]["synthetic"]) == (
        "face",
        "multifeature-lite",
        False,
    )
    assert face.age.probs.dtype == np.float32 and sum(record["age"]["probs"]) == pytest.approx(1, abs=1e-4)


def test_no_boxes_and_no_crops(estimator, portrait):
    assert (
        estimator.estimate(portrait, boxes=[])
        == estimator.estimate_crops([])
        == list(estimator.estimate_many([]))
        == []
    )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda est, image: est.estimate(image, color="hsv"), "color"),
        (lambda est, image: est.estimate(image, min_face=2), "min_face"),
        (lambda est, image: est.estimate(image, boxes=[1, 2, 30, 40]), r"shape \(4,\)"),
        (lambda est, image: est.estimate(image, boxes=[(200, 200, 100, 100)]), "covers no pixel"),
        (lambda est, image: est.estimate(image, boxes=[(0.1, 0.1, 0.6, 0.6)]), "covers no pixel"),
        (lambda est, image: est.estimate(image, boxes=[(0, 0, np.nan, 9)]), "covers no pixel"),
        (lambda est, image: est.estimate(image, boxes="face"), "numbers"),
        (lambda est, image: est.estimate_many("a.jpg"), "in a list"),
        (lambda est, image: est.estimate_crops(image), "in a list"),
        (lambda est, image: Estimator(device="gpu"), "tensorrt, cuda, cpu"),
        (lambda est, image: Estimator(precision="half"), "fp32, fp16, int8"),
        (lambda est, image: Estimator(threads=0), "threads"),
        (lambda est, image: Estimator("nope"), "multifeature-lite"),
        (lambda est, image: Estimator("face-detector"), "expected a face-age model"),
    ],
)
def test_wrong_calls_say_what_was_expected(estimator, portrait, mistake, message):
    with pytest.raises(EdgeAgeError, match=message):
        mistake(estimator, portrait)


@pytest.mark.parametrize("file", ["age.weights", "age.fp32.onnx", "manifest.json"])
@pytest.mark.parametrize("damage", ["missing", "cut", "altered"])
def test_damaged_weights_name_the_path_and_the_remedy(own_model, portrait, file, damage):
    path = own_model / file
    content = path.read_bytes()
    path.unlink()
    if damage != "missing":
        path.write_bytes(content[:-99] if damage == "cut" else content[:-2] + b"?" + content[-1:])
    with pytest.raises(EdgeAgeError, match=rf"my model/{file} .* export the model folder again"):
        Estimator(own_model, device="cpu").estimate(portrait)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "Upgrade edgeage"),
        ({"format": 1}, "Train and export the model again"),
        ({"tells_apart": [13.5]}, "expected whole ages"),
        ({"calibration": {}}, "lacks 'alphas'"),
        ({"prior": [float("nan")]}, "NaN is not a number"),
    ],
)
def test_a_manifest_that_cannot_be_followed(own_model, change, message):
    path = own_model / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(EdgeAgeError, match=message):
        Estimator(own_model, device="cpu").warmup()


def test_a_manifest_that_names_other_tensors(own_model):
    path = own_model / "manifest.json"
    path.write_text(path.read_text().replace('"pixels"', '"Pixels"'))
    with pytest.raises(EdgeAgeError, match="its manifest does not name"):
        Estimator(own_model, device="cpu").warmup()


def test_exit_with_work_in_flight(python):
    script = """
        import threading, time, numpy as np, edgeage
        estimator = edgeage.Estimator(device="cpu")
        def work():
            while True:
                estimator.estimate(np.zeros((900, 900, 3), np.uint8))
        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.5)
        """
    assert python(script).stderr == ""


def test_a_run_leaves_nothing_behind_and_loads_no_training_code(python, tmp_path, monkeypatch):
    for variable in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"):
        monkeypatch.delenv(variable, raising=False)
    script = """
        import sys, edgeage
        assert edgeage.Estimator(device="cpu").estimate(sys.argv[1])
        assert not {"torch", "onnx", "export", "matplotlib"} & set(sys.modules)
        """
    python(script, sample_portrait(), HOME=str(tmp_path))
    assert not list(tmp_path.iterdir())  # ONNX Runtime's telemetry would keep a device id here
