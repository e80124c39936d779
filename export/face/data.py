"""Aligned faces with age labels: `labels.csv` beside zips of images."""

import csv
import zipfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeage.age import AGES
from edgeage.arrays import Floats, Pixels
from export.degrade import pixels

UNKNOWN = -1


def decode(encoded: bytes) -> Pixels:
    return pixels(cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB))


@dataclass(frozen=True)
class LabelledFace:
    image: Pixels  # RGB
    landmarks: Floats
    source: str
    youngest: int  # both ends included; equal for an exact age
    oldest: int
    gender: int
    race: int

    @property
    def exact(self) -> bool:
        return self.youngest == self.oldest


def read_faces(folder: Path, split: str, *, exact_only: bool = False) -> list[LabelledFace]:
    archives = [zipfile.ZipFile(path) for path in sorted(folder.glob("*.zip"))]
    holders = {name: archive for archive in archives for name in archive.namelist()}
    with (folder / "labels.csv").open(newline="", encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["split"] == split and (row["age"] or not exact_only)]
    return [
        LabelledFace(
            image=decode(holders[row["file"]].read(row["file"])),
            landmarks=np.array([(row[f"x{i}"], row[f"y{i}"]) for i in range(1, 6)], np.float32),
            source=row["source"],
            youngest=min(int(row["age"] or row["age_min"]), AGES - 1),
            oldest=min(int(row["age"] or row["age_max"]), AGES - 1),
            gender={"male": 0, "female": 1, "": UNKNOWN}[row["gender"]],
            race=int(row["race_class"] or UNKNOWN),
        )
        for row in rows
    ]
