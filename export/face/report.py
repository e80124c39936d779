"""Evaluates a face model's folder."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edgeage import EdgeAgeError, Estimator, Face
from edgeage.age import CHILDHOOD_ENDS
from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.gate import DEFAULT_FALSE_ACCEPT
from edgeage.models.manifest import Model
from export.face.data import LabelledFace
from export.face.evaluate import DEGRADATIONS, Trial, read_folder, shrunk, true_ages
from export.labels import GENDERS, RACES, UNKNOWN
from export.report import Predictions, Table, grouped, write_report
from export.scores import mean_with_bounds

Reader = Callable[[list[Pixels]], Sequence[Face | None]]
CHALLENGE = 25
LIMIT = 18
_WIDTHS = 0, 40, 80, 160, np.inf
_SHRUNK = 24, 40, 64


def face_report(model: str, faces: list[LabelledFace], folder: Path, precision: str) -> str:
    if not faces:
        raise InputError("That split has no face with an exact age; expected some to measure on.")
    loaded = Model(model, "face-age")
    calibration, heads = read_folder(faces, loaded, precision)
    probs, _ = calibration.distributions(heads)
    people = [face.person for face in faces]
    widths = np.array([face.width or np.nan for face in faces])
    estimator = Estimator(model, device="cpu", precision=precision)
    trials = {**{f"{width} px": shrunk(width) for width in _SHRUNK}, **DEGRADATIONS}
    seen = read_views(faces, lambda images: estimator.estimate_crops(images, color="rgb"), trials)
    return write_report(
        folder,
        f"{loaded.name} in {precision}, on {len(faces)} faces",
        Predictions(loaded, probs, true_ages(faces), people, "the paper's estimate", calibration.paper_ages(heads)),
        {
            "Source": grouped([face.source for face in faces]),
            "Gender": grouped(["" if face.gender == UNKNOWN else GENDERS[face.gender] for face in faces]),
            "Race class": grouped(["" if face.race == UNKNOWN else RACES[face.race] for face in faces]),
            "Face size": {
                f"{low} px and over" if high == np.inf else f"{low} to {high - 1} px": (widths >= low) & (widths < high)
                for low, high in pairwise(_WIDTHS)
            },
        },
        {"Small and degraded faces": degraded_table(faces, seen), "Age checks": gate_table(faces, seen, estimator)},
    )


def read_views(faces: list[LabelledFace], read: Reader, trials: dict[str, Trial]) -> dict[str, list[Face | None]]:
    """What `read` makes of each face, clean and in each trial."""
    seen: dict[str, list[Face | None]] = {}
    for name, trial in tqdm({"clean": lambda face, _: face.image, **trials}.items(), unit=" views", disable=None):
        rng = np.random.default_rng(0)
        batches = (faces[start : start + 256] for start in range(0, len(faces), 256))
        seen[name] = [found for batch in batches for found in read([trial(face, rng) for face in batch])]
    return seen


class IntervalCells(NamedTuple):
    """The share of faces that were given an age, and figures on those."""

    given: str
    mae: str = ""
    coverage: str = ""
    width: str = ""


def interval_cells(found: Sequence[Face | None], truth: NDArray[np.int64], chosen: NDArray[np.bool_]) -> IntervalCells:
    rows = [
        (face.age.years, *face.age.interval(), true)
        for face, true, wanted in zip(found, truth, chosen, strict=True)
        if wanted and face and face.age
    ]
    if not rows:
        return IntervalCells(given="0%" if chosen.any() else "")
    years, low, high, true = np.array(rows).T
    return IntervalCells(
        given=f"{len(rows) / chosen.sum():.1%}",
        mae=f"{np.abs(years - true).mean():.2f}",
        coverage=f"{((low <= true) & (true <= high)).mean():.1%}",
        width=f"{(high - low + 1).mean():.1f}",
    )


def degraded_table(faces: list[LabelledFace], seen: dict[str, list[Face | None]]) -> Table:
    truth = true_ages(faces)
    children = truth < CHILDHOOD_ENDS
    table = [["View", "Given an age", "MAE", "Covers", "Width", "Under 13: given an age", "Covers", "P(18+) above 0.9"]]
    for name, found in seen.items():
        ages = [face.age for face, child in zip(found, children, strict=True) if child and face and face.age]
        adults = f"{sum(age.prob(LIMIT) > 0.9 for age in ages)} of {children.sum()}"
        everyone = interval_cells(found, truth, truth >= 0)
        under_13 = interval_cells(found, truth, children)
        table.append([name, *everyone, under_13.given, under_13.coverage, adults])
    return table


def gate_table(faces: list[LabelledFace], seen: dict[str, list[Face | None]], estimator: Estimator) -> Table:
    """Who passes the gate, and who passes Challenge 25, where anyone who is estimated at 25 or over goes unchecked."""
    truth = true_ages(faces)
    people = np.array([face.person for face in faces])
    checks: dict[str, Callable[[Face | None], bool]] = {
        "Challenge 25": lambda face: bool(face and face.age and face.age.years >= CHALLENGE)
    }
    refusal = []
    try:
        gate = estimator.gate(LIMIT, DEFAULT_FALSE_ACCEPT)
    except EdgeAgeError as error:
        refusal = [[f"No gate: {error}"]]
    else:
        checks[f"gate({LIMIT}, {DEFAULT_FALSE_ACCEPT})"] = lambda face: gate(face) == "over"
    groups = {"13 to 17": (truth >= 13) & (truth < LIMIT), f"{CHALLENGE} and over": truth >= CHALLENGE}
    table = [["View", *(f"{check} passes, of {group}" for check in checks for group in groups)]]
    for name, found in seen.items():
        row = [name]
        for check in checks.values():
            passes = np.array([check(face) for face in found])
            for chosen in groups.values():
                row.append(mean_with_bounds(passes[chosen], people[chosen]).text(".1%") if chosen.any() else "")
        table.append(row)
    return table + refusal
