"""Age from height: which boxes of a track measure it, and when the camera's calibration is brought up to date."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edgeage.age import YEARS_OF_CHILDHOOD, Age, ModelInfo, passers_by
from edgeage.arrays import Doubles, Floats
from edgeage.boxes import Box, FrameSize, Scale
from edgeage.cues.cue import Cue, PerTrack, Scene
from edgeage.height import scale
from edgeage.height.calibration import Walker, Yardstick
from edgeage.height.known import KnownHeight
from edgeage.height.steadiness import fingerprint
from edgeage.height.views import Views
from edgeage.height.walk import Walk
from edgeage.people.nets import CONFIDENT_SCORE
from edgeage.tracking.events import Sighting
from edgeage.tracking.track import Track

_MODEL = ModelInfo("height", "height", False, YEARS_OF_CHILDHOOD, passers_by())
_MIN_HEIGHT = 28
_EDGE_MARGIN_HEIGHTS = 0.025  # someone closer to the frame's edge may be cut off
_NEARER_HEIGHTS = 0.04  # whoever stands this much lower in the picture is in front
_MAX_HIDDEN_WIDTH_SHARE = 0.45
_CHECK_SECONDS = 0.7  # between checks that the camera has not moved
_MEASURE_SECONDS = 2.0


@dataclass
class _Evidence:
    walk: Walk = field(default_factory=Walk)
    age: Age | None = None
    metres: float | None = None
    has_yardstick: bool = False  # whether `metres` rests on a known height


class HeightCue:
    """The cues in `anchors` tell it who is an adult. One that needs the height itself may be added to them later."""

    def __init__(self, anchors: list[Cue], known_height: KnownHeight | None) -> None:
        self.anchors = anchors
        self._known_height = known_height
        self._evidence = PerTrack(_Evidence)
        self._views = Views()
        self._checked_at = -math.inf
        self._measured_at = -math.inf
        self._has_new_steps = False
        self._is_up_to_date = False  # no frame has come since the last measuring

    @property
    def learned(self) -> bytes | None:
        return self._views.save()

    @learned.setter
    def learned(self, state: bytes | None) -> None:
        if state is not None:
            self._views.restore(state)

    def begin(self, size: FrameSize) -> None:
        """Takes the first frame's size. Raises an `InputError` if the known height does not fit it."""
        known = self._known_height
        self._views.begin(Yardstick(known.step(size), known.metres) if known else None)

    def observe(self, scene: Scene) -> Sequence[Track]:
        size = FrameSize.of(scene.picture.pixels)
        self._is_up_to_date = False
        for seen in scene.sightings:
            if seen.body is None:
                continue
            evidence = self._evidence.of(seen.track)
            box = Scale(1 / size.height, 1 / size.height).box(seen.body)
            is_walking = seen.track.is_walking()
            if evidence.walk.wants(box, is_walking) and _is_whole(seen, scene, size) and self._camera_is_steady(scene):
                self._has_new_steps |= evidence.walk.add(box, is_walking)
        if self._has_new_steps and scene.t - self._measured_at >= _MEASURE_SECONDS:
            self._measured_at = scene.t
            self._measure()
        return ()

    def age(self, track: Track) -> Age | None:
        evidence = self._evidence.get(track)
        return evidence.age if evidence else None

    def finish(self, track: Track) -> None:
        evidence = self._evidence.get(track)
        if evidence and evidence.walk.is_measurable:
            if not self._is_up_to_date:
                self._measure()
            self._views.calibration.remember(self._walker(track, evidence.walk))
            evidence.walk = Walk()  # or it would count twice while the track is still referred to

    def assumed_metres(self, track: Track) -> float | None:
        """Without a known height, this takes the camera's adults to be as tall as adults usually are."""
        evidence = self._evidence.get(track)
        return evidence.metres if evidence else None

    def metres(self, track: Track) -> float | None:
        evidence = self._evidence.get(track)
        return round(evidence.metres, 2) if evidence and evidence.metres and evidence.has_yardstick else None

    def _camera_is_steady(self, scene: Scene) -> bool:
        if scene.t - self._checked_at >= _CHECK_SECONDS:
            self._checked_at = scene.t
            if self._views.check(fingerprint(scene.picture, scene.detections.bodies.boxes)):
                self._evidence.clear()
        return self._views.is_steady

    def _measure(self) -> None:
        self._has_new_steps = False
        self._is_up_to_date = True
        present = {
            track: evidence
            for track, evidence in self._evidence.items()
            if track.is_visitor and evidence.walk.is_measurable
        }
        if not present:
            return
        walkers = [self._walker(track, evidence.walk) for track, evidence in present.items()]
        for evidence, measured in zip(present.values(), self._views.calibration.measure(walkers), strict=True):
            evidence.age = _MODEL.age(_by_year(measured.by_band)) if measured else None
            evidence.metres = measured.metres if measured else None
            evidence.has_yardstick = self._views.calibration.known is not None

    def _walker(self, track: Track, walk: Walk) -> Walker:
        ages = filter(None, (cue.age(track) for cue in self.anchors))
        return Walker(walk.steps, walk.aspect, walk.is_standing, {age.cue: scale.log_likelihoods(age) for age in ages})


def _is_whole(seen: Sighting, scene: Scene, size: FrameSize) -> bool:
    box = seen.body
    if box is None or box.height < _MIN_HEIGHT:
        return False
    if box.margin_in(size) < _EDGE_MARGIN_HEIGHTS * box.height:
        return False
    boxes, scores = scene.detections.bodies
    if scores[seen.body_index] < CONFIDENT_SCORE:
        return False
    return not (seen.covered_share and _is_behind(box, boxes))


def _is_behind(box: Box, boxes: Floats) -> bool:
    """Whether someone nearer hides the feet. A child who walks beside or before a parent is not hidden."""
    left, top, right, bottom = boxes.T
    shared_widths = np.minimum(right, box.x2) - np.maximum(left, box.x1)
    hides = (bottom > box.y2 + _NEARER_HEIGHTS * box.height) & (top < box.y2)
    return bool((hides & (shared_widths > _MAX_HIDDEN_WIDTH_SHARE * box.width)).any())


def _by_year(by_band: Doubles) -> Floats:
    """Grown people's share is spread as the passers-by are."""
    prior = passers_by()
    return np.asarray((by_band / np.bincount(scale.BAND_OF_AGE, prior))[scale.BAND_OF_AGE] * prior, np.float32)
