"""Who is likeliest to be of some age."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from edgeage import _native
from edgeage.age import AGES, OLDEST_PERSON, Age
from edgeage.errors import InputError
from edgeage.population.items import Items, gather
from edgeage.population.votes import check_rows

DEFAULT_TOP = 20
_ROWS_CHECKED = 64  # besides the matches: checking all would take far longer than the search


@dataclass(frozen=True, eq=False)
class Match:
    """One result of a search.

    Attributes:
        index: The item's position among those searched.
        item: The item itself: what was passed in, a row of an array, or a store's `Visit`.
        probability: That it is of the age asked for.
        at_most: Where its cues cannot tell that age from those around it, the probability of the wider group that they
            can tell. Show this then, because `probability` owes the rest to the prior. Otherwise None.
    """

    index: int
    item: Any
    probability: float
    at_most: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields, in types that strict JSON takes."""
        item = self.item.tolist() if isinstance(self.item, np.ndarray) else self.item.to_dict()
        at_most = None if self.at_most is None else round(self.at_most, 7)
        return {"index": self.index, "probability": round(self.probability, 7), "at_most": at_most, "item": item}


def new_match(index: int, item: Any, age: Age | None, mass: float, years: range) -> Match:
    """`age` is None for a row of an array."""
    at_most = None
    if age is not None:
        group = age.model_info.widen(years.start, years.stop)
        if group != (years.start, years.stop):
            at_most = age.prob(*group)
    return Match(index, item, min(mass, 1.0), at_most)


def search(items: Items, age: float | tuple[float, float], top: int = DEFAULT_TOP) -> list[Match]:
    """Finds the people who are likeliest to be of some age.

    Args:
        items: `Age`s, `Face`s, `Person`s or `Visit`s; or an (N, 101) array. Those without an age are passed over.
        age: Years, such as 6; or a range with its end exclusive, such as (30, 40).
        top: How many to return at most.

    Returns:
        The matches, best first. Ties keep their order.

    Raises:
        EdgeAgeError: An item is none of those, or an argument is wrong.
    """
    years = checked_query(age, top)
    people = gather(items)
    rows, masses = _native.top_rows(people.probs, years.start, years.stop, min(top, len(people.probs) + 1))
    check_rows(people.probs, np.append(rows, np.arange(min(_ROWS_CHECKED, len(people.probs)))))
    matches = []
    for row, mass in zip(rows.tolist(), masses.tolist(), strict=True):
        index = people.aged[row]
        matches.append(new_match(index, people.items[index], people.ages[row] if people.ages else None, mass, years))
    return matches


def checked_query(age: Any, top: int) -> range:
    """The columns whose sum ranks people. The last column stands for all greater ages."""
    if not (isinstance(top, Integral) and top >= 1):
        raise InputError(f"top is {top!r}; expected a whole number, 1 or more.")
    if _is_years(age) and age < OLDEST_PERSON + 1:
        year = min(int(age), AGES - 1)
        return range(year, year + 1)
    if isinstance(age, tuple | list) and len(age) == 2 and all(map(_is_years, age)):
        low, high = age
        years = range(math.ceil(min(low, AGES - 1)), math.ceil(min(high, AGES)))
        if years and low < high:
            return years
    raise InputError(
        f"age is {age!r}; expected years, such as 6, or a range that leaves out its end, such as (30, 40)."
    )


def _is_years(value: Any) -> bool:
    return isinstance(value, Real) and float(value) >= 0
