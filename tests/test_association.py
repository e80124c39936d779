"""Association and counting on plain boxes, with no picture and no net."""

from dataclasses import replace

import numpy as np
import pytest

from edgeage.boxes import Box, FrameSize, Point, ScoredBoxes
from edgeage.tracking.anchor import AnchorFilter
from edgeage.tracking.associator import Associator
from edgeage.tracking.config import TrackerConfig
from edgeage.tracking.events import TrackEnded, TrackSeen
from edgeage.tracking.track import TrackState
from edgeage.visits.counting import CountingConfig, LineCounter, RegionState
from edgeage.visits.regions import Line, Regions, parse_lines, parse_zones

SIZE = FrameSize(640, 240)
CONFIG = TrackerConfig()


def body(x, score=1.0):
    return x - 20, 60, x + 20, 180, score


def face(x, score=0.99):
    return x - 8, 64, x + 8, 82, score


def scored(rows):
    return ScoredBoxes.from_rows(np.array(rows, np.float32).reshape(-1, 5))


class Run:
    """Feeds an associator frame by frame."""

    def __init__(self, config=CONFIG, fps=10):
        self.associator = Associator(config)
        self.events = []
        self._times = iter(np.arange(10_000) / fps)

    def match(self, bodies=(), faces=(), greys=None):
        colors = np.repeat(np.array(greys or [0] * len(bodies), np.float32)[:, None], 12, 1)
        return self.associator.match(float(next(self._times)), SIZE, scored(bodies), colors, scored(faces))

    def step(self, *bodies, faces=(), greys=None, **options):
        sightings = self.match(bodies, faces, greys)
        self.events += self.associator.end_frame(**options)
        return [sighting.track for sighting in sightings]

    def walk(self, xs, **options):
        """One body; None hides it."""
        for x in xs:
            self.step(*([] if x is None else [body(x)]), **options)

    def visitors(self):
        self.events += self.associator.close()
        ended = [event.track for event in self.events if isinstance(event, TrackEnded)]
        return [track for track in ended if track.state is TrackState.ENDED]


def test_a_track_goes_through_its_states():
    run = Run()
    states = []
    for x in (100, 105, 110, None, 120):
        seen = run.step(*([] if x is None else [body(x)]))
        states.append(run.events[0].track.state)
        assert seen == ([] if x is None else [run.events[0].track])
    tentative = TrackState.TENTATIVE
    confirmed = TrackState.CONFIRMED
    assert states == [tentative, tentative, confirmed, TrackState.LOST, confirmed]

    run.walk([None] * 31)
    track = run.events[0].track
    assert [type(event) for event in run.events] == [TrackSeen] * 4 + [TrackEnded]
    assert (track.state, track.number, track.start, track.last_seen) == (TrackState.ENDED, 1, 0, 0.4)


def test_a_flicker_is_discarded():
    run = Run()
    run.walk([100, 100, None, None, None, None])
    assert run.events[-1].track.state is TrackState.DISCARDED
    assert run.visitors() == []


def test_a_weak_box_continues_a_track_and_starts_none():
    run = Run()
    assert run.step(body(100, 0.4)) == []
    (track,) = run.step(body(100))
    run.walk([100, 100])
    assert run.step(body(100, 0.4)) == [track]


def test_a_doubtful_box_has_to_move_to_be_a_person():
    def visitors(step):
        run = Run()
        for number, score in enumerate([0.62, *[0.55] * 20]):
            run.step(body(100 + step * number, score))
        return len(run.visitors())

    assert (visitors(step=0), visitors(step=5)) == (0, 1)


@pytest.mark.parametrize("fps", [5, 10, 30])
def test_two_who_cross_keep_their_tracks(fps):
    run = Run(fps=fps)
    for x in np.linspace(100, 540, 4 * fps):
        run.step(body(x), body(640 - x), greys=[40, 200])
    rightward, leftward = run.visitors()
    assert [rightward.anchor.point.x, leftward.anchor.point.x] == [540, 100]
    assert rightward.occlusions > 0


