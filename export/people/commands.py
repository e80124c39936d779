"""The person nets' side of python -m export."""

import json
from pathlib import Path

import click

from export.folder import write_folder
from export.labels import SPLITS
from export.options import EXISTING_FOLDER, FOLDER, data_option, machine_options, runs_option
from export.people.detector_task import DetectorTask, Int8DetectorTask
from export.people.evaluate import camera_trials, score_detector
from export.people.labelling import label_people
from export.people.networks import load_detector
from export.people.release import people_release
from export.people.segmenter_task import SegmenterTask
from export.trainer import Schedule
from export.training_command import training_command


@click.command("people")
@data_option
@runs_option
@machine_options
def label(data: Path, runs: Path, machine: Schedule) -> None:
    """Model-label the people in the photos. Downloads facebook/detr-resnet-50."""
    label_people(data, runs, machine.device, machine.bfloat16)


people = training_command(
    "people",
    "Train the person detector, or resume it.",
    DetectorTask,
    steps=24_000,
    learning_rate=3e-3,
    weight_decay=0.05,
)
people_int8 = training_command(
    "people-int8",
    "Train the person detector's form for INT8, or resume it.",
    Int8DetectorTask,
    steps=24_000,
    learning_rate=1.2e-3,
    weight_decay=0.05,
    muon=True,
)
people_int8.params += [
    click.Option(["--start"], type=EXISTING_FOLDER, help="A people-int8 run to go on from."),
    click.Option(["--imitate/--no-imitate"], default=True, help="Match the bundled detector's maps at first."),
]
segmenter = training_command(
    "segmenter",
    "Train the silhouette segmenter, or resume it.",
    SegmenterTask,
    steps=6000,
    learning_rate=4e-3,
    weight_decay=0.03,
)


@click.command("people")
@click.argument("folder", type=FOLDER)
@data_option
@runs_option
@click.option("--name", default="people", show_default=True, help="The detector's run inside --runs.")
def model(folder: Path, data: Path, runs: Path, name: str) -> None:
    """Check the person detector's and the segmenter's best checkpoints in each precision, and write them to FOLDER."""
    release = people_release(data, runs, runs / name)
    click.echo(json.dumps(write_folder(release, folder)["accuracy"], indent=1))


@click.command("people")
@click.argument("run", type=EXISTING_FOLDER)
@data_option
@click.option("--split", type=click.Choice(SPLITS), default="val", show_default=True)
def evaluate(run: Path, data: Path, split: str) -> None:
    """Print the average precision of the person detector in RUN, on the photos in the data folder's people/."""
    click.echo(json.dumps(score_detector(load_detector(run), camera_trials(data, split)), indent=1))
