"""The body net: the INT8 person detector's trunk under a small head."""

import torch
from torch import Tensor, nn

from edgeage.people.body import GROUPS
from export.layers import PatchStem, conv
from export.mobilenet import blocks
from export.people.networks import PersonNet

HEIGHT = 128
WIDTH = HEIGHT // 2
TEACHER_COMPONENTS = 96
_FEATURES = 192


class BodyNet(nn.Module):
    """From uint8 crops to a logit for each of GROUPS. It has only convolutions and ReLU, so it is fast in INT8."""

    def __init__(self) -> None:
        super().__init__()
        plain = [conv(PatchStem.CHANNELS, 64, 3, 2), conv(64, 64, 3), conv(64, 64, 3), conv(64, 40, relu=False)]
        self.stages = nn.Sequential(
            nn.Sequential(PatchStem(), *plain),
            nn.Sequential(*blocks("3_0", "4_1", 0.1, plain=True)),
            nn.Sequential(*blocks("5_0", "5_1", 0.1, plain=True)),
        )
        self.features = nn.Sequential(conv(160, _FEATURES), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.groups = nn.Linear(_FEATURES, len(GROUPS))
        self.teacher_components = nn.Linear(_FEATURES, TEACHER_COMPONENTS)  # for training; it is not exported
        self.rate_scales = {"stages.0": 0.5}

    def inherit(self, detector: PersonNet) -> None:
        self.stages.load_state_dict(detector.body.stages.state_dict())

    def heads(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(self.stages(crops))
        with torch.autocast(features.device.type, enabled=False):
            return self.groups(features.float()), self.teacher_components(features.float())

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        logits, _ = self.heads(crops)
        return (logits,)
