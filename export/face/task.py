"""The age net's batches, loss and score."""

from functools import partial
from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from edgeage.arrays import Floats
from export.face.calibrate import neutral
from export.face.data import AGE_ODDS, LabelledFace, mostly_ranges
from export.face.evaluate import aligned, read_heads, summary
from export.face.losses import age_loss, disagreement, label_distribution, taught_distribution
from export.face.nets.base import AgeNet
from export.face.recipe import Recipe
from export.face.views import draw_views, sample_views, sampling_shares
from export.labels import UNKNOWN
from export.trainer import as_batch, load_best, predict

AGREEMENT_WEIGHT = 2


class FaceTask:
    """`taught` holds a teacher's distribution for each training face. `start` is a run to take the weights of."""

    def __init__(
        self,
        recipe: Recipe,
        faces: list[LabelledFace],
        val: list[LabelledFace],
        taught: Floats | None = None,
        start: Path | None = None,
    ) -> None:
        self.net = recipe.build()
        self._recipe, self._faces, self._val, self._taught, self._start = recipe, faces, val, taught, start
        self._cumulative = sampling_shares(faces).cumsum()
        # A net learns from exact ages where inside a range a face lies. Without them it would only echo itself.
        self._guides_itself = not mostly_ranges(faces)
        self._size = recipe.size

    def initialize(self, rng: Generator) -> None:
        if self._start:
            load_best(self.net, self._start)
        else:
            self.net.initialize(torch.from_numpy(sample_views(self._faces, self._recipe, 256, rng)))

    def loss(self, rng: Generator, progress: float) -> Tensor:
        recipe, self._size = self._recipe, self._recipe.size_at(progress)
        copies = 2 if recipe.views == "paired" else 1
        chosen = self._cumulative[:-1].searchsorted(rng.random(recipe.batch // copies)).tolist()
        faces = [self._faces[index] for index in chosen]
        views, flags = draw_views(faces, recipe, self._size, rng)
        crops = as_batch(list(views), self.net)
        conditions = torch.tensor(flags, dtype=torch.float32, device=crops.device)
        labels = [(face.youngest, face.oldest, face.gender, face.race) for face in faces]
        youngest, oldest, gender, race = torch.tensor(labels * copies, device=crops.device).T

        fused, sides = self.net.features(crops)
        regression, ranking, seen = self.net.heads(fused)
        if self._taught is not None:
            target = taught_distribution(youngest, oldest, regression.new_tensor(self._taught[chosen * copies]))
        else:
            guide = regression.softmax(1) if self._guides_itself else regression.new_tensor(AGE_ODDS)
            target = label_distribution(youngest, oldest, guide)
        loss = age_loss(regression, ranking, self.net.alphas, target, recipe.heads).mean()
        if recipe.views == "paired":
            informative = 1 - conditions.amax(1).roll(len(faces))  # a good view does not learn from a poor one
            loss = loss + AGREEMENT_WEIGHT * (informative * disagreement(regression, ranking)).mean()
        for side, maps in sides.items():
            logits, label = self.net.classify(side, maps), gender if side == "gender" else race
            loss = loss + 0.3 * functional.cross_entropy(logits, label, ignore_index=UNKNOWN, reduction="none").mean()
        return loss + 0.5 * functional.binary_cross_entropy_with_logits(seen, conditions)

    def validate(self, net: nn.Module) -> dict[str, float]:
        assert isinstance(net, AgeNet)
        heads = read_heads(partial(predict, net), aligned(self._val, self._size, self._recipe.dtcwt))
        figures = summary(neutral(net).distributions(heads)[0], self._val)
        name = "error" if self._size == self._recipe.size else f"mae at {self._size} px"
        return {name: figures.pop("mae"), **figures}
