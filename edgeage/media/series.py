"""Plays a camera's files one after the other, as one video."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing

from edgeage.errors import InputError
from edgeage.media.footage import SLACK_SECONDS, Clip, Footage
from edgeage.media.frame import Frame, Video
from edgeage.media.video import open_video

_MAX_ERRORS_SHOWN = 10


def open_clip(clip: Clip) -> Video:
    video = open_video(clip.source)
    if video.recording:
        video.recording += clip.salt
    return video


class Series:
    """Its times count from the first clip's start, and skip where a file is missing.

    A file that cannot be read costs only itself: its error comes after the last frame of the others.
    """

    def __init__(self, footage: Footage) -> None:
        self._start = footage.clips[0].started
        self._clips = iter(footage.clips)
        self._errors: list[InputError] = []
        first = self._open_next()
        if first is None:
            raise self._all_errors()
        self.clip, self._video = first
        self.decoder = self._video.decoder
        self.recording = self._video.recording
        self.seconds = self._video.seconds if len(footage.clips) == 1 else None
        # Gets each clip, its identity and the time of its first frame, as it is reached.
        self.on_clip: Callable[[Clip, str, float], None] = lambda *_: None

    def frames(self) -> Iterator[Frame]:
        t = -math.inf
        interval = 0.0
        while True:
            offset = self._offset(max(t + interval, 0))
            self.on_clip(self.clip, self._video.recording or "", offset)
            previous = None
            try:
                with closing(self._video):
                    for frame in self._video.frames():
                        interval = interval if previous is None else frame.t - previous
                        previous = frame.t
                        if frame.t + offset > t:  # some recorders repeat the last seconds of the file before
                            t = frame.t + offset
                            yield frame._replace(t=t)
            except InputError as error:
                self._errors.append(error)
            following = self._open_next()
            if following is None:
                break
            self.clip, self._video = following
            self.decoder = self._video.decoder
        if self._errors:
            raise self._all_errors()

    def close(self) -> None:
        self._video.close()

    def _open_next(self) -> tuple[Clip, Video] | None:
        for clip in self._clips:
            try:
                return clip, open_clip(clip)
            except InputError as error:
                self._errors.append(error)
        return None

    def _offset(self, reached: float) -> float:
        """The present clip goes straight on from the last, unless its own time is clearly another."""
        if self._start is None or self.clip.started is None:
            return reached
        stated = self.clip.started.timestamp() - self._start.timestamp()
        latest = stated + self.clip.uncertain_seconds
        return reached if stated - SLACK_SECONDS <= reached <= latest + SLACK_SECONDS else stated

    def _all_errors(self) -> InputError:
        shown = [str(error) for error in self._errors[:_MAX_ERRORS_SHOWN]]
        if len(self._errors) > len(shown):
            shown.append(f"{len(self._errors) - len(shown)} more files could not be read whole.")
        return InputError(" ".join(shown))
