"""What height and cadence say about age."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgeage.age import AGES
from edgeage.gait.silhouettes import Silhouettes

Doubles = NDArray[np.float64]
BUNDLED_PACE = Path(__file__).with_name("pace.json")
CADENCES = 70, 210  # steps a minute
_TRIED = np.geomspace(*CADENCES, 140, dtype=np.float32)
_WINDOW_SECONDS, _MOST_WINDOWS = 4, 8
_LEAST_FIT, _LEAST_STEPS = 0.6, 1.8
# Student's degrees of freedom. Heights are nearly normal; cadences are not, because people hurry and stroll.
_HEIGHT_TAILS, _CADENCE_TAILS = 20, 5


def cadence(found: Silhouettes, fps: float) -> float | None:
    """Steps a minute, from how the legs open and close. None where the frames cannot tell."""
    if fps * 60 < 2 * CADENCES[1]:  # a child's quick steps would pass for slow ones
        return None
    height, width = found.frames.shape[1:]
    legs = found.frames[:, height * 3 // 4 : height * 15 // 16].sum(1, dtype=np.float32) + np.float32(1e-3)
    legs /= legs.sum(1, keepdims=True)
    places = np.arange(width, dtype=np.float32)
    spreads = np.sqrt(np.abs(legs @ places**2 - (legs @ places) ** 2))
    times = (found.places / fps).astype(np.float32)
    count = min(max(round(float(times[-1] - times[0]) / _WINDOW_SECONDS), 1), len(times) // 7)
    windows = np.array_split(np.arange(len(times)), count)[:: -(-count // _MOST_WINDOWS)]
    rates = sorted(filter(None, (_best_rate(times[window] - times[window[0]], spreads[window]) for window in windows)))
    return rates[len(rates) // 2] if rates else None


def _best_rate(times: NDArray[np.float32], values: NDArray[np.float32]) -> float | None:
    """Fits a sine wave at each rate by least squares, which missing frames do not disturb."""
    angles = _TRIED[:, None] * (times * np.float32(2 * np.pi / 60))
    cos, sin, values = (part - part.mean(-1, keepdims=True) for part in (np.cos(angles), np.sin(angles), values))
    cc, ss, cs, cv, sv = (cos * cos).sum(1), (sin * sin).sum(1), (cos * sin).sum(1), cos @ values, sin @ values
    explained = (ss * cv**2 - 2 * cs * cv * sv + cc * sv**2) / (cc * ss - cs**2 + 1e-3)
    best = int(explained.argmax())
    trusted = explained[best] > _LEAST_FIT * (values @ values) and _TRIED[best] * times[-1] / 60 >= _LEAST_STEPS
    return float(_TRIED[best]) if trusted and 0 < best < len(_TRIED) - 1 else None


@dataclass(frozen=True)
class PaceModel:
    """Per age, in logarithms of metres and of steps a minute."""

    heights: Doubles  # a row per sex: one bell over both would make very short adults too likely
    height_spreads: Doubles
    cadences: Doubles
    cadence_spread: float  # at a known height
    slope: float  # of cadence on height, at one age

    def likelihoods(self, height_m: float | None, steps_a_minute: float | None) -> Doubles:
        logs, tallness = np.zeros(AGES), np.zeros(AGES)
        spreads = np.hypot(self.cadence_spread, self.slope * self.height_spreads.mean(0) * (not height_m))
        if height_m:
            tallness = np.log(height_m) - self.heights.mean(0)
            logs += np.logaddexp(*_student(np.log(height_m) - self.heights, self.height_spreads, _HEIGHT_TAILS))
        if steps_a_minute:
            logs += _student(np.log(steps_a_minute) - self.cadences - self.slope * tallness, spreads, _CADENCE_TAILS)
        return np.asarray(np.exp(logs - logs.max()))


def _student(offsets: Doubles, spreads: Doubles, tails: int) -> Doubles:
    scales = spreads * ((tails - 2) / tails) ** 0.5
    return np.asarray(-(tails + 1) / 2 * np.log1p((offsets / scales) ** 2 / tails) - np.log(scales))


@cache
def bundled_pace() -> PaceModel:
    fields = json.loads(BUNDLED_PACE.read_bytes())
    curves = {name: np.array(value) for name, value in fields.items() if isinstance(value, list)}
    return PaceModel(**fields | curves)
