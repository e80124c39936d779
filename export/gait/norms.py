"""Measured gait: joint curves, pace norms, and the height and cadence of real people."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from export.tables import number, parse_rows, read_table

Curves = dict[str, NDArray[np.float64]]  # by joint and axis: rows of percent of the cycle, low and high degrees
_NARROWEST_CADENCES = 12  # a range spans two standard deviations, but one is mistyped and has no width


class Pace(NamedTuple):
    female: bool
    youngest: float
    oldest: float
    pace: str
    cadence: float  # steps a minute
    cadence_sd: float


def _read(path: Path, words: list[str], numbers: list[str]) -> list[tuple[list[str], list[float]]]:
    rows = read_table(path, dict.fromkeys(words + numbers, ()), [[name] for name in words + numbers])
    rows = [row for row in rows if row.cells[numbers[0]]]  # references follow the figures
    return parse_rows(
        path, rows, lambda row: ([row[name].lower() for name in words], [number(row[name], name) for name in numbers])
    )


def joint_curves(folder: Path) -> dict[str, Curves]:
    """By speed. "spont" is the only one with the upper body."""
    curves: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    columns = ["speed", "joint", "axis"], ["cycle_percent", "low_deg", "high_deg"]
    for (speed, joint, axis), values in _read(folder / "joint_angles.csv", *columns):
        curves[speed][f"{joint} {axis}"].append(values)
    return {speed: {name: np.array(sorted(rows)) for name, rows in joints.items()} for speed, joints in curves.items()}


def paces(folder: Path) -> list[Pace]:
    rows = _read(folder / "pace_norms.csv", ["gender", "pace"], ["age_min", "age_max", "cadence_min", "cadence_max"])
    return [
        Pace(gender == "female", youngest, oldest, pace, (low + high) / 2, max(high - low, _NARROWEST_CADENCES) / 2)
        for (gender, pace), (youngest, oldest, low, high) in rows
    ]


def real_walkers(folder: Path) -> NDArray[np.float64]:
    """Rows of age, height in metres and cadence."""
    rows = _read(folder / "walkers.csv", [], ["age", "height_cm", "cadence_steps_min"])
    return np.array([(age, height / 100, cadence) for _, (age, height, cadence) in rows])
