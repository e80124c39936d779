"""edgeage estimate and edgeage demo."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO, TypeVar

import click

from edgeage.age import Age
from edgeage.backends.choice import in_precision
from edgeage.batching import batches
from edgeage.cli.common import sample_portrait
from edgeage.cli.options import gait_model_option, min_face_option, model_options, output_format, people_model_option
from edgeage.cli.output.faces import FACE_FORMATS, FaceTable, PhotoFormat
from edgeage.cli.output.people import PEOPLE_FORMATS
from edgeage.cli.output.walks import WALK_FORMATS, WalkFormat
from edgeage.errors import InputError
from edgeage.escaping import printable
from edgeage.estimator import Estimator
from edgeage.gait.model import FPS_RANGE, HEIGHT_RANGE
from edgeage.gate import DEFAULT_FALSE_ACCEPT
from edgeage.media.files import SUFFIXES
from edgeage.media.folders import Found, files_under, folders_under, is_folder
from edgeage.media.masks import read_mask, read_masks
from edgeage.models.manifest import DEFAULT_GAIT_MODEL, PEOPLE_MODEL
from edgeage.results import Face, Person

Result = TypeVar("Result", Face, Person)
_ROWS_WITHOUT_PROGRESS = 50  # fewer rows on a terminal are their own progress
draw_option = click.option(
    "--draw", type=click.Path(file_okay=False, path_type=Path), help="Write annotated pictures to this folder."
)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="One JSON line per image.")
@click.option("--csv", "as_csv", is_flag=True, help="One CSV row per face.")
@click.option(
    "--at-least", type=click.IntRange(1, 100), help="Also say whether each face is this old: over, under or unsure."
)
@click.option(
    "--false-accept",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help=f"The share of those up to 5 years too young who may get 'over'.  [default: {DEFAULT_FALSE_ACCEPT}]",
)
@draw_option
@min_face_option
@click.option("--people", "whole_people", is_flag=True, help="Age whole people, with or without a face.")
@people_model_option
@click.option("--gait", "walks", is_flag=True, help="PATHS are walks: folders of masks, or gait energy images.")
@gait_model_option
@click.option("--fps", type=click.FloatRange(*FPS_RANGE), help="The masks' frame rate, which lets cadence count.")
@click.option("--height-m", type=click.FloatRange(*HEIGHT_RANGE), help="The walker's height in metres.")
@click.option("--threads", type=click.IntRange(1), help="How many files to work on at once.")
@model_options
def estimate(
    paths: Sequence[Path],
    as_json: bool,
    as_csv: bool,
    at_least: int | None,
    false_accept: float | None,
    draw: Path | None,
    whole_people: bool,
    walks: bool,
    fps: float | None,
    height_m: float | None,
    **settings: Any,
) -> None:
    """Estimate the age of every face in image files and folders, of whole people, or of walkers."""
    form = output_format(as_json, as_csv)
    if false_accept and not at_least:
        raise click.UsageError("--false-accept needs --at-least.")
    if walks and (at_least or draw or settings["min_face"]):
        raise click.UsageError("--at-least, --draw and --min-face are for faces, and do not go with --gait.")
    if not walks and (fps is not None or height_m is not None or settings["gait"] != DEFAULT_GAIT_MODEL):
        raise click.UsageError("--fps, --height-m and --gait-model need --gait.")
    if whole_people and (walks or at_least):
        raise click.UsageError("--people goes with neither --gait nor --at-least, which reads faces alone.")
    if not whole_people and settings["people"] != PEOPLE_MODEL:
        raise click.UsageError("--people-model needs --people.")
    estimator = Estimator(**settings)
    if walks:
        succeeded = _report_walks(estimator, paths, WALK_FORMATS[form], fps, height_m)
    else:
        gate = estimator.gate(at_least, false_accept or DEFAULT_FALSE_ACCEPT) if at_least else None
        files = [found for path in paths for found in files_under(path, SUFFIXES, "pictures", skipped=draw)]
        if whole_people:
            succeeded = _report(estimator, files, _people_in, PEOPLE_FORMATS[form], draw)
        else:
            succeeded = _report(estimator, files, _faces_in, FACE_FORMATS[form](gate), draw)
    sys.exit(0 if succeeded else 1)


@click.command()
@draw_option
@model_options
def demo(draw: Path | None, **settings: Any) -> None:
    """Estimate the age in a sample portrait."""
    if not _report(Estimator(**settings), [Found(sample_portrait())], _faces_in, FaceTable(), draw):
        sys.exit(1)
    click.echo("That is Grace Hopper, at 77. Try your own: edgeage estimate PHOTO_OR_FOLDER --draw annotated", err=True)


def _faces_in(estimator: Estimator, paths: Iterable[Path]) -> Iterator[list[Face] | InputError]:
    return estimator.estimate_many(paths, return_errors=True)


def _people_in(estimator: Estimator, paths: Iterable[Path]) -> Iterator[list[Person] | InputError]:
    for batch in batches(estimator.estimate_people, paths, estimator.threads):
        yield from batch


def _report(
    estimator: Estimator,
    files: list[Found],
    find: Callable[[Estimator, Iterable[Path]], Iterator[list[Result] | InputError]],
    form: PhotoFormat[Result],
    draw: Path | None,
) -> bool:
    """Returns whether every file was read."""
    if sys.stderr.isatty():
        click.echo(f"{in_precision(estimator.device, estimator.precision)}: {estimator.device_reason}", err=True)
    results = find(estimator, (found.path for found in files if not found.error))
    steps, write = _with_progress(files)
    write_record = write if sys.stdout.isatty() else click.echo
    header = form.header()
    succeeded = True
    for found in steps:
        result = found.error or next(results)
        if isinstance(result, InputError):
            results_of_file = []
            error: str | None = str(result)
        else:
            results_of_file = result
            error = _draw(found.path, result, draw) if draw else None
        record = form.record(str(found.path), results_of_file, error)
        # The header waits for the first record, so that a model that cannot be loaded prints no empty table.
        write_record(f"{header}\n{record}" if header else record, sys.stdout)
        header = None
        if error:
            succeeded = False
            write(printable(error), sys.stderr)
    return succeeded


def _with_progress(files: list[Found]) -> tuple[Iterable[Found], Callable[[str, TextIO], None]]:
    """The files, under a progress bar where one helps; and how to print a line without breaking the bar."""
    min_files = _ROWS_WITHOUT_PROGRESS if sys.stdout.isatty() else 2
    if not sys.stderr.isatty() or len(files) < min_files:
        return files, click.echo
    from tqdm import tqdm  # it takes longer to import than several photos do to read

    return tqdm(files, unit=" images", leave=False), tqdm.write


def _draw(path: Path, results: Sequence[Face | Person], folder: Path) -> str | None:
    """Returns the error, if there is one."""
    from edgeage.cli.output.photo import save_annotated  # Pillow's drawing is slow to import

    try:
        save_annotated(path, results, folder)
    except InputError as error:
        return str(error)
    return None


def _report_walks(
    estimator: Estimator, paths: Sequence[Path], form: WalkFormat, fps: float | None, height_m: float | None
) -> bool:
    """Returns whether every walk got an age."""
    if form.header:
        click.echo(form.header)
    succeeded = True
    for path in (walk for given in paths for walk in folders_under(given, SUFFIXES)):
        try:
            record = form.record(str(path), _walker_age(estimator, path, fps, height_m), None)
        except InputError as error:
            succeeded = False
            message = str(error) if str(path) in str(error) else f"{path}: {error}"
            click.echo(printable(message), err=True)
            record = form.record(str(path), None, message)
        click.echo(record)
    return succeeded


def _walker_age(estimator: Estimator, path: Path, fps: float | None, height_m: float | None) -> Age:
    """A folder holds a mask for each frame, and a file is a gait energy image."""
    if is_folder(path):
        return estimator.estimate_gait(read_masks(path), fps=fps, height_m=height_m)
    return estimator.estimate_gait(gei=read_mask(path), height_m=height_m)
