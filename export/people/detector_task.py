"""The person detector's targets, loss and score."""

import json
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from edgeage.arrays import Floats
from edgeage.backends.onnx_runtime import open_session
from edgeage.face.scan import STRIDE
from export.detector.cells import cell_centres, cells_inside
from export.detector.scenes import Scene, box_centre
from export.detector.views import View, pick
from export.face.evaluate import planar
from export.graphs.trace import INPUT, trace
from export.mobilenet import load_pretrained
from export.people.evaluate import camera_trials, score_detector
from export.people.networks import BUNDLED_RUN, PersonNet, Trunk
from export.people.scenes import PeopleSet
from export.people.views import Views, all_views, camera_views, plain_views
from export.trainer import as_batch, load_best

log = logging.getLogger(__name__)
TEACHER_RUN = "people-teacher"
# The runtime shows the net anything from a small changed region to a whole frame.
SIZES = 96, 128, 160, 160, 192, 192, 256, 320
PIXELS_A_BATCH = 430_000
BOX_WEIGHT = 1.5
IMITATION_WEIGHT = 1
IMITATION_SHARE = 0.9  # of a run, over which it fades
FROZEN_NORMS_FROM = 0.4  # of a run. A batch has as few as four views, so its statistics are too noisy to finish on.


class CellTargets(NamedTuple):
    """One row per cell of the net's maps."""

    counted: Floats  # 0 where its score counts neither way
    weight: Floats  # its share of a person, or 0
    box: Floats  # that person's, in cells from this one


def cell_targets(boxes: Floats, unlabelled: Floats, size: int) -> CellTargets:
    cells = cell_centres(size)
    counted = ~cells_inside(cells, unlabelled)
    if not len(boxes):
        return CellTargets(
            counted.astype(np.float32), np.zeros(len(cells), np.float32), np.zeros((len(cells), 4), np.float32)
        )
    sizes = boxes[:, 2:] - boxes[:, :2]
    centres = box_centre(boxes)
    reach = np.maximum(np.minimum(sizes * (0.25, 0.17), 2.6 * STRIDE), (0.55 * STRIDE, 0.8 * STRIDE))
    distances = (np.abs(centres - cells) / reach).max(2)
    owners = distances.argmin(1)
    positive = distances.min(1) <= 1
    cells_per_person = np.bincount(owners, positive, len(boxes)).clip(min=1)
    return CellTargets(
        counted=(counted | positive).astype(np.float32),
        weight=np.where(positive, (4 / cells_per_person[owners]) ** 0.5, 0).astype(np.float32),
        box=((boxes[owners] - np.tile(cells[:, 0], 2)) / STRIDE).astype(np.float32),
    )


def detection_loss(maps: Tensor, views: list[View]) -> Tensor:
    """A cell's score learns its own box's IoU (quality focal loss, Li et al., 2020), and the box learns by GIoU."""
    targets = [cell_targets(view.boxes, view.unlabelled, len(view.image)) for view in views]
    counted, weight, box = (
        torch.from_numpy(np.concatenate(field)).to(maps.device) for field in zip(*targets, strict=True)
    )
    logits, centres, log_sizes = maps.permute(0, 2, 3, 1).reshape(-1, 5).split([1, 2, 2], 1)
    logits = logits.squeeze(1)
    positive = weight > 0

    sizes = log_sizes[positive].exp()
    low = centres[positive] - sizes / 2
    high = centres[positive] + sizes / 2
    true_low, true_high = box[positive].split(2, 1)
    shared = (high.minimum(true_high) - low.maximum(true_low)).clamp(min=0).prod(1)
    union = sizes.prod(1) + (true_high - true_low).prod(1) - shared
    hull = (high.maximum(true_high) - low.minimum(true_low)).prod(1)
    iou = shared / union
    box_loss = ((2 - iou - union / hull) * weight[positive]).sum()

    quality = torch.zeros_like(logits).masked_scatter(positive, (0.2 + iou).detach().clamp(max=1))
    entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focus = (logits.sigmoid() - quality).abs() ** 1.5 * torch.where(positive, weight, counted)
    loss: Tensor = (entropy * focus).sum() + BOX_WEIGHT * box_loss
    return loss / weight.sum().clamp(min=20)


def _batch_shape(rng: Generator) -> tuple[int, int]:
    """How many views, and their side."""
    size = pick(SIZES, rng)
    return round(PIXELS_A_BATCH / size**2), size


