"""Counts as a table or as CSV rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

from edgeage.age import CUES
from edgeage.cli.output.text import csv_lines
from edgeage.escaping import as_text, printable
from edgeage.parsing import group_names
from edgeage.population.counting import Counts
from edgeage.store.queries import PERIODS, Row

# The last two came later, so that a program that reads the CSV by position goes on working.
_CUE_COLUMNS = "by_face", "by_gait", "unknown", "by_height", "by_body"
_NOBODY = 0.05  # an upper bound below this is shown as 0


def with_merged_groups(rows: list[Row], edges: Sequence[int]) -> tuple[list[Row], Sequence[int]]:
    """The rows and edges to show. All rows of one query have the same."""
    merged = [replace(row, counts=row.counts.merged) if row.counts else row for row in rows]
    return merged, next((row.counts.groups for row in merged if row.counts), edges)


def row_label(row: Row, by: tuple[str, ...]) -> str:
    if isinstance(row.key, datetime):
        words = [row.key.date().isoformat() if "day" in by else row.key.isoformat(" ", "minutes")]
    else:
        words = [row.key or ("no time" if by else "all")]
    words += [row.names[each] for each in by[1:]]
    if "line" in by and row.direction:
        words.append(row.direction)
    return printable(" ".join(words))


def counts_table(rows: list[Row], by: tuple[str, ...], edges: Sequence[int]) -> str:
    titles = ["people", *group_names(edges), *CUES, "no age"]
    if (by and by[0] in PERIODS) or any(row.watched is not None for row in rows):
        titles.insert(0, "watched")
    if not by:  # its one row reads better as a column
        (row,) = rows
        return aligned([[title, cell] for title, cell in zip(titles, _cells(row, titles), strict=True)])
    return aligned([[", ".join(by), *titles], *([row_label(row, by), *_cells(row, titles)] for row in rows)])


def _cells(row: Row, titles: list[str]) -> list[str]:
    counts = row.counts
    if counts is None or _is_unwatched(row):
        return ["unwatched", *("-" for _ in titles[1:])]
    cells = [watched_text(row.watched)] if titles[0] == "watched" else []
    cells.append(str(counts.total))
    for expected, low, high in zip(counts.expected, counts.low, counts.high, strict=True):
        # A bound may be a sum that rounding leaves a hair off a whole number.
        cells.append(f"{expected:.1f} ({int(round(low, 3))}-{math.ceil(round(high, 3))})" if high >= _NOBODY else "0")
    cells += [str(counts.by_cue[cue]) for cue in CUES]
    return [*cells, str(counts.unknown)]


def _is_unwatched(row: Row) -> bool:
    """Its zeros would say that nobody came."""
    return row.watched == 0 and not (row.counts and row.counts.total)


def watched_text(share: float | None) -> str:
    if share is None:
        return "?"
    return f"{share:.0%}" if share >= 0.01 or not share else "<1%"


def aligned(lines: list[list[str]]) -> str:
    """The first column is set to the left, and the others to the right."""
    label_width, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    padded = ([label.ljust(label_width), *map(str.rjust, cells, widths)] for label, *cells in lines)
    return "\n".join("  ".join(line).rstrip() for line in padded)


def counts_csv(rows: list[Row], by: tuple[str, ...], edges: Sequence[int]) -> Iterator[str]:
    """A line per row and group. Ages are two numbers, because spreadsheets take 5-9 for a date."""
    key_column, *name_columns = by or ("key",)
    figure_columns = "age_from", "age_to", "expected", "low", "high", *_CUE_COLUMNS
    columns = [key_column, *name_columns, "direction", "watched", *figure_columns]
    yield ",".join(columns)
    for row in rows:
        entry = row.to_dict()
        shared = {key_column: as_text(entry["key"] or ""), "direction": row.direction, "watched": entry["watched"]}
        shared.update((column, as_text(row.names[column])) for column in name_columns)
        lines = []
        for group, (low, end) in enumerate(pairwise(edges)):
            figures = _group_figures(row.counts, group) if row.counts and not _is_unwatched(row) else {}
            lines.append({**shared, "age_from": low, "age_to": end - 1, **figures})
        yield csv_lines(columns, lines)


def _group_figures(counts: Counts, group: int) -> dict[str, float]:
    return {
        "expected": round(counts.expected[group], 3),
        "low": round(counts.low[group], 3),
        "high": round(counts.high[group], 3),
        **{f"by_{cue}": counts.by_cue[cue] for cue in CUES},
        "unknown": counts.unknown,
    }
