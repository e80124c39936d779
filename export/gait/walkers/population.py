"""Walkers of all ages, and masks from which no age should be read."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edgeage.age import AGES
from edgeage.arrays import Pixels
from export.gait.norms import joint_curves, paces
from export.gait.walkers.bodies import Bodies, Body
from export.gait.walkers.filming import film, mottle, segment
from export.gait.walkers.motion import draw_pace, pose, segment_angles
from export.gait.walkers.outfits import dress

ADULT = 18
# A third are under 13, so that childhood is learned well.
AGE_MIX = np.interp(np.arange(AGES), (1, 2, 12, 13, 17, 18, 55, 90, 100), (0, 3.2, 3.2, 1.4, 1.4, 1.15, 1, 0.1, 0.01))
AGE_MIX /= AGE_MIX.sum()
FAULTS = ("facing the camera", "standing", "no legs", "no legs", "only legs", "two people", "upside down", "clutter")
_FAULTY_SHARE = 0.12
_AT_ONCE = 32


class Walker(NamedTuple):
    masks: Pixels
    age: int
    female: bool
    height: float  # metres
    fps: float
    cadence: float
    fault: str


class Population:
    def __init__(self, norms: Path) -> None:
        self._curves, self._paces, self._bodies = joint_curves(norms), paces(norms), Bodies()

    def bodies(self, ages: list[int], rng: Generator) -> list[Body]:
        """An adult's body is of a random adult age, so that no net can learn how Anny ages them."""
        years = [age + rng.random() if age < ADULT else rng.uniform(ADULT, 75) for age in ages]
        return self._bodies.draw(np.array(years), rng)

    def draw(self, count: int, seed: int) -> Iterator[Walker]:
        """With the full variation. The same seed gives the same first walkers for any count."""
        for start in range(0, count, _AT_ONCE):
            rng = np.random.default_rng([seed, start])
            ages = rng.choice(AGES, _AT_ONCE, p=AGE_MIX).tolist()
            for age, body in list(zip(ages, self.bodies(ages, rng), strict=True))[: count - start]:
                yield self.walk(
                    body,
                    age,
                    rng,
                    fps=float(rng.choice([7, 8, 10])),
                    seconds=rng.uniform(1.5, 2),
                    bearing=float(np.clip(rng.normal(0, 20), -45, 45)),
                    pitch=rng.uniform(-3, 12) if rng.random() < 0.5 else rng.uniform(5, 32),
                    pixels=float(np.exp(rng.uniform(np.log(52), np.log(150)))),
                    severity=0 if rng.random() < 0.15 else rng.uniform(0.15, 1),
                    fault=str(rng.choice(FAULTS)) if rng.random() < _FAULTY_SHARE else "",
                )

    def walk(
        self,
        body: Body,
        age: int,
        rng: Generator,
        *,
        fps: float = 30,
        seconds: float = 1.5,
        bearing: float = 0,
        pitch: float = 0,
        pixels: float = 60,
        severity: float = 0,
        fault: str = "",
    ) -> Walker:
        """By default, clean and side-on."""
        pace, cadence = draw_pace(self._paces, age, body.female, rng)
        times = np.arange(int(fps * seconds)) / fps
        angles = segment_angles(self._curves, pace, rng.random() + times * cadence / 120, rng)
        if fault == "standing":
            stance = rng.random()
            angles = {name: turns[0] * stance + rng.normal(0, 1, turns.shape) for name, turns in angles.items()}
        if fault == "facing the camera":
            bearing = rng.uniform(72, 108)
        parts = dress(body, rng)
        bearings = bearing + 180 * rng.integers(2) + (times - times.mean()) / seconds * rng.normal(0, 8)
        masks = film(pose(body, parts, angles), [len(part.points) for part in parts], bearings, pitch, rng)
        masks = segment(_faulty(masks, fault, rng), pixels, severity, rng)
        return Walker(masks, age, body.female, body.height, fps, cadence, fault)


def _faulty(masks: Pixels, fault: str, rng: Generator) -> Pixels:
    rows = masks.shape[1]
    if fault == "no legs":
        masks[:, round(rows * rng.uniform(0.45, 0.81)) :] = 0
    elif fault == "only legs":
        masks[:, : round(rows * rng.uniform(0.22, 0.55))] = 0
    elif fault == "two people":
        shifts = rng.integers(len(masks)), rng.integers(-10, 10), rng.integers(18, 36) * rng.choice([-1, 1])
        masks |= np.roll(masks, shifts, (0, 1, 2))
    elif fault == "clutter":
        mottle(masks, rng, rng.uniform(0.25, 0.6), 255)
        mottle(masks, rng, rng.uniform(0.1, 0.5), 0)
        margin = int(masks.shape[2] * rng.uniform(0.2, 0.35))
        masks[..., :margin] = masks[..., -margin:] = 0
    return masks[:, ::-1].copy() if fault == "upside down" else masks
