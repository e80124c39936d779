import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from visitors import visitors

from edgeage import Age, EdgeAgeError, Face, Store, Visit, count, search
from edgeage.age import passers_by
from edgeage.cues.fusion import fuse
from edgeage.models.manifest import DEFAULT_FACE_MODEL, Model
from export.applications import average_precision, histogram_iou

YEARS = np.arange(101)
USUAL = Model(DEFAULT_FACE_MODEL).mean_distribution().astype(float)


def readings(truth, rng, usual=USUAL):
    """What a perfectly calibrated model would say, if it assumed this mix of ages."""
    spreads = 1 + 0.14 * YEARS
    looks = rng.normal(truth, spreads[truth])
    probs = usual * np.exp(-0.5 * ((looks[:, None] - YEARS) / spreads) ** 2) / spreads
    return (probs / probs.sum(1, keepdims=True)).astype(np.float32)


def bell(years, spread, **fields):
    probs = np.exp(-0.5 * ((YEARS - years) / spread) ** 2)
    return Age(probs / probs.sum(), **fields)


def walker(young):
    return Age(np.where(YEARS < 13, young / 13, (1 - young) / 88), "gait", "gaitset", True)


def test_search_ranks_by_probability_not_by_distance():
    child, adult = bell(8, 1.5), bell(33, 10)  # the paper's own example
    items = [Face((0, 0, 9, 9), 1, (), None, "dark"), child, None, Face((0, 0, 9, 9), 1, (), adult)]
    matches = search(iter(items), age=20)
    assert [(match.index, match.item) for match in matches] == [(3, items[3]), (1, child)]
    assert matches[0].probability == pytest.approx(adult.prob(20, 21))
    (best,) = search(items, (5, 8), top=1)
    assert best.probability == pytest.approx(child.prob(5, 8)) and json.dumps(best.to_dict(), allow_nan=False)
    assert search(np.stack([child.probs, adult.probs]).astype(float), (18, np.inf))[0].index == 1
    assert search([], 6) == search(np.zeros((0, 101)), 6) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda good: search(good, (40, 30)),
        lambda good: search(good, (30, 30)),
        lambda good: search(good, "6"),
        lambda good: search(good, -1),
        lambda good: search(good, 6, top=0),
        lambda good: search(good[:, :100], 6),
        lambda good: search(np.log(good + 1e-9), 6),
        lambda good: search(np.vstack([good, good[:1] * np.nan]), 6),
        lambda good: search([[Age(good[0])]], 6),
        lambda good: search(Age(good[0]), 6),
        lambda good: count(good, [0, 65, 18]),
        lambda good: count(good, [18]),
        lambda good: count(good, [0, 17.5]),
        lambda good: count(good, "children"),
        lambda good: count(good, method="best"),
        lambda good: count(np.vstack([good, 2 * good[:1]])),
        lambda good: count(good * np.nan, method="hard"),
    ],
)
def test_wrong_calls(call):
    with pytest.raises(EdgeAgeError, match="expected"):
        call(readings(np.full(200, 30), np.random.default_rng(0)))


def test_the_papers_votes():
    ages = [bell(16, 3), bell(40, 9), None]
    soft, hard = (count(ages, [0, 18, 101], method) for method in ("soft", "hard"))
    assert soft.expected[0] == pytest.approx(ages[0].prob(0, 18) + ages[1].prob(0, 18))
    assert hard.expected == (1, 1) and (soft.by_face, soft.by_gait, soft.unknown) == (2, 0, 1)
    assert json.loads(json.dumps(soft.to_dict(), allow_nan=False))["groups"] == [0, 18, 101]
    assert count([]).expected == count([None]).high == (0,) * 12


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("youngest", "oldest", "size", "gain"), [(55, 85, 600, 0.1), (5, 17, 600, 0.1), (0, 100, 2000, -0.01)]
)
def test_the_mix_beats_the_soft_vote_on_an_unusual_crowd(seed, youngest, oldest, size, gain):
    rng = np.random.default_rng(seed)
    odds = USUAL * ((youngest <= YEARS) & (oldest >= YEARS))
    truth = rng.choice(101, size, p=odds / odds.sum())
    probs = readings(truth, rng)
    mix, soft = (count(probs, method=method) for method in ("mix", "soft"))
    assert histogram_iou(mix.expected, truth) > histogram_iou(soft.expected, truth) + gain
    assert sum(mix.expected) == pytest.approx(size)
    true_counts = np.histogram(truth, mix.groups)[0]
    assert ((mix.low <= true_counts) & (true_counts <= mix.high)).mean() > 0.8


