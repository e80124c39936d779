"""How well the body net ranks children and seniors."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from edgeage.arrays import Floats
from edgeage.people.body import GROUPS
from export.body.data import BodyCrop


def labelled_as(bodies: list[BodyCrop], group: str) -> NDArray[np.bool_]:
    return np.array([body.groups[GROUPS.index(group)] > 0.5 for body in bodies])


def aucs(probs: Floats, bodies: list[BodyCrop]) -> dict[str, float]:
    """The area under the ROC curve of children against everyone else, and likewise of seniors."""
    return {
        f"{group} auc": float(roc_auc_score(labelled_as(bodies, group), probs[:, GROUPS.index(group)]))
        for group in ("child", "senior")
    }
