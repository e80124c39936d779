"""Which detection continues which track: the costs, and their assignment."""

from collections.abc import Container, Sequence
from typing import Any, TypeVar

import lap
import numpy as np
from numpy.typing import NDArray

from edgeage.arrays import Doubles, Floats
from edgeage.boxes import Box, Motion, Point, ScoredBoxes, X, Y, centers, heights, ious, sizes
from edgeage.tracking.config import TrackerConfig
from edgeage.tracking.kalman import negative_log_likelihood
from edgeage.tracking.track import Track, TrackState

Row = TypeVar("Row")
Matches = dict[Track, int]  # each track's index among the detections, in the order of the tracks

# Where a head sits on a body, in face heights. A face's centre is usually this far below the top of the body's box.
_HEAD_DEPTH = 0.8
_MIN_HEAD_DEPTH = -0.2
_MAX_HEAD_DEPTH = 2
_MAX_HEAD_DEPTH_SHARE = 0.3  # of the body's height, where that is more
_MIN_BODY_HEIGHT = 0.8
_MAX_BODY_HEIGHT = 15
_MAX_HEAD_COST = 2.1  # any place where a head can be costs less


def match_bodies(
    tracks: Sequence[Track],
    bodies: ScoredBoxes,
    colors: Floats,
    motions: Sequence[Motion],
    t: float,
    frame_s: float,
    config: TrackerConfig,
) -> Matches:
    """By motion and colour, or by lying under a tracked face. A still face takes no body that moves, or ever has."""
    if not tracks or not len(bodies.boxes):
        return {}
    with_body = {row: track for row, track in enumerate(tracks) if track.body}
    if len(with_body) == len(tracks):
        costs = _body_costs(tracks, bodies.boxes, colors, t, config)
    else:
        costs = np.full((len(tracks), len(bodies.boxes)), np.inf)
        if with_body:
            costs[list(with_body)] = _body_costs(list(with_body.values()), bodies.boxes, colors, t, config)

    is_still = np.array([motion.is_still for motion in motions])
    _keep_scenery_apart(costs, with_body, bodies.boxes, is_still, config)

    heads = {row: track.face.box_at(t) for row, track in enumerate(tracks) if track.face}
    if heads:
        rows = list(heads)
        by_head = config.head_match_cost + _head_costs(bodies.boxes, np.array(list(heads.values()))).T
        still_faces = [tracks[row].face_is_still for row in rows]
        if any(still_faces):
            by_head[np.outer(still_faces, ~is_still | _are_taken(bodies.boxes, tracks, config))] = np.inf
        missed = np.array([config.body_by_head_cost_per_s * (t - tracks[row].last_seen) for row in rows])
        costs[rows] = np.minimum(costs[rows], by_head + missed[:, None])

    weak = bodies.scores < config.confident_score
    if np.count_nonzero(weak):
        unconfident = np.array([t - track.last_confident for track in tracks])
        costs[:, weak] += (config.weak_box_cost + config.weak_box_cost_per_s * unconfident)[:, None]
    for row, track in enumerate(tracks):
        if track.state is TrackState.TENTATIVE:
            costs[row] += config.tentative_cost
    return _assign(tracks, costs, config.max_body_cost + config.max_body_cost_per_s * min(frame_s, config.hidden_s))


def match_faces(
    tracks: Sequence[Track],
    faces: Floats,
    motions: Sequence[Motion],
    still_bodies: Container[Track],
    t: float,
    config: TrackerConfig,
) -> Matches:
    """By motion, or by sitting on a tracked body. A still face may be a poster's, and is lent to nobody who moves."""
    if not tracks or not len(faces):
        return {}
    costs = np.full((len(tracks), len(faces)), np.inf)
    filters = {row: track.face for row, track in enumerate(tracks) if track.face}
    if filters:
        costs[list(filters)] = negative_log_likelihood(list(filters.values()), faces, t, config)

    bodies = {row: track.body.box_at(t) for row, track in enumerate(tracks) if track.body}
    if bodies:
        rows = list(bodies)
        by_head = config.head_match_cost + _head_costs(np.array(list(bodies.values())), faces)
        missed = np.array([config.face_by_head_cost_per_s * (t - tracks[row].last_seen) for row in rows])
        costs[rows] = np.minimum(costs[rows], by_head + missed[:, None])

    may_be_scenery = np.array([motion.may_be_scenery for motion in motions])
    if may_be_scenery.any():
        for row, track in enumerate(tracks):
            if track in still_bodies and not track.stillness.has_moved:
                continue
            was_there = _iou(track.last_face, faces) >= config.same_place_iou
            costs[row, may_be_scenery & ~was_there] = np.inf
    return _assign(tracks, costs, config.max_face_cost)


def faces_of_bodies(bodies: Floats, faces: Floats) -> dict[int, int]:
    """Within one picture: by a body's index, that of the face on it."""
    if not len(bodies) or not len(faces):
        return {}
    return _assign(range(len(bodies)), _head_costs(bodies, faces), _MAX_HEAD_COST)


def sits_on_a_body(face: Floats, tracks: Sequence[Track], t: float) -> bool:
    """Whether a face is where some track's head could be."""
    bodies = [track.body.box_at(t) for track in tracks if track.body]
    return bool(bodies) and bool(np.isfinite(_head_costs(np.array(bodies), face[None])).any())


