"""The labels of a user's table, and of data sets as their publishers lay them out."""

import logging
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat

from edgeage.age import AGES
from edgeage.errors import InputError
from edgeage.media.files import SUFFIXES
from export import labels
from export.face.prepare.photos import Photos, files_under
from export.labels import UNKNOWN
from export.tables import Row, number, parse_rows, read_table, readings

log = logging.getLogger(__name__)
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_FILE = {"file": ("file name", "image", "image name", "image path", "img", "photo", "picture", "path", "file path")}
_COLUMNS = _FILE | labels.COLUMNS | {"race_class": ("race", "ethnicity")}
_REQUIRED = [["file"], ["age", "age_min", "age_max"]]
_LAP_COLUMNS = "file", "age"
_IMDB_FACE_SCORE = 1.0
_IMDB_GENDERS = {1: 0, 0: 1}  # it numbers them the other way round


class Label(NamedTuple):
    photo: Path
    youngest: int
    oldest: int
    person: str = ""
    split: str = ""
    gender: int = UNKNOWN
    race: int = UNKNOWN


def table(photos: Photos, path: Path, split: str = "", cropped: str = "") -> list[Label]:
    """`cropped` is the suffix of the publisher's crop of a photo, which tells whose age is meant."""
    seen: dict[Path, Label] = {}

    def parse(cells: dict[str, str]) -> None:
        label = Label(
            photos.find(cells["file"] + cropped),
            *labels.age_range(cells),
            labels.person_key(cells["person"]),
            split or labels.split_name(cells["split"]),
            labels.gender_class(cells["gender"]),
            labels.race_class(cells["race_class"]),
        )
        if seen.setdefault(label.photo, label) != label:
            raise ValueError(f"{cells['file']!r} has other labels on an earlier line")

    parse_rows(path, read_table(path, _COLUMNS, _REQUIRED), parse)
    return list(seen.values())


def _files(photos: Photos, pattern: str, expected: str) -> list[Path]:
    found = files_under(photos.folder, (*TABLE_SUFFIXES, ".mat"))
    found = [path for path in found if re.fullmatch(pattern, path.name, re.IGNORECASE)]
    if not found:
        raise InputError(f"{photos.folder} holds no {expected}. Give the folder that the download unpacks to.")
    return found


def _split_in(path: Path, photos: Photos) -> str:
    name = str(path.relative_to(photos.folder)).lower()
    return next((split for split in ("test", "val", "train") if split in name), "")


def _only_table(photos: Photos) -> list[Label]:
    tables = files_under(photos.folder, TABLE_SUFFIXES)
    if len(tables) != 1:
        raise InputError(f"{photos.folder} holds {len(tables)} tables. Name the one with the ages in --labels.")
    return table(photos, tables[0])


def _morph(photos: Photos) -> list[Label]:
    """Copies hold other tables too, such as one of the eyes' positions. The labels' is known by its columns."""
    tables = _files(photos, r"morph.*\.csv", "morph_2008_nonCommercial.csv")
    return table(photos, next(filter(_has_label_columns, tables), tables[0]))


def _has_label_columns(path: Path) -> bool:
    try:
        read_table(path, _COLUMNS, _REQUIRED)
    except InputError:
        return False
    return True


def _appa_real(photos: Photos) -> list[Label]:
    tables = _files(photos, r"gt_avg_\w+\.csv", "gt_avg_train.csv")
    cropped = "_face.jpg" if any(path.name.endswith("_face.jpg") for path in photos.paths) else ""
    return [label for path in tables for label in table(photos, path, _split_in(path, photos), cropped)]


def _fairface(photos: Photos) -> list[Label]:
    """It has no test split, so its val serves as one."""
    tables = _files(photos, r"(fairface_label_(train|val)|(train|val)_labels)\.csv", "fairface_label_train.csv")
    return [label for path in tables for label in table(photos, path, "train" if "train" in path.name else "test")]


def _lap(photos: Photos) -> list[Label]:
    """Rows of file, mean apparent age and spread; the 2015 tables have no header."""
    found: list[Label] = []
    for path in _files(photos, r".*\.csv", "Train.csv or train_gt.csv"):
        for lines in readings(path):
            rows = [Row(line, dict(zip(_LAP_COLUMNS, map(str.strip, cells), strict=False))) for line, cells in lines]
            rows = [row for row in rows if "age" in row.cells and row.cells["file"].lower().endswith(SUFFIXES)]
            for photo, age in parse_rows(path, rows, lambda row: (photos.find(row["file"]), number(row["age"], "age"))):
                years = int(np.clip(round(age), 0, AGES - 1))
                found.append(Label(photo, years, years, split=_split_in(path, photos)))
    return found


def _named(photos: Photos, pattern: str, example: str) -> list[Label]:
    found = []
    for path in photos.paths:
        if not (match := re.match(pattern, path.name, re.IGNORECASE)):
            log.warning("Left out %r: expected a name like %s", str(path), example)
            continue
        parts = match.groupdict()
        age = min(int(match["age"]), AGES - 1)
        gender, race = (int(parts.get(name) or UNKNOWN) for name in ("gender", "race"))
        person = labels.person_key(parts.get("person", ""))
        found.append(Label(path, age, age, person, gender=gender, race=race))
    return found


def _fg_net(photos: Photos) -> list[Label]:
    return _named(photos, r"(?P<person>\d{3})A(?P<age>\d\d)", "001A02.JPG")


def _utkface(photos: Photos) -> list[Label]:
    """A few of its names lack the gender or the race."""
    return _named(photos, r"(?P<age>\d{1,3})_(?:(?P<gender>[01])_(?P<race>[0-4])_|\d?_?\d?_)", "25_0_1_2017.jpg")


def _imdb_wiki(photos: Photos) -> list[Label]:
    """Only photos with one clear face and a possible age. A photo counts as taken in the middle of its year."""
    found = []
    for path in _files(photos, r"(imdb|wiki)\.mat", "imdb.mat or wiki.mat"):
        try:
            meta = loadmat(path, squeeze_me=True, struct_as_record=False)[path.stem.lower()]
            columns = meta.full_path, meta.dob, meta.photo_taken, meta.name, meta.gender
            clear = (meta.face_score > _IMDB_FACE_SCORE) & np.isnan(meta.second_face_score)
            for file, born, taken, name, gender in zip(*(column[clear] for column in columns), strict=True):
                days = date(max(int(taken), 1), 7, 1).toordinal() + 366 - int(born)  # Matlab counts from year 0
                if 0 <= (age := int(days // 365.2425)) < AGES:
                    person = labels.person_key(name) if isinstance(name, str) else ""
                    gender_class = _IMDB_GENDERS.get(gender, UNKNOWN)
                    found.append(Label(photos.find(file), age, age, person, gender=gender_class))
        except Exception as error:  # SciPy's reader has no one error for a damaged file
            raise InputError(f"{path} cannot be read as IMDB-WIKI's metadata: {error}.") from error
    return found


LAYOUTS: dict[str, Callable[[Photos], list[Label]]] = {
    "table": _only_table,
    "morph": _morph,
    "fg-net": _fg_net,
    "lap": _lap,
    "appa-real": _appa_real,
    "imdb-wiki": _imdb_wiki,
    "utkface": _utkface,
    "fairface": _fairface,
}
