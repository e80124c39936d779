"""One image's outcome as table rows, a JSON line or CSV rows."""

import csv
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from edgeage.age import Age
from edgeage.cli.common import as_text, printable
from edgeage.face.result import Face
from edgeage.gate import Gate

AGE_COLUMNS = "age", "low", "high", "mean", "std"
_CORNERS = "x1", "y1", "x2", "y2"


@dataclass(frozen=True)
class Report(ABC):
    gate: Gate | None = None

    @abstractmethod
    def header(self) -> str | None: ...

    @abstractmethod
    def record(self, file: str, faces: list[Face], error: str | None) -> str: ...

    def _verdict(self, face: Face) -> dict[str, str]:
        return self.gate(face).to_dict() if self.gate else {}


class Table(Report):
    """The file comes last, so that rows line up while they stream."""

    _ROW = "{:>4}  {:>5}  {:<15}  {}{:<23}  {}"

    def header(self) -> str:
        return self._ROW.format(
            "face", "age", "90% range", self._cell(f"{self.gate.limit}+" if self.gate else ""), "box", "file"
        )

    def record(self, file: str, faces: list[Face], error: str | None) -> str:
        rows = []
        for number, face in enumerate(faces, 1):
            years = f"{face.age.years:.1f}" if face.age else "-"
            span = "{} to {}".format(*face.age.interval()) if face.age else f"({face.problem})"
            verdict = self._cell(self._verdict(face).get("verdict", ""))
            rows.append((str(number), years, span, verdict, ",".join(f"{edge:.0f}" for edge in face.box)))
        rows = rows or [("-", "-", "(unreadable)" if error else "(no face)", self._cell("-"), "")]
        return "\n".join(self._ROW.format(*row, printable(file)) for row in rows)

    def _cell(self, verdict: str) -> str:
        return f"{verdict:<8}" if self.gate else ""


class JsonLines(Report):
    def header(self) -> None:
        return None

    def record(self, file: str, faces: list[Face], error: str | None) -> str:
        entries = [face.to_dict() | self._verdict(face) for face in faces]
        return json.dumps({"file": file, "faces": entries, "error": error}, allow_nan=False)


class Csv(Report):
    """A row per face, and one for an image without any."""

    def _columns(self) -> tuple[str, ...]:
        verdicts = ("verdict", "reason") if self.gate else ()
        return "file", "face", *_CORNERS, "score", *AGE_COLUMNS, "problem", "error", *verdicts

    def header(self) -> str:
        return ",".join(self._columns())

    def record(self, file: str, faces: list[Face], error: str | None) -> str:
        rows = [self._cells(number, face) for number, face in enumerate(faces, 1)] or [{}]
        return csv_lines(
            self._columns(), ({**row, "file": as_text(file), "error": as_text(error or "")} for row in rows)
        )

    def _cells(self, number: int, face: Face) -> dict[str, object]:
        return {
            "face": number,
            **{corner: round(edge, 1) for corner, edge in zip(_CORNERS, face.box, strict=True)},
            "score": round(face.score, 4),
            **(age_cells(face.age) if face.age else {}),
            "problem": face.problem,
            **self._verdict(face),
        }


def age_cells(age: Age) -> dict[str, float]:
    values = age.years, *age.interval(), age.mean, age.std
    return {column: round(value, 2) for column, value in zip(AGE_COLUMNS, values, strict=True)}


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    csv.DictWriter(text, columns, lineterminator="\n").writerows(rows)
    return text.getvalue().removesuffix("\n")
