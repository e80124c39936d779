"""Opens a video source, and gives its frames upright and timed."""

from contextlib import closing, suppress

import av

from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.media.container import Container
from edgeage.media.frame import Frame, Video
from edgeage.media.pipeline import Pipeline
from edgeage.media.sources import Source

TIMEOUT_SECONDS = 5.0


def open_video(source: Source) -> Video:
    if source.kind == "pipeline":
        return Pipeline(source, TIMEOUT_SECONDS)
    return Container(source, TIMEOUT_SECONDS)


def frame_at(source: Source, recording: str, t: float) -> Pixels:
    """The frame that a watch of this recording saw at that time."""
    for seeks in (True, False):  # some files cannot be sought in
        with closing(Container(source, TIMEOUT_SECONDS, hardware=False)) as video:
            # A name that dates the file adds to its identity.
            if not (video.recording and recording.startswith(video.recording)):
                raise InputError(f"{source.name} has changed since it was watched.")
            with suppress(av.FFmpegError, InputError):
                if seeks:
                    video.seek(t)
                frame: Frame | None = next((frame for frame in video.frames() if frame.t > t - 1e-3), None)
                if frame and frame.t < t + 1e-3:
                    return frame.pixels()
    raise InputError(f"{source.name} has no frame at {t:.2f} s.")
