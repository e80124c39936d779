"""Behaviour that only real photos can show. These use the val split, and skip without the data."""

from contextlib import closing
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgeage import count
from edgeage.media.sources import parse_source
from edgeage.media.video import open_video
from export.degrade import darken
from export.detector.scenes import faceless_scenes
from export.face.data import read_faces
from export.face.evaluate import DEGRADATIONS

ONE_BY_ONE = "one-by-one-person-detection.mp4"
WALKING = "face-demographics-walking.gif"
PETS = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")


def not_yet(reason):
    """A bar that the bundled models miss. The test fails once a model meets it, so that the mark is taken off."""
    return pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)


def padded(chip):
    """An RGB face chip as a BGR photo, with half its size in grey on each side."""
    margin = len(chip) // 2
    return np.pad(chip[..., ::-1], ((margin, margin), (margin, margin), (0, 0)), constant_values=128)


def frames_of(path):
    with closing(open_video(parse_source(path))) as video:
        yield from video.frames()


@pytest.fixture(scope="module")
def faces(data):
    return read_faces(data / "faces", "val", exact_only=True)


def test_small_children_read_as_children(estimator, faces):
    found = estimator.estimate_many(padded(face.image) for face in faces if face.oldest <= 4)
    years = np.array([each[0].age.years if each and each[0].age else np.inf for each in found])
    assert len(years) > 50 and np.median(years) < 4 and (years < 13).mean() > 0.95


def test_a_parent_with_a_child(estimator, faces):
    portraits = [face for face in faces if face.source == "aaf"]
    pairs = zip((f for f in portraits if 28 <= f.oldest <= 45), (f for f in portraits if f.oldest <= 6), strict=False)
    right = []
    for parent, child in pairs:
        found = estimator.estimate(padded(np.hstack([parent.image, child.image])))
        years = [face.age.years for face in sorted(found, key=lambda face: face.box) if face.age]
        right.append(len(years) == 2 and years[0] > 13 > years[1])
    assert len(right) > 10 and np.mean(right) > 0.9


@pytest.fixture(scope="module")
def children(faces):
    return [face for face in faces if face.oldest < 13]


@pytest.fixture(scope="module")
def degraded_children(estimator, children):
    """For a degradation, the ages that the children get, each with the true one."""

    @cache
    def read(degradation):
        rng = np.random.default_rng(0)
        found = estimator.estimate_many(padded(DEGRADATIONS[degradation](child, rng)) for child in children)
        return [
            (each[0].age, child.oldest) for each, child in zip(found, children, strict=True) if each and each[0].age
        ]

    return read


def confident_adults(ages):
    return sum(age.prob(18) > 0.9 for age, _ in ages)


@pytest.mark.parametrize("degradation", DEGRADATIONS)
def test_children_who_are_hard_to_see_are_mostly_in_their_intervals(children, degraded_children, degradation):
    ages = degraded_children(degradation)
    missed = sum(not age.interval()[0] <= true <= age.interval()[1] for age, true in ages)
    assert missed <= 0.15 * len(children)
    assert confident_adults(ages) <= 4  # holds the line while the test below is expected to fail


TOO_MANY_ADULTS = "dark and noisy", "40 px, JPEG 15", "sunglasses"


@pytest.mark.parametrize(
    "degradation",
    [
        pytest.param(name, marks=not_yet("over 1% of children read as adults") if name in TOO_MANY_ADULTS else ())
        for name in DEGRADATIONS
    ],
)
def test_a_child_who_is_hard_to_see_is_no_confident_adult(children, degraded_children, degradation):
    assert confident_adults(degraded_children(degradation)) <= 0.01 * len(children)


@pytest.fixture(scope="module")
def empty_rooms(estimator, data):
    """The faces found in each photo without people."""
    empty = [scene.image for scene in faceless_scenes(data / "scenes", "val") if not len(scene.unlabelled)]
    assert len(empty) > 30
    return list(estimator.estimate_many(empty, color="rgb"))


def test_few_faces_in_rooms_with_nobody_in_them(empty_rooms):
    assert sum(map(len, empty_rooms)) <= 0.05 * len(empty_rooms)


@not_yet("the face detector finds two")
def test_no_face_in_rooms_with_nobody_in_them(empty_rooms):
    assert sum(map(len, empty_rooms)) <= 1


