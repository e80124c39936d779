"""Real person crops, with model-labelled age groups."""

import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeage.arrays import Floats, Pixels
from edgeage.boxes import heights, widths
from edgeage.errors import InputError
from edgeage.media.picture import Picture
from edgeage.people.body import GROUPS, body_crops, crop_heights
from export.detector.scenes import corners, read_index
from export.face.data import decode
from export.tables import number, parse_rows, read_columns

ARCHIVE = "people/bodies.zip"
STORED_HEIGHT = 160
# Never trained on, so that calibration sees how the net does on cameras and photos that are new to it.
UNSEEN_SOURCES = ("mall", "llvip", "llvip_ir", "llvip_visible", "voc2012")
_TABLE = "labels.csv"
_COLUMNS = ("file", "source", "split", "box_height", "child", "teenager", "adult", "senior", "face_age")
_PHOTO_ARCHIVES = ("people/everyday.zip", "people/cctv.zip")
_MIN_BOX_SCORE = 0.9
_MIN_BOX_HEIGHT = 80  # the teacher cannot judge anyone smaller
_MIN_BOX_ASPECT = 0.8
_SHARPENING = 1.5  # zero-shot labels leave even a plain adult a tenth of a child
# Factors on a label's odds. A crop's face is at times a neighbour's, so it does not decide alone.
_STREET_SOURCES = ("shanghaitech-b", "mall", "llvip_ir", "llvip_visible")
_STREET_CHILD_ODDS = 0.4
_CHILD_ODDS_BY_FACE = {7: 3, 13: 1, 22: 0.3}
_SENIOR_ODDS_BY_FACE = {35: 0.4, 55: 1, 68: 2.5}


class Photo(NamedTuple):
    image: Pixels
    source: str
    boxes: Floats  # of the people whom the labeller is sure of


class BodyCrop(NamedTuple):
    image: Pixels  # packed RGB, framed as `body_crops` does it
    source: str
    box_height: float  # in the crop's pixels
    groups: Floats  # the probability of each of GROUPS
    face_age: float | None = None


def read_bodies(data: Path, split: str) -> list[BodyCrop]:
    path = data / ARCHIVE

    def parse(cells: dict[str, str]) -> BodyCrop | None:
        if cells["split"] != split:
            return None
        child, teenager, adult, senior = (
            number(cells[name], name) for name in ("child", "teenager", "adult", "senior")
        )
        return BodyCrop(
            image=decode(archive.read(cells["file"])),
            source=cells["source"],
            box_height=number(cells["box_height"], "box height"),
            groups=np.array([child, teenager + adult, senior], np.float32),
            face_age=number(cells["face_age"], "face age") if cells["face_age"] else None,
        )

    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as scratch:
            rows = read_columns(Path(archive.extract(_TABLE, scratch)), _COLUMNS)
            return [body for body in parse_rows(path, rows, parse) if body]
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read ({error}); expected a zip of person crops and {_TABLE}.") from error


def familiar(bodies: list[BodyCrop]) -> list[BodyCrop]:
    return [body for body in bodies if body.source not in UNSEEN_SOURCES]


def unseen(bodies: list[BodyCrop]) -> list[BodyCrop]:
    return [body for body in bodies if body.source in UNSEEN_SOURCES]


def training_photos(data: Path) -> Iterator[Photo]:
    """Those of the person detector. A photo is in the same split there as its crops are here."""
    for name in _PHOTO_ARCHIVES:
        with zipfile.ZipFile(data / name) as archive:
            for entry, notes in read_index(archive):
                if entry["split"] == "train" and entry["source"] not in UNSEEN_SOURCES:
                    boxes = corners([note for note in notes if note["score"] >= _MIN_BOX_SCORE])
                    yield Photo(decode(archive.read(entry["file_name"])), entry["source"], boxes)


def stored_crops(image: Pixels, boxes: Floats) -> list[tuple[Pixels, float]]:
    """Crops like the archive's, each with its box's height in it."""
    crops = body_crops(Picture(image, bgr=False), boxes, STORED_HEIGHT).transpose(0, 2, 3, 1)
    box_heights = STORED_HEIGHT * heights(boxes) / crop_heights(boxes)
    return list(zip(np.ascontiguousarray(crops), box_heights.tolist(), strict=True))


def unlabelled_bodies(data: Path) -> list[BodyCrop]:
    """Unlike the archive's people, many of these sit, or show only their upper half."""
    unknown = np.full(len(GROUPS), np.nan, np.float32)
    bodies = []
    for image, source, boxes in training_photos(data):
        usable = heights(boxes) >= np.maximum(_MIN_BOX_HEIGHT, _MIN_BOX_ASPECT * widths(boxes))
        if usable.any():
            bodies += [BodyCrop(crop, source, height, unknown) for crop, height in stored_crops(image, boxes[usable])]
    return bodies


def corrected_groups(body: BodyCrop) -> Floats:
    """The labeller is too unsure, and takes adults on street cameras for children. A readable face knows better."""
    child_odds = _STREET_CHILD_ODDS if body.source in _STREET_SOURCES else 1.0
    senior_odds = 1.0
    if body.face_age is not None:
        child_odds *= float(np.interp(body.face_age, list(_CHILD_ODDS_BY_FACE), list(_CHILD_ODDS_BY_FACE.values())))
        senior_odds = float(np.interp(body.face_age, list(_SENIOR_ODDS_BY_FACE), list(_SENIOR_ODDS_BY_FACE.values())))
    groups = body.groups**_SHARPENING * np.array([child_odds, 1, senior_odds], np.float32)
    return np.asarray(groups / groups.sum())
