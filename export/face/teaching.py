"""A teacher's labels, for distillation."""

import hashlib
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from edgeage.arrays import Floats
from export.face.calibrate import neutral
from export.face.data import LabelledFace
from export.face.ensemble import HeadAges, cross_fitted_ages, errors_by_weight, geometric_mean
from export.face.evaluate import aligned, read_heads
from export.face.losses import overruled
from export.face.recipe import Recipe, Record
from export.face.siglip import face_key, siglip_features
from export.trainer import BEST, Schedule, load_best, predict

log = logging.getLogger(__name__)
_MASKED_WEIGHT = 0.7  # SigLIP's, for faces in real masks, which our own nets tend to take for children's


def _save(labels: Floats, path: Path) -> None:
    """Whole or not at all."""
    unfinished = path.with_suffix(".partial.npy")
    np.save(unfinished, labels)
    unfinished.replace(path)


def teacher_labels(run: Path, faces: list[LabelledFace], schedule: Schedule, cache: Path) -> Floats:
    """The run's distribution for each face's clean view. It takes minutes, so `cache` keeps it."""
    recipe = Record.read(run).recipe
    net = load_best(recipe.build(), run).to(schedule.device)
    key = hashlib.sha256((run / BEST).read_bytes())
    for face in faces:
        key.update(face.encoded)
    path = cache / f"teacher-{key.hexdigest()[:16]}.npy"
    if not path.exists():
        batches = tqdm(aligned(faces, recipe.size, recipe.dtcwt), desc=f"Labelling with {run.name}", disable=None)
        with torch.autocast(schedule.device, torch.bfloat16, enabled=schedule.bfloat16):
            labels, _ = neutral(net).distributions(read_heads(partial(predict, net), batches))
        _save(labels, path)
    return np.asarray(np.load(path))


def siglip_labels(faces: list[LabelledFace], val: list[LabelledFace], schedule: Schedule, cache: Path) -> HeadAges:
    """What heads on SigLIP's features read. `cache` keeps it, so that a resumed run has the same targets."""
    inputs = [(face_key(face), face.youngest, face.oldest, face.person) for face in faces + val]
    key = hashlib.sha256(repr((schedule.seed, len(faces), inputs)).encode())
    path = cache / f"siglip-ages-{key.hexdigest()[:16]}.npy"
    if not path.exists():
        features = siglip_features(faces + val, cache / "siglip", schedule.device, schedule.bfloat16)
        train_features, val_features = np.split(features, [len(faces)])
        _save(np.concatenate(cross_fitted_ages(train_features, faces, val_features, schedule.device)), path)
    return HeadAges(*np.split(np.load(path), [len(faces)]))


def taught_ages(
    teachers: Sequence[Path],
    faces: list[LabelledFace],
    val: list[LabelledFace],
    recipe: Recipe,
    schedule: Schedule,
    cache: Path,
) -> Floats:
    """The teachers' joint distribution for each of `faces`."""

    def mean_labels(part: list[LabelledFace]) -> Floats:
        return np.asarray(np.mean([teacher_labels(run, part, schedule, cache) for run in teachers], 0))

    taught = mean_labels(faces)
    if recipe.siglip:
        head = siglip_labels(faces, val, schedule, cache)
        errors = errors_by_weight(mean_labels(val), head.val, val)
        weight = min(errors, key=errors.__getitem__)
        teachers_alone, *_, siglip_alone = errors.values()
        message = "MAE on val: teachers %.3f, SigLIP %.3f, both %.3f at weight %g"
        log.info(message, teachers_alone, siglip_alone, errors[weight], weight)
        weights = np.array([[_MASKED_WEIGHT if face.masked else weight] for face in faces], np.float32)
        taught = geometric_mean(taught, head.train, weights)
    youngest = torch.tensor([face.youngest for face in faces])
    oldest = torch.tensor([face.oldest for face in faces])
    log.info(
        "The teacher overrules %d of %d labels", overruled(youngest, oldest, torch.tensor(taught)).sum(), len(faces)
    )
    return taught
