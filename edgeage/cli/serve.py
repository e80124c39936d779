"""edgeage serve."""

from pathlib import Path

import click

from edgeage.cli.common import log_to_stderr, wrong_call
from edgeage.cli.options import FILE


@click.command()
@click.option("--config", "path", type=FILE, help="A TOML file of cameras and settings.")
@click.option("--port", type=click.IntRange(0, 65_535), help="0 takes any free one.  [default: 8080]")
@click.option("--host", help="Any but loopback needs a token, in the file or in EDGEAGE_TOKEN.  [default: 127.0.0.1]")
@click.option("--db", type=FILE, help="The store.  [default: visits.db in your data folder]")
@click.option("--check", is_flag=True, help="Only check the configuration.")
def serve(path: Path | None, port: int | None, host: str | None, db: Path | None, check: bool) -> None:
    """Watch cameras into a store, and answer over HTTP, with a web page and MQTT."""
    try:
        from edgeage.service import run
        from edgeage.service.config import read_config
        from edgeage.service.saved import read_saved, saved_file
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f'serve needs {error.name}. From the checkout, run: pip install ".[serve]"'
        ) from None
    with wrong_call():
        config = read_config(path, db=db, host=host, port=port)
    if check:
        added = read_saved(saved_file(config.db)).sources
        further = f" {len(added)} more were added on the page." if added else ""
        click.echo(f"The configuration is good, with {len(config.cameras)} cameras.{further}")
    else:
        log_to_stderr()
        run.serve(config)
