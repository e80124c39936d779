"""python -m benchmarks SHARED: prints the tables of docs/benchmarks.md."""

from collections.abc import Sequence
from pathlib import Path

import click
import cv2

from benchmarks.accuracy import age_rows, degraded_rows, detection_rows, precision_rows
from benchmarks.frames import Frames
from benchmarks.peer import OpenVinoPeer
from benchmarks.speed import speed_rows
from export.face.data import read_faces

TABLES = ("speed", "detection", "precisions", "ages", "degraded")


@click.command()
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(TABLES), multiple=True)
@click.option("--split", type=click.Choice(["test", "val"]), default="test", help="Of the faces with ages.")
def main(shared: Path, only: Sequence[str], split: str) -> None:
    """SHARED holds data/faces, data/scenes and peers."""
    cv2.setNumThreads(1)
    frames, faces = Frames(shared / "data/scenes"), read_faces(shared / "data/faces", split, exact_only=True)
    peer, full_precision = OpenVinoPeer(shared / "peers"), OpenVinoPeer(shared / "peers", "f32")
    tables = (
        speed_rows(frames, [peer] if peer.name == full_precision.name else [peer, full_precision]),
        detection_rows(frames, peer),
        precision_rows(faces),
        age_rows(faces, peer),
        degraded_rows(faces),
    )
    for name, rows in zip(TABLES, tables, strict=True):
        if name in (only or TABLES):
            header = next(rows)
            for row in (header, ["---"] * len(header), *rows):
                click.echo(f"| {' | '.join(row)} |")
            click.echo()


if __name__ == "__main__":
    main()
