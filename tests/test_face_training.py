"""From a folder of photos to a model that the Estimator loads."""

import csv
import json
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from skimage.data import astronaut

from edgeage import Estimator
from edgeage.errors import InputError
from edgeage.models.manifest import Model
from export import degrade
from export.face import siglip
from export.face.ablate import variants
from export.face.commands import BUNDLED_RUN
from export.face.data import LabelledFace, hold_out, read_faces, with_exact_ages
from export.face.ensemble import cross_fitted_ages, errors_by_weight
from export.face.evaluate import aligned
from export.face.losses import taught_distribution
from export.face.masks import read_masked_faces
from export.face.recipe import RECIPES, Record
from export.graphs.trace import trace
from export.layers import PatchStem, conv
from export.muon import KernelMuon, dense_kernels
from export.report import Predictions
from export.scores import mean_with_bounds
from export.trainer import load_best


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
    assert all(
        part in text for part in ("the paper's estimate", "Face size", "Challenge 25", "No gate", "age-band.png")
    )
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
    features = net.eval().features(torch.zeros(1, 3, 224, 224, dtype=torch.uint8))
    shapes = {name: maps.shape[1:] for name, maps in features.sides.items()}
    assert shapes == dict.fromkeys(("gender", "race"), (128, 13, 13))
    assert net.heads(features.fused).regression.shape == (1, 101)


def test_ablations_remove_what_they_name():
    nets = {name: recipe.build() for name, recipe in variants(64, 1).items()}
    assert [len(nets[name].subnetworks) for name in ("A", "A+G", "A+R", "A+G+R")] == [1, 2, 2, 3]
    assert [nets[f"{head} only"].alphas.tolist() for head in ("regression", "ranking")] == [[1, 0], [0, 1]]


def test_a_teacher_narrows_ranges_and_overrules_impossible_labels():
    ages = torch.arange(101.0)
    taught = (-0.5 * ((ages - 32) / 4) ** 2).softmax(0).expand(4, -1)
    means = taught_distribution(torch.tensor([37, 3, 20, 0]), torch.tensor([37, 3, 29, 100]), taught, 0.5) @ ages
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


LANDMARKS = np.array([(61, 57), (131, 57), (96, 95), (67, 125), (125, 125)], np.float32)


def face_aged(age, name):
    return LabelledFace(name, b"", LANDMARKS, "own", age, age, -1, -1, name, None)


@pytest.fixture
def small_siglip(monkeypatch):
    """Stands in for the download, and lists the sizes of its batches."""
    batches = []

    class Thumbnails(torch.nn.Module):
        def forward(self, crops):
            batches.append(len(crops))
            return torch.nn.functional.adaptive_avg_pool2d(crops.float(), 4).flatten(1)

    monkeypatch.setattr(siglip, "SiglipFeatures", Thumbnails)
    return batches


def test_a_run_without_a_record_is_refused(tmp_path):
    (tmp_path / "best.pt").write_bytes((BUNDLED_RUN / "best.pt").read_bytes())
    with pytest.raises(InputError, match=r"no recipe\.json.*trained again"):
        Record.read(tmp_path)


def test_the_int8_net_imitates_and_goes_on_under_the_ensemble(prepared, export, small_siglip):
    runs = prepared / "int8-runs"
    command = "train", "face", "--data", prepared / "data", "--runs", runs, "--steps", 2
    assert "--no-real-masks" in export(*command, "--recipe", "imitate", fails=True).stderr
    export(*command, "--no-real-masks", "--recipe", "imitate", "--name", "first")
    export(*command, "--no-real-masks", "--recipe", "int8", "--start", runs / "first")
    record = Record.read(runs / "face")
    assert record.recipe.net == "int8"
    assert record.recipe.holds_out
    assert siglip.PRETRAINED in record.pretrained
    assert "utkface" in record.data
    assert small_siglip


def test_the_int8_checkpoint_reads_ages_and_can_be_continued(prepared):
    run = BUNDLED_RUN.with_name("face-int8")
    recipe = Record.read(run).recipe
    assert replace(recipe, steps=RECIPES["int8"].steps) == RECIPES["int8"]
    net = load_best(recipe.build(), run)
    assert not net.gender_classifier.weight.any() and not net.race_classifier.weight.any()
    (crops,) = aligned(read_faces(prepared / "data/faces", "val")[:2], recipe.size, recipe.dtcwt)
    elderly, young = net(torch.from_numpy(crops)).regression.softmax(1) @ torch.arange(101.0)
    assert elderly > 60 and 20 < young < 50


def test_the_int8_net_has_only_layers_that_are_fast_in_int8():
    graph = trace(RECIPES["int8"].build(), ["a", "b", "c"], *[(1, 3, 96, 96)] * 3).graph
    kinds = [node.op_type for node in graph.node if node.op_type not in ("Cast", "Identity")]
    assert set(kinds) == {"Conv", "Relu", "Add", "Concat", "GlobalAveragePool", "Flatten", "Gemm"}


