"""The command line: a thin front on the public API."""

from importlib import import_module

import click

from edgeage import __version__
from edgeage.cli.common import Commands

_MODULE_OF_COMMAND = {
    "demo": "estimate",
    "estimate": "estimate",
    "watch": "watch",
    "preview": "preview",
    "search": "store",
    "count": "store",
    "report": "report",
    "purge": "store",
    "serve": "serve",
    "bench": "bench",
    "doctor": "doctor",
}


class _LazyCommands(Commands):
    """A command's start does not pay for the others' imports."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF_COMMAND)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF_COMMAND:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{_MODULE_OF_COMMAND[cmd_name]}"), cmd_name)
        return command


@click.group(cls=_LazyCommands)
@click.version_option(__version__, prog_name="edgeage")
def main() -> None:
    """Estimate ages from photos and video. An age is a distribution: a best guess with an honest range."""
