"""The pictures that the person detector trains on: real people, and pasted ones."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edgeage.arrays import Floats, Pixels
from edgeage.boxes import areas
from edgeage.errors import InputError
from export.crops import cut
from export.detector.scenes import NO_BOXES, Scene, toppled
from export.detector.views import View, boxes_in_view, pattern, pick, plain, scene_view
from export.people import cameras
from export.people.figures import hard_figures, make_figures
from export.people.labelling import LABELS
from export.people.pasting import Canvas, any_view, upright_view
from export.people.scenes import PeopleSet, camera_scenes, empty_scenes, site_scenes

SHORTEST = 22


@dataclass
class _Staging:
    """A square picture in the making."""

    image: Pixels
    boxes: Floats
    shown: Floats  # the share of each person that can be seen
    unlabelled: Floats

    def frame(self, right: int, bottom: int) -> None:
        """Blacks out the rest."""
        self.image[bottom:] = 0
        self.image[:, right:] = 0
        framed = self.boxes.clip(0, np.array([right, bottom, right, bottom], np.float32))
        self.shown = self.shown * areas(framed) / areas(self.boxes).clip(min=1)
        self.boxes = framed

    def distort(self, homography: Floats) -> None:
        size = len(self.image)
        self.image = cameras.distorted_image(self.image, homography)
        self.boxes = cameras.distorted_boxes(self.boxes, homography)
        self.unlabelled = cameras.distorted_boxes(self.unlabelled.clip(0, size), homography)
        self.frame(size, size)

    def view(self) -> View:
        """People who are too small or too hidden count neither way."""
        widths, heights = (self.boxes[:, 2:] - self.boxes[:, :2]).T
        needed = np.where(np.minimum(widths, heights) > 50, 0.15, 0.33)
        clear = (self.shown > needed) & (heights > 0.8 * SHORTEST) & (widths > 4)
        faint = self.boxes[~clear & (self.shown > 0.08)]
        return View(self.image, self.boxes[clear], np.concatenate([self.unlabelled, faint]))


class _Spot(NamedTuple):
    x: float
    top: float
    height: float


def _person_height(size: int, rng: Generator) -> float:
    """Large views are the only ones that can hold a tall person, so they mostly do."""
    return float(SHORTEST * (1.4 * size / SHORTEST) ** rng.uniform(0.02, 1) ** (128 / size))


@dataclass
class Views:
    """Draws labelled pictures. With `real_cameras` they get umbrellas, stretched pixels, haze and infrared."""

    peopled: list[Scene]
    empty: list[Scene]
    toppled: list[Scene]
    crowded_backgrounds: list[Scene]
    figures: list[Pixels]  # to paste
    real_share: float  # of the views, that are centred on a real person
    real_cameras: bool

    def draw(self, size: int, rng: Generator) -> View:
        view = self.stage(size, rng)
        return view._replace(image=self.through_camera(view.image, rng))

    def through_camera(self, image: Pixels, rng: Generator) -> Pixels:
        if not self.real_cameras:
            return cameras.filmed(image, rng)
        if rng.random() < 0.08:
            return cameras.unlit(image, rng)
        return cameras.badly_filmed(image, rng)

    def stage(self, size: int, rng: Generator) -> View:
        """A view before the camera's light, blur and noise."""
        real = rng.random() < self.real_share
        view = self._around_someone(size, rng) if real else self._background(size, rng)
        inside = view.boxes.clip(0, size)
        staging = _Staging(view.image, inside, areas(inside) / areas(view.boxes).clip(min=1), view.unlabelled)
        height = _person_height(size, rng)
        if self.figures and not real:
            self._add_crowd(staging, height, int(rng.integers(int(5 + 1.4 * size / height))), rng)
        elif self.figures and rng.random() < 0.2:
            self._add_crowd(staging, height, int(rng.integers(1, 3)), rng)
        if self.real_cameras and rng.random() < 0.35:
            staging.distort(cameras.distortion(size, rng))
        if rng.random() < 0.25:  # frames are padded to a multiple of 32, and some have black bars
            right, bottom = size - rng.integers(32, size=2) * (rng.random(2) < 0.7)
            staging.frame(right, bottom)
        return staging.view()

    def _around_someone(self, size: int, rng: Generator) -> View:
        scene = pick(self.peopled, rng)
        left, top, right, bottom = pick(list(scene.boxes), rng)
        sides = np.array(scene.image.shape[1::-1], np.float32)
        side = float(np.clip(size * (bottom - top) / _person_height(size, rng), 0.7 * size, 1.25 * sides.max()))
        centre = np.array([left + right, top + bottom]) / 2 + rng.uniform(-0.4, 0.4, 2) * side
        centre = centre.clip(np.minimum(side / 2, sides - side / 2), np.maximum(side / 2, sides - side / 2))
        matrix = upright_view(centre.astype(np.float32), side, size, rng)
        photo = cut(scene.image, matrix, size)
        if side <= sides.min():
            return scene_view(photo, scene, matrix)
        left, top, right, bottom = boxes_in_view(np.append([0, 0], sides)[None], matrix)[0].clip(0, size).astype(int)
        image, _ = any_view(pick(self.empty, rng), size, rng)
        image[top:bottom, left:right] = photo[top:bottom, left:right]
        return scene_view(image, scene, matrix)

    def _background(self, size: int, rng: Generator) -> View:
        """The emptiest of three views."""
        kind = rng.random()
        if kind < 0.06:
            return View(pick([plain, pattern], rng)(size, rng), NO_BOXES, NO_BOXES)
        if kind < 0.5:
            scenes = self.empty
        elif kind < 0.7:
            scenes = self.toppled
        else:
            scenes = self.crowded_backgrounds
        views = []
        for _ in range(3):
            scene = pick(scenes, rng)
            image, matrix = any_view(scene, size, rng)
            views.append(scene_view(image, scene, matrix))
        return min(views, key=lambda view: areas(np.concatenate([view.boxes, view.unlabelled]).clip(0, size)).sum())

    def _add_crowd(self, staging: _Staging, height: float, count: int, rng: Generator) -> None:
        """People of one scale, some in groups, the nearer ones in front."""
        canvas = Canvas(staging.image)
        size = len(canvas.image)
        spots: list[_Spot] = []
        for _ in range(count):
            x = rng.uniform(0, size)
            top = rng.uniform(-0.15 * height, max(size - 0.6 * height, 0.4 * size))
            if spots and rng.random() < 0.5:
                x = spots[-1].x + pick([-1, 1], rng) * rng.uniform(0.1, 0.45) * height
                top = spots[-1].top + rng.normal(0, 0.09) * height
            spots.append(_Spot(x, top, height * np.exp(rng.normal(0, 0.14))))
        for _ in range(rng.integers(4)):
            canvas.add_thing(pick(self.empty, rng).image, min(height, size), rng)
        umbrella_share = 0.7 if rng.random() < 0.15 else 0.02  # in rain, most people have one
        for spot in sorted(spots, key=lambda spot: spot.top + spot.height):
            canvas.add_figure(pick(self.figures, rng), spot.x, spot.top, spot.height, rng)
            if self.real_cameras and rng.random() < umbrella_share:
                canvas.add_umbrella(canvas.boxes[-1], rng)
        if rng.random() < 0.3:
            canvas.add_thing(pick(self.empty, rng).image, min(height, size), rng)

        covered = [np.count_nonzero(canvas.owners[y1:y2, x1:x2]) for x1, y1, x2, y2 in staging.boxes.astype(int)]
        uncovered = 1 - np.array(covered, np.float32) / areas(staging.boxes).clip(min=1)
        staging.shown = np.concatenate([staging.shown * uncovered, canvas.shown()])
        staging.boxes = np.vstack([staging.boxes, *canvas.boxes])


