"""Building blocks that the nets share."""

from collections import OrderedDict

import torch
from torch import Tensor, nn


class Depthwise(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if input.dtype == torch.bfloat16 and input.is_cpu:  # its bfloat16 gradient is many times slower
            with torch.autocast("cpu", enabled=False):
                return super().forward(input.float()).bfloat16()
        return super().forward(input)


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return _with_norm(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), relu=True)


def depthwise(channels: int, kernel: int, stride: int = 1, *, relu: bool = True) -> nn.Sequential:
    return _with_norm(Depthwise(channels, channels, kernel, stride, kernel // 2, groups=channels, bias=False), relu)


def _with_norm(layer: nn.Conv2d, relu: bool) -> nn.Sequential:
    parts: OrderedDict[str, nn.Module] = OrderedDict(conv=layer, bn=nn.BatchNorm2d(layer.out_channels))
    if relu:
        parts["relu"] = nn.ReLU(inplace=True)
    return nn.Sequential(parts)


class Residual(nn.Module):
    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.body(x)
        return x + change


class Exposure(nn.Module):
    """uint8 crops to the trunk's input range, at one brightness whatever the light."""

    def forward(self, pixels: Tensor) -> Tensor:
        x = pixels.float()
        mean = x.mean(3, keepdim=True).mean(2, keepdim=True).mean(1, keepdim=True)  # no sum overflows FP16
        return x * (2.13 / (mean + 8)) - 2
