"""multifeature-lite: the method of Deng et al. (Sensors, 2021) on a pretrained mobile trunk."""

import torch
from torch import Tensor, nn

from export.face.nets.base import CLASSES, AgeNet
from export.layers import conv, depthwise
from export.mobilenet import PRETRAINED, Stem, blocks, load_pretrained


def _side_branch() -> nn.Module:
    return nn.Sequential(conv(80, 48), depthwise(48, 3), conv(48, 32))


class MultifeatureLite(AgeNet):
    pretrained = PRETRAINED

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(Stem(), *blocks("1_0", "2_2"), *blocks("3_0", "3_3", drop=0.05))
        self.age_branch = nn.Sequential(*blocks("4_0", "4_1", drop=0.1))
        self.gender_branch = _side_branch()
        self.race_branch = _side_branch()
        self.fuse = nn.Sequential(conv(176, 256), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.1))
        self.add_heads(256)
        self.gender_classifier = nn.Linear(32, CLASSES["gender"])
        self.race_classifier = nn.Linear(32, CLASSES["race"])

    def initialize(self, crops: Tensor) -> None:
        load_pretrained(self, crops)

    def features(self, crops: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        shared = self.trunk(crops)
        gender, age, race = self.gender_branch(shared), self.age_branch(shared), self.race_branch(shared)
        return self.fuse(torch.cat([gender, age, race], 1)), {"gender": gender, "race": race}
