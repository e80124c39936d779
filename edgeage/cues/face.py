"""Age from the face: which views of a track are worth running the net on, and their pooled age."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeage.age import Age
from edgeage.arrays import Floats
from edgeage.boxes import Box, overlaps
from edgeage.cues.cue import PerTrack, Scene
from edgeage.cues.fusion import pool
from edgeage.cues.gate_evidence import GateEvidence
from edgeage.face.detector import FaceDetections
from edgeage.face.geometry import align_matrices
from edgeage.face.model import FaceAgeModel
from edgeage.media.picture import Picture
from edgeage.results import Face, Landmarks
from edgeage.tracking.track import Track

_THUMBNAIL_SIDE = 10
_WIDTH_PER_SIDE = 0.9  # a face's width over the geometric mean of its box's sides
_AMPLE_WIDTH = 112  # more pixels, or more light, do not raise a view's quality
_AMPLE_BRIGHTNESS = 70

# Which views the net runs on.
_MIN_INTERVAL_SECONDS = 0.3  # closer frames repeat each other
_MIN_VIEWS = 3  # until the pool has this many, any view will do
_MIN_QUALITY_GAIN = 1.1  # afterward it has to beat the pool's worst by this factor
_SAME_VIEW_CORRELATION = 0.85  # between thumbnails
_NEW_VIEW_DISCOUNT = 0.7  # a different view adds more than a repeated one, so it may be worse

# Which results are pooled.
_MAX_VIEWS = 5
_MIN_WIDTH = 25  # below it, over 5% of young adults read as minors
_MIN_BEST_SCORE = 0.95  # backs of heads and hands stay below it
_MAX_STD_YEARS = 17  # a wider pool of views that all have problems says nothing

# When a face may be someone else's.
_MAX_GAP_SECONDS = 0.5
_MIN_CORRELATION = 0.6  # a thumbnail less like the last is hardly the same face a moment later
_MIN_AGE_OVERLAP = 0.4  # the Bhattacharyya coefficient of two ages of one person


class FaceView(NamedTuple):
    """A detected face, before the age net has seen it."""

    box: Box
    score: float
    landmarks: Landmarks
    thumbnail: Floats  # of the aligned face, with zero mean and unit length
    brightness: float
    width: float
    frontality: float  # 1 with the nose between the eyes, and 0 with it well past one

    @property
    def quality(self) -> float:
        """Nothing in it depends on the age that is read, so choosing by it leaves ages calibrated."""
        size = min(self.width / _AMPLE_WIDTH, 1)
        light = min(self.brightness / _AMPLE_BRIGHTNESS, 1)
        return size * (0.1 + self.frontality) * self.score**4 * light


class _Prediction(NamedTuple):
    t: float
    view: FaceView
    face: Face


class _Pooled(NamedTuple):
    quality: float
    age: Age
    score: float
    has_problem: bool


class FaceEvidence:
    """One track's faces."""

    def __init__(self) -> None:
        self.gate = GateEvidence()
        self._age: Age | None = None
        self._pool: list[_Pooled] = []  # worst first
        self._prediction: _Prediction | None = None  # the latest
        self._view: FaceView | None = None  # the latest
        self._seen_at = -math.inf
        self._view_count = 0
        self._occlusions = 0  # the track's count, at the latest view
        self._discontinuous = False  # whether the latest view does not plainly continue the one before

    @property
    def age(self) -> Age | None:
        """None after a single view: a face in one frame alone is too often a false detection."""
        return self._age if self._view_count > 1 else None

    def face_at(self, t: float) -> Face | None:
        """The face, if it was seen at this time, with the latest age that the net gave it."""
        if t != self._seen_at or self._view is None or self._prediction is None:
            return None
        predicted = self._prediction.face
        x1, y1, x2, y2 = self._view.box
        return Face((x1, y1, x2, y2), self._view.score, self._view.landmarks, predicted.age, predicted.problem)

    def see(self, view: FaceView, t: float, occlusions: int) -> None:
        lost = t - self._seen_at > _MAX_GAP_SECONDS
        jumped = self._view is not None and not lost and _correlation(self._view, view) < _MIN_CORRELATION
        self._discontinuous = jumped
        if self._prediction and (lost or jumped):
            self.gate.lose_face()
            if jumped or occlusions > self._occlusions:
                self._discontinuous = True
                self.gate.suspect_id_switch()
        self._view = view
        self._seen_at = t
        self._view_count += 1
        self._occlusions = occlusions
        self.gate.see(t, view.width, view.frontality)

    def wants_prediction(self, view: FaceView, t: float) -> bool:
        """Whether the view just seen is worth running the net on."""
        last = self._prediction
        if last is None or self._discontinuous:
            return True
        is_due = t - last.t >= _MIN_INTERVAL_SECONDS
        if self.gate.wants_look and (last.face.age or is_due):
            return True
        if not is_due or np.array_equal(last.view.thumbnail, view.thumbnail):
            return False
        min_quality = self._pool[0].quality * _MIN_QUALITY_GAIN if len(self._pool) >= _MIN_VIEWS else 0
        if _correlation(last.view, view) <= _SAME_VIEW_CORRELATION:
            min_quality *= _NEW_VIEW_DISCOUNT
        return view.quality > min_quality

    def is_id_switch(self, face: Face) -> bool:
        """Whether the face was not followed into this view, and its age is not the track's either."""
        if not self._discontinuous or face.age is None or self.age is None:
            return False
        return bool(np.sqrt(face.age.probs * self.age.probs).sum() < _MIN_AGE_OVERLAP)

    def add_prediction(self, view: FaceView, face: Face, t: float) -> None:
        """Wide ages are pooled too. Young ages are the narrower, so leaving the wide ones out would keep just the
        frames in which an adult looks like a child."""
        self._prediction = _Prediction(t, view, replace(face, age=None) if face.problem else face)
        if face.age is None or view.width < _MIN_WIDTH:
            return
        if not face.problem and self.gate.wants_look:
            self.gate.add_look(face.age)

        self._pool.append(_Pooled(view.quality, face.age, face.score, bool(face.problem)))
        self._pool.sort(key=lambda entry: entry.quality)
        del self._pool[:-_MAX_VIEWS]
        best = self._pool[-1]
        if best.score > _MIN_BEST_SCORE:
            good = [entry for entry in self._pool if entry.quality >= best.quality / 2]
            age = pool([entry.age for entry in good], [entry.quality + 1e-9 for entry in good])
            says_nothing = all(entry.has_problem for entry in good) and age.std >= _MAX_STD_YEARS
            self._age = None if says_nothing else age


