"""Gathers the places where one person was seen walking, upright and whole."""

import math
from collections import deque
from statistics import median

from edgeage.boxes import Box
from edgeage.height.perspective import Step

_STEP_HEIGHTS = 0.25  # the feet move this far from one step to the next
_MIN_STEPS = 3
_MAX_STEPS = 24
_MAX_BOXES_A_STEP = 7
_MAX_ASPECT = 0.75  # width over height; a wider box is of someone who sits or bends, or of two people


class Walk:
    """Lengths are in heights of the frame."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._aspects: list[float] = []  # one for each step
        self._boxes: deque[Box] = deque(maxlen=_MAX_BOXES_A_STEP)  # since the last step
        self._step_heights = _STEP_HEIGHTS
        self._start: Box | None = None

    @property
    def is_measurable(self) -> bool:
        return len(self.steps) >= _MIN_STEPS and self.aspect <= _MAX_ASPECT

    @property
    def aspect(self) -> float:
        return median(self._aspects)

    def add(self, box: Box) -> bool:
        """Returns whether that makes a step."""
        self._boxes.append(box)
        start = self._start = self._start or box
        if math.hypot(box.center.x - start.center.x, box.y2 - start.y2) < self._step_heights * box.height:
            return False
        middle = sorted(self._boxes, key=lambda each: each.height)[len(self._boxes) // 2]
        self.steps.append(Step(middle.center.x, middle.y2, middle.height))
        self._aspects.append(median(each.width for each in self._boxes) / middle.height)
        self._boxes.clear()
        self._start = box
        if len(self.steps) > _MAX_STEPS:  # a long walk goes on in longer steps
            del self.steps[1::2]
            del self._aspects[1::2]
            self._step_heights *= 2
        return True
