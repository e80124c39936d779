"""Scores age distributions against exact ages."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edgeage.age import intervals, medians
from edgeage.arrays import Floats, Pixels
from edgeage.backends.choice import choose_backend
from edgeage.face.ager import Calibration
from edgeage.face.geometry import align_matrices
from edgeage.models.manifest import Model
from export import degrade
from export.crops import cut
from export.face.data import LabelledFace


def _tiny(face: LabelledFace, _: Generator) -> Pixels:
    size = len(face.image)
    side = round(size * 40 / 160)
    return degrade.resize(degrade.jpeg(degrade.resize(face.image, side, side), 15), size, size)


# Fixed trials on a face's own picture, for calibration and reports.
DEGRADATIONS: dict[str, Callable[[LabelledFace, Generator], Pixels]] = {
    "dark and noisy": lambda face, rng: degrade.darken(face.image, rng, 0.2, 10),
    "blurred": lambda face, rng: degrade.blur(face.image, rng, 4),
    "40 px, JPEG 15": _tiny,
    "sunglasses": lambda face, rng: degrade.sunglasses(face.image, rng, face.landmarks),
    "mask": lambda face, rng: degrade.mask(face.image, rng, face.landmarks),
}


def aligned(faces: list[LabelledFace], size: int, degradation: str | None = None) -> Pixels:
    """The net's input batch, aligned by the faces' own landmarks."""
    rng = np.random.default_rng(0)
    images = [DEGRADATIONS[degradation](face, rng) if degradation else face.image for face in faces]
    matrices = align_matrices(np.stack([face.landmarks for face in faces]), size)
    return planar([cut(image, matrix, size) for image, matrix in zip(images, matrices, strict=True)])


def planar(images: list[Pixels]) -> Pixels:
    return np.ascontiguousarray(np.stack(images).transpose(0, 3, 1, 2))


def true_ages(faces: list[LabelledFace]) -> NDArray[np.int64]:
    return np.array([face.youngest for face in faces])


def covered(probs: Floats, truth: NDArray[np.int64]) -> NDArray[np.bool_]:
    low, high = intervals(probs, 0.9).T
    return np.asarray((low <= truth) & (truth <= high))


def summary(probs: Floats, faces: list[LabelledFace]) -> dict[str, float]:
    truth = true_ages(faces)
    errors = np.abs(medians(probs) - truth)
    sources = np.array([face.source for face in faces])
    return {
        "mae": float(errors.mean()),
        "mae under 18": float(errors[truth < 18].mean()),
        **{f"mae {source}": float(errors[sources == source].mean()) for source in np.unique(sources)},
        "coverage": float(covered(probs, truth).mean()),
    }


def evaluate(faces: list[LabelledFace], folder: Path, precision: str) -> dict[str, float]:
    """The age net alone, on a CPU."""
    model = Model(folder, "face-age")
    calibration = Calibration.from_manifest(model.manifest["calibration"])
    outputs = choose_backend("cpu", precision).open(model.graphs["age"])(
        aligned(faces, model.manifest["preprocessing"]["size"])
    )
    paper_error = np.abs(calibration.paper_ages(outputs) - true_ages(faces)).mean()
    return {**summary(calibration.distributions(outputs)[0], faces), "mae equation 3": float(paper_error)}
