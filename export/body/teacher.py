"""What SigLIP, which gave the crops their labels, sees in each one: far more to learn from than three numbers."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale
from tqdm import tqdm

from edgeage.arrays import Floats, Pixels
from export.body.data import BodyCrop
from export.face.siglip import SiglipFeatures

_EMBEDDING = 768  # the last of the features
_LABEL_FLOOR = 0.005
_RIDGE_PENALTY = 3000
_BATCH = 32
_SHARD = 512  # crops per cache file: the most that an interruption loses


@torch.no_grad()
def teacher_features(images: list[Pixels], cache: Path, device: str, bfloat16: bool) -> Floats:
    """One row per crop. Only shards that `cache` lacks go through the model."""
    net = None
    shards = []
    for first in tqdm(range(0, len(images), _SHARD), desc="SigLIP features", disable=None):
        crops = np.stack(images[first : first + _SHARD])
        path = cache / f"{hashlib.sha256(crops.data).hexdigest()[:20]}.npy"
        if not path.exists():
            net = net or SiglipFeatures().eval().to(device, torch.bfloat16 if bfloat16 else torch.float32)
            batches = torch.from_numpy(crops).permute(0, 3, 1, 2).split(_BATCH)
            features = torch.cat([net(batch.to(device)) for batch in batches])
            cache.mkdir(parents=True, exist_ok=True)
            np.save(cache / "partial.npy", features.half().cpu().numpy())
            (cache / "partial.npy").replace(path)
        shards.append(np.load(path))
    return np.concatenate(shards).astype(np.float32)


def with_teacher_labels(bodies: list[BodyCrop], features: Floats) -> list[BodyCrop]:
    """Fits the labels' logarithms to the features, as zero-shot labels are linear in them. A crop without a label
    gets the fit's, and the others get the mean of both, which is less noisy than either."""
    log_labels = np.log(np.array([body.groups for body in bodies]) + _LABEL_FLOOR)
    is_labelled = np.isfinite(log_labels.sum(1))
    standardized = scale(features)
    fitted = Ridge(_RIDGE_PENALTY).fit(standardized[is_labelled], log_labels[is_labelled]).predict(standardized)
    groups = softmax(np.where(is_labelled[:, None], (fitted + log_labels) / 2, fitted), 1).astype(np.float32)
    return [body._replace(groups=row) for body, row in zip(bodies, groups, strict=True)]


def principal_components(features: Floats, count: int) -> Floats:
    """Of the pooled embedding, with a mean square of 1 over all of them."""
    components = PCA(count, random_state=0).fit_transform(features[:, -_EMBEDDING:])
    return np.asarray(components / components.std(), np.float32)
