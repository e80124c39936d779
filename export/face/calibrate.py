"""Fits the temperatures that make intervals hold."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize

from edgeage.age import AGES
from edgeage.face.ager import CONDITIONS, Calibration
from export.face.data import LabelledFace
from export.face.evaluate import DEGRADATIONS, aligned, covered, summary, true_ages
from export.face.network import SIZE, MultifeatureLite
from export.trainer import predict

# On val, more than this costs adults accuracy and spares no further child from being called one.
CHILD_ODDS = 2.5
_TILTED_UNTIL = 55  # older faces already read too young
_MINORS_WEIGHT = 0.25


def calibrate(net: MultifeatureLite, faces: list[LabelledFace]) -> Calibration:
    """Likelihood on clean and degraded views sets how much each condition widens a distribution. A tilt
    toward youth takes out the bias on clean faces. The overall temperature then makes the 90% interval cover
    90% of the clean faces, counting the worst source for half."""
    views = [predict(net, aligned(faces, SIZE, name)) for name in (None, *DEGRADATIONS)]
    outputs = [np.concatenate(head) for head in zip(*views, strict=True)]
    truth = true_ages(faces)
    sources = np.array([face.source for face in faces])
    all_truth = np.tile(truth, len(views))
    regression, ranking = net.alphas.detach().clamp(min=0).tolist()

    def candidate(values: NDArray[np.float64]) -> Calibration:
        return Calibration(
            (regression, ranking), float(values[0]), values[1:].astype(np.float32), np.ones(AGES, np.float32), 1
        )

    def surprise(values: NDArray[np.float64]) -> float:
        probs = candidate(values).distributions(outputs)[0]
        return float(-np.log(probs[np.arange(len(probs)), all_truth] + 1e-5).mean())

    bounds = [(-2, 2)] + [(0, 2)] * len(CONDITIONS)  # real occlusions are harder than ours, so none may narrow
    fitted = candidate(minimize(surprise, np.zeros(len(bounds)), method="Powell", bounds=bounds).x)

    def tilted(slope: float) -> Calibration:
        return replace(fitted, age_weights=np.exp(-slope * np.arange(AGES).clip(max=_TILTED_UNTIL)).astype(np.float32))

    def error(calibration: Calibration) -> float:
        figures = summary(calibration.distributions(views[0])[0], faces)
        return figures["mae"] + _MINORS_WEIGHT * figures["mae under 18"]

    fitted = min(map(tilted, np.linspace(0, 0.03, 7)), key=error)

    def excess(log_temperature: float) -> float:
        probs = replace(fitted, log_temperature=log_temperature).distributions(views[0])[0]
        hits = covered(probs, truth)
        return float(hits.mean() + min(hits[sources == source].mean() for source in set(sources))) / 2 - 0.9

    return replace(fitted, log_temperature=brentq(excess, -3, 3, xtol=1e-3), child_odds=CHILD_ODDS)