def awaits_its_face(body: Floats, tracks: Sequence[Track], changed_faces: Sequence[Box], t: float) -> bool:
    """Whether a new body lies under a tracked face that has been still, and so has to wait to be joined with it.

    A resting face is taken for a poster's and holds up nobody, unless it has changed in this frame too.
    """
    faces = [
        track.face.box_at(t)
        for track in tracks
        if track.face and track.face_is_still and not track.body
        if not track.stillness.is_resting or any(map(track.face.last_box.touches, changed_faces))
    ]
    return bool(faces) and bool(np.isfinite(_head_costs(body[None], np.array(faces))).any())


def reassociate(newcomer: Track, tracks: Sequence[Track], config: TrackerConfig) -> Track | None:
    """The confirmed track that a new one continues, if any: it was not confidently seen since the new one began."""
    candidates = [
        track
        for track in tracks
        if track.state is not TrackState.TENTATIVE and track.body and track.last_confident < newcomer.start
    ]
    if not candidates or newcomer.body is None or newcomer.colors is None:
        return None
    t = newcomer.last_seen
    box = np.array([newcomer.body.box_at(t)], np.float32)
    costs = _body_costs(candidates, box, newcomer.colors[None], t, config).ravel()
    position = Point(newcomer.body.x, newcomer.body.y)
    for row, track in enumerate(candidates):
        assert track.colors is not None
        # After so long the motion says little, so the clothes have to agree.
        is_long_lost = t - track.last_seen > config.max_lost_s
        is_unlike = np.square(newcomer.colors - track.colors).mean() > config.newcomer_color_levels**2
        if (is_long_lost and is_unlike) or not track.could_reach(position, t):
            costs[row] = np.inf
    is_still = np.array([newcomer.stillness.is_still])
    _keep_scenery_apart(costs[:, None], dict(enumerate(candidates)), box, is_still, config)
    return candidates[costs.argmin()] if costs.min() < config.max_reassociation_cost else None


def _keep_scenery_apart(
    costs: Doubles, tracks: dict[int, Track], boxes: Floats, is_still: NDArray[np.bool_], config: TrackerConfig
) -> None:
    """Changes the `costs`, so that a walker's track stays on no mannequin, and a mannequin's leaves with no walker."""
    still = {column: Box(*boxes[column].tolist()) for column, flag in enumerate(is_still.tolist()) if flag}
    for row, track in tracks.items():
        is_resting = track.stillness.is_resting
        if not (still or is_resting):
            continue
        place = track.kalman.last_box
        if is_resting:
            costs[row, ~is_still] += config.resting_cost
            costs[row, ~is_still & (_iou(place, boxes) < config.same_place_iou)] = np.inf
        for column, box in still.items():
            if not _is_same_body(place, box, config):
                costs[row, column] = np.inf


def _are_taken(boxes: Floats, tracks: Sequence[Track], config: TrackerConfig) -> NDArray[np.bool_]:
    """Which bodies are where someone who has moved was last seen."""
    places = [track.body.last_box for track in tracks if track.body and track.stillness.has_moved]
    found = [Box(*corners) for corners in boxes.tolist()]
    return np.array([any(_is_same_body(place, box, config) for place in places) for box in found])


def _is_same_body(first: Box, second: Box, config: TrackerConfig) -> bool:
    return first.overlap(second) >= config.still_body_share * min(first.area, second.area)


def _iou(box: Box | None, boxes: Floats) -> Floats:
    return ious(np.array([box], np.float32), boxes).ravel() if box else np.zeros(len(boxes), np.float32)


def _body_costs(tracks: Sequence[Track], boxes: Floats, colors: Floats, t: float, config: TrackerConfig) -> Doubles:
    known_colors = np.array([track.colors for track in tracks])
    _, channels = colors.shape
    color_errors = np.square(known_colors[:, None] - colors).sum(2) / channels / config.color_std_levels**2
    motion_costs = negative_log_likelihood([track.kalman for track in tracks], boxes, t, config)
    return np.asarray(motion_costs + config.color_cost * np.log1p(color_errors))


def _head_costs(bodies: NDArray[Any], faces: NDArray[Any]) -> Doubles:
    """Per body and face: 0 where the head should be, and infinite where it cannot be."""
    body_sizes = sizes(bodies)[:, None]
    face_heights = heights(faces)
    top_left = bodies[:, None, :2]
    offsets = centers(faces) - top_left

    off_center = np.abs(offsets[..., X] / body_sizes[..., X] - 0.5)
    depth = offsets[..., Y] / face_heights
    body_height = body_sizes[..., Y] / face_heights
    fits = (off_center < 0.5) & (body_height > _MIN_BODY_HEIGHT) & (body_height < _MAX_BODY_HEIGHT)
    fits &= (depth > _MIN_HEAD_DEPTH) & (depth < np.maximum(_MAX_HEAD_DEPTH, _MAX_HEAD_DEPTH_SHARE * body_height))
    # Each term runs from 0 to 1.
    return np.where(fits, 4 * off_center**2 + 0.5 * np.minimum(np.abs(depth - _HEAD_DEPTH), 2), np.inf)


def _assign(rows: Sequence[Row], costs: Doubles, max_cost: float) -> dict[Row, int]:
    finite_costs = np.minimum(costs, 2 * max_cost)
    _, columns, _ = lap.lapjv(finite_costs, extend_cost=True, cost_limit=max_cost)
    return {row: column for row, column in zip(rows, columns.tolist(), strict=True) if column >= 0}
