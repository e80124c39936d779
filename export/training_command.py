"""The `train` command of a net that has one recipe."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from export.options import data_option, machine_options, runs_option, steps_option
from export.trainer import Schedule, Task, train


def training_command(
    name: str,
    summary: str,
    make_task: Callable[..., Task],
    *,
    steps: int,
    learning_rate: float,
    weight_decay: float,
    muon: bool = False,
    validate_every: int = 1000,
) -> click.Command:
    """It trains in the folder `name` inside --runs. `make_task` takes the data folder, the runs folder, and any
    options that are added to the command."""
    default_steps = steps

    @click.command(name, help=summary)
    @data_option
    @runs_option
    @steps_option
    @machine_options
    def command(data: Path, runs: Path, steps: int | None, machine: Schedule, **options: object) -> None:
        schedule = replace(
            machine,
            steps=steps or default_steps,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            muon=muon,
            validate_every=validate_every,
        )
        train(make_task(data, runs, **options), schedule, runs / name)

    return command
