"""Faces in real masks, which have no ages."""

import csv
import io
import zipfile
from pathlib import Path

import cv2
import numpy as np

from edgeage.errors import InputError
from export.face.data import LABELS, POINTS, REAL_MASKS, LabelledFace
from export.face.evaluate import aligned
from export.labels import NO_AGE, UNKNOWN, hash_fraction

ARCHIVE = "other-faces/real-masks.zip"
_VAL_SHARE = 0.25
_THUMBNAIL = 24
_REPEAT_CORRELATION = 0.9


def read_masked_faces(data: Path, split: str) -> list[LabelledFace]:
    """The "train" or the "val" share. Many photos are there twice, and copies stay on one side."""
    if not (data / ARCHIVE).exists():
        raise InputError(f"{data / ARCHIVE} does not exist. Add it, or train with --no-real-masks.")
    with zipfile.ZipFile(data / ARCHIVE) as archive:
        faces = [
            LabelledFace(
                name=row["file"],
                encoded=archive.read(row["file"]),
                landmarks=np.array([row[name] for name in POINTS], np.float32).reshape(5, 2),
                source=REAL_MASKS,
                youngest=NO_AGE.youngest,
                oldest=NO_AGE.oldest,
                gender=UNKNOWN,
                race=UNKNOWN,
                person=row["file"],
                width=None,
            )
            for row in csv.DictReader(io.StringIO(archive.read(LABELS).decode()))
        ]
    in_val = [hash_fraction(faces[original].name) < _VAL_SHARE for original in _originals(faces)]
    return [face for face, held in zip(faces, in_val, strict=True) if held == (split == "val")]


def _originals(faces: list[LabelledFace]) -> list[int]:
    """For each face, the index of the first one that shows the same photo, mirrored or not."""
    crops = np.concatenate(list(aligned(faces, 4 * _THUMBNAIL, dtcwt=False))).mean(1, dtype=np.float32)
    thumbnails = np.stack([cv2.resize(crop, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA) for crop in crops])
    count = len(faces)
    correlations = np.corrcoef(thumbnails.reshape(count, -1), thumbnails[..., ::-1].reshape(count, -1))
    alike = np.maximum(correlations[:count, :count], correlations[:count, count:]) > _REPEAT_CORRELATION
    originals = list(range(count))
    for index, first in enumerate(alike.argmax(1).tolist()):
        originals[index] = originals[first]
    return originals
