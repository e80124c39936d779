"""edgeage watch."""

import os
import signal
import sys
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from edgeage.cli.common import keep_stdout_for_results, log_to_stderr, wrong_call
from edgeage.cli.options import FILE, gait_model_option, min_face_option, model_options, people_model_option
from edgeage.cli.output.text import json_line
from edgeage.cli.output.visits import VISIT_HEADER, visit_row
from edgeage.cli.stream_options import stream_configs, stream_options
from edgeage.errors import EdgeAgeError, InputError
from edgeage.escaping import printable
from edgeage.estimator import Estimator
from edgeage.media.footage import find_footage, sort_files
from edgeage.media.sources import VIDEO_SUFFIXES, Source, parse_source
from edgeage.results import Visit
from edgeage.store.store import Store
from edgeage.streams import StreamJob, StreamListener, StreamRunner
from edgeage.times import checked_timezone
from edgeage.visits.config import StreamConfig
from edgeage.visits.watch import Watch

_PROGRESS_SECONDS = 0.2


@click.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--db", type=FILE, help="Keep the visits in this store.")
@click.option("--json", "as_json", is_flag=True, help="One JSON line per visit.")
@click.option("--draw", type=click.Path(path_type=Path), help="Write an annotated video to this file or folder.")
@stream_options
@click.option("--retention-days", type=click.FloatRange(0, min_open=True), help="Purge older visits from the store.")
@click.option("--retry", is_flag=True, help="Keep trying a camera or stream that is not there at first.")
@min_face_option
@gait_model_option
@people_model_option
@model_options
def watch(
    sources: Sequence[str],
    db: Path | None,
    as_json: bool,
    draw: Path | None,
    retention_days: float | None,
    retry: bool,
    **options: Any,
) -> None:
    """Report the visits in video files, folders, cameras (0, csi://0), streams (rtsp://...) or GStreamer pipelines."""
    if retention_days and not db:
        raise click.UsageError("--retention-days needs --db.")
    with wrong_call():
        configs = stream_configs(options, len(sources), checked_timezone(options["tz"]))
    jobs, folder_errors = _jobs(sources, configs, draw)
    if len(jobs) + len(folder_errors) > 1 and draw and draw.suffix.lower() in VIDEO_SUFFIXES:
        raise click.UsageError("With several sources, --draw needs a folder.")

    log_to_stderr()
    keep_stdout_for_results()
    estimator = Estimator(**{name: value for name, value in options.items() if name not in StreamConfig.settings()})
    with ExitStack() as stack:
        store = stack.enter_context(Store(db, retention_days=retention_days)) if db else None
        printer = _Printer(as_json, draw)
        if not as_json:
            click.echo(VISIT_HEADER)
        for error in folder_errors:
            printer.warn(str(error))
        _run(StreamRunner(estimator, store, jobs, printer, retry=retry, file_threads=os.cpu_count() or 1))
    sys.exit(1 if folder_errors or any(job.error for job in jobs) else 0)


def _jobs(
    sources: Sequence[str], configs: Sequence[StreamConfig], draw: Path | None
) -> tuple[list[StreamJob], list[InputError]]:
    """A job for each camera. Files that have the same settings are sorted into cameras together."""
    jobs = []
    errors = []
    files: dict[Hashable, tuple[StreamConfig, list[Source]]] = {}
    for position, (text, config) in enumerate(zip(sources, configs, strict=True)):
        config = _without_empty_shapes(config)
        try:
            source = parse_source(text)
        except InputError as error:
            errors.append(error)
            continue
        if source.kind != "file":
            jobs += [StreamJob(footage, config) for footage in find_footage(text, None, one_camera=True).cameras]
            continue
        # Unnamed sources with one start time were filmed side by side.
        key = position if config.start_time and not config.name else (config.name, config.start_time)
        _, group = files.setdefault(key, (config, []))
        group.append(source)
    for config, group in files.values():
        one_camera = bool(config.name or config.start_time)
        found = sort_files(group, checked_timezone(config.tz), one_camera=one_camera, skipped=draw)
        if config.start_time and len(found.cameras) > 1:
            raise click.UsageError("--start-time would give several cameras' videos one time. Leave it out.")
        jobs += [StreamJob(footage, config) for footage in found.cameras]
        errors += found.errors
    return jobs, errors


def _without_empty_shapes(config: StreamConfig) -> StreamConfig:
    """No --line means that none was given, not that a recording's earlier lines are to go."""
    return replace(config, **{name: None for name, value in config.keywords().items() if value in ({}, [], ())})


class _Printer(StreamListener):
    def __init__(self, as_json: bool, draw: Path | None) -> None:
        self._as_json = as_json
        self._draw = draw
        self._lock = threading.Lock()
        self._own = threading.local()  # what belongs to the stream that this thread is watching

    @contextmanager
    def watching(self, watch: Watch) -> Iterator[None]:
        with ExitStack() as stack:
            if self._draw:
                from edgeage.cli.output.video import AnnotatedVideo  # Pillow is slow to import

                video = stack.enter_context(closing(AnnotatedVideo(self._draw, watch.name, watch.config.regions)))
                watch.on_frame = video.add
                self._own.video = video
            yield
            if watch.health.dropped:
                self.warn(
                    f"{watch.name}: {watch.health.dropped} frames were dropped, and {watch.health.frames} tracked."
                )

    def visited(self, visit: Visit) -> None:
        if self._draw:
            self._own.video.end_visit(visit)
        line = json_line(visit.to_dict()) if self._as_json else visit_row(visit)
        with self._lock, tqdm.external_write_mode():
            click.echo(line)

    def failed(self, job: StreamJob, error: EdgeAgeError) -> None:
        self.warn(str(error))

    def warn(self, text: str) -> None:
        with self._lock:
            tqdm.write(printable(text), sys.stderr)


def _run(runner: StreamRunner) -> None:
    """Shows progress until every stream has ended. A crash in one stops the others in good order, and is raised."""
    progress = tqdm(disable=None, leave=False, unit=" s", bar_format="{n:.0f} s of video in {elapsed}")
    with _stopping_on_signals(runner), progress:
        runner.start()
        while not runner.join(_PROGRESS_SECONDS):
            progress.update(sum(job.watch.position for job in runner.jobs if job.watch) - progress.n)
            if any(job.crash for job in runner.jobs):
                runner.stop()
    for job in runner.jobs:
        if job.crash:
            raise job.crash


@contextmanager
def _stopping_on_signals(runner: StreamRunner) -> Iterator[None]:
    """Ctrl-C and SIGTERM end all streams in good order. A second one ends the process."""

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        runner.stop()

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            previous_handler = signal.signal(number, stop)
            stack.callback(signal.signal, number, previous_handler)
        yield
