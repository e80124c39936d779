import json
import os
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from puppet import ADULT, CHILD, puppet

from edgeage import Estimator
from edgeage.gait.pace import cadence
from edgeage.gait.silhouettes import normalize
from export.gait import comparisons
from export.gait.data import LabelledWalk, read_walks
from export.gait.recipe import RECIPES
from export.gait.task import distribution_loss, gaussian_targets, sampling_shares
from export.gait.walkers.population import Population

PAPER = RECIPES["paper"]["gaitset"]
AGES = np.resize([3, 20, 6, 17, 9, 13], 36)


def build(age):
    return np.add(CHILD, np.subtract(ADULT, CHILD) * (age - 3) / 17)


@pytest.fixture(scope="module")
def walks():
    return [puppet(build(age), 10, 8, 100 + place, 64).astype(np.uint8) * 255 for place, age in enumerate(AGES)]


def write_labels(path, with_splits=True):
    splits = np.repeat(["train", "val", "test"], [24, 6, 6]) if with_splits else [""] * 36
    rows = [f"{place};{age};{'MF'[place % 2]};{splits[place]}" for place, age in enumerate(AGES)]
    path.write_text("\n".join(["ID;Age;Gender;Split", *rows]))
    return path


@pytest.fixture(scope="module")
def folders(tmp_path_factory, walks, export):
    root = tmp_path_factory.mktemp("gait")
    for place, walk in enumerate(walks):
        (root / f"masks/{place:03}/a").mkdir(parents=True)
        for number, mask in enumerate(walk):
            cv2.imwrite(root / f"masks/{place:03}/a/{number}.png", mask)
    labels = write_labels(root / "ages.csv")
    done = export("prepare", "walks", root / "masks", "--data", root / "data", "--labels", labels, "--height", 64)
    assert json.loads(done.stdout) == {"train": 24, "val": 6, "test": 6}
    return root


def test_gaitset_has_the_published_size():
    net = PAPER.build()
    assert (
        sum(value.numel() for name, value in net.named_parameters() if name.startswith(("per_", "strip"))) == 2_594_592
    )


