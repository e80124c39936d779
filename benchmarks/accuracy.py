"""Age error, interval coverage and detection, through the public API."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from benchmarks.frames import Frames, padded
from benchmarks.peer import OpenVinoPeer
from edgeage import Age, Estimator
from edgeage.arrays import Floats, Pixels
from edgeage.models.manifest import BUNDLED, DEFAULT_FACE_MODEL, PRECISIONS
from export.detector.evaluate import MIN_IOU, score_boxes
from export.detector.scenes import ious
from export.face.data import LabelledFace
from export.face.evaluate import DEGRADATIONS, evaluate, true_ages
from export.graphs.fp16 import rounding_like_a_gpu

BANDS = ((0, 4), (5, 12), (13, 17), (18, 29), (30, 44), (45, 59), (60, 100))


def _detected_ages(estimator: Estimator, images: list[Pixels]) -> list[Age | None]:
    return [faces[0].age if faces else None for faces in estimator.estimate_many(map(padded, images))]


def _figures(ages: list[Age | None], truth: NDArray[np.int64], chosen: NDArray[np.bool_]) -> list[str]:
    """The share given an age, then of those: MAE, interval coverage and width."""
    rows = [
        (age.years, *age.interval(), true)
        for age, true, wanted in zip(ages, truth, chosen, strict=True)
        if age and wanted
    ]
    if not rows:
        return ["0%", "", "", ""]
    years, low, high, true = np.array(rows).T
    coverage = ((low <= true) & (true <= high)).mean()
    return [
        f"{len(rows) / chosen.sum():.1%}",
        f"{np.abs(years - true).mean():.2f}",
        f"{coverage:.1%}",
        f"{(high - low + 1).mean():.1f}",
    ]


def precision_rows(faces: list[LabelledFace]) -> Iterator[list[str]]:
    yield ["Age net alone", "MAE", "Under 18", "Equation 3", "90% interval covers", "Target"]
    targets = "4.9; 2.8", "within 0.02", "within 0.1"
    for precision, target in zip(PRECISIONS, targets, strict=True):
        with rounding_like_a_gpu(BUNDLED / DEFAULT_FACE_MODEL) as folder:
            figures = evaluate(faces, folder, precision)
        errors = (f"{figures[name]:.3f}" for name in ("mae", "mae under 18", "mae equation 3"))
        yield [precision, *errors, f"{figures['coverage']:.1%}", target]


def age_rows(faces: list[LabelledFace], peer: OpenVinoPeer) -> Iterator[list[str]]:
    estimator, truth, images = Estimator(device="cpu"), true_ages(faces), [face.image for face in faces]
    ages, everyone = _detected_ages(estimator, images), np.ones(len(faces), bool)
    peer_errors = np.abs(np.array([next(iter(peer.ages(padded(image))), np.nan) for image in images]) - truth)
    sources = np.array([face.source for face in faces])
    groups = {
        "All (target: 98% aged, MAE at most 0.2 worse)": everyone,
        "Under 18": truth < 18,
        **{str(source): sources == source for source in np.unique(sources)},
        **{f"{low} to {high}": (truth >= low) & (truth <= high) for low, high in BANDS},
    }
    yield [
        "Through the detector",
        "Faces",
        "Given an age",
        "MAE",
        "90% interval covers",
        "Its width",
        f"MAE of {peer.name}",
    ]
    for name, chosen in groups.items():
        yield [name, str(chosen.sum()), *_figures(ages, truth, chosen), f"{np.nanmean(peer_errors[chosen]):.2f}"]
    cropped = [face.age for face in estimator.estimate_crops(images, color="rgb")]
    yield ["All, by `estimate_crops`", str(len(faces)), *_figures(cropped, truth, everyone), ""]


def degraded_rows(faces: list[LabelledFace]) -> Iterator[list[str]]:
    estimator, truth = Estimator(device="cpu"), true_ages(faces)
    children = truth < 13
    yield [
        "View",
        "Given an age",
        "MAE",
        "Covers",
        "Width",
        "Under 13: given an age",
        "Covers",
        "P(18 or over) above 0.9",
    ]
    for name, degrade in {"clean": lambda face, _: face.image, **DEGRADATIONS}.items():
        rng = np.random.default_rng(0)
        ages = _detected_ages(estimator, [degrade(face, rng) for face in faces])
        adults = sum(age.prob(18) > 0.9 for age, child in zip(ages, children, strict=True) if age and child)
        yield [
            name,
            *_figures(ages, truth, truth >= 0),
            *_figures(ages, truth, children)[::2],
            f"{adults} of {children.sum()}",
        ]


def detection_rows(frames: Frames, peer: OpenVinoPeer) -> Iterator[list[str]]:
    estimator = Estimator(device="cpu")

    def ours(bgr: Pixels) -> Floats:
        return np.array([face.box for face in estimator.estimate(bgr)], np.float32).reshape(-1, 4)

    def figures(find: Callable[[Pixels], Floats]) -> list[str]:
        fddb = score_boxes(lambda rgb: find(rgb[..., ::-1].copy()), frames.photos)
        rng, hits = np.random.default_rng(0), 0
        for start in range(0, len(frames.faces), 5):
            frame, boxes = frames.compose(frames.clutter(1280, 720, rng), frames.faces[start : start + 5], 40, rng)
            hits += (ious(boxes, find(frame)) >= MIN_IOU).any(1).sum()
        return [f"{value:.3f}" for value in (fddb["recall"], fddb["precision"], hits / len(frames.faces))]

    yield ["Detector", "FDDB recall", "FDDB precision", "Recall of 40 px faces in 1280x720"]
    yield ["edgeage", *figures(ours)]
    yield [peer.name, *figures(peer.boxes)]
    yield ["Target", "0.95", "0.95", "0.9"]
