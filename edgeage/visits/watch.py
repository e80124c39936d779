"""Reads a source, and gives its visits as they end."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace

from edgeage.errors import InputError
from edgeage.media.footage import Footage, Found
from edgeage.media.frame import Frame
from edgeage.media.live import Health, Reconnector
from edgeage.media.series import Series
from edgeage.results import Person, Visit
from edgeage.visits.config import StreamConfig
from edgeage.visits.pacer import Pacer
from edgeage.visits.reading import Reader, warn
from edgeage.visits.sink import Ending, Sink, Step
from edgeage.visits.stream import Part, Stream, refuse_start_time, stream_name
from edgeage.visits.tracker import Tracker


class Watch(Iterator[Visit]):
    """A source's visits, each as it ends. Get one from `Estimator.watch`, and iterate over it once.

    A recording that is cut short or damaged gives the visits that it holds, and then raises an `EdgeAgeError`.
    The cameras in a folder are watched one after the other; `name`, `config` and `position` are the present one's.

    Attributes:
        name: The `source` of its visits.
        config: Its settings.
        health: The frames tracked and dropped, the reconnections, the decoder, and what is wrong now.
        position: Seconds into the stream.
        seconds: The length of a recording that is one file.
        on_frame: Set it to a function of `(frame, people)`. It gets every frame of a recording, and each tracked one
            of a live source.
    """

    def __init__(
        self,
        found: Found,
        config: StreamConfig,
        new_tracker: Callable[[StreamConfig, Stream], Tracker],
        new_sink: Callable[[], Sink] | None,
        *,
        retry: bool,
    ) -> None:
        if not found.cameras:
            raise found.errors[0]
        self.health = Health()
        self.on_frame: Callable[[Frame, list[Person]], None] | None = None
        self._given_config = config
        self._new_tracker = new_tracker
        self._new_sink = new_sink
        self._waiting = deque(found.cameras)
        self._errors = list(found.errors)
        self._stopped = threading.Event()
        self._video: Series | None = None
        self._turn_to(self._waiting.popleft())
        # A lone source is opened now, so that a wrong one raises here and not in the caller's loop.
        if not self._waiting and (self._footage.source.kind == "file" or not retry):
            self._video = self._accepted(Series(self._footage))
        self._visits = self._run()

    def __next__(self) -> Visit:
        return next(self._visits)

    def stop(self) -> None:
        """Ends the watch from any thread. The visits that are still open follow, and then the iteration ends."""
        self._stopped.set()

    def close(self) -> None:
        """Lets the source go at once. The visits that are still open go only to the store, if there is one."""
        self._visits.close()
        if self._video:
            self._video.close()

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> Generator[Visit, None, None]:
        """One camera's error costs only that camera, and is raised after the others."""
        while True:
            try:
                yield from self._watch_camera()
            except InputError as error:
                self._errors.append(error)
            if self._stopped.is_set() or not self._waiting:
                break
            self._turn_to(self._waiting.popleft())
        if len(self._errors) > 1:
            raise InputError(" ".join(map(str, self._errors)))
        if self._errors:
            raise self._errors[0]

    def _turn_to(self, footage: Footage) -> None:
        self._footage = footage
        self._sink = self._new_sink() if self._new_sink else None
        self.config = self._given_config
        self.name = stream_name(footage, self.config)
        self.position = 0.0
        self.seconds: float | None = None
        if footage.source.is_always_live:
            refuse_start_time(self.name, self.config)
        if footage.shares_name and self.config.start_time:
            raise InputError("start_time would give several cameras' videos one time. Leave it out.")

    def _accepted(self, video: Series) -> Series:
        """Completes the settings, now that it is known what the source is."""
        try:
            if not video.recording:
                refuse_start_time(self.name, self.config)
            elif self._sink:
                # What this watch leaves out stays as the last one had it, so that nothing stored is lost.
                recalled = self._sink.recall(Part.of_clip(video.clip, video.recording))
                left_out = {key: value for key, value in recalled.items() if getattr(self.config, key) is None}
                if self.config.tz and self._footage.clips[0].started:
                    left_out.pop("start_time", None)  # this watch says anew what the time in its name means
                self.config = replace(self.config, **left_out)
                self.name = stream_name(self._footage, self.config)
        except BaseException:
            video.close()
            raise
        self.seconds = video.seconds
        return video

    def _watch_camera(self) -> Iterator[Visit]:
        reconnector = Reconnector(self._footage.source, self.health)
        video = self._video
        self._video = None  # from here on the reader closes it
        if self._footage.source.kind == "file":
            video = video or self._accepted(Series(self._footage))
        if self._sink:
            self._sink.announce(self.name, self.config)
        video = video or self._first_connection(reconnector)
        if video is None:
            return
        began = time.monotonic()
        if video.recording:
            stream = Stream.of_recording(self._footage, self.config, video.recording)
            video.on_clip = stream.add_part
        else:
            stream = Stream.of_camera(self._footage, self.config, began)
        tracker = self._new_tracker(self.config, stream)
        if self._sink:
            with suppress(InputError):  # it is damaged, and is learned again
                tracker.learned = self._sink.learned
        reader = Reader(self.name, tracker, Pacer(self.config.fps), self.health, self._stopped, self._show)
        steps = reader.recorded_steps(video) if video.recording else reader.live_steps(reconnector, video, began)
        yield from self._report(stream, tracker, steps)

    def _first_connection(self, reconnector: Reconnector) -> Series | None:
        """None when the watch is stopped before the source answers."""
        try:
            video: Series | None = Series(self._footage)
        except InputError as error:
            video = reconnector.reconnect(str(error), self._stopped, lambda: Series(self._footage))
        return self._accepted(video) if video else None

    def _report(self, stream: Stream, tracker: Tracker, steps: Generator[Step, None, None]) -> Iterator[Visit]:
        """However the steps end, the visits that are still open reach the sink."""
        ending = Ending.INTERRUPTED
        failure = None
        try:
            with closing(steps):
                for step in steps:
                    self.health.beat = time.monotonic()
                    if self._sink:
                        if step.visits:
                            self._sink.learned = tracker.learned
                        self._sink.write(stream, step)
                        warn(self.health, self.name, "store", self._sink.problem)
                    yield from step.visits
            if not self._stopped.is_set():
                ending = Ending.COMPLETE
        except InputError as error:
            ending = Ending.DAMAGED
            failure = error
        finally:
            last_visits = tracker.close()
            if self._sink:
                self._sink.learned = tracker.learned
                self._sink.close(stream, last_visits, ending)
        yield from last_visits
        if failure:
            raise failure

    def _show(self, frame: Frame, people: list[Person]) -> None:
        self.position = frame.t
        if self.on_frame:
            self.on_frame(frame, people)