def _batch_loss(net: nn.Module, sources: list[Views], rng: Generator) -> Tensor:
    count, size = _batch_shape(rng)
    views = [pick(sources, rng).draw(size, rng) for _ in range(count)]
    (maps,) = net(as_batch([view.image for view in views], net))
    return detection_loss(maps, views)


def _validation(net: nn.Module, trials: dict[str, list[Scene]]) -> dict[str, float]:
    precisions = score_detector(net, trials)
    return {"error": 1 - float(np.mean(list(precisions.values()))), **precisions}


class TeacherTask:
    """A detector on a MobileNetV3 trunk, from ImageNet's weights. It is slow in INT8."""

    def __init__(self, data: Path, runs: Path) -> None:
        self.net = PersonNet()
        self._train = plain_views(PeopleSet(data, runs, "train"), data)
        self._val = plain_views(PeopleSet(data, runs, "val"), data)

    def initialize(self, rng: Generator) -> None:
        load_pretrained(self.net, as_batch([self._train.draw(160, rng).image for _ in range(96)], self.net))

    def loss(self, rng: Generator, progress: float) -> Tensor:
        return _batch_loss(self.net, [self._train], rng)

    def validate(self, net: nn.Module) -> dict[str, float]:
        rng = np.random.default_rng(0)
        return {"error": float(np.mean([_batch_loss(net, [self._val], rng).item() for _ in range(60)]))}


class DistillationTask:
    """The detector for INT8 and real cameras. It inherits the teacher's later layers, and imitates its trunk."""

    def __init__(self, data: Path, runs: Path) -> None:
        self.net = PersonNet(int8=True)
        self._teacher = load_best(PersonNet(), runs / TEACHER_RUN)
        shapes = (1, 3, 32, 32), (2, 3, 64, 64), (64, 3, 320, 320)
        trunk = trace(Trunk(self._teacher), ["fine", "middle", "coarse"], *shapes)
        self._teacher_trunk = open_session(trunk.SerializeToString())  # far faster than torch on a CPU
        self._train = camera_views(data, runs)
        self._trials = camera_trials(data, runs, "val")

    def initialize(self, rng: Generator) -> None:
        images = [self._train.draw(160, rng).image for _ in range(64)]
        self.net.inherit(self._teacher, as_batch(images, self.net))

    def loss(self, rng: Generator, progress: float) -> Tensor:
        self.net.train(progress < FROZEN_NORMS_FROM)
        if progress >= IMITATION_SHARE:
            return _batch_loss(self.net, [self._train], rng)
        count, size = _batch_shape(rng)
        views = [self._train.stage(size, rng) for _ in range(count)]
        filmed = [self._train.through_camera(view.image, rng) for view in views]
        *levels, merged = self.net.body(as_batch(filmed, self.net))
        # The teacher fails in haze and by night, so it is shown the view before the camera.
        taught = self._teacher_trunk.run(None, {INPUT: planar([view.image for view in views])})
        wanted = [torch.from_numpy(maps).to(merged.device) for maps in taught]
        imitation = sum(
            (ours - theirs).square().mean() / theirs.var() for ours, theirs in zip(levels, wanted, strict=True)
        )
        fading = 1 - progress / IMITATION_SHARE
        return detection_loss(self.net.detections(merged), views) + IMITATION_WEIGHT * fading * imitation

    def validate(self, net: nn.Module) -> dict[str, float]:
        return _validation(net, self._trials)


class FineTuningTask:
    """Goes on from the bundled detector, with whatever the data folder has."""

    def __init__(self, data: Path, runs: Path) -> None:
        self.net = PersonNet(int8=True)
        self._train = all_views(data, runs)
        self._trials = camera_trials(data, runs, "val")

    def initialize(self, rng: Generator) -> None:
        load_best(self.net, BUNDLED_RUN)
        figures = {name: round(value, 4) for name, value in self.validate(self.net).items()}
        log.info("The bundled detector scores %s", json.dumps(figures))

    def loss(self, rng: Generator, progress: float) -> Tensor:
        # The statistics of a single site would unsettle every layer at once, so batch norms keep their own.
        return _batch_loss(self.net.eval(), self._train, rng)

    def validate(self, net: nn.Module) -> dict[str, float]:
        return _validation(net, self._trials)
