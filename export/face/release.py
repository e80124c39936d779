"""What goes into the age net's model folder."""

from functools import partial
from pathlib import Path

import numpy as np

from edgeage.age import medians
from edgeage.arrays import Floats
from export.face.calibrate import calibrate
from export.face.data import read_faces
from export.face.evaluate import evaluate, planar
from export.face.network import SIZE, MultifeatureLite
from export.face.task import label_mass, sample_views, sampling_shares
from export.folder import Net, Release
from export.mobilenet import PRETRAINED
from export.trainer import load_best

TERMS = "Non-commercial research only, as its training data requires."


def face_release(data: Path, run: Path) -> Release:
    net = load_best(MultifeatureLite(), run)
    train, val = read_faces(data / "faces", "train"), read_faces(data / "faces", "val", exact_only=True)
    calibration = calibrate(net, val)
    samples = planar(sample_views(train, 768, np.random.default_rng(0)))

    def years_moved(reference: list[Floats], outputs: list[Floats]) -> float:
        before, after = (medians(calibration.distributions(heads)[0]) for heads in (reference, outputs))
        return float(np.abs(after - before).mean())

    return Release(
        nets={
            "age": Net(
                net,
                ["regression", "ranking", "conditions"],
                [(batch, 3, SIZE, SIZE) for batch in (1, 4, 32)],
                samples,
                years_moved,
                0.6,
            )
        },
        manifest={
            "task": "face-age",
            "preprocessing": {"size": SIZE},
            "calibration": {
                "alphas": calibration.alphas,
                "log_temperature": calibration.log_temperature,
                "condition_slopes": calibration.condition_slopes.tolist(),
                "age_weights": calibration.age_weights.astype(float).round(4).tolist(),
                "child_odds": calibration.child_odds,
            },
            "limits": {"min_size": 20, "min_brightness": 8, "max_spread": 16, "max_degraded_spread": 12},
            "prior": (sampling_shares(train) @ label_mass(train)).round(6).tolist(),
            "training": {
                "data": sorted({face.source for face in train}),
                "pretrained": PRETRAINED,
                "terms": TERMS,
                "synthetic": False,
            },
        },
        evaluate=partial(evaluate, val),
        tolerances={"fp16": {"mae": 0.02}, "int8": {"mae": 0.1, "coverage": 0.02}},
    )
