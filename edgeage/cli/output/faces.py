"""One image's outcome as table rows, a JSON line or CSV rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from edgeage.cli.output.text import AGE_COLUMNS, age_cells, csv_lines, json_line
from edgeage.escaping import as_text, printable
from edgeage.gate import Gate
from edgeage.results import Corners, Face, Person

CORNERS = "x1", "y1", "x2", "y2"
Found = TypeVar("Found", Face, Person)


def box_text(box: Corners) -> str:
    return ",".join(f"{edge:.0f}" for edge in box)


def box_cells(box: Corners) -> dict[str, float]:
    return {corner: round(edge, 1) for corner, edge in zip(CORNERS, box, strict=True)}


class PhotoFormat(ABC, Generic[Found]):
    @abstractmethod
    def header(self) -> str | None: ...

    @abstractmethod
    def record(self, file: str, found: Sequence[Found], error: str | None) -> str: ...


@dataclass(frozen=True)
class FaceFormat(PhotoFormat[Face]):
    gate: Gate | None = None

    def _verdict(self, face: Face) -> dict[str, str]:
        return self.gate(face).to_dict() if self.gate else {}


class FaceTable(FaceFormat):
    """The file comes last, so that rows line up while they stream."""

    def header(self) -> str:
        return self._row("face", "age", "90% range", f"{self.gate.limit}+" if self.gate else "", "box", "file")

    def record(self, file: str, found: Sequence[Face], error: str | None) -> str:
        if not found:
            return self._row("-", "-", "(unreadable)" if error else "(no face)", "-", "", file)
        rows = []
        for number, face in enumerate(found, 1):
            years = face.age.label if face.age else "-"
            interval = face.age.range_label if face.age else f"({face.problem})"
            verdict = self._verdict(face).get("verdict", "")
            rows.append(self._row(str(number), years, interval, verdict, box_text(face.box), file))
        return "\n".join(rows)

    def _row(self, number: str, years: str, interval: str, verdict: str, box: str, file: str) -> str:
        verdict_cell = f"{verdict:<8}" if self.gate else ""
        return f"{number:>4}  {years:>5}  {interval:<15}  {verdict_cell}{box:<23}  {printable(file)}"


class FaceJson(FaceFormat):
    def header(self) -> None:
        return None

    def record(self, file: str, found: Sequence[Face], error: str | None) -> str:
        entries = [face.to_dict() | self._verdict(face) for face in found]
        return json_line({"file": file, "faces": entries, "error": error})


class FaceCsv(FaceFormat):
    """A row per face, and one for an image without any."""

    def header(self) -> str:
        return ",".join(self._columns())

    def record(self, file: str, found: Sequence[Face], error: str | None) -> str:
        shared: dict[str, object] = {"file": as_text(file), "error": as_text(error or "")}
        rows = [shared | self._cells(number, face) for number, face in enumerate(found, 1)]
        return csv_lines(self._columns(), rows or [shared])

    def _columns(self) -> tuple[str, ...]:
        verdicts = ("verdict", "reason") if self.gate else ()
        return "file", "face", *CORNERS, "score", *AGE_COLUMNS, "problem", "error", *verdicts

    def _cells(self, number: int, face: Face) -> dict[str, object]:
        return {
            "face": number,
            **box_cells(face.box),
            "score": round(face.score, 4),
            **(age_cells(face.age) if face.age else {}),
            "problem": face.problem,
            **self._verdict(face),
        }


FACE_FORMATS: dict[str, type[FaceFormat]] = {"table": FaceTable, "json": FaceJson, "csv": FaceCsv}
