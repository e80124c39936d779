import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from filming import bust, showing

from edgeage import Age, EdgeAgeError, Estimator
from export.face.thresholds import highest_threshold, translated


@pytest.fixture(scope="module")
def face(estimator, portrait):
    return estimator.estimate(portrait, color="rgb")[0]


def looking(face, years, **changes):
    probs = np.exp(-0.5 * ((np.arange(101) - years) / 3) ** 2)
    return replace(face, age=Age(probs / probs.sum(), **{"model": face.age.model, **changes}))


def test_the_three_verdicts(estimator, face):
    gate = estimator.gate(18, false_accept=0.02)
    assert [gate(looking(face, years)) for years in (8, 17, 20, 40)] == ["under", "unsure", "unsure", "over"]
    verdict = gate(face)
    assert verdict == "over" and verdict != "unsure" and verdict in {"over"} and f"{verdict:>5}" == " over"
    assert json.loads(json.dumps(verdict.to_dict())) == {"verdict": "over", "reason": verdict.reason}
    assert pickle.loads(pickle.dumps(gate))(face) == verdict


def test_a_verdict_cannot_be_mistaken_for_true(estimator, face):
    with pytest.raises(TypeError, match='== "over"'):
        bool(estimator.gate(18)(looking(face, 5)))


def test_only_a_real_face_age_can_pass(estimator, face):
    gate = estimator.gate(18)
    verdicts = [gate(None), gate(replace(face, age=None, problem="dark"))]
    assert [(verdict, verdict.reason) for verdict in verdicts] == [("unsure", "no face"), ("unsure", "dark")]
    assert gate(looking(face, 50, cue="gait")) == gate(looking(face, 50, synthetic=True)) == "unsure"
    for wrong, message in (([face], "one Face"), (looking(face, 50, model="other"), "'other'")):
        with pytest.raises(EdgeAgeError, match=message):
            gate(wrong)


@pytest.mark.parametrize("limit", [13, 16, 18, 21, 25])
def test_a_lower_rate_never_passes_more(estimator, face, limit):
    gates = [estimator.gate(limit, rate) for rate in (0.02, 0.05, 0.2, 0.9)]
    passed = [sum(gate(looking(face, years)) == "over" for years in np.arange(0, 60, 0.25)) for gate in gates]
    assert passed == sorted(passed) and passed[0] < passed[-1]
    assert gates[-1](looking(face, limit - 1)) != "over"


def test_a_rate_that_the_data_cannot_show_is_refused(estimator):
    with pytest.raises(EdgeAgeError, match=r"\d+ people aged 13 to 17.*3/n") as refusal:
        estimator.gate(18, 0.0001)
    assert str(refusal.value).startswith("false_accept=") and "malformed" not in str(refusal.value)
    people, lowest = (float(str(refusal.value).split(word)[1].split()[0]) for word in ("checked on", "Ask for"))
    assert estimator.gate(18, lowest).false_accept == pytest.approx(3 / people, abs=2e-4)
    with pytest.raises(EdgeAgeError, match="3/n"):
        estimator.gate(18, 2.99 / people)


@pytest.mark.parametrize(("limit", "rate"), [(0, 0.1), (17.5, 0.1), ("18", 0.1), (18, 2), (18, 0), (18, float("nan"))])
def test_wrong_settings(estimator, limit, rate):
    with pytest.raises(EdgeAgeError, match="expected"):
        estimator.gate(limit, rate)


def test_a_folder_without_thresholds_has_no_gate(own_model):
    manifest = json.loads((own_model / "manifest.json").read_text())
    del manifest["checksums"]["gate.json"]
    (own_model / "gate.json").unlink()
    (own_model / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(EdgeAgeError, match="Export the model folder again"):
        Estimator(own_model, device="cpu").gate(18)


@pytest.mark.parametrize(("people", "rate"), [(150, 0.02), (400, 0.02), (60, 0.2)])
def test_thresholds_hold_their_rate_for_new_people(people, rate):
    rng = np.random.default_rng(people)
    # The probabilities are uniform here, so a threshold is its own rate.
    rates = [highest_threshold(rng.random(people), rng.choice([1, 3], people).tolist(), rate) for _ in range(600)]
    assert 0.6 * rate < np.mean(rates) < 1.05 * rate


def test_another_nets_probabilities_are_translated_by_rank():
    ours = np.random.default_rng(0).random((2000, 3))
    np.testing.assert_allclose(translated(ours[:50] ** 0.5, ours[::-1] ** 0.5, ours), ours[:50], atol=1e-6)


def test_a_gate_reads_the_face_alone_whatever_the_other_cues_say(estimator):
    tracker = estimator.tracker()
    for number in range(10):
        people = tracker.update(showing((bust(), 200 + 3 * number)), number / 10)
    (person,) = people
    by_other_cues = Age(np.eye(101)[8], model=person.age.model)
    assert estimator.gate(18)(replace(person, age=by_other_cues)) == "over"
