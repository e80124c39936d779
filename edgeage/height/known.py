"""One height that a user knows, which turns a camera's sizes into metres."""

from typing import Any, NamedTuple

import numpy as np

from edgeage.boxes import FrameSize
from edgeage.errors import InputError
from edgeage.height.perspective import Step

_MIN_METRES = 0.5
_MAX_METRES = 3.0
_MIN_PIXELS = 20
_EXPECTED = (
    "expected (x, top, bottom, metres) of someone who stands where people walk, in pixels or in fractions of the "
    f"frame, with the top above the bottom and {_MIN_METRES:g} to {_MAX_METRES:g} metres"
)


class KnownHeight(NamedTuple):
    x: float
    top: float
    bottom: float
    metres: float

    def step(self, size: FrameSize) -> Step:
        """Pixels are those of a frame of this size."""
        x, top, bottom = self.x, self.top, self.bottom
        if max(x, top, bottom) <= 1:
            x *= size.width
            top *= size.height
            bottom *= size.height
        if x > size.width or bottom > size.height or bottom - top < _MIN_PIXELS:
            raise InputError(
                f"known_height is {tuple(self)}, which is under {_MIN_PIXELS} pixels tall or outside the "
                f"{size.width}x{size.height} frame; {_EXPECTED}."
            )
        return Step(x / size.height, bottom / size.height, (bottom - top) / size.height)


def parse_known_height(given: Any) -> KnownHeight:
    wrong = InputError(f"known_height is {given!r:.80}; {_EXPECTED}.")
    try:
        known = KnownHeight(*np.array(given, np.float64).reshape(len(KnownHeight._fields)).tolist())
    except (TypeError, ValueError):
        raise wrong from None
    if not (known.x >= 0 and 0 <= known.top < known.bottom and _MIN_METRES <= known.metres <= _MAX_METRES):
        raise wrong
    return known
