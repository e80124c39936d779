"""An age head on frozen features, and its ensemble with other teachers."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edgeage.age import AGES, medians
from edgeage.arrays import Floats
from export.face.data import AGE_ODDS, LabelledFace, mostly_ranges
from export.face.evaluate import true_ages
from export.face.losses import label_distribution
from export.face.views import sampling_shares
from export.labels import hash_fraction

FOLDS = 5
WEIGHTS = np.linspace(0, 1, 21)
_HIDDEN = 256
_BATCH = 256
_EPOCHS = 8
_FEWEST_STEPS = 100


class HeadAges(NamedTuple):
    """Distributions, each from heads that never saw its face."""

    train: Floats
    val: Floats


def _fit_head(features: Tensor, faces: list[LabelledFace]) -> nn.Module:
    head = nn.Sequential(nn.Dropout(0.2), nn.Linear(features.shape[1], _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, AGES))
    head.to(features.device)
    youngest = torch.tensor([face.youngest for face in faces], device=features.device)
    oldest = torch.tensor([face.oldest for face in faces], device=features.device)
    steps = max(_EPOCHS * len(faces) // _BATCH, _FEWEST_STEPS)
    batches = torch.multinomial(torch.from_numpy(sampling_shares(faces)), steps * _BATCH, replacement=True)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.3, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=steps, pct_start=0.1)
    guides_itself = not mostly_ranges(faces)
    for batch in batches.split(_BATCH):
        log_probs = head(features[batch]).log_softmax(1)
        guide = log_probs.exp() if guides_itself else log_probs.new_tensor(AGE_ODDS)
        loss = -(label_distribution(youngest[batch], oldest[batch], guide) * log_probs).sum(1).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        rates.step()
    return head.eval()


def cross_fitted_ages(
    features: NDArray[np.float16], faces: list[LabelledFace], val_features: NDArray[np.float16], device: str
) -> HeadAges:
    """A head that had seen a face would repeat its label, so each fold of people is read by the rest's head."""
    train = torch.from_numpy(features).to(device, torch.float32)
    spread, mean = torch.std_mean(train, 0)
    train = (train - mean) / (spread + 1e-6)
    val = (torch.from_numpy(val_features).to(device) - mean) / (spread + 1e-6)
    folds = np.array([int(FOLDS * hash_fraction(f"fold {face.person}")) for face in faces])
    labelled = np.array([face.labelled for face in faces])
    ages = HeadAges(np.zeros((len(train), AGES), np.float32), np.zeros((len(val), AGES), np.float32))
    for fold in range(FOLDS):
        seen = np.flatnonzero((folds != fold) & labelled)
        unseen = np.flatnonzero(folds == fold)
        head = _fit_head(train[seen], [faces[index] for index in seen])
        with torch.no_grad():
            ages.train[unseen] = head(train[unseen]).softmax(1).cpu().numpy()
            ages.val[:] += head(val).softmax(1).cpu().numpy() / FOLDS
    return ages


def geometric_mean(first: Floats, second: Floats, weight: float | Floats) -> Floats:
    """Of two sets of distributions. `weight` is the second's."""
    product = (first + 1e-8) ** (1 - weight) * (second + 1e-8) ** weight
    return np.asarray(product / product.sum(1, keepdims=True), np.float32)


def errors_by_weight(first: Floats, second: Floats, faces: list[LabelledFace]) -> dict[float, float]:
    """The ensemble's mean absolute error at each of `WEIGHTS`."""
    return {
        weight: float(np.abs(medians(geometric_mean(first, second, weight)) - true_ages(faces)).mean())
        for weight in WEIGHTS.round(2).tolist()
    }
