"""A few steps of each training on CUDA: `tests/run-gpu`. They download nothing, and use toy data.

TRAINING_DEVICE=cpu runs them without a GPU, which checks these tests themselves.
"""

import json
import math
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toy_bodies import write_toy_bodies
from toy_data import write_toy_data

pytestmark = pytest.mark.gpu
DEVICE = os.environ.get("TRAINING_DEVICE", "cuda")
CHECKPOINTS = Path(__file__).parents[1] / "export/checkpoints"
BUNDLED_FACE = CHECKPOINTS / "face"
TRAININGS = {
    "lite": ["face"],
    "distil": ["face", "--recipe", "distil", "--start", BUNDLED_FACE, "--teacher", BUNDLED_FACE],
    "int8": ["face", "--recipe", "imitate", "--start", BUNDLED_FACE, "--teacher", BUNDLED_FACE],
    "teacher": ["face", "--recipe", "teacher"],
    "multifeature": ["face", "--recipe", "multifeature"],
    "gaitset": ["gait", "gaitset"],
    "body": ["body", "--no-teacher", "--walkers", 0],
    "geinet": ["gait", "geinet"],
    **{name: [name] for name in ("proposer", "refiner", "people", "people-teacher", "people-int8", "segmenter")},
}


def _write_walks(folder):
    rows = ["id,age,split"]
    for subject in range(24):
        (folder / f"{subject}/a").mkdir(parents=True)
        for frame in range(10):
            mask = np.zeros((64, 44), np.uint8)
            mask[2:62, 14 : 24 + (subject + frame) % 9] = 255
            Image.fromarray(mask).save(folder / f"{subject}/a/{frame}.png")
        rows.append(f"{subject},{3 * subject + 3},{'train' if subject % 3 else 'val'}")
    (folder / "ages.csv").write_text("\n".join(rows))


@pytest.fixture(scope="module")
def toy(tmp_path_factory, request):
    torch = pytest.importorskip("torch")
    if DEVICE == "cuda" and not torch.cuda.is_available():
        pytest.skip("torch finds no CUDA device")
    pytest.importorskip("export.__main__")
    folder = tmp_path_factory.mktemp("toy")
    write_toy_data(folder / "data", folder / "runs")
    write_toy_bodies(folder / "data")
    _write_walks(folder / "walks")
    walks = "walks", folder / "walks", "--labels", folder / "walks/ages.csv", "--height", 64
    request.getfixturevalue("export")("prepare", *walks, "--data", folder / "data")
    shutil.copytree(CHECKPOINTS / "proposer", folder / "runs/proposer")
    return folder


@pytest.fixture
def offline(toy, monkeypatch):
    """Pretrained weights are downloads, and generated walkers need real norms. Neither touches the device."""
    for module in ("face.nets.lite", "detector.refiner_task", "people.detector_task", "people.segmenter_task"):
        monkeypatch.setattr(f"export.{module}.load_pretrained", lambda *_: None)
    monkeypatch.setattr("export.face.nets.teacher.Teacher.initialize", lambda *_: None)
    monkeypatch.setattr("export.people.figures.Population", lambda _: None)
    monkeypatch.setattr("export.people.figures._walker_masks", lambda *_, **__: [])


@pytest.mark.parametrize("numbers", [[], ["--bfloat16"]], ids=["float32", "bfloat16"])
@pytest.mark.parametrize("name", TRAININGS)
def test_real_gpu_trains(toy, offline, export, tmp_path, name, numbers):
    runs = shutil.copytree(toy / "runs", tmp_path / "runs")
    where = "--data", toy / "data", "--runs", runs, "--device", DEVICE
    if name == "people-int8":
        export("train", "people-teacher", *where, "--steps", 1)
    printed = export("train", *TRAININGS[name], *where, "--steps", 3, *numbers).stdout
    figures = json.loads(printed.splitlines()[-1])
    assert figures["step"] == 3 and math.isfinite(figures["loss"]) and list(runs.glob("*/last.pt"))
