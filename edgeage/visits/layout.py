"""Keeps a stream's regions on the same part of the scene, whatever the frame's size."""

from typing import NamedTuple

from edgeage.boxes import FrameSize, Scale
from edgeage.visits.regions import Regions


class _Placed(NamedTuple):
    size: FrameSize
    regions: Regions


class Layout:
    """Pixels are those of the first frame that it is asked about."""

    def __init__(self, given: Regions) -> None:
        self._given = given
        self._first: _Placed | None = None
        self._latest: _Placed | None = None

    def at(self, size: FrameSize) -> Regions:
        """In the pixels of a frame of this size. Raises an `InputError` if they do not fit the first frame."""
        if self._first is None or self._latest is None:
            self._first = self._latest = _Placed(size, self._given.placed(size))
        if self._latest.size != size:
            self._latest = _Placed(size, self._first.regions.scaled(Scale.between(self._first.size, size)))
        return self._latest.regions
