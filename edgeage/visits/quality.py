"""Notices when frames arrive, but are no good for counting."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeage import _native
from edgeage.arrays import Pixels
from edgeage.boxes import Box, FrameSize
from edgeage.media.picture import load_picture
from edgeage.results import Person

_MIN_FPS = 1.5  # with fewer, a walker moves too far between frames to be followed
_SLOW_GAPS = 3  # in a row, or nearly; one alone is a hiccup or an outage
_RECOVERY_SECONDS = 3.0
_FROZEN_SECONDS = 15.0
_LONGEST_KEY_INTERVAL_SECONDS = 300.0
_KEY_FRAME_SECONDS = 2.0  # between two that are looked at though they are not due
_SAMPLE_STEP = 4
_CAPTION_SHARE = 0.12  # of the frame, at its top and its bottom: a recorder's clock runs there on a frozen picture too
_MOVEMENT = 64  # grey levels; compression changes a pixel by less
_FLICKER = 4  # grey levels by which an encoder keeps changing a picture that it has settled on
_BLOCK_SIDE = 8
_REDRAWN = 24  # grey levels by which an encoder that never settles may change the mean of such a block
_STRIDE_HEIGHTS_PER_SECOND = 0.4
_MIN_STRIDE_HEIGHT = 64  # pixels; someone smaller can stand without changing a block
_MID_STRIDE_SECONDS = -0.3, 1.5  # around a freeze, in which a walker's tracked box is last seen to move
_LEAVING_SECONDS = 2.0  # for which the tracker may still place someone who has gone


class Fault(NamedTuple):
    since: float
    message: str


class FrameRateCheck:
    def __init__(self) -> None:
        self._last_t: float | None = None
        self._slow_since = 0.0
        self._slow_until = 0.0
        self._slow_gaps = 0

    def update(self, t: float) -> Fault | None:
        if self._last_t is not None and t - self._last_t > 1 / _MIN_FPS:
            if not self._slow_gaps:
                self._slow_since = self._last_t
            self._slow_gaps += 1
            self._slow_until = t
        elif t - self._slow_until > _RECOVERY_SECONDS:
            self._slow_gaps = 0
        self._last_t = t
        if self._slow_gaps < _SLOW_GAPS:
            return None
        return Fault(
            self._slow_since,
            f"Too few frames are tracked to count people: expected {_MIN_FPS:g} or more a second, evenly spaced. "
            "Raise the frame rate, use RTSP in place of HLS, or watch fewer cameras on this machine.",
        )


class _Run:
    """Of pictures that differ from the first by no more than `tolerance` grey levels."""

    def __init__(self, tolerance: int) -> None:
        self._tolerance = tolerance
        self.sample: Pixels | None = None
        self.since = 0.0
        self.seconds = 0.0

    def extend(self, t: float, sample: Pixels) -> None:
        if self._differs(sample, self._tolerance):
            self.sample = sample
            self.since = t
        self.seconds = t - self.since

    def end_if_moved(self, sample: Pixels) -> None:
        if self._differs(sample, _MOVEMENT):
            self.sample = None
            self.seconds = 0.0

    def _differs(self, sample: Pixels, tolerance: int) -> bool:
        if self.sample is None or sample.shape != self.sample.shape:
            return True
        return bool(np.abs(sample.astype(np.int16) - self.sample).max() > tolerance)


def _block_means(pixels: Pixels) -> Pixels:
    return _native.shrink(load_picture(pixels).pixels, min(_BLOCK_SIDE, *FrameSize.of(pixels)))


class _Stride:
    """When anyone was last seen walking."""

    def __init__(self) -> None:
        self.last_seen = -math.inf
        self._t = -math.inf
        self._boxes: dict[str, Box] = {}

    def update(self, t: float, people: Sequence[Person]) -> None:
        if t <= self._t:
            return
        boxes = {person.id: Box(*person.box) for person in people}
        for name in boxes.keys() & self._boxes.keys():
            height = boxes[name].height
            distance = math.dist(boxes[name].center, self._boxes[name].center)
            if height >= _MIN_STRIDE_HEIGHT and distance > _STRIDE_HEIGHTS_PER_SECOND * height * (t - self._t):
                self.last_seen = t
        self._t = t
        self._boxes = boxes


class FreezeCheck:
    """Goes by key frames. A sensor's noise makes each one new, while a frozen picture is encoded alike each time.

    The frames between say little: those of a frozen picture may change as the encoder refines it, and those of a real,
    still scene may not change at all. They count only while someone is in view, since nobody keeps that still. And
    however the encoder redraws the picture, nobody stops dead in mid-stride and stays so.
    """

    def __init__(self) -> None:
        self._key_frames = _Run(0)
        self._frames = _Run(_FLICKER)
        self._rough_frames = _Run(_REDRAWN)
        self._peopled_at = -np.inf
        self._stride = _Stride()
        self._was_key = True

    def update(self, t: float, pixels: Pixels, *, is_key: bool, people: Sequence[Person]) -> Fault | None:
        top = round(_CAPTION_SHARE * len(pixels))
        bottom = len(pixels) - top
        sample = pixels[top:bottom:_SAMPLE_STEP, ::_SAMPLE_STEP, 1].copy()
        self._frames.extend(t, sample)
        if people:
            blocks = _block_means(pixels[top:bottom])
            if is_key and not self._was_key:  # it redraws everything, and any movement will show in the next frames
                self._rough_frames.sample = blocks
            self._rough_frames.extend(t, blocks)
            self._stride.update(t, people)
        self._was_key = is_key
        if is_key:
            self._key_frames.extend(t, sample)
        else:
            self._key_frames.end_if_moved(sample)
        if any(top < Box(*person.box).center.y < bottom for person in people):
            self._peopled_at = t

        is_peopled = self._peopled_at - self._frames.since > _LEAVING_SECONDS
        if self._key_frames.seconds >= _FROZEN_SECONDS:
            since = self._key_frames.since
        elif self._frames.seconds >= (_FROZEN_SECONDS if is_peopled else _LONGEST_KEY_INTERVAL_SECONDS):
            since = self._frames.since
        elif self._has_stopped_dead():
            since = self._rough_frames.since
        else:
            return None
        return Fault(since, f"The picture is frozen: it has not changed for {_FROZEN_SECONDS:g} s. Check the camera.")

    def _has_stopped_dead(self) -> bool:
        since = self._rough_frames.since
        earliest, latest = _MID_STRIDE_SECONDS
        was_walking = earliest <= self._stride.last_seen - since <= latest
        return was_walking and self._peopled_at - since >= _FROZEN_SECONDS


class KeyFramePicker:
    """Picks the key frames that `FreezeCheck` needs beside the tracked ones: those that follow a predicted frame."""

    def __init__(self) -> None:
        self._was_key = True
        self._picked_at = -np.inf

    def picks(self, t: float, is_key: bool) -> bool:
        is_picked = is_key and not self._was_key and t - self._picked_at >= _KEY_FRAME_SECONDS
        self._was_key = is_key
        if is_picked:
            self._picked_at = t
        return is_picked
