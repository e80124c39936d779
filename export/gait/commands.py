"""The gait side of python -m export."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from edgeage.models.manifest import PRECISIONS, Model
from export.folder import write_folder
from export.gait.comparisons import TABLES, Comparisons
from export.gait.data import read_walks, with_ages, write_walks
from export.gait.layouts import LAYOUTS
from export.gait.norms import read_measured_people
from export.gait.pace_fit import fit_to_people, leave_one_out_metrics, model_from_norms
from export.gait.prepare import generated_walks, labelled_walks
from export.gait.recipe import NET_NAMES, RECIPES
from export.gait.release import gait_release
from export.gait.report import write_gait_report
from export.gait.task import train_gait
from export.gait.videos import video_walks
from export.gait.walkers.population import AGE_MIX
from export.labels import SPLITS
from export.options import (
    EXISTING_FILE,
    EXISTING_FOLDER,
    FOLDER,
    data_option,
    machine_options,
    runs_option,
    steps_option,
)
from export.trainer import Schedule

new_data_option = click.option("--data", type=FOLDER, required=True, help="The data folder to write.")
norms_argument = click.argument("norms", type=EXISTING_FOLDER)
name_option = click.option("--name", default="gait", show_default=True, help="The run's folder inside --runs.")
EXISTING_PATH = click.Path(exists=True, path_type=Path)
HEIGHT = click.Choice([64, 128])


@click.command("walks")
@click.argument("paths", metavar="VIDEO... | FOLDER", nargs=-1, required=True, type=EXISTING_PATH)
@new_data_option
@click.option("--labels", type=EXISTING_FILE, help="For a folder of masks: CSV, TSV or XLSX with id and age.")
@click.option("--layout", type=click.Choice(list(LAYOUTS)), default="folders", show_default=True)
@click.option("--height", type=HEIGHT, default=128, show_default=True, help="Of the stored frames.")
def prepare(paths: tuple[Path, ...], data: Path, labels: Path | None, layout: str, height: int) -> None:
    """Store walks as silhouettes in a data folder, split by person.

    From videos, these are the side-on walks of people whose face was aged. A FOLDER of masks needs --labels.
    """
    if labels and len(paths) == 1 and paths[0].is_dir():
        walks = labelled_walks(paths[0], labels, layout, height)
    elif not labels and all(path.is_file() for path in paths):
        walks = video_walks(paths, height)
    else:
        raise click.UsageError("Expected either video files, or one folder of masks with --labels.")
    click.echo(json.dumps(write_walks(walks, data)))


@click.command("walkers")
@norms_argument
@new_data_option
@click.option("--count", type=click.IntRange(1), default=40_000, show_default=True, help="To train on.")
@click.option("--seed", type=click.IntRange(0), default=0)
def generate(norms: Path, data: Path, count: int, seed: int) -> None:
    """Generate walkers of all ages. NORMS holds joint_angles.csv and pace_norms.csv."""
    walks = generated_walks(norms, count, height=64, seed=seed)
    click.echo(json.dumps(write_walks(walks, data)))


@click.command("gait")
@click.argument("net", type=click.Choice(list(NET_NAMES)))
@data_option
@runs_option
@name_option
@click.option("--recipe", type=click.Choice(list(RECIPES)), default="bundled", show_default=True)
@click.option("--width", type=click.IntRange(1), help="GaitSet's first channels, or GEINet's hidden units.")
@click.option("--height", type=HEIGHT, help="Of the net's input.")
@click.option("--sigma", type=click.FloatRange(0, min_open=True), help="Of the Gaussian targets, in years.")
@click.option("--kl-weight", type=click.FloatRange(0))
@click.option("--mae-weight", type=click.FloatRange(0))
@click.option("--smoothness", type=click.FloatRange(0), help="The weight of the smoothness loss.")
@click.option("--balanced", is_flag=True, default=None, help="Even out ages and genders by augmentation.")
@click.option("--regression", is_flag=True, default=None, help="Train the baseline that gives one number.")
@click.option("--start", type=EXISTING_FOLDER, help="A run of the same net to go on from.")
@steps_option
@machine_options
def train(
    net: str, data: Path, runs: Path, name: str, recipe: str, start: Path | None, machine: Schedule, **changes: Any
) -> None:
    """Train a gait net, or resume it."""
    given = {setting: value for setting, value in changes.items() if value is not None}
    train_gait(replace(RECIPES[recipe][net], **given), data, runs / name, machine, start)


@click.command("gait")
@click.argument("folder", type=FOLDER)
@data_option
@runs_option
@name_option
def model(folder: Path, data: Path, runs: Path, name: str) -> None:
    """Calibrate a gait net's best checkpoint, check it in each precision, and write it to FOLDER."""
    manifest = write_folder(gait_release(data, runs / name), folder)
    click.echo(json.dumps(manifest["accuracy"], indent=1))


@click.command()
@norms_argument
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def pace(norms: Path, file: Path) -> None:
    """Fit height and cadence by age, write the fit to FILE, and test it on the real people in NORMS/walkers.csv."""
    base = model_from_norms(norms)
    people = read_measured_people(norms)
    fields = {name: np.round(value, 4).tolist() for name, value in vars(fit_to_people(base, people)).items()}
    file.write_text(json.dumps(fields) + "\n")
    priors = {"flat over 0 to 100": np.ones(len(AGE_MIX)), "the bundled models'": AGE_MIX}
    for name, prior in priors.items():
        click.echo(json.dumps({"prior": name, **leave_one_out_metrics(base, people, prior)}))


@click.command("gait")
@click.argument("model")
@click.argument("report", type=FOLDER)
@data_option
@click.option("--split", type=click.Choice(SPLITS), default="test", show_default=True)
@click.option("--precision", type=click.Choice(PRECISIONS), default="fp32", show_default=True)
def evaluate(model: str, report: Path, data: Path, split: str, precision: str) -> None:
    """Measure MODEL, a bundled name or a model folder, and write tables and plots to REPORT."""
    loaded = Model(model, "gait-age")
    walks = with_ages(read_walks(data, split))
    click.echo(write_gait_report(report, loaded, precision, walks))
    click.echo(f"The whole report is {report / 'report.md'}", err=True)


@click.command("gait")
@data_option
@runs_option
@click.option("--recipe", type=click.Choice(list(RECIPES)), default="paper", show_default=True)
@click.option("--table", "chosen", type=click.Choice(list(TABLES)), multiple=True, help="By default, all.")
@steps_option
@machine_options
def ablations(
    data: Path, runs: Path, recipe: str, chosen: tuple[str, ...], steps: int | None, machine: Schedule
) -> None:
    """Train the paper's methods and baselines, and print its Tables I to III for the test split."""
    recipes = {name: replace(base, steps=steps or base.steps) for name, base in RECIPES[recipe].items()}
    comparisons = Comparisons(data, runs, recipes, machine)
    tables = [make_table(comparisons) for number, make_table in TABLES.items() if number in chosen or not chosen]
    click.echo("\n\n".join(tables))
