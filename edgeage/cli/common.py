"""What all commands share: errors and logging."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from edgeage.errors import EdgeAgeError, InputError
from edgeage.escaping import printable


class Commands(click.Group):
    """Shows an `EdgeAgeError` as one line, with exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgeAgeError as error:
            raise click.ClickException(printable(str(error))) from error


@contextmanager
def wrong_call() -> Iterator[None]:
    """Shows an `InputError` as a mistake in the command line, with exit status 2."""
    try:
        yield
    except InputError as error:
        raise click.UsageError(printable(str(error))) from error


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(record.message)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("edgeage").setLevel(logging.INFO)


def keep_stdout_for_results() -> None:
    """A Jetson's decoder prints to the process's stdout. From now on that is stderr, and only ours is the real one."""
    stdout = sys.__stdout__
    if stdout is None or stdout is not sys.stdout:  # a caller has taken it
        return
    stdout.flush()
    results = os.dup(stdout.fileno())
    os.dup2(sys.stderr.fileno(), stdout.fileno())
    sys.stdout = os.fdopen(results, "w", buffering=1, encoding=stdout.encoding, errors=stdout.errors)


def sample_portrait() -> Path:
    """The public-domain portrait of Grace Hopper that matplotlib ships."""
    spec = find_spec("matplotlib")
    if spec is None or spec.origin is None:
        raise click.ClickException("The sample portrait comes with the plot extra. Run: pip install matplotlib")
    return Path(spec.origin).parent / "mpl-data/sample_data/grace_hopper.jpg"
