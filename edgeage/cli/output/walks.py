"""One walk's outcome as a table row, a JSON line or a CSV row."""

from collections.abc import Callable
from typing import NamedTuple

from edgeage.age import CHILDHOOD_ENDS, Age
from edgeage.cli.output.text import AGE_COLUMNS, age_cells, csv_lines, json_line
from edgeage.escaping import as_text, printable

_ROW = "{:>6}  {:<10}  {:>8}  {:<9}  {}"
_COLUMNS = "file", *AGE_COLUMNS, "model", "synthetic", "error"


class WalkFormat(NamedTuple):
    header: str | None
    record: Callable[[str, Age | None, str | None], str]  # of the file, its age and its error


def _table_row(file: str, age: Age | None, _error: str | None) -> str:
    if age is None:
        return _ROW.format("-", "(no age)", "-", "-", printable(file))
    child = f"{age.prob(0, CHILDHOOD_ENDS):.0%}"
    training = "synthetic" if age.synthetic else "real"
    return _ROW.format(age.label, age.range_label, child, training, printable(file))


def _json_line(file: str, age: Age | None, error: str | None) -> str:
    return json_line({"file": file, "age": age.to_dict() if age else None, "error": error})


def _csv_row(file: str, age: Age | None, error: str | None) -> str:
    cells: dict[str, object] = {"file": as_text(file), "error": as_text(error or "")}
    if age:
        cells |= {**age_cells(age), "model": as_text(age.model), "synthetic": age.synthetic}
    return csv_lines(_COLUMNS, [cells])


WALK_FORMATS = {
    "table": WalkFormat(_ROW.format("age", "90% range", f"under {CHILDHOOD_ENDS}", "training", "walk"), _table_row),
    "json": WalkFormat(None, _json_line),
    "csv": WalkFormat(",".join(_COLUMNS), _csv_row),
}
