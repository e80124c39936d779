"""Visits and matches as table rows. The source comes last, so that rows line up while they stream."""

from datetime import tzinfo

from edgeage.cli.output.text import aged_by_cells, offset_text, route_text, start_text
from edgeage.population.ranking import Match
from edgeage.results import Visit

_VISIT_ROW = "{:<20}  {:>7}  {:>6}  {:<10}  {:<16}  {}"
_MATCH_ROW = "{:>4}  {:>10}  {:>6}  {:<10}  {:<16}  {:<20}  {:<11}  {}"
VISIT_HEADER = _VISIT_ROW.format("start", "seconds", "age", "90% range", "by", "source")
MATCH_HEADER = _MATCH_ROW.format("rank", "chance", "age", "90% range", "by", "start", "in its file", "source")


def visit_row(visit: Visit) -> str:
    return _VISIT_ROW.format(
        start_text(visit), f"{visit.end - visit.start:.1f}", *aged_by_cells(visit), route_text(visit)
    )


def match_row(rank: int, match: Match, tz: tzinfo | None) -> str:
    visit = match.item
    chance = f"{match.probability:.1%}" if match.at_most is None else f"up to {match.at_most:.0%}"
    # A visit may span several files. Its `file` is the one with its shot, and only the shot's time counts from there.
    offset = offset_text(visit.shot.seconds) if visit.file and visit.shot else "-"
    return _MATCH_ROW.format(rank, chance, *aged_by_cells(visit), start_text(visit, tz), offset, route_text(visit))
