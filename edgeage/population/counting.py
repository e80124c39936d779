"""How many people are in each age group."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeage import _native
from edgeage.age import AGES, CHILDHOOD_ENDS, Age
from edgeage.arrays import Floats
from edgeage.errors import InputError
from edgeage.models.manifest import DEFAULT_FACE_MODEL, DEFAULT_GAIT_MODEL, Model, bundled_names
from edgeage.population.items import Items, People, check_rows, gather, votes
from edgeage.population.mix import Doubles, estimate_mix, sample_rows, smooth_shapes

PAPER_GROUPS = 0, 5, 10, 15, 20, 30, 40, 50, 60, 70, 80, 90, AGES
METHODS = "mix", "soft", "hard"
_BIAS = 0.13  # of the smaller of a count and the rest: the model's own error, which a larger crowd does not shrink
_Z_90 = 1.645
_SIDES = np.array([0, CHILDHOOD_ENDS, AGES], np.int32)
_CHILDHOOD_SHAPE = np.where(np.arange(AGES)[:, None] < CHILDHOOD_ENDS, 2.0, 0.0)


class _Part(NamedTuple):
    probs: Floats
    usual: Floats  # the one mix of ages that they all assume


@dataclass(frozen=True)
class Counts:
    """Group k is the ages from `groups[k]` up to, but without, `groups[k + 1]`. `low` and `high` are 90% bounds.
    The `unknown` people have no age, and are in no group."""

    groups: tuple[int, ...]
    expected: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    by_face: int
    by_gait: int
    unknown: int

    def to_dict(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}


def count(items: Items, groups: Sequence[int] = PAPER_GROUPS, method: str = "mix") -> Counts:
    """People per age group. "mix" first estimates the crowd's own mix of ages; "soft" and "hard" are the paper's
    votes, by each distribution as it is and by its mean."""
    edges, people = _checked_edges(groups), gather(items)
    if method not in METHODS:
        raise InputError(f"method is {method!r}; expected one of {', '.join(METHODS)}.")
    total, walkers = len(people.probs), sum(age.cue == "gait" for age in people.ages or ())
    fine, coarse = (_part(people, method, coarse=coarse) for coarse in (False, True))
    expected, low, high = _bounded(fine, edges, method, smooth_shapes())
    if len(coarse.probs):
        expected, low, high = np.add((expected, low, high), _filled_in(coarse, fine, edges, method))
    return Counts(
        groups=tuple(edges.tolist()),
        expected=tuple(expected.tolist()),
        low=tuple(np.minimum(low, expected).tolist()),
        high=tuple(np.maximum(high, expected).tolist()),
        by_face=total - walkers,
        by_gait=walkers,
        unknown=len(people.items) - total,
    )


def _checked_edges(groups: Sequence[int]) -> NDArray[np.int32]:
    try:
        edges = np.minimum(np.array(groups, np.float64), AGES)
        if (
            edges.ndim == 1
            and len(edges) > 1
            and edges[0] >= 0
            and (np.diff(edges) > 0).all()
            and not (edges % 1).any()
        ):
            return edges.astype(np.int32)
    except (TypeError, ValueError):
        pass
    raise InputError(f"groups is {groups!r}; expected rising whole ages from 0 to {AGES}, such as [0, 18, 65, {AGES}].")


@cache
def _bundled_usual(name: str) -> Floats:
    return Model(name).usual_ages()


def _usual(age: Age) -> Floats:
    """An age that was rebuilt from its figures has only its model's name."""
    if age.usual is not None:
        return age.usual
    default = DEFAULT_GAIT_MODEL if age.cue == "gait" else DEFAULT_FACE_MODEL
    return _bundled_usual(age.model if age.model in bundled_names() else default)


def _part(people: People, method: str, *, coarse: bool) -> _Part:
    """The coarse part is the ages from nets that learned from generated walkers; the fine part is the rest."""
    if people.ages is None:
        return _Part(people.probs[:0] if coarse else people.probs, _bundled_usual(DEFAULT_FACE_MODEL))
    rows_by_model = defaultdict(list)
    for row, age in enumerate(people.ages):
        if (age.cue == "gait" and age.synthetic) == coarse:
            rows_by_model[age.model, age.cue].append(row)
    if not rows_by_model:
        return _Part(people.probs[:0], _bundled_usual(DEFAULT_FACE_MODEL))
    models = [(rows, _usual(people.ages[rows[0]])) for rows in sorted(rows_by_model.values(), key=len)]
    usual = models[-1][1]
    probs = np.concatenate([people.probs[rows] * (usual / own if method == "mix" else 1) for rows, own in models])
    return _Part(probs / probs.sum(1, keepdims=True), usual)


def _bounded(part: _Part, edges: NDArray[np.int32], method: str, shapes: Doubles) -> Doubles:
    """Rows of expected, low and high."""
    probs, weights, doubt, total = part.probs, np.ones(AGES, np.float32), np.zeros(len(edges) - 1), len(part.probs)
    if method == "mix" and total:
        check_rows(sample := sample_rows(probs))
        weights, doubt = estimate_mix(sample, part.usual, edges, shapes)
    expected, variances = votes(probs, weights, edges)
    if method == "hard":  # its votes claim to be sure, so a count's usual noise stands in
        expected = np.histogram(np.rint(_native.moments(probs)[0]) + 0.5, edges)[0].astype(np.float64)
        variances = expected * (1 - expected / max(total, 1))
    reach = _Z_90 * np.sqrt(variances + doubt * total**2 + (_BIAS * np.minimum(expected, total - expected)) ** 2)
    return np.stack([expected, *np.rint([expected - reach, expected + reach]).clip(0, total) + 0.0])


def _filled_in(coarse: _Part, fine: _Part, edges: NDArray[np.int32], method: str) -> Doubles:
    """The coarse part tells only children from the rest. On each side it is shared out as the fine part is, and the
    bounds on those shares (Wilson's) run from 0 to 1 where the fine part has nobody."""
    sides = _bounded(coarse, _SIDES, method, _CHILDHOOD_SHAPE)
    counts = np.zeros((3, len(edges) - 1))
    for side, (start, end) in zip(sides.T, pairwise(_SIDES), strict=True):
        cuts = np.concatenate([[start], edges.clip(start, end), [end]]).astype(np.int32)
        seen = _bounded(fine, cuts, method, smooth_shapes())[0] + 1e-3 * _native.bin_sums(coarse.usual[None], cuts)[0]
        size, shares = seen.sum(), seen[1:-1] / seen.sum()
        middle = (size * shares + _Z_90**2 / 2) / (size + _Z_90**2)
        reach = _Z_90 * np.sqrt(size * shares * (1 - shares) + _Z_90**2 / 4) / (size + _Z_90**2)
        widths = np.diff(cuts)[1:-1] / (end - start)
        low, high = (np.where(widths % 1, bound, widths) for bound in (middle - reach, middle + reach))
        counts += side[:, None] * np.stack([shares, low, high])
    return np.stack([counts[0], np.floor(counts[1].clip(min=0)), np.ceil(counts[2] - 1e-9).clip(max=len(coarse.probs))])
