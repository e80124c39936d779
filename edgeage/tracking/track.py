"""One person's position over time."""

import math
from enum import Enum, auto

from edgeage.arrays import Floats
from edgeage.boxes import Box, FrameSize, Motion, Point, Scale
from edgeage.tracking.anchor import Anchor, AnchorFilter
from edgeage.tracking.config import TrackerConfig
from edgeage.tracking.exits import ExitState
from edgeage.tracking.kalman import KalmanFilter
from edgeage.tracking.stillness import Stillness


class TrackState(Enum):
    TENTATIVE = auto()  # too little evidence yet that it is a person
    CONFIRMED = auto()  # a person, detected in the latest frame
    LOST = auto()  # a person, missed in the latest frame
    ENDED = auto()  # a person who has gone
    DISCARDED = auto()  # never confirmed, never moved, a part of someone, or merged into a lost track


class Track:
    """A filter for the body and one for the face. Either may be missing, but not both once a frame has ended."""

    def __init__(self, t: float, config: TrackerConfig) -> None:
        self._config = config
        self.state = TrackState.TENTATIVE
        self.number: int | None = None  # counts a stream's confirmed tracks, from 1
        self.start = t
        self.last_seen = t
        self.last_confident = t
        self.hidden_until = t  # since it was lost, somebody has been in front of its place until this time
        self.body: KalmanFilter | None = None
        self.face: KalmanFilter | None = None
        self.colors: Floats | None = None  # of a few bands of the body; they never leave the tracker
        self.last_face: Box | None = None  # it outlasts the face's filter
        self.face_is_still = False  # when it was last seen
        self.stillness = Stillness(t, config)
        self.exit = ExitState(config)
        self.began_on_another = False
        self.misses = 0  # frames since it was last seen
        self.occlusions = 0  # rises whenever the person is hidden or close to another, where an ID switch can happen

        self._unbroken_since = t
        self._anchor_filter = AnchorFilter(config)
        self._origin = Point(0.0, 0.0)
        self._hits = 0
        self._evidence_s = 0.0
        self._frame_score = 0.0
        self._score_sum = 0.0
        self._best_score = 0.0

    @property
    def kalman(self) -> KalmanFilter:
        """The body's filter, or else the face's."""
        kalman = self.body or self.face
        assert kalman
        return kalman

    @property
    def anchor(self) -> Anchor:
        return self._anchor_filter.anchor

    @property
    def is_visitor(self) -> bool:
        """Whether it is sure to make a visit."""
        may_be_fragment = self.began_on_another and self.last_seen - self.start < self._config.min_fragment_s
        return self.number is not None and self.stillness.has_moved and not may_be_fragment

    def update_body(self, box: Box, score: float, colors: Floats, occluded: bool, t: float, size: FrameSize) -> None:
        config = self._config
        if self.body is None or self.colors is None:
            self.body = KalmanFilter(box, t, config)
        else:
            self.exit.update(box, self.body, self.colors, size)
            self.body.update(box, t)

        if self.colors is None:
            self.colors = colors
        elif not occluded:
            self.colors = self.colors + (colors - self.colors) * config.color_learning_rate

        weight = config.certain_evidence_weight if score > config.certain_score else 1
        if occluded:
            weight *= config.occluded_evidence_weight
            self.occlusions += 1
        self._add_evidence(score, weight, t)

    def update_face(self, box: Box, score: float, is_still: bool, t: float) -> None:
        self.last_face = box
        self.face_is_still = is_still
        if self.face is None:
            self.face = KalmanFilter(box, t, self._config, self._config.face_scale)
        else:
            self.face.update(box, t)
        self._add_evidence(score, 1, t)

    def end_frame(self, body: Box | None, face: Box | None, motions: list[Motion], t: float, size: FrameSize) -> float:
        """Closes a frame with these detections of the person, and returns the better one's score."""
        if self.body and t - self.body.updated_at > self._config.max_part_lost_s:
            self.body = None
        if self.face and t - self.face.updated_at > self._config.max_part_lost_s:
            self.face = None
        self._anchor_filter.update(body, face, t, size)
        self.stillness.update(motions, self.anchor, self.kalman.person_height, t)
        if not self._hits:
            self._origin = self.anchor.point
        score = self._frame_score
        self.hidden_until = t
        self.misses = 0
        self._frame_score = 0.0
        self._score_sum += score
        self._hits += 1
        return score

    def merge(self, later: "Track") -> None:
        """Goes on from where `later` is, which turned out to be this person back from hiding."""
        self.state = TrackState.CONFIRMED
        self.body = later.body
        self.exit = later.exit
        self.stillness.merge(later.stillness)
        self.last_seen = later.last_seen
        self.hidden_until = later.last_seen
        self.last_confident = later.last_confident
        self.occlusions += 1
        self._unbroken_since = later.start

    def rescale(self, scale: Scale) -> None:
        """The frames have changed their size."""
        for part in (self.body, self.face, self.exit, self.stillness, self._anchor_filter):
            if part:
                part.rescale(scale)
        self._origin = scale.point(self._origin)
        if self.last_face:
            self.last_face = scale.box(self.last_face)

    def can_be_confirmed(self) -> bool:
        config = self._config
        if self._hits < config.min_hits or self._evidence_s < config.min_evidence_s:
            return False
        moved = math.dist(self.anchor.point, self._origin) > config.min_movement_heights * self.kalman.person_height
        min_mean_score = config.min_mean_score_moving if moved else config.min_mean_score_still
        return self._best_score >= config.min_best_score and self._score_sum / self._hits >= min_mean_score

    def could_reach(self, point: Point, t: float) -> bool:
        """Someone who has long been hidden in one place comes back near it."""
        config = self._config
        kalman = self.kalman
        missed = t - kalman.updated_at
        if missed > config.max_lost_s:
            missed = t - self.hidden_until + config.hidden_s
        reach = config.reach_heights + config.reach_heights_per_s * missed
        return math.dist(point, kalman.box_at(t).center) < reach * kalman.person_height

    def is_walking(self) -> bool:
        kalman = self.kalman
        return kalman.speed > self._config.walking_speed_heights_per_s * kalman.person_height

    def is_predictable(self, t: float) -> bool:
        """Whether it was followed for long enough to say where the person is, unseen, at this time."""
        followed = self.last_confident - self._unbroken_since
        return t - self.last_confident < self._config.prediction_horizon_share * followed

    def is_inside(self, t: float, size: FrameSize) -> bool:
        center = self.kalman.box_at(t).center
        return 0 < center.x < size.width and 0 < center.y < size.height

    def skippable_seconds(self) -> float:
        """How long it can go without a frame."""
        config = self._config
        just_started = self.state is TrackState.TENTATIVE and self.last_seen - self.start < config.tentative_no_skip_s
        if self.stillness.is_scenery:
            return config.max_skip_s
        if self.face or just_started:
            return 0
        kalman = self.kalman
        return config.max_step_heights * kalman.person_height / (kalman.speed + 1e-6)

    def _add_evidence(self, score: float, weight: float, t: float) -> None:
        self._best_score = max(self._best_score, score)
        self._frame_score = max(self._frame_score, score)
        self._evidence_s += (t - self.last_seen) * weight
        self.last_seen = t
        if t - self.last_confident > self._config.gap_s:
            self._unbroken_since = t
        if score >= self._config.confident_score:
            self.last_confident = t
