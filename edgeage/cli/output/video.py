"""An annotated copy of a video."""

import re
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from PIL import Image

from edgeage.boxes import FrameSize
from edgeage.cli.output.files import written
from edgeage.cli.output.scene import Scene
from edgeage.cli.output.totals import RunningTotals
from edgeage.errors import InputError
from edgeage.media.frame import Frame
from edgeage.media.sources import VIDEO_SUFFIXES
from edgeage.results import Person, Visit
from edgeage.visits.layout import Layout
from edgeage.visits.regions import Regions

_TIME_BASE = Fraction(1, 1000)
_H264_SUFFIXES = ".mp4", ".m4v", ".mov", ".mkv", ".ts"
_MAX_STEM = 100


class AnnotatedVideo:
    """`target` is a video file, or a folder for one that is named after the source."""

    def __init__(self, target: Path, source: str, regions: Regions) -> None:
        if target.suffix.lower() not in VIDEO_SUFFIXES:
            stem = re.sub(r"[^\w.-]+", "_", Path(source).stem)[:_MAX_STEM].lstrip(".")
            target = target / f"{stem}.mp4"
        if target.suffix.lower() not in _H264_SUFFIXES:
            raise InputError(f"{target} cannot hold H.264; expected a name ending in {', '.join(_H264_SUFFIXES)}.")
        self._layout = Layout(regions)
        self._totals = RunningTotals()
        self._waiting: tuple[Image.Image, float, list[Person]] | None = None
        self._last_pts = -1
        self._closing = ExitStack()
        self._path = self._closing.enter_context(written(target))
        self._container = av.open(f"file:{self._path.absolute()}", "w")
        self._stream: Any = self._container.add_stream("libx264", options={"preset": "veryfast"}, time_base=_TIME_BASE)

    def add(self, frame: Frame, people: list[Person]) -> None:
        """Each frame waits for the next, so that the last can show the totals of the visits that end with it."""
        self._write_waiting()
        self._totals.see(people, frame.t)
        self._waiting = Image.fromarray(frame.pixels()[..., ::-1]), frame.t, people

    def end_visit(self, visit: Visit) -> None:
        self._totals.end(visit)

    def _write_waiting(self) -> None:
        if self._waiting is None:
            return
        image, t, people = self._waiting
        self._waiting = None
        regions = self._layout.at(FrameSize(*image.size))
        scene = Scene(image)
        scene.add_heading(self._totals.captions(regions.lines))
        scene.add_regions(regions)
        for person in people:
            scene.add_person(person)
        scene.finish()

        if self._last_pts < 0:  # H.264 needs even sides
            self._stream.codec_context.width = image.width + image.width % 2
            self._stream.codec_context.height = image.height + image.height % 2
        self._last_pts = max(round(t / _TIME_BASE), self._last_pts + 1)
        picture = av.VideoFrame.from_image(image)
        picture.pts = self._last_pts
        picture.time_base = _TIME_BASE
        self._encode(picture)

    def close(self) -> None:
        with self._closing, self._container:
            self._totals.close()
            self._write_waiting()
            self._encode(None)  # flushes the encoder

    def _encode(self, picture: av.VideoFrame | None) -> None:
        try:
            self._container.mux(self._stream.encode(picture))
        except av.FFmpegError as error:
            raise InputError(f"{self._path} cannot be written: {error.strerror}.") from error
