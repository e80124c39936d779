"""A report on the terminal."""

from collections import Counter
from datetime import datetime

from edgeage.cli.output.counts import aligned, watched_text
from edgeage.escaping import printable
from edgeage.reports.counts import Report
from edgeage.reports.sections import DECIMALS, Column, Section


def report_text(report: Report, *, totals_only: bool) -> str:
    if not report.edges:
        return "Nothing with a time was watched."
    starts = _time_labels(report.edges)
    blocks = [f"{starts[0]} to {starts[-1]}, {report.timezone}"]
    for section in report.sections:
        blocks.append(_section_text(section, [] if totals_only else starts[:-1]))
    return "\n\n".join(blocks)


def _time_labels(edges: list[datetime]) -> list[str]:
    """When clocks go back, a time that comes twice has its offset."""
    clocks = [f"{edge:%Y-%m-%d %H:%M}" for edge in edges]
    repeated = {clock for clock, count in Counter(clocks[:-1]).items() if count > 1}  # the end may be seconds after
    return [f"{clock} {edge:%z}" if clock in repeated else clock for clock, edge in zip(clocks, edges, strict=True)]


def _section_text(section: Section, starts: list[str]) -> str:
    columns = [column for column in section.columns if column.role != "cue"]
    place = printable(f"{section.kind} {section.name}") if section.name else "in view"
    lines = [[place, *map(_title, columns)]]
    lines += [[start, *(_figure(column, column.values[row]) for column in columns)] for row, start in enumerate(starts)]
    lines.append(["total", *(_figure(column, column.total) for column in columns)])
    if any(column.bounds for column in columns):
        ranges = ["{} to {}".format(*column.bounds) if column.bounds else "" for column in columns]
        lines.append(["90% range", *ranges])
    notes = [f"{column.total} {_title(column)}" for column in section.columns if column.role == "cue"]
    notes += [f"{count} with no age: {printable(problem)}" for problem, count in section.problems.items()]
    return "\n".join(filter(None, [aligned(lines), ", ".join(notes)]))


def _title(column: Column) -> str:
    return printable(column.title if column.direction in (None, column.title) else f"{column.direction} {column.title}")


def _figure(column: Column, value: float | None) -> str:
    if column.role == "watched":
        return watched_text(value)
    return "-" if value is None else f"{value:.{DECIMALS[column.role]}f}"
