"""The two backbones. Each takes uint8 (N, frames, H, W), and gives age logits and a logit for "not a side-on walk"."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgeage.gait.silhouettes import width_for

STRIPS = 1, 2, 4, 8, 16


class GaitNet(nn.Module, ABC):
    def add_heads(self, width: int, outputs: int) -> None:
        self.ages, self.unfit = nn.Linear(width, outputs), nn.Linear(width, 1)

    @abstractmethod
    def features(self, frames: Tensor) -> Tensor:
        """One row per walk, from frames in 0 to 1."""

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(frames.float() * (1 / 255))
        with torch.autocast(features.device.type, enabled=False):
            return self.ages(features.float()), self.unfit(features.float())


class GaitSet(GaitNet):
    """Chao et al., 2019. `normed` adds batch normalisation, which trains faster and folds away on export."""

    def __init__(self, channels: int, strip_width: int, outputs: int, *, normed: bool) -> None:
        super().__init__()

        def stage(inputs: int, width: int, kernel: int, *, pool: bool) -> nn.Module:
            return nn.Sequential(
                nn.Conv2d(inputs, width, kernel, padding=kernel // 2, bias=False),
                *([nn.BatchNorm2d(width)] if normed else []),
                nn.LeakyReLU(inplace=True),
                nn.Conv2d(width, width, 3, padding=1, bias=False),
                *([nn.MaxPool2d(2)] if pool else []),  # commutes with the activation, and spares it most of its work
                *([nn.BatchNorm2d(width)] if normed else []),
                nn.LeakyReLU(inplace=True),
            )

        def later_stages() -> list[nn.Module]:
            return [stage(channels, 2 * channels, 3, pool=True), stage(2 * channels, 4 * channels, 3, pool=False)]

        self.per_frame = nn.ModuleList([stage(1, channels, 5, pool=True), *later_stages()])
        self.per_set = nn.ModuleList(later_stages())
        self.strip_maps = nn.Parameter(torch.randn(2 * sum(STRIPS), 4 * channels, strip_width) / (4 * channels) ** 0.5)
        features = 2 * sum(STRIPS) * strip_width
        self.norm = nn.BatchNorm1d(features) if normed else nn.Identity()
        self.add_heads(features, outputs)

    def features(self, frames: Tensor) -> Tensor:
        x, walks = frames.reshape(-1, 1, int(frames.shape[2]), int(frames.shape[3])), frames.shape[0]
        maxima = []
        for stage in self.per_frame:
            x = stage(x)
            maxima.append(x.reshape(walks, -1, *(int(side) for side in x.shape[1:])).max(1).values)
        whole = maxima[0]
        for stage, maximum in zip(self.per_set, maxima[1:], strict=True):
            whole = stage(whole) + maximum
        height, width = (int(side) for side in whole.shape[2:])
        strips = [
            functional.avg_pool2d(maps, (height // count, width))
            + functional.max_pool2d(maps, (height // count, width))
            for maps in (maxima[-1], whole)
            for count in STRIPS
        ]
        mapped = torch.cat(strips, 2)[..., 0].permute(2, 0, 1) @ self.strip_maps
        features: Tensor = self.norm(mapped.transpose(0, 1).flatten(1))
        return features


class GEINet(GaitNet):
    """Shiraga et al., 2016. Its one frame is the gait energy image."""

    def __init__(self, height: int, hidden: int, outputs: int) -> None:
        super().__init__()
        rows, columns = ((((side - 6) // 2 - 4) - 1) // 2 for side in (height, width_for(height)))
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 18, 7), nn.MaxPool2d(2), nn.ReLU(), nn.BatchNorm2d(18)),
            *(nn.Conv2d(18, 45, 5), nn.MaxPool2d(3, 2), nn.ReLU(), nn.BatchNorm2d(45)),
            *(nn.Flatten(), nn.Linear(45 * rows * columns, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Dropout(0.3)),
        )
        self.add_heads(hidden, outputs)

    def features(self, frames: Tensor) -> Tensor:
        features: Tensor = self.layers(frames)
        return features
