"""Video to visits: tracking accuracy, visits, and CPU time."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from benchmarks.clips import FPS, write_clip
from benchmarks.mot import NOBODY, Evaluation, overall_scores, read_labels
from benchmarks.peer import OpenVinoPeer
from benchmarks.staged import SECONDS, Stage, StagedVideo
from edgeage import Estimator, Frame, Visit
from edgeage.age import CHILDHOOD_ENDS, CUES
from edgeage.boxes import ious
from edgeage.media.sources import parse_source
from edgeage.media.video import open_video

ONE_BY_ONE = "one-by-one-person-detection.mp4"
WALKING = "face-demographics-walking.gif"
_TUD = "TUD-Stadtmitte.mp4"
_PETS_FPS = 7  # its file says 10
_STAGED_SEEDS = {0.25: range(100, 124), 0.9: range(200, 208)}  # by share of children; no setting was chosen with these
_CLIP_SECONDS = 8


class _Reading(NamedTuple):
    is_child: bool
    read_as_child: bool


def frames_of(path: Path) -> Iterator[Frame]:
    with closing(open_video(parse_source(path))) as video:
        yield from video.frames()


def tracking_rows(folder: Path, pets: Path) -> Iterator[list[str]]:
    estimator = Estimator(device="cpu")
    errors = "Misses, false positives, ID switches"
    yield ["Video", "Boxes", "MOTA", "IDF1", errors, "Visits", f"Aged by {', '.join(CUES)}", "As under 13"]
    for name, video, fps in (("PETS09-S2L1", pets, _PETS_FPS), ("TUD-Stadtmitte", folder / _TUD, None)):
        truth = read_labels(folder / f"{name}.gt.txt")
        detections = read_labels(folder / f"{name}.det.txt")
        for supplied in (True, False):
            tracker = estimator.tracker()
            evaluation = Evaluation()
            for number, frame in enumerate(frames_of(video)):
                boxes = detections.get(number, NOBODY).rows if supplied else None
                people = tracker.update(frame.pixels(), number / fps if fps else frame.t, boxes=boxes)
                evaluation.add(truth.get(number, NOBODY).counted(), people)
            scores = overall_scores([evaluation])
            yield [
                name,
                "supplied" if supplied else "its own",
                f"{scores.mota:.1f}",
                f"{scores.idf1:.1f}",
                f"{scores.misses}, {scores.false_positives}, {scores.id_switches}",
                *_visit_cells(tracker.close(), len(evaluation.true_ids)),
            ]
    true_counts = {pets: 19, folder / _TUD: 10, folder / ONE_BY_ONE: 6, folder / WALKING: 2}
    true_counts |= {folder / "store-aisle.mp4": 3, folder / "classroom.mp4": 4, folder / "walking-and-pause.mp4": 3}
    for clip, true_count in true_counts.items():
        yield [clip.name, "`watch`", "", "", "", *_visit_cells(_watch(estimator, clip), true_count)]


def _visit_cells(visits: list[Visit], true_count: int) -> list[str]:
    ages = [visit.age for visit in visits if visit.age]
    cues = [age.cue for age in ages]
    children = sum(age.years < CHILDHOOD_ENDS for age in ages)
    return [f"{len(visits)} of {true_count}", ", ".join(str(cues.count(cue)) for cue in CUES), str(children)]


def staged_rows(data: Path, runs: Path) -> Iterator[list[str]]:
    estimator = Estimator(device="cpu")
    stage = Stage(data, runs)
    ages = "With an age", "Children read as under 13", "Adults read as under 13"
    yield ["Staged videos", "Children", "MOTA", "IDF1", "Visits", *ages]
    for child_share, seeds in _STAGED_SEEDS.items():
        cells = staged_cells(estimator, (stage.play(seed, child_share) for seed in seeds))
        yield [f"{len(seeds)} of {SECONDS} s", f"{child_share:.0%}", *cells]


def staged_cells(estimator: Estimator, videos: Iterable[StagedVideo]) -> list[str]:
    """A child's visit without an age counts as not read."""
    evaluations = []
    readings: list[_Reading] = []
    visits: list[Visit] = []
    for video in videos:
        evaluation, video_visits, video_readings = _track_staged(estimator, video)
        evaluations.append(evaluation)
        readings += video_readings
        visits += video_visits
    scores = overall_scores(evaluations)
    people = sum(len(evaluation.true_ids) for evaluation in evaluations)
    children = [reading.read_as_child for reading in readings if reading.is_child]
    adults = [reading.read_as_child for reading in readings if not reading.is_child]
    return [
        f"{scores.mota:.1f}",
        f"{scores.idf1:.1f}",
        f"{len(visits)} of {people}",
        str(sum(visit.age is not None for visit in visits)),
        f"{sum(children)} of {len(children)}",
        f"{sum(adults)} of {len(adults)}",
    ]


