"""The people in one image as table rows, a JSON line or CSV rows."""

from collections.abc import Sequence

from edgeage.cli.output.faces import CORNERS, PhotoFormat, box_cells, box_text
from edgeage.cli.output.text import AGE_COLUMNS, age_cells, aged_by_cells, csv_lines, json_line
from edgeage.escaping import as_text, printable
from edgeage.results import Person

_ROW = "{:>6}  {:>6}  {:<15}  {:<9}  {:<23}  {}"
_COLUMNS = "file", "person", *CORNERS, *AGE_COLUMNS, "cues", "problem", "error"


class PeopleTable(PhotoFormat[Person]):
    def header(self) -> str:
        return _ROW.format("person", "age", "90% range", "by", "box", "file")

    def record(self, file: str, found: Sequence[Person], error: str | None) -> str:
        if not found:
            return _ROW.format("-", "-", "(unreadable)" if error else "(nobody)", "-", "", printable(file))
        rows = [
            _ROW.format(person.id, *aged_by_cells(person), box_text(person.box), printable(file)) for person in found
        ]
        return "\n".join(rows)


class PeopleJson(PhotoFormat[Person]):
    def header(self) -> None:
        return None

    def record(self, file: str, found: Sequence[Person], error: str | None) -> str:
        return json_line({"file": file, "people": [person.to_dict() for person in found], "error": error})


class PeopleCsv(PhotoFormat[Person]):
    """A row per person, and one for an image without any."""

    def header(self) -> str:
        return ",".join(_COLUMNS)

    def record(self, file: str, found: Sequence[Person], error: str | None) -> str:
        shared = {"file": as_text(file), "error": as_text(error or "")}
        rows = [
            {
                **shared,
                "person": person.id,
                **box_cells(person.box),
                **(age_cells(person.age) if person.age else {}),
                "cues": "+".join(person.cues),
                "problem": person.problem,
            }
            for person in found
        ]
        return csv_lines(_COLUMNS, rows or [shared])


PEOPLE_FORMATS: dict[str, PhotoFormat[Person]] = {"table": PeopleTable(), "json": PeopleJson(), "csv": PeopleCsv()}
