"""Gathers the places where one person was seen upright and whole."""

import math
from collections import deque
from statistics import median

from edgeage.boxes import Box, Point
from edgeage.height.perspective import Step

_STEP_HEIGHTS = 0.25  # the feet move this far from one step to the next
_ARRIVAL_HEIGHTS = 0.3  # someone who has come this far was on their feet
_MIN_STEPS = 3
_MAX_STEPS = 24
_MAX_BOXES_A_STEP = 7
_STANDING_BOXES_A_STEP = 4
# A box's width over its height. A wider one is of someone who sits or bends, or of two people.
_MAX_ASPECT = 0.75
_MAX_STANDING_ASPECT = 0.45


class Walk:
    """Lengths are in heights of the frame.

    Attributes:
        is_standing: Too few steps were seen, so the rest are from where the person stopped, and may have sat down.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.is_standing = False
        self._aspects: list[float] = []  # one for each step
        self._boxes: deque[Box] = deque(maxlen=_MAX_BOXES_A_STEP)  # since the last step
        self._step_heights = _STEP_HEIGHTS
        self._start: Box | None = None  # of the step under way
        self._origin: Point | None = None
        self._has_arrived = False

    @property
    def is_measurable(self) -> bool:
        return len(self.steps) >= _MIN_STEPS and self.aspect <= _MAX_ASPECT

    @property
    def aspect(self) -> float:
        return median(self._aspects)

    def wants(self, box: Box, is_walking: bool) -> bool:
        """To be asked of every box, whole or not."""
        if not self._has_arrived:
            self._origin = self._origin or box.center
            self._has_arrived = math.dist(box.center, self._origin) >= _ARRIVAL_HEIGHTS * box.height
        if is_walking:
            return True
        return self._has_arrived and len(self.steps) < _MIN_STEPS and box.width <= _MAX_STANDING_ASPECT * box.height

    def add(self, box: Box, is_walking: bool) -> bool:
        """Takes a whole box that it wants. Returns whether that makes a step."""
        self._boxes.append(box)
        start = self._start = self._start or box
        if is_walking:
            if math.hypot(box.center.x - start.center.x, box.y2 - start.y2) < self._step_heights * box.height:
                return False
        elif len(self._boxes) < _STANDING_BOXES_A_STEP:
            return False
        middle = sorted(self._boxes, key=lambda each: each.height)[len(self._boxes) // 2]
        self.steps.append(Step(middle.center.x, middle.y2, middle.height))
        self._aspects.append(median(each.width for each in self._boxes) / middle.height)
        self.is_standing = (self.is_standing or not is_walking) and len(self.steps) < 2 * _MIN_STEPS
        self._boxes.clear()
        self._start = box
        if len(self.steps) > _MAX_STEPS:  # a long walk goes on in longer steps
            del self.steps[1::2]
            del self._aspects[1::2]
            self._step_heights *= 2
        return True
