"""Tells a poster or a mannequin from a person, by whether its pixels ever change.

Each detection is compared with the same place a second or two ago. Whatever is unchanged is kept as a template, so
that it is known again after someone has stood in front of it. Templates stay in memory, as 16x16 grey patches.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgeage.arrays import Floats, Pixels
from edgeage.boxes import NO_BOXES, Motion, Motions, areas, ious, overlaps, widths
from edgeage.detection.patches import Blocks, Comparison, compare, covered_blocks, patches
from edgeage.media.picture import Picture

_SAMPLES_A_SIDE = 8  # of the pixels that stand for the whole picture
_SIDE_INSETS = np.array([1, 0, -1, 0], np.float32)


@dataclass(frozen=True)
class StillnessConfig:
    """The thresholds of telling what moves from what does not. A patch has 16 blocks."""

    snapshot_s: float = 1.0
    """Detections are compared with a frame that is once to twice this old."""
    repeat_s: float = 0.5
    """While the detector sees no change, its detections are classified only this often."""
    fixed_after_s: float = 10.0
    """What has looked the same for this long is `FIXED`."""
    min_blocks: int = 4
    """With fewer blocks that show anything, stillness cannot be told."""
    moved_body_blocks: int = 2
    """A body has moved when this many of its blocks have changed, apart from those behind others."""
    moved_face_share: float = 0.35
    """A face has moved when more than this share of its blocks has changed."""
    partly_moved_face_share: float = 0.8
    """Up to this share, it may be a known one with something in front of it."""
    body_inset_share: float = 0.15
    """So much of a body's box, at each side, is mostly background."""
    same_place_iou: float = 0.5
    hidden_face_share: float = 0.25
    """A face may have been hidden by a body that covered this share of it."""
    max_templates: int = 64
    """Of bodies, and of faces. The one that has gone unseen for longest is forgotten."""
    scene_change_levels: int = 25
    """When most of the picture changes by this much at once, the lights or the camera did it."""
    scene_change_interval_s: float = 3.0
    """A picture that does so more often is from a camera that moves."""


class _Snapshot(NamedTuple):
    t: float
    picture: Picture
    bodies: Floats
    faces: Floats


class _Template(NamedTuple):
    box: Floats  # as detected
    window: Floats  # the part of it that the patch shows
    patch: Floats
    since: float


class _Templates:
    """The places at which bodies, or else faces, have kept still."""

    def __init__(self, config: StillnessConfig) -> None:
        self._config = config
        self._templates: list[_Template] = []
        self._seen_at: list[float] = []
        self._boxes = NO_BOXES.boxes

    def add(self, template: _Template, t: float) -> None:
        if len(self._templates) >= self._config.max_templates:
            stalest = int(np.argmin(self._seen_at))
            del self._templates[stalest]
            del self._seen_at[stalest]
        self._templates.append(template)
        self._seen_at.append(t)
        self._boxes = np.array([template.box for template in self._templates])

    def near(self, boxes: Floats) -> list[tuple[int, int]]:
        """Pairs of a box's index and that of a template in its place. Newer templates come first."""
        if not self._templates:
            return []
        rows, columns = np.nonzero(ious(boxes, self._boxes) >= self._config.same_place_iou)
        return list(zip(rows.tolist(), columns.tolist(), strict=True))[::-1]

    def __getitem__(self, index: int) -> _Template:
        return self._templates[index]

    def recognize(self, index: int, t: float) -> Motion:
        self._seen_at[index] = t
        return Motion.FIXED if t - self._templates[index].since >= self._config.fixed_after_s else Motion.STILL


