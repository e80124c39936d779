"""Remembers the bodies and faces in view, and runs the nets again only where the picture has changed."""

import math

import numpy as np
from numpy.typing import NDArray

from edgeage import _native
from edgeage.arrays import Floats, Pixels
from edgeage.boxes import NO_BOXES, FrameSize, ScoredBoxes, heights, overlaps
from edgeage.detection.background import BackgroundModel
from edgeage.detection.detector import Detections
from edgeage.detection.motion_gate import MotionGate, SearchWindow
from edgeage.detection.second_look import with_second_look
from edgeage.face.detector import NO_FACES, FaceDetections, FaceDetector
from edgeage.face.scan import first_factor
from edgeage.media.picture import Picture
from edgeage.people.nets import LONGEST_SIDE, SHORTEST, TALLEST, PersonNets, distinct, shrink_factor

_CELL_SIZE = 4  # in the person detector's pixels
_AMPLE_HEIGHT = 64  # the detector gains nothing from more pixels on a person
_MAX_FACTOR = 64
_MIN_SCORE = 0.3


class MotionGatedDetector:
    """The `Detector` for a CPU, where a net's cost follows the area searched."""

    def __init__(
        self, people: PersonNets, faces: FaceDetector, min_face: float | None, min_person: float | None
    ) -> None:
        self._people = people
        self._faces = faces
        self._min_face = min_face
        self._min_person = min_person
        self._was_supplied = False
        self._memory: _Memory | None = None

    def detect(self, picture: Picture, t: float, supplied: ScoredBoxes | None) -> Detections:
        memory = self._memory
        if memory is None or memory.shape != picture.pixels.shape:
            memory = self._memory = _Memory(picture, t, self._min_face, self._min_person)
        cells = _native.shrink(picture.pixels, memory.cell_size)
        window = memory.gate.next_window(cells, memory.bodies.boxes, memory.faces.boxes, t)
        if window is not None:
            self._search(memory, picture, cells, window, find_bodies=supplied is None)
        memory.background.update(cells, memory.bodies, t)
        repeated = window is None and supplied is None and not self._was_supplied
        self._was_supplied = supplied is not None
        return Detections(memory.bodies if supplied is None else supplied, memory.faces, repeated)

    def _search(
        self, memory: "_Memory", picture: Picture, cells: Pixels, window: SearchWindow, *, find_bodies: bool
    ) -> None:
        """Replaces what is remembered inside the window with what is there now."""
        x1, y1, x2, y2 = (edge * memory.cell_size for edge in (window.left, window.top, window.right, window.bottom))
        part = Picture(picture.pixels[y1:y2, x1:x2], picture.bgr)
        area = np.array([[x1, y1, x2, y2]], np.float32)
        shift = np.array([x1, y1, x1, y1], np.float32)

        if find_bodies:
            found = ScoredBoxes.from_rows(self._find_bodies(memory, part, window.min_height))
            bodies = memory.background.rescored(ScoredBoxes(found.boxes + shift, found.scores), cells)
            bodies = bodies.select(bodies.scores >= _MIN_SCORE)
            if len(memory.bodies.boxes):
                bodies = memory.bodies.select(_outside(area, memory.bodies.boxes)).joined(bodies)
            memory.bodies = bodies

        faces = self._faces.detect(part, self._min_face, memory.face_factor)
        if len(faces.boxes):
            faces = FaceDetections(faces.boxes + shift, faces.logits, faces.landmarks + shift[:2])
        if len(memory.faces.boxes):
            faces = memory.faces.take(np.flatnonzero(_outside(area, memory.faces.boxes))).joined(faces)
        memory.faces = faces

    def _find_bodies(self, memory: "_Memory", part: Picture, min_height: float) -> Floats:
        coarse = memory.coarse_factor
        fine = memory.fine_factor
        if fine == coarse or min_height >= _AMPLE_HEIGHT * (coarse + 1):
            factor = max(coarse, int(min_height // _AMPLE_HEIGHT))
            return with_second_look(self._people, part, self._people.detect(part, factor), factor)
        small = self._people.detect(part, fine)
        small = small[heights(small) < fine * TALLEST / 2]
        return distinct(np.concatenate([self._people.detect(part, coarse), small]))


class _Memory:
    """What holds for as long as the frames keep their size."""

    def __init__(self, first: Picture, t: float, min_face: float | None, min_person: float | None) -> None:
        self.shape = first.pixels.shape
        size = FrameSize.of(first.pixels)
        # How much each net's input is shrunk. A finer second pass finds people who are smaller than the default.
        default_factor = shrink_factor(size.height, size.width)
        self.fine_factor = _factor_for(min_person, size) if min_person else default_factor
        self.coarse_factor = max(default_factor, self.fine_factor)
        self.face_factor = first_factor(first, min_face)

        self.cell_size = _CELL_SIZE * self.fine_factor
        cells = _native.shrink(first.pixels, self.cell_size)
        self.gate = MotionGate(cells, self.cell_size)
        self.background = BackgroundModel(cells, self.cell_size, t)
        self.bodies = NO_BOXES
        self.faces = NO_FACES


def _factor_for(min_person: float, size: FrameSize) -> int:
    keeps_them_visible = min(int(min_person / SHORTEST), _MAX_FACTOR)
    fits_the_net = math.ceil(max(size) / LONGEST_SIDE)
    return max(keeps_them_visible, fits_the_net)


def _outside(area: Floats, boxes: Floats) -> NDArray[np.bool_]:
    return np.asarray(overlaps(area, boxes).ravel() == 0)