def _with_people(scenes: list[Scene]) -> list[Scene]:
    return [scene for scene in scenes if len(scene.boxes)]


def plain_views(people: PeopleSet, data: Path) -> Views:
    """From the photos in `scenes/`, and figures made of them."""
    return Views(
        peopled=_with_people(3 * people.crowds + 5 * people.everyday + people.streets),
        empty=people.empty,
        toppled=people.toppled,
        crowded_backgrounds=people.crowds,
        figures=make_figures(people, data / "gait", np.random.default_rng(people.split == "val")),
        real_share=0.5,
        real_cameras=False,
    )


def camera_views(data: Path, runs: Path) -> Views:
    """`plain_views` of `train`, with the zips in `people/`, steep views and long garments."""
    people = PeopleSet(data, runs, "train")
    views = plain_views(people, data)
    photos = camera_scenes(data, "train")
    everyday = photos.get("everyday", [])
    peopled = views.peopled + _with_people(5 * everyday + 10 * photos.get("cctv", []))
    return Views(
        peopled=peopled,
        empty=views.empty + 2 * empty_scenes(everyday),  # most of those show animals
        toppled=views.toppled,
        crowded_backgrounds=peopled,
        figures=views.figures + hard_figures(views.figures, people, data / "gait", np.random.default_rng(2)),
        real_share=0.72,
        real_cameras=True,
    )


def _site_views(frames: list[Scene]) -> Views:
    if not _with_people(frames):
        raise InputError("The labeller found nobody in your videos. Run `prepare people` on some with people in view.")
    black = replace(frames[0], image=np.zeros_like(frames[0].image), boxes=NO_BOXES, unlabelled=NO_BOXES)
    return Views(
        peopled=_with_people(frames),
        empty=empty_scenes(frames) or [black],
        toppled=[turned for frame in frames for turned in toppled(frame)],
        crowded_backgrounds=frames,
        figures=[],
        real_share=0.7,
        real_cameras=True,
    )


def all_views(data: Path, runs: Path) -> list[Views]:
    """For training on whatever the data folder has: the user's own frames, the published photos, or both."""
    sources = []
    if frames := site_scenes(data, "train"):
        sources.append(_site_views(frames))
    if (data / "scenes/wider-faces.zip").exists() and (not sources or (runs / LABELS).exists()):
        sources.append(camera_views(data, runs))
    if not sources:
        raise InputError(f"{data} holds no labelled people. Run `python -m export prepare people VIDEO...` first.")
    return sources
