"""Output files. None is ever replaced: a name that is taken gets a number."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from edgeage.errors import InputError
from edgeage.escaping import printable


def new_file(wanted: Path) -> Path:
    """Makes an empty file of about this name."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    path = wanted
    number = 1
    while True:
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path
        number += 1
        path = wanted.with_name(f"{wanted.stem}-{number}{wanted.suffix}")


@contextmanager
def written(wanted: Path) -> Iterator[Path]:
    """A new file, which is named on stderr once it is written, and removed if that fails."""
    path = None
    try:
        path = new_file(wanted)
        yield path
    except (OSError, ValueError) as error:
        if path:
            path.unlink()
        raise InputError(f"{wanted} cannot be written: {getattr(error, 'strerror', None) or error}.") from error
    click.echo(printable(f"Wrote {path}"), err=True)
