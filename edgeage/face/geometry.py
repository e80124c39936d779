"""Where each net looks. A crop's matrix (2x3) takes its coordinates to the picture's."""

import numpy as np

from edgeage.arrays import Floats

# Eyes, nose and mouth corners of the mean face, in an aligned crop of side 1.
TEMPLATE = np.array([(45.2, 41.2), (114.8, 41.2), (80, 78.8), (50.6, 109.4), (109.4, 109.4)], np.float32) / 160
# The side of the refiner's window, over the geometric mean of a box's sides.
WINDOW_SCALE = 1.4

_POINTS = TEMPLATE[:, 0] + 1j * TEMPLATE[:, 1]
_CENTRE = complex(_POINTS.mean())
_SPOKES = (_POINTS - _CENTRE).astype(np.complex64)
_MEAN = np.full(5, 0.2, np.complex64)


def align_matrices(landmarks: Floats, size: int) -> Floats:
    """Crops that bring each set of landmarks (N, 5, 2) closest to the template, by least squares."""
    # As complex numbers, a rotation with a zoom is one product.
    points = landmarks.view(np.complex64)[..., 0]
    centres = points @ _MEAN
    spokes = (points - centres[:, None]).conj()
    zoom = (spokes * spokes.conj()).sum(1) / (spokes @ _SPOKES + 1e-9)
    columns = np.empty((len(points), 3), np.complex64)
    columns[:, 0] = zoom / size
    columns[:, 1] = zoom * (1j / size)
    columns[:, 2] = centres - zoom * _CENTRE
    return columns.view(np.float32).reshape(-1, 3, 2).transpose(0, 2, 1).copy()


def windows(boxes: Floats) -> tuple[Floats, Floats]:
    """The centre (N, 2) and side (N, 1) of the square that the refiner sees around each box."""
    sizes = boxes[:, 2:4] - boxes[:, :2]
    return boxes[:, :2] + sizes / 2, np.sqrt(sizes[:, :1] * sizes[:, 1:]) * np.float32(WINDOW_SCALE)


def window_matrices(centres: Floats, sides: Floats, size: int) -> Floats:
    matrices = np.zeros((len(centres), 6), np.float32)
    matrices[:, ::4] = sides / size
    matrices[:, 2::3] = centres - sides / 2
    return matrices.reshape(-1, 2, 3)
