"""Finds the side-on walks among one person's frames."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeage.arrays import Pixels
from edgeage.boxes import Box, FrameSize
from edgeage.gait.checks import MIN_FRAMES
from edgeage.people.nets import PersonNets

# Which frames are kept.
MAX_COVERED_SHARE = 0.175
MIN_INTERVAL_SECONDS = 0.075
_MIN_HEIGHT = 52
_EDGE_MARGIN_HEIGHTS = 0.02  # someone closer to the frame's edge may be cut off
_MAX_GAP_SECONDS = 0.45

# Which runs of frames are a side-on walk.
_MIN_WALK_SECONDS = 1.0
_FULL_WALK_SECONDS = 1.9
_MIN_SPEED_HEIGHTS = 0.245  # a second, across the view, in each half of the walk
_MAX_SLOPE = 0.5  # of the feet's path in the picture
_MAX_LOG_GROWTH = 0.1  # a second; someone who grows or shrinks faster is coming or going

_MAX_INTERVAL_RATIO = 1.4  # frames that are less even than this have no frame rate


class Sample(NamedTuple):
    t: float
    box: Box
    pixels: Pixels
    is_mask: bool  # a caller's silhouette; otherwise a crop that the segmenter has yet to see


class Walk(NamedTuple):
    samples: list[Sample]

    @property
    def fps(self) -> float | None:
        intervals = np.diff([sample.t for sample in self.samples])
        return float(1 / intervals.mean()) if intervals.max() < _MAX_INTERVAL_RATIO * intervals.min() else None

    def masks(self, people: PersonNets) -> list[Pixels]:
        crops = [sample.pixels for sample in self.samples if not sample.is_mask]
        segmented = iter(people.masks(np.stack(crops)) if crops else ())
        return [sample.pixels if sample.is_mask else next(segmented) for sample in self.samples]


class WalkFinder:
    def __init__(self) -> None:
        self._samples: deque[Sample] = deque()  # of the walk under way

    def wants_sample(self, t: float) -> bool:
        return not self._samples or t - self._samples[-1].t >= MIN_INTERVAL_SECONDS

    def add(self, sample: Sample) -> Walk | None:
        """Returns the walk that this sample completes, or that a gap before it has ended."""
        samples = self._samples
        ended = self.end() if samples and sample.t - samples[-1].t > _MAX_GAP_SECONDS else None
        samples.append(sample)
        if sample.t - samples[0].t >= _FULL_WALK_SECONDS:
            if _is_walk(samples):
                return self.end()
            samples.popleft()
        return ended

    def end(self) -> Walk | None:
        """Returns the frames so far, if they are a walk, and starts anew."""
        walk = Walk(list(self._samples)) if _is_walk(self._samples) else None
        self._samples.clear()
        return walk


def is_whole(box: Box, size: FrameSize) -> bool:
    return box.height >= _MIN_HEIGHT and box.margin_in(size) >= _EDGE_MARGIN_HEIGHTS * box.height


def _is_walk(samples: Sequence[Sample]) -> bool:
    if len(samples) < MIN_FRAMES:
        return False
    seconds = samples[-1].t - samples[0].t
    if seconds < _MIN_WALK_SECONDS:
        return False
    if samples[-1].is_mask:  # a caller's camera may follow the walker, so the boxes need not move
        return True
    first = samples[0].box
    middle = samples[len(samples) // 2].box
    last = samples[-1].box
    first_half = middle.center.x - first.center.x
    second_half = last.center.x - middle.center.x
    brisk = min(abs(first_half), abs(second_half)) > _MIN_SPEED_HEIGHTS * middle.height * seconds / 2
    keeps_distance = abs(math.log(last.height / first.height)) <= _MAX_LOG_GROWTH * seconds
    level = abs(last.y2 - first.y2) < _MAX_SLOPE * abs(first_half + second_half)
    return brisk and keeps_distance and level
