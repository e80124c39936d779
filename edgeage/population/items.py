"""The distributions in whatever a caller passes as people."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgeage import _native
from edgeage.age import AGES, Age
from edgeage.arrays import Floats
from edgeage.errors import InputError
from edgeage.face.result import Face

Items: TypeAlias = Iterable[Age | Face | None] | NDArray[Any]
_EXPECTED = f"expected Ages, Faces, or an (N, {AGES}) array of probabilities"
_ONES, _ALL_AGES = np.ones(AGES, np.float32), np.array([0, AGES], np.int32)


class People(NamedTuple):
    items: Sequence[Any] | NDArray[Any]
    places: Sequence[int]  # of the items that have an age
    probs: Floats
    ages: list[Age] | None  # None for an array


def gather(items: Items) -> People:
    if isinstance(items, np.ndarray) and items.dtype != object:
        if items.ndim != 2 or items.shape[1] != AGES or items.dtype.kind not in "uif":
            raise InputError(f"Got a {items.dtype} array of shape {items.shape}; {_EXPECTED}.")
        return People(items, range(len(items)), np.ascontiguousarray(items, np.float32), None)
    if not isinstance(items, Iterable):
        raise InputError(f"Got one {type(items).__name__}; {_EXPECTED}.")
    listed = list(items)
    ages = [item.age if isinstance(item, Face) else item for item in listed]
    for place, age in enumerate(ages):
        if not (age is None or isinstance(age, Age)):
            raise InputError(f"Item {place} is a {type(age).__name__}; {_EXPECTED}. Flatten a list of lists.")
    known = [age for age in ages if age is not None]
    probs = np.array([age.probs for age in known], np.float32).reshape(-1, AGES)
    return People(listed, [place for place, age in enumerate(ages) if age is not None], probs, known)


def votes(probs: Floats, weights: Floats, edges: NDArray[np.int32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Per group, the sum of the reweighted rows' votes, and of their variances."""
    sums, variances, bad_row = _native.group_votes(probs, weights, edges)
    if bad_row >= 0:
        raise InputError(
            f"A row has sum {probs[bad_row].sum():g} and minimum {probs[bad_row].min():g}; expected probabilities "
            "that sum to 1."
        )
    return sums, variances


def check_rows(probs: Floats) -> None:
    votes(probs, _ONES, _ALL_AGES)