def test_inheriting_keeps_the_shared_weights_and_folds_the_gates():
    parent = load_best(RECIPES["lite"].build(), BUNDLED_RUN)
    net = RECIPES["int8"].build()
    net.inherit(parent, torch.from_numpy(astronaut()[40:232:2, 130:322:2]).permute(2, 0, 1)[None])
    assert torch.equal(net.trunk[-1].conv_pwl.weight, parent.trunk[-1].conv_pwl.weight)
    assert torch.equal(net.regression.weight, parent.regression.weight)
    assert 0.05 < net.age_branch[0].conv_pwl.weight.norm() / parent.age_branch[0].conv_pwl.weight.norm() < 0.95


def test_the_patch_stem_tells_detail_from_brightness():
    filters = PatchStem().patches.conv.weight.flatten(1)
    assert torch.linalg.matrix_rank(filters) == 17
    assert (filters.sum(1).abs() > 1e-4).sum() == 2


def test_muon_steps_the_kernels_themselves():
    torch.manual_seed(0)
    net = torch.nn.Sequential(PatchStem(), conv(32, 8, 3), torch.nn.Conv2d(8, 1, 1))
    net.to(memory_format=torch.channels_last)
    kernels = dense_kernels(net)
    assert list(kernels) == ["1.conv.weight"]
    optimizer = KernelMuon([{"params": list(kernels.values()), "lr": 0.01, "weight_decay": 0}])
    pixels = torch.randint(256, (4, 3, 16, 16), dtype=torch.uint8)
    losses = []
    for _ in range(10):
        net.zero_grad()
        loss = net(pixels).var()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2


def test_cached_features_are_not_computed_again(prepared, tmp_path, small_siglip):
    faces = read_faces(prepared / "data/faces", "val")
    first = siglip.siglip_features(faces[:5], tmp_path, "cpu", False)
    backwards = siglip.siglip_features(faces[::-1], tmp_path, "cpu", False)
    assert small_siglip == [5, 9]
    assert np.array_equal(backwards[::-1][:5], first)


def test_a_cross_fitted_head_learns_ages_but_cannot_repeat_labels():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    ages = rng.choice([10, 60], 300)
    faces = [face_aged(age, str(number)) for number, age in enumerate(ages.tolist())]
    noise = rng.normal(size=(300, 200)).astype(np.float16)
    telling = noise + (ages[:, None] > 30).astype(np.float16)

    def accuracy(features):
        probs = cross_fitted_ages(features, faces, features[:1], "cpu").train
        return ((probs[:, 30:].sum(1) > 0.5) == (ages > 30)).mean()

    assert accuracy(telling) > 0.95
    assert accuracy(noise) < 0.62


def test_the_ensembles_weight_follows_the_errors():
    def around(age):
        return (-0.5 * ((torch.arange(101.0) - age) / 5) ** 2).softmax(0)[None].numpy()

    errors = errors_by_weight(around(27), around(37), [face_aged(30, "a")])
    assert min(errors, key=errors.get) == pytest.approx(0.3, abs=0.051)


def test_copies_of_a_masked_face_stay_on_one_side(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "other-faces").mkdir()
    rows = ["file,x1,y1,x2,y2,x3,y3,x4,y4,x5,y5"]
    with zipfile.ZipFile(tmp_path / "other-faces/real-masks.zip", "w") as archive:
        for photo in range(20):
            image = degrade.resize(rng.integers(200, size=(12, 12, 3), dtype=np.uint8), 192, 192)
            for copy, pixels in enumerate([image, image + 20, image[:, ::-1]]):
                archive.writestr(f"{photo}-{copy}.png", cv2.imencode(".png", pixels)[1].tobytes())
                rows.append(",".join([f"{photo}-{copy}.png", *map(str, LANDMARKS.ravel())]))
        archive.writestr("labels.csv", "\n".join(rows))
    train, val = ([face.name.split("-")[0] for face in read_masked_faces(tmp_path, side)] for side in ("train", "val"))
    assert len(train) > len(val) > 0
    assert len(train) + len(val) == 60
    assert not set(train) & set(val)


def test_a_borrowed_mask_covers_the_mouth_and_leaves_the_eyes():
    donor = np.full((192, 192, 3), 255, np.uint8)
    face = np.zeros((96, 96, 3), np.uint8)
    worn = degrade.borrowed_mask(face, np.random.default_rng(0), LANDMARKS / 2, donor, LANDMARKS)
    columns, rows = (LANDMARKS / 2).astype(int).T
    assert worn[rows, columns, 0].tolist() == [0, 0, 255, 255, 255]


def test_a_report_takes_the_models_identity_from_its_manifest(own_model):
    manifest = own_model / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"tells_apart": [13]}))
    probs = np.full((1, 101), 1 / 101, np.float32)
    (age,) = Predictions(Model(own_model), probs, np.array([30]), ["someone"], "mean", np.float32([50])).ages()
    assert age.model_info.tells_apart == (13,)
