"""multifeature-lite: the method of Deng et al. (Sensors, 2021) on a pretrained mobile trunk."""

import torch
from torch import Tensor, nn

from edgeage.age import AGES
from edgeage.face.ager import CONDITIONS
from export.layers import conv, depthwise
from export.mobilenet import Stem, blocks

SIZE = 96


def _side_branch() -> nn.Module:
    return nn.Sequential(conv(80, 48), depthwise(48, 3), conv(48, 32))


class MultifeatureLite(nn.Module):
    """Its outputs are the logits of the regression head, the ranking head and the viewing conditions."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(Stem(), *blocks("1_0", "2_2"), *blocks("3_0", "3_3", drop=0.05))
        self.age_branch = nn.Sequential(*blocks("4_0", "4_1", drop=0.1))
        self.gender_branch = _side_branch()
        self.race_branch = _side_branch()
        self.fuse = nn.Sequential(conv(176, 256), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.1))
        self.regression = nn.Linear(256, AGES)
        self.ranking = nn.Linear(256, AGES - 1)
        self.conditions = nn.Linear(256, len(CONDITIONS))
        with torch.no_grad():
            self.ranking.bias.copy_((32 - torch.arange(AGES - 1)) / 10)
        # Only the loss uses these, so no exported graph holds them.
        self.gender_classifier = nn.Linear(32, 2)
        self.race_classifier = nn.Linear(32, 5)
        self.alphas = nn.Parameter(torch.tensor([0.5, 0.5]))  # equation 3

    def branches(self, crops: Tensor) -> list[Tensor]:
        shared = self.trunk(crops)
        return [self.gender_branch(shared), self.age_branch(shared), self.race_branch(shared)]

    def heads(self, branches: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        fused = self.fuse(torch.cat(branches, 1))
        with torch.autocast(fused.device.type, enabled=False):
            fused = fused.float()
            return self.regression(fused), self.ranking(fused), self.conditions(fused)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.heads(self.branches(crops))
