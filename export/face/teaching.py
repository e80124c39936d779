"""A teacher's labels, for distillation."""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from edgeage.arrays import Floats
from export.face.calibrate import neutral
from export.face.data import LabelledFace
from export.face.evaluate import aligned, read_heads
from export.face.recipe import Record
from export.trainer import BEST, Schedule, load_best, predict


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
            labels = neutral(net).distributions(read_heads(partial(predict, net), batches))[0]
        np.save(cache / "partial.npy", labels)
        (cache / "partial.npy").replace(path)
    return np.asarray(np.load(path))
