"""The paper's Tables I to III. Every test walk is scored, by the mean of its distribution."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.neighbors import NearestNeighbors

from edgeage import _native
from edgeage.arrays import Floats
from export.gait.data import LabelledWalk, aged, read_walks, true_ages
from export.gait.recipe import GaitRecipe
from export.gait.task import expected_ages, read_outputs, train_gait
from export.scores import cross_entropies, markdown
from export.trainer import Schedule, load_best, predict

NEIGHBOURS = 10, 100, 1000
SIGMAS = 0.1, 0.2, 0.5, 1, 2, 3, 5, 10
LOSS_WEIGHTS = (1, 0), (0, 1), (1, 1), (1, 2), (1, 5), (1, 10), (1, 100), (1, 1000)
NAMES = {"geinet": "GEINet", "gaitset": "GaitSet"}
_COMPONENTS, _TUNING_WALKS = 128, 200


def gaussian_process(train: list[LabelledWalk], val: list[LabelledWalk], test: list[LabelledWalk]) -> Iterator[Floats]:
    """For each k in NEIGHBOURS, the test ages by GPR on the k nearest GEIs (section III). The kernel's radius and the
    noise are chosen on val. Principal components keep the distances, at a hundredth of the cost."""
    val = val[:_TUNING_WALKS]
    images = [np.stack([walk.gei(64).ravel() for walk in walks]) / np.float32(255) for walks in (train, val, test)]
    reduce = PCA(min(_COMPONENTS, len(train)), random_state=0).fit(images[0])
    known, tuning, asked = map(reduce.transform, images)
    index, ages = NearestNeighbors().fit(known), true_ages(train)
    spacing = max(float(np.median(index.kneighbors(tuning, 1)[0])), 1e-3)

    def estimates(points: Floats, count: int, setting: tuple[float, float]) -> Floats:
        process = GaussianProcessRegressor(
            RBF(setting[0] * spacing), alpha=setting[1], optimizer=None, normalize_y=True
        )
        return np.concatenate(
            [
                process.fit(known[nearest], ages[nearest]).predict(point[None])
                for point, nearest in zip(points, index.kneighbors(points, min(count, len(known)))[1], strict=True)
            ]
        )

    settings = [(radius, noise) for radius in (1, 2, 4) for noise in (0.1, 0.5)]
    best = min(settings, key=lambda setting: np.abs(estimates(tuning, 100, setting) - true_ages(val)).mean())
    return (estimates(asked, count, best) for count in NEIGHBOURS)


def _accuracy(estimates: Floats, truth: NDArray[np.int64]) -> list[str]:
    errors = np.abs(estimates - truth)
    return [f"{errors.mean():.2f}", *(f"{100 * (errors <= years).mean():.1f}" for years in (1, 5, 10))]


def tables(data: Path, runs: Path, recipes: dict[str, GaitRecipe], machine: Schedule) -> dict[str, Callable[[], str]]:
    """By number. Each trains what it lacks when it is called; GaitSet is left out where the data has only GEIs."""
    test = aged(read_walks(data, "test"))
    truth, sequences = true_ages(test), all(walk.length > 1 for walk in test)
    recipes = {name: recipes[name] for name in NAMES if sequences or recipes[name].takes_gei}

    @cache
    def outputs(recipe: GaitRecipe) -> Floats:
        losses = f"sigma{recipe.sigma:g}-kl{recipe.kl_weight:g}-mae{recipe.mae_weight:g}"
        run = runs / "gait-tables" / f"{recipe.net}-{'regression' if recipe.regression else losses}"
        train_gait(recipe, data, run, machine)
        return read_outputs(partial(predict, load_best(recipe.build(), run)), test, recipe)[0]

    def mae(recipe: GaitRecipe) -> str:
        return _accuracy(expected_ages(outputs(recipe)), truth)[0]

    def mce(recipe: GaitRecipe) -> str:
        return f"{-cross_entropies(_native.softmax_moments(outputs(recipe))[0], truth).mean():.2f}"

    def first() -> str:
        fitted = gaussian_process(aged(read_walks(data, "train")), aged(read_walks(data, "val")), test)
        estimates = {f"GPR (k = {count})": ages for count, ages in zip(NEIGHBOURS, fitted, strict=True)}
        for method, regression in (("regression", True), ("LDL", False)):
            for name, recipe in recipes.items():
                estimates[f"{NAMES[name]}, {method}"] = expected_ages(outputs(replace(recipe, regression=regression)))
        rows = [[method, *_accuracy(ages, truth)] for method, ages in estimates.items()]
        return markdown(["Table I", "MAE", "CS(1)", "CS(5)", "CS(10)"], rows)

    def second() -> str:
        rows = [[NAMES[name], *(mae(replace(base, sigma=sigma)) for sigma in SIGMAS)] for name, base in recipes.items()]
        return markdown(["Table II: MAE by sigma", *map(str, SIGMAS)], rows)

    def third() -> str:
        rows = [
            [kl, weight]
            + [
                score(replace(base, kl_weight=kl, mae_weight=weight))
                for base in recipes.values()
                for score in (mae, mce)
            ]
            for kl, weight in LOSS_WEIGHTS
        ]
        scores = [f"{NAMES[name]} {score}" for name in recipes for score in ("MAE", "MCE")]
        return markdown(["Table III: KL weight", "MAE weight", *scores], rows)

    return {"1": first, "2": second, "3": third}
