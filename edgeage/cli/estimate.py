"""edgeage estimate and edgeage demo."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from edgeage.cli.common import model_options, printable, sample_portrait
from edgeage.cli.reports import Csv, JsonLines, Report, Table
from edgeage.errors import InputError
from edgeage.estimator import Estimator
from edgeage.face.scan import SMALLEST_FACE
from edgeage.media.files import SUFFIXES

draw_option = click.option(
    "--draw", type=click.Path(file_okay=False, path_type=Path), help="Write annotated pictures to this folder."
)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="One JSON line per image.")
@click.option("--csv", "as_csv", is_flag=True, help="One CSV row per face.")
@draw_option
@click.option("--min-face", type=click.IntRange(SMALLEST_FACE), help="The narrowest face to find, in pixels.")
@click.option("--threads", type=click.IntRange(1), help="How many files to work on at once.")
@model_options
def estimate(paths: Sequence[Path], as_json: bool, as_csv: bool, draw: Path | None, **settings: Any) -> None:
    """Estimate the age of every face in image files and folders."""
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    report: Report = JsonLines() if as_json else Csv() if as_csv else Table()
    if not _report(Estimator(**settings), [item for path in paths for item in _files(path, draw)], report, draw):
        sys.exit(1)


@click.command()
@draw_option
@model_options
def demo(draw: Path | None, **settings: Any) -> None:
    """Estimate the age in a sample portrait."""
    portrait = sample_portrait()
    if not _report(Estimator(**settings), [(portrait, None)], Table(), draw):
        sys.exit(1)
    click.echo("That is Grace Hopper, at 77. Try your own: edgeage estimate PHOTO_OR_FOLDER --draw annotated", err=True)


def _files(path: Path, draw: Path | None) -> Iterator[tuple[Path, InputError | None]]:
    """A file as it is; a folder's pictures at any depth, in order, without hidden or annotated ones."""
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        yield path, None
        return
    failures: list[OSError] = []
    skipped = draw.resolve() if draw else None
    found = False
    for folder, inner, names in os.walk(path, onerror=failures.append):
        inner[:] = sorted(name for name in inner if name[0] != "." and Path(folder, name).resolve() != skipped)
        for name in sorted(names):
            if name[0] != "." and Path(name).suffix.lower() in SUFFIXES:
                found = True
                yield Path(folder, name), None
    for failure in failures:
        yield Path(failure.filename), InputError(f"{failure.filename} cannot be listed: {failure.strerror}.")
    if not found and not failures:
        yield path, InputError(f"{path} holds no pictures; expected files ending in {', '.join(SUFFIXES)}.")


def _report(
    estimator: Estimator, files: list[tuple[Path, InputError | None]], report: Report, draw: Path | None
) -> bool:
    """Whether every file was read."""
    if sys.stderr.isatty():
        click.echo(f"{estimator.device} in {estimator.precision}: {estimator.device_reason}", err=True)
    results = estimator.estimate_many((path for path, error in files if not error), return_errors=True)
    succeeded, header = True, report.header()
    # Rows on a terminal are their own progress, and would tear a bar.
    hidden = True if sys.stdout.isatty() and len(files) < 50 else None
    for path, listing_error in tqdm(files, unit=" images", disable=hidden, leave=False):
        result = listing_error or next(results)
        faces, error = ([], str(result)) if isinstance(result, InputError) else (result, None)
        if draw and not error:
            from edgeage.cli.draw import save_annotated

            try:
                save_annotated(path, faces, draw)
            except InputError as failure:
                error = str(failure)
        lines = [*filter(None, [header]), report.record(str(path), faces, error)]
        header = None
        if sys.stdout.isatty():
            tqdm.write("\n".join(lines))
        else:
            click.echo("\n".join(lines))
        if error:
            succeeded = False
            tqdm.write(printable(error), sys.stderr)
    return succeeded