def test_no_age_in_rooms_with_nobody_in_them(empty_rooms):
    assert not any(face.age for faces in empty_rooms for face in faces)


def test_no_face_on_the_back_of_a_head(estimator, data):
    video = cv2.VideoCapture(data / "video/one-by-one-person-detection.mp4")
    backs = [(7, 16), (24, 42), (51, 66), (76, 83), (93, 117), (125, 133)]  # seconds, model-labelled
    for second in (second for first, last in backs for second in range(first, last + 1)):
        video.set(cv2.CAP_PROP_POS_MSEC, 1000 * second)
        assert estimator.estimate(video.read()[1]) == [], second


def test_a_head_turned_past_profile_gets_no_age(estimator, data):
    video = cv2.VideoCapture(data / "video/one-by-one-person-detection.mp4")
    faces = [face for _ in range(1394) for face in estimator.estimate(video.read()[1])]
    assert "turned" in {face.problem for face in faces} and not any(face.age for face in faces)


@pytest.mark.parametrize("height", [180, 432, 1080])
def test_visitors_seen_from_behind_count_and_get_no_face_age(estimator, data, height):
    tracker = estimator.tracker()
    for number, frame in enumerate(frames_of(data / "video" / ONE_BY_ONE)):
        if not number % 2:
            tracker.update(cv2.resize(frame.pixels(), (height * 16 // 9, height)), frame.t)
    visits = tracker.close()
    assert len(visits) == 6 and not any("face" in one.cues or (one.age and one.age.years <= 18) for one in visits)


@pytest.mark.parametrize(("clip", "people"), [(ONE_BY_ONE, 6), (WALKING, 2), ("TUD-Stadtmitte.mp4", 10)])
def test_the_visits_in_real_clips(estimator, data, clip, people):
    visits = list(estimator.watch(data / "video" / clip))
    assert abs(len(visits) - people) <= people // 10 * 2 and all(visit.age.years > 18 for visit in visits if visit.age)


@pytest.mark.parametrize(("clip", "people"), [("store-aisle.mp4", 3), ("classroom.mp4", 4)])
def test_people_who_hardly_move_each_make_a_visit(estimator, data, clip, people):
    assert len(list(estimator.watch(data / "video" / clip))) == people


@pytest.fixture(scope="module")
def pets_visits(estimator):
    if not PETS.exists():
        pytest.skip("needs Debian's opencv-doc")
    return list(estimator.watch(PETS))


def test_few_of_the_people_in_pets_are_counted_twice(pets_visits):
    """The truth leaves out those on the pavement at the top of the picture."""
    assert 19 <= sum(visit.shot.box[3] > 160 for visit in pets_visits) <= 22


@not_yet("two passers-by that the truth leaves out are found too")
def test_the_19_people_in_pets_make_at_most_23_visits(pets_visits):
    assert len(pets_visits) <= 23


@not_yet("tracks break behind the sign, and passers-by that the truth leaves out are found too")
def test_the_19_people_in_pets_make_at_most_22_visits(pets_visits):
    assert len(pets_visits) <= 22


def test_no_seniors_are_counted_in_pets_from_the_prior_alone(pets_visits):
    counts = count(pets_visits, [0, 13, 65, 101]).merged
    assert counts.expected[0] < 0.5
    assert counts.groups == (0, 13, 101) or counts.expected[2] < 1


def test_teenagers_who_stay_pass_no_more_often_than_in_one_photo(estimator, faces):
    gate = estimator.gate(18, 0.3)
    rng = np.random.default_rng(0)
    passes = []
    for teenager in [face for face in faces if 13 <= face.oldest < 18][:40]:
        tracker = estimator.tracker()
        image = padded(teenager.image)
        frames = [
            np.roll(darken(image, rng, rng.uniform(0.7, 1.1), 4), rng.integers(-3, 4, 2), (0, 1)) for _ in range(30)
        ]
        photos = [any(gate(face) == "over" for face in estimator.estimate(frame)) for frame in frames]
        tracked = [gate(person) == "over" for t, frame in enumerate(frames) for person in tracker.update(frame, t / 10)]
        passes.append((any(tracked), photos[0], any(photos)))
    on_video, in_one_photo, in_any_photo = np.sum(passes, 0)
    assert 0 < on_video <= in_one_photo < in_any_photo
