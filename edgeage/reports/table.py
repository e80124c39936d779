"""A table, and the CSV or XLSX file that holds it."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, BinaryIO, NamedTuple

from edgeage.escaping import as_text, printable

Cell = str | float | datetime | None  # a time is on the local clock, because spreadsheets know no zones
_MIN_WIDTH = 11  # in characters
_TIME_WIDTH = 20
_HEADER_HEIGHT = 62  # in points: four lines


class Heading(NamedTuple):
    title: str
    number_format: str | None = None  # a spreadsheet's


class Table(NamedTuple):
    name: str
    headings: list[Heading]
    rows: Iterable[Sequence[Cell]]


def local_time(moment: datetime) -> tuple[datetime, float]:
    """What the clock showed, and its hours from UTC, which tell apart the two hours when clocks go back."""
    hours = (moment.utcoffset() or timedelta()) / timedelta(hours=1)
    return moment.replace(tzinfo=None, microsecond=0), int(hours) if hours.is_integer() else hours


def write_csv(table: Table, file: BinaryIO) -> None:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel needs the mark to read UTF-8
    writer = csv.writer(text)
    writer.writerow([as_text(heading.title) for heading in table.headings])
    writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in table.rows)
    text.detach()


def write_xlsx(table: Table, file: BinaryIO) -> None:
    from openpyxl import Workbook  # slow to import
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet(table.name)

    def cell(value: Cell, heading: Heading) -> Any:
        if isinstance(value, str):
            made = WriteOnlyCell(sheet, printable(value))
            made.data_type = "s"  # or else text that begins with = is a formula
            return made
        if value is None or heading.number_format is None:
            return value
        made = WriteOnlyCell(sheet, value)
        made.number_format = heading.number_format
        return made

    titles = [cell(heading.title, heading) for heading in table.headings]
    for number, (title, heading) in enumerate(zip(titles, table.headings, strict=True), 1):
        title.font = Font(bold=True)
        title.alignment = Alignment(wrap_text=True, vertical="top")
        sheet.column_dimensions[get_column_letter(number)].width = _MIN_WIDTH if heading.number_format else _TIME_WIDTH
    sheet.row_dimensions[1].height = _HEADER_HEIGHT
    sheet.freeze_panes = "B2"
    sheet.append(titles)
    for row in table.rows:
        sheet.append(list(map(cell, row, table.headings)))
    book.save(file)


WRITERS = {"csv": write_csv, "xlsx": write_xlsx}