def _track_staged(estimator: Estimator, video: StagedVideo) -> tuple[Evaluation, list[Visit], list[_Reading]]:
    tracker = estimator.tracker()
    evaluation = Evaluation()
    nearest_actors = defaultdict(list)  # by visit, one for each frame
    for number, (pixels, truth) in enumerate(video.frames):
        people = tracker.update(pixels, number / video.fps)
        evaluation.add(truth, people)
        if truth.ids:
            for person in people:
                nearest = ious(np.array([person.box], np.float32), truth.rows).argmax()
                nearest_actors[person.id].append(truth.ids[nearest])
    visits = tracker.close()
    readings = []
    for visit in visits:
        if nearest_actors[visit.id]:
            true_age = video.ages[mode(nearest_actors[visit.id])]
            read_as_child = visit.age is not None and visit.age.years < CHILDHOOD_ENDS
            readings.append(_Reading(true_age < CHILDHOOD_ENDS, read_as_child))
    return evaluation, visits, readings


def time_rows(folder: Path, peers: Sequence[OpenVinoPeer]) -> Iterator[list[str]]:
    estimator = Estimator(device="cpu")
    clip = folder / ONE_BY_ONE
    peer_calls = (partial(_every_frame, peer, clip) for peer in peers)
    ours, decoding, *theirs = _cpu_seconds(partial(_watch, estimator, clip), partial(_decode, clip), *peer_calls)
    yield ["CPU time", "edgeage", "Of that, decoding", *(peer.name for peer in peers)]
    yield [clip.name, f"{ours:.2f} s", f"{decoding:.2f} s", *(f"{each:.2f} s, {each / ours:.1f}x" for each in theirs)]


def stream_rows(scenes: Path, peer: OpenVinoPeer) -> Iterator[list[str]]:
    estimator = Estimator(device="cpu")
    yield ["CPU time per second of video", "edgeage", "Every frame tracked", "Of that, decoding", peer.name, "Visits"]
    with tempfile.TemporaryDirectory() as folder:
        clips = {}
        for height, people in product((720, 1080), (0, 5, 20)):
            clip = write_clip(Path(folder, f"{height}-{people}.mp4"), scenes, height, people, _CLIP_SECONDS)
            clips[height, people] = clip
            times = _cpu_seconds(
                partial(_watch, estimator, clip),
                partial(_watch, estimator, clip, FPS),
                partial(_decode, clip),
                partial(_every_frame, peer, clip),
            )
            cells = (f"{1000 * seconds / _CLIP_SECONDS:.0f} ms" for seconds in times)
            yield [f"{height}p at {FPS}, {people} people", *cells, str(len(_watch(estimator, clip)))]
        for streams in (2, 4, 8):
            cost = _parallel_cost(estimator, clips[720, 5], streams)
            yield [f"{streams} streams of 720p, 5 people", cost, "", "", "", ""]


def _parallel_cost(estimator: Estimator, clip: Path, streams: int) -> str:
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    with ThreadPoolExecutor(streams) as pool:
        list(pool.map(partial(_watch, estimator), [clip] * streams))
    cpu_per_second = (time.process_time() - cpu_start) / _CLIP_SECONDS / streams
    speed = _CLIP_SECONDS / (time.perf_counter() - wall_start)
    return f"{1000 * cpu_per_second:.0f} ms each; all at {speed:.1f}x real time"


def _cpu_seconds(*calls: Callable[[], object], rounds: int = 3) -> list[float]:
    """The median for each. The calls alternate, so that a busy moment slows them all alike."""
    seconds = np.zeros((rounds, len(calls)))
    for repeat in range(rounds):
        for index, call in enumerate(calls):
            start = time.process_time()
            call()
            seconds[repeat, index] = time.process_time() - start
    return [float(median) for median in np.median(seconds, 0)]


def _watch(estimator: Estimator, clip: Path, fps: float | None = None) -> list[Visit]:
    return list(estimator.watch(clip, fps=fps))


def _decode(clip: Path) -> int:
    return sum(1 for _ in frames_of(clip))


def _every_frame(peer: OpenVinoPeer, clip: Path) -> object:
    return [peer.ages(frame.pixels()) for frame in frames_of(clip)]
