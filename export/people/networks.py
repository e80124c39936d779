"""The person detectors and the segmenter: one trunk each, read back from coarse to fine."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from export.layers import PatchStem, conv, depthwise
from export.mobilenet import Stem, blocks, inherit
from export.trainer import CHECKPOINTS, read_best

BUNDLED_RUN = CHECKPOINTS / "people"
CROP = 96


class Merge(NamedTuple):
    """The channels with which a finer stage joins the pyramid."""

    stage: int
    inner: int
    outputs: int


def _separable(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(depthwise(inputs, kernel, relu=False), conv(inputs, outputs))


class _Pyramid(nn.Module):
    """`stages` halve the picture in turn. Each of the last ones is merged into the stage before it."""

    def __init__(self, stages: list[list[nn.Module]], merges: list[Merge], top: nn.Module) -> None:
        super().__init__()
        self.stages = nn.ModuleList(nn.Sequential(*stage) for stage in stages)
        self.top = top
        self.sides = nn.ModuleList(conv(merge.stage, merge.inner) for merge in merges)
        self.merges = nn.ModuleList(
            _separable(merge.inner, merge.outputs, 5 if merge.inner > 24 else 3) for merge in merges
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        """Each stage's maps, and last the merged ones."""
        levels = []
        for stage in self.stages:
            x = stage(x)
            levels.append(x)
        merged = self.top(x)
        for level, side, merge in zip(reversed(levels[:-1]), self.sides, self.merges, strict=True):
            merged = merge(functional.interpolate(merged, scale_factor=2) + side(level))
        return [*levels, merged]


class PersonNet(nn.Module):
    """Finds people 24 to 300 px tall. Its five maps, at stride 8, are those that `edgeage._native.decode` reads.

    The `int8` form starts with plain convolutions, and its blocks have ReLU and no gates.
    """

    def __init__(self, *, int8: bool = False) -> None:
        super().__init__()
        self.int8 = int8
        first: list[nn.Module]
        if int8:
            first = [
                PatchStem(),
                conv(PatchStem.CHANNELS, 64, 3, 2),
                conv(64, 64, 3),
                conv(64, 64, 3),
                conv(64, 40, relu=False),
            ]
            width = 64  # INT8 depthwise kernels are fast only on a multiple of 16 channels
            self.rate_scales = {"body.stages.0": 1.5, "body.stages": 0.6}
        else:
            first = [Stem(), *blocks("1_0", "2_2")]
            width = 56
            self.rate_scales = {"body.stages": 0.3}
        stages: list[list[nn.Module]] = [
            first,
            [*blocks("3_0", "4_1", 0.05, plain=int8)],
            [*blocks("5_0", "5_1", 0.05, plain=int8)],
        ]
        top = nn.Sequential(conv(160, 80), _separable(80, 80, 5))
        self.body = _Pyramid(stages, [Merge(112, 80, width), Merge(40, width, width)], top)
        self.neck = _separable(width, width, 5)
        self.head = nn.Conv2d(width, 5, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([-4, 0, 0, 1.3, 2.2]))

    @torch.no_grad()
    def inherit(self, parent: "PersonNet", pixels: Tensor) -> None:
        """Starts from `parent`'s weights, wherever it has the same layers."""
        inherit(self, parent, junction=self.body.get_submodule("stages.0.4.bn"), parent_maps=parent.body(pixels)[0])

    def detections(self, merged: Tensor) -> Tensor:
        features = self.neck(merged)
        with torch.autocast(features.device.type, enabled=False):
            score, shift, log_size = self.head(features.float()).split([1, 2, 2], 1)
            log_size = log_size.clamp(-1, 5)
            return torch.cat([score, shift * 0.25 * log_size.exp(), log_size], 1)  # a large box may shift further

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (self.detections(self.body(pixels)[-1]),)


class Trunk(nn.Module):
    """A detector's maps at strides 8, 16 and 32, before they are merged."""

    def __init__(self, detector: PersonNet) -> None:
        super().__init__()
        self.body = detector.body

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        *levels, _ = self.body(pixels)
        return tuple(levels)


def load_detector(run: Path) -> PersonNet:
    """In the form that the run's best weights have."""
    weights = read_best(run)
    net = PersonNet(int8=any(".patches." in key for key in weights))
    net.load_state_dict(weights)
    return net.eval()


class Segmenter(nn.Module):
    """Per pixel, the logit that it belongs to the person whom the crop is centred on."""

    def __init__(self) -> None:
        super().__init__()
        stages: list[list[nn.Module]] = [
            [Stem()],
            [*blocks("1_0", "1_1")],
            [*blocks("2_0", "2_1")],
            [*blocks("3_0", "3_2")],
        ]
        top = nn.Sequential(_separable(80, 64, 5), _separable(64, 40, 5))
        self.body = _Pyramid(stages, [Merge(40, 40, 24), Merge(24, 24, 16), Merge(16, 16, 16)], top)
        self.head = nn.Conv2d(16, 4, 1)
        self.rate_scales = {"body.stages": 0.4}

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        return (functional.pixel_shuffle(self.head(self.body(crops)[-1]), 2),)
