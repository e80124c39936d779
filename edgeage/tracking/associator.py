"""Keeps one stream's tracks: starts, confirms, merges and ends them."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from edgeage.arrays import Floats
from edgeage.boxes import NO_BOXES, Box, FrameSize, Motion, Motions, Scale, ScoredBoxes, areas, overlaps
from edgeage.tracking.config import TrackerConfig
from edgeage.tracking.events import Sighting, TrackEnded, TrackEvent, TrackSeen
from edgeage.tracking.matching import awaits_its_face, match_bodies, match_faces, reassociate, sits_on_a_body
from edgeage.tracking.portraits import Portraits
from edgeage.tracking.track import Track, TrackState

_Sightings = dict[Track, Sighting]


class Associator:
    """For each frame, call `match` and then `end_frame`. Between the two, `split` can undo an ID switch."""

    def __init__(self, config: TrackerConfig) -> None:
        self.config = config
        self._tracks: list[Track] = []  # oldest first
        self._events: list[TrackEvent] = []
        self._confirmed_count = 0
        self._portraits = Portraits(config)
        # The latest frame.
        self._t = -math.inf
        self._frame_s = 0.0  # since the one before
        self._size = FrameSize(0, 0)
        self._confident_bodies = NO_BOXES.boxes
        self._moving_bodies: list[Box] = []  # all but scenery
        self._changed_faces: list[Box] = []
        self._face_scores: list[float] = []
        self._sightings: _Sightings = {}

    @property
    def is_idle(self) -> bool:
        """Whether it has no track. A frame without detections then need not be matched."""
        return not self._tracks

    def match(
        self,
        t: float,
        size: FrameSize,
        bodies: ScoredBoxes,
        colors: Floats,
        faces: ScoredBoxes,
        motions: Motions | None = None,
    ) -> list[Sighting]:
        """Gives a frame's detections to tracks, new ones included.

        `colors` has a row for each body. Without `motions`, everything is taken to move.
        """
        if motions is None:
            motions = Motions([Motion.MOVED] * len(bodies.boxes), [Motion.MOVED] * len(faces.boxes))
        if size != self._size and self._size.width:
            scale = Scale.between(self._size, size)
            self._portraits.rescale(scale)
            for track in self._tracks:
                track.rescale(scale)
        self._size = size
        self._end([track for track in self._tracks if self._has_expired(track, t)])
        self._frame_s = t - self._t
        self._t = t
        before = self._sightings if motions.repeated and self._is_settled(bodies) else None
        self._sightings = {}
        self._moving_bodies = []
        self._confident_bodies = NO_BOXES.boxes
        if len(bodies.boxes):
            pairs = zip(faces.boxes.tolist(), motions.faces, strict=True)
            self._changed_faces = [Box(*corners) for corners, motion in pairs if not motion.is_still]
            self._match_bodies(bodies, colors, motions.bodies, before)
        if len(faces.boxes):
            self._match_faces(faces, motions.faces, before)
        return [self._sightings[track] for track in self._tracks if track in self._sightings]

    def split(self, track: Track) -> Sighting:
        """Ends a track whose face in this frame is someone else's, and starts a new one with that face."""
        switched = self._sightings.pop(track)
        self._end([track])
        sighting = self._sighting_of(self._start())
        sighting.face = switched.face
        sighting.face_index = switched.face_index
        sighting.face_motion = switched.face_motion
        return sighting

    def end_frame(self, is_distinct: Callable[[Track], bool] = lambda _: False) -> list[TrackEvent]:
        """Returns the frame's events in order. A new track that `is_distinct` is not merged into a lost one."""
        for track in list(self._tracks):
            sighting = self._sightings.get(track)
            if sighting is None:
                self._miss(track)
                continue
            self._hit(sighting)
            if track.state is TrackState.TENTATIVE and track.can_be_confirmed():
                self._confirm(track, is_distinct(track))
        return self._take_events()

    def close(self) -> list[TrackEvent]:
        """Ends every track."""
        self._end(self._tracks)
        self._sightings = {}
        return self._take_events()

    def in_view(self, size: FrameSize) -> list[Track]:
        """The people detected in the latest frame, and those just lost whose position is still clear. Oldest first."""
        return [
            track
            for track in self._tracks
            if track.state is TrackState.CONFIRMED or (track.state is TrackState.LOST and self._coasts(track, size))
            if not track.stillness.is_scenery
        ]

    def skippable_seconds(self) -> float:
        """For how long further frames would tell little."""
        seconds = self.config.max_skip_s
        for track in self._tracks:
            if self._t - track.last_seen < self.config.hidden_s:
                seconds = min(seconds, track.skippable_seconds())
        return seconds

    def _is_settled(self, bodies: ScoredBoxes) -> bool:
        """Whether the same detections would be matched as they were last time. Weak ones fit ever less well."""
        scores = bodies.scores.tolist()
        return all(
            track.state is TrackState.CONFIRMED
            and (seen.body_index is None or scores[seen.body_index] >= self.config.confident_score)
            for track, seen in self._sightings.items()
        )

    def _match_bodies(
        self, bodies: ScoredBoxes, colors: Floats, motions: Sequence[Motion], before: _Sightings | None
    ) -> None:
        """`before` are the last frame's sightings, if they still hold."""
        boxes = [Box(*corners) for corners in bodies.boxes.tolist()]
        scores = bodies.scores.tolist()
        confident = bodies.scores >= self.config.confident_score
        self._confident_bodies = bodies.boxes[confident]
        if len(boxes) == 1:
            covered_shares = [0.0]
        else:  # a confident box covers itself once
            covered = overlaps(bodies.boxes, self._confident_bodies).sum(1) / areas(bodies.boxes)
            covered_shares = (covered - confident).tolist()

        if before is None:
            matches = match_bodies(self._tracks, bodies, colors, motions, self._t, self._frame_s, self.config)
        else:
            matches = {track: seen.body_index for track, seen in before.items() if seen.body_index is not None}
        gone = [track for track, at in matches.items() if track.exit.is_newcomer(boxes[at], colors[at], self._size)]
        self._end(gone)
        for track in gone:
            del matches[track]
        taken = set(matches.values())
        for index in confident.nonzero()[0].tolist():
            if index not in taken and not awaits_its_face(
                bodies.boxes[index], self._tracks, self._changed_faces, self._t
            ):
                matches[self._start()] = index

        for track, index in matches.items():
            occluded = covered_shares[index] > self.config.occluded_share
            track.update_body(boxes[index], scores[index], colors[index], occluded, self._t, self._size)
            self._sightings[track] = Sighting(
                track, boxes[index], index, covered_shares[index], body_motion=motions[index]
            )
        resting = {index for track, index in matches.items() if track.stillness.is_resting}
        self._moving_bodies = [box for index, box in enumerate(boxes) if index not in resting]

    def _match_faces(self, faces: ScoredBoxes, motions: Sequence[Motion], before: _Sightings | None) -> None:
        """Tracks take these faces only when the frame ends, because `split` may still move one."""
        self._face_scores = faces.scores.tolist()
        boxes = [Box(*corners) for corners in faces.boxes.tolist()]
        motions = [
            Motion.PARTLY_MOVED if motion is Motion.MOVED and self._portraits.holds(box, self._t) else motion
            for box, motion in zip(boxes, motions, strict=True)
        ]
        if before is None:
            still = {track for track, seen in self._sightings.items() if seen.body_motion and seen.body_motion.is_still}
            matches = match_faces(self._tracks, faces.boxes, motions, still, self._t, self.config)
        else:
            matches = {track: seen.face_index for track, seen in before.items() if seen.face_index is not None}
        taken = set(matches.values())
        for index, score in enumerate(self._face_scores):
            if index in taken or score <= self.config.new_face_score:
                continue
            # If it is that body's own face after all, a track for it would count the person twice.
            if not (motions[index].may_be_scenery and sits_on_a_body(faces.boxes[index], self._tracks, self._t)):
                matches[self._start()] = index

        for track, index in matches.items():
            sighting = self._sighting_of(track)
            sighting.face = boxes[index]
            sighting.face_index = index
            sighting.face_motion = motions[index]

    def _sighting_of(self, track: Track) -> Sighting:
        if track not in self._sightings:
            self._sightings[track] = Sighting(track)
        return self._sightings[track]

    def _hit(self, sighting: Sighting) -> None:
        track = sighting.track
        t = self._t
        stillness = track.stillness
        if not stillness.has_moved:
            self._note_cover(sighting)
        motions = []
        if sighting.body_motion:
            motions.append(stillness.trusted(sighting.body_motion, stillness.uncovered_at, t))
        if sighting.face is not None and sighting.face_index is not None and sighting.face_motion:
            motion = stillness.trusted(sighting.face_motion, stillness.face_covered_at, t)
            track.update_face(sighting.face, self._face_scores[sighting.face_index], motion is not Motion.MOVED, t)
            motions.append(motion)
        was_resting = stillness.is_resting
        score = track.end_frame(sighting.body, sighting.face, motions, t, self._size)
        if was_resting and stillness.has_moved and track.last_face:
            self._portraits.remove(track.last_face)
        elif stillness.is_resting and stillness.is_still and sighting.face:
            self._portraits.add(sighting.face, t)
        if track.state is TrackState.LOST:
            track.state = TrackState.CONFIRMED
        kalman = track.kalman
        face_seen = sighting.face is not None
        box = kalman.box_at(t)
        self._events.append(TrackSeen(track, t, box, track.anchor, kalman.person_height, score, face_seen, self._size))

    def _note_cover(self, sighting: Sighting) -> None:
        """Tells a track that has not moved yet when someone else is, or just was, in front of it."""
        track = sighting.track
        box = sighting.body or sighting.face
        assert box
        for other in self._sightings.values():
            if other is sighting or other.body is None:
                continue
            if sighting.face and sighting.face.touches(other.body):
                track.stillness.face_covered_at = self._t
            if track.start == self._t and other.track.is_visitor and sighting.body and box.touches(other.body):
                track.began_on_another = True
            if track.start == self._t and other.track.is_walking() and box.touches(other.body, other.body.width / 2):
                track.stillness.uncovered_at = self._t
                track.stillness.face_covered_at = self._t

    def _miss(self, track: Track) -> None:
        track.misses += 1
        if track.state is TrackState.CONFIRMED:
            track.state = TrackState.LOST
        if self._t - track.last_seen > self.config.coasting_s:
            track.occlusions += 1
        if track.is_visitor and not track.is_walking() and self._is_covered(track):
            track.hidden_until = self._t

    def _is_covered(self, track: Track) -> bool:
        """Whether someone, or a part of them, is detected at the place where a lost track was last seen."""
        kalman = track.kalman
        place = kalman.last_box
        margin = self.config.cover_margin_heights * kalman.person_height
        return any(body.touches(place, margin) for body in self._moving_bodies)

    def _confirm(self, track: Track, distinct: bool) -> None:
        earlier = None if distinct else reassociate(track, self._tracks, self.config)
        if earlier:
            earlier.merge(track)
            self._end([track])
        else:
            self._confirmed_count += 1
            track.number = self._confirmed_count
            track.state = TrackState.CONFIRMED

    def _has_expired(self, track: Track, t: float) -> bool:
        """Asked when the frame at `t` arrives, before it is matched."""
        config = self.config
        missed = t - track.last_seen
        tentative = track.state is TrackState.TENTATIVE
        if t - track.hidden_until > config.max_lost_s or missed > config.max_hidden_s:
            return True
        if tentative and t - track.start > config.max_tentative_s:
            return True
        if track.last_seen == self._t:  # however slow the frames come, it has to be missed in one first
            return False
        if tentative:
            return missed > config.max_lost_tentative_s and track.misses > config.max_tentative_misses
        if track.exit.leaving:
            return missed > config.max_lost_leaving_s
        return missed > config.max_lost_outside_s and not track.is_inside(t, self._size)

    def _coasts(self, track: Track, size: FrameSize) -> bool:
        """Whether a lost track is still reported at its predicted position."""
        config = self.config
        missed = self._t - track.last_seen
        if missed > config.hidden_s or not track.is_predictable(self._t) or not track.is_inside(self._t, size):
            return False
        box = track.kalman.box_at(self._t)
        if min(box.x1, size.width - box.x2) < config.side_margin_heights * track.kalman.person_height:
            return False
        if missed <= config.coasting_s:
            return True
        covered = overlaps(np.array([box], np.float32), self._confident_bodies).sum()
        return bool(covered > config.hidden_share * box.width * box.height)

    def _start(self) -> Track:
        track = Track(self._t, self.config)
        self._tracks.append(track)
        return track

    def _end(self, tracks: Iterable[Track]) -> None:
        ended = set()
        for track in tracks:
            track.state = TrackState.ENDED if track.is_visitor else TrackState.DISCARDED
            self._events.append(TrackEnded(track))
            ended.add(track)
        if ended:
            self._tracks = [track for track in self._tracks if track not in ended]

    def _take_events(self) -> list[TrackEvent]:
        events = self._events
        self._events = []
        return events
