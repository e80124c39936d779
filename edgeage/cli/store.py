"""edgeage search, count and purge: questions to a store."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from edgeage.cli.common import wrong_call
from edgeage.cli.options import FILE, Command, output_format, with_options
from edgeage.cli.output.counts import counts_csv, counts_table, with_merged_groups
from edgeage.cli.output.text import json_line
from edgeage.cli.output.visits import MATCH_HEADER, match_row
from edgeage.escaping import printable
from edgeage.parsing import parse_age, parse_groups, parse_time
from edgeage.population.counting import DEFAULT_METHOD, METHODS, PAPER_GROUPS, checked_edges
from edgeage.population.ranking import DEFAULT_TOP
from edgeage.store.filters import Filters, parse_filters
from edgeage.store.queries import BREAKDOWNS, Row, checked_breakdowns
from edgeage.store.store import Store
from edgeage.times import checked_timezone

_MAX_ON_A_SHEET = 500
db_option = click.option("--db", type=FILE, required=True, help="The store that edgeage watch wrote.")
tz_option = click.option("--tz", help="The time zone, such as Europe/Paris.  [default: this computer's]")


def filter_options(command: Command) -> Command:
    options = []
    for name, declared in Filters.declared().items():
        kind = click.Choice(declared.choices, case_sensitive=False) if declared.choices else None
        options.append(click.option(f"--{name}", type=kind, help=declared.help))
    return with_options(command, *options)


@click.command()
@db_option
@filter_options
@tz_option
@click.option("--age", required=True, help="Years, such as 6, 30-39 or 65+.")
@click.option("--top", type=click.IntRange(1), default=DEFAULT_TOP, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="One JSON line per match.")
@click.option("--sheet", type=FILE, help="Write a contact sheet, cut from the original files, to this picture.")
def search(
    db: Path, tz: str | None, age: str, top: int, as_json: bool, sheet: Path | None, **filters: str | None
) -> None:
    """Find the visits that are likeliest to be of some age."""
    if sheet and top > _MAX_ON_A_SHEET:
        raise click.UsageError(f"A sheet holds {_MAX_ON_A_SHEET} pictures at most. Lower --top.")
    with Store(db, create=False) as store, wrong_call():
        timezone = checked_timezone(tz)
        matches = store.search(parse_age(age), top, **parse_filters(filters, timezone))
    if not as_json:
        click.echo(MATCH_HEADER)
    for rank, match in enumerate(matches, 1):
        click.echo(json_line(match.to_dict()) if as_json else match_row(rank, match, timezone))
    if not matches:
        click.echo("No visit with an age passes these filters.", err=True)
    if sheet:
        from edgeage.cli.output.sheet import save_sheet  # FFmpeg and Pillow are slow to import

        problems = save_sheet(matches, sheet, timezone)
        if problems:
            click.echo("\n".join(map(printable, problems)), err=True)
            sys.exit(1)


@click.command()
@db_option
@filter_options
@tz_option
@click.option(
    "--by", type=click.Choice(BREAKDOWNS, case_sensitive=False), multiple=True, help="A row for each. May be repeated."
)
@click.option("--groups", help="Such as 0-17,18-64,65+.  [default: every 5 years to 20, then every 10]")
@click.option("--method", type=click.Choice(METHODS), default=DEFAULT_METHOD, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="One JSON line per row.")
@click.option("--csv", "as_csv", is_flag=True, help="One CSV line per row and group.")
@click.option("--plot", type=FILE, help="Also write a chart to this PNG, SVG or PDF file.")
def count(
    db: Path,
    tz: str | None,
    by: tuple[str, ...],
    groups: str | None,
    method: str,
    as_json: bool,
    as_csv: bool,
    plot: Path | None,
    **filters: str | None,
) -> None:
    """Count visits by age group, with 90% bounds."""
    form = output_format(as_json, as_csv)
    with Store(db, create=False) as store, wrong_call():
        timezone = checked_timezone(tz)
        edges = checked_edges(parse_groups(groups) if groups else PAPER_GROUPS).tolist()
        by = checked_breakdowns(by)
        rows = store.count(by, groups=edges, method=method, tz=timezone, **parse_filters(filters, timezone))
    shown, shown_edges = with_merged_groups(rows, edges)
    if form == "json":
        lines = [json_line(row.to_dict()) for row in rows]
    elif form == "csv":
        lines = list(counts_csv(shown, by, shown_edges))
    else:
        lines = [counts_table(shown, by, shown_edges)]
    click.echo("".join(line + "\n" for line in lines), nl=False)
    if by and rows and rows[-1].key is None:
        click.echo("Some visits have no time. Watch their files again with --start-time.", err=True)
    if form != "json" and list(shown_edges) != edges:
        click.echo("Some age groups are merged, because too few people's cues can tell them apart.", err=True)
    if plot:
        _save_plot(shown, by, shown_edges, plot)


def _save_plot(rows: list[Row], by: tuple[str, ...], edges: Sequence[int], path: Path) -> None:
    try:
        from edgeage.cli.output.plot import save_plot
    except ImportError:
        raise click.ClickException("--plot needs the plot extra. Run: pip install matplotlib") from None
    save_plot(rows, by, edges, path)


@click.command()
@db_option
@click.option("--before", help="Erase visits that started before this time or date, or over 30d ago.")
@click.option("--source", help="Erase only this source's visits.")
@tz_option
def purge(db: Path, before: str | None, source: str | None, tz: str | None) -> None:
    """Erase visits for good."""
    if before is None and source is None:
        raise click.UsageError("Give --before, --source or both.")
    with Store(db, create=False) as store, wrong_call():
        limit = None if before is None else parse_time(before, checked_timezone(tz))
        erased = store.purge(limit, source=source)
    click.echo(f"Erased {erased} visits.")
