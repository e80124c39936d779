"""The height cue and fusion, on boxes that a pinhole camera would see. No net runs."""

from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from edgeage import Age, EdgeAgeError
from edgeage.age import passers_by
from edgeage.boxes import NO_BOXES, FrameSize, ScoredBoxes
from edgeage.cues.cue import Scene
from edgeage.cues.fusion import fuse
from edgeage.cues.height import HeightCue
from edgeage.detection.detector import Detections
from edgeage.height.known import parse_known_height
from edgeage.media.picture import Picture
from edgeage.tracking.associator import Associator
from edgeage.tracking.config import TrackerConfig
from edgeage.tracking.events import TrackEnded
from edgeage.tracking.track import TrackState

SIZE = FrameSize(640, 480)
FPS = 5
YEARS = np.arange(101)
METRES = {3: 0.96, 4: 1.03, 5: 1.1, 6: 1.16, 7: 1.22, 8: 1.28, 9: 1.33, 10: 1.39}


class Camera(NamedTuple):
    metres_up: float
    pitch: float  # degrees down
    nearest: float  # metres along the ground, of the strip where people walk
    furthest: float

    def project(self, x, distance, up):
        pitch = np.radians(self.pitch)
        drop = self.metres_up - up
        depth = distance * np.cos(pitch) + drop * np.sin(pitch)
        down = drop * np.cos(pitch) - distance * np.sin(pitch)
        return SIZE.width / 2 + 600 * x / depth, SIZE.height / 2 + 600 * down / depth

    def box(self, x, distance, metres, width, floor=0):
        corners = [self.project(x + side * width / 2, distance, floor + up) for side in (-1, 1) for up in (0, metres)]
        return np.concatenate([np.min(corners, 0), np.max(corners, 0)])


LOBBY = Camera(3.5, 20, 5, 12)
CAMERAS = {
    "lobby": LOBBY,
    "street": Camera(7, 20, 12, 28),
    "eye level": Camera(1.6, 0, 6, 14),
    "steep": Camera(6, 45, 4, 8),
}


@dataclass
class Walker:
    age: int
    metres: float
    width: float
    climb: float = 0  # metres over the whole walk
    walks: bool = True
    stops: bool = False  # and is whole only from then on


def person(age, rng):
    metres = METRES.get(age) or rng.choice([1.63, 1.76])
    metres *= np.exp(rng.normal(0, 0.04))
    return Walker(age, metres, 0.62 * (metres / 1.7) ** 0.8 * np.exp(rng.normal(0, 0.05)))


def crowd(adults, children, rng):
    people = [person(40, rng) for _ in range(adults)] + [person(rng.integers(3, 11), rng) for _ in range(children)]
    return list(rng.permutation(people))


def wallpaper(seed=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(0, 1, (SIZE.height, 4 * SIZE.width)), 5)
    return np.repeat((128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)[..., None], 3, 2)


WALL = wallpaper()
STARTS = count(0, 10_000)  # so that a cue's time never runs backward


def by_body(child_odds):
    probs = passers_by() * np.where(YEARS < 13, child_odds, 1)
    return Age(probs / probs.sum(), "body", "body", usual=passers_by(), tells_apart=(13,))


class Anchor:
    """A cue as weak as the body's on a strange camera: it favours the truth by about 3 to 1, and is often wrong."""

    def __init__(self):
        self.current = None

    def age(self, _track):
        return self.current


class Result(NamedTuple):
    walker: Walker
    by_height: Age | None
    fused: Age | None
    metres: float | None


def film(people, rng, camera=LOBBY, *, anchored=True, pan=0, wall=WALL, known=None, learned=None, bias=0, cue=None):
    """They pass one at a time. Returns each one's result, and the cue."""
    if cue is None:
        cue = HeightCue([Anchor()], known)
        cue.learned = learned
        cue.begin(SIZE)
    (anchor,) = cue.anchors
    associator = Associator(TrackerConfig())
    results = []
    frame = next(STARTS)
    for walker in people:
        log_odds = rng.normal(1.2 if walker.age < 13 else -1.2, 1.2) + bias
        anchor.current = by_body(np.exp(log_odds)) if anchored else None
        first, last = rng.uniform(camera.nearest, camera.furthest, 2)
        side = rng.choice([-1, 1])
        for share in np.linspace(0, 1, 6 * FPS):
            share = share if walker.walks else 0.5 + 0.004 * rng.normal()
            is_hidden = walker.stops and 0.05 < share < 0.45
            share = min(share, 0.3) if walker.stops else share
            distance = first + (last - first) * share
            x = side * (2 * share - 1) * 0.4 * camera.nearest
            box = camera.box(x, distance, walker.metres, walker.width, walker.climb * share)
            box += rng.normal(0, 0.015 * (box[3] - box[1]), 4)
            bodies = ScoredBoxes(box.clip(0, SIZE * 2)[None].astype(np.float32), np.float32([0.9]))
            frame += 1
            left = round(pan * frame) % (3 * SIZE.width)
            picture = Picture(wall[:, left : left + SIZE.width], True)
            sightings = associator.match(frame / FPS, SIZE, bodies, np.zeros((1, 12), np.float32), NO_BOXES)
            shown = bodies._replace(scores=np.float32([0.3])) if is_hidden else bodies
            cue.observe(Scene(picture, frame / FPS, sightings, Detections(shown, None), None))
            associator.end_frame()
        ended = [event.track for event in associator.close() if isinstance(event, TrackEnded)]
        for track in (track for track in ended if track.state is TrackState.ENDED):
            cue.finish(track)
            fused, _ = fuse([age for age in (anchor.current, cue.age(track)) if age])
            results.append(Result(walker, cue.age(track), fused, cue.metres(track)))
    return results, cue


