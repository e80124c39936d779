"""From a user's video to a person detector of their own."""

import json
import zipfile
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from filming import BLANK, bust, passing, showing, write_video

from edgeage import Estimator
from edgeage.boxes import ious
from edgeage.models.manifest import PEOPLE_MODEL, Model
from export.people.labelling import Labeller
from export.people.networks import BUNDLED_RUN
from export.people.scenes import site_scenes
from export.people.sites import SITES, add_video, spread_frames
from export.trainer import read_best


def someone(_):
    return np.array([[10, 10, 60, 120, 0.99]], np.float32)


def nobody(_):
    return np.zeros((0, 5), np.float32)


def test_a_video_becomes_a_detector_that_the_estimator_loads(export, tmp_path, monkeypatch):
    """With the real DETR. Sizes are cut down to keep it quick."""
    monkeypatch.setattr("export.people.detector_task.PIXELS_A_BATCH", 110_000)
    monkeypatch.setattr("export.people.release.SAMPLES", 16)
    monkeypatch.setattr("export.people.release.DETECTOR_SHAPES", [(1, 3, 32, 32), (1, 3, 32, 32), (1, 3, 256, 864)])
    video = write_video(tmp_path / "front door.mp4", passing(seconds=3))
    where = "--data", tmp_path / "site", "--runs", tmp_path / "runs"

    counts = json.loads(export("prepare", "people", video, "--frames", 4, *where).stdout)
    assert counts == {"video": str(video), "train": 3, "val": 1, "people": 4}
    (last,) = site_scenes(tmp_path / "site", "val")
    assert ious(last.boxes, np.array([[387, 40, 517, 210]], np.float32)) > 0.6

    export("train", "people", "--steps", 8, *where)
    change = read_best(tmp_path / "runs/people")["head.weight"] - read_best(BUNDLED_RUN)["head.weight"]
    assert 1e-4 < change.abs().max() < 0.01

    export("model", "people", tmp_path / "my-people", *where)
    own = Model(tmp_path / "my-people").manifest
    bundled = Model(PEOPLE_MODEL).manifest
    assert own["accuracy"]["fp32"]["your videos"] > 0.9
    assert own["checksums"]["detector.weights"] != bundled["checksums"]["detector.weights"]
    assert own["checksums"]["segmenter.weights"] == bundled["checksums"]["segmenter.weights"]
    assert len(list(Estimator(people=tmp_path / "my-people", device="cpu").watch(video))) == 1


def test_frames_come_from_all_of_a_video_and_a_still_stretch_gives_one(tmp_path):
    brightening = [np.full((64, 64, 3), level, np.uint8) for level in range(15, 256, 20)]
    video = write_video(tmp_path / "a.mp4", 30 * brightening[:1] + brightening, fps=1)
    assert len(spread_frames(video, 100)) == len(brightening)
    assert [frame.mean() for frame in spread_frames(video, 4)] == pytest.approx([15, 95, 175, 255], abs=4)


def test_a_video_is_stored_once_privately_and_without_its_name(tmp_path):
    video = write_video(tmp_path / "ward 3.mp4", passing(seconds=5))
    other = write_video(tmp_path / "other.mp4", passing(seconds=2.5))
    add_video(video, tmp_path, 10, someone)
    add_video(other, tmp_path, 10, someone)
    add_video(video.rename(tmp_path / "ward 3 copy.mp4"), tmp_path, 10, someone)
    assert [len(site_scenes(tmp_path, split)) for split in ("train", "val")] == [8 + 4, 2 + 1]
    assert (tmp_path / SITES).stat().st_mode & 0o077 == 0
    for path in (tmp_path / SITES).iterdir():
        assert "ward" not in path.name + zipfile.ZipFile(path).read("annotations.json").decode()


def test_bad_input_says_what_to_do(export, tmp_path, monkeypatch):
    monkeypatch.setattr("export.people.commands.Labeller", lambda *_: SimpleNamespace(crowd=nobody))
    where = "--data", tmp_path, "--runs", tmp_path / "runs"
    assert "Name the videos" in export("prepare", "people", *where, fails=True).output
    assert "prepare people VIDEO" in export("train", "people", *where, fails=True).output
    (tmp_path / "notes.mp4").write_text("not a video")
    assert "notes.mp4" in export("prepare", "people", tmp_path / "notes.mp4", *where, fails=True).output
    export("prepare", "people", write_video(tmp_path / "empty.mp4", [BLANK, showing((bust(), 0))]), *where)
    assert "found nobody" in export("train", "people", *where, fails=True).output
    assert "python -m export train" in export("model", "people", tmp_path / "model", *where, fails=True).output


def test_a_run_of_another_net_is_not_resumed(export, tmp_path):
    add_video(write_video(tmp_path / "a.mp4", passing()), tmp_path, 4, someone)

    torch.save({"net": {"weight": torch.ones(1)}}, tmp_path / "people/last.pt")
    assert "another kind of net" in export("train", "people", "--data", tmp_path, "--runs", tmp_path, fails=True).output


def test_tiles_find_the_rest_of_a_crowd_and_cut_nobody_in_half():
    class StopsAtFifteen(Labeller):
        def __init__(self):
            pass

        def people(self, image, zoom):
            *_, stats, _ = cv2.connectedComponentsWithStats(image[..., 0].copy())
            return np.array([(x, y, x + w, y + h, 0.99) for x, y, w, h, _ in stats[1:16]], np.float32)

    boxes = np.array([(x, y, x + 20, y + 60) for x in range(0, 600, 100) for y in range(0, 400, 105)])
    image = np.zeros((400, 600, 3), np.uint8)
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = 255
    fits = ious(StopsAtFifteen().crowd(image), boxes.astype(np.float32))
    assert fits.max(0).min() > 0.99  # everyone is found
    assert fits.max(1).min() > 0.99  # and every box is whole
