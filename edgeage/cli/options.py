"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from edgeage.backends.choice import DEVICES
from edgeage.face.scan import MIN_FACE_WIDTH
from edgeage.models.manifest import DEFAULT_FACE_MODEL, DEFAULT_GAIT_MODEL, PEOPLE_MODEL, PRECISIONS

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)

min_face_option = click.option(
    "--min-face", type=click.IntRange(MIN_FACE_WIDTH), help="The narrowest face to find, in pixels."
)
gait_model_option = click.option(
    "--gait-model", "gait", default=DEFAULT_GAIT_MODEL, show_default=True, help="A bundled name or a folder."
)
people_model_option = click.option(
    "--people-model", "people", default=PEOPLE_MODEL, help="A folder with your own person detector."
)


def with_options(command: Command, *options: Callable[[Command], Command]) -> Command:
    """The help lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def model_options(command: Command) -> Command:
    return with_options(
        command,
        click.option("--face", default=DEFAULT_FACE_MODEL, show_default=True, help="A bundled name or a model folder."),
        click.option("--device", type=click.Choice(["auto", *DEVICES]), default="auto", show_default=True),
        click.option("--precision", type=click.Choice(["auto", *PRECISIONS]), default="auto", show_default=True),
    )


def output_format(as_json: bool, as_csv: bool) -> str:
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    if as_json:
        return "json"
    return "csv" if as_csv else "table"
