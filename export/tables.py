"""Reads a table as a spreadsheet saves it: any separator, encoding and letter case, with titles and empty rows."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import charset_normalizer
import openpyxl

from edgeage.errors import InputError

MAX_BYTES = 500 * 10**6
_SEPARATORS = ",;\t|"
# Among all code pages, a few accented names would be guessed wrong.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp932", "cp949", "gb18030"]
_HEADER_WITHIN = 100  # lines
_FAULTS_SHOWN = 10
_NO_VALUE = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "missing"}

Lines = Iterator[tuple[int, list[str]]]
Item = TypeVar("Item")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by column; "" where there is no value or no such column


def _key(heading: str) -> str:
    """Without the case, punctuation and unit in which headings differ."""
    return re.sub(r"[\W_]", "", re.sub(r"\((years?|yrs?|y)\)", "", heading.casefold()))


def _text_lines(text: str, separator: str) -> Lines:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def readings(path: Path) -> list[Lines]:
    """Each way to split the file into numbered rows: by sheet, or by separator."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is too large; expected a table of at most {MAX_BYTES // 10**6} MB.")
        content = path.read_bytes()
        if content.startswith(b"PK"):
            sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return [
                enumerate((["" if cell is None else str(cell) for cell in row] for row in sheet.values), 1)
                for sheet in sheets
            ]
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path} is not a table; expected CSV, TSV or XLSX.") from error
    text = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise InputError(f"{path} is not a table; expected CSV, TSV or XLSX.")
    return [_text_lines(str(text), separator) for separator in _SEPARATORS]


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[Sequence[str]], *, keep_others: bool = False
) -> list[Row]:
    """`columns` gives each column's other names, the likeliest first. One column of each group in `required` has to
    be there. `keep_others` also returns the remaining columns, under their own headings."""
    found = []
    for lines in readings(path):
        with suppress(csv.Error):  # a wrong separator
            for line, cells in islice(lines, _HEADER_WITHIN):
                keys = [_key(cell) for cell in cells]
                named = {
                    column: [key for key in map(_key, (column, *others)) if key in keys]
                    for column, others in columns.items()
                }
                if all(any(named[column] for column in group) for group in required):
                    found.append((line, cells, lines, {column: each[0] for column, each in named.items() if each}))
                    break
    if not found:
        wanted = ", and ".join(" or ".join(f'"{name}"' for name in group) for group in required)
        raise InputError(f"{path} has no header row; expected one that names the columns {wanted}.")
    if len(found) > 1:
        raise InputError(f"{path} has {len(found)} sheets with these columns; expected one. Join them.")
    line, header, lines, chosen = found[0]
    keys = [_key(cell) for cell in header]
    if twice := [column for column, key in chosen.items() if keys.count(key) > 1]:
        raise InputError(f'{path}, line {line}: two columns are named "{twice[0]}"; expected one.')
    places = {column: keys.index(key) for column, key in chosen.items()}
    if keep_others:
        places |= {name: place for place, name in enumerate(header) if name and place not in places.values()}
    try:
        return list(_rows(path, lines, header, places, columns))
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}. Look for a quote that is not closed.") from error


def _rows(path: Path, lines: Lines, header: list[str], places: dict[str, int], columns: Iterable[str]) -> Iterator[Row]:
    blank = dict.fromkeys([*columns, *places], "")
    for line, cells in lines:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: has {len(cells)} cells, and the header {len(header)}. Quote any cell that "
                "holds the separator."
            )
        values = {column: cells[place].strip() for column, place in places.items() if place < len(cells)}
        values = {column: value for column, value in values.items() if value.casefold() not in _NO_VALUE}
        if values and cells != header:
            yield Row(line, blank | values)


def parse_rows(path: Path, rows: Iterable[Row], parse: Callable[[dict[str, str]], Item]) -> list[Item]:
    """`parse` raises ValueError for a bad row. All bad rows are reported at once, by line."""
    items, faults = [], []
    for row in rows:
        try:
            items.append(parse(row.cells))
        except ValueError as error:
            faults.append(f"line {row.line}: {error}")
    if faults:
        more = f" And {len(faults) - _FAULTS_SHOWN} more bad rows." if len(faults) > _FAULTS_SHOWN else ""
        raise InputError(f"{path}, {'. Also '.join(faults[:_FAULTS_SHOWN])}.{more}")
    return items


def number(cell: str, what: str) -> float:
    """With a decimal point or a decimal comma."""
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d\d?)?", cell, re.IGNORECASE):
        raise ValueError(f"the {what} is {cell!r}; expected a number")
    return float(cell.replace(",", "."))
