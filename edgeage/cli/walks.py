"""edgeage estimate --gait."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from edgeage.age import CHILDHOOD_ENDS, Age
from edgeage.cli.common import as_text, printable
from edgeage.cli.reports import AGE_COLUMNS, age_cells, csv_lines
from edgeage.errors import InputError
from edgeage.estimator import Estimator
from edgeage.media.masks import mask_files, read_mask, read_masks

_ROW = "{:>5}  {:<10}  {:>8}  {:<9}  {}"
_COLUMNS = ("file", *AGE_COLUMNS, "model", "synthetic", "error")


def _walks(path: Path) -> Iterator[Path]:
    """A folder of masks, or the folders of masks inside it."""
    found = False
    failures: list[OSError] = []
    for folder, inner, _ in os.walk(path, onerror=failures.append):
        inner[:] = sorted(name for name in inner if name[0] != ".")
        if mask_files(Path(folder)):
            found = True
            yield Path(folder)
    yield from (Path(failure.filename) for failure in failures)  # reading them gives the error
    if not found and not failures:
        yield path


def _line(form: str, file: str, age: Age | None, error: str | None) -> str:
    if form == "json":
        return json.dumps({"file": file, "age": age and age.to_dict(), "error": error}, allow_nan=False)
    if form == "csv":
        cells = {**age_cells(age), "model": as_text(age.model), "synthetic": age.synthetic} if age else {}
        return csv_lines(_COLUMNS, [{**cells, "file": as_text(file), "error": as_text(error or "")}])
    if age is None:
        return _ROW.format("-", "(no age)", "-", "-", printable(file))
    span, training = "{} to {}".format(*age.interval()), "synthetic" if age.synthetic else "real"
    return _ROW.format(f"{age.years:.1f}", span, f"{age.prob(0, CHILDHOOD_ENDS):.0%}", training, printable(file))


def report_walks(
    estimator: Estimator, paths: Sequence[Path], form: str, fps: float | None, height_m: float | None
) -> bool:
    """Whether every walk got an age. A file is a gait energy image."""
    if form != "json":
        click.echo(
            ",".join(_COLUMNS) if form == "csv" else _ROW.format("age", "90% range", "under 13", "training", "walk")
        )
    succeeded = True
    for path in (walk for given in paths for walk in _walks(given)):
        age, error = None, None
        try:
            if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
                age = estimator.estimate_gait(read_masks(path), fps=fps, height_m=height_m)
            else:
                age = estimator.estimate_gait(gei=read_mask(path), height_m=height_m)
        except InputError as failure:
            succeeded, error = False, str(failure) if str(path) in str(failure) else f"{path}: {failure}"
            click.echo(printable(error), err=True)
        click.echo(_line(form, str(path), age, error))
    return succeeded
