import json
import os

import numpy as np
import pytest
from click.testing import CliRunner

from edgeage import EdgeAgeError, Estimator
from edgeage.backends.onnx_runtime import OnnxRunner
from edgeage.backends.trt.builder import build_engine
from edgeage.backends.trt.library import Library
from edgeage.cli import main
from edgeage.measure.power import watts
from edgeage.models.manifest import DETECTOR, PRECISIONS, Model, bundled_names

GRAPHS = {graph.name: graph for name in bundled_names() for graph in Model(name).graphs.values()}


@pytest.fixture(scope="module")
def rtx():
    return Library(pytest.importorskip("tensorrt_rtx"))


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", GRAPHS)
def test_tensorrt_builds_every_bundled_graph(rtx, name, precision):
    engine, _ = build_engine(rtx, GRAPHS[name], precision, capability="SM86")
    assert len(engine) > 10_000


def test_tensorrt_says_why_it_cannot_read_a_graph(rtx, own_model):
    (own_model / "age.fp16.onnx").write_bytes(b"not a graph")
    with pytest.raises(EdgeAgeError, match=r"cannot read .*age\.fp16\.onnx"):
        build_engine(rtx, Model(own_model).graphs["age"], "fp16", capability="SM86")


@pytest.mark.parametrize(("precision", "years"), [("fp16", 0.3), ("int8", 3)])
def test_every_precision_runs_on_a_cpu(estimator, portrait, precision, years):
    (face,) = Estimator(device="cpu", precision=precision).estimate(portrait, color="rgb")
    assert face.age.years == pytest.approx(estimator.estimate(portrait, color="rgb")[0].age.years, abs=years)


def test_without_a_gpu_auto_says_why_and_a_named_device_fails(python):
    child = python(
        """
        import edgeage
        chosen = edgeage.Estimator()
        print(chosen.device, chosen.precision, chosen.device_reason)
        for device in ("tensorrt", "cuda"):
            try:
                edgeage.Estimator(device=device)
            except edgeage.EdgeAgeError as error:
                print(error)
        """,
        CUDA_VISIBLE_DEVICES="",
    )
    chosen, tensorrt, cuda = child.stdout.splitlines()
    assert chosen.startswith("cpu auto") and "Not tensorrt or cuda" in chosen
    assert all("is not available" in error and "NVIDIA driver" in error for error in (tensorrt, cuda))


@pytest.mark.parametrize(
    "batch", [np.zeros((1, 3, 48, 48)), np.zeros((1, 3, 9, 48), np.uint8), np.zeros((0, 3, 48, 48), np.uint8)]
)
def test_a_runner_checks_its_input(batch):
    with pytest.raises(EdgeAgeError, match="expected uint8"):
        OnnxRunner(Model(DETECTOR).graphs["refiner"], "fp32")(batch)


def test_doctor_reports_devices_and_a_damaged_model(own_model):
    healthy = CliRunner().invoke(main, ["doctor"])
    assert healthy.exit_code == 0 and "simd" in healthy.stdout and "ok: ONNX Runtime on the CPU" in healthy.stdout
    (own_model / "age.weights").write_bytes(b"cut")
    result = CliRunner().invoke(main, ["doctor", str(own_model), "--json"])
    assert (
        result.exit_code == 1 and "age.weights is cut" in json.loads(result.stdout)["models"][str(own_model)]["detail"]
    )


NANO = "RAM 2448/7620MB (lfb 2x4MB) CPU [3%@729,off] GR3D_FREQ 0%@[305] VDD_IN 4500mW/4400mW VDD_SOC 1400mW/1400mW"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (NANO, 4.5),
        ("GR3D_FREQ @[1,2,3] NEW_TOKEN 7 VDD_IN 5000mW/4000mW/6000mW VDD_CPU_GPU_CV 600mW/500mW/900mW", 5),
        ("VDD_GPU_SOC 2000mW/1mW VDD_CPU_CV 500mW/1mW VIN_SYS_5V0 3000mW/1mW VDDQ_VDD2_1V8AO 700mW/1mW", 5.5),
        ("RAM 1/2MB", None),
    ],
)
def test_tegrastats_lines(line, expected):
    assert watts(line) == expected


def test_bench_on_a_jetsons_tools(tmp_path, monkeypatch):
    for name, script in {
        "tegrastats": f"echo '{NANO}'; exec sleep 60",
        "nvpmodel": "echo 'NV Power Mode: 15W'; echo 0",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    figures = json.loads(CliRunner().invoke(main, ["bench", "--device", "cpu", "--calls", "20", "--json"]).stdout)
    assert (figures["power_mode"], figures["watts"], figures["peak_gpu_mb"]) == (
        "15W",
        {"mean": 4.5, "peak": 4.5},
        None,
    )
    assert all(0 < times["p50"] <= times["p99"] for times in figures["latency_ms"].values())
    assert min(figures["cold_start_s"], figures["peak_host_mb"], *figures["faces_per_second"].values()) > 0
    table = CliRunner().invoke(main, ["bench", "--device", "cpu", "--calls", "20"]).stdout
    assert "frame to ages" in table and "4.5 W" in table