def test_gaitset_takes_its_frames_as_a_set():
    net = RECIPES["bundled"]["gaitset"].build().eval()
    frames = torch.randint(256, (2, 5, 64, 44), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(net(frames[1:, [4, 0, 2, 2, 1, 3]])[0], net(frames)[0][1:])


@pytest.mark.parametrize("seed", range(5))
def test_the_loss_is_equations_4_to_8(seed):
    rng = np.random.default_rng(seed)
    logits, ages, sigma, years = rng.normal(size=(4, 101)), rng.integers(20, 80, 4), rng.uniform(1, 3), np.arange(101)
    target = np.exp(-((years - ages[:, None]) ** 2) / (2 * sigma**2)) / (np.sqrt(2 * np.pi) * sigma) + 1e-300
    probs = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    expected = 2 * (target * np.log(target / probs)).sum(1) + 3 * abs(probs @ years - ages)
    recipe, given = replace(PAPER, sigma=sigma, kl_weight=2, mae_weight=3), (torch.tensor(logits), torch.tensor(ages))
    np.testing.assert_allclose(distribution_loss(*given, recipe), expected, rtol=1e-4)
    rough = distribution_loss(*given, replace(recipe, smoothness=10)) - distribution_loss(*given, recipe)
    np.testing.assert_allclose(rough, 10 * np.square(np.diff(probs)).sum(1))
    assert gaussian_targets(torch.tensor([0]), 0.1).sum() == 1


def test_balancing_gives_each_gender_and_age_group_one_share():
    walks = [
        LabelledWalk(b"", 1, "", "", "", age, gender) for age, gender in [(21, 0)] * 6 + [(24, 0), (21, 1), (80, 0)]
    ]
    np.testing.assert_allclose(sampling_shares(walks, replace(PAPER, balanced=True)), [1 / 21] * 7 + [1 / 3] * 2)


@pytest.mark.parametrize(("net", "width", "steps"), [("gaitset", 4, 40), ("geinet", 32, 100)])
def test_train_export_load_and_evaluate(folders, export, net, width, steps):
    where = "--data", folders / "data", "--runs", folders / "runs", "--name", net
    export("train", "gait", net, *where, "--width", width, "--steps", steps, "--smoothness", 1)
    export("model", "gait", folders / net, *where)
    estimator = Estimator(gait=folders / net, device="cpu")
    young, old = (estimator.estimate_gait(puppet(build(age), 10, 8, 119.5, 64)) for age in (3, 20))
    assert young.years + 5 < old.years and not old.synthetic
    export("evaluate", "gait", folders / net, folders / "report", "--data", folders / "data")
    assert json.loads((folders / "report/report.json").read_text())["Overall"]["all"]["MAE, mean"]["value"] < 6
    export("train", "gait", net, *where[:-1], f"{net}-even", "--width", 2, "--steps", 1, "--balanced", "--regression")


def test_oulp_age_gives_the_papers_tables(tmp_path, walks, export, monkeypatch):
    (tmp_path / "GEI").mkdir()
    for place, walk in enumerate(walks):
        cv2.imwrite(tmp_path / f"GEI/{place:06}.png", normalize(walk, 128).frames.mean(0).astype(np.uint8))
    for split, places in (("train", range(30)), ("test", range(30, 36))):
        (tmp_path / f"GEI_IDList_{split}.txt").write_text("".join(f"{place:05}\r\n" for place in places))
    labels, data = write_labels(tmp_path / "ages.csv", with_splits=False), ("--data", tmp_path / "data")
    export("prepare", "walks", tmp_path, *data, "--labels", labels, "--layout", "oulp-age")
    assert [walk.age for walk in read_walks(tmp_path / "data", "test")] == AGES[30:].tolist()
    assert "needs sequences" in export("train", "gait", "gaitset", *data, "--runs", tmp_path, fails=True).stderr

    monkeypatch.setattr(comparisons, "SIGMAS", (0.5, 1))
    monkeypatch.setattr(comparisons, "LOSS_WEIGHTS", ((1, 1),))
    monkeypatch.setitem(RECIPES["paper"], "geinet", replace(RECIPES["paper"]["geinet"], width=8, batch=8))
    printed = export("ablate", "gait", *data, "--runs", tmp_path, "--steps", 2).stdout
    rows = {cells[0]: cells[1:] for line in printed.splitlines() if len(cells := line.strip("| ").split(" | ")) > 1}
    assert float(rows["GPR (k = 10)"][0]) < 2 and "GEINet, regression" in rows and "GaitSet" not in printed
    assert rows["GEINet, LDL"][0] == rows["GEINet"][1] == rows["1"][1] and float(rows["1"][2]) < 0


class Command:
    def __reduce__(self):
        return os.mkdir, ("made by a pickle",)


def test_opengait_pickles_may_hold_arrays_only(tmp_path, walks, export, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    contents = {"000/nm/090": walks[0], "001/nm/090": walks[1], "001/nm/000": walks[2], "002/nm/090": Command()}
    for protocol, (name, content) in enumerate(contents.items(), 2):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "view.pkl").write_bytes(pickle.dumps(content, protocol))
    done = export(
        "prepare", "walks", ".", "--data", "data", "--labels", write_labels(tmp_path / "a.csv"), "--layout", "opengait"
    )
    assert sum(json.loads(done.stdout).values()) == 2
    assert "mkdir" in caplog.text and not (tmp_path / "made by a pickle").exists()


def test_generated_walkers(data, estimator):
    population, rng = Population(data / "gait"), np.random.default_rng(0)
    first, again = list(population.draw(3, 9)), list(population.draw(2, 9))
    assert np.array_equal(first[1].masks, again[1].masks)
    ages = [2, 5, 8, 11, 15, 30, 80] * 6
    clean = [population.walk(body, age, rng) for body, age in zip(population.bodies(ages, rng), ages, strict=True)]
    heights = np.reshape([walker.height for walker in clean], (6, -1)).mean(0)
    np.testing.assert_allclose(heights, [0.91, 1.13, 1.31, 1.48, 1.67, 1.7, 1.7], atol=0.1)
    errors = [(cadence(normalize(walker.masks, 64), 30) or 0) / walker.cadence - 1 for walker in clean]
    assert np.quantile(np.abs(errors), 0.9) < 0.06
    assert all(estimator.estimate_gait(walker.masks).cue == "gait" for walker in clean)
