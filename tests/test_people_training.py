import json
import zipfile

import cv2
import numpy as np
import pytest
import torch

from edgeage import _native
from edgeage.backends.choice import choose_backend
from edgeage.boxes import ious
from edgeage.errors import InputError
from edgeage.models.manifest import PEOPLE_MODEL, Model
from export.detector.scenes import NO_BOXES, Scene
from export.detector.views import View
from export.people import cameras
from export.people.detector_task import cell_targets, detection_loss
from export.people.evaluate import precision_recall
from export.people.figures import in_a_long_garment
from export.people.networks import BUNDLED_RUN, PersonNet, load_detector
from export.people.pasting import Canvas
from export.people.scenes import labelled_scenes, missed_bodies
from export.trainer import load_best


@pytest.mark.parametrize("seed", range(10))
def test_a_pasted_figure_is_learned_where_it_lies(seed):
    rng, canvas = np.random.default_rng(seed), Canvas(np.zeros((160, 160, 3), np.uint8))
    canvas.add_figure(
        np.full((90, 30, 4), 255, np.uint8), rng.uniform(30, 130), rng.uniform(0, 50), rng.uniform(24, 100), rng
    )
    rows, columns = np.nonzero(canvas.owners)
    assert canvas.boxes[0].tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert canvas.shown() == pytest.approx(1, abs=0.05)
    targets = cell_targets(canvas.boxes[0][None], np.zeros((0, 4), np.float32), 160)
    low, high = np.hsplit(targets.box, 2)
    maps = np.column_stack([np.where(targets.weight, 9, -9), (low + high) / 2, np.log(high - low)])
    boxes = _native.decode(maps.T.reshape(5, 20, 20).astype(np.float32, order="C"), 0.5, 8, 0.5, 0.5)
    assert len(boxes) and ious(boxes, canvas.boxes[0][None]).min() > 0.99


def test_the_checkpoint_is_the_bundled_detector(portrait):
    batch = portrait[:576:3, ::4].transpose(2, 0, 1)[None].copy()
    net = load_detector(BUNDLED_RUN)
    bundled = choose_backend("cpu", "fp32").open(Model(PEOPLE_MODEL).graphs["detector"])(batch)[0]
    assert np.abs(net(torch.from_numpy(batch))[0].detach().numpy() - bundled)[0, 0].max() < 0.05


def rows(*values):
    return np.array(values, np.float32)


def test_the_int8_detector_inherits_and_loads_in_its_own_form(tmp_path, portrait):
    parent = PersonNet().eval()
    net = PersonNet(int8=True).eval()
    net.inherit(parent, torch.from_numpy(portrait[:576:3, ::4].transpose(2, 0, 1)[None].copy()))
    merged = torch.rand(1, 64, 6, 6)
    torch.testing.assert_close(net.detections(merged), parent.detections(merged[:, :56]), atol=1e-4, rtol=1e-4)
    torch.save(net.state_dict(), tmp_path / "best.pt")
    assert load_detector(tmp_path).int8
    with pytest.raises(InputError, match="another kind of net"):
        load_best(PersonNet(), tmp_path)


def test_an_unlabelled_region_costs_nothing():
    image = np.zeros((64, 64, 3), np.uint8)
    maps = torch.full((1, 5, 8, 8), -20.0)
    maps[0, 0, 4, 4] = 5
    assert detection_loss(maps, [View(image, NO_BOXES, NO_BOXES)]) > 0.1
    assert detection_loss(maps, [View(image, NO_BOXES, rows((24, 24, 40, 40)))]) < 1e-6


def test_a_box_holds_one_head_and_the_space_under_the_others_is_ignored():
    heads = rows((20, 20), (27, 30), (150, 25))
    bodies = missed_bodies(heads, rows((0, 10, 40, 110)))
    np.testing.assert_allclose(bodies, [(2, 20, 52, 125), (125, 15, 175, 120)])


@pytest.mark.parametrize("source", ["llvip", "shanghaitech-b"])
def test_twin_photos_share_their_boxes_and_namesakes_do_not(tmp_path, source):
    photos = [
        {"id": number, "file_name": "a.png", "source": source, "original": original, "split": split}
        for number, (original, split) in enumerate([("1", "train"), ("1", "train"), ("2", "test")])
    ]
    notes = [
        {"image_id": 0, "bbox": [5, 5, 10, 30], "score": 0.99},
        {"image_id": 1, "bbox": [30, 5, 10, 30], "score": 0.4},
        {"image_id": 2, "bbox": [1, 1, 10, 30], "score": 0.99},
    ]
    with zipfile.ZipFile(tmp_path / "cctv.zip", "w") as archive:
        archive.writestr("a.png", cv2.imencode(".png", np.zeros((48, 48, 3), np.uint8))[1].tobytes())
        archive.writestr("annotations.json", json.dumps({"images": photos, "annotations": notes}))
    scenes = labelled_scenes(tmp_path / "cctv.zip", "train")
    sure = [[5, 5, 15, 35]]
    unsure = [[30, 5, 40, 35]]
    wanted = [(sure, unsure), (sure, unsure)] if source == "llvip" else [(sure, []), ([], unsure)]
    assert [(scene.boxes.tolist(), scene.unlabelled.tolist()) for scene in scenes] == wanted


@pytest.mark.parametrize("seed", range(5))
def test_boxes_follow_a_distorted_picture(seed):
    image = np.zeros((160, 160, 3), np.uint8)
    cv2.ellipse(image, (70, 80), (15, 40), 0, 0, 360, (255, 255, 255), -1)
    homography = cameras.distortion(160, np.random.default_rng(seed))
    x, y, width, height = cv2.boundingRect((cameras.distorted_image(image, homography)[..., 0] > 127).view(np.uint8))
    moved = cameras.distorted_boxes(rows((55, 40, 86, 121)), homography)
    assert ious(moved, rows((x, y, x + width, y + height))) > 0.88


def test_haze_takes_contrast_and_infrared_takes_colour(portrait):
    rng = np.random.default_rng(0)
    assert cameras.haze(portrait, rng, 0.3)[..., 0].std() / portrait[..., 0].std() == pytest.approx(0.3, abs=0.08)
    assert np.ptp(cameras.infrared(portrait, rng), axis=2).max() == 0


def test_a_long_garment_closes_the_gap_between_the_legs():
    figure = np.full((100, 30, 4), 255, np.uint8)
    figure[55:, 12:18] = 0
    assert in_a_long_garment(figure, np.random.default_rng(0))[55:85, 12:18, 3].min() == 255


def test_average_precision_excuses_short_and_unlabelled_people():
    people = rows((0, 0, 20, 50), (30, 0, 50, 50), (60, 0, 65, 10))
    scene = Scene(None, people, None, unlabelled=rows((100, 0, 150, 50)))
    found = rows(
        (110, 0, 130, 50, 0.95), (0, 0, 20, 50, 0.9), (60, 0, 65, 10, 0.8), (0, 60, 20, 110, 0.7), (30, 0, 50, 50, 0.6)
    )
    assert precision_recall([found], [scene]).average_precision() == pytest.approx((1 + 2 / 3) / 2)
    assert precision_recall([found[:2]], [scene]).average_precision() == 0.5
    curve = precision_recall([found], [scene])
    assert [curve.recall_at(precision) for precision in (0.6, 0.9)] == [1, 0.5]
    assert curve.at_score(0.65) == {"recall": 0.5, "precision": 0.5}
