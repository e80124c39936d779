"""Trains a gait net: its batches, loss and validation."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from edgeage.arrays import Pixels
from edgeage.errors import InputError
from export.gait.balancing import augment, sampling_probs, unaugmented_probs
from export.gait.data import GENERATED, TABLE, LabelledWalk, read_walks, true_ages, with_ages
from export.gait.inference import REGRESSION_SCALE, age_outputs, check_walk_suits_net, expected_ages, uncalibrated_probs
from export.gait.losses import distribution_loss
from export.gait.recipe import GaitRecipe, GaitRecord
from export.labels import UNKNOWN
from export.records import fingerprint, read_record, write_record
from export.scores import childhood_metrics, cross_entropies
from export.trainer import Schedule, load_best, predict, train

_NON_WALK_LOSS_WEIGHT = 0.5
_SHAPE_SETTINGS = ("net", "width", "height", "strip_width", "normed", "regression")


class GaitTask:
    def __init__(
        self, recipe: GaitRecipe, walks: list[LabelledWalk], val: list[LabelledWalk], start: Path | None
    ) -> None:
        self.net = recipe.build()
        self._start = start
        self._recipe = recipe
        self._walks = walks
        self._val = with_ages(val)
        self._generated = walks[0].source == GENERATED
        self._sampling_cdf = sampling_probs(walks, recipe).cumsum()
        self._unaugmented_probs = unaugmented_probs(walks, recipe)

    def initialize(self, rng: Generator) -> None:
        if self._start:
            load_best(self.net, self._start)
            return
        for layer in self.net.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_uniform_(layer.weight)

    def loss(self, rng: Generator, progress: float) -> Tensor:
        if self._start and not self._generated:  # a site's few walkers would spoil the batch norms' statistics
            for layer in self.net.modules():
                if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                    layer.eval()
        device = next(self.net.parameters()).device
        indices = self._sampling_cdf[:-1].searchsorted(rng.random(self._recipe.batch)).tolist()
        frame_count = self._frame_count(progress, rng)
        batch = np.stack([self._training_frames(index, frame_count, rng) for index in indices])
        ages = torch.tensor([self._walks[index].age for index in indices], device=device)
        outputs, non_walk_logits = self.net(torch.from_numpy(batch).to(device))
        with torch.autocast(device.type, enabled=False):
            age_losses: Tensor
            if self._recipe.regression:
                age_losses = (outputs[:, 0] * REGRESSION_SCALE - ages).abs()
            else:
                age_losses = distribution_loss(outputs, ages, self._recipe, generated=self._generated)
            is_walk = (ages != UNKNOWN).float()
            age_loss = (age_losses * is_walk).mean()
            non_walk_loss = functional.binary_cross_entropy_with_logits(non_walk_logits[:, 0], 1 - is_walk)
            return age_loss + _NON_WALK_LOSS_WEIGHT * non_walk_loss

    def validate(self, net: nn.Module) -> dict[str, float]:
        """The checkpoint with the lowest "error" is kept."""
        outputs = age_outputs(partial(predict, net), self._val, self._recipe)
        truth = true_ages(self._val)
        mae = float(np.abs(expected_ages(outputs) - truth).mean())
        if self._recipe.regression:
            return {"error": mae}
        probs = uncalibrated_probs(outputs)
        cross_entropy = float(cross_entropies(probs, truth).mean())
        # A generated adult's age cannot be read, so their MAE is mostly noise.
        error = cross_entropy if self._generated else mae
        return {"error": error, "mae": mae, "cross-entropy": cross_entropy, **childhood_metrics(probs, truth)}

    def _frame_count(self, progress: float, rng: Generator) -> int:
        """Few frames are cheap, but a maximum over frames grows with their number, so training ends with them all."""
        extra_frames = self._recipe.frames - self._recipe.fewest_frames
        return round(self._recipe.fewest_frames + extra_frames * float(progress ** rng.uniform(1, 6)))

    def _training_frames(self, index: int, frame_count: int, rng: Generator) -> Pixels:
        walk = self._walks[index]
        if self._recipe.takes_gei:
            frames = walk.gei(self._recipe.height)[None]
        else:
            chosen = np.resize(rng.permutation(walk.length), frame_count)  # repeats a short walk's frames
            frames = walk.frames(self._recipe.height)[chosen]
        if rng.random() < self._unaugmented_probs[index]:
            return frames
        return augment(frames, rng)


def train_gait(recipe: GaitRecipe, data: Path, run: Path, machine: Schedule, start: Path | None = None) -> None:
    if start:
        _check_same_shape(recipe, start)
    walks = read_walks(data, "train")
    val = read_walks(data, "val")
    for walk in walks:
        check_walk_suits_net(walk, recipe)
    torch.manual_seed(machine.seed)
    sources = tuple(sorted({walk.source for walk in walks}))
    write_record(run, GaitRecord(recipe, data=sources, inputs=fingerprint(machine.seed, data / TABLE)))
    steps = recipe.steps or max(1, recipe.epochs * len(walks) // recipe.batch)
    schedule = replace(
        machine, steps=steps, learning_rate=recipe.learning_rate, weight_decay=recipe.weight_decay, decay=recipe.decay
    )
    train(GaitTask(recipe, walks, val, start), schedule, run)


def _check_same_shape(recipe: GaitRecipe, start: Path) -> None:
    earlier = read_record(start, GaitRecord, GaitRecipe).recipe
    differing = [name for name in _SHAPE_SETTINGS if getattr(earlier, name) != getattr(recipe, name)]
    if differing:
        settings = ", ".join(f"{name}={getattr(earlier, name)}" for name in differing)
        raise InputError(f"{start} holds a net with {settings}; expected one like this run's. Leave out --start.")
