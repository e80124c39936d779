"""Named ways to train an age net, and the record that a run keeps of its own."""

from dataclasses import dataclass
from pathlib import Path

import torch

from export.face.nets.base import AgeNet
from export.face.nets.lite import MultifeatureLite
from export.face.nets.paper import Multifeature
from export.face.nets.teacher import Teacher
from export.records import RECORD, read_record

UNRECORDED = "unrecorded"
SIDES, HEADS = ("gender", "race"), ("regression", "ranking")


@dataclass(frozen=True)
class Recipe:
    net: str = "lite"
    size: int = 96
    smaller_first: tuple[tuple[int, float], ...] = ()  # sizes, each until its share of the steps is done
    steps: int = 40_000
    batch: int = 64
    learning_rate: float = 8e-4
    weight_decay: float = 0.05
    on_plateau: bool = False
    views: str = "paired"  # clean and degraded views of each face; or "mixed", "clean" or "paper"
    dtcwt: bool = False
    sides: tuple[str, ...] = SIDES
    heads: tuple[str, ...] = HEADS
    sources: tuple[str, ...] = ()  # all when empty
    holds_out: bool = True  # keeps some young faces out of training, for the gate

    def size_at(self, progress: float) -> int:
        return next((size for size, until in self.smaller_first if progress < until), self.size)

    def build(self) -> AgeNet:
        net = (
            MultifeatureLite()
            if self.net == "lite"
            else Multifeature(self.sides)
            if self.net == "multifeature"
            else Teacher(self.size)
        )
        if self.heads != HEADS:
            net.alphas.requires_grad_(False).copy_(torch.tensor([head in self.heads for head in HEADS]))
        return net


RECIPES = {
    "lite": Recipe(steps=20_000),
    "fine-tune": Recipe(steps=2000, learning_rate=1.5e-4),
    "distil": Recipe(steps=7000, learning_rate=3.5e-4),
    "fairface": Recipe(steps=1200, sources=("fairface",), holds_out=False),
    "teacher": Recipe("teacher", 112, steps=4500, batch=32, learning_rate=7e-5, views="clean", sides=()),
    "multifeature": Recipe(
        "multifeature",
        224,
        ((64, 0.45), (96, 0.7), (128, 0.83), (160, 0.91)),
        steps=7800,
        batch=32,
        learning_rate=1.5e-3,
        views="mixed",
    ),
    "paper": Recipe(
        "multifeature",
        224,
        steps=200_000,
        batch=16,
        learning_rate=1e-3,
        weight_decay=0,
        on_plateau=True,
        views="paper",
        dtcwt=True,
    ),
}


@dataclass(frozen=True)
class Record:
    recipe: Recipe
    data: tuple[str, ...]  # every source that shaped the weights, through a teacher or a starting point too
    pretrained: tuple[str, ...]  # likewise
    teachers: tuple[str, ...] = ()
    inputs: str = ""

    @classmethod
    def read(cls, run: Path) -> "Record":
        if not (run / RECORD).exists():  # 0.1.0 kept none, and had one recipe
            return cls(Recipe(holds_out=False), (UNRECORDED,), (MultifeatureLite.pretrained,))
        return read_record(run, cls, Recipe)
