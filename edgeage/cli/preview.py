"""edgeage preview."""

import threading
from pathlib import Path
from typing import Any

import click
from PIL import Image

from edgeage.boxes import FrameSize
from edgeage.camera_check import CameraCheck
from edgeage.cli.common import keep_stdout_for_results, log_to_stderr, wrong_call
from edgeage.cli.options import FILE, gait_model_option, min_face_option, model_options, people_model_option
from edgeage.cli.output.files import written
from edgeage.cli.output.scene import Scene, person_caption
from edgeage.cli.stream_options import stream_configs, stream_options
from edgeage.errors import InputError
from edgeage.escaping import printable
from edgeage.estimator import Estimator
from edgeage.media.footage import Footage, find_footage
from edgeage.media.frame import Frame
from edgeage.results import Person
from edgeage.times import checked_timezone
from edgeage.visits.config import StreamConfig
from edgeage.visits.layout import Layout

_PICTURE_SUFFIXES = ".jpg", ".jpeg", ".png"
_LIVE_SECONDS = 10
_RECORDED_SECONDS = 120
_GRACE_SECONDS = 10  # for a camera that falls silent


@click.command()
@click.argument("source")
@click.option("--draw", type=FILE, help="Write the frame, with a grid, the lines and the people, to this JPEG or PNG.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, 86_400, min_open=True),
    help=f"How long to look.  [default: {_LIVE_SECONDS} at a camera, {_RECORDED_SECONDS} of a recording]",
)
@stream_options
@min_face_option
@gait_model_option
@people_model_option
@model_options
def preview(source: str, draw: Path | None, seconds: float | None, **options: Any) -> None:
    """Check a camera: what it sees, where the lines lie, and what would make the ages better."""
    if draw and draw.suffix.lower() not in _PICTURE_SUFFIXES:
        raise click.UsageError("Expected --draw to end in .jpg or .png. For a video, use edgeage watch --draw.")
    with wrong_call():
        timezone = checked_timezone(options["tz"])
        (config,) = stream_configs(options, 1, timezone)
    found = find_footage(source, timezone, one_camera=True)
    if not found.cameras:
        raise found.errors[0]
    footage = found.cameras[0]
    log_to_stderr()
    keep_stdout_for_results()
    estimator = Estimator(**{name: value for name, value in options.items() if name not in StreamConfig.settings()})

    check = CameraCheck(busiest=True)
    try:
        _look(estimator, footage, config, check, seconds)
    finally:  # after an error too, because the grid shows where a line that does not fit should go
        if check.snapshot:
            _tell(footage, check, config)
            if draw:
                _save(check, config, draw)


def _look(
    estimator: Estimator, footage: Footage, config: StreamConfig, check: CameraCheck, seconds: float | None
) -> None:
    watch = estimator.watch(footage, **config.keywords())
    is_live = footage.source.kind != "file" and watch.seconds is None
    limit = seconds or (_LIVE_SECONDS if is_live else _RECORDED_SECONDS)

    def on_frame(frame: Frame, people: list[Person]) -> None:
        check.add(frame, people)
        if frame.t >= limit:
            watch.stop()

    watch.on_frame = on_frame
    timer = threading.Timer(limit + _GRACE_SECONDS, watch.stop)
    if is_live:
        timer.start()
    try:
        with watch:
            for visit in watch:
                check.end(visit)
    except InputError:
        check.look_at(footage)
        raise
    finally:
        timer.cancel()
    if check.snapshot is None:
        raise InputError(watch.health.problem or f"{footage.name} gave no frame.")


def _tell(footage: Footage, check: CameraCheck, config: StreamConfig) -> None:
    assert check.snapshot
    width, height = FrameSize.of(check.snapshot.pixels)
    lines = [f"{footage.name}: {width}x{height} pixels."]
    lines += [f"  {person_caption(person, with_cues=True)}" for person in check.snapshot.people]
    click.echo("\n".join(map(printable, [*lines, *check.advice(config)])))


def _save(check: CameraCheck, config: StreamConfig, path: Path) -> None:
    snapshot = check.snapshot
    assert snapshot
    image = Image.fromarray(snapshot.pixels[..., ::-1])
    scene = Scene(image)
    scene.add_grid()
    scene.add_footprints(check.footprints)
    layout = Layout(config.regions)
    try:
        layout.at(snapshot.first_size)
        scene.add_regions(layout.at(FrameSize(*image.size)))
    except InputError:  # the watch has raised it too
        scene.add_heading(["A line or zone does not fit the frame, so none is drawn."])
    for person in snapshot.people:
        scene.add_person(person, with_cues=True)
    scene.finish()
    with written(path) as file:
        image.save(file, quality=90)
