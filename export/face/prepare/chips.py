"""Cuts the labelled face out of each photo, and adds the results to a data folder."""

import csv
import hashlib
import logging
import re
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from tqdm import tqdm

from edgeage import Estimator, Face
from edgeage.boxes import Box
from edgeage.errors import InputError
from edgeage.escaping import as_text
from edgeage.face.geometry import align_matrices
from edgeage.media.picture import load_picture
from export.crops import cut, into_crop, perturb
from export.face.data import FACE_COLUMNS, LABELS, POINTS, read_rows
from export.face.prepare.layouts import Label
from export.labels import GENDERS, NO_AGE, UNKNOWN, assign_splits

log = logging.getLogger(__name__)
_TEMPLATE_SIDE = 160
SIDE = 192  # the margin lets training shift and turn a crop
_DOMINANT = 1.5  # the labelled face is this many times as wide as any other


def _width(face: Face) -> float:
    return Box(*face.box).width


def _chip(estimator: Estimator, photo: Path, centred: bool) -> tuple[bytes, dict[str, object]]:
    """`centred` photos are a publisher's crops, so the face in the middle is the labelled one."""
    picture = load_picture(photo).pixels
    faces = estimator.estimate(picture, color="rgb") or estimator.estimate_crops([picture], color="rgb")
    if centred:
        middle = np.array(picture.shape[1::-1]) / 2
        faces = [min(faces, key=lambda face: float(np.linalg.norm(np.mean(face.landmarks, 0) - middle)))]
    face, *smaller = faces
    if smaller and _width(face) < _DOMINANT * _width(smaller[0]):
        raise InputError(f"{len(faces)} faces, and no telling whose age is meant")
    if face.score < 0.5 or face.problem in ("small", "cut off", "turned"):
        raise InputError("no face" if face.score < 0.5 else face.problem)
    landmarks = np.array(face.landmarks, np.float32)
    matrix = perturb(align_matrices(landmarks[None], SIDE)[0], SIDE, angle=0, zoom=SIDE / _TEMPLATE_SIDE, mirror=False)
    _, encoded = cv2.imencode(".webp", cut(picture, matrix, SIDE)[..., ::-1], [cv2.IMWRITE_WEBP_QUALITY, 92])
    points = into_crop(landmarks, matrix).astype(float).ravel().round(1).tolist()
    return encoded.tobytes(), {**dict(zip(POINTS, points, strict=True)), "face_width": round(_width(face))}


def _label_cells(label: Label) -> dict[str, object]:
    cells: dict[str, object] = {
        "gender": "" if label.gender == UNKNOWN else GENDERS[label.gender],
        "race_class": "" if label.race == UNKNOWN else label.race,
    }
    if label.youngest == label.oldest:
        cells["age"] = label.youngest
    elif (label.youngest, label.oldest) != NO_AGE:
        cells.update(age_min=label.youngest, age_max=label.oldest)
    return cells


def _write(path: Path, columns: Iterable[str], rows: Iterable[Mapping[str, object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(columns))
        writer.writeheader()
        writer.writerows(rows)


def _check_one_split_each(labels: list[Label], earlier: dict[str, str], layout: str) -> None:
    """`earlier` holds the split of each person who is in the data folder already."""
    splits = dict(earlier)
    for label in labels:
        if not label.person or not label.split:
            continue
        split = splits.setdefault(_person(layout, label.person), label.split)
        if split != label.split:
            raise InputError(
                f"The person {label.person!r} is in both {split} and {label.split}; expected one side only."
            )


def add_source(labels: list[Label], folder: Path, source: str, layout: str) -> dict[str, int]:
    """Returns how many faces went to each split, and how many photos were skipped."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", source):
        raise InputError(f"The source is {source!r}; expected letters, digits, - and _. Name it with --source.")
    kept = [row.cells for row in read_rows(folder, keep_others=True)] if (folder / LABELS).exists() else []
    if source in {row["source"] for row in kept} or (kept and (folder / f"{source}.zip").exists()):
        raise InputError(f"{folder} already has the source {source!r}. Give these photos another --source.")
    earlier = {row["person"]: row["split"] for row in kept}
    _check_one_split_each(labels, earlier, layout)
    if layout == "table" and not any(label.person for label in labels):
        log.warning('No "person" column: each photo is taken to show someone else, and may go to any split.')

    folder.mkdir(parents=True, exist_ok=True)
    estimator = Estimator()
    rows: list[dict[str, object]] = []
    skipped: list[dict[str, object]] = []
    people = []
    given_splits = []
    seen = {PurePosixPath(row["file"]).name for row in kept}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        staged = Path(scratch)
        with zipfile.ZipFile(staged / f"{source}.zip", "w") as archive:
            for label in tqdm(labels, unit=" photos", disable=None):
                try:
                    chip, cells = _chip(estimator, label.photo, centred=layout not in ("table", "lap"))
                    name = f"{_digest(chip)}.webp"
                    if name in seen:  # it could land on both sides of a split
                        raise InputError("a copy of an earlier photo")
                except InputError as error:
                    skipped.append({"photo": as_text(str(label.photo)), "reason": as_text(str(error))})
                    continue
                seen.add(name)
                archive.writestr(f"{source}/{name}", chip)
                people.append(_person(layout, label.person or name))
                given_splits.append(label.split)
                rows.append({"file": f"{source}/{name}", "source": source, **cells, **_label_cells(label)})
        if not rows:
            cause = " The first: {photo}: {reason}.".format(**skipped[0]) if skipped else ""
            raise InputError(f"None of the {len(labels)} labelled photos has a usable face.{cause}")
        assigned = assign_splits(people, given_splits)
        splits = [earlier.get(person, split) for person, split in zip(people, assigned, strict=True)]
        for row, person, split in zip(rows, people, splits, strict=True):
            row.update(person=person, split=split)
        _write(staged / f"{source}-skipped.csv", ("photo", "reason"), skipped)
        _write(staged / LABELS, dict.fromkeys([*FACE_COLUMNS, *(kept[0] if kept else ())]), [*kept, *rows])
        for name in (f"{source}.zip", f"{source}-skipped.csv", LABELS):
            (staged / name).replace(folder / name)
    return {**{split: splits.count(split) for split in ("train", "val", "test")}, "skipped": len(skipped)}


def _person(layout: str, name: str) -> str:
    """No name is stored. Each publisher numbers its own people."""
    return "p" + _digest(f"{layout}/{name}".encode(errors="replace"))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