def test_ages_from_models_that_assume_other_mixes_count_alike():
    truth = np.random.default_rng(0).integers(20, 70, 300)
    flat = np.full(101, 1 / 101, np.float32)
    usual, other = (readings(truth, np.random.default_rng(1), mix) for mix in (USUAL, flat))
    mixed = [*map(Age, usual[:200]), *(Age(probs, model="own", usual=flat) for probs in other[200:])]
    assert count(pickle.loads(pickle.dumps(mixed))).expected == pytest.approx(count(usual).expected, abs=0.05)


@pytest.mark.parametrize("method", ["mix", "soft", "hard"])
def test_generated_gait_decides_only_childhood(method):
    walkers = [walker(0.001)] * 90 + [walker(0.999)] * 10
    groups = [0, 13, 30, 60, 101]
    alone = count(walkers, groups, method)
    assert alone.expected[0] == pytest.approx(10, abs=0.5) and alone.low[0] > 3 and alone.by_gait == 100
    assert alone.low[1:] == (0, 0, 0) and min(alone.high[1:]) >= 90
    assert alone.expected[2] / alone.expected[1] == pytest.approx(
        count(walkers[:1], groups).expected[2] / count(walkers[:1], groups).expected[1]
    )
    assert count([*walkers, bell(75, 5)], groups, method).low[3] < 30  # one face says little of ninety walkers
    with_faces = count(walkers + [bell(75, 5)] * 40, groups, method)
    assert with_faces.expected[3] > 115 and with_faces.expected[0] == pytest.approx(10, abs=0.5)


def seen_by(cue, tells_apart, *shares):
    """An age from a cue that gives the groups between `tells_apart` these shares, and is flat within each."""
    sizes = np.diff([0, *tells_apart, 101])
    return Age(np.repeat(np.divide(shares, sizes), sizes), cue, cue, usual=USUAL, tells_apart=tells_apart)


TALL = seen_by("height", (13,), 0.01, 0.99)
GREY = seen_by("body", (13, 65), 0.01, 0.09, 0.9)


@pytest.mark.parametrize(
    ("people", "asked", "shown"),
    [
        ([TALL] * 20, [0, 13, 65, 101], (0, 13, 101)),
        ([TALL] * 20, [0, 18, 65, 101], (0, 13, 101)),
        ([TALL] * 20, [20, 30], (13, 101)),
        ([TALL] * 20 + [bell(70, 5)], [0, 13, 65, 101], (0, 13, 101)),
        ([TALL] * 20 + [GREY] * 10, [0, 13, 30, 65, 101], (0, 13, 65, 101)),
        ([TALL] * 20 + [bell(70, 5)] * 10, [0, 18, 65, 101], (0, 18, 65, 101)),
        ([TALL] * 2000 + [bell(70, 5)] * 30, [0, 18, 65, 101], (0, 18, 65, 101)),
        ([None], [0, 18, 101], (0, 18, 101)),
    ],
)
def test_groups_that_the_cues_cannot_tell_apart_are_merged(people, asked, shown):
    counts = count(people, asked)
    assert counts.groups == tuple(asked)
    assert counts.merged.groups == shown
    assert counts.to_dict()["merged"]["groups"] == list(shown)
    if shown[0] == 0:
        assert sum(counts.merged.expected) == pytest.approx(counts.total - counts.unknown)
        assert sum(counts.expected) == pytest.approx(counts.total - counts.unknown)


