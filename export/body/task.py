"""Trains the body net: its batches, loss and validation."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional

from edgeage.arrays import Floats
from export.body.data import corrected_groups, familiar, read_bodies, unlabelled_bodies
from export.body.network import TEACHER_COMPONENTS, BodyNet
from export.body.scores import aucs
from export.body.teacher import principal_components, teacher_features, with_teacher_labels
from export.body.views import plain_views, random_view
from export.body.walkers import generated_bodies, posed_adults
from export.people.networks import BUNDLED_RUN, load_detector
from export.trainer import Schedule, as_batch, predict, read_best

_TEACHER_CACHE = "siglip-bodies"
_REAL_PER_BATCH = 80
_WALKERS_PER_BATCH = 16
_TEACHER_WEIGHT = 2
_RARE_GROUP_BOOST = 2  # a sure child or senior is drawn this much more often, beyond once


class BodyTask:
    """With `teacher`, the net also learns SigLIP's embedding of each real crop, and from crops without a label."""

    def __init__(
        self, data: Path, runs: Path, machine: Schedule, *, teacher: bool, walkers: int, start: Path | None
    ) -> None:
        self.net = BodyNet()
        self._start = start
        self._val = familiar(read_bodies(data, "val"))
        self._val_views = plain_views(self._val)
        real = familiar(read_bodies(data, "train"))
        self._components: Floats | None = None
        if teacher:
            real += unlabelled_bodies(data)
            images = [body.image for body in real]
            features = teacher_features(images, runs / _TEACHER_CACHE, machine.device, machine.bfloat16)
            real = with_teacher_labels(real, features)
            self._components = principal_components(features, TEACHER_COMPONENTS)
        self._real = [body._replace(groups=corrected_groups(body)) for body in real]
        child, _, senior = np.array([body.groups for body in self._real], np.float64).T
        weights = 1 + _RARE_GROUP_BOOST * (child**2 + senior**2)
        self._sampling_probs = weights / weights.sum()
        self._walkers = []
        if walkers:
            self._walkers = posed_adults(data) + generated_bodies(data, walkers, np.random.default_rng(0))

    def initialize(self, rng: Generator) -> None:
        if self._start:
            self.net.load_state_dict(read_best(self._start))
        else:
            self.net.inherit(load_detector(BUNDLED_RUN))

    def loss(self, rng: Generator, progress: float) -> Tensor:
        chosen = rng.choice(len(self._real), _REAL_PER_BATCH, p=self._sampling_probs)
        bodies = [self._real[index] for index in chosen]
        if self._walkers:
            bodies += [self._walkers[index] for index in rng.integers(len(self._walkers), size=_WALKERS_PER_BATCH)]
        logits, components = self.net.heads(as_batch([random_view(body, rng) for body in bodies], self.net))
        loss = functional.cross_entropy(logits, logits.new_tensor(np.array([body.groups for body in bodies])))
        if self._components is not None:
            wanted = components.new_tensor(self._components[chosen])
            loss = loss + _TEACHER_WEIGHT * functional.mse_loss(components[: len(chosen)], wanted)
        return loss

    def validate(self, net: nn.Module) -> dict[str, float]:
        (logits,) = predict(net, self._val_views)
        figures = aucs(softmax(logits, 1), self._val)
        return {"error": 1 - float(np.mean(list(figures.values()))), **figures}
