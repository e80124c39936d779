"""What goes into an age net's model folder."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from edgeage.age import medians
from edgeage.arrays import Floats
from edgeage.face.model import Calibration
from edgeage.gate import THRESHOLDS
from edgeage.models.manifest import Shape
from export.face.calibrate import LIMITS, calibrate
from export.face.data import LabelledFace, is_from, label_mass
from export.face.evaluate import DEGRADATIONS, aligned, evaluate, read_heads
from export.face.nets.base import OUTPUTS
from export.face.recipe import Record
from export.face.run import read_splits
from export.face.thresholds import gate_thresholds, translated
from export.face.views import sample_views, sampling_shares
from export.folder import ExportError, Net, Release
from export.trainer import load_best, predict

TERMS = "Non-commercial research only, as its training data requires."
_RESEARCH_ONLY = "utkface", "aaf", "appa-real", "lap", "morph", "fg-net", "imdb-wiki", "real-masks"
_INT8_SAMPLE_PIXELS = 768 * 96**2


def terms(sources: set[str]) -> str:
    if any(is_from(source, _RESEARCH_ONLY) for source in sources):
        return TERMS
    if all(is_from(source, ("fairface",)) for source in sources):
        return "Its faces are FairFace's (Kärkkäinen and Joo), under CC BY 4.0."
    return "Those of its training data."


class _Predictions(NamedTuple):
    calibration: Calibration  # fitted on val
    views: list[Floats]  # the distributions for val and then the held-out faces: clean, and under each degradation


def _predictions(run: Path, val: list[LabelledFace], held: list[LabelledFace], bfloat16: bool) -> _Predictions:
    recipe = Record.read(run).recipe
    net = load_best(recipe.build(), run).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        views = [
            read_heads(partial(predict, net), aligned(val + held, recipe.size, recipe.dtcwt, trial))
            for trial in tqdm([None, *DEGRADATIONS.values()], desc=f"Calibrating {run.name}", disable=None)
        ]
    calibration = calibrate(net, [[head[: len(val)] for head in view] for view in views], val)
    return _Predictions(calibration, [calibration.distributions(view)[0] for view in views])


def face_release(data: Path, run: Path, cross_fit: Path | None, bfloat16: bool) -> Release:
    """`cross_fit` is a like run that held faces out, to read them for a run that did not."""
    record = Record.read(run)
    recipe = record.recipe
    if recipe.net == "teacher":
        raise ExportError(f"{run} is a teacher, which is not exported. Train another net with --teacher {run}.")
    net = load_best(recipe.build(), run)
    train, held, val = read_splits(data, recipe)
    calibration, views = _predictions(run, val, held, bfloat16)
    clean, *_ = views
    below = [probs.cumsum(1) for probs in views]
    if cross_fit and not held:
        held = read_splits(data, Record.read(cross_fit).recipe).held_out
        for view, probs in enumerate(_predictions(cross_fit, val, held, bfloat16).views):
            their_val, their_held = np.split(probs.cumsum(1), [len(val)])
            below[view] = np.vstack([below[view], translated(their_held, their_val, below[view])])
    # Ages drawn from ranges may calibrate an interval, but are too vague for a gate.
    exact = {index: face for index, face in enumerate(val + held) if face.exact and not face.drawn}
    thresholds = gate_thresholds([view[list(exact)] for view in below], list(exact.values()))
    samples = sample_views(train, recipe, min(768, _INT8_SAMPLE_PIXELS // recipe.size**2), np.random.default_rng(0))

    def years_moved(reference: list[Floats], outputs: list[Floats]) -> float:
        before, after = (medians(calibration.distributions(heads)[0]) for heads in (reference, outputs))
        return float(np.abs(after - before).mean())

    sources = {face.source for face in train}.union(record.data)
    max_batch = 4 if recipe.net == "multifeature" else 32  # more of the paper's net outgrow TensorRT's workspace
    shapes: list[Shape] = [(batch, 3, recipe.size, recipe.size) for batch in (1, 4, max_batch)]
    labelled = [face for face in train if face.labelled]
    noise = max(1, (2000 / len(val)) ** 0.5)  # rounding moves a small val's figures further by chance
    return Release(
        nets={"age": Net(net, OUTPUTS, shapes, samples, drift=years_moved, max_int8_drift=0.6)},
        manifest={
            "task": "face-age",
            "preprocessing": {"size": recipe.size, "dtcwt": recipe.dtcwt},
            "calibration": {
                "alphas": calibration.alphas,
                "log_temperature": calibration.log_temperature,
                "condition_slopes": calibration.condition_slopes.tolist(),
                "age_temperatures": calibration.age_temperatures.astype(float).round(4).tolist(),
                "age_weights": calibration.age_weights.astype(float).round(4).tolist(),
                "child_odds": calibration.child_odds,
            },
            "limits": asdict(LIMITS),
            "prior": (sampling_shares(labelled) @ label_mass(labelled)).round(6).tolist(),
            "usual": clean[: len(val)].mean(0, float).round(6).tolist(),
            "training": {
                "data": sorted(sources),
                "pretrained": ", ".join(record.pretrained) or None,
                "terms": terms(sources),
                "synthetic": False,
            },
        },
        files={THRESHOLDS: json.dumps(thresholds, separators=(",", ":")).encode()},
        evaluate=partial(evaluate, val),
        tolerances={"fp16": {"mae": 0.02 * noise}, "int8": {"mae": 0.1 * noise, "coverage": 0.02 * noise}},
    )
