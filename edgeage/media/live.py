"""Reads a live source on its own thread, keeps only its newest frame, and reconnects."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from edgeage.errors import InputError
from edgeage.media.frame import Decoder, Frame, Video
from edgeage.media.sources import Source
from edgeage.media.video import TIMEOUT_SECONDS, open_video
from edgeage.shutdown import exiting, finished_before_exit

log = logging.getLogger("edgeage")
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 15.0
_LAG_SECONDS = 0.3  # the most by which a frame's time may precede its arrival
Opened = TypeVar("Opened", bound=Video)


@dataclass
class Health:
    frames: int = 0  # that were tracked
    dropped: int = 0  # that were due, but came faster than they were taken
    reconnections: int = 0
    problem: str | None = None  # why no frames come now
    # Why the counts cannot be trusted though frames come, by kind: "few_frames", "frozen", "blind_line" or "store".
    warnings: dict[str, str] = field(default_factory=dict)
    decoder: Decoder | None = None  # once the source is open
    beat: float = field(default_factory=time.monotonic)  # when the watch last made a step, with or without a frame


def _should_stop(stopped: threading.Event, wait_seconds: float = 0) -> bool:
    return stopped.wait(wait_seconds) or exiting()


class Reconnector:
    """Opens a source again, with waits that double while it keeps failing."""

    def __init__(self, source: Source, health: Health) -> None:
        self.source = source
        self.health = health
        self._backoff = FIRST_WAIT_SECONDS
        self._opened_at = time.monotonic()

    def reconnect(self, problem: str, stopped: threading.Event, open_source: Callable[[], Opened]) -> Opened | None:
        """None once it is stopped."""
        if self.health.problem is None and time.monotonic() - self._opened_at > self._backoff:
            self._backoff = FIRST_WAIT_SECONDS
        while not _should_stop(stopped):
            self.health.problem = problem
            log.warning("%s Trying again in %g s.", problem, self._backoff)
            retry_at = time.monotonic() + self._backoff
            self._backoff = min(2 * self._backoff, LONGEST_WAIT_SECONDS)
            while time.monotonic() < retry_at:
                if _should_stop(stopped, 0.1):
                    return None
            try:
                self._opened_at = self.health.beat = time.monotonic()
                return open_source()
            except InputError as error:
                problem = str(error)
        return None


class Feed:
    """Frames' times are seconds since `began`, on the monotonic clock. `due` says which frames are wanted."""

    def __init__(self, reconnector: Reconnector, video: Video, began: float, due: Callable[[Frame], bool]) -> None:
        self._reconnector = reconnector
        self._name = reconnector.source.name
        self._health = reconnector.health
        self._began = began
        self._due = due
        self._newest: Frame | None = None
        self._last_t = 0.0
        self._conversion_failure: InputError | None = None
        self._stopped = threading.Event()
        self._arrived = threading.Condition()
        self._thread = threading.Thread(target=self._run, args=(video,), name="edgeage feed", daemon=True)
        self._thread.start()

    def take(self, timeout: float) -> Frame | None:
        """The newest frame, converted; or None if none comes that soon."""
        with self._arrived:
            frame = self._arrived.wait_for(lambda: self._newest, timeout)
            self._newest = None
        if not (frame or self._thread.is_alive() or exiting()):
            raise RuntimeError(f"The thread that reads {self._name} has failed.")
        if frame is None:
            return None
        try:
            pixels = frame.pixels()
        except InputError as error:
            self._conversion_failure = error  # the reading thread reconnects
            return None
        return frame._replace(pixels=lambda: pixels)

    def close(self) -> None:
        """Waits briefly, so that the camera is free again; a stalled read ends by its own time-out."""
        self._stopped.set()
        self._thread.join(TIMEOUT_SECONDS / 10)

    @finished_before_exit
    def _run(self, video: Video | None) -> None:
        while video:
            problem = f"{self._name} ended."
            try:
                with closing(video):
                    self._read(video)
            except InputError as error:
                problem = str(error)
            video = self._reconnector.reconnect(problem, self._stopped, partial(open_video, self._reconnector.source))

    def _read(self, video: Video) -> None:
        self._health.decoder = video.decoder
        self._conversion_failure = None
        offset = math.inf
        for frame in video.frames():
            if _should_stop(self._stopped):
                return
            if self._conversion_failure:
                raise self._conversion_failure
            now = time.monotonic() - self._began
            if self._health.problem:
                if self._last_t:  # a first connection that came late is no reconnection
                    self._health.reconnections += 1
                self._health.problem = None
                log.info("%s is back.", self._name)
            # A camera's own times are smoother, but drift, and FFmpeg makes them up for MJPEG over HTTP.
            offset = min(max(offset, now - frame.t - _LAG_SECONDS), now - frame.t)
            self._last_t = max(frame.t + offset, self._last_t + 1e-3)
            timed = frame._replace(t=self._last_t)
            if self._due(timed):
                self._offer(timed)

    def _offer(self, frame: Frame) -> None:
        with self._arrived:
            if self._newest is not None:
                self._health.dropped += 1
            self._newest = frame
            self._arrived.notify()
