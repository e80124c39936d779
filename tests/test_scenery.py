"""What never moves makes no visit and lends nobody its face; someone who keeps still stays a visitor."""

import cv2
import numpy as np
import pytest
from filming import BLANK, bust, showing

from edgeage.boxes import NO_BOXES, Motion
from edgeage.detection.stillness import StillnessClassifier, StillnessConfig
from edgeage.media.picture import load_picture
from export.face.data import read_faces

NOISE = np.random.default_rng(0).normal(0, 3, (5, *BLANK.shape))


def noisy(frame, number, gain=1.0):
    return (frame * gain + NOISE[number % len(NOISE)]).clip(0, 255).astype(np.uint8)


def test_a_poster_makes_no_visit_in_noise_and_changing_light(estimator):
    poster = showing((bust(), 200))
    tracker = estimator.tracker()
    gains = [1] * 15 + [0.6] * 15 + [0.02] * 15 + [1.2] * 15
    seen = [tracker.update(noisy(poster, number, gain), number / 3) for number, gain in enumerate(gains)]
    assert (len(seen[5]), seen[-1]) == (1, [])
    assert tracker.rest > 0
    assert tracker.close() == []


@pytest.mark.parametrize("first_x", [20, 255], ids=["poster seen first", "poster hidden at first"])
def test_someone_who_stands_in_front_of_a_poster_keeps_their_own_age(estimator, first_x):
    poster = showing((bust("collins", 150), 260, 30))
    visitor = bust(height=200)
    xs = [*range(first_x, 255, 15), *[255] * 50, *range(255, 490, 15)]
    tracker = estimator.tracker()
    for number, x in enumerate(xs):
        tracker.update(showing((visitor, x, 20), backdrop=poster), number / 10)
    for number in range(len(xs), len(xs) + 20):
        tracker.update(poster, number / 10)
    (visit,) = tracker.close()
    assert visit.age.years > 65
    assert visit.end == pytest.approx(len(xs) / 10, abs=0.3)


def test_a_mannequin_in_a_callers_boxes_makes_no_visit_and_keeps_no_walker(estimator):
    rng = np.random.default_rng(0)
    mannequin, walker = (cv2.resize(rng.integers(0, 255, (12, 4, 3), np.uint8), (40, 120)) for _ in range(2))
    tracker = estimator.tracker(lines={"door": ((500, 240), (500, 0))})
    for number, x in enumerate(range(100, 560, 6)):
        boxes = [(x, 62, x + 40, 182)]
        if abs(x - 300) > 15:
            boxes.append((300, 60, 340, 180))
        tracker.update(showing((mannequin, 300, 60), (walker, x, 62)), number / 10, boxes=boxes)
    (visit,) = tracker.close()
    assert (visit.start, len(visit.crossings)) == (0, 1)


@pytest.mark.parametrize(
    ("before", "after"),
    [(range(20, 200, 15), ()), ((), range(200, 380, 15)), ((), [203] * 4)],
    ids=["walks in", "walks off", "shifts once"],
)
def test_someone_who_sits_still_for_ten_minutes_is_one_visit(estimator, before, after):
    image = bust()
    sitting = [noisy(showing((image, 200)), number) for number in range(5)]
    frames = [showing((image, x)) for x in before] + sitting * 240 + [showing((image, x)) for x in after]
    tracker = estimator.tracker()
    for number, frame in enumerate(frames):
        tracker.update(frame, number / 2)
    (visit,) = tracker.close()
    assert (visit.start, visit.end) == (0, (len(frames) - 1) / 2)
    assert visit.age.years > 65


def test_only_so_many_spots_are_remembered():
    picture = load_picture(np.random.default_rng(0).integers(0, 255, (40, 640, 3), np.uint8))
    boxes = np.array([(x, 0, x + 20, 20) for x in range(0, 90, 30)], np.float32)
    model = StillnessClassifier(StillnessConfig(max_templates=2))
    model.classify(picture, NO_BOXES.boxes, boxes, 0)
    model.classify(picture, NO_BOXES.boxes, NO_BOXES.boxes, 19)
    assert model.classify(picture, NO_BOXES.boxes, boxes, 20).faces == [Motion.STILL, Motion.FIXED, Motion.FIXED]


@pytest.mark.parametrize(("clip", "people"), [("classroom.mp4", 4), ("walking-and-pause.mp4", 3)])
def test_real_people_who_sit_or_pause_are_visits(estimator, data, clip, people):
    assert len(list(estimator.watch(data / "video" / clip))) == people


@pytest.fixture(scope="module")
def child(data):
    faces = read_faces(data / "faces", "val", exact_only=True)
    return next(face.image[..., ::-1] for face in faces if face.source == "aaf" and 5 <= face.oldest <= 8)


@pytest.mark.parametrize(("left", "top", "side"), [(400, 10, 80), (430, 0, 70), (340, 20, 110)])
def test_a_childs_portrait_on_the_wall_ages_none_of_six_adults(estimator, data, child, left, top, side):
    portrait = cv2.resize(child, (side, side), interpolation=cv2.INTER_AREA)
    video = cv2.VideoCapture(data / "video/one-by-one-person-detection.mp4")
    tracker = estimator.tracker()
    place = np.s_[top : top + side, left : left + side]
    wall = None
    for number in range(1394):
        _, frame = video.read()
        if wall is None:
            wall = frame[place].astype(int)
        if number % 2:
            continue
        is_bare = np.abs(frame[place] - wall).max(2) < 45
        frame[place][is_bare] = portrait[is_bare]
        tracker.update(frame, number / 10)
        if not number:
            assert estimator.estimate(frame)[0].age.years < 13
    visits = tracker.close()
    assert [visit.start for visit in visits] == pytest.approx([6, 23, 51, 75, 92, 124], abs=1.5)
    assert not any(visit.age and visit.age.cue == "face" for visit in visits)
