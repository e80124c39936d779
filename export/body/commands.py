"""The body net's side of python -m export."""

import json
from dataclasses import replace
from pathlib import Path

import click

from export import trainer
from export.body.release import body_release
from export.body.task import BodyTask
from export.folder import write_folder
from export.options import EXISTING_FOLDER, FOLDER, data_option, machine_options, runs_option, steps_option

_STEPS = 8000
name_option = click.option("--name", default="body", show_default=True, help="The run's folder inside --runs.")


@click.command("body")
@data_option
@runs_option
@name_option
@click.option("--start", type=EXISTING_FOLDER, help="A body run to go on from.")
@click.option("--teacher/--no-teacher", default=True, help="Also learn from SigLIP, which is downloaded.")
@click.option("--walkers", type=click.IntRange(0), default=6000, show_default=True, help="How many to generate.")
@steps_option
@machine_options
def train(
    data: Path,
    runs: Path,
    name: str,
    start: Path | None,
    teacher: bool,
    walkers: int,
    steps: int | None,
    machine: trainer.Schedule,
) -> None:
    """Train the body net, or resume it."""
    schedule = replace(machine, steps=steps or _STEPS, learning_rate=2e-3, weight_decay=0.1, muon=True)
    trainer.train(BodyTask(data, runs, schedule, teacher=teacher, walkers=walkers, start=start), schedule, runs / name)


@click.command("body")
@click.argument("folder", type=FOLDER)
@data_option
@runs_option
@name_option
def model(folder: Path, data: Path, runs: Path, name: str) -> None:
    """Calibrate the body net's best checkpoint, check it in each precision, and write it to FOLDER."""
    manifest = write_folder(body_release(data, runs / name), folder)
    click.echo(json.dumps(manifest["accuracy"], indent=1))
