"""Latency per stage and throughput per batch size."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from edgeage.boxes import FrameSize
from edgeage.errors import InputError
from edgeage.media.picture import load_picture
from edgeage.stages import Stages

BATCH_SIZES = (1, 2, 4, 8, 16, 32)
_WARMUP_CALLS = 5
_MIN_CALLS = 3


def milliseconds(work: Callable[[], object], calls: int) -> dict[str, float]:
    """The median and the 99th percentile of a call's time, after a warm-up."""
    times = []
    for _ in range(_WARMUP_CALLS + calls):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    p50, p99 = np.percentile(times[_WARMUP_CALLS:], [50, 99]).round(4).tolist()
    return {"p50": p50, "p99": p99}


class PhotoPipeline:
    """The steps from one photo to its ages, each of which can be timed alone."""

    def __init__(self, stages: Stages, photo: Path) -> None:
        self._detector = stages.face_detector.load()
        self._model = stages.face_age.load()
        self._picture = load_picture(photo)
        self._encoded = photo.read_bytes()
        self._faces = self._detector.detect(self._picture)
        self.size = FrameSize.of(self._picture.pixels)
        self.face_count = len(self._faces.boxes)
        if not self.face_count:
            raise InputError(f"{photo} shows no face; expected a photo with at least one.")

    def latency(self, calls: int) -> dict[str, dict[str, float]]:
        picture = self._picture
        model = self._model
        steps: dict[str, Callable[[], object]] = {
            "decode": partial(load_picture, self._encoded),
            "detect": partial(self._detector.detect, picture),
            "align": partial(model.align, picture, self._faces),
            "age": partial(model.predict, [model.align(picture, self._faces)]),
            "frame to ages": lambda: model.predict([model.align(picture, self._detector.detect(picture))]),
        }
        return {name: milliseconds(work, calls) for name, work in steps.items()}

    def faces_per_second(self, calls: int) -> dict[int, float]:
        """Through the age model, by batch size."""
        rates = {}
        for size in BATCH_SIZES:
            copies = self._model.align(self._picture, self._faces.take(np.zeros(size, np.intp)))
            times = milliseconds(partial(self._model.predict, [copies]), max(calls // size, _MIN_CALLS))
            rates[size] = round(1000 * size / times["p50"], 1)
        return rates
