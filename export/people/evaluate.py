"""Scores a person detector on whole photos, at the scale at which the runtime shows it frames."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import nn

from edgeage.arrays import Floats
from edgeage.boxes import ious
from edgeage.errors import InputError
from edgeage.people.nets import SHORTEST, shrink_factor
from export import degrade
from export.detector.scenes import Scene
from export.people import cameras
from export.people.finding import find_people
from export.people.scenes import PeopleSet, camera_scenes, site_scenes

MIN_IOU = 0.5
DEGRADED_TRIALS = "hazy and stretched", "infrared"
_HAZE_CONTRAST = 0.35
_STRETCH = 4 / 3


class Curve(NamedTuple):
    """Precision and recall down to each detection, best first."""

    scores: Floats
    precisions: Floats
    recalls: Floats

    def average_precision(self) -> float:
        return float(self.precisions @ np.diff(self.recalls, prepend=0))

    def recall_at(self, precision: float) -> float:
        """The most that any threshold finds at that precision or better."""
        return float(self.recalls[self.precisions >= precision].max(initial=0))

    def at_score(self, score: float) -> dict[str, float]:
        count = np.count_nonzero(self.scores >= score)
        if not count:
            return {"recall": 0, "precision": 1}
        return {"recall": float(self.recalls[count - 1]), "precision": float(self.precisions[count - 1])}


def precision_recall(detections: list[Floats], scenes: list[Scene], shortest: float = SHORTEST) -> Curve:
    """Each scene's detections come best first. A box on someone under `shortest`, or in an unlabelled region, counts
    neither way."""
    scores = []
    hits = []
    wanted = 0
    for found, scene in zip(detections, scenes, strict=True):
        _, tops, _, bottoms = scene.boxes.T
        counted = bottoms - tops >= shortest
        wanted += int(counted.sum())
        free = np.ones(len(scene.boxes), bool)
        for (*_, score), fits, excused in zip(found, ious(found, scene.boxes), scene.in_unlabelled(found), strict=True):
            hit = (fits * free).max(initial=0) >= MIN_IOU
            if hit:
                match = (fits * free).argmax()
                free[match] = False
                excused = not counted[match]
            if not excused:
                scores.append(score)
                hits.append(hit)
    order = np.argsort(scores)[::-1]
    found_so_far = np.array(hits, np.float32)[order].cumsum()
    return Curve(
        scores=np.array(scores, np.float32)[order],
        precisions=found_so_far / np.arange(1, len(order) + 1, dtype=np.float32),
        recalls=found_so_far / max(wanted, 1),
    )


def _scaled(scene: Scene, across: float, down: float) -> Scene:
    height, width = scene.image.shape[:2]
    scales = np.array([across, down, across, down], np.float32)
    image = degrade.resize(scene.image, round(width * across), round(height * down))
    return replace(scene, image=image, boxes=scene.boxes * scales, unlabelled=scene.unlabelled * scales)


def _as_scanned(scene: Scene) -> Scene:
    scale = 1 / shrink_factor(*scene.image.shape[:2])
    return _scaled(scene, scale, scale)


def _real_scenes(data: Path, runs: Path, split: str) -> dict[str, list[Scene]]:
    found = {**camera_scenes(data, split), "your videos": site_scenes(data, split)}
    if not any(found.values()) and (data / "scenes/wider-faces.zip").exists():
        people = PeopleSet(data, runs, split)
        found = {"scenes": people.crowds + people.everyday + people.streets}
    if not any(len(scene.boxes) for scenes in found.values() for scene in scenes):
        raise InputError(
            f"{data} has no {split} picture with a person in it. Run `python -m export prepare people` on a video with "
            "people in view for several seconds."
        )
    return {name: [_as_scanned(scene) for scene in scenes] for name, scenes in found.items() if scenes}


def camera_trials(data: Path, runs: Path, split: str) -> dict[str, list[Scene]]:
    """Fixed sets of pictures, by name. Those of `DEGRADED_TRIALS` hold the pictures of all the others."""
    trials = _real_scenes(data, runs, split)
    scenes = [scene for each in trials.values() for scene in each]
    rng = np.random.default_rng(0)
    stretched = [_scaled(scene, _STRETCH, 1) for scene in scenes]
    hazy = [replace(scene, image=cameras.haze(scene.image, rng, _HAZE_CONTRAST)) for scene in stretched]
    infrared = [replace(scene, image=cameras.infrared(scene.image, rng)) for scene in scenes]
    return trials | dict(zip(DEGRADED_TRIALS, (hazy, infrared), strict=True))


def score_detector(net: nn.Module, trials: dict[str, list[Scene]]) -> dict[str, float]:
    """The average precision on each trial."""
    return {
        name: precision_recall([find_people(net, scene.image) for scene in scenes], scenes).average_precision()
        for name, scenes in trials.items()
    }
