import numpy as np
import pytest
from filming import BLANK

from edgeage.backends.choice import choose_backend
from edgeage.boxes import Box
from edgeage.cues.body import BodyCue
from edgeage.cues.cue import Scene
from edgeage.detection.detector import Detections
from edgeage.media.picture import Picture
from edgeage.models.manifest import Model
from edgeage.people.body import BODY_MODEL, GREY, GROUP_OF_AGE, BodyAgeModel, body_crops
from edgeage.tracking.config import TrackerConfig
from edgeage.tracking.events import Sighting
from edgeage.tracking.track import Track
from export.body.data import read_bodies
from export.body.network import BodyNet
from export.body.release import model_group_probs
from export.body.scores import aucs
from export.body.views import plain_views
from export.trainer import CHECKPOINTS, load_best, predict

NOISE = np.random.default_rng(0).integers(256, size=BLANK.shape, dtype=np.uint8)
CLEAR = Box(300, 60, 345, 180)


@pytest.fixture(scope="module")
def model():
    return BodyAgeModel(Model(BODY_MODEL, "body-age"), choose_backend("cpu", "fp32").open)


def rows(*boxes):
    return np.array(boxes, np.float32).reshape(-1, 4)


def test_one_answer_a_box_and_none_for_a_small_one(model):
    picture = Picture(NOISE, bgr=True)
    small, age, _ = model.predict(picture, rows((0, 0, 12, 30), CLEAR, (0, 0, 640, 240)))
    assert small is None
    assert (age.cue, age.synthetic) == ("body", False)
    (alone,) = model.predict(Picture(NOISE[..., ::-1].copy(), bgr=False), rows(CLEAR))
    np.testing.assert_allclose(alone.probs, age.probs, rtol=1e-3)
    assert model.predict(picture, rows()) == []


def test_the_likelihood_is_flat_within_each_group(model):
    (age,) = model.predict(Picture(NOISE, bgr=True), rows(CLEAR))
    likelihood = age.probs / age.usual
    for group in range(3):
        within = likelihood[group == GROUP_OF_AGE]
        np.testing.assert_allclose(within, within[0], rtol=0.01)


def test_a_crop_is_centred_on_its_box_and_grey_outside_the_picture():
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[:, :40] = 255
    (crop,) = body_crops(Picture(pixels, bgr=False), rows((0, 0, 40, 100)), 120)
    expected = np.full((120, 60), GREY)
    expected[10:110, 10:50] = 255
    expected[10:110, 50:] = 0
    np.testing.assert_array_equal(crop[0], expected)


def test_the_checkpoint_is_the_bundled_net():
    crops = body_crops(Picture(NOISE, bgr=True), rows(CLEAR), 128)
    (bundled,) = choose_backend("cpu", "fp32").open(Model(BODY_MODEL).graphs["age"])(crops)
    (logits,) = predict(load_best(BodyNet(), CHECKPOINTS / "body"), crops)
    np.testing.assert_allclose(logits, bundled, atol=0.05)


class TallMeansChild:
    """Stands in for the net, so that a test can tell which views were pooled."""

    def __init__(self, info):
        self.info = info
        self.batches = []

    def predict(self, picture, boxes):
        self.batches.append(len(boxes))
        return [self.info.age(np.eye(101)[5 if y2 - y1 > 100 else 40]) for _, y1, _, y2 in boxes]


def follow(model, views, people=1, repeated=False):
    """Each view is a box and its covered share, at 10 frames a second."""
    net = TallMeansChild(model.info)
    cue = BodyCue(net)
    tracks = [Track(0, TrackerConfig()) for _ in range(people)]
    for number, (box, covered) in enumerate(views):
        sightings = [Sighting(track, box, 0, covered) for track in tracks]
        assert not cue.observe(
            Scene(Picture(BLANK, True), number / 10, sightings, Detections(None, None, repeated), None)
        )
    return cue.age(tracks[0]), net.batches


def test_a_long_stay_costs_a_few_batched_runs(model):
    age, batches = follow(model, [(CLEAR, 0)] * 600, people=3)
    assert batches == [3] * 4
    assert age.prob(0, 13) > 0.95
    assert follow(model, [(CLEAR, 0)] * 20, repeated=True)[1] == [1]


@pytest.mark.parametrize(
    "poor", [(Box(300, 60, 320, 110), 0), (Box(300, 60, 340, 155), 0.4), (Box(300, 0, 340, 95), 0)], ids=str
)
def test_good_views_replace_small_covered_and_headless_ones(model, poor):
    age, _ = follow(model, [poor] * 30 + [(CLEAR, 0)] * 30)
    assert age.prob(0, 13) > 0.95


def test_one_poor_view_says_little_and_a_hidden_person_nothing(model):
    age, _ = follow(model, [(Box(0, 0, 45, 120), 0.3)])
    assert 0.2 < age.prob(0, 13) < 0.55
    assert follow(model, [(CLEAR, 0.7), (None, 0), (Box(300, 60, 310, 85), 0)]) == (None, [])


@pytest.mark.parametrize(
    ("split", "min_auc"),
    [("val", 0.75), pytest.param("test", 0.92, marks=pytest.mark.xfail(strict=True, reason="the net is weaker"))],
)
def test_real_children_and_seniors_rank_above_the_rest(data, split, min_auc):
    bodies = read_bodies(data, split)
    figures = aucs(model_group_probs(Model(BODY_MODEL), "auto", plain_views(bodies)), bodies)
    assert min(figures.values()) > min_auc
