"""One seeded, resumable training loop for every net."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from edgeage.arrays import Floats, Pixels
from edgeage.errors import InputError
from export.muon import KernelMuon, dense_kernels

WARMUP_STEPS = 200
DECAY_SHARE = 0.75
AVERAGED_SHARE = 0.02  # the moving average looks back this share of a run
AVERAGE_EVERY = 8  # steps
MAX_GRADIENT_NORM = 5
BEST = "best.pt"
LAST = "last.pt"
CHECKPOINTS = Path(__file__).parent / "checkpoints"
Net = TypeVar("Net", bound=nn.Module)


class Task(Protocol):
    @property
    def net(self) -> nn.Module: ...

    def initialize(self, rng: np.random.Generator) -> None:
        """Loads the weights that a new run starts from."""

    def loss(self, rng: np.random.Generator, progress: float) -> Tensor:
        """The loss of one fresh batch, with this share of the run done."""

    def validate(self, net: nn.Module) -> dict[str, float]:
        """Figures on held-out data. The lowest "error" picks the best checkpoint; without one, none is picked."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    weight_decay: float
    validate_every: int = 1000
    seed: int = 0
    bfloat16: bool = False
    device: str = "cpu"
    decay: str = "linear"  # or "none", or "plateau": tenfold whenever val stops improving
    muon: bool = False  # Muon in place of AdamW for the kernels of dense convolutions

    def rate(self, step: int) -> float:
        """Flat, then falling to zero, so that a run can be lengthened before its decay starts."""
        warmup = min(WARMUP_STEPS, self.steps / 10)
        return self.learning_rate * min((step + 1) / warmup, 1, (1 - step / self.steps) / DECAY_SHARE)


def as_batch(images: list[Pixels], net: nn.Module) -> Tensor:
    """Packed RGB images as a channels-last (N, 3, H, W) tensor on the net's device."""
    return torch.from_numpy(np.stack(images)).to(next(net.parameters()).device).permute(0, 3, 1, 2)


def predict(net: nn.Module, samples: Pixels) -> list[Floats]:
    """The outputs for planar inputs, without gradients."""
    with torch.no_grad():
        parts = [net(batch.to(next(net.parameters()).device)) for batch in torch.from_numpy(samples).split(64)]
    return [torch.cat(output).float().cpu().numpy() for output in zip(*parts, strict=True)]


def train(task: Task, schedule: Schedule, run: Path) -> None:
    """Continues `run`/last.pt if it is there. `run`/best.pt gets the best moving average of the weights."""
    run.mkdir(parents=True, exist_ok=True)
    if not (run / LAST).exists():
        task.initialize(np.random.default_rng(schedule.seed))
    net = task.net.to(schedule.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    retention = max(0, 1 - AVERAGE_EVERY / (AVERAGED_SHARE * schedule.steps))
    average = AveragedModel(net, multi_avg_fn=get_ema_multi_avg_fn(retention), use_buffers=True).eval()
    kernels = dense_kernels(net) if schedule.muon else {}
    others = {name: parameter for name, parameter in net.named_parameters() if name not in kernels}
    optimizer = torch.optim.AdamW(_parameter_groups(net, others, schedule), fused=True)
    optimizers: dict[str, torch.optim.Optimizer] = {"optimizer": optimizer}
    if kernels:
        optimizers["muon"] = KernelMuon(_parameter_groups(net, kernels, schedule))
    scales = [[group["lr"] / schedule.learning_rate for group in each.param_groups] for each in optimizers.values()]
    plateau = ReduceLROnPlateau(optimizer, patience=5)
    parts = {"net": net, "average": average, **optimizers}
    if schedule.decay == "plateau":
        parts["plateau"] = plateau
    done = 0
    best = float("inf")
    if (run / LAST).exists():
        state = torch.load(run / LAST, map_location=schedule.device)
        if state["net"].keys() != net.state_dict().keys():
            raise InputError(f"{run} is a run of another kind of net. Move it away, or choose other --runs.")
        for name, part in parts.items():
            part.load_state_dict(state[name])
        done = state["done"]
        best = state["best"]

    net.train()
    losses = []
    generator = torch.cuda.default_generators[0] if schedule.device == "cuda" else torch.default_generator
    for step in tqdm(range(done, schedule.steps), initial=done, total=schedule.steps, disable=None):
        rng = np.random.default_rng([schedule.seed, step])
        generator.manual_seed(int(rng.integers(1 << 62)))
        if schedule.decay == "linear":
            for each, group_scales in zip(optimizers.values(), scales, strict=True):
                for group, scale in zip(each.param_groups, group_scales, strict=True):
                    group["lr"] = scale * schedule.rate(step)
        with torch.autocast(schedule.device, torch.bfloat16, enabled=schedule.bfloat16):
            loss = task.loss(rng, step / schedule.steps)
        net.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(net.parameters(), MAX_GRADIENT_NORM, foreach=True)
        for each in optimizers.values():
            each.step()
        losses.append(loss.item())
        done = step + 1
        if done % AVERAGE_EVERY == 0 or done == schedule.steps:
            average.update_parameters(net)
        if done % schedule.validate_every == 0 or done == schedule.steps:
            with torch.no_grad():
                figures = {"loss": float(np.mean(losses)), **task.validate(average.module)}
            losses.clear()
            if schedule.decay == "plateau":
                plateau.step(figures["error"])
            if figures.get("error", best) < best:
                best = figures["error"]
                _save(average.module.state_dict(), run / BEST)
            state = {name: part.state_dict() for name, part in parts.items()}
            _save({**state, "done": done, "best": best}, run / LAST)
            rounded = {name: round(value, 4) for name, value in figures.items()}
            tqdm.write(json.dumps({"time": time.strftime("%X"), "step": done, **rounded}))


def _parameter_groups(net: nn.Module, parameters: dict[str, nn.Parameter], schedule: Schedule) -> list[dict[str, Any]]:
    """Only matrices and kernels decay. A net's `rate_scales` multiply the learning rate, by prefix of name."""
    scales: dict[str, float] = getattr(net, "rate_scales", {})
    groups: dict[tuple[bool, float], list[Tensor]] = {}
    for name, parameter in parameters.items():
        scale = next((scale for prefix, scale in scales.items() if name.startswith(prefix)), 1)
        groups.setdefault((parameter.ndim <= 1, scale), []).append(parameter)
    return [
        {"params": members, "lr": scale * schedule.learning_rate, "weight_decay": 0 if flat else schedule.weight_decay}
        for (flat, scale), members in sorted(groups.items())
    ]


def read_best(run: Path) -> dict[str, Tensor]:
    if not (run / BEST).exists():
        raise InputError(f"{run / BEST} does not exist. Train that net with `python -m export train` first.")
    weights: dict[str, Tensor] = torch.load(run / BEST, map_location="cpu")
    return weights


def load_best(net: Net, run: Path) -> Net:
    weights = read_best(run)
    if weights.keys() != net.state_dict().keys():
        raise InputError(f"{run / BEST} holds another kind of net; expected a {type(net).__name__}.")
    net.load_state_dict(weights)
    return net.eval()


def _save(state: object, path: Path) -> None:
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)
