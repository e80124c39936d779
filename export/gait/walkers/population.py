"""Walkers of all ages, and non-walks: masks from which no age should be read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from edgeage.age import AGES
from edgeage.arrays import Pixels
from export.gait.norms import read_joint_curves, read_pace_norms
from export.gait.walkers.bodies import Body, BodyModel
from export.gait.walkers.mask_errors import BACKGROUND, FOREGROUND, add_patches, simulate_segmenter
from export.gait.walkers.motion import sample_angles, sample_pace
from export.gait.walkers.outfits import dress
from export.gait.walkers.rendering import FIGURE_HEIGHT, Camera, render
from export.gait.walkers.skinning import pose

ADULT = 18
# Interpolated between these ages. A third are under 13, so that a net sees enough children.
_WEIGHT_BY_AGE = {1: 0, 2: 3.2, 12: 3.2, 13: 1.4, 17: 1.4, 18: 1.15, 55: 1, 90: 0.1, 100: 0.01}
AGE_MIX = np.interp(np.arange(AGES), list(_WEIGHT_BY_AGE), list(_WEIGHT_BY_AGE.values()))
AGE_MIX /= AGE_MIX.sum()
# The ways to be a non-walk, each with its share of all walkers.
FAULTS = {
    "from above": 0.07,
    "no legs": 0.03,
    "facing the camera": 0.015,
    "standing": 0.015,
    "only legs": 0.015,
    "two people": 0.015,
    "upside down": 0.015,
    "clutter": 0.015,
}
# In degrees. The ranges overlap, so that a net which misses a steep view has still learned how it shortens an adult.
_HIGH_PITCHES = 30, 48
STEEP_PITCHES = 40, 85
_BULKY_SHARE = 0.45
_BATCH_SIZE = 32
_STEPS_PER_CYCLE = 2


class Walker(NamedTuple):
    masks: Pixels
    age: int
    female: bool
    height: float  # metres
    fps: float
    cadence: float  # steps a minute
    fault: str  # one of FAULTS, or "" for a walk


class Population:
    def __init__(self, norms: Path) -> None:
        self._curves = read_joint_curves(norms)
        self._pace_norms = read_pace_norms(norms)
        self._body_model = BodyModel()

    def bodies(self, ages: list[int], rng: Generator) -> list[Body]:
        """An adult's body is of a random adult age, so that no net can learn how Anny ages them."""
        years = [age + rng.random() if age < ADULT else rng.uniform(ADULT, 75) for age in ages]
        return self._body_model.sample(np.array(years), rng)

    def sample(self, count: int, seed: int) -> Iterator[Walker]:
        """With random cameras, mask errors and faults. The same seed gives the same first walkers for any count."""
        for start in range(0, count, _BATCH_SIZE):
            rng = np.random.default_rng([seed, start])
            ages = rng.choice(AGES, _BATCH_SIZE, p=AGE_MIX).tolist()
            bodies = self.bodies(ages, rng)
            for index in range(min(_BATCH_SIZE, count - start)):
                fault = str(rng.choice(["", *FAULTS], p=[1 - sum(FAULTS.values()), *FAULTS.values()]))
                camera = _sample_camera(rng, steep=fault == "from above")
                yield self.walk(
                    bodies[index],
                    ages[index],
                    rng,
                    fps=float(rng.choice([7, 8, 10])),
                    seconds=rng.uniform(1.5, 2),
                    bearing=float(np.clip(rng.normal(0, 20), -45, 45)),
                    **camera._asdict(),
                    pixels=float(np.exp(rng.uniform(np.log(52), np.log(150)))),
                    severity=0 if rng.random() < 0.15 else rng.uniform(0.15, 1),
                    bulky=rng.random() < _BULKY_SHARE,
                    fault=fault,
                )

    def silhouette(self, body: Body, age: int, rng: Generator, **view: Any) -> Pixels:
        """One clean frame of a walk, cut to the figure. `view` takes the keywords of `walk`."""
        (mask,) = self.walk(body, age, rng, fps=1, seconds=1, pixels=FIGURE_HEIGHT, **view).masks
        x, y, width, height = cv2.boundingRect(mask)
        return np.asarray(mask[y : y + height, x : x + width])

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
        roll: float = 0,
        nearness: float = 1,
        stretch: float = 1,
        pixels: float = 60,
        severity: float = 0,
        bulky: bool = False,
        fault: str = "",
    ) -> Walker:
        """Renders one walk, by default clean and side-on.

        Args:
            bearing: Degrees from side-on.
            pitch, roll, nearness, stretch: Those of a `Camera`.
            pixels: The walker's height in the masks.
            severity: Of the segmenter's errors, 0 to 1.
            bulky: Whether to add thick hair, a hat, a hood or a padded coat.
            fault: One of FAULTS, to make a non-walk.
        """
        pace = sample_pace(self._pace_norms, age, body.female, rng)
        times = np.arange(int(fps * seconds)) / fps
        phases = rng.random() + times * pace.cadence / (60 * _STEPS_PER_CYCLE)
        angles = sample_angles(self._curves, pace.name, phases, rng)
        if fault == "standing":
            stance = rng.random()  # from upright to the first frame's pose
            angles = {name: frames[0] * stance + rng.normal(0, 1, frames.shape) for name, frames in angles.items()}
        if fault == "facing the camera":
            bearing = rng.uniform(72, 108)
        parts = dress(body, rng, bulky=bulky)

        direction = 180 * rng.integers(2)
        veer = (times - times.mean()) / seconds * rng.normal(0, 8)
        part_sizes = [len(part.points) for part in parts]
        camera = Camera(pitch, roll, nearness, stretch)
        masks = render(pose(body, parts, angles), part_sizes, bearing + direction + veer, camera, rng)
        masks = _apply_fault(masks, fault, rng)
        masks = simulate_segmenter(masks, pixels, severity, rng)
        return Walker(masks, age, body.female, body.height, fps, pace.cadence, fault)


