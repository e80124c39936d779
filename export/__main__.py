"""python -m export: trains the nets and writes model folders."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import click
import cv2
import torch

from edgeage.cli.common import Commands
from export.detector.proposer_task import ProposerTask
from export.detector.refiner_task import RefinerTask
from export.detector.release import detector_release
from export.face.release import face_release
from export.face.task import FaceTask
from export.folder import write_folder
from export.trainer import Schedule, Task, train

SCHEDULES = {
    "face": Schedule(steps=40_000, learning_rate=8e-4, weight_decay=0.05),
    "proposer": Schedule(steps=42_000, learning_rate=6e-3, weight_decay=0.03),
    "refiner": Schedule(steps=42_000, learning_rate=2e-3, weight_decay=0.05),
}
FOLDER = click.Path(file_okay=False, path_type=Path)
data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="Holds faces/ and scenes/.",
)
runs_option = click.option("--runs", type=FOLDER, default="runs", show_default=True, help="Holds a folder per net.")


@click.group(cls=Commands)
@click.option("--threads", type=click.IntRange(1), help="CPU threads for torch.")
def main(threads: int | None) -> None:
    """Train edgeage's nets, and export them as model folders."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("export").setLevel(logging.INFO)
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)
    if threads:
        torch.set_num_threads(threads)


@main.command("train")
@click.argument("net", type=click.Choice(list(SCHEDULES)))
@data_option
@runs_option
@click.option("--steps", type=click.IntRange(1), help="By default, as many as the bundled net had.")
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu")
@click.option("--bfloat16", is_flag=True, help="Faster on CPUs with AVX-512 BF16 and on recent GPUs.")
def train_net(net: str, data: Path, runs: Path, steps: int | None, seed: int, device: str, bfloat16: bool) -> None:
    """Train NET, or resume it. The refiner needs a trained proposer."""
    torch.manual_seed(seed)
    task: Task = (
        FaceTask(data)
        if net == "face"
        else ProposerTask(data)
        if net == "proposer"
        else RefinerTask(data, runs / "proposer")
    )
    schedule = SCHEDULES[net]
    train(
        task, replace(schedule, steps=steps or schedule.steps, seed=seed, device=device, bfloat16=bfloat16), runs / net
    )


@main.command()
@click.argument("model", type=click.Choice(["face", "detector"]))
@click.argument("folder", type=FOLDER)
@data_option
@runs_option
def model(model: str, folder: Path, data: Path, runs: Path) -> None:
    """Calibrate MODEL's best checkpoint, check it in FP32, FP16 and INT8, and write it to FOLDER."""
    release = (
        face_release(data, runs / "face")
        if model == "face"
        else detector_release(data, runs / "proposer", runs / "refiner")
    )
    click.echo(json.dumps(write_folder(release, folder)["accuracy"], indent=1))


if __name__ == "__main__":
    main()
