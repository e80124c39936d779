"""The store's small tables: the names and models that visits refer to by number, and the marks."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgeage.age import ModelInfo, checked_tells_apart
from edgeage.errors import InputError
from edgeage.provenance import mean_distribution_of
from edgeage.store.seals import Damage, put, unsealed

SOURCE = "source"
ZONE = "zone"
DEVICE = "device"
DECLARED = 0  # in `views`, in place of a region: all of this source's lines and zones are listed
_NAMES_SHOWN = 12


class Name(NamedTuple):
    role: str  # SOURCE, ZONE, DEVICE, or a direction: a line has a name for each of the two
    text: str


def storable(text: str) -> str:
    """A file's name may hold bytes that are not text."""
    return text.encode(errors="backslashreplace").decode()


def listed(texts: Iterable[str]) -> str:
    return ", ".join(map(repr, sorted(set(texts))[:_NAMES_SHOWN])) or "none"


class Names:
    """For one transaction. Their numbers start at 1. A write reads only the names that it uses."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._numbers: dict[tuple[str, str], int] = {}
        self._texts: dict[int, str] = {}
        self._all: dict[int, Name] | None = None

    @property
    def highest_number(self) -> int:
        return int(self._connection.execute("SELECT coalesce(max(number), 0) FROM names").fetchone()[0])

    def having(self, roles: Sequence[str]) -> dict[int, Name]:
        if self._all is None:
            rows = map(unsealed, self._connection.execute("SELECT * FROM names"))
            self._all = {number: Name(role, text) for number, role, text in rows}
        return {number: name for number, name in self._all.items() if name.role in roles}

    def select(self, noun: str, roles: Sequence[str], text: str | None) -> dict[int, Name]:
        """Those with this text, or all for None. A mistyped name is an error, not a count of zero."""
        known = self.having(roles)
        if text is None:
            return known
        wanted = storable(text) if isinstance(text, str) else None
        chosen = {number: name for number, name in known.items() if name.text == wanted}
        if not chosen:
            others = listed(name.text for name in known.values())
            raise InputError(f"The store has no {noun} {text!r}; expected one that it has: {others}.")
        return chosen

    def text(self, number: int) -> str:
        if number not in self._texts:
            row = self._connection.execute("SELECT * FROM names WHERE number = ?", (number,)).fetchone()
            if row is None:
                raise Damage
            _number, _role, self._texts[number] = unsealed(row)
        return self._texts[number]

    def add(self, role: str, text: str) -> int:
        """Returns its number, also when it was known."""
        if (role, text) not in self._numbers:
            name = Name(role, storable(text))
            found = self._connection.execute("SELECT number FROM names WHERE role = ? AND name = ?", name).fetchone()
            self._numbers[role, text] = found[0] if found else self.highest_number + 1
            if not found:
                put(self._connection, "names", (self._numbers[role, text], *name))
                self._all = None
        return self._numbers[role, text]


class Models:
    """For one transaction. The table is called `kinds`, and a model's number is its index in `infos`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        rows = [tuple(unsealed(row)[1:]) for row in connection.execute("SELECT * FROM kinds ORDER BY number")]
        self._numbers = {row: number for number, row in enumerate(rows)}
        self.infos = [_model_info(*row) for row in rows]

    def add(self, model: ModelInfo) -> int:
        """Returns its number, also when it was known. The same model with another mean distribution gets its own."""
        mean = np.asarray(mean_distribution_of(model), "<f4").tobytes()
        row = storable(model.cue), storable(model.name), bool(model.synthetic), json.dumps(model.tells_apart), mean
        if row not in self._numbers:
            put(self._connection, "kinds", (len(self.infos), *row))
            self._numbers[row] = len(self.infos)
            self.infos.append(_model_info(*row))
        return self._numbers[row]


def _model_info(cue: str, name: str, synthetic: int, tells_apart: str, mean: bytes) -> ModelInfo:
    ages = checked_tells_apart(json.loads(tells_apart))
    return ModelInfo(cue, name, bool(synthetic), ages, np.frombuffer(mean, "<f4"))


def read_learned(connection: sqlite3.Connection, source: str) -> bytes | None:
    found = connection.execute("SELECT * FROM learned WHERE source = ?", (storable(source),)).fetchone()
    _source, state = unsealed(found) if found else (source, None)
    return state


def read_mark(connection: sqlite3.Connection, name: str) -> int:
    """0 for one that was never written."""
    (revision,) = connection.execute("SELECT max(revision) FROM marks WHERE name = ?", (name,)).fetchone()
    if not isinstance(revision, int | None):
        raise Damage
    return revision or 0


def write_mark(connection: sqlite3.Connection, name: str, revision: int) -> None:
    connection.execute("REPLACE INTO marks VALUES (?, ?)", (name, revision))
