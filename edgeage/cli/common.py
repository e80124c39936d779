"""What all commands share."""

import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import click

from edgeage.backends.choice import DEVICES
from edgeage.errors import EdgeAgeError
from edgeage.models.manifest import DEFAULT_FACE_MODEL, PRECISIONS

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
Command = TypeVar("Command", bound=Callable[..., Any])


class Commands(click.Group):
    """Shows an `EdgeAgeError` as one line, with exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgeAgeError as error:
            raise click.ClickException(printable(str(error))) from error


def model_options(command: Command) -> Command:
    for option in (
        click.option("--precision", type=click.Choice(["auto", *PRECISIONS]), default="auto", show_default=True),
        click.option("--device", type=click.Choice(["auto", *DEVICES]), default="auto", show_default=True),
        click.option("--face", default=DEFAULT_FACE_MODEL, show_default=True, help="A bundled name or a model folder."),
    ):
        command = option(command)
    return command


def printable(text: str) -> str:
    """Keeps a file name from moving the cursor or breaking a line."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a file name as a formula."""
    cell = printable(cell)
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def sample_portrait() -> Path:
    """The public-domain portrait of Grace Hopper that matplotlib ships."""
    spec = find_spec("matplotlib")
    if spec is None or spec.origin is None:
        raise click.ClickException("The sample portrait comes with the plot extra. Run: pip install matplotlib")
    return Path(spec.origin).parent / "mpl-data/sample_data/grace_hopper.jpg"
