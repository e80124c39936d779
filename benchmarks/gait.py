"""Age from gait: accuracy on generated and real walkers through the public API, and speed against the paper's net."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks import pets_walks
from benchmarks.timing import median_times
from edgeage import Age, EdgeAgeError, Estimator, _native
from edgeage.age import CHILDHOOD_ENDS
from edgeage.arrays import Pixels
from export.gait.prepare import MAX_EVALUATION_WALKERS, split_seed
from export.gait.recipe import RECIPES
from export.gait.walkers.population import ADULT, AGE_MIX, Population, Walker
from export.scores import childhood_metrics

MODELS = ("gaitset", "geinet")
_CLEAN_WALKERS = 300
_HEIGHT = 64  # of a normalised silhouette
_WIDTH = 44


def _age_or_none(
    estimator: Estimator, masks: Pixels | list[Pixels], fps: float | None = None, height_m: float | None = None
) -> Age | None:
    try:
        return estimator.estimate_gait(masks, fps=fps, height_m=height_m)
    except EdgeAgeError:
        return None


def generated_rows(norms: Path) -> Iterator[list[str]]:
    population = Population(norms)
    test_split = list(population.sample(MAX_EVALUATION_WALKERS, split_seed(0, "test")))
    walkers = [walker for walker in test_split if not walker.fault]
    non_walks = [walker for walker in test_split if walker.fault]
    from_above = [walker for walker in non_walks if walker.fault == "from above" and walker.age >= ADULT]
    clean = _clean_walkers(population)
    yield [
        f"{len(walkers)} generated walkers",
        "Given an age",
        "Under-13 recall",
        "Under-13 MAE",
        "Adults with P(13+) above 0.8",
        "90% interval covers",
        f"Of {len(clean)} clean, 60 px, 1.5 s: aged",
        f"Of {len(non_walks)} non-walks: aged",
        f"Of {len(from_above)} adults from above: read as under 13",
    ]
    for model in MODELS:
        estimate = partial(_age_or_none, Estimator(gait=model, device="cpu"))
        clean_aged = sum(estimate(walker.masks) is not None for walker in clean)
        non_walks_aged = sum(estimate(walker.masks) is not None for walker in non_walks)
        steep_ages = [estimate(walker.masks) for walker in from_above]
        steep_children = sum(age.prob(0, CHILDHOOD_ENDS) > 0.5 for age in steep_ages if age)
        from_masks = [estimate(walker.masks) for walker in walkers]
        with_fps = [estimate(walker.masks, walker.fps) for walker in walkers]
        with_height = [estimate(walker.masks, walker.fps, walker.height) for walker in walkers]
        yield [model, *_accuracy_cells(walkers, from_masks), *map(str, (clean_aged, non_walks_aged, steep_children))]
        yield ["with `fps`", *_accuracy_cells(walkers, with_fps), "", "", ""]
        yield ["and `height_m`", *_accuracy_cells(walkers, with_height), "", "", ""]


def _clean_walkers(population: Population) -> list[Walker]:
    rng = np.random.default_rng(0)
    ages = rng.choice(len(AGE_MIX), _CLEAN_WALKERS, p=AGE_MIX).tolist()
    bodies = population.bodies(ages, rng)
    return [
        population.walk(body, age, rng, fps=rng.choice([5, 10, 15, 30])) for body, age in zip(bodies, ages, strict=True)
    ]


def _accuracy_cells(walkers: list[Walker], ages: list[Age | None]) -> list[str]:
    truth = np.array([walker.age for walker, age in zip(walkers, ages, strict=True) if age])
    metrics = childhood_metrics(np.stack([age.probs for age in ages if age]), truth)
    return [
        f"{len(truth) / len(walkers):.1%}",
        f"{metrics['under-13 recall']:.3f}",
        f"{metrics['under-13 mae']:.2f}",
        f"{metrics['adults surely 13 or over']:.1%}",
        f"{metrics['coverage']:.1%}",
    ]


def real_rows(video: Path, truth: Path) -> Iterator[list[str]]:
    walks = pets_walks.side_on_walks(video, truth)
    yield [f"{len(walks)} real adults' walks", "Given an age", "P(13+) above 0.8", "Read as under 13"]
    for model in MODELS:
        estimator = Estimator(gait=model, device="cpu")
        for label, fps in ((model, None), ("with `fps`", pets_walks.FPS)):
            ages = [_age_or_none(estimator, masks, fps) for masks in walks]
            older_probs = [age.prob(CHILDHOOD_ENDS) for age in ages if age]
            aged = len(older_probs)
            surely_older = sum(prob > 0.8 for prob in older_probs)
            read_as_children = sum(prob < 0.5 for prob in older_probs)
            yield [label, *(f"{count / len(walks):.1%}" for count in (aged, surely_older, read_as_children))]


def _numpy_normalize(masks: Pixels) -> Pixels:
    """The field's standard normalisation, a frame at a time, with OpenCV's resize."""
    frames = []
    for mask in masks:
        rows = np.flatnonzero(mask.sum(1))
        figure = mask[rows[0] : rows[-1] + 1]
        height, width = figure.shape
        scaled = cv2.resize(figure, (round(width * _HEIGHT / height), _HEIGHT), interpolation=cv2.INTER_AREA)
        mass = scaled.sum(0).cumsum()
        centre = int(np.searchsorted(mass, mass[-1] / 2))
        padded = np.pad(scaled, ((0, 0), (_WIDTH // 2, _WIDTH // 2)))
        frames.append(padded[:, centre : centre + _WIDTH])
    return np.stack(frames).astype(np.uint8)


def speed_rows(norms: Path) -> Iterator[list[str]]:
    torch.set_num_threads(1)
    population = Population(norms)
    rng = np.random.default_rng(1)
    age = 30
    walkers = [population.walk(body, age, rng, seconds=1, pixels=120) for body in population.bodies([age] * 10, rng)]
    walks = [walker.masks[:, 6:134, 17:105].copy() for walker in walkers]  # the middle 128x88
    paper_net = RECIPES["paper"]["gaitset"].build().eval()  # its time does not depend on its weights

    def eager_pytorch(masks: Pixels) -> Age:
        with torch.inference_mode():
            logits, _ = paper_net(torch.from_numpy(_numpy_normalize(masks))[None])
            return Age(logits.softmax(1)[0].numpy())

    gaitset = Estimator(gait="gaitset", device="cpu").estimate_gait
    geinet = Estimator(gait="geinet", device="cpu").estimate_gait
    calls: dict[str, Callable[[Pixels], Age]] = {
        "gaitset": gaitset,
        "with `fps` and `height_m`": partial(gaitset, fps=30, height_m=1.7),
        "geinet": geinet,
    }
    baseline_time, *our_times = median_times([eager_pytorch, *calls.values()], walks)
    kernel = partial(_native.normalize_silhouettes, height=_HEIGHT, width=_WIDTH)
    numpy_time, kernel_time = median_times([_numpy_normalize, kernel], walks)

    yield ["30 frames of 128x88", "edgeage", "Baseline", "Ratio"]
    for name, time in zip(calls, our_times, strict=True):
        yield _speed_row(name, time, baseline_time)
    yield _speed_row("Normalisation alone", kernel_time, numpy_time)


def _speed_row(name: str, time: float, baseline_time: float) -> list[str]:
    return [name, f"{time:.2f} ms", f"{baseline_time:.2f} ms", f"{baseline_time / time:.1f}x"]
