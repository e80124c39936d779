"""Starts or resumes the training of an age net."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from edgeage.errors import InputError
from export.face.data import LABELS, LabelledFace, hold_out, read_faces, with_exact_ages
from export.face.losses import doubted
from export.face.recipe import UNRECORDED, Recipe, Record
from export.face.task import FaceTask
from export.face.teaching import teacher_labels
from export.records import fingerprint, write_record
from export.trainer import BEST, LAST, Schedule, load_best, train

log = logging.getLogger(__name__)
FEWEST_VAL_FACES = 10


def splits(data: Path, recipe: Recipe) -> tuple[list[LabelledFace], list[LabelledFace], list[LabelledFace]]:
    """The faces to train on, those held out for the gate, and val."""
    faces, val = (read_faces(data / "faces", split, sources=recipe.sources) for split in ("train", "val"))
    val = with_exact_ages(val)
    if not any(face.labelled for face in faces) or len(val) < FEWEST_VAL_FACES:
        raise InputError(
            f"{data} has {len(faces)} train faces and {len(val)} labelled val faces"
            f"{' from ' + ', '.join(recipe.sources) if recipe.sources else ''}; expected labelled train faces and at "
            f"least {FEWEST_VAL_FACES} in val. Prepare more photos."
        )
    kept, held = hold_out(faces) if recipe.holds_out else (faces, [])
    return kept, held, val


def average_runs(runs: Sequence[Path], destination: Path) -> None:
    """The mean of the best weights of runs that went on from one another. The last one's record covers them all."""
    record = Record.read(runs[-1])
    states = [load_best(record.recipe.build(), run).state_dict() for run in runs]
    if (destination / BEST).exists():
        raise InputError(f"{destination} already holds a run. Give a new --name.")
    write_record(destination, record)
    torch.save(
        {
            key: torch.stack([state[key] for state in states]).double().mean(0).to(value.dtype)
            for key, value in states[0].items()
        },
        destination / BEST,
    )


def train_face(
    recipe: Recipe, data: Path, run: Path, machine: Schedule, teachers: Sequence[Path] = (), start: Path | None = None
) -> None:
    """`machine` gives the seed, device and number format; the recipe gives the rest of the schedule."""
    schedule = replace(
        machine,
        steps=recipe.steps,
        learning_rate=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        decay="plateau" if recipe.on_plateau else "linear",
    )
    torch.manual_seed(schedule.seed)
    others = [*teachers, *([start] if start else [])]
    forebears = [Record.read(path) for path in others]
    for path, forebear in zip(others, forebears, strict=True):
        load_best(forebear.recipe.build(), path)  # so that a wrong folder is named before any work
    faces, held, val = splits(data, recipe)
    seen_whole = set(forebears[-1].data) if start and not forebears[-1].recipe.holds_out else set()
    if (run / LAST).exists() and not Record.read(run).recipe.holds_out:
        seen_whole = {UNRECORDED}
    if seen_whole & {UNRECORDED, *(face.source for face in held)}:  # too late to hold them out
        recipe = replace(recipe, holds_out=False)
    parts = [faces] if recipe.holds_out or not held else [faces, held]  # apart, so that runs share a teacher's labels
    faces = [face for part in parts for face in part if face.labelled or teachers]
    own_start = recipe.build().pretrained
    record = Record(
        recipe,
        tuple(sorted({face.source for face in faces}.union(*(record.data for record in forebears)))),
        tuple(sorted(({own_start} if own_start else set()).union(*(record.pretrained for record in forebears)))),
        tuple(path.name for path in teachers),
        fingerprint(schedule.seed, data / "faces" / LABELS, *(path / BEST for path in others)),
    )
    write_record(run, record)

    taught = None
    if teachers:
        labels = [[teacher_labels(path, part, schedule, run.parent) for part in parts] for path in teachers]
        taught = np.mean([np.concatenate(each) for each in labels], 0)
        youngest, oldest = torch.tensor([(face.youngest, face.oldest) for face in faces]).T
        log.info(
            "The teacher overrules %d of %d labels", doubted(youngest, oldest, torch.tensor(taught)).sum(), len(faces)
        )
    train(FaceTask(recipe, faces, val, taught, start), schedule, run)
