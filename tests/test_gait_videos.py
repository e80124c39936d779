"""From a site's own videos to a gait model."""

import json
import shutil
import zipfile

import cv2
import numpy as np
import pytest
from filming import bust, write_video
from puppet import puppet

from edgeage import Estimator
from export.gait.data import read_walks
from export.trainer import CHECKPOINTS


def walker(name, cadence):
    """A puppet who crosses the view, with this portrait's face or with none."""
    for number, figure in enumerate(puppet(frames=14, fps=10, cadence=cadence, tall=330)):
        frame = np.full((400, 640, 3), 180, np.uint8)
        left = 10 + 26 * number
        frame[20 : 20 + figure.shape[0], left : left + figure.shape[1]][figure] = (60, 40, 30)
        if name:
            frame[30:86, left + 123 : left + 168] = cv2.resize(
                bust(name, 240)[10:180, 25:160], (45, 56), interpolation=cv2.INTER_AREA
            )
        yield frame


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    people = [("hopper", 110), ("collins", 115), (None, 110), ("collins", 120)]
    return [write_video(folder / f"{number}.mp4", list(walker(*person))) for number, person in enumerate(people)]


def test_videos_to_a_model(videos, tmp_path, export):
    data = tmp_path / "data"
    copy = shutil.copy(videos[0], tmp_path / "copy.mp4")
    assert json.loads(export("prepare", "walks", *videos, copy, "--data", data).stdout) == {"train": 2, "val": 1}
    old, young = read_walks(data, "train")
    assert old.age > 65 and 20 < young.age < 50
    with zipfile.ZipFile(data / "walks.zip") as archive:
        stored = cv2.imdecode(np.frombuffer(archive.read("0.png"), np.uint8), cv2.IMREAD_UNCHANGED)
    assert stored.ndim == 2 and np.isin(stored, (0, 255)).mean() > 0.95  # silhouettes, and no picture

    where = "--data", data, "--runs", tmp_path / "runs"
    start = "--start", CHECKPOINTS / "gaitset"
    assert "width=16" in export("train", "gait", "gaitset", *where, *start, "--width", 4, fails=True).stderr
    export("train", "gait", "gaitset", *where, *start, "--steps", 3)
    export("model", "gait", tmp_path / "site", *where)
    age = Estimator(gait=tmp_path / "site", device="cpu").estimate_gait(puppet())
    assert (age.model, age.synthetic) == ("site", False) and age.prob(13) > 0.5


def test_wrong_input_writes_nothing(videos, tmp_path, export):
    (tmp_path / "notes.mp4").write_text("no video")
    data = "--data", tmp_path / "data"
    assert "notes.mp4" in export("prepare", "walks", videos[0], tmp_path / "notes.mp4", *data, fails=True).stderr
    assert "--labels" in export("prepare", "walks", tmp_path, *data, fails=True).stderr
    assert "No walk" in export("prepare", "walks", videos[2], *data, fails=True).stderr
    assert not list(tmp_path.glob("data/*"))