class StillnessClassifier:
    """One per stream."""

    def __init__(self, config: StillnessConfig) -> None:
        self._config = config
        self._body_templates = _Templates(config)
        self._face_templates = _Templates(config)
        self._snapshots: list[_Snapshot] = []  # the older first
        self._samples: Pixels | None = None  # of the frame before
        self._scene_changed_at = -math.inf
        self._faces_before = NO_BOXES.boxes
        self._motions = Motions((), ())
        self._classified_at = -math.inf
        self._has_changed = True  # since the latest snapshot

    def classify(self, picture: Picture, bodies: Floats, faces: Floats, t: float, *, repeated: bool = False) -> Motions:
        """Says which of a frame's detections have moved. Call it for every frame. `repeated` is the detector's."""
        if repeated and t - self._classified_at < self._config.repeat_s:
            return self._motions._replace(repeated=True)
        self._has_changed |= not repeated
        self._keep_snapshot(picture, bodies, faces, t)
        self._motions = Motions(
            self._classify_bodies(picture, bodies, t) if len(bodies) else (),
            self._classify_faces(picture, faces, t) if len(faces) else (),
        )
        self._classified_at = t
        self._faces_before = faces
        return self._motions

    def _keep_snapshot(self, picture: Picture, bodies: Floats, faces: Floats, t: float) -> None:
        if self._snapshots and self._snapshots[0].picture.pixels.shape != picture.pixels.shape:
            self._body_templates = _Templates(self._config)
            self._face_templates = _Templates(self._config)
            self._snapshots = []
            self._samples = None
        if self._is_scene_change(picture.pixels, t):
            self._snapshots = []
        if self._snapshots and t - self._snapshots[-1].t < self._config.snapshot_s:
            return
        if self._has_changed or not self._snapshots:
            snapshot = _Snapshot(t, Picture(picture.pixels.copy(), picture.bgr), bodies, faces)
        else:  # copying is much of the work on an empty scene
            snapshot = self._snapshots[-1]._replace(t=t)
        self._snapshots = [*self._snapshots[-1:], snapshot]
        self._has_changed = False

    def _is_scene_change(self, pixels: Pixels, t: float) -> bool:
        height, width, _ = pixels.shape
        before = self._samples
        self._samples = pixels[:: height // _SAMPLES_A_SIDE + 1, :: width // _SAMPLES_A_SIDE + 1, 1].astype(np.int16)
        if before is None:
            return False
        changed = np.count_nonzero(np.abs(self._samples - before) > self._config.scene_change_levels)
        if changed <= before.size / 2:
            return False
        is_rare = t - self._scene_changed_at > self._config.scene_change_interval_s
        self._scene_changed_at = t
        return is_rare

    def _classify_bodies(self, picture: Picture, bodies: Floats, t: float) -> list[Motion]:
        config = self._config
        earlier = self._snapshots[0]
        windows = bodies + widths(bodies)[:, None] * (config.body_inset_share * _SIDE_INSETS)
        others = ~np.eye(len(bodies), dtype=bool)
        motions: dict[int, Motion] = {}

        pairs = self._body_templates.near(bodies)
        if pairs:
            template_windows, comparison = _compare_templates(
                picture, [self._body_templates[index] for _, index in pairs]
            )
            hidden = covered_blocks(template_windows, bodies, others[[row for row, _ in pairs]])
            for (row, index), motion in zip(pairs, self._body_motions(comparison, hidden), strict=True):
                if motion is Motion.STILL:
                    motions[row] = self._body_templates.recognize(index, t)
        if len(motions) < len(bodies):
            now = patches(picture, windows)
            # A box that was in the same place was this body's own, and hid nothing of it.
            others_then = ious(bodies, earlier.bodies) < config.same_place_iou
            covers = np.concatenate([bodies, earlier.bodies])
            hidden = covered_blocks(windows, covers, np.concatenate([others, others_then], 1))
            comparison = compare(now, patches(earlier.picture, windows))
            for row, motion in enumerate(self._body_motions(comparison, hidden)):
                if row not in motions and motion is Motion.STILL and not hidden[row].any():
                    self._body_templates.add(_Template(bodies[row], windows[row], now[row], earlier.t), t)
                motions.setdefault(row, motion)
        return [motions[row] for row in range(len(bodies))]

    def _body_motions(self, comparison: Comparison, hidden: Blocks) -> list[Motion]:
        config = self._config
        motions = []
        textured_counts = comparison.textured.sum(1).tolist()
        visible_counts = (comparison.textured & ~hidden).sum(1).tolist()
        changed_counts = (comparison.changed & ~hidden).sum(1).tolist()
        for textured, visible, changed in zip(textured_counts, visible_counts, changed_counts, strict=True):
            # No picture of a person is blank, so there the detector is taken at its word.
            if changed >= config.moved_body_blocks or textured < config.min_blocks:
                motions.append(Motion.MOVED)
            else:
                motions.append(Motion.STILL if visible >= config.min_blocks else Motion.UNKNOWN)
        return motions

    def _classify_faces(self, picture: Picture, faces: Floats, t: float) -> list[Motion]:
        config = self._config
        earlier = self._snapshots[0]
        motions: dict[int, Motion] = {}
        partly_known = set()
        pairs = self._face_templates.near(faces)
        if pairs:
            _, comparison = _compare_templates(picture, [self._face_templates[index] for _, index in pairs])
            for (row, index), share in zip(pairs, _changed_shares(comparison), strict=True):
                if share <= config.moved_face_share:
                    motions[row] = self._face_templates.recognize(index, t)
                elif share <= config.partly_moved_face_share:
                    partly_known.add(row)
        if len(motions) < len(faces):
            now = patches(picture, faces)
            for row, share in enumerate(_changed_shares(compare(now, patches(earlier.picture, faces)))):
                if row in motions:
                    continue
                has_changed = share > config.moved_face_share
                is_new_place = all(row != known for known, _ in pairs)
                if has_changed and not (is_new_place and self._is_uncovered(faces[row : row + 1])):
                    motions[row] = Motion.PARTLY_MOVED if row in partly_known else Motion.MOVED
                else:
                    motions[row] = Motion.STILL
                    self._face_templates.add(
                        _Template(faces[row], faces[row], now[row], t if has_changed else earlier.t), t
                    )
        return [motions[row] for row in range(len(faces))]

    def _is_uncovered(self, face: Floats) -> bool:
        """Whether a face is first seen where someone just was. It may be a poster's, so it has yet to move."""
        earlier = self._snapshots[0]
        if overlaps(face, self._faces_before).any() or overlaps(face, earlier.faces).any():
            return False
        return bool((overlaps(face, earlier.bodies) > self._config.hidden_face_share * areas(face)).any())


def _changed_shares(comparison: Comparison) -> list[float]:
    shares: list[float] = (comparison.changed.sum(1) / np.maximum(comparison.textured.sum(1), 1)).tolist()
    return shares


def _compare_templates(picture: Picture, templates: list[_Template]) -> tuple[Floats, Comparison]:
    windows = np.array([template.window for template in templates])
    return windows, compare(np.array([template.patch for template in templates]), patches(picture, windows))
