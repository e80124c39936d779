"""`estimate_people`, and `edgeage estimate --people`."""

import json
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from filming import BLANK, bust, showing
from PIL import Image, ImageOps

from edgeage import EdgeAgeError
from edgeage.boxes import Box
from edgeage.cli import main


def test_each_person_gets_their_own_face(estimator):
    frame = showing((bust(), 20), (bust("collins"), 300))
    old, young = sorted(estimator.estimate_people(frame), key=lambda person: person.box)
    assert old.age.years > 60 > 45 > young.age.years
    assert (old.cues[0], old.age.cue, old.problem) == ("face", "face", None)
    assert {old.face, young.face} == set(estimator.estimate(frame))
    assert estimator.estimate_people(frame[..., ::-1], color="rgb") == estimator.estimate_people(frame)
    assert estimator.estimate_people(BLANK) == []


def test_given_boxes_keep_their_order_and_say_why_they_have_no_age(estimator):
    frame = showing((bust(), 20), (bust("collins"), 300))
    tiny, young = estimator.estimate_people(frame, boxes=[(600, 10, 608, 30), (300, 40, 430, 210)])
    assert (tiny.id, tiny.age, tiny.cues, tiny.problem) == ("1", None, (), "small")
    assert young.box == (300, 40, 430, 210)
    assert young.face.box[0] > 300
    assert estimator.estimate_people(frame, boxes=[]) == []
    with pytest.raises(EdgeAgeError, match="covers no pixel"):
        estimator.estimate_people(frame, boxes=[(700, 0, 800, 100)])


def test_people_whose_faces_are_hidden_are_aged_by_their_bodies(estimator, data):
    people = []
    with zipfile.ZipFile(data / "scenes/ccp-people.zip") as archive:
        for name in [name for name in archive.namelist() if name.startswith("images/")][:12]:
            pixels = np.array(Image.open(archive.open(name)).convert("RGB"))
            for face in estimator.estimate(pixels, color="rgb", min_face=12):
                left, top, right, bottom = map(round, face.box)
                pixels[top:bottom, left:right] = 60
            people.append(estimator.estimate_people(pixels, color="rgb")[0])
    aged = [person for person in people if person.age]
    assert len(aged) >= 8
    assert all(person.cues == ("body",) and person.age.group.start == 13 for person in aged)


def test_a_large_photo_is_searched_as_finely_as_its_people_need(estimator, data):
    """They stand across the seams of tiles too."""
    photo = Image.new("RGB", (4000, 3000), "grey")
    places = [(left, top) for left in range(0, 3900, 190) for top in range(0, 2900, 490)]
    with zipfile.ZipFile(data / "scenes/ccp-people.zip") as archive:
        for number, (left, top) in enumerate(places, 1):
            person = Image.open(archive.open(f"images/{number:04}.webp"))
            photo.paste(ImageOps.contain(person, (190, 220 if top == 0 else 64)), (left, top))
    # Some of the pasted photos hold bystanders too, so places are counted, and not people.
    centers = [Box(*person.box).center for person in estimator.estimate_people(photo)]
    found = {(center.x // 190 * 190, center.y // 490 * 490) for center in centers}
    assert found <= set(places)
    assert len(found) >= 0.8 * len(places)


def test_batches_of_bodies_give_the_ages_of_one_batch(estimator, monkeypatch):
    frame = showing((bust(), 20), (bust("collins"), 300))
    boxes = [(20, 40, 150, 210), (25, 40, 150, 200), (600, 10, 608, 30), (300, 40, 430, 210)]
    together = estimator.estimate_people(frame, boxes=boxes)
    monkeypatch.setattr("edgeage.photo_people._BODIES_A_BATCH", 1)
    for apart, person in zip(estimator.estimate_people(frame, boxes=boxes), together, strict=True):
        assert (apart.cues, apart.problem) == (person.cues, person.problem)
        assert not person.age or apart.age.probs == pytest.approx(person.age.probs, abs=1e-4)


def test_the_command_reports_a_bad_file_and_goes_on(tmp_path):
    Image.fromarray(showing((bust(), 20))[..., ::-1]).save(tmp_path / "b.png")
    (tmp_path / "a.jpg").write_text("no picture")
    arguments = ["estimate", str(tmp_path), "--people", "--json", "--device", "cpu", "--draw", str(tmp_path / "drawn")]
    result = CliRunner().invoke(main, arguments)
    bad, good = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, bad["people"], good["people"][0]["cues"][0]) == (1, [], "face")
    assert [path.name for path in (tmp_path / "drawn").iterdir()] == ["b.jpg"]
    assert CliRunner().invoke(main, [*arguments, "--at-least", "18"]).exit_code == 2
