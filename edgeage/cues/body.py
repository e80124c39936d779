"""Age from the body's looks: runs the body net on a few good views of each track, and pools them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edgeage.age import Age
from edgeage.boxes import Box, FrameSize
from edgeage.cues.cue import PerTrack, Scene
from edgeage.cues.fusion import pool
from edgeage.people.body import MIN_HEIGHT, BodyAgeModel
from edgeage.tracking.track import Track

# A view's quality, from 0 to 1.
_MAX_COVERED_SHARE = 0.6  # beyond it, the crop shows someone else as much
_SHARP_HEIGHT = 96  # pixels; the net gains little from more
_EDGE_MARGIN_HEIGHTS = 0.02  # someone closer to the frame's edge may be cut off
_HEAD_CUT_QUALITY = 0.3
_SIDE_CUT_QUALITY = 0.5
_UPRIGHT_ASPECT = 1.4  # a box's height over its width; the net has seen few that are wider

# Which views the net runs on.
_MIN_INTERVAL_SECONDS = 0.4  # closer views show the same pose
_KEPT_VIEWS = 4
_MIN_GAIN = 1.3  # in quality over the worst view that is kept, to take its place
_MAX_RUNS = 12

_PRIOR_QUALITY = 0.1  # the prior is pooled as one more view, so that a few poor views say little


class _View(NamedTuple):
    quality: float
    age: Age


@dataclass
class _Evidence:
    views: list[_View] = field(default_factory=list)  # best first
    last_run: float = -math.inf
    runs: int = 0
    age: Age | None = None

    def wants(self, quality: float, t: float) -> bool:
        if self.runs >= _MAX_RUNS or t - self.last_run < _MIN_INTERVAL_SECONDS:
            return False
        return len(self.views) < _KEPT_VIEWS or quality > _MIN_GAIN * self.views[-1].quality

    def add(self, view: _View, t: float) -> None:
        self.last_run = t
        self.runs += 1
        self.views = sorted([*self.views, view], key=lambda kept: -kept.quality)[:_KEPT_VIEWS]
        prior = view.age.usual
        assert prior is not None
        views = [*self.views, _View(_PRIOR_QUALITY, view.age.model_info.age(prior))]
        self.age = pool([kept.age for kept in views], [kept.quality for kept in views])


class BodyCue:
    def __init__(self, model: BodyAgeModel) -> None:
        self._model = model
        self._evidence = PerTrack(_Evidence)

    def observe(self, scene: Scene) -> Sequence[Track]:
        size = FrameSize.of(scene.picture.pixels)
        boxes = []
        chosen = []
        for sighting in scene.sightings:
            box = sighting.body
            if box is None or box.height < MIN_HEIGHT or sighting.covered_share >= _MAX_COVERED_SHARE:
                continue
            if scene.detections.repeated and self.age(sighting.track):  # it would be the same view again
                continue
            quality = _quality(box, sighting.covered_share, size)
            evidence = self._evidence.of(sighting.track)
            if evidence.wants(quality, scene.t):
                boxes.append(box)
                chosen.append((evidence, quality))
        if boxes:
            ages = self._model.predict(scene.picture, np.array(boxes, np.float32))
            for (evidence, quality), age in zip(chosen, ages, strict=True):
                if age:
                    evidence.add(_View(quality, age), scene.t)
        return ()

    def age(self, track: Track) -> Age | None:
        evidence = self._evidence.get(track)
        return evidence.age if evidence else None

    def finish(self, track: Track) -> None:
        """Every view has been used by now."""


def _quality(box: Box, covered_share: float, size: FrameSize) -> float:
    quality = min(box.height / _SHARP_HEIGHT, 1) * (1 - covered_share) ** 2
    if box.height < _UPRIGHT_ASPECT * box.width:
        quality *= box.height / (_UPRIGHT_ASPECT * box.width)
    margin = _EDGE_MARGIN_HEIGHTS * box.height
    if box.y1 < margin:
        quality *= _HEAD_CUT_QUALITY
    if min(box.x1, size.width - box.x2) < margin:
        quality *= _SIDE_CUT_QUALITY
    return quality