class FaceCue:
    """The strongest cue, and the only one that a gate reads."""

    def __init__(self, model: FaceAgeModel) -> None:
        self._model = model
        self._evidence = PerTrack(FaceEvidence)

    def observe(self, scene: Scene) -> Sequence[Track]:
        indices = {seen.track: seen.face_index for seen in scene.sightings if seen.face_index is not None}
        if not indices:
            return ()
        t = scene.t
        faces = scene.detections.faces
        views = _views(scene.picture, faces)
        wanted = []
        for track, index in indices.items():
            evidence = self.evidence(track)
            evidence.see(views[index], t, track.occlusions)
            if evidence.wants_prediction(views[index], t):
                wanted.append(index)
        predictions = self._predict(scene.picture, faces, wanted)

        touching = _touching(faces.boxes)
        switched = []
        for track, index in indices.items():
            evidence = self.evidence(track)
            face = predictions.get(index)
            if face and evidence.is_id_switch(face):
                switched.append(track)
                continue
            if index in touching:
                evidence.gate.suspect_id_switch()
            if face:
                evidence.add_prediction(views[index], face, t)
        return switched

    def age(self, track: Track) -> Age | None:
        evidence = self._evidence.get(track)
        return evidence.age if evidence else None

    def finish(self, track: Track) -> None:
        """Every view was used when it came."""

    def evidence(self, track: Track) -> FaceEvidence:
        return self._evidence.of(track)

    def _predict(self, picture: Picture, faces: FaceDetections, indices: list[int]) -> dict[int, Face]:
        if not indices:
            return {}
        aligned = self._model.align(picture, faces.take(np.array(indices)))
        (predicted,) = self._model.predict([aligned], keep_wide=True)
        return dict(zip(indices, predicted, strict=True))


def _views(picture: Picture, faces: FaceDetections) -> list[FaceView]:
    crops = picture.crops(align_matrices(faces.landmarks, _THUMBNAIL_SIDE), _THUMBNAIL_SIDE)
    # Sums, because on so few numbers `mean` and `norm` take several times as long.
    thumbnails = crops.sum(1, np.float32).reshape(len(crops), -1) / 3
    brightnesses = thumbnails.sum(1) / _THUMBNAIL_SIDE**2
    thumbnails -= brightnesses[:, None]
    thumbnails /= np.sqrt(np.square(thumbnails).sum(1, keepdims=True)) + 1e-6

    views = []
    columns = faces.boxes.tolist(), faces.scores.tolist(), faces.landmarks.tolist(), thumbnails, brightnesses.tolist()
    for corners, score, points, thumbnail, brightness in zip(*columns, strict=True):
        box = Box(*corners)
        landmarks = tuple(map(tuple, points))
        width = math.sqrt(box.width * box.height) * _WIDTH_PER_SIDE
        views.append(FaceView(box, score, landmarks, thumbnail, brightness, width, _frontality(landmarks)))
    return views


def _frontality(landmarks: Landmarks) -> float:
    (left_x, left_y), (right_x, right_y), (nose_x, nose_y), *_ = landmarks
    span_x = right_x - left_x
    span_y = right_y - left_y
    if not (span_x or span_y):
        return 0.0
    # Where the nose lies along the line between the eyes: 0 at the left one, and 1 at the right.
    along = ((nose_x - left_x) * span_x + (nose_y - left_y) * span_y) / (span_x**2 + span_y**2)
    return max(0.0, 1 - abs(along - 0.5))


def _correlation(first: FaceView, second: FaceView) -> float:
    return float(first.thumbnail @ second.thumbnail)


def _touching(boxes: Floats) -> list[int]:
    """The indices of the boxes that overlap another."""
    if len(boxes) < 2:
        return []
    indices: list[int] = np.flatnonzero(np.count_nonzero(overlaps(boxes, boxes), 1) > 1).tolist()
    return indices
