"""Age from gait: runs the segmenter and the gait net on each track's side-on walks."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from edgeage.age import Age
from edgeage.boxes import FrameSize
from edgeage.cues.cue import Cue, PerTrack, Scene
from edgeage.cues.fusion import pool
from edgeage.cues.walks import MAX_COVERED_SHARE, Sample, Walk, WalkFinder, is_whole
from edgeage.errors import InputError
from edgeage.gait.model import GaitAgeModel, WalkReading
from edgeage.people.nets import PersonNets
from edgeage.tracking.track import Track

_MAX_WALKS = 3
_MAX_ATTEMPTS = 8


@dataclass
class _Evidence:
    finder: WalkFinder = field(default_factory=WalkFinder)
    readings: list[WalkReading] = field(default_factory=list)  # one for each walk so far
    attempts: int = 0
    age: Age | None = None

    def wants_sample(self, t: float) -> bool:
        return len(self.readings) < _MAX_WALKS and self.attempts < _MAX_ATTEMPTS and self.finder.wants_sample(t)


class GaitCue:
    """Its nets are costly, so it passes over the tracks that the cue `unless` has an age for.

    `height_m` gives a track's height where it is known. That is another cue's evidence, so here it only says what a
    cadence means, and whether a reading can be true.
    """

    def __init__(
        self,
        people: PersonNets,
        model: GaitAgeModel,
        *,
        unless: Cue,
        height_m: Callable[[Track], float | None] = lambda _: None,
    ) -> None:
        self._people = people
        self._model = model
        self._stronger = unless
        self._height_m = height_m
        self._evidence = PerTrack(_Evidence)

    def observe(self, scene: Scene) -> Sequence[Track]:
        size = FrameSize.of(scene.picture.pixels)
        for sighting in scene.sightings:
            track = sighting.track
            box = sighting.body
            index = sighting.body_index
            if box is None or index is None or sighting.covered_share >= MAX_COVERED_SHARE:
                continue
            if (scene.masks is None and not is_whole(box, size)) or self._stronger.age(track):
                continue
            evidence = self._evidence.of(track)
            if not evidence.wants_sample(scene.t):
                continue
            if scene.masks is None:
                crop = self._people.crop(scene.picture, scene.detections.bodies.boxes[index])
                walk = evidence.finder.add(Sample(scene.t, box, crop, is_mask=False))
            else:
                walk = evidence.finder.add(Sample(scene.t, box, scene.masks[index], is_mask=True))
            if walk:
                self._read(evidence, walk)
                self._update_age(evidence, track)
        return ()

    def age(self, track: Track) -> Age | None:
        evidence = self._evidence.get(track)
        return evidence.age if evidence else None

    def finish(self, track: Track) -> None:
        evidence = self._evidence.get(track)
        if evidence is None:
            return
        walk = evidence.finder.end()
        if walk and not self._stronger.age(track):
            self._read(evidence, walk)
        self._update_age(evidence, track)  # the height is at its best now

    def _read(self, evidence: _Evidence, walk: Walk) -> None:
        evidence.attempts += 1
        with suppress(InputError):  # the masks show no side-on walk after all
            evidence.readings.append(self._model.read(walk.masks(self._people), walk.fps))

    def _update_age(self, evidence: _Evidence, track: Track) -> None:
        if not evidence.readings:
            return
        height_m = self._height_m(track)
        ages = [age for reading in evidence.readings if (age := self._model.age_given_height(reading, height_m))]
        evidence.age = pool(ages) if ages else None
