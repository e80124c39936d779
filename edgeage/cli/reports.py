"""One image's outcome as table rows, a JSON line or CSV rows."""

import csv
import io
import json
from collections.abc import Iterable
from typing import Protocol

from edgeage.cli.common import printable
from edgeage.face.result import Face


class Report(Protocol):
    def header(self) -> str | None: ...

    def record(self, file: str, faces: list[Face], error: str | None) -> str: ...


class Table:
    """The file comes last, so that rows line up while they stream."""

    _ROW = "{:>4}  {:>5}  {:<15}  {:<23}  {}"

    def header(self) -> str:
        return self._ROW.format("face", "age", "90% range", "box", "file")

    def record(self, file: str, faces: list[Face], error: str | None) -> str:
        rows = []
        for number, face in enumerate(faces, 1):
            years = f"{face.age.years:.1f}" if face.age else "-"
            span = "{} to {}".format(*face.age.interval()) if face.age else f"({face.problem})"
            rows.append((str(number), years, span, ",".join(f"{edge:.0f}" for edge in face.box)))
        rows = rows or [("-", "-", "(unreadable)" if error else "(no face)", "")]
        return "\n".join(self._ROW.format(*row, printable(file)) for row in rows)


class JsonLines:
    def header(self) -> None:
        return None

    def record(self, file: str, faces: list[Face], error: str | None) -> str:
        return json.dumps({"file": file, "faces": [face.to_dict() for face in faces], "error": error}, allow_nan=False)


class Csv:
    """A row per face, and one for an image without any."""

    _COLUMNS = (
        "file",
        "face",
        "x1",
        "y1",
        "x2",
        "y2",
        "score",
        "age",
        "low",
        "high",
        "mean",
        "std",
        "problem",
        "error",
    )

    def header(self) -> str:
        return ",".join(self._COLUMNS)

    def record(self, file: str, faces: list[Face], error: str | None) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, self._COLUMNS, lineterminator="\n")
        for row in [dict(self._cells(number, face)) for number, face in enumerate(faces, 1)] or [{}]:
            writer.writerow({**row, "file": _as_text(file), "error": _as_text(error or "")})
        return text.getvalue().removesuffix("\n")

    @staticmethod
    def _cells(number: int, face: Face) -> Iterable[tuple[str, object]]:
        yield from {"face": number, "score": round(face.score, 4), "problem": face.problem}.items()
        yield from zip(("x1", "y1", "x2", "y2"), (round(edge, 1) for edge in face.box), strict=True)
        if age := face.age:
            values = (age.years, *age.interval(), age.mean, age.std)
            yield from zip(("age", "low", "high", "mean", "std"), (round(value, 2) for value in values), strict=True)


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a file name as a formula."""
    cell = printable(cell)
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
