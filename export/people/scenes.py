"""Photos with person boxes, and people cut out of them."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from edgeage.arrays import Floats, Pixels
from edgeage.boxes import areas, ious, overlaps
from edgeage.errors import InputError
from export.degrade import pixels
from export.detector.scenes import Scene, corners, photos, read_index, toppled
from export.face.data import decode
from export.people.labelling import LABELS, SURE_SCORE
from export.people.sites import SITES

_TWINNED_SOURCE = "llvip"
_BODY_FROM_FACE = np.array([-1.3, -0.3, 1.3, 6.5], np.float32)  # added to a face's box, in its sides
_BODY_FROM_HEAD = np.array([-0.25, -0.1, 0.25, 0.95], np.float32)  # around a head's point, in body heights


class Outlined(NamedTuple):
    image: Pixels
    mask: Pixels  # of one person, as 0 and 255


class ModelLabels(NamedTuple):
    sure: Floats
    unsure: Floats


def person_scene(image: Pixels, boxes: Floats, unlabelled: Floats) -> Scene:
    return Scene(image, boxes, np.full((len(boxes), 5, 2), np.nan, np.float32), unlabelled)


def _model_labels(rows: list[list[float]], image: Pixels) -> ModelLabels:
    """From rows of x1, y1, x2, y2, score, without repeats."""
    boxes, scores = np.hsplit(np.array(rows, np.float32).reshape(-1, 5), [4])
    order = np.argsort(-scores.ravel())
    height, width = image.shape[:2]
    boxes = boxes[order].clip(0, np.array([width, height, width, height], np.float32))
    sure = scores.ravel()[order] > SURE_SCORE
    repeated = np.tril(ious(boxes, boxes), -1).max(1, initial=0) > 0.6
    return ModelLabels(boxes[sure & ~repeated], boxes[~sure & ~repeated])


def _crowd_scene(image: Pixels, faces: Floats, rows: list[list[float]]) -> Scene:
    """Below a face that the labeller gave no body, nothing is known."""
    sure, unsure = _model_labels(rows, image)
    left, top, right, bottom = sure.T
    upper_bodies = np.column_stack([left, top, right, top + 0.6 * (bottom - top)])
    face_areas = areas(faces)[:, None]
    held = (overlaps(faces, upper_bodies) > 0.7 * face_areas) & (areas(sure) < 90 * face_areas)
    missed = faces[~held.any(1)]
    bodies = missed + _BODY_FROM_FACE * np.tile(missed[:, 2:] - missed[:, :2], 2)
    return person_scene(image, sure, np.concatenate([unsure, bodies]))


def missed_bodies(heads: Floats, boxes: Floats) -> Floats:
    """The space under each head point (N, 2) that no box holds. It is as tall as the boxes at its level."""
    left, top, right, bottom = boxes.T
    heights = bottom - top
    expected_heads = np.column_stack([(left + right) / 2, top + 0.1 * heights])
    distances = np.linalg.norm(expected_heads[:, None] - heads, axis=2)
    # A box holds one head, though in a crowd it covers several.
    held = distances.argmin(1)[distances.min(1) < 0.25 * heights]
    missed = np.delete(heads, held, 0)
    nearest_levels = np.abs(missed[:, 1, None] - top).argsort(1)[:, :5]
    return np.asarray(np.tile(missed, 2) + _BODY_FROM_HEAD * np.median(heights[nearest_levels], 1)[:, None], np.float32)


def _moment(photo: dict[str, Any]) -> str:
    """The same for twins. Elsewhere than in LLVIP, unrelated photos can have one `original` name."""
    return str(photo["original"] if photo["source"] == _TWINNED_SOURCE else photo["id"])


def labelled_scenes(path: Path, split: str) -> list[Scene]:
    """From a zip whose photos name their split and whose boxes have scores. A thermal photo and its visible twin share
    their boxes."""
    if not path.exists():
        raise InputError(f"{path} does not exist; expected a zip of photos with scored person boxes, in COCO format.")
    scenes = []
    with zipfile.ZipFile(path) as archive:
        index = read_index(archive)
        rows = defaultdict(list)
        for photo, notes in index:
            for box, note in zip(corners(notes).tolist(), notes, strict=True):
                rows[_moment(photo)].append([*box, note["score"]])
        for photo, _ in index:
            if photo["split"] != split:
                continue
            image = decode(archive.read(photo["file_name"]))
            sure, unlabelled = _model_labels(rows[_moment(photo)], image)
            if photo.get("heads"):
                if not len(sure):
                    continue  # a crowd, with nothing to tell its scale
                unlabelled = np.concatenate([unlabelled, missed_bodies(np.array(photo["heads"], np.float32), sure)])
            scenes.append(person_scene(image, sure, unlabelled))
    return scenes


def site_scenes(data: Path, split: str) -> list[Scene]:
    """The frames of the user's own videos, if there are any."""
    return [scene for path in sorted((data / SITES).glob("*.zip")) for scene in labelled_scenes(path, split)]


