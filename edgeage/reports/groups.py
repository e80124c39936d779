"""Age groups with names."""

import re
from typing import NamedTuple

from edgeage.age import AGES
from edgeage.errors import InputError
from edgeage.parsing import AgeRange, group_names, parse_groups
from edgeage.population.counting import checked_edges

DEFAULT_GROUPS = "children=0-12, teenagers=13-19, adults=20-64, seniors=65+"
_MAX_NAME = 40


class Groups(NamedTuple):
    edges: list[int]  # from 0 to past the oldest, so that everyone with an age is in a group
    names: dict[AgeRange, str]

    def is_merged(self, ages: AgeRange) -> bool:
        """Whether these ages reach over several groups, which the cues could not tell apart."""
        return any(ages.low < edge < ages.end for edge in self.edges)

    def title(self, ages: AgeRange) -> str:
        """Never a bare range, because spreadsheets take 5-9 for a date."""
        (years,) = group_names(ages)
        if self.is_merged(ages):
            return f"age {years} (merged)"
        return f"{self.names[ages]} ({years})" if self.names.get(ages) else f"age {years}"


def parse_named_groups(text: str) -> Groups:
    """As `parse_groups`, and any group may begin with NAME=."""
    parts = [part.rpartition("=") for part in re.split(r"[,;]", text)]
    names = [name.strip() for name, _, _ in parts]
    if max(map(len, names)) > _MAX_NAME:
        raise InputError(f"The groups are {text!r:.80}; expected names of at most {_MAX_NAME} characters.")
    edges = checked_edges(parse_groups(",".join(ages for _, _, ages in parts))).tolist()
    ranges = map(AgeRange, edges, edges[1:])
    return Groups(sorted({0, *edges, AGES}), dict(zip(ranges, names, strict=False)))
