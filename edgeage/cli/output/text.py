"""Ages and visits in a few words, and as CSV and JSON."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Any

from edgeage.age import Age
from edgeage.escaping import printable
from edgeage.results import Person, Visit

AGE_COLUMNS = "age", "low", "high", "mean", "std"


def aged_by_cells(who: Person | Visit) -> tuple[str, str, str]:
    """The age; how sure it is, or why there is none; and its cues."""
    if who.age is None:
        return "-", f"({who.problem})" if who.problem else "", "-"
    return who.age.label, who.age.range_label, "+".join(who.cues) or who.age.cue


def age_caption(age: Age) -> str:
    return f"{age.label} ({age.range_label})"


def start_text(visit: Visit, tz: tzinfo | None = None) -> str:
    """The clock time, or else the time into the file."""
    if visit.started_at is None:
        return offset_text(visit.start)
    started_at = visit.started_at.astimezone(tz) if tz else visit.started_at
    return f"{started_at:%Y-%m-%d %H:%M:%S}"


def offset_text(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}"


def route_text(visit: Visit) -> str:
    """The source, with the lines crossed and the zones entered."""
    events = [f"{crossing.line} {crossing.direction}" for crossing in visit.crossings]
    events += [f"{zone} {seconds:.1f} s" for zone, seconds in visit.dwell.items() if seconds]
    return printable(f"{visit.source}: {', '.join(events)}" if events else visit.source)


def age_cells(age: Age) -> dict[str, float]:
    """Where the cues tell only a group, `low` and `high` are its ends."""
    group = age.group
    if group:
        return {"low": group.start, "high": group.end - 1}
    values = age.years, *age.interval(), age.mean, age.std
    return {column: round(value, 2) for column, value in zip(AGE_COLUMNS, values, strict=True)}


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """A cell that a row lacks is empty."""
    text = io.StringIO()
    csv.DictWriter(text, columns, lineterminator="\n").writerows(rows)
    return text.getvalue().removesuffix("\n")


def json_line(content: dict[str, Any]) -> str:
    return json.dumps(content, allow_nan=False)
