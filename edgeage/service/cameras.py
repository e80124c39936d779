"""Keeps each camera watched, and tells how it is doing."""

import logging
import threading
import time
import uuid
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timezone
from typing import Any

from edgeage.boxes import FrameSize
from edgeage.camera_check import CameraCheck
from edgeage.errors import EdgeAgeError, InputError
from edgeage.estimator import Estimator
from edgeage.media.frame import Decoder, Frame
from edgeage.media.live import Health
from edgeage.results import Person, Span, Visit
from edgeage.service.config import Camera
from edgeage.store.store import Store
from edgeage.streams import StreamJob, StreamListener, StreamRunner
from edgeage.visits.config import StreamConfig
from edgeage.visits.watch import Watch

log = logging.getLogger("edgeage")
_RESTART_SECONDS = 5
_STUCK_SECONDS = 90  # longer than the store waits for a lock


class WatchedCamera(StreamListener):
    """One camera under one set of settings, on a thread of its own."""

    def __init__(self, camera: Camera, estimator: Estimator, store: Store) -> None:
        self.job = StreamJob(camera.footage, camera.stream)
        self.check = CameraCheck(busiest=self.is_file)
        self.runner = StreamRunner(estimator, store, [self.job], self, retry=True, restart_seconds=_RESTART_SECONDS)
        self._logged_decoder: Decoder | None = None

    @property
    def config(self) -> StreamConfig:
        """With what a recording keeps from its last watch."""
        return self.job.watch.config if self.job.watch else self.job.config

    @property
    def is_file(self) -> bool:
        return self.job.footage.source.kind == "file"

    @property
    def start_time(self) -> datetime | None:
        """When a file was filmed, if that is known."""
        return self.config.start_time or self.job.footage.clips[0].started

    @property
    def is_stuck(self) -> bool:
        """A lost camera is not stuck. Only a restart of the service would help one that is."""
        job = self.job
        silent = time.monotonic() - job.health.beat > _STUCK_SECONDS
        return not job.finished and (silent or job.crash is not None)

    @property
    def state(self) -> str:
        job = self.job
        if job.finished:
            return "failed" if job.health.problem else "finished"
        if job.health.problem or self.is_stuck:
            return "down"
        if job.health.warnings:
            return "degraded"
        return "watching" if job.health.frames else "connecting"

    def watching(self, watch: Watch) -> AbstractContextManager[object]:
        def on_frame(frame: Frame, people: list[Person]) -> None:
            self.check.add(frame, people)
            decoder = watch.health.decoder
            if decoder and decoder != self._logged_decoder:  # a reconnection may choose another
                log.info("%s uses the %s decoder: %s", watch.name, decoder.name, decoder.reason)
                self._logged_decoder = decoder

        watch.on_frame = on_frame
        return nullcontext()

    def visited(self, visit: Visit) -> None:
        self.check.end(visit)

    def failed(self, job: StreamJob, error: EdgeAgeError) -> None:
        if str(error) != job.health.problem:
            log.error("%s", error)
        if isinstance(error, InputError):
            self.check.look_at(job.footage)

    def crashed(self, job: StreamJob) -> None:
        log.error("Watching %s has failed.", job.name, exc_info=job.crash)


class Cameras:
    """Any thread may use it."""

    def __init__(self, estimator: Estimator, store: Store) -> None:
        self._estimator = estimator
        self._store = store
        # By name: a camera, or why it could not be started. It is replaced whole, so reading needs no lock.
        self._all: dict[str, WatchedCamera | str] = {}
        self._lock = threading.Lock()
        self._is_stopped = False

    def watch(self, camera: Camera) -> None:
        """In place of any camera of that name, whose open visits are stored first."""
        self._estimator.warmup("video")  # now, or a slow load would look like a stuck camera
        with self._lock:
            if self._is_stopped:
                return
            earlier = self.get(camera.name)
            watched = WatchedCamera(camera, self._estimator, self._store)
            self._all = self._all | {camera.name: watched}
            if earlier:
                watched.check.footprints = earlier.check.footprints  # which a line is drawn by
                _stop([earlier])
            watched.runner.start()

    def fail(self, name: str, problem: str) -> None:
        with self._lock:
            self._all = self._all | {name: problem}

    def retire(self, name: str) -> None:
        """Stops it, and tells the store to expect it no more."""
        with self._lock:
            watched = self.get(name)
            self._all = {other: each for other, each in self._all.items() if other != name}
            if watched:
                _stop([watched])
        if name in self._store.names()["sources"]:
            now = datetime.now(timezone.utc)
            self._store.add([], [Span(uuid.uuid4().hex, name, now, now, live=False)])

    def stop(self) -> None:
        """Waits until the visits that are still open are stored."""
        with self._lock:
            self._is_stopped = True
            _stop(self._watched())

    def get(self, name: str) -> WatchedCamera | None:
        found = self._all.get(name)
        return found if isinstance(found, WatchedCamera) else None

    def frame_size(self, name: str) -> FrameSize | None:
        watched = self.get(name)
        snapshot = watched.check.snapshot if watched else None
        return snapshot.first_size if snapshot else None

    @property
    def any_stuck(self) -> bool:
        return any(watched.is_stuck for watched in self._watched())

    def statuses(self) -> dict[str, dict[str, Any]]:
        """By name. Within a status, an unnamed recording has the name that it was last watched under."""
        statuses = {}
        for name, each in self._all.items():
            if isinstance(each, str):
                statuses[name] = _status(name, "failed", Health(problem=each), 0)
            else:
                statuses[name] = _status(each.job.name, each.state, each.job.health, each.job.visit_count)
        return statuses

    def _watched(self) -> list[WatchedCamera]:
        return [each for each in self._all.values() if isinstance(each, WatchedCamera)]


def _stop(cameras: list[WatchedCamera]) -> None:
    deadline = time.monotonic() + _STUCK_SECONDS
    for camera in cameras:
        camera.runner.stop()
    for camera in cameras:
        camera.runner.join(deadline - time.monotonic())


def _status(name: str, state: str, health: Health, visits: int) -> dict[str, Any]:
    return {
        "name": name,
        "state": state,
        "problem": " ".join(filter(None, [health.problem, *health.warnings.values()])) or None,
        "warnings": list(health.warnings),
        "frames": health.frames,
        "dropped": health.dropped,
        "reconnections": health.reconnections,
        "decoder": health.decoder._asdict() if health.decoder else None,
        "visits": visits,
    }