def test_those_with_a_coarser_cue_are_shared_out_like_those_with_a_finer_one():
    counts = count([TALL] * 100 + [GREY] * 100 + [None], [0, 13, 65, 101], "soft")
    assert counts.by_cue == {"face": 0, "height": 100, "body": 100, "gait": 0}
    assert counts.total == 201
    assert counts.expected == pytest.approx([2, 18, 180], abs=0.01)


@pytest.mark.parametrize("senior_share", [0.03, 0.15, 0.5])
def test_seniors_are_counted_though_only_the_young_are_told_apart_plainly(senior_share):
    rng = np.random.default_rng(0)
    is_senior = rng.random(600) < senior_share
    looks = rng.normal(np.where(is_senior, 0.5, -0.5), 1)  # a weak cue; this is its log likelihood ratio
    people = []
    for ratio in np.exp(looks):
        probs = passers_by() * np.repeat([0.01, 1, ratio], [13, 52, 36])
        people.append(fuse([Age(probs / probs.sum(), "body", "body", usual=passers_by(), tells_apart=(13, 65))]).age)
    counts = count(people, [0, 13, 65, 101]).merged
    assert counts.low[2] <= is_senior.sum() <= counts.high[2]
    assert counts.expected[2] == pytest.approx(is_senior.sum(), abs=45)


@pytest.mark.parametrize(("in_the_yard", "shown"), [(200, (0, 13, 101)), (20, (0, 13, 65, 101))])
def test_one_cameras_faces_do_not_vouch_for_another_cameras_seniors(in_the_yard, shown, tmp_path):
    people = [("care home", bell(80, 4))] * 40 + [("yard", TALL)] * in_the_yard
    with Store(tmp_path / "v.db") as store:
        store.add([Visit(str(at), source, 0, 1, age) for at, (source, age) in enumerate(people)])
        _, yard = store.count(groups=[0, 13, 65, 101], by="source")
    assert yard.counts.merged.groups == shown
    assert yard.counts.low[1:] == (0, 0)
    assert yard.counts.high[1:] == (in_the_yard, in_the_yard)


def test_a_match_says_how_much_its_cues_can_tell():
    by_face, by_body, by_height = search([TALL, GREY, bell(70, 2)], (70, 80))
    assert by_face.at_most is None
    assert (by_body.at_most, by_height.at_most) == pytest.approx((0.9, 0.99))
    assert search([GREY], (65, 200))[0].at_most is None
    assert (TALL.label, GREY.label, bell(70, 2).label) == ("13+", "65+", "70.0")
    assert (GREY.range_label, bell(70, 2).range_label) == ("90% likely", "67 to 73")
    assert (walker(0.3).label, walker(0.3).range_label, walker(0.3).group) == ("unsure", "30% child", (0, 101))
    assert (walker(0.7).label, walker(0.7).range_label) == ("8.8", "0 to 13+")


def test_the_papers_measures():
    assert average_precision(np.array([True, False, True, False])) == pytest.approx((1 + 2 / 3) / 2)
    assert histogram_iou([1, 1] + [0] * 10, np.array([2, 3])) == pytest.approx(1 / 3)


@pytest.mark.parametrize("tracked_count", [20, 30])
def test_one_model_under_two_priors_gives_one_count_in_any_order(tracked_count, tmp_path):
    """`estimate_gait` and a tracker give the same model's ages different priors."""
    ages = [visit.age for visit in visitors(900) if visit.age and visit.age.cue == "gait"][: 20 + tracked_count]
    street = np.where(np.arange(101) < 13, 0.1 / 13, 0.9 / 88).astype(np.float32)
    ages[20:] = [replace(age, usual=street) for age in ages[20:]]
    forward = count(ages, groups=[0, 13, 101])
    assert count(ages[::-1], groups=[0, 13, 101]).expected == pytest.approx(forward.expected, rel=1e-4)
    with Store(tmp_path / "v.db") as store:
        store.add([Visit(str(at), "hall", 0, 1, age) for at, age in enumerate(ages[::-1])])
        assert store.count(groups=[0, 13, 101])[0].counts.expected == pytest.approx(forward.expected, rel=1e-4)
