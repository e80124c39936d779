"""Normalised walks with ages: `walks.csv` beside `walks.zip`, which holds each walk's frames as one tall PNG."""

import csv
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edgeage import _native
from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.gait.silhouettes import faces_left, spread_over, width_for
from export.degrade import pixels, resize
from export.labels import GENDERS, UNKNOWN, gender_class, split_name
from export.tables import number, parse_rows, read_table

TABLE, ARCHIVE = "walks.csv", "walks.zip"
GENERATED = "generated"
_COLUMNS = "file", "source", "split", "person", "age", "gender", "frames"
_MOST_FRAMES = 100


@dataclass(frozen=True)
class LabelledWalk:
    encoded: bytes
    length: int  # in frames; 1 for a gait energy image
    source: str
    split: str
    person: str
    age: int  # UNKNOWN for masks from which no age should be read
    gender: int

    @classmethod
    def of(cls, frames: Pixels, source: str, split: str, person: str, age: int, gender: int) -> "LabelledWalk":
        frames = frames[spread_over(len(frames), _MOST_FRAMES)]
        strip = frames[..., :: -1 if faces_left(_native.gait_energy(frames)) else 1].reshape(-1, frames.shape[2])
        return cls(cv2.imencode(".png", strip)[1].tobytes(), len(frames), source, split, person, age, gender)

    def _strip(self) -> Pixels:
        return pixels(cv2.imdecode(np.frombuffer(self.encoded, np.uint8), cv2.IMREAD_GRAYSCALE))

    def frames(self, height: int) -> Pixels:
        return resize(self._strip(), width_for(height), height * self.length).reshape(self.length, height, -1)

    @cached_property
    def _gei(self) -> Pixels:
        strip = self._strip()
        return _native.gait_energy(strip.reshape(self.length, -1, strip.shape[1]))

    def gei(self, height: int) -> Pixels:
        return resize(self._gei, width_for(height), height)


def write_walks(walks: Iterable[LabelledWalk], folder: Path) -> dict[str, int]:
    """Returns how many went to each split."""
    if (folder / TABLE).exists() or (folder / ARCHIVE).exists():
        raise InputError(f"{folder} already holds walks. Give another --data.")
    folder.mkdir(parents=True, exist_ok=True)
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        staged = Path(scratch)
        with zipfile.ZipFile(staged / ARCHIVE, "w") as archive, (staged / TABLE).open("w", newline="") as table:
            rows = csv.writer(table)
            rows.writerow(_COLUMNS)
            for place, walk in enumerate(walks):
                archive.writestr(f"{place}.png", walk.encoded)
                age, gender = (
                    "" if walk.age == UNKNOWN else walk.age,
                    "" if walk.gender == UNKNOWN else GENDERS[walk.gender],
                )
                rows.writerow((f"{place}.png", walk.source, walk.split, walk.person, age, gender, walk.length))
                counts[walk.split] += 1
        if not counts:
            raise InputError("No walk has both an age and usable masks; nothing was written.")
        for name in (ARCHIVE, TABLE):
            (staged / name).replace(folder / name)
    return dict(counts)


def read_walks(folder: Path, split: str) -> list[LabelledWalk]:
    if not (folder / TABLE).exists():
        raise InputError(
            f"{folder / TABLE} does not exist. Make it with `python -m export prepare walks` or `walkers`."
        )
    rows = read_table(folder / TABLE, dict.fromkeys(_COLUMNS, ()), [[name] for name in _COLUMNS])

    def parse(cells: dict[str, str]) -> LabelledWalk | None:
        if split_name(cells["split"]) != split:
            return None
        age = int(number(cells["age"], "age")) if cells["age"] else UNKNOWN
        length, gender = int(number(cells["frames"], "frame count")), gender_class(cells["gender"])
        return LabelledWalk(archive.read(cells["file"]), length, cells["source"], split, cells["person"], age, gender)

    try:
        with zipfile.ZipFile(folder / ARCHIVE) as archive:
            walks = list(filter(None, parse_rows(folder / TABLE, rows, parse)))
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder / ARCHIVE} is damaged ({error}). Copy or prepare it again.") from error
    if not aged(walks):
        raise InputError(f"{folder} has no {split} walk with an age; expected some in each split. Prepare more.")
    return walks


def aged(walks: list[LabelledWalk]) -> list[LabelledWalk]:
    return [walk for walk in walks if walk.age != UNKNOWN]


def true_ages(walks: list[LabelledWalk]) -> NDArray[np.int64]:
    return np.array([walk.age for walk in walks])
