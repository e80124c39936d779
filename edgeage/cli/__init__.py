"""The command line: a thin front on the public API."""

import click

from edgeage import __version__
from edgeage.cli.bench import bench
from edgeage.cli.common import Commands
from edgeage.cli.doctor import doctor
from edgeage.cli.estimate import demo, estimate


@click.group(cls=Commands, commands=[demo, estimate, bench, doctor])
@click.version_option(__version__, prog_name="edgeage")
def main() -> None:
    """Estimate ages from photos. An age is a distribution: a best guess with an honest range."""
