"""From a folder of photos to a model that the Estimator loads."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.data import astronaut

from edgeage import Estimator
from export.face.ablate import variants
from export.face.commands import BUNDLED_RUN
from export.face.data import LabelledFace, hold_out, read_faces, with_exact_ages
from export.face.losses import taught_distribution
from export.face.recipe import RECIPES
from export.scores import mean_with_bounds


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, portrait, export):
    """Two portraits, varied, under ages that differ from what the bundled net reads."""
    folder, rng = tmp_path_factory.mktemp("own"), np.random.default_rng(0)
    (folder / "photos").mkdir()
    faces = Image.fromarray(portrait).resize((256, 300)), Image.fromarray(astronaut()[:260, 100:360])
    rows = [("file", "age", "person", "split")]
    for number in range(60):
        faces[number % 2].rotate(rng.uniform(-12, 12)).save(folder / f"photos/{number}.jpg")
        age = (45, 15)[number % 2] + number % 3
        split = "val" if number < 14 else "test" if number < 24 else "train"
        rows.append((f"{number}.jpg", {58: "40-49", 59: ""}.get(number, age), f"={number // 2}", split))
    Image.new("RGB", (99, 99)).save(folder / "photos/wall.jpg")
    Image.fromarray(np.hstack([portrait, portrait])).save(folder / "photos/two.jpg")
    (folder / "photos/copy.jpg").write_bytes((folder / "photos/0.jpg").read_bytes())
    (folder / "photos/cut.jpg").write_bytes(b"\xff\xd8\xff")
    rows += [(f"{name}.jpg", 30, "", "train") for name in ("wall", "two", "copy", "cut")]
    with (folder / "photos/ages.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    counts = json.loads(export("prepare", "faces", folder / "photos", "--data", folder / "data").stdout)
    assert counts == {"train": 36, "val": 14, "test": 10, "skipped": 4}
    return folder


def test_prepare_says_what_it_skipped_and_loses_nothing(prepared, export):
    skipped = (prepared / "data/faces/own-skipped.csv").read_text()
    assert all(cause in skipped for cause in ("no face", "2 faces", "a copy", "cut.jpg"))
    before = (prepared / "data/faces/labels.csv").read_text()
    again = export("prepare", "faces", prepared / "photos", "--data", prepared / "data", fails=True)
    assert "another --source" in again.stderr and "=" not in before
    assert (prepared / "data/faces/labels.csv").read_text() == before
    (prepared / "more.csv").write_text("file,age,person,split\n1.jpg,30,=0,test")
    more = "--labels", prepared / "more.csv", "--source", "more"
    assert (
        "both val and test"
        in export("prepare", "faces", prepared / "photos", "--data", prepared / "data", *more, fails=True).stderr
    )
    face = read_faces(prepared / "data/faces", "val")[0]
    assert face.image.shape == (192, 192, 3) and abs(face.landmarks[:2] - [(61, 57), (131, 57)]).max() < 8


def test_fine_tune_export_load_and_evaluate(prepared, export, portrait):
    where = "--data", prepared / "data", "--runs", prepared / "runs"
    export("train", "face", *where, "--recipe", "fine-tune", "--steps", 12)
    assert "was started with" in export("train", "face", *where, "--size", 64, fails=True).stderr
    assert "other" in export("train", "face", *where, "--recipe", "fine-tune", "--seed", 1, fails=True).stderr
    export("model", "face", prepared / "shop", *where)
    manifest = json.loads((prepared / "shop/manifest.json").read_text())
    assert {"own", "utkface"} < set(manifest["training"]["data"]) and "Non-commercial" in manifest["training"]["terms"]
    age = Estimator(prepared / "shop", device="cpu").estimate(portrait, color="rgb")[0].age
    assert age.model == "shop" and abs(age.years - 46) < 22  # the bundled net says 77

    export("evaluate", "face", prepared / "shop", prepared / "report", "--data", prepared / "data")
    figures, text = (
        json.loads((prepared / "report/report.json").read_text()),
        (prepared / "report/report.md").read_text(),
    )
    error = figures["Overall"]["all"]["MAE, median"]
    assert figures["Overall"]["all"]["samples"] == 10 and error["low"] <= error["value"] <= error["high"]
    assert all(part in text for part in ("equation 3", "Face size", "Challenge 25", "No gate", "age-band.png"))
    assert Image.open(prepared / "report/age-band.png").width > 1000


def test_the_papers_recipe_runs_under_a_teacher(prepared, export):
    teacher = prepared / "runs/teacher"
    where = "--data", prepared / "data", "--runs", prepared / "runs"
    export("train", "face", *where, "--name", "teacher", "--recipe", "fine-tune", "--steps", 1)
    paper = "--name", "paper", "--recipe", "paper", "--size", 64, "--teacher", teacher
    losses = [json.loads(export("train", "face", *where, *paper, "--steps", steps).stdout)["loss"] for steps in (2, 12)]
    record = json.loads((prepared / "runs/paper/recipe.json").read_text())
    export("train", "average", BUNDLED_RUN, teacher, *where[2:], "--name", "mean")
    first, mean, last = (
        torch.load(run / "best.pt")["alphas"] for run in (BUNDLED_RUN, prepared / "runs/mean", teacher)
    )
    torch.testing.assert_close(mean, (first + last) / 2)
    assert losses[1] < losses[0] and record["recipe"]["dtcwt"] and "utkface" in record["data"]


def test_the_papers_net_is_20_megabytes():
    net = RECIPES["multifeature"].build()
    assert 19e6 < 4 * sum(parameter.numel() for parameter in net.parameters()) < 21e6
    fused, sides = net.eval().features(torch.zeros(1, 3, 224, 224, dtype=torch.uint8))
    assert {name: maps.shape[1:] for name, maps in sides.items()} == dict.fromkeys(("gender", "race"), (128, 13, 13))
    assert net.heads(fused)[0].shape == (1, 101)


def test_ablations_remove_what_they_name():
    nets = {name: recipe.build() for name, recipe in variants(64, 1).items()}
    assert [len(nets[name].subnetworks) for name in ("A", "A+G", "A+R", "A+G+R")] == [1, 2, 2, 3]
    assert [nets[f"{head} only"].alphas.tolist() for head in ("regression", "ranking")] == [[1, 0], [0, 1]]


def test_a_teacher_narrows_ranges_and_overrules_impossible_labels():
    ages = torch.arange(101.0)
    taught = (-0.5 * ((ages - 32) / 4) ** 2).softmax(0).expand(4, -1)
    means = taught_distribution(torch.tensor([37, 3, 20, 0]), torch.tensor([37, 3, 29, 100]), taught) @ ages
    assert 33 < means[0] < 36 and 29 < means[2] < 32 and means[[1, 3]].tolist() == pytest.approx([32, 32], abs=0.01)


def test_held_out_people_are_young_and_wholly_held_out():
    blank = LabelledFace("", b"", None, "own", 0, 0, -1, -1, "", None)
    faces = [replace(blank, name=str(n), person=str(n % 500), youngest=n // 50, oldest=n // 50) for n in range(2500)]
    kept, held = hold_out(faces)
    assert not {face.person for face in kept} & {face.person for face in held} and 0.2 < len(held) / 2500 < 0.4
    assert not hold_out([face for face in faces if face.youngest > 30])[1]
    drawn = [face.youngest for face in with_exact_ages([replace(face, youngest=20, oldest=29) for face in faces])]
    assert set(drawn) == set(range(20, 30))


def test_bootstrap_intervals_count_people_not_photos():
    values = np.random.default_rng(0).normal(size=100)
    single, repeated = mean_with_bounds(values), mean_with_bounds(values.repeat(20), np.arange(100).repeat(20))
    assert single.high - single.low == pytest.approx(3.92 * values.std() / 10, rel=0.15)
    assert repeated == pytest.approx(single)
