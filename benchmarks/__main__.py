"""python -m benchmarks SHARED: prints the tables of docs/benchmarks.md and the model cards."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import click
import cv2

from benchmarks import gait
from benchmarks.accuracy import age_rows, degraded_rows, detection_rows, gate_rows, precision_rows
from benchmarks.frames import Frames
from benchmarks.peer import OpenVinoPeer
from benchmarks.population import counting_rows, million_rows
from benchmarks.speed import speed_rows
from edgeage.models.manifest import DEFAULT_FACE_MODEL
from export.face.data import read_faces
from export.scores import markdown

TABLES = (
    "speed",
    "detection",
    "precisions",
    "ages",
    "degraded",
    "gate",
    "gait-speed",
    "walkers",
    "pets",
    "counting",
    "million",
)
PETS_VIDEO = "/usr/share/doc/opencv-doc/examples/data/vtest.avi"


@click.command()
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(TABLES), multiple=True)
@click.option("--split", type=click.Choice(["test", "val"]), default="test", help="Of the faces with ages.")
@click.option("--face", default=DEFAULT_FACE_MODEL, help="The model for the tables of face accuracy.")
@click.option("--pets", type=Path, default=PETS_VIDEO, help="vtest.avi, from Debian's opencv-doc.")
def main(shared: Path, only: Sequence[str], split: str, face: str, pets: Path) -> None:
    """SHARED holds data/faces, data/scenes, data/gait, data/video and peers."""
    cv2.setNumThreads(1)
    data = shared / "data"
    frames, peer = cache(lambda: Frames(data / "scenes")), cache(lambda: OpenVinoPeer(shared / "peers"))
    faces = cache(lambda: read_faces(data / "faces", split, exact_only=True))

    def peers() -> list[OpenVinoPeer]:
        return list({one.name: one for one in (peer(), OpenVinoPeer(shared / "peers", "f32"))}.values())

    tables: tuple[Callable[[], Iterator[Sequence[str]]], ...] = (
        lambda: speed_rows(frames(), peers()),
        lambda: detection_rows(frames(), peer()),
        lambda: precision_rows(faces(), face),
        lambda: age_rows(faces(), face, peer()),
        lambda: degraded_rows(faces(), face),
        lambda: gate_rows(faces(), face),
        lambda: gait.speed_rows(data / "gait"),
        lambda: gait.generated_rows(data / "gait"),
        lambda: gait.real_rows(pets, data / "video/PETS09-S2L1.gt.txt"),
        lambda: counting_rows(faces()),
        lambda: million_rows(faces()),
    )
    for name, table in zip(TABLES, tables, strict=True):
        if name not in (only or TABLES):
            continue
        if name == "pets" and not pets.exists():
            click.echo(f"No PETS table: {pets} does not exist. Give its place with --pets.", err=True)
        else:
            rows = table()
            click.echo(markdown(next(rows), rows) + "\n")


if __name__ == "__main__":
    main()