def read_as_children(results, are_children):
    return [bool(each.fused and each.fused.years < 13) for each in results if (each.walker.age < 13) == are_children]


@pytest.mark.parametrize("camera", CAMERAS)
def test_children_among_adults_read_as_children_and_adults_do_not(camera):
    rng = np.random.default_rng(1)
    results, _ = film(crowd(6, 0, rng) + crowd(20, 10, rng), rng, CAMERAS[camera])
    assert np.mean(read_as_children(results, True)) >= 0.8
    assert not any(read_as_children(results, False))
    children = [each for each in results if each.walker.age < 13 and each.fused and each.fused.years < 13]
    assert np.median([abs(each.fused.years - each.walker.age) for each in children]) < 1.5


@pytest.mark.parametrize("one_class", [False, True])
def test_a_school_is_not_scaled_up_to_adults(one_class):
    rng = np.random.default_rng(2)
    pupils = [person(7, rng) for _ in range(25)] if one_class else crowd(0, 25, rng)
    results, _ = film(pupils, rng)
    assert np.mean(read_as_children(results[5:], True)) >= 0.7
    assert not any(each.fused.prob(13) > 0.95 for each in results[5:] if each.fused)


def test_people_of_one_size_say_nothing_without_an_anchor():
    rng = np.random.default_rng(3)
    results, cue = film([person(7, rng) for _ in range(8)], rng, anchored=False)
    assert [each.fused for each in results] == [None] * 8
    assert cue.learned is None


@pytest.mark.parametrize(
    "adult",
    [
        Walker(40, 1.3, 0.66),  # a wheelchair from the front
        Walker(40, 1.3, 1.1),  # and from the side
        Walker(40, 1.15, 0.62),  # bent, or behind a counter
        Walker(40, 1.02, 0.5),  # slim, behind a counter
        Walker(40, 1.3, 0.45, walks=False),  # seated
        Walker(40, 1.3, 0.45, stops=True),  # comes in and sits down
        Walker(40, 1.7, 0.62, climb=-1.6),  # down some stairs
    ],
)
def test_height_says_nothing_of_someone_who_is_not_upright_and_whole(adult):
    rng = np.random.default_rng(4)
    results, _ = film([*crowd(10, 0, rng), adult], rng)
    assert results[-2].by_height.prob(13) > 0.95
    assert results[-1].by_height is None


def test_someone_who_walks_in_and_stands_is_measured():
    rng = np.random.default_rng(4)
    results, _ = film([*crowd(10, 0, rng), Walker(40, 1.75, 0.6, stops=True)], rng)
    assert results[-1].by_height.prob(13) > 0.95


@pytest.mark.parametrize("pan", [0.7, 3, 30])
def test_height_says_nothing_on_a_camera_that_moves(pan):
    rng = np.random.default_rng(5)
    results, cue = film(crowd(6, 3, rng), rng, pan=pan)
    assert not any(each.by_height for each in results)
    assert cue.learned is None


@pytest.fixture(scope="module")
def learned():
    rng = np.random.default_rng(6)
    return film(crowd(14, 2, rng), rng)[1].learned


def test_what_a_camera_learned_ages_its_first_visitor_after_a_restart(learned):
    rng = np.random.default_rng(7)
    dimmer = WALL // 2
    for age, is_child in ((6, True), (40, False)):
        (result,), _ = film([person(age, rng)], rng, anchored=False, learned=learned, wall=dimmer)
        assert (result.fused.years < 13) == is_child
    assert len(learned) < 4000


def test_what_was_learned_is_not_used_once_the_camera_points_elsewhere(learned):
    rng = np.random.default_rng(8)
    (result,), _ = film([person(40, rng)], rng, CAMERAS["street"], learned=learned, wall=wallpaper(1))
    assert result.by_height is None