@pytest.mark.parametrize(("max_lost_s", "visitors"), [(3.0, 1), (0.5, 2)])
def test_the_config_sets_how_long_a_track_waits(max_lost_s, visitors):
    run = Run(replace(CONFIG, max_lost_s=max_lost_s))
    run.walk([300] * 10 + [None] * 10 + [300] * 10)
    assert len(run.visitors()) == visitors


@pytest.mark.parametrize(("distinct", "visitors"), [(False, 1), (True, 2)])
def test_one_who_turned_while_hidden_is_merged_unless_known_to_be_another(distinct, visitors):
    run = Run()
    run.walk([*range(200, 300, 5), *[None] * 12, *range(160, 110, -5)], is_distinct=lambda _: distinct)
    assert len({event.track for event in run.events}) == 2
    assert len(run.visitors()) == visitors


@pytest.mark.parametrize(
    ("step", "neighbour", "grey", "visitors"),
    [(0, 335, 40, 2), (0, 500, 40, 3), (0, 335, 120, 3), (5, 335, 40, 3)],
    ids=["hidden", "nobody near", "other clothes", "walked off"],
)
def test_someone_who_stands_behind_another_is_waited_for(step, neighbour, grey, visitors):
    run = Run()
    for number in range(-20, 0):
        run.step(body(300 + step * number), body(neighbour), greys=[40, 200])
    for _ in range(80):
        run.step(body(neighbour), greys=[200])
    for _ in range(20):
        run.step(body(300), body(neighbour), greys=[grey, 200])
    assert len(run.visitors()) == visitors


def test_at_a_low_frame_rate_a_new_track_outlasts_a_miss():
    run = Run(fps=2)
    run.walk([100, 140, None, 220, 260, 300])
    (track,) = run.visitors()
    assert track.start == 0


def test_a_face_joins_the_body_that_it_sits_on():
    sightings = Run().match([body(100), body(300)], [face(300), face(500), face(560, score=0.9)])
    assert [(one.body_index, one.face_index) for one in sightings] == [(0, None), (1, 0), (None, 1)]


def test_a_split_hands_the_face_to_a_new_track():
    run = Run()
    for _ in range(5):
        (first,) = run.step(faces=[face(300)])
    run.match(faces=[face(300)])
    second = run.associator.split(first).track
    ended, seen = run.associator.end_frame()
    assert (ended.track, first.state, first.last_seen) == (first, TrackState.ENDED, 0.4)
    assert (seen.track, seen.face_seen, second.start) == (second, True, 0.5)


def test_a_lost_track_stays_in_view_longer_behind_someone():
    def frames_in_view(cover):
        run = Run()
        for _ in range(40):
            hidden, _ = run.step(body(300), (cover - 70, 20, cover + 70, 230, 1), greys=[40, 200])
        frames = 0
        for _ in range(20):
            run.step((cover - 70, 20, cover + 70, 230, 1), greys=[200])
            frames += hidden in run.associator.in_view(SIZE)
        return frames

    assert frames_in_view(cover=500) == pytest.approx(10 * CONFIG.coasting_s, abs=1)
    assert frames_in_view(cover=330) == pytest.approx(10 * CONFIG.hidden_s, abs=1)


def test_frames_can_be_skipped_for_someone_still_but_not_for_a_walker_or_a_face():
    still = Run()
    walker = Run()
    watcher = Run()
    for number in range(15):
        still.step(body(100))
        walker.step(body(100 + 10 * number))
        watcher.step(body(100), faces=[face(100)])
    seconds = [run.associator.skippable_seconds() for run in (still, walker, watcher)]
    assert seconds == pytest.approx([CONFIG.max_skip_s, 0.048, 0], abs=0.005)


def test_the_anchor_is_the_feet_and_follows_the_face_without_them():
    head = Box(10, 0, 20, 10)
    follower = AnchorFilter(CONFIG)
    anchors = []
    for t, parts in enumerate([(None, head), (Box(0, 0, 40, 100), head), (None, Box(15, 2, 25, 12))]):
        follower.update(*parts, t, SIZE)
        anchors.append(follower.anchor)
    assert anchors == [((15, 5), False), ((20, 99.5), True), ((25, 101.5), False)]


