"""The person nets' side of python -m export."""

import json
from pathlib import Path

import click

from export.folder import write_folder
from export.labels import SPLITS
from export.options import EXISTING_FILE, EXISTING_FOLDER, FOLDER, data_option, machine_options, runs_option
from export.people.detector_task import TEACHER_RUN, DistillationTask, FineTuningTask, TeacherTask
from export.people.evaluate import camera_trials, score_detector
from export.people.labelling import ENLARGED, Labeller, label_scenes
from export.people.networks import load_detector
from export.people.release import people_release
from export.people.segmenter_task import SegmenterTask
from export.people.sites import add_video
from export.trainer import Schedule
from export.training_command import training_command


@click.command("people")
@click.argument("videos", nargs=-1, type=EXISTING_FILE, metavar="[VIDEO]...")
@click.option("--data", type=FOLDER, required=True, help="The data folder to start, or to add to.")
@click.option("--frames", type=click.IntRange(2, 2000), default=150, show_default=True, help="At most, per video.")
@runs_option
@machine_options
def label(videos: tuple[Path, ...], data: Path, frames: int, runs: Path, machine: Schedule) -> None:
    """Store frames of each VIDEO in the data folder, and model-label their people. Without a video, label the photos
    in its scenes/. Downloads facebook/detr-resnet-50."""
    missing = [f"scenes/{name}.zip" for name in ENLARGED if not (data / f"scenes/{name}.zip").is_file()]
    if missing and not videos:
        raise click.UsageError(f"{data} has no {missing[0]} to label. Name the videos that you want to learn from.")
    labeller = Labeller(machine.device, machine.bfloat16)
    if not videos:
        label_scenes(data, runs, labeller)
    for video in videos:
        click.echo(json.dumps(add_video(video, data, frames, labeller.crowd)))


people = training_command(
    "people",
    "Fine-tune the bundled person detector, or resume that.",
    FineTuningTask,
    steps=1000,
    learning_rate=2e-4,
    weight_decay=0.05,
    validate_every=250,
)
people_teacher = training_command(
    TEACHER_RUN,
    "Train the teacher of a new person detector, or resume it.",
    TeacherTask,
    steps=24_000,
    learning_rate=3e-3,
    weight_decay=0.05,
)
people_int8 = training_command(
    "people-int8",
    "Distil a new person detector from its teacher, or resume that.",
    DistillationTask,
    steps=21_500,
    learning_rate=1.2e-3,
    weight_decay=0.05,
    muon=True,
)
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
    """Check the person detector's best checkpoint in each precision, and write it to FOLDER with the segmenter: the one
    in --runs, or else the bundled one."""
    release = people_release(data, runs, runs / name)
    click.echo(json.dumps(write_folder(release, folder)["accuracy"], indent=1))


@click.command("people")
@click.argument("run", type=EXISTING_FOLDER)
@data_option
@runs_option
@click.option("--split", type=click.Choice(SPLITS), default="val", show_default=True)
def evaluate(run: Path, data: Path, runs: Path, split: str) -> None:
    """Print the average precision of the person detector in RUN, on the data folder's photos and frames."""
    click.echo(json.dumps(score_detector(load_detector(run), camera_trials(data, runs, split)), indent=1))
