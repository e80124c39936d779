"""A gait net's batches, loss and score."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from edgeage import _native
from edgeage.age import AGES
from edgeage.arrays import Floats, Pixels
from edgeage.errors import InputError
from edgeage.gait.silhouettes import spread_over
from export.gait.data import GENERATED, TABLE, LabelledWalk, aged, read_walks, true_ages
from export.gait.recipe import GaitRecipe, GaitRecord
from export.gait.walkers.population import ADULT, AGE_MIX
from export.labels import UNKNOWN
from export.records import fingerprint, write_record
from export.scores import childhood_figures, cross_entropies
from export.trainer import Schedule, predict, train

REGRESSION_SCALE = 20  # years per unit of the baseline's output, which then starts near its answers
_BALANCED_GROUP = 2500


def gaussian_targets(ages: Tensor, sigma: float) -> Tensor:
    """Equation 4, summing to 1 also where sigma is small or the age is near an end."""
    return (-0.5 * ((torch.arange(AGES, device=ages.device) - ages[:, None]) / sigma) ** 2).softmax(1)


def distribution_loss(logits: Tensor, ages: Tensor, recipe: GaitRecipe, *, generated: bool = False) -> Tensor:
    """Per walk: equations 5 to 8, and the squared steps between neighbouring ages' probabilities. A generated adult's
    age does not show, so the target is then the mix of all adults."""
    log_probs, targets = logits.log_softmax(1), gaussian_targets(ages, recipe.sigma)
    probs, years = log_probs.exp(), torch.arange(AGES, device=ages.device)
    if generated:
        adults = logits.new_tensor(AGE_MIX) * (years >= ADULT)
        targets = torch.where(ages[:, None] >= ADULT, adults / adults.sum(), targets)
        ages = (targets * years).sum(1)
    divergence = functional.kl_div(log_probs, targets, reduction="none").sum(1)
    error = ((probs * years).sum(1) - ages).abs()
    return recipe.kl_weight * divergence + recipe.mae_weight * error + recipe.smoothness * probs.diff().square().sum(1)


def group_sizes(walks: list[LabelledWalk]) -> NDArray[np.int64]:
    """For each walk, how many share its gender and five-year age group."""
    sizes = Counter((walk.gender, walk.age // 5) for walk in walks)
    return np.array([sizes[walk.gender, walk.age // 5] for walk in walks])


def sampling_shares(walks: list[LabelledWalk], recipe: GaitRecipe) -> NDArray[np.float64]:
    shares = 1 / group_sizes(walks) if recipe.balanced else np.ones(len(walks))
    return np.asarray(shares / shares.sum())


def shifted(frames: Pixels, rng: Generator) -> Pixels:
    """The rotations, rescalings and translations of section VI-I3, whose pixels are those of a 128-row frame."""
    height, width = frames.shape[1:]
    matrix = cv2.getRotationMatrix2D(
        (width / 2, height / 2), 2 * int(rng.integers(-4, 5)), 1 + rng.integers(-2, 3) / 20
    )
    matrix[:, 2] += (2 * rng.integers(6, size=2) - 5) * height / 128
    return np.stack([cv2.warpAffine(frame, matrix, (width, height)) for frame in frames]).astype(np.uint8)


def net_input(walk: LabelledWalk, recipe: GaitRecipe) -> Pixels:
    """What the runtime gives the net."""
    if recipe.takes_gei:
        return walk.gei(recipe.height)[None]
    if walk.length == 1:
        raise InputError("The data holds energy images, and GaitSet needs sequences. Use a GEINet.")
    return walk.frames(recipe.height)[spread_over(walk.length, recipe.frames)]


def read_outputs(
    run: Callable[[Pixels], Sequence[Floats]], walks: list[LabelledWalk], recipe: GaitRecipe
) -> list[Floats]:
    """Walks of one length run together."""
    order = sorted(range(len(walks)), key=lambda place: walks[place].length)
    parts = []
    for start in range(0, len(order), 32):
        inputs = (net_input(walks[place], recipe) for place in order[start : start + 32])
        parts += [run(np.stack(list(alike))) for _, alike in groupby(inputs, len)]
    return [np.concatenate(output)[np.argsort(order)] for output in zip(*parts, strict=True)]


def expected_ages(outputs: Floats) -> Floats:
    """Equation 7, or the regression baseline's one number."""
    return (
        outputs[:, 0] * np.float32(REGRESSION_SCALE) if outputs.shape[1] == 1 else _native.softmax_moments(outputs)[1]
    )


