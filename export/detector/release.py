"""What goes into the detector's model folder."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from edgeage.arrays import Floats
from edgeage.backends.choice import choose_backend
from edgeage.face.detector import FaceDetector
from edgeage.face.scan import TILE
from edgeage.media.picture import Picture
from edgeage.models.manifest import Model
from export.detector.evaluate import score_boxes
from export.detector.networks import WINDOW, Proposer, Refiner
from export.detector.proposer_task import training_view
from export.detector.scenes import Scene, SceneSet, box_width
from export.detector.windows import Windows
from export.face.evaluate import planar
from export.face.release import TERMS
from export.folder import Net, Release
from export.mobilenet import PRETRAINED
from export.trainer import load_best

# Chosen on val, for about one false positive in 15 photos; half of those are faces that nobody labelled.
THRESHOLDS = {"proposal_score": 0.18, "candidate_logit": -1.0, "face_logit": 1.0}


def _scores(outputs: list[Floats]) -> Floats:
    """Every detector's logits are the first channel of its first output."""
    return np.asarray(expit(outputs[0][:, 0]))


def scores_moved(reference: list[Floats], outputs: list[Floats]) -> float:
    """The mean change in score, over the cells where either graph sees something."""
    before = _scores(reference)
    after = _scores(outputs)
    return float(np.abs(after - before)[np.maximum(before, after) >= min(0.15, before.max())].mean())


def _points_moved(reference: list[Floats], outputs: list[Floats]) -> float:
    """In window sides, over the windows that hold a face."""
    _, before = reference
    _, after = outputs
    return float(np.average(np.abs(after - before).mean(1), weights=_scores(reference)))


def _landmark_error(detector: FaceDetector, portrait: Scene) -> float:
    """In face widths."""
    found = detector.describe_crop(Picture(portrait.image, False)).landmarks
    return float(np.linalg.norm(found - portrait.landmarks, axis=2).mean() / box_width(portrait.boxes[0]))


def detector_release(data: Path, proposer_run: Path, refiner_run: Path) -> Release:
    proposer = load_best(Proposer(), proposer_run)
    refiner = load_best(Refiner(), refiner_run)
    train = SceneSet(data, "train")
    val = SceneSet(data, "val")
    rng = np.random.default_rng(0)
    views = planar([training_view(train, rng).image for _ in range(512)])
    windows = Windows(train, proposer, mine_every=20)
    crops = planar([crop for _ in range(8) for crop in windows.draw(rng).crops])

    def evaluate(folder: Path, precision: str) -> dict[str, float]:
        detector = FaceDetector(Model(folder), choose_backend("cpu", precision).open)
        errors = [_landmark_error(detector, portrait) for portrait in val.portraits]
        boxes = score_boxes(lambda image: detector.detect(Picture(image, False)).boxes, val.photos, min_width=30)
        return {**boxes, "landmark error": float(np.mean(errors))}

    return Release(
        nets={
            "proposer": Net(
                proposer,
                outputs=["maps"],
                shapes=[(1, 3, 1, 1), (1, 3, 180, 320), (1, 3, TILE, TILE)],
                samples=views,
                drift=scores_moved,
                max_int8_drift=0.02,
            ),
            "refiner": Net(
                refiner,
                outputs=["score", "points"],
                shapes=[(batch, 3, WINDOW, WINDOW) for batch in (1, 4, 64)],
                samples=rng.permutation(crops),
                drift=_points_moved,
                max_int8_drift=0.003,
            ),
        },
        manifest={
            "task": "face-detector",
            "calibration": THRESHOLDS,
            "training": {
                "data": ["wider-faces", "coco-people", "ccp-people", "aaf", "appa-real", "fairface", "utkface"],
                "pretrained": PRETRAINED,
                "terms": TERMS,
                "synthetic": False,
            },
        },
        evaluate=evaluate,
        tolerances={
            "fp16": {"recall": 0.01, "mistakes per photo": 0.02, "landmark error": 0.0005},
            "int8": {"recall": 0.02, "mistakes per photo": 0.04, "landmark error": 0.002},
        },
    )
