"""What goes into the body net's model folder."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from edgeage.age import AGES, CHILDHOOD_ENDS, SENIOR_FROM
from edgeage.arrays import Floats, Pixels
from edgeage.backends.choice import choose_backend
from edgeage.models.manifest import CPU_INT8, Model
from edgeage.people.body import GROUP_OF_AGE, GROUPS, BodyCalibration
from export.body.data import UNSEEN_SOURCES, BodyCrop, corrected_groups, familiar, read_bodies, unseen
from export.body.network import HEIGHT, WIDTH, BodyNet
from export.body.scores import aucs
from export.body.views import plain_views, planar, random_view
from export.folder import ExportError, Net, Release
from export.mobilenet import PRETRAINED
from export.trainer import load_best, predict

_TERMS = "Non-commercial research only: it learned from photos that grant no commercial use."
_GROUP_PRIOR = np.array([0.12, 0.76, 0.12])  # of passers-by
_SENIOR_WEIGHT_BY_AGE = {SENIOR_FROM: 1, 80: 0.5, 100: 0.01}
_PRIOR_SHARE = 0.05
_VIEWS_PER_CROP = 4
_MAX_BATCH = 16
_QUANTIZATION_SAMPLES = 256
_MAX_INT8_DRIFT = 0.02  # in total variation distance


def body_release(data: Path, run: Path) -> Release:
    net = load_best(BodyNet(), run)
    train = read_bodies(data, "train")
    val = read_bodies(data, "val")
    rng = np.random.default_rng(0)
    strangers = _VIEWS_PER_CROP * unseen(train + val)
    if not strangers:
        raise ExportError(f"No crop is from {', '.join(UNSEEN_SOURCES)}; expected some, to calibrate on.")
    (logits,) = predict(net, planar([random_view(body, rng) for body in strangers]))
    calibration = fit_calibration(logits, np.array([corrected_groups(body).argmax() for body in strangers]))

    age_net = Net(
        module=net,
        outputs=["groups"],
        shapes=[(batch, 3, HEIGHT, WIDTH) for batch in (1, 2, _MAX_BATCH)],
        samples=planar([random_view(train[index], rng) for index in rng.choice(len(train), _QUANTIZATION_SAMPLES)]),
        drift=partial(_total_variation, calibration),
        max_int8_drift=_MAX_INT8_DRIFT,
    )
    sources = sorted({body.source for body in familiar(train)})
    return Release(
        nets={"age": age_net},
        manifest={
            "task": "body-age",
            "tells_apart": [CHILDHOOD_ENDS, SENIOR_FROM],
            "calibration": {
                "slopes": calibration.slopes.astype(float).round(4).tolist(),
                "offsets": calibration.offsets.astype(float).round(4).tolist(),
                "prior_share": calibration.prior_share,
            },
            "usual": calibration.prior.astype(float).round(7).tolist(),
            "training": {"data": sources, "pretrained": PRETRAINED, "terms": _TERMS, "synthetic": False},
        },
        evaluate=partial(_folder_metrics, val),
        tolerances={
            "fp16": {"child auc": 0.005, "senior auc": 0.005},
            "int8": {"child auc": 0.015, "senior auc": 0.015},
            CPU_INT8: {"child auc": 0.01, "senior auc": 0.01},
        },
    )


def fit_calibration(logits: Floats, groups: NDArray[np.intp]) -> BodyCalibration:
    """Each group's crops are weighted to its share of the prior, so that the probabilities hold under that prior."""
    weights = _GROUP_PRIOR[groups] / np.bincount(groups)[groups]

    def calibration(parameters: Floats) -> BodyCalibration:
        child_slope, senior_slope, child_offset, senior_offset = parameters
        return replace(
            uncalibrated,
            slopes=np.array([child_slope, 0, senior_slope], np.float32),
            offsets=np.array([child_offset, 0, senior_offset], np.float32),
        )

    def cross_entropy(parameters: Floats) -> float:
        probs = calibration(parameters).group_probs(logits)
        return float(-weights @ np.log(probs[np.arange(len(groups)), groups]))

    zeros = np.zeros(len(GROUPS), np.float32)
    uncalibrated = BodyCalibration(_prior(), zeros, zeros, _PRIOR_SHARE)
    return calibration(minimize(cross_entropy, [1, 1, -1, -1], method="Nelder-Mead").x)


def _prior() -> Floats:
    shape = np.interp(np.arange(AGES), list(_SENIOR_WEIGHT_BY_AGE), list(_SENIOR_WEIGHT_BY_AGE.values()))
    return np.asarray(shape * (_GROUP_PRIOR / np.bincount(GROUP_OF_AGE, shape))[GROUP_OF_AGE], np.float32)


def _total_variation(calibration: BodyCalibration, reference: list[Floats], outputs: list[Floats]) -> float:
    difference = calibration.group_probs(outputs[0]) - calibration.group_probs(reference[0])
    return float(np.abs(difference).sum(1).mean() / 2)


def model_group_probs(model: Model, precision: str, views: Pixels) -> Floats:
    (logits,) = choose_backend("cpu", precision).open(model.graphs["age"])(views)
    return BodyCalibration.from_manifest(model.manifest).group_probs(logits)


def _folder_metrics(bodies: list[BodyCrop], folder: Path, precision: str) -> dict[str, float]:
    return aucs(model_group_probs(Model(folder, "body-age"), precision, plain_views(bodies)), bodies)
