"""What goes into the person nets' model folder."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from edgeage.arrays import Floats
from edgeage.backends.choice import choose_backend
from edgeage.media.picture import Picture
from edgeage.models.manifest import CPU_INT8, PEOPLE_MODEL, Model, Shape
from edgeage.people.nets import CONFIDENT_SCORE, LONGEST_SIDE, PersonNets
from export.detector.release import scores_moved
from export.detector.scenes import Scene
from export.detector.views import pick
from export.face.evaluate import planar
from export.face.release import TERMS
from export.folder import Net, Release
from export.mobilenet import PRETRAINED
from export.people.evaluate import DEGRADED_TRIALS, camera_trials, precision_recall
from export.people.finding import INPUT_STRIDE
from export.people.labelling import LABELLER
from export.people.networks import CROP, Segmenter, load_detector
from export.people.scenes import Outlined, PeopleSet
from export.people.segmenter_task import CropSource, real_crop, training_crop
from export.people.sites import SITES
from export.people.views import all_views
from export.trainer import load_best, read_best

DETECTOR_SHAPES: list[Shape] = [
    (1, 3, INPUT_STRIDE, INPUT_STRIDE),
    (1, 3, 288, 480),
    (1, 3, LONGEST_SIDE, LONGEST_SIDE),
]
SAMPLES = 128
_MIN_SCORE = 0.25
_SOURCES = ["wider-faces", "coco-people", "ccp-people", "generated walkers", "everyday", "cctv"]


def _outline_moved(reference: list[Floats], outputs: list[Floats]) -> float:
    (before,) = expit(reference)
    (after,) = expit(outputs)
    return float(np.abs(after - before).sum() / before.sum())


def _detector_net(data: Path, runs: Path, run: Path) -> Net:
    sources = all_views(data, runs)
    rng = np.random.default_rng(0)
    return Net(
        load_detector(run),
        outputs=["maps"],
        shapes=DETECTOR_SHAPES,
        samples=planar([pick(sources, rng).draw(160, rng).image for _ in range(SAMPLES)]),
        drift=scores_moved,
        max_int8_drift=0.025,
        stride=INPUT_STRIDE,
    )


def _segmenter_net(data: Path, runs: Path) -> Net:
    source = CropSource(data, runs, "train")
    rng = np.random.default_rng(0)
    return Net(
        load_best(Segmenter(), runs / "segmenter"),
        outputs=["mask"],
        shapes=[(batch, 3, CROP, CROP) for batch in (1, 16, 32)],
        samples=planar([training_crop(source, rng).image for _ in range(256)]),
        drift=_outline_moved,
        max_int8_drift=0.03,
    )


def _detector_figures(nets: PersonNets, trials: dict[str, list[Scene]]) -> dict[str, float]:
    """Each trial's average precision, their mean, and how the boxes that can start a track do on undegraded ones."""
    found = {name: [nets.detect(Picture(scene.image, False), 1) for scene in scenes] for name, scenes in trials.items()}
    figures = {name: precision_recall(found[name], trials[name]).average_precision() for name in trials}
    real = [name for name in trials if name not in DEGRADED_TRIALS]
    pooled = precision_recall(
        [rows for name in real for rows in found[name]], [scene for name in real for scene in trials[name]]
    )
    return {**figures, "average precision": float(np.mean(list(figures.values()))), **pooled.at_score(CONFIDENT_SCORE)}


def _mask_iou(nets: PersonNets, crops: list[Outlined]) -> float:
    masks = nets.masks(planar([crop.image for crop in crops]))
    truth = np.stack([crop.mask for crop in crops]) > 127
    return float(((masks & truth).sum((1, 2)) / (masks | truth).sum((1, 2))).mean())


def people_release(data: Path, runs: Path, detector_run: Path) -> Release:
    """Without a run of its own in `runs`, the segmenter is the bundled one."""
    read_best(detector_run)  # a missing run is named before the data is read
    trials = camera_trials(data, runs, "val")
    nets = {"detector": _detector_net(data, runs, detector_run)}
    one_person = 1 / sum(len(scene.boxes) for name in trials.keys() - DEGRADED_TRIALS for scene in trials[name])
    tolerances = {
        precision: {"average precision": tolerance + one_person}  # in a small `val`, one box moves the figure far
        for precision, tolerance in {"fp16": 0.005, "int8": 0.03, CPU_INT8: 0.01}.items()
    }
    val_crops = []
    if (runs / "segmenter").exists():
        nets["segmenter"] = _segmenter_net(data, runs)
        val = PeopleSet(data, runs, "val")
        rng = np.random.default_rng(0)
        val_crops = [real_crop(person, rng) for person in val.posed + val.varied]
        tolerances["fp16"]["mask iou"] = 0.003
        tolerances["int8"]["mask iou"] = 0.01

    def evaluate(folder: Path, precision: str) -> dict[str, float]:
        opened = PersonNets(Model(folder), choose_backend("cpu", precision).open)
        figures = _detector_figures(opened, trials)
        return {**figures, "mask iou": _mask_iou(opened, val_crops)} if val_crops else figures

    return Release(
        nets=nets,
        manifest={
            "task": "person-detector",
            "calibration": {"min_score": _MIN_SCORE},
            "training": {
                "data": [*_SOURCES, "own videos"] if any((data / SITES).glob("*.zip")) else _SOURCES,
                "model-labelled by": LABELLER,
                "pretrained": PRETRAINED,
                "terms": TERMS,
                "synthetic": False,
            },
        },
        evaluate=evaluate,
        tolerances=tolerances,
        borrowed={} if "segmenter" in nets else {"segmenter": Model(PEOPLE_MODEL)},
    )
