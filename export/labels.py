"""Parses the cells of a label table, in the spellings that people use, and assigns people to splits."""

import hashlib
import re
import unicodedata
from typing import NamedTuple

from edgeage.age import AGES
from export.tables import number


class AgeRange(NamedTuple):
    """Both ends are inclusive."""

    youngest: int
    oldest: int


UNKNOWN = -1
NO_AGE = AgeRange(0, AGES - 1)
SPLITS = ("train", "val", "test")
GENDERS = ("male", "female")
RACES = ("white", "black", "asian", "indian", "other")  # UTKFace's classes
# Each column's other headings, the likeliest first.
COLUMNS = {
    "age": ("real age", "true age", "age years", "age in years", "years", "age range", "age group"),
    "age_min": ("min age", "age from"),
    "age_max": ("max age", "age to"),
    "person": (
        "person id",
        "subject",
        "subject id",
        "identity",
        "id_num",
        "participant",
        "participant id",
        "patient",
        "patient id",
        "person name",
        "name",
        "id",
    ),
    "split": ("set", "subset", "partition"),
    "gender": ("sex",),
}
_MAX_PLAUSIBLE_AGE = 122
_VAL_SHARE = 0.1
_TEST_SHARE = 0.1
_SPLIT_NAMES = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}
_GENDER_NAMES = {"male": ("m", "male", "man", "boy"), "female": ("f", "female", "woman", "girl")}
# The first match wins.
_RACE_PATTERNS = {
    "white": "^w$|white|caucasian|european",
    "black": "^b$|black|african|afro",
    "asian": "^a$|(?<!south )asian",
    "indian": "^indian|south asian",
    "other": ".",
}
_NUMBER = r"(\d+(?:[.,]\d+)?(?:e[+-]\d\d?)?)"
_UNIT = r"\s*(years? old|years?|yrs?|y)$"
_BETWEEN = rf"[(\[]?{_NUMBER}\s*(?:-|\u2013|\u2014|to|\.\.|, )\s*{_NUMBER}[)\]]?"
_AT_LEAST = rf"(?:>=?|\u2265|over|more than)\s*{_NUMBER}|{_NUMBER}\s*(?:\+|and over|or over)"
_UNDER = rf"(?:<|under|less than)\s*(?P<limit>{_NUMBER})"
_DATE = r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|\d[/.-]\d+[/.-]\d|\d/\d"


def _years(cell: str) -> int:
    years = number(cell, "age")
    if not 0 <= years <= _MAX_PLAUSIBLE_AGE:
        raise ValueError(f"the age is {cell!r}; expected 0 to {_MAX_PLAUSIBLE_AGE} years, or an empty cell")
    return min(int(years), NO_AGE.oldest)


def age_range(cells: dict[str, str]) -> AgeRange:
    """The ages that a row allows, from its `age`, or else from its `age_min` and `age_max`."""
    text = re.sub(_UNIT, "", cells["age"].casefold())
    youngest, oldest = NO_AGE
    if not text:
        if cells["age_min"]:
            youngest = _years(cells["age_min"])
        if cells["age_max"]:
            oldest = _years(cells["age_max"])
    elif match := re.fullmatch(_BETWEEN, text):
        youngest, oldest = map(_years, match.groups())
    elif match := re.fullmatch(_AT_LEAST, text):
        after_words, before_words = match.groups()
        youngest = _years(after_words or before_words)
    elif match := re.fullmatch(_UNDER, text):
        oldest = _years(match["limit"]) - 1
    elif re.search(_DATE, text):
        raise ValueError(
            f"the age is {cells['age']!r}, a date. A spreadsheet turns ranges such as 3-9 into dates: format the "
            "column as text, or use the columns age_min and age_max"
        )
    else:
        youngest = _years(text)
        oldest = youngest
    if youngest > oldest:
        raise ValueError(f"the ages run from {youngest} down to {oldest}; expected the younger first")
    return AgeRange(youngest, oldest)


def split_name(cell: str) -> str:
    name = _SPLIT_NAMES.get(cell.casefold(), cell.casefold())
    if name and name not in SPLITS:
        raise ValueError(f"the split is {cell!r}; expected one of {', '.join(SPLITS)}")
    return name


def gender_class(cell: str) -> int:
    """An index into GENDERS, or UNKNOWN."""
    if cell[:1].isdigit():
        raise ValueError(f"the gender is {cell!r}, and data sets number genders both ways; expected male or female")
    for gender, names in _GENDER_NAMES.items():
        if cell.casefold() in names:
            return GENDERS.index(gender)
    return UNKNOWN


def race_class(cell: str) -> int:
    """An index into RACES, or UNKNOWN."""
    if cell[:1].isdigit():
        index = number(cell, "race class")
        if index not in range(len(RACES)):
            raise ValueError(f"the race class is {cell!r}; expected 0 to {len(RACES) - 1}, or a name")
        return int(index)
    for race, pattern in _RACE_PATTERNS.items():
        if re.search(pattern, cell.casefold()):
            return RACES.index(race)
    return UNKNOWN


def person_key(cell: str) -> str:
    """One spelling per person: a spreadsheet writes 007 as 7 or 7.0, and people type names in any case."""
    if match := re.fullmatch(r"0*(?P<digits>\d+)([.,]0+)?", cell):
        return match["digits"]
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def hash_fraction(name: str) -> float:
    """A uniform number from 0 to 1 that depends only on the name, so it stays the same when data is added."""
    digest = hashlib.sha256(name.encode(errors="replace")).digest()
    return int.from_bytes(digest[:6], "big") / 2**48


def assign_splits(people: list[str], given: list[str]) -> list[str]:
    """A split per sample, with all of one person's samples in the same split.

    Given splits are kept, and the other people go 80/10/10 by a hash of their name. If no given split is val, a tenth
    of the given train becomes val.
    """
    given_splits = {person: split for person, split in zip(people, given, strict=True) if split}
    has_val = "val" in given_splits.values()

    def split_of(person: str) -> str:
        draw = hash_fraction(person)
        if person in given_splits:
            moves_to_val = not has_val and given_splits[person] == "train" and draw < _VAL_SHARE
            return "val" if moves_to_val else given_splits[person]
        if draw < _VAL_SHARE:
            return "val"
        return "test" if draw < _VAL_SHARE + _TEST_SHARE else "train"

    return [split_of(person) for person in people]
