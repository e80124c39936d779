"""What height and cadence say about age."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from edgeage.age import AGES
from edgeage.arrays import Doubles as Doubles
from edgeage.arrays import Floats, Pixels
from edgeage.gait.checks import MIN_FRAMES
from edgeage.gait.silhouettes import Silhouettes, leg_rows

BUNDLED_PACE = Path(__file__).with_name("pace.json")
_MIN_CADENCE = 70  # steps a minute
_MAX_CADENCE = 210
_CANDIDATES = np.geomspace(_MIN_CADENCE, _MAX_CADENCE, 140, dtype=np.float32)
_WINDOW_SECONDS = 4
_MAX_WINDOWS = 8
_MIN_EXPLAINED_SHARE = 0.6
_MIN_STEPS = 1.8
# Student's degrees of freedom. Heights are nearly normal; cadences are not, because people hurry and stroll.
_HEIGHT_DEGREES = 20
_CADENCE_DEGREES = 5


def cadence(silhouettes: Silhouettes, fps: float) -> float | None:
    """Steps a minute, from how the legs open and close. None where the frames cannot tell."""
    if fps * 60 < 2 * _MAX_CADENCE:  # a child's quick steps would alias to slow ones
        return None
    spreads = _leg_spreads(silhouettes.frames)
    times = (silhouettes.indices / fps).astype(np.float32)
    window_count = max(round(float(times[-1] - times[0]) / _WINDOW_SECONDS), 1)
    window_count = min(window_count, len(times) // MIN_FRAMES)
    windows = np.array_split(np.arange(len(times)), window_count)[:: math.ceil(window_count / _MAX_WINDOWS)]
    fitted = (_best_cadence(times[window] - times[window[0]], spreads[window]) for window in windows)
    cadences = sorted(steps for steps in fitted if steps)
    return cadences[len(cadences) // 2] if cadences else None


def _leg_spreads(frames: Pixels) -> Floats:
    """Per frame, the standard deviation of the legs' pixels across the view."""
    _, height, width = frames.shape
    legs = frames[:, leg_rows(height)].sum(1, dtype=np.float32) + np.float32(1e-3)
    legs /= legs.sum(1, keepdims=True)
    columns = np.arange(width, dtype=np.float32)
    return np.asarray(np.sqrt(np.abs(legs @ columns**2 - (legs @ columns) ** 2)))


def _best_cadence(times: Floats, values: Floats) -> float | None:
    """Fits a sine wave at each candidate by least squares, which missing frames do not disturb."""
    angles = _CANDIDATES[:, None] * (times * np.float32(2 * np.pi / 60))
    cos = _centered(np.cos(angles))
    sin = _centered(np.sin(angles))
    values = _centered(values)
    cos_cos = (cos * cos).sum(1)
    sin_sin = (sin * sin).sum(1)
    cos_sin = (cos * sin).sum(1)
    cos_values = cos @ values
    sin_values = sin @ values
    explained = sin_sin * cos_values**2 - 2 * cos_sin * cos_values * sin_values + cos_cos * sin_values**2
    explained /= cos_cos * sin_sin - cos_sin**2 + 1e-3

    best = int(explained.argmax())
    fits = explained[best] > _MIN_EXPLAINED_SHARE * (values @ values)
    enough_steps = _CANDIDATES[best] * times[-1] / 60 >= _MIN_STEPS
    inside_the_range = 0 < best < len(_CANDIDATES) - 1
    return float(_CANDIDATES[best]) if fits and enough_steps and inside_the_range else None


def _centered(values: Floats) -> Floats:
    return np.asarray(values - values.mean(-1, keepdims=True))


@dataclass(frozen=True)
class PaceModel:
    """Per age, in logarithms of metres and of steps a minute."""

    heights: Doubles  # a row per sex: one bell over both would make very short adults too likely
    height_spreads: Doubles
    cadences: Doubles
    cadence_spread: float  # at a known height
    slope: float  # of cadence on height, at one age

    def likelihoods(self, height_m: float | None, steps_a_minute: float | None) -> Doubles:
        """Per age, scaled so that the likeliest is 1."""
        logs = np.log(self.cadence_likelihoods(height_m, steps_a_minute))
        if height_m:
            by_sex = _log_student(np.log(height_m) - self.heights, self.height_spreads, _HEIGHT_DEGREES)
            logs += np.logaddexp(*by_sex)
        return np.asarray(np.exp(logs - logs.max()))

    def cadence_likelihoods(self, height_m: float | None, steps_a_minute: float | None) -> Doubles:
        """Of the cadence alone, for someone of this height. They are scaled likewise."""
        if not steps_a_minute:
            return np.ones(AGES)
        if height_m:
            excess_height = np.log(height_m) - self.heights.mean(0)
            spreads = np.full(AGES, self.cadence_spread)
        else:  # an unknown height widens the cadences of each age
            excess_height = np.zeros(AGES)
            spreads = np.hypot(self.cadence_spread, self.slope * self.height_spreads.mean(0))
        offsets = np.log(steps_a_minute) - self.cadences - self.slope * excess_height
        logs = _log_student(offsets, spreads, _CADENCE_DEGREES)
        return np.asarray(np.exp(logs - logs.max()))


def _log_student(offsets: Doubles, stds: Doubles, degrees: int) -> Doubles:
    """The log density of Student's t, up to a constant."""
    scales = stds * ((degrees - 2) / degrees) ** 0.5
    return np.asarray(-(degrees + 1) / 2 * np.log1p((offsets / scales) ** 2 / degrees) - np.log(scales))


@cache
def bundled_pace() -> PaceModel:
    fields = json.loads(BUNDLED_PACE.read_bytes())
    curves = {name: np.array(value) for name, value in fields.items() if isinstance(value, list)}
    return PaceModel(**fields | curves)