def counted(run, lines, zones=None):
    """The crossings and the dwell of a run with one person."""
    state = RegionState(Regions(parse_lines(lines), parse_zones(zones or {})), CountingConfig())
    (track,) = run.visitors()
    for event in run.events:
        if isinstance(event, TrackSeen) and event.track is track:
            state.update(event)
    state.end()
    return [crossing.direction for crossing in state.crossings], state.dwell


WAIST = {"waist": [(0, 150), (640, 150)]}


def test_the_step_from_face_to_feet_crosses_no_line():
    run = Run(fps=1)
    for bodies in [[]] * 3 + [[body(300)]] * 3:
        run.step(*bodies, faces=[face(300)])
    assert counted(run, WAIST, {"floor": [(0, 150), (640, 200)]}) == ([], {"floor": 2})


def test_a_face_first_seen_while_the_body_is_missed_crosses_no_line():
    run = Run()
    run.walk([300] * 10)
    for _ in range(10):
        run.step(faces=[face(300)])
    for _ in range(10):
        run.step(body(300), faces=[face(300)])
    assert counted(run, WAIST) == ([], {})


@pytest.mark.parametrize("speed", [0, 4])
@pytest.mark.parametrize(
    "bottoms",
    [
        [180] * 10 + ([130] * 3 + [180] * 3) * 8,
        [180] * 10 + [130] * 40 + [180] * 10,
        [130] * 10 + [180] * 20,
        [130] * 10 + ([180] * 3 + [130] * 3) * 8,
    ],
    ids=["flickers", "hidden for long", "hidden at first", "hidden at first and flickers"],
)
def test_a_half_hidden_person_whose_box_jumps_crosses_no_line(bottoms, speed):
    run = Run()
    for number, bottom in enumerate(bottoms):
        x = 200 + speed * number
        run.step((x - 20, 60, x + 20, bottom, 1))
    assert counted(run, WAIST) == ([], {})


def test_a_box_that_loses_one_side_crosses_no_line():
    run = Run()
    for right in [330] * 10 + ([295] * 3 + [330] * 3) * 5:
        run.step((270, 60, right, 180, 1))
    assert counted(run, {"door": [(291, 0), (291, 240)]}) == ([], {})


def test_feet_that_are_hidden_still_cross_a_line():
    run = Run()
    for number in range(30):
        top = 2 + 2 * number
        run.step((280, top, 320, top + (120 if number < 8 else 70), 1))
    assert counted(run, WAIST) == (["in"], {})


@pytest.mark.parametrize("seed", range(20))
def test_crossings_of_an_endless_line_alternate(seed):
    rng = np.random.default_rng(seed)
    end = 1e4 * np.exp(2j * np.pi * rng.random())
    right = 30j * end / abs(end)
    wandering = (rng.normal(0, 9, 300).cumsum() % 120 - 60) * np.exp(1j * rng.random())
    first, *path = (Point(point.real, point.imag) for point in [right] * 3 + list(wandering) + [-right] * 3)
    line = Line(Point(-end.real, -end.imag), Point(end.real, end.imag))
    counter = LineCounter("line", line, first, 0, CountingConfig())
    crossings = [counter.update(point, number / 10, 100) for number, point in enumerate(path, 1)]
    directions = [crossing.direction for crossing in crossings if crossing]
    assert directions == ["out", "in"] * (len(directions) // 2) + ["out"]


@pytest.mark.parametrize(("frames", "visits"), [(8, 1), (25, 2)])
def test_a_part_of_someone_is_no_visit_but_a_companion_who_appears_is(frames, visits):
    run = Run()
    for step in range(35):
        x = 100 + 8 * step
        beside = [body(x - 36 - (step - 10))] if 10 <= step < 10 + frames else []
        run.step(body(x), *beside, greys=[0, 200][: 1 + len(beside)])
    assert len(run.visitors()) == visits
