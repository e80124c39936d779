"""edgeage on an emulated AGX Orin, in its default power mode unless a test says otherwise. Run tests/run-orin."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import pytest
from board import CORES, Board
from filming import passing, write_video
from servers import free_port, until

from edgeage import Estimator, Store
from edgeage.cli.common import sample_portrait

TESTS = Path(__file__).parents[1]


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    """The host's half of the TensorRT double, and the board's settings."""
    folder = tmp_path_factory.mktemp("gpu")
    socket = folder / "socket"
    with running(sys.executable, TESTS / "simulated/sessions.py", socket), pytest.MonkeyPatch.context() as patch:
        until(socket.exists)
        patch.setenv("SIMULATED_HOST", str(socket))
        patch.setenv("SIMULATED_TENSORRT", "10.3.0")
        patch.setenv("SIMULATED_JETSON", "1")
        yield


@pytest.fixture
def board(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEAGE_CACHE", str(tmp_path / "engines"))
    orin = Board(Path(os.environ["EDGEAGE_ORIN"]))
    orin.set_online_cores(8)
    return orin


def test_the_board_has_jetpack_6s_python_and_its_trap(board):
    script = "import platform, numpy; print(platform.machine(), platform.python_version(), numpy.__version__)"
    machine, python, numpy = board.script(script).stdout.split()
    assert machine == "aarch64" and python.startswith("3.10.") and numpy.startswith("1.26.")
    assert "Assertion" in board.script("import onnxruntime", status=-signal.SIGABRT).stderr


def test_the_neon_kernels(board, tmp_path):
    for name in ("oracles.py", "test_kernels.py"):
        shutil.copy(TESTS / name, tmp_path)
    assert " passed" in board.run("-m", "pytest", "-q", "test_kernels.py", cwd=tmp_path).stdout


def test_doctor(board):
    report = json.loads(board.run("-m", "edgeage", "doctor", "--json").stdout)
    system, devices = report["system"], report["devices"]
    assert (system["simd"], system["auto"]) == ("neon", "tensorrt in fp16")
    assert system["video decoder"].startswith("nvv4l2decoder")
    assert "TensorRT 10.3.0" in devices["tensorrt"]["detail"] and "cuda-bindings" in devices["tensorrt"]["detail"]
    assert not devices["cpu"]["ok"] and "nvpmodel" in devices["cpu"]["detail"]


def test_the_cpu_names_nvpmodel_while_cores_are_offline(board):
    refused = board.run("-m", "edgeage", "estimate", "--device", "cpu", sample_portrait(), status=1)
    assert "nvpmodel" in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize(("precision", "years"), [("fp32", 0.01), ("fp16", 0.5)])
def test_the_cpu_gives_the_age_of_x86_with_all_cores(board, estimator, precision, years):
    board.set_online_cores(CORES)
    script = """
        import sys, edgeage
        (face,) = edgeage.Estimator(device="cpu", precision=sys.argv[1]).estimate(sys.argv[2])
        print(face.age.years)
        """
    age = float(board.script(script, precision, sample_portrait()).stdout)
    assert age == pytest.approx(estimator.estimate(sample_portrait())[0].age.years, abs=years)


def test_the_int8_graphs_for_cpus_give_the_outputs_of_x86(board):
    board.set_online_cores(CORES)
    script = """
        from edgeage.backends.onnx_runtime import OnnxRunner
        from edgeage.backends.reference import probes
        from edgeage.models.manifest import CPU_INT8, PEOPLE_MODEL, Model

        (maps,) = OnnxRunner(Model(PEOPLE_MODEL).graphs["detector"], CPU_INT8)(probes((3, 96, 96))[2:3])
        print(maps[0, 0].ravel().tolist())
        """
    on_x86 = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)])
    assert json.loads(board.script(script).stdout) == pytest.approx(json.loads(on_x86), abs=0.3)


def test_no_graph_overflows_in_real_fp16_at_its_largest_shape(board):
    """On Arm, ONNX Runtime really computes in FP16. That is slow to emulate, so each graph gets one glaring probe."""
    board.set_online_cores(CORES)
    script = """
        import json
        import numpy as np
        from edgeage.backends.onnx_runtime import OnnxRunner
        from edgeage.backends.reference import Reference, kept_values, probes
        from edgeage.models.manifest import Model, bundled_names

        GLARING = slice(2, 3)
        for name in bundled_names():
            for graph in Model(name).graphs.values():
                shape = graph.max_shape[1:]
                outputs = OnnxRunner(graph, "fp16")(probes(shape)[GLARING])
                for output, wanted in zip(outputs, Reference(graph).outputs("fp16", shape)):
                    error = (kept_values(output) - wanted[GLARING]).std() / (np.abs(wanted).mean() + 0.2)
                    print(json.dumps([graph.name, bool(np.isfinite(output).all()), float(error)]))
        """
    rows = [json.loads(line) for line in board.script(script).stdout.splitlines()]
    assert "person-detector/detector" in [name for name, _, _ in rows]
    assert [row for row in rows if not (row[1] and row[2] < 0.05)] == []


def test_a_folder_without_reference_outputs_is_checked_with_cores_offline(board, own_model):
    manifest = json.loads((own_model / "manifest.json").read_text())
    reference = manifest["graphs"]["age"].pop("reference")
    del manifest["checksums"][reference]
    (own_model / reference).unlink()
    (own_model / "manifest.json").write_text(json.dumps(manifest))
    script = """
        import sys
        from edgeage.backends.choice import choose_backend
        from edgeage.models.manifest import Model
        choose_backend("tensorrt", "fp16").open(Model(sys.argv[1]).graphs["age"])
        print("edgeage.backends.onnx_reference" in sys.modules, "onnxruntime" in sys.modules)
        """
    assert board.script(script, own_model).stdout == "True False\n"


@pytest.fixture
def clip(request, tmp_path):
    """Three people at a kiosk; without the real data, a portrait that moves."""
    real = request.config.getoption("--data") / "video/walking-and-pause.mp4"
    if real.exists():
        return real
    warnings.warn("A staged clip stands in for the real one: pass --data FOLDER.", stacklevel=1)
    return write_video(tmp_path / "clip.mp4", passing())


def as_the_board_sees_it(board, clip, folder):
    """A lossless copy of the clip, in the colours that FFmpeg gives it on Arm."""
    script = """
        import sys, av, numpy as np
        with av.open(sys.argv[1]) as clip:
            np.save(sys.argv[2], [frame.to_ndarray(format="bgr24") for frame in clip.decode(video=0)])
            print(clip.streams.video[0].average_rate)
        """
    fps = int(board.script(script, clip, folder / "frames.npy").stdout)
    return write_video(folder / "lossless.avi", np.load(folder / "frames.npy"), fps, codec="ffv1", pixels="bgr0")


def assert_same_visits(visits, wanted_visits, years):
    def left_edge(visit):
        left, *_ = visit.shot.box
        return left

    pairs = list(zip(sorted(visits, key=left_edge), sorted(wanted_visits, key=left_edge), strict=True))
    print([(visit.age.years, wanted.age.years) for visit, wanted in pairs])
    assert pairs
    for visit, wanted in pairs:
        assert (visit.start, visit.end) == pytest.approx((wanted.start, wanted.end), abs=0.2)
        assert visit.age.cue == wanted.age.cue and visit.age.years == pytest.approx(wanted.age.years, abs=years)


def test_the_service_on_tensorrt_gives_the_ages_and_visits_of_x86(board, estimator, clip, tmp_path):
    config, log_file, port = tmp_path / "edgeage.toml", tmp_path / "log", free_port()
    camera_table = f'[[camera]]\nname = "door"\nsource = "{clip}"'
    config.write_text(f'db = "visits.db"\n[estimator]\ndevice = "tensorrt"\n{camera_table}')
    command = board.python, "-m", "edgeage", "serve", "--config", config, "--port", port

    def ask(path, *body):
        request = Request(f"http://127.0.0.1:{port}{path}", *body)
        request.add_header("Authorization", f"Bearer {(tmp_path / 'visits.token').read_text().strip()}")
        with urlopen(request, timeout=600) as answer:  # it listens while it builds its engines, and answers after
            return json.load(answer)

    def finished():
        time.sleep(2)
        (camera,) = ask("/healthz")["cameras"]
        assert camera["problem"] is None
        return camera if camera["state"] == "finished" else None

    with log_file.open("w") as output, running(*command, cwd=tmp_path, stdout=output, stderr=output) as service:
        try:
            until(lambda: (tmp_path / "visits.token").exists() or service.poll() is not None, seconds=300)
            camera = until(finished, seconds=600)
            answer = ask("/v1/estimate", sample_portrait().read_bytes(), {"Content-Type": "image/jpeg"})
            service.terminate()
            assert service.wait(60) == 0
        finally:
            print(log := log_file.read_text())

    assert "Building the fp16 engine for person-detector/detector" in log and "tensorrt in fp16" in log
    assert len(list((tmp_path / "engines").glob("*.engine"))) == log.count("Building the")
    assert camera["decoder"]["name"] == "nvv4l2decoder"

    (wanted,) = estimator.estimate(sample_portrait())
    (face,) = answer["faces"]
    assert face["age"]["years"] == pytest.approx(wanted.age.years, abs=0.3)

    with Store(tmp_path / "visits.db") as store:
        visits = list(store)
    in_fp16 = Estimator(device="cpu", precision="fp16")
    assert_same_visits(visits, in_fp16.watch(as_the_board_sees_it(board, clip, tmp_path)), years=0.05)
    # By default x86 computes in FP32, and its colours are a level darker. Each moves these small faces by over a year.
    assert_same_visits(visits, estimator.watch(clip), years=2)
