"""Staged videos with known tracks and ages: generated walkers, in `val` clothes, on `val` backgrounds.

The tracker's settings were chosen on these, because the real videos with tracks are the test. Positions are complex
numbers, x + yj, so that a walk is plain arithmetic.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.mot import Labels
from edgeage.arrays import Pixels
from edgeage.boxes import SCORE, Box
from export import degrade
from export.detector.views import pick
from export.gait.walkers.population import Population
from export.people.figures import clothed, in_plain_clothes, trimmed
from export.people.scenes import PeopleSet

WIDTH = 640
HEIGHT = 480
SECONDS = 30
_POSES = 12  # over one stride
_ADULT_METRES = 1.7
_POST = -1  # in place of an actor's index
_POST_GREY = 150
_ARRIVED_PIXELS = 25
Route = dict[int, complex]  # by frame: where the feet are


class Camera(NamedTuple):
    fps: int
    far_row: float  # the ground's rows in the picture
    near_row: float
    far_height: float  # an adult's height there, in pixels
    near_height: float

    def adult_height(self, row: float) -> float:
        return float(np.interp(row, (self.far_row, self.near_row), (self.far_height, self.near_height)))


class Actor(NamedTuple):
    age: int
    metres: float
    cadence: float
    side_poses: list[Pixels]  # RGBA
    front_poses: list[Pixels]
    route: Route


class StagedVideo(NamedTuple):
    ages: list[int]  # by the actors' ids
    fps: int
    frames: Iterator[tuple[Pixels, Labels]]  # BGR


class Stage:
    def __init__(self, data: Path, runs: Path) -> None:
        self._people = PeopleSet(data, runs, "val")
        self._population = Population(data / "gait")

    def play(self, seed: int, child_share: float) -> StagedVideo:
        """People walk alone and in pairs past a post that hides them. Every third video is from a low camera."""
        rng = np.random.default_rng(seed)
        fps = pick([5, 7, 10, 10, 25], rng)
        if seed % 3 == 0:
            camera = Camera(fps, far_row=330, near_row=420, far_height=140, near_height=230)
            actors = self._cast(10, child_share, camera, rng)
        else:
            camera = Camera(fps, 150, 470, far_height=rng.uniform(55, 75), near_height=rng.uniform(100, 140))
            actors = self._cast(14, child_share, camera, rng)
        upright_rooms = len(self._people.empty) // 3  # the rest are those on their sides
        backdrop = degrade.resize(self._people.empty[seed % upright_rooms].image, WIDTH, HEIGHT)
        middle_row = (camera.far_row + camera.near_row) / 2
        post = complex(rng.uniform(150, 500), rng.uniform(middle_row, camera.near_row))
        frames = (_frame(number, backdrop, actors, post, camera, rng) for number in range(SECONDS * fps))
        return StagedVideo([actor.age for actor in actors], fps, frames)

    def _cast(self, min_count: int, child_share: float, camera: Camera, rng: Generator) -> list[Actor]:
        actors: list[Actor] = []
        while len(actors) < min_count:
            route = _route(camera, rng)
            group_size = pick([1, 1, 1, 2, 2], rng)
            for member in range(group_size):
                step_aside = complex(rng.uniform(0.15, 0.4), rng.normal(0, 0.08))
                offset = member * step_aside * (camera.far_height + camera.near_height) / 2
                age = int(rng.integers(3, 13) if rng.random() < child_share else rng.integers(18, 70))
                actors.append(self._actor(age, {frame: feet + offset for frame, feet in route.items()}, rng))
        return actors

    def _actor(self, age: int, route: Route, rng: Generator) -> Actor:
        (body,) = self._population.bodies([age], rng)
        seed = rng.integers(1 << 30)  # the same for every view, so that they show one walk in one outfit
        outfit = trimmed(pick(self._people.posed, rng))
        if rng.random() < 0.6:
            outfit = in_plain_clothes(outfit, rng)
        cadence = self._population.walk(body, age, np.random.default_rng(seed), fps=1, seconds=1).cadence
        stride_seconds = 120 / cadence

        def poses(bearing: float) -> list[Pixels]:
            walk = self._population.walk(
                body,
                age,
                np.random.default_rng(seed),
                fps=_POSES / stride_seconds,
                seconds=1.01 * stride_seconds,
                bearing=bearing,
                pitch=8,
                pixels=150,
            )
            rows = np.flatnonzero(walk.masks.any((0, 2)))
            return [clothed(mask[rows[0] : rows[-1] + 1], outfit, np.random.default_rng(seed)) for mask in walk.masks]

        return Actor(age, body.height, cadence, poses(bearing=0), poses(bearing=70), route)


def _goals(camera: Camera, rng: Generator) -> list[complex]:
    """In from a side, past up to two points, and out at either side."""
    left = -0.4 * camera.near_height
    right = WIDTH + 0.4 * camera.near_height
    entrance, far_side = pick([(left, right), (right, left)], rng)
    stops = rng.uniform(60, WIDTH - 60, rng.integers(3))
    turns_back = rng.random() >= 0.8 and len(stops) > 0
    columns = [entrance, *stops, entrance if turns_back else far_side]
    return [complex(x, rng.uniform(camera.far_row, camera.near_row)) for x in columns]


def _route(camera: Camera, rng: Generator) -> Route:
    fps = camera.fps
    feet, *goals = _goals(camera, rng)
    frame = int(rng.uniform(-5, 0.8 * SECONDS) * fps)
    heights_per_second = rng.uniform(0.5, 0.95)
    velocity = 0j
    route = {}
    for goal in goals:
        pause_frames = fps * rng.exponential(2)
        if rng.random() >= 0.4:
            pause_frames = 0
        while True:
            distance = abs(goal - feet)
            if distance > _ARRIVED_PIXELS:
                wanted = (goal - feet) / distance * heights_per_second * camera.adult_height(feet.imag)
            else:
                wanted = 0j
                pause_frames -= 1
                if pause_frames <= 0:
                    break
            velocity += (wanted - velocity) * min(3 / fps, 1)
            route[frame] = feet
            feet += velocity / fps
            frame += 1
    return route


def _frame(
    number: int, backdrop: Pixels, actors: list[Actor], post: complex, camera: Camera, rng: Generator
) -> tuple[Pixels, Labels]:
    image = backdrop.copy()
    present = [(actor.route[number].imag, index) for index, actor in enumerate(actors) if number in actor.route]
    boxes = {}
    for row, index in sorted([*present, (post.imag, _POST)]):  # from far to near
        adult_height = camera.adult_height(row)
        if index == _POST:
            top = max(int(row - 1.5 * adult_height), 0)
            left = int(post.real)
            image[top : int(row), left : left + int(0.25 * adult_height)] = _POST_GREY
        elif box := _draw(image, actors[index], number, camera.fps, adult_height):
            boxes[index] = box
    image = degrade.darken(degrade.pixels(cv2.GaussianBlur(image, (3, 3), 0.6)), rng, 1, 2)
    rows = np.array([(*box, 1) for box in boxes.values()], np.float32).reshape(-1, SCORE + 1)
    return np.ascontiguousarray(image[..., ::-1]), Labels(list(boxes), rows)


def _draw(image: Pixels, actor: Actor, frame: int, fps: int, adult_height: float) -> Box | None:
    """Returns the true box, if half of it is in the picture."""
    feet = actor.route[frame]
    height = adult_height * actor.metres / _ADULT_METRES
    step = feet - actor.route.get(frame - 1, feet)
    is_walking = abs(step) * fps > 0.15 * height
    pose = int(frame / fps * actor.cadence / 120 * _POSES) % _POSES if is_walking else 0
    figure = (actor.side_poses if abs(step.real) > abs(step.imag) else actor.front_poses)[pose]
    width = round(figure.shape[1] * height / len(figure))
    figure = degrade.resize(figure, width, round(height))

    shift = np.array([[1, 0, feet.real - width / 2], [0, 1, feet.imag - height]])
    layer = degrade.pixels(cv2.warpAffine(figure, shift, (WIDTH, HEIGHT)))
    colors = layer[..., :3]
    alpha = layer[..., 3]
    left, top, columns, rows = cv2.boundingRect((alpha > 127).view(np.uint8))
    if not columns:
        return None
    window = np.s_[max(top - 2, 0) : top + rows + 2, max(left - 2, 0) : left + columns + 2]
    image[window] = degrade.blend(image[window], colors[window].copy(), alpha[window] * np.float32(1 / 255))
    if not 0 < feet.real < WIDTH:
        return None
    half_width = 0.18 * height  # steady, as in the MOTChallenge's labels
    return Box(max(feet.real - half_width, 0), top, min(feet.real + half_width, WIDTH), top + rows)
