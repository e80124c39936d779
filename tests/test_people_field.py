"""What real cameras show the person detector. Real photos are from `val`, and their boxes are model-labelled."""

import json
import zipfile
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from filming import showing
from skimage.data import chelsea

from edgeage.backends.choice import choose_backend
from edgeage.boxes import ious
from edgeage.media.picture import Picture
from edgeage.models.manifest import CPU_INT8, PEOPLE_MODEL, Model
from edgeage.people.nets import CONFIDENT_SCORE, PersonNets, shrink_factor
from export.detector.scenes import NO_BOXES, Scene
from export.people.evaluate import precision_recall
from export.people.figures import in_a_long_garment, trimmed
from export.people.pasting import Canvas
from export.people.scenes import ccp_outlines, labelled_scenes

FPS = 10


@pytest.fixture(scope="module")
def detect():
    nets = PersonNets(Model(PEOPLE_MODEL), choose_backend("cpu", "auto").open)
    return lambda rgb: nets.detect(Picture(np.ascontiguousarray(rgb), False), shrink_factor(*rgb.shape[:2]))


@pytest.fixture(scope="module")
def room(data):
    """An empty room with a pedestal table, as BGR."""
    _, frame = cv2.VideoCapture(str(data / "video/one-by-one-person-detection.mp4")).read()
    return frame


@pytest.fixture(scope="module")
def figures(data):
    return [trimmed(person) for person, _ in islice(ccp_outlines(data / "scenes", "val"), 40)]


def val_photos(path, wanted):
    photos = json.loads(zipfile.ZipFile(path).read("annotations.json"))["images"]
    entries = [photo for photo in photos if photo["split"] == "val"]
    return [scene for photo, scene in zip(entries, labelled_scenes(path, "val"), strict=True) if wanted(photo)]


def confident(detect, scenes):
    """The recall and precision of the boxes that can start a track."""
    return precision_recall([detect(scene.image) for scene in scenes], scenes).at_score(CONFIDENT_SCORE)


def visits(estimator, frames):
    tracker = estimator.tracker()
    for number, frame in enumerate(frames):
        tracker.update(frame, number / FPS)
    return tracker.finished() + tracker.close()


def test_a_cpu_runs_the_bundled_detector_in_int8():
    assert CPU_INT8 in Model(PEOPLE_MODEL).graphs["detector"].files


def test_long_dresses_are_found_in_a_hazy_lobby_with_stretched_pixels(detect, room, figures):
    rng = np.random.default_rng(0)
    scenes = []
    for first in range(0, len(figures), 4):
        canvas = Canvas(cv2.resize(room[..., ::-1], (720, 720)))
        for x, figure in zip((110, 280, 440, 610), figures[first:], strict=False):
            canvas.add_figure(in_a_long_garment(figure, rng), x, rng.uniform(80, 300), rng.uniform(120, 260), rng)
        hazy = cv2.GaussianBlur(0.35 * canvas.image[:576] + 110, None, 1) + rng.normal(0, 2, (576, 720, 3))
        boxes = np.array(canvas.boxes) * np.float32([4 / 3, 1, 4 / 3, 1])
        scenes.append(Scene(cv2.resize(hazy.astype(np.uint8), (960, 576)), boxes, None, NO_BOXES))
    found = confident(detect, scenes)
    assert found["recall"] >= 0.9
    assert found["precision"] >= 0.9


def night_scenes(data, *, thermal):
    """In grey. LLVIP has each scene from two cameras, and only the thermal one's pictures are grey to begin with."""
    scenes = val_photos(data / "people/cctv.zip", lambda photo: photo["source"] == "llvip")
    scenes = [scene for scene in scenes if (np.ptp(scene.image, axis=2).mean() < 1) == thermal]
    assert len(scenes) == 5
    return [replace(scene, image=scene.image.mean(2, keepdims=True).repeat(3, 2).astype(np.uint8)) for scene in scenes]


def test_most_people_are_found_in_infrared(detect, data):
    found = confident(detect, night_scenes(data, thermal=True))
    assert found["recall"] > 0.6
    assert found["precision"] >= 0.9


@pytest.mark.xfail(strict=True, reason="13 of 18 can start a track in the thermal pictures, and 9 in the unlit ones.")
@pytest.mark.parametrize("thermal", [True, False], ids=["thermal", "unlit"])
def test_four_in_five_are_found_at_night(detect, data, thermal):
    found = confident(detect, night_scenes(data, thermal=thermal))
    assert found["recall"] >= 0.8
    assert found["precision"] >= 0.9


def test_neighbours_under_umbrellas_are_found_one_by_one(detect, room, figures):
    rng = np.random.default_rng(0)
    scenes = []
    for pair in zip(figures[::2], figures[1::2], strict=True):
        canvas = Canvas(cv2.resize(room[..., ::-1], (480, 480)))
        for x, figure in zip((150, 215), pair, strict=True):
            canvas.add_figure(figure, x, 190, 170, rng)
        for box in canvas.boxes:
            canvas.add_umbrella(box, rng)
        scenes.append(Scene(canvas.image, np.array(canvas.boxes), None, NO_BOXES))
    found = confident(detect, scenes)
    assert found["recall"] >= 0.9
    assert found["precision"] >= 0.9


def test_someone_under_a_real_umbrella_is_found(detect, data):
    (scene,) = val_photos(data / "people/everyday.zip", lambda photo: "umbrella" in photo["original"])
    best = detect(scene.image)[:1]
    assert best[0, 4] >= CONFIDENT_SCORE
    assert ious(best, scene.boxes).max() > 0.5


@pytest.mark.parametrize("height", [60, 120, 240])
def test_a_cat_makes_no_visit(estimator, height):
    cat = cv2.resize(chelsea()[..., ::-1], (height * 3 // 2, height), interpolation=cv2.INTER_AREA)
    assert visits(estimator, [showing((cat, x, 240 - height)) for x in range(20, 280, 10)]) == []


def test_real_animals_are_not_people(detect, data):
    animals = [scene for scene in labelled_scenes(data / "people/everyday.zip", "val") if not len(scene.boxes)]
    animals = [scene for scene in animals if not len(scene.unlabelled)]
    assert len(animals) >= 3
    assert max(detect(scene.image)[:, 4].max(initial=0) for scene in animals) < CONFIDENT_SCORE


def test_a_stand_is_not_a_person(detect, estimator, room):
    """A pedestal table, and beside it a sign on a tripod, as tall as a person."""
    frame = room.copy()
    for foot in (265, 300, 335):
        cv2.line(frame, (300, 250), (foot, 370), (40, 40, 40), 4, cv2.LINE_AA)
    cv2.line(frame, (300, 130), (300, 250), (40, 40, 40), 6)
    cv2.rectangle(frame, (265, 60), (335, 170), (120, 60, 30), -1)
    assert detect(frame[..., ::-1])[:, 4].max(initial=0) < CONFIDENT_SCORE
    rng = np.random.default_rng(0)
    assert (
        visits(estimator, [cv2.add(frame, rng.integers(5, size=frame.shape, dtype=np.uint8)) for _ in range(30)]) == []
    )