def camera_scenes(data: Path, split: str) -> dict[str, list[Scene]]:
    """The photos of those zips in `people/` that the data folder has, by name."""
    paths = {name: data / f"people/{name}.zip" for name in ("everyday", "cctv")}
    return {name: labelled_scenes(path, split) for name, path in paths.items() if path.exists()}


class PeopleSet:
    """One split of the real pictures that the person nets learn from."""

    def __init__(self, data: Path, runs: Path, split: str) -> None:
        if not (runs / LABELS).exists():
            raise InputError(f"{runs / LABELS} does not exist. Run `python -m export prepare people` first.")
        self.split = split
        rows = json.loads((runs / LABELS).read_bytes())
        wider = zip(photos(data / "scenes/wider-faces.zip", split), rows[f"wider-faces {split}"], strict=True)
        self.crowds = [_crowd_scene(image, corners(faces), people) for (image, faces), people in wider]
        self.everyday: list[Scene] = []
        self.streets: list[Scene] = []
        self.posed: list[Outlined] = []  # standing and whole
        self.varied: list[Outlined] = []
        self._read_coco(data / "scenes/coco-people.zip", split)
        self._read_ccp(data / "scenes", split, rows[f"ccp-people {split}"])
        self.empty = empty_scenes(self.everyday)
        self.toppled = [turned for scene in self.crowds + self.everyday for turned in toppled(scene)]

    def _read_coco(self, path: Path, split: str) -> None:
        for image, notes in photos(path, split):
            people = [note for note in notes if not note["iscrowd"]]
            crowds = [note for note in notes if note["iscrowd"]]
            self.everyday.append(person_scene(image, corners(people), corners(crowds)))
            for person in people:
                _, _, width, height = person["bbox"]
                if height <= max(60, 1.3 * width):
                    continue
                outlines = [(np.reshape(ring, (-1, 2)) * 16 - 8).astype(np.int32) for ring in person["segmentation"]]
                mask = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), outlines, (255,), shift=4)
                self.varied.append(Outlined(image, pixels(mask)))

    def _read_ccp(self, scenes: Path, split: str, labels: list[list[list[float]]]) -> None:
        for (person, known), rows in zip(ccp_outlines(scenes, split), labels, strict=True):
            sure, unsure = _model_labels(rows, person.image)
            bystanders = sure[ious(sure, known).max(1) < 0.5]
            self.streets.append(person_scene(person.image, np.concatenate([known, bystanders]), unsure))
            self.posed.append(person)


def empty_scenes(scenes: list[Scene]) -> list[Scene]:
    """Those with nobody in them: first upright, then toppled."""
    empty = [scene for scene in scenes if not len(scene.boxes) and not len(scene.unlabelled)]
    return empty + [turned for scene in empty for turned in toppled(scene)]


def ccp_outlines(scenes: Path, split: str) -> Iterator[tuple[Outlined, Floats]]:
    """Each photo's one labelled person, with their box."""
    path = scenes / "ccp-people.zip"
    with zipfile.ZipFile(path) as archive:
        for image, notes in photos(path, split):
            encoded = np.frombuffer(archive.read(f"masks/{notes[0]['image_id']:04}.png"), np.uint8)
            mask = pixels(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE)) > 0
            yield Outlined(image, mask * np.uint8(255)), corners(notes)
