"""python -m export: trains the nets and writes model folders."""

import logging

import click
import cv2
import torch

from edgeage.cli.common import Commands
from export.body import commands as body
from export.detector import commands as detector
from export.face import commands as face
from export.gait import commands as gait
from export.people import commands as people

GROUPS = [
    click.Group("prepare", [face.prepare, gait.prepare, gait.generate, people.label], help="Make a data folder."),
    click.Group(
        "train",
        [
            face.train,
            face.average,
            gait.train,
            body.train,
            detector.proposer,
            detector.refiner,
            people.people,
            people.people_teacher,
            people.people_int8,
            people.segmenter,
        ],
        help="Train a net, or resume it.",
    ),
    click.Group(
        "model",
        [face.model, gait.model, gait.pace, body.model, detector.model, people.model],
        help="Write a trained net's model folder.",
    ),
    click.Group(
        "evaluate", [face.evaluate, gait.evaluate, people.evaluate], help="Measure a model, and write a report."
    ),
    click.Group("ablate", [face.ablations, gait.ablations], help="Run a paper's comparisons."),
]


@click.group(cls=Commands, commands=GROUPS)
@click.option("--threads", type=click.IntRange(1), help="CPU threads for torch.")
def main(threads: int | None) -> None:
    """Train edgeage's nets, and export them as model folders."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("export").setLevel(logging.INFO)
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)
    if threads:
        torch.set_num_threads(threads)


if __name__ == "__main__":
    main()
