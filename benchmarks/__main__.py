"""python -m benchmarks SHARED: prints the tables of the docs."""

import compileall
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import click
import cv2
from threadpoolctl import threadpool_limits

import edgeage
from benchmarks import accuracy, body, gait, kernels, nets, photos, population, soak, speed, video
from benchmarks.crossings import crossing_rows
from benchmarks.frames import Frames
from benchmarks.peer import OpenVinoPeer
from benchmarks.people import people_rows
from benchmarks.service import service_rows
from benchmarks.stored import store_rows
from edgeage.arrays import Floats
from edgeage.errors import InputError
from edgeage.models.manifest import DEFAULT_FACE_MODEL
from export.face.data import LabelledFace, read_faces
from export.scores import markdown

PETS_VIDEO = "/usr/share/doc/opencv-doc/examples/data/vtest.avi"


class Inputs:
    """What the tables are measured on. Data and models are loaded when a table first needs them."""

    def __init__(self, shared: Path, split: str, face: str, pets: Path, runs: Path) -> None:
        self.data = shared / "data"
        self.scenes = self.data / "scenes"
        self.videos = self.data / "video"
        self.norms = self.data / "gait"
        self.peer_models = shared / "peers"
        self.face_model = face
        self.runs = runs
        self.split = split
        self._pets = pets

    @cached_property
    def frames(self) -> Frames:
        return Frames(self.scenes)

    @cached_property
    def faces(self) -> list[LabelledFace]:
        return read_faces(self.data / "faces", self.split, exact_only=True)

    @cached_property
    def peers(self) -> list[OpenVinoPeer]:
        """In the precision that OpenVINO chooses, then in FP32 if that differs."""
        default = OpenVinoPeer(self.peer_models)
        fp32 = OpenVinoPeer(self.peer_models, "f32")
        return [default] if default.name == fp32.name else [default, fp32]

    @property
    def peer(self) -> OpenVinoPeer:
        return self.peers[0]

    @cached_property
    def distributions(self) -> Floats:
        """Of the faces that get an age."""
        probs, _ = population.read_ages(self.faces)
        return probs

    @property
    def pets(self) -> Path:
        if not self._pets.exists():
            raise InputError(f"{self._pets} does not exist. Give its path with --pets.")
        return self._pets


TABLES: dict[str, Callable[[Inputs], Iterator[Sequence[str]]]] = {
    "speed": lambda inputs: speed.speed_rows(inputs.frames, inputs.peers),
    "sizes": lambda inputs: photos.size_rows(inputs.frames, inputs.peer),
    "calls": lambda inputs: photos.call_rows(inputs.frames, inputs.peer),
    "commands": lambda inputs: photos.command_rows(inputs.frames, inputs.peer_models, inputs.videos / video.WALKING),
    "clip": lambda inputs: video.time_rows(inputs.videos, inputs.peers),
    "streams": lambda inputs: video.stream_rows(inputs.scenes, inputs.peer),
    "million": lambda inputs: population.million_rows(inputs.faces),
    "store": lambda inputs: store_rows(inputs.distributions, (10, 10_000, 1_000_000)),
    "large-store": lambda inputs: store_rows(inputs.distributions, (10_000_000,)),
    "service": lambda inputs: service_rows(inputs.frames, inputs.scenes),
    "gait-speed": lambda inputs: gait.speed_rows(inputs.norms),
    "nets": lambda _: nets.net_rows(),
    "kernels": lambda _: kernels.kernel_rows(),
    "soak": lambda inputs: soak.soak_rows(inputs.frames, inputs.videos),
    "limits": lambda _: soak.limit_rows(),
    "detection": lambda inputs: accuracy.detection_rows(inputs.frames, inputs.peer),
    "people": lambda inputs: people_rows(inputs.data, inputs.pets, inputs.peer_models),
    "precisions": lambda inputs: accuracy.precision_rows(inputs.faces, inputs.face_model),
    "ages": lambda inputs: accuracy.age_rows(inputs.faces, inputs.face_model, inputs.peer),
    "degraded": lambda inputs: accuracy.degraded_rows(inputs.faces, inputs.face_model),
    "gate": lambda inputs: accuracy.gate_rows(inputs.faces, inputs.face_model),
    "body": lambda inputs: body.body_rows(inputs.data, inputs.split),
    "walkers": lambda inputs: gait.generated_rows(inputs.norms),
    "pets": lambda inputs: gait.real_rows(inputs.pets, inputs.videos / "PETS09-S2L1.gt.txt"),
    "tracking": lambda inputs: video.tracking_rows(inputs.videos, inputs.pets),
    "crossings": lambda inputs: crossing_rows(inputs.videos, inputs.pets),
    "staged": lambda inputs: video.staged_rows(inputs.data, inputs.runs),
    "counting": lambda inputs: population.counting_rows(inputs.faces),
}


@click.command()
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice([*TABLES]), multiple=True)
@click.option("--split", type=click.Choice(["test", "val"]), default="test", help="Of the faces and bodies with ages.")
@click.option("--face", default=DEFAULT_FACE_MODEL, help="The model for the tables of face accuracy.")
@click.option("--pets", type=Path, default=PETS_VIDEO, help="vtest.avi, from Debian's opencv-doc.")
@click.option("--runs", type=Path, default="runs", help="Where `python -m export prepare people` wrote its labels.")
def main(shared: Path, only: Sequence[str], split: str, face: str, pets: Path, runs: Path) -> None:
    """SHARED holds data/faces, data/scenes, data/gait, data/video and peers."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    compileall.compile_dir(Path(edgeage.__file__).parent, quiet=1)  # as pip does on installing
    inputs = Inputs(shared, split, face, pets, runs)
    for name in only or TABLES:
        try:
            header, *rows = TABLES[name](inputs)
            click.echo(markdown(header, rows) + "\n")
        except InputError as error:
            click.echo(f"No {name} table: {error}", err=True)


if __name__ == "__main__":
    main()
