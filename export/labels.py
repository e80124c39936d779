"""The cells of a label table, in the spellings that people use."""

import hashlib
import re
import unicodedata

from edgeage.age import AGES
from export.tables import number

UNKNOWN = -1
NO_AGE = 0, AGES - 1
SPLITS = ("train", "val", "test")
GENDERS = ("male", "female")
RACES = ("white", "black", "asian", "indian", "other")  # UTKFace's classes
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
_OLDEST_EVER = 122
_SPLIT_NAMES = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}
_GENDER_NAMES = {"m": 0, "male": 0, "man": 0, "boy": 0, "f": 1, "female": 1, "woman": 1, "girl": 1}
_RACE_PATTERNS = (
    "^w$|white|caucasian|european",
    "^b$|black|african|afro",
    "^a$|(?<!south )asian",
    "^indian|south asian",
    ".",
)
_NUMBER = r"(\d+(?:[.,]\d+)?(?:e[+-]\d\d?)?)"
_DATE = r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|\d[/.-]\d+[/.-]\d|\d/\d"


def _years(cell: str) -> int:
    years = number(cell, "age")
    if not 0 <= years <= _OLDEST_EVER:
        raise ValueError(f"the age is {cell!r}; expected 0 to {_OLDEST_EVER} years, or an empty cell")
    return min(int(years), AGES - 1)


def age_range(cells: dict[str, str]) -> tuple[int, int]:
    """The youngest and oldest age that a row allows, both included."""
    text = re.sub(r"\s*(years? old|years?|yrs?|y)$", "", cells["age"].casefold())
    youngest, oldest = NO_AGE
    if not text:
        youngest, oldest = _years(cells["age_min"] or "0"), _years(cells["age_max"] or str(oldest))
    elif match := re.fullmatch(rf"[(\[]?{_NUMBER}\s*(?:-|\u2013|\u2014|to|\.\.|, )\s*{_NUMBER}[)\]]?", text):
        youngest, oldest = _years(match[1]), _years(match[2])
    elif match := re.fullmatch(rf"(?:>=?|\u2265|over|more than)\s*{_NUMBER}|{_NUMBER}\s*(?:\+|and over|or over)", text):
        youngest = _years(match[1] or match[2])
    elif match := re.fullmatch(rf"(?:<|under|less than)\s*{_NUMBER}", text):
        oldest = _years(match[1]) - 1
    elif re.search(_DATE, text):
        raise ValueError(
            f"the age is {cells['age']!r}, a date. A spreadsheet turns ranges such as 3-9 into dates: format the "
            "column as text, or use the columns age_min and age_max"
        )
    else:
        youngest = oldest = _years(text)
    if youngest > oldest:
        raise ValueError(f"the ages run from {youngest} down to {oldest}; expected the younger first")
    return youngest, oldest


def split_name(cell: str) -> str:
    name = _SPLIT_NAMES.get(cell.casefold(), cell.casefold())
    if name and name not in SPLITS:
        raise ValueError(f"the split is {cell!r}; expected one of {', '.join(SPLITS)}")
    return name


def gender_class(cell: str) -> int:
    if cell[:1].isdigit():
        raise ValueError(f"the gender is {cell!r}, and data sets number genders both ways; expected male or female")
    return _GENDER_NAMES.get(cell.casefold(), UNKNOWN)


def race_class(cell: str) -> int:
    if not cell[:1].isdigit():
        return next((n for n, names in enumerate(_RACE_PATTERNS) if re.search(names, cell.casefold())), UNKNOWN)
    if number(cell, "race class") not in range(len(RACES)):
        raise ValueError(f"the race class is {cell!r}; expected 0 to {len(RACES) - 1}, or a name")
    return int(number(cell, "race class"))


def person_key(cell: str) -> str:
    """A spreadsheet writes 007 as 7 or 7.0, and people type names in any case."""
    match = re.fullmatch(r"0*(\d+)([.,]0+)?", cell)
    return match[1] if match else " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def lot(name: str) -> float:
    """A number from 0 to 1 that depends on nothing but the name."""
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:6], "big") / 2**48


def assign_splits(people: list[str], given: list[str]) -> list[str]:
    """Keeps the given splits, and each person on one side. The rest go 80/10/10 by a lot that later additions do not
    change. Where splits are given but none is val, a tenth of train becomes it."""
    sides = {person: split for person, split in zip(people, given, strict=True) if split}
    lacks_val = "val" not in sides.values()

    def side(person: str) -> str:
        draw = lot(person)
        if person in sides:
            return "val" if lacks_val and sides[person] == "train" and draw < 0.1 else sides[person]
        return "val" if draw < 0.1 else "test" if draw < 0.2 else "train"

    return [side(person) for person in people]
