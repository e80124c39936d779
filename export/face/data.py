"""Aligned faces with age labels: `labels.csv` beside zips of images."""

import zipfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edgeage.age import AGES
from edgeage.arrays import Floats, Pixels
from edgeage.errors import InputError
from export.degrade import pixels
from export.labels import age_range, gender_class, hash_fraction, race_class, split_name
from export.tables import Row, number, parse_rows, read_table

LABELS = "labels.csv"
POINTS = tuple(f"{axis}{point}" for point in range(1, 6) for axis in "xy")
FACE_COLUMNS = (
    "file",
    "source",
    "split",
    "person",
    "age",
    "age_min",
    "age_max",
    "gender",
    "race_class",
    "face_width",
    *POINTS,
)
# Their ages are estimates, or come from captions. Any other source is taken to hold true ages.
ESTIMATED_SOURCES = "utkface", "aaf", "fairface", "lap", "imdb-wiki"
# Where a label says only "70 or more", the very old are rare.
AGE_ODDS = np.exp(-(np.arange(AGES) - 70).clip(min=0) / 8)
REAL_MASKS = "real-masks"
_GATED_AGES = range(8, 25)
_HELD_TRUE = 0.3
_HELD_ESTIMATED = 0.1
_ENOUGH_EXACT = 0.2


def is_from(source: str, publishers: tuple[str, ...]) -> bool:
    """`prepare` starts the name of a published set's source with its layout."""
    return any(f"{source}-".startswith(f"{publisher}-") for publisher in publishers)


def decode(encoded: bytes) -> Pixels:
    return pixels(cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB))


_decode_once = lru_cache(maxsize=60_000)(decode)  # 7 GB at most


@dataclass(frozen=True)
class LabelledFace:
    name: str
    encoded: bytes
    landmarks: Floats
    source: str
    youngest: int  # both ends included; equal for an exact age; 0 to 100 for a missing one
    oldest: int
    gender: int
    race: int
    person: str
    width: float | None  # in the photo that it was cut from
    drawn: bool = False  # its exact age was drawn from its range

    @property
    def image(self) -> Pixels:
        """RGB."""
        return _decode_once(self.encoded)

    @property
    def exact(self) -> bool:
        return self.youngest == self.oldest

    @property
    def labelled(self) -> bool:
        return self.oldest - self.youngest < AGES - 1

    @property
    def masked(self) -> bool:
        return self.source == REAL_MASKS

    @property
    def true_age(self) -> bool:
        return self.exact and not is_from(self.source, ESTIMATED_SOURCES)


def read_rows(folder: Path, *, keep_others: bool = False) -> list[Row]:
    columns = dict.fromkeys(FACE_COLUMNS, ())
    required = [[name] for name in ("file", "source", "split", *POINTS)] + [["age", "age_min", "age_max"]]
    return read_table(folder / LABELS, columns, required, keep_others=keep_others)


def read_faces(
    folder: Path, split: str, *, exact_only: bool = False, sources: tuple[str, ...] = ()
) -> list[LabelledFace]:
    if not (folder / LABELS).exists():
        raise InputError(f"{folder / LABELS} does not exist. Make a data folder with `python -m export prepare faces`.")
    rows = read_rows(folder)

    def parse(cells: dict[str, str]) -> LabelledFace | None:
        if split_name(cells["split"]) != split or (sources and cells["source"] not in sources):
            return None
        youngest, oldest = age_range(cells)
        if exact_only and youngest != oldest:
            return None
        if cells["file"] not in holders:
            raise ValueError(f"{cells['file']!r} is in no zip in {folder}")
        return LabelledFace(
            name=cells["file"],
            encoded=holders[cells["file"]].read(cells["file"]),
            landmarks=np.array([number(cells[name], name) for name in POINTS], np.float32).reshape(5, 2),
            source=cells["source"],
            youngest=youngest,
            oldest=oldest,
            gender=gender_class(cells["gender"]),
            race=race_class(cells["race_class"]),
            person=cells["person"] or cells["file"],
            width=number(cells["face_width"], "face width") if cells["face_width"] else None,
        )

    with ExitStack() as opened:
        try:
            archives = [opened.enter_context(zipfile.ZipFile(path)) for path in sorted(folder.glob("*.zip"))]
            holders = {name: archive for archive in archives for name in archive.namelist()}
            return list(filter(None, parse_rows(folder / LABELS, rows, parse)))
        except zipfile.BadZipFile as error:
            raise InputError(f"A zip in {folder} is damaged ({error}). Copy or prepare it again.") from error


def hold_out(faces: list[LabelledFace]) -> tuple[list[LabelledFace], list[LabelledFace]]:
    """The faces to train on, and those of young people who are kept back to set the gate's thresholds."""
    shares: dict[str, float] = defaultdict(float)
    for face in faces:
        if face.exact and face.youngest in _GATED_AGES:
            shares[face.person] = max(shares[face.person], _HELD_TRUE if face.true_age else _HELD_ESTIMATED)
    held = {person for person, share in shares.items() if hash_fraction(f"hold out {person}") < share}
    return [face for face in faces if face.person not in held], [face for face in faces if face.person in held]


def label_mass(faces: list[LabelledFace]) -> NDArray[np.float64]:
    """(N, 101): each label spread over its ages."""
    youngest = np.array([face.youngest for face in faces])[:, None]
    oldest = np.array([face.oldest for face in faces])[:, None]
    ages = np.arange(AGES)
    mass = np.where((ages >= youngest) & (ages <= oldest), AGE_ODDS, 0)
    return np.asarray(mass / mass.sum(1, keepdims=True))


def mostly_ranges(faces: list[LabelledFace]) -> bool:
    """Whether exact ages are too few to learn from, or to measure on, by themselves."""
    return sum(face.exact for face in faces) < _ENOUGH_EXACT * sum(face.labelled for face in faces)


def with_exact_ages(faces: list[LabelledFace]) -> list[LabelledFace]:
    """The faces to measure on. Where nearly all labels are ranges, each gets an age drawn from its range, which
    overstates errors and so errs toward wide intervals."""
    if not mostly_ranges(faces):
        return [face for face in faces if face.exact]
    faces = [face for face in faces if face.labelled]
    draws = np.array([hash_fraction(face.name) for face in faces])
    ages = (label_mass(faces).cumsum(1)[:, :-1] < draws[:, None]).sum(1).tolist()
    return [
        replace(face, youngest=age, oldest=age, drawn=not face.exact) for face, age in zip(faces, ages, strict=True)
    ]
