"""edgeage report."""

from pathlib import Path

import click

from edgeage.cli.common import wrong_call
from edgeage.cli.options import FILE
from edgeage.cli.output.files import written
from edgeage.cli.output.report import report_text
from edgeage.cli.store import db_option, filter_options, tz_option
from edgeage.reports.counts import count_report
from edgeage.reports.groups import DEFAULT_GROUPS, parse_named_groups
from edgeage.reports.periods import PERIODS
from edgeage.reports.table import WRITERS, Table
from edgeage.reports.visits import visit_table
from edgeage.store.filters import Filters, parse_filters
from edgeage.store.store import Store
from edgeage.times import checked_timezone


@click.command()
@db_option
@click.option("--out", type=FILE, help="Write this CSV or XLSX file, and print only the totals.")
@filter_options
@tz_option
@click.option("--by", type=click.Choice(PERIODS, case_sensitive=False), default="hour", show_default=True)
@click.option("--groups", default=DEFAULT_GROUPS, show_default=True, help="Age groups, with or without names.")
@click.option("--visits", is_flag=True, help="Write a row for each visit, and no counts.")
def report(
    db: Path, out: Path | None, tz: str | None, by: str, groups: str, visits: bool, **filters: str | None
) -> None:
    """Make a table for a spreadsheet: a row for each period, and columns for each group, line and zone."""
    if out and _format_of(out) not in WRITERS:
        raise click.UsageError("Expected --out to end in .csv or .xlsx.")
    if visits and not out:
        raise click.UsageError("--visits needs --out.")
    with Store(db, create=False) as store:
        with wrong_call():
            timezone = checked_timezone(tz)
            chosen = Filters(**parse_filters(filters, timezone))
        if visits and out:
            with visit_table(store, timezone, chosen) as table:
                _save(table, out)
            return
        with wrong_call():
            counts = count_report(store, by, parse_named_groups(groups), timezone, chosen)
    if out:
        _save(counts.table(), out)
    click.echo(report_text(counts, totals_only=out is not None))
    if counts.undated:
        advice = "Watch their files again with --start-time."
        click.echo(f"{counts.undated} visits have no time, and are in no row. {advice}", err=True)


def _format_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def _save(table: Table, wanted: Path) -> None:
    with written(wanted) as path, path.open("wb") as file:
        WRITERS[_format_of(wanted)](table, file)