def _sample_camera(rng: Generator, *, steep: bool) -> Camera:
    stretch = rng.uniform(0.85, 1.3) if rng.random() < 0.12 else 1
    if steep:
        return Camera(rng.uniform(*STEEP_PITCHES), rng.normal(0, 10), rng.uniform(1, 2), stretch)
    if rng.random() < 0.1:
        return Camera(rng.uniform(*_HIGH_PITCHES), rng.normal(0, 4), rng.uniform(1, 1.7), stretch)
    pitch = rng.uniform(-3, 12) if rng.random() < 0.5 else rng.uniform(5, 32)
    return Camera(pitch, stretch=stretch)


def _apply_fault(masks: Pixels, fault: str, rng: Generator) -> Pixels:
    """The faults that are made on the masks, not on the pose or the camera."""
    frames, rows, columns = masks.shape
    if fault == "no legs":
        masks[:, round(rows * rng.uniform(0.45, 0.78)) :] = BACKGROUND
    elif fault == "only legs":
        masks[:, : round(rows * rng.uniform(0.22, 0.55))] = BACKGROUND
    elif fault == "two people":
        delay = rng.integers(frames)
        down = rng.integers(-10, 10)
        across = rng.integers(18, 36) * rng.choice([-1, 1])
        masks |= np.roll(masks, (delay, down, across), (0, 1, 2))
    elif fault == "clutter":
        add_patches(masks, rng.uniform(0.25, 0.6), FOREGROUND, rng)
        add_patches(masks, rng.uniform(0.1, 0.5), BACKGROUND, rng)
        margin = int(columns * rng.uniform(0.2, 0.35))
        masks[..., :margin] = BACKGROUND
        masks[..., -margin:] = BACKGROUND
    elif fault == "upside down":
        return masks[:, ::-1].copy()
    return masks