class GaitTask:
    def __init__(self, recipe: GaitRecipe, walks: list[LabelledWalk], val: list[LabelledWalk]) -> None:
        self.net, self._recipe, self._walks, self._val = recipe.build(), recipe, walks, aged(val)
        self._generated = walks[0].source == GENERATED
        self._cumulative = sampling_shares(walks, recipe).cumsum()
        self._originals = group_sizes(walks) / _BALANCED_GROUP if recipe.balanced else np.ones(len(walks))

    def initialize(self, rng: Generator) -> None:
        for layer in self.net.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_uniform_(layer.weight)

    def _view(self, place: int, count: int, rng: Generator) -> Pixels:
        walk, height = self._walks[place], self._recipe.height
        if self._recipe.takes_gei:
            frames = walk.gei(height)[None]
        else:
            frames = walk.frames(height)[np.resize(rng.permutation(walk.length), count)]
        return frames if rng.random() < self._originals[place] else shifted(frames, rng)

    def loss(self, rng: Generator, progress: float) -> Tensor:
        recipe, device = self._recipe, next(self.net.parameters()).device
        chosen = self._cumulative[:-1].searchsorted(rng.random(recipe.batch)).tolist()
        # Few frames are cheap, but a maximum over frames grows with their number, so training ends on them all.
        count = round(recipe.fewest_frames + (recipe.frames - recipe.fewest_frames) * progress ** rng.uniform(1, 6))
        frames = torch.from_numpy(np.stack([self._view(place, count, rng) for place in chosen])).to(device)
        ages = torch.tensor([self._walks[place].age for place in chosen], device=device)
        outputs, unfit = self.net(frames)
        with torch.autocast(device.type, enabled=False):
            losses: Tensor
            if recipe.regression:
                losses = (outputs[:, 0] * REGRESSION_SCALE - ages).abs()
            else:
                losses = distribution_loss(outputs, ages, recipe, generated=self._generated)
            walking = (ages != UNKNOWN).float()
            return (losses * walking).mean() + 0.5 * functional.binary_cross_entropy_with_logits(
                unfit[:, 0], 1 - walking
            )

    def validate(self, net: nn.Module) -> dict[str, float]:
        outputs = read_outputs(partial(predict, net), self._val, self._recipe)[0]
        truth = true_ages(self._val)
        error = float(np.abs(expected_ages(outputs) - truth).mean())
        if self._recipe.regression:
            return {"error": error}
        probs = _native.softmax_moments(outputs)[0]
        surprise = float(cross_entropies(probs, truth).mean())
        # Generated adults' ages cannot be read, and their noise would drown the MAE.
        picked = surprise if self._generated else error
        return {"error": picked, "mae": error, "cross-entropy": surprise, **childhood_figures(probs, truth)}


def train_gait(recipe: GaitRecipe, data: Path, run: Path, machine: Schedule) -> None:
    walks, val = read_walks(data, "train"), read_walks(data, "val")
    net_input(min(walks, key=lambda walk: walk.length), recipe)
    torch.manual_seed(machine.seed)
    write_record(
        run, GaitRecord(recipe, tuple(sorted({walk.source for walk in walks})), fingerprint(machine.seed, data / TABLE))
    )
    steps = recipe.steps or max(1, recipe.epochs * len(walks) // recipe.batch)
    schedule = replace(
        machine, steps=steps, learning_rate=recipe.learning_rate, weight_decay=recipe.weight_decay, decay=recipe.decay
    )
    train(GaitTask(recipe, walks, val), schedule, run)