@pytest.mark.parametrize("state", [b"", b"{}", b"[1]", "text", 7])
def test_a_damaged_state_is_refused(state):
    with pytest.raises(EdgeAgeError, match="learned is damaged"):
        HeightCue([], None).learned = state


@pytest.mark.parametrize("scale", [(1, 1, 1, 1), (640, 480, 480, 1)])
def test_one_known_height_gives_metres_and_needs_no_anchor(scale):
    rng = np.random.default_rng(9)
    left, top, right, bottom = LOBBY.box(0.5, 8, 1.8, 0.6)
    known = parse_known_height(np.divide(((left + right) / 2, top, bottom, 1.8), scale))
    results, _ = film([person(7, rng) for _ in range(10)], rng, anchored=False, known=known)
    assert all(read_as_children(results[1:], True))
    assert np.median([abs(each.metres - each.walker.metres) for each in results[1:]]) < 0.04


def test_a_known_height_overrules_bodies_and_holds_only_in_its_own_view():
    rng = np.random.default_rng(10)
    left, top, right, bottom = LOBBY.box(0.5, 8, 1.8, 0.6)
    known = parse_known_height(((left + right) / 2, top, bottom, 1.8))
    pupils, cue = film([person(7, rng) for _ in range(10)], rng, known=known, bias=-4)
    assert all(each.by_height.years < 13 for each in pupils[2:])
    turned, _ = film(crowd(5, 0, rng), rng, CAMERAS["street"], wall=wallpaper(1), cue=cue)
    assert turned[-1].by_height.prob(13) > 0.9
    assert not any(each.metres for each in turned)
    (zoomed,), _ = film(crowd(1, 0, rng), rng, CAMERAS["street"], wall=wallpaper(2), known=known, learned=cue.learned)
    assert (zoomed.by_height, zoomed.metres) == (None, None)  # after a restart too
    (back,), _ = film([Walker(40, 1.75, 0.62)], rng, cue=cue)
    assert back.metres == pytest.approx(1.75, abs=0.06)


@pytest.mark.parametrize("given", [1.8, (1, 2, 3), (9, 300, 100, 1.8), (9, 100, 300, 180), (9, 100, 900, 1.8), "tall"])
def test_a_wrong_known_height_is_refused(given):
    with pytest.raises(EdgeAgeError, match=r"known_height is .* expected"):
        parse_known_height(given).step(SIZE)


def face(years, spread):
    probs = np.exp(-0.5 * ((YEARS - years) / spread) ** 2)
    return Age(probs / probs.sum(), usual=np.full(101, 1 / 101, np.float32))


def test_a_lone_cue_keeps_its_likelihood_whatever_its_own_prior():
    flat = np.full(101, 1 / 101, np.float32)
    likelihood = np.where(YEARS < 13, 20.0, 1.0)
    age, cues = fuse([Age(likelihood / likelihood.sum(), "gait", "gaitset", True, flat)])
    assert age.probs == pytest.approx(by_body(20).probs, abs=1e-5)
    assert (cues, age.cue, age.synthetic) == (("gait",), "gait", True)


def test_cues_that_agree_add_up_to_less_than_independent_ones():
    walk = Age(by_body(5).probs, "gait", "gaitset", True, passers_by())
    age, cues = fuse([walk, by_body(10)])
    assert by_body(10).prob(0, 13) < age.prob(0, 13) < by_body(50).prob(0, 13)
    assert (cues, age.cue) == (("body", "gait"), "body")


def test_no_age_comes_from_the_prior_alone():
    walk = Age(by_body(0.2).probs, "gait", "gaitset", True, passers_by())
    assert fuse([]) == fuse([by_body(1.5)]) == fuse([walk, by_body(5)]) == (None, ())


@pytest.mark.parametrize(("senior_odds", "label"), [(1.5, "13+"), (0.2, "13-64"), (20, "65+")])
def test_seniors_are_told_apart_only_where_the_body_says_something(senior_odds, label):
    probs = by_body(0.1).probs * np.where(YEARS >= 65, senior_odds, 1)
    body = Age(probs / probs.sum(), "body", "body", usual=passers_by(), tells_apart=(13, 65))
    assert fuse([body]).age.label == label


def test_other_cues_settle_a_face_that_is_in_doubt_and_leave_a_clear_one():
    doubtful, cues = fuse([face(13, 3), by_body(0.02)])
    assert (doubtful.cue, cues, doubtful.model_info.tells_apart) == ("face", ("face", "body"), None)
    assert doubtful.prob(13) > 0.8
    assert fuse([face(40, 6), by_body(30)]).age.years == pytest.approx(40, abs=0.01)
