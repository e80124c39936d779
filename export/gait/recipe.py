"""Named ways to train a gait net."""

from dataclasses import dataclass, replace

from edgeage.age import AGES
from export.gait.nets import GaitNet, GaitSet, GEINet


@dataclass(frozen=True)
class GaitRecipe:
    net: str
    width: int  # GaitSet's first channels, or GEINet's hidden units
    height: int = 64
    frames: int = 30  # the most that GaitSet is given
    fewest_frames: int = 30  # in training
    strip_width: int = 256
    normed: bool = False
    steps: int = 0  # when 0, as many as make `epochs`
    epochs: int = 100
    batch: int = 128
    learning_rate: float = 1e-3
    weight_decay: float = 0
    decay: str = "none"
    sigma: float = 1
    kl_weight: float = 1
    mae_weight: float = 1
    smoothness: float = 0
    balanced: bool = False
    regression: bool = False  # the paper's baseline: one output, and no distribution

    @property
    def takes_gei(self) -> bool:
        return self.net == "geinet"

    def build(self) -> GaitNet:
        outputs = 1 if self.regression else AGES
        if self.takes_gei:
            return GEINet(self.height, self.width, outputs)
        return GaitSet(self.width, self.strip_width, outputs, normed=self.normed)


@dataclass(frozen=True)
class GaitRecord:
    recipe: GaitRecipe
    data: tuple[str, ...]
    inputs: str


_PAPER = {"gaitset": GaitRecipe("gaitset", 32, learning_rate=1e-4), "geinet": GaitRecipe("geinet", 1024, height=128)}
# A heavy MAE term sharpens distributions beyond what they know.
_BUNDLED = GaitRecipe("", 0, weight_decay=0.05, decay="linear", mae_weight=0.02, sigma=1.5, learning_rate=2e-3)
RECIPES = {
    "paper": _PAPER,
    "bundled": {
        "gaitset": replace(
            _BUNDLED,
            net="gaitset",
            width=16,
            frames=12,
            fewest_frames=6,
            strip_width=16,
            normed=True,
            steps=5000,
            batch=32,
        ),
        "geinet": replace(_BUNDLED, net="geinet", width=256, steps=2000),
    },
}
