"""How the segmenter's batches are drawn and scored."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from edgeage.people.nets import CROP_SCALE
from export import degrade
from export.crops import cut
from export.detector.views import pick
from export.mobilenet import load_pretrained
from export.people.cameras import filmed
from export.people.figures import make_figures
from export.people.networks import CROP, Segmenter
from export.people.pasting import Canvas, any_view, upright_view
from export.people.scenes import Outlined, PeopleSet
from export.trainer import as_batch

BATCH = 24


def real_crop(person: Outlined, rng: Generator) -> Outlined:
    """Around a box that is as far off as a detector's."""
    x, y, width, height = cv2.boundingRect(person.mask)
    centre = np.array([x + width / 2, y + height / 2]) + rng.normal(0, 0.03, 2) * height
    matrix = upright_view(centre.astype(np.float32), CROP_SCALE * height * np.exp(rng.normal(0, 0.06)), CROP, rng)
    mask = cut(np.dstack([person.mask] * 3), matrix, CROP)[..., 0]  # the kernel takes three channels
    return Outlined(cut(person.image, matrix, CROP), mask)


class CropSource:
    """One split's real people and backgrounds, and figures to paste."""

    def __init__(self, data: Path, runs: Path, split: str) -> None:
        self.people = PeopleSet(data, runs, split)
        self.figures = make_figures(self.people, data / "gait", np.random.default_rng(split == "val"))


def _pasted_crop(source: CropSource, rng: Generator) -> Outlined:
    people = source.people
    backgrounds = pick([people.empty, people.empty, people.toppled], rng)
    background, _ = any_view(pick(backgrounds, rng), CROP, rng)
    canvas = Canvas(background)
    height = CROP / CROP_SCALE * np.exp(rng.normal(0, 0.06))
    x = CROP * rng.normal(0.5, 0.025)

    def add_bystander() -> None:
        beside = x + pick([-1, 1], rng) * rng.uniform(0.2, 0.6) * CROP
        top = rng.normal(0.08, 0.15) * CROP
        canvas.add_figure(pick(source.figures, rng), beside, top, height * rng.uniform(0.7, 1.15), rng)

    for _ in range(rng.integers(3)):
        canvas.add_thing(pick(people.empty, rng).image, height, rng)
    if rng.random() < 0.3:
        add_bystander()
    owner = len(canvas.boxes) + 1
    if rng.random() < 0.95:  # else nobody is there, and nobody is to be drawn
        canvas.add_figure(pick(source.figures, rng), x, (CROP - height) / 2 + rng.normal(0, 2.4), height, rng)
        if rng.random() < 0.1:
            add_bystander()
    return Outlined(canvas.image, (canvas.owners == owner) * np.uint8(255))


def training_crop(source: CropSource, rng: Generator) -> Outlined:
    kind = rng.random()
    real = source.people.posed if kind < 0.22 else source.people.varied
    image, mask = real_crop(pick(real, rng), rng) if kind < 0.28 else _pasted_crop(source, rng)
    if rng.random() < 0.3:
        side = int(rng.integers(60, CROP))
        image = degrade.resize(degrade.resize(image, side, side), CROP, CROP)
    return Outlined(filmed(image, rng), mask)


class _Score(NamedTuple):
    loss: Tensor
    iou: Tensor


def _score_batch(net: nn.Module, source: CropSource, rng: Generator) -> _Score:
    crops = [training_crop(source, rng) for _ in range(BATCH)]
    (logits,) = net(as_batch([crop.image for crop in crops], net))
    logits = logits.squeeze(1).float()
    truth = torch.from_numpy(np.stack([crop.mask for crop in crops])).to(logits.device) / 255
    shared = (logits.sigmoid() * truth).sum()
    soft_iou = shared / (logits.sigmoid().sum() + truth.sum() - shared)
    iou = ((logits > 0) & (truth > 0.5)).sum() / ((logits > 0) | (truth > 0.5)).sum()
    return _Score(5 * functional.binary_cross_entropy_with_logits(logits, truth) + 1 - soft_iou, iou)


class SegmenterTask:
    def __init__(self, data: Path, runs: Path) -> None:
        self.net = Segmenter()
        self._train = CropSource(data, runs, "train")
        self._val = CropSource(data, runs, "val")

    def initialize(self, rng: Generator) -> None:
        load_pretrained(self.net, as_batch([training_crop(self._train, rng).image for _ in range(128)], self.net))

    def loss(self, rng: Generator, progress: float) -> Tensor:
        return _score_batch(self.net, self._train, rng).loss

    def validate(self, net: nn.Module) -> dict[str, float]:
        rng = np.random.default_rng(0)
        scores = [_score_batch(net, self._val, rng) for _ in range(30)]
        return {
            "error": float(np.mean([score.loss.item() for score in scores])),
            "iou": float(np.mean([score.iou.item() for score in scores])),
        }
