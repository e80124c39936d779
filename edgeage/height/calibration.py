"""One camera's measure of height: from its latest walkers, what it learned before, and a height that a user knows."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeage.arrays import Doubles
from edgeage.height import scale
from edgeage.height.perspective import Perspective, Sizes, Step

_MAX_REMEMBERED = 60  # walkers
# A cue's mistakes on one camera go together, so all its people count as this many at most.
_MAX_INDEPENDENT = {"face": 6, "body": 4, "gait": 4}
_MAX_ERROR = 0.14
_MAX_UNEVENNESS = 0.075
# A child is narrower than an adult. Someone short and wide is seated, bent, or cut off by a counter.
_SHORT = -0.1
_MAX_ASPECT_RATIO = 1.5  # over the camera's usual one
_MAX_SHORT_ASPECT_RATIO = 1.13
_STOCKINESS = 0.25  # that limit grows by this power of how short they are, as small children are stockier
_POPULATION_ERROR = 0.035  # the mean height of adults differs from place to place
_MAP_CELL = 0.125
_MIN_WALKERS_TO_LEARN = 3


class Walker(NamedTuple):
    steps: Sequence[Step]
    aspect: float  # their box's usual width over its height
    is_standing: bool  # or seated: nobody can tell from a box
    anchors: dict[str, Doubles]  # by cue: the log likelihood of each age band


class Yardstick(NamedTuple):
    """A known height, at its place in the picture."""

    step: Step
    metres: float


class AdultMap(NamedTuple):
    """How tall an adult is at the places where people walk. It holds nothing of any one person."""

    steps: Sequence[Step]
    error: float
    aspect: float


class Measured(NamedTuple):
    by_band: Doubles  # the probability of each age band
    metres: float | None  # from the known height; failing that, taking adults to be of the usual height


class Calibration:
    def __init__(self, known: Yardstick | None = None, adult_map: AdultMap | None = None) -> None:
        self.known = known
        self.adult_map = adult_map
        self.has_measured = False
        self._inherited = adult_map  # the present one would count the remembered walkers twice
        self._remembered: deque[Walker] = deque(maxlen=_MAX_REMEMBERED)

    def remember(self, walker: Walker) -> None:
        self._remembered.append(walker)

    def measure(self, present: Sequence[Walker]) -> list[Measured | None]:
        """None for those whose height says nothing."""
        self.has_measured = True
        walkers = [*present, *self._remembered]
        walks = [walker.steps for walker in walkers]
        if self._inherited:
            walks.append(self._inherited.steps)
        if self.known:
            walks.append([self.known.step])
        results: list[Measured | None] = [None] * len(present)
        if len(walks) < 2:
            return results
        perspective = Perspective(walks)
        fit = perspective.sizes()
        aspect = self._usual_aspect(walkers, fit.sizes[: len(walkers)])
        (usable,) = _is_upright(walkers, fit, aspect).nonzero()
        if not len(usable):
            return results

        chosen = [walkers[index] for index in usable]
        reference = self._reference(fit, len(walkers))
        anchors = np.zeros((len(chosen), scale.BANDS)) if self.known else _anchors(chosen)
        reading = scale.read(fit.sizes[usable], fit.errors[usable], anchors, reference)
        adult = reference if self.known else reading.adult
        wanted = reading.holds & (usable < len(present))
        for index, by_band in zip(usable[wanted].tolist(), reading.by_band[wanted], strict=True):
            metres = scale.adult_metres() * float(np.exp(fit.sizes[index] - adult.size)) if adult else None
            results[index] = Measured(by_band, metres)
        if reading.adult and len(chosen) >= _MIN_WALKERS_TO_LEARN:
            self.adult_map = _adult_map(perspective, walks, reading.adult, aspect)
        return results

    def _usual_aspect(self, walkers: Sequence[Walker], sizes: Doubles) -> float:
        """That of the taller half, who are whole."""
        middle = np.median(sizes)
        aspects = [walker.aspect for walker, size in zip(walkers, sizes, strict=True) if size >= middle]
        if self._inherited:
            aspects += [self._inherited.aspect] * _MIN_WALKERS_TO_LEARN
        return float(np.median(aspects))

    def _reference(self, fit: Sizes, walker_count: int) -> scale.Reference | None:
        if self.known:
            size = fit.sizes[-1] + np.log(scale.adult_metres() / self.known.metres)
            return scale.Reference(float(size), float(np.hypot(fit.errors[-1], _POPULATION_ERROR)), is_given=True)
        if self._inherited:
            error = np.hypot(fit.errors[walker_count], self._inherited.error)
            return scale.Reference(float(fit.sizes[walker_count]), float(error))
        return None


def _is_upright(walkers: Sequence[Walker], fit: Sizes, usual_aspect: float) -> Doubles:
    sizes, errors, unevenness = (column[: len(walkers)] for column in fit)
    below_the_tall = sizes - np.quantile(fit.sizes, 0.75)
    is_short = below_the_tall < _SHORT
    may_be_seated = is_short & np.array([walker.is_standing for walker in walkers])
    max_ratios = np.where(is_short, _MAX_SHORT_ASPECT_RATIO * np.exp(-_STOCKINESS * below_the_tall), _MAX_ASPECT_RATIO)
    ratios = np.array([walker.aspect for walker in walkers]) / usual_aspect
    is_measured = (errors <= _MAX_ERROR) & (unevenness <= _MAX_UNEVENNESS)
    return np.asarray(is_measured & (ratios <= max_ratios) & ~may_be_seated)


def _anchors(walkers: Sequence[Walker]) -> Doubles:
    anchors = np.zeros((len(walkers), scale.BANDS))
    for cue, most in _MAX_INDEPENDENT.items():
        rows = [row for row, walker in enumerate(walkers) if cue in walker.anchors]
        for row in rows:
            anchors[row] += walkers[row].anchors[cue] * min(most / len(rows), 1)
    return anchors


def _adult_map(
    perspective: Perspective, walks: Sequence[Sequence[Step]], adult: scale.Reference, aspect: float
) -> AdultMap:
    cells = {(step.x // _MAP_CELL, step.y // _MAP_CELL) for walk in walks for step in walk}
    feet = (np.array(sorted(cells)) + 0.5) * _MAP_CELL
    heights = perspective.heights_at(feet) * np.exp(adult.size)
    return AdultMap([Step(*row) for row in np.column_stack([feet, heights]).tolist()], adult.error, aspect)
