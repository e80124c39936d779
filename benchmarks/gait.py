"""Age from gait: accuracy on generated and real walkers through the public API, and speed against the paper's net."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.speed import median_times
from edgeage import Age, EdgeAgeError, Estimator, _native
from edgeage.arrays import Pixels
from export.gait.recipe import RECIPES
from export.gait.walkers.population import AGE_MIX, Population
from export.scores import childhood_figures

MODELS = "gaitset", "geinet"
_TEST_SEED, _TEST_WALKERS = 2, 3000  # the generator's test split
_PETS_FPS, _WALK_FRAMES = 7, 14


def _age(estimator: Estimator, masks: Pixels | list[Pixels], **known: float) -> Age | None:
    try:
        return estimator.estimate_gait(masks, fps=known.get("fps"), height_m=known.get("height_m"))
    except EdgeAgeError:
        return None


def generated_rows(norms: Path) -> Iterator[list[str]]:
    population, rng = Population(norms), np.random.default_rng(0)
    everyone = list(population.draw(_TEST_WALKERS, _TEST_SEED))
    walkers, faulty = [one for one in everyone if not one.fault], [one for one in everyone if one.fault]
    years = rng.choice(len(AGE_MIX), 300, p=AGE_MIX).tolist()
    clean = [
        population.walk(body, age, rng, fps=rng.choice([5, 10, 15, 30]))
        for body, age in zip(population.bodies(years, rng), years, strict=True)
    ]
    yield [
        f"{len(walkers)} generated walkers",
        "Given an age",
        "Under-13 recall",
        "Under-13 MAE",
        "Adults with P(13+) above 0.8",
        "90% interval covers",
        f"Of {len(clean)} clean, 60 px, 1.5 s: aged",
        f"Of {len(faulty)} non-walks: aged",
    ]
    for name in MODELS:
        estimator = Estimator(gait=name, device="cpu")
        checks = [str(sum(_age(estimator, one.masks) is not None for one in group)) for group in (clean, faulty)]
        for label, ages in (
            (name, [_age(estimator, one.masks) for one in walkers]),
            ("with `fps`", [_age(estimator, one.masks, fps=one.fps) for one in walkers]),
            ("and `height_m`", [_age(estimator, one.masks, fps=one.fps, height_m=one.height) for one in walkers]),
        ):
            truth = np.array([one.age for one, age in zip(walkers, ages, strict=True) if age])
            recall, error, adults, coverage = childhood_figures(np.stack([a.probs for a in ages if a]), truth).values()
            figures = (
                f"{len(truth) / len(ages):.1%}",
                f"{recall:.3f}",
                f"{error:.2f}",
                f"{adults:.1%}",
                f"{coverage:.1%}",
            )
            yield [label, *figures, *(checks if label == name else ["", ""])]
    yield ["Target", "", "0.9", "3.0", "", "87 to 93%", "all", ""]


def side_on_walks(video: Path, truth: Path, length: int) -> list[tuple[int, list[Pixels]]]:
    """Who crosses the view, clear of others, and their masks: the true boxes, minus a median background."""
    capture = cv2.VideoCapture(str(video))
    frames = [capture.read()[1] for _ in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))]
    background = np.median(np.stack(frames[:: len(frames) // 40]), 0).astype(np.uint8)
    rows = np.loadtxt(truth, delimiter=",")
    walks = []
    for person in np.unique(rows[:, 1]):
        track, start = rows[(rows[:, 1] == person) & (rows[:, 6] > 0)], 0
        while len(stretch := track[start : start + length]) == length:
            across, down = np.abs((stretch[-1, 2:4] + stretch[-1, 4:6] / 2) - (stretch[0, 2:4] + stretch[0, 4:6] / 2))
            height = stretch[:, 5].mean()
            crowded = sum(_touches(box, rows[(rows[:, 0] == box[0]) & (rows[:, 1] != person)]) for box in stretch)
            if height < 60 or across < 0.9 * height or down > 0.3 * across or crowded > length // 4:
                start += 1
                continue
            boxes = [
                (int(frame) - 1, np.s_[max(y, 0) : y + h, max(x, 0) : x + w])
                for frame, _, x, y, w, h in stretch[:, :6].round().astype(int)
            ]
            masks = [(cv2.absdiff(frames[at][box], background[box]).max(2) > 30).astype(np.uint8) for at, box in boxes]
            walks.append((int(person), masks))
            start += length
    return walks


def _touches(box: NDArray[np.float64], others: NDArray[np.float64]) -> bool:
    return bool(((others[:, 2:4] < box[2:4] + box[4:6]) & (others[:, 2:4] + others[:, 4:6] > box[2:4])).all(1).any())


def real_rows(video: Path, truth: Path) -> Iterator[list[str]]:
    walks = side_on_walks(video, truth, _WALK_FRAMES)
    yield [f"{len(walks)} real adults' walks", "Given an age", "P(13+) above 0.8", "Read as under 13"]
    for name in MODELS:
        estimator = Estimator(gait=name, device="cpu")
        for label, known in ((name, {}), ("with `fps`", {"fps": _PETS_FPS})):
            odds = np.array([age.prob(13) if (age := _age(estimator, walk, **known)) else np.nan for _, walk in walks])
            yield [label, *(f"{chosen.mean():.1%}" for chosen in (odds >= 0, odds > 0.8, odds < 0.5))]
    yield ["Target", "", "90%", ""]


def numpy_normalized(masks: Pixels) -> Pixels:
    """The usual normalisation, a frame at a time, with OpenCV's resize."""
    frames = []
    for mask in masks:
        rows = np.flatnonzero(mask.sum(1))
        figure = mask[rows[0] : rows[-1] + 1]
        scaled = cv2.resize(figure, (round(figure.shape[1] * 64 / len(figure)), 64), interpolation=cv2.INTER_AREA)
        mass = scaled.sum(0).cumsum()
        centre = int(np.searchsorted(mass, mass[-1] / 2))
        frames.append(np.pad(scaled, ((0, 0), (22, 22)))[:, centre : centre + 44])
    return np.stack(frames).astype(np.uint8)


def speed_rows(norms: Path) -> Iterator[list[str]]:
    torch.set_num_threads(1)
    population, rng = Population(norms), np.random.default_rng(1)
    bodies = population.bodies([30] * 10, rng)
    walks = [population.walk(body, 30, rng, seconds=1, pixels=120).masks[:, 6:134, 17:105].copy() for body in bodies]
    paper = RECIPES["paper"]["gaitset"].build().eval()  # its time does not depend on its weights

    def eager(masks: Pixels) -> Age:
        with torch.inference_mode():
            return Age(paper(torch.from_numpy(numpy_normalized(masks))[None])[0].softmax(1)[0].numpy())

    gaitset, geinet = (Estimator(gait=name, device="cpu").estimate_gait for name in MODELS)
    baseline, *ours = median_times([eager, gaitset, partial(gaitset, fps=30, height_m=1.7), geinet], walks)
    usual, kernel = median_times([numpy_normalized, partial(_native.normalize_silhouettes, height=64, width=44)], walks)
    yield ["30 frames of 128x88", "edgeage", "Baseline", "Ratio", "Target"]
    names = "gaitset", "with `fps` and `height_m`", "geinet", "Normalisation alone"
    for name, mine, other, target in zip(
        names, [*ours, kernel], [baseline] * 3 + [usual], ("2x", "", "", "10x"), strict=True
    ):
        yield [name, f"{mine:.2f} ms", f"{other:.2f} ms", f"{other / mine:.1f}x", target]
