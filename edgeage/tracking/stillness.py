"""Whether a track has ever moved. One that has not is a poster or a mannequin, and makes no visit."""

import math

from edgeage.boxes import Motion, Point, Scale
from edgeage.tracking.anchor import Anchor
from edgeage.tracking.config import TrackerConfig


class Stillness:
    """Someone who has moved once stays a person, however long they then keep still."""

    def __init__(self, t: float, config: TrackerConfig) -> None:
        self._config = config
        self._start = t
        self._origin: Point | None = None
        self._t = t
        self._changes = 0  # sightings in which it looked different
        self._changed_s = 0.0  # for how long it has lately done so, once it is scenery
        self._still_until = t
        self._was_fixed = False
        self.uncovered_at = -math.inf  # when someone who may have hidden it walked away
        self.face_covered_at = -math.inf
        self.has_moved = False
        self.is_still = False  # it has never moved, and was still at its latest sighting

    @property
    def is_resting(self) -> bool:
        """It has not moved, though it has had the time to."""
        return self.is_scenery or (not self.has_moved and self._still_until - self._start >= self._config.resting_s)

    @property
    def is_scenery(self) -> bool:
        """It has not moved for so long that it is no longer reported as a person."""
        return self._was_fixed and not self.has_moved

    def trusted(self, motion: Motion, covered_at: float, t: float) -> Motion:
        """A poster looks different too, while someone is partly in front of it and just afterward."""
        if motion not in (Motion.MOVED, Motion.PARTLY_MOVED):
            return motion
        is_doubtful = not self.has_moved and t - covered_at < self._config.uncovered_s
        return Motion.UNKNOWN if is_doubtful else Motion.MOVED

    def update(self, motions: list[Motion], anchor: Anchor, person_height: float, t: float) -> None:
        """`motions` are those of this frame's body and face."""
        if self.has_moved:
            return
        config = self._config
        elapsed = min(t - self._t, config.resting_s)
        self._t = t
        if self._origin is None or anchor.corrected:
            self._origin = anchor.point
        self.is_still = Motion.MOVED not in motions and any(motion.is_still for motion in motions)
        if self.is_still:
            self._origin = anchor.point
            self._changed_s = max(self._changed_s - config.scenery_forgetting_rate * elapsed, 0)
            self._still_until = t
            self._was_fixed |= Motion.FIXED in motions
            return
        if math.dist(anchor.point, self._origin) > config.displaced_heights * person_height:
            self.has_moved = True
        elif Motion.MOVED in motions and self._was_fixed:
            self._changed_s += elapsed
            self.has_moved = self._changed_s >= config.scenery_change_s
        elif Motion.MOVED in motions:
            self._changes += 1
            self.has_moved = self._changes >= config.min_changes

    def merge(self, later: "Stillness") -> None:
        if later.has_moved:
            self.has_moved = True
            self.is_still = False

    def rescale(self, scale: Scale) -> None:
        if self._origin:
            self._origin = scale.point(self._origin)
