"""Feeds an open source's frames to a tracker, and says at each step what came of it."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing

from edgeage.media.frame import Frame, Video
from edgeage.media.live import Feed, Health, Reconnector
from edgeage.results import Person
from edgeage.shutdown import finished_before_exit
from edgeage.visits.pacer import Pacer
from edgeage.visits.quality import FrameRateCheck, FreezeCheck, KeyFramePicker
from edgeage.visits.sink import Step
from edgeage.visits.tracker import Tracker

log = logging.getLogger("edgeage")
_POLL_SECONDS = 0.2


def warn(health: Health, name: str, kind: str, message: str | None) -> None:
    """Sets or clears one kind of warning, and logs it when it is new."""
    if message == health.warnings.get(kind):
        return
    others = {other: text for other, text in health.warnings.items() if other != kind}
    if message and kind not in health.warnings:
        log.warning("%s: %s", name, message)
    health.warnings = others | {kind: message} if message else others  # replaced whole, as other threads read it


class Reader:
    """For one camera of a watch. `show` gets the frames that `Watch.on_frame` is promised."""

    def __init__(
        self,
        name: str,
        tracker: Tracker,
        pacer: Pacer,
        health: Health,
        stopped: threading.Event,
        show: Callable[[Frame, list[Person]], None],
    ) -> None:
        self._name = name
        self._tracker = tracker
        self._pacer = pacer
        self._health = health
        self._stopped = stopped
        self._show = show
        self._frame_rate = FrameRateCheck()
        self._freeze = FreezeCheck()
        self._key_frames = KeyFramePicker()
        self._people: list[Person] = []
        self._unwatched_since: float | None = None
        self._blind_lines: frozenset[str] = frozenset()

    def recorded_steps(self, video: Video) -> Generator[Step, None, None]:
        self._health.problem = None
        next_frame = finished_before_exit(next)
        with closing(video):
            frames = video.frames()
            while not self._stopped.is_set() and (frame := next_frame(frames, None)):
                self._health.decoder = video.decoder
                # What was wrong with a part of a recording stays true, so its warnings are never cleared.
                tracked = self._pacer.takes(frame.t)
                is_picked = self._key_frames.picks(frame.t, frame.is_key)
                if tracked:
                    self._track(frame, clears=False)
                elif is_picked:  # the next tracked frame tells what came of it
                    self._freeze.update(frame.t, frame.pixels(), is_key=True, people=())
                self._show(frame, self._people)
                yield self._step(frame.t) if tracked else self._quiet_step(frame.t)

    def live_steps(self, reconnector: Reconnector, video: Video, began: float) -> Generator[Step, None, None]:
        last_frame_at = time.monotonic()
        with closing(Feed(reconnector, video, began, self._is_due)) as feed:
            while not self._stopped.is_set():
                frame = feed.take(_POLL_SECONDS)
                if frame:
                    self._track(frame, clears=True)
                    self._show(frame, self._people)
                    last_frame_at = time.monotonic()
                    yield self._step(frame.t)
                elif time.monotonic() - last_frame_at > self._tracker.max_lost_seconds:
                    yield Step(None, self._tracker.close())  # without frames, the tracker's own time stands still
                else:
                    yield Step(None)

    def _is_due(self, frame: Frame) -> bool:
        is_picked = self._key_frames.picks(frame.t, frame.is_key)
        return self._pacer.takes(frame.t) or is_picked

    def _track(self, frame: Frame, *, clears: bool) -> None:
        self._health.frames += 1
        pixels = frame.pixels()
        self._people = self._tracker.update(pixels, frame.t)
        self._pacer.allow_skipping(self._tracker.rest)

        faults = {
            "few_frames": self._frame_rate.update(frame.t),
            "frozen": self._freeze.update(frame.t, pixels, is_key=frame.is_key, people=self._people),
        }
        self._unwatched_since = min((fault.since for fault in faults.values() if fault), default=None)
        blind_lines = self._tracker.blind_lines
        self._blind_lines = frozenset(blind_lines)
        messages = {kind: fault.message if fault else None for kind, fault in faults.items()}
        messages["blind_line"] = " ".join(blind_lines.values()) or None
        for kind, message in messages.items():
            if message or clears or kind == "blind_line":
                warn(self._health, self._name, kind, message)

    def _step(self, t: float) -> Step:
        return self._quiet_step(t)._replace(visits=self._tracker.finished(), open_visits=self._tracker.checkpoint())

    def _quiet_step(self, t: float) -> Step:
        return Step(t, unwatched_since=self._unwatched_since, blind_lines=self._blind_lines)
