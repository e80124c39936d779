"""The person detector and the silhouette segmenter."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edgeage import _native
from edgeage.arrays import Floats, Pixels
from edgeage.backends.runner import Runner
from edgeage.boxes import SCORE, Box, FrameSize, centers, heights, sizes
from edgeage.face.geometry import window_matrices
from edgeage.face.scan import STRIDE
from edgeage.media.picture import Picture
from edgeage.models.manifest import Graph, Model

# What the detector was trained for, in its own pixels.
SHORTEST = 24
TALLEST = 360
LONGEST_SIDE = 1024
CONFIDENT_SCORE = 0.5
CROP_SCALE = 1.2  # the side of the segmenter's crop, over the person's height
_DEFAULT_INPUT_PIXELS = 120_000
# Smaller boxes than these, in the detector's pixels, are noise.
_MIN_BOX_WIDTH = 3
_MIN_BOX_HEIGHT = 0.6 * SHORTEST
_CUT_MARGIN = 2  # someone closer to a window's edge may be cut off by it
# Two boxes are one person when they share more than these parts of the smaller one, or of their union.
_MAX_OVERLAP = 0.88
_MAX_IOU = 0.5


def shrink_factor(height: int, width: int) -> int:
    """How much to shrink a frame by default. Someone who fills it is then not too tall for the detector."""
    by_area = round(math.sqrt(height * width / _DEFAULT_INPUT_PIXELS))
    return max(by_area, math.ceil(height / TALLEST), math.ceil(width / LONGEST_SIDE))


def distinct(rows: Floats) -> Floats:
    """Non-maximum suppression: one row of x1, y1, x2, y2, score per person, best first."""
    return rows.take(_native.suppress(rows, _MAX_OVERLAP, _MAX_IOU), 0)


class PersonNets:
    def __init__(self, model: Model, open_graph: Callable[[Graph], Runner]) -> None:
        with model.reading():
            self._min_score = float(model.manifest["calibration"]["min_score"])
            detector = model.graphs["detector"]
            segmenter = model.graphs["segmenter"]
        self._crop_side = segmenter.opt_shape[-1]
        self._detector = open_graph(detector)
        self._segmenter = open_graph(segmenter)

    def detect(self, picture: Picture, factor: int) -> Floats:
        """Rows of x1, y1, x2, y2, score, for people from `factor` times `SHORTEST` up."""
        shrunk = _native.shrink(picture.pixels, factor) if factor > 1 else picture.pixels
        (batch_of_maps,) = self._detector(self._padded_planes(shrunk, picture.bgr))
        rows = _native.decode(batch_of_maps[0], self._min_score, STRIDE * factor, factor / 2, factor / 2)
        if not len(rows):
            return rows
        width, height = FrameSize.of(picture.pixels)
        corners = rows[:, :SCORE]
        np.clip(corners, 0, (width, height, width, height), out=corners)
        large_enough = (sizes(rows) >= (_MIN_BOX_WIDTH * factor, _MIN_BOX_HEIGHT * factor)).all(1)
        return distinct(rows[large_enough])

    def detect_within(self, picture: Picture, window: Box, factor: int) -> Floats:
        """As `detect`, for the people who are whole inside a window of whole pixels."""
        left, top, right, bottom = map(int, window)
        rows = self.detect(Picture(picture.pixels[top:bottom, left:right], picture.bgr), factor)
        rows[:, :SCORE] += left, top, left, top
        is_inner_edge = np.array(window) != (0, 0, *FrameSize.of(picture.pixels))
        is_cut = ((np.abs(rows[:, :SCORE] - window) < _CUT_MARGIN * factor) & is_inner_edge).any(1)
        return np.asarray(rows[~is_cut])

    def crop(self, picture: Picture, box: Floats) -> Pixels:
        """What the segmenter needs of one person."""
        boxes = box[None]
        (height,) = heights(boxes)
        side = np.array([[CROP_SCALE * height]], np.float32)
        (crop,) = picture.crops(window_matrices(centers(boxes), side, self._crop_side), self._crop_side)
        return np.asarray(crop)

    def masks(self, crops: Pixels) -> NDArray[np.bool_]:
        (logits,) = self._segmenter(crops)
        return logits[:, 0] > 0

    def _padded_planes(self, pixels: Pixels, bgr: bool) -> Pixels:
        """A batch of one, with black to the right and below up to a multiple of the net's stride."""
        width, height = FrameSize.of(pixels)
        stride = self._detector.graph.stride
        planes = np.zeros((1, 3, math.ceil(height / stride) * stride, math.ceil(width / stride) * stride), np.uint8)
        planes[..., :height, :width] = _native.to_planes(pixels, bgr)
        return planes
