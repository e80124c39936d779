"""What SigLIP, which gave the crops their labels, sees in each one: far more to learn from than three numbers."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale
from torch import Tensor, nn
from tqdm import tqdm

from edgeage.arrays import Floats, Pixels
from export.body.data import BodyCrop
from export.face.siglip import PRETRAINED

_LABEL_FLOOR = 0.005
_RIDGE_PENALTY = 500
_BATCH = 32
_SHARD = 512  # crops per cache file: the most that an interruption loses


class _Siglip(nn.Module):
    """From uint8 crops of any size to its embedding."""

    def __init__(self) -> None:
        from transformers import SiglipVisionModel  # takes seconds to import, and most commands never need it

        super().__init__()
        self.model: Any = SiglipVisionModel.from_pretrained(PRETRAINED)

    def forward(self, crops: Tensor) -> Tensor:
        model = self.model
        patches = model.embeddings.patch_embedding(crops.to(model.dtype) / 127.5 - 1)
        # Each patch takes the nearest position that the model knows. Interpolated ones leave it almost blind to age.
        side = model.config.image_size // model.config.patch_size
        rows, columns = (torch.linspace(0, side - 1, count).round().long() for count in patches.shape[2:])
        positions = model.embeddings.position_embedding.weight[(rows[:, None] * side + columns).ravel()]
        tokens = model.encoder(inputs_embeds=patches.flatten(2).transpose(1, 2) + positions).last_hidden_state
        return nn.functional.normalize(model.head(model.post_layernorm(tokens)).float())


@torch.no_grad()
def teacher_features(images: list[Pixels], cache: Path, device: str, bfloat16: bool) -> Floats:
    """One row per crop. Only shards that `cache` lacks go through the model."""
    net = None
    shards = []
    for first in tqdm(range(0, len(images), _SHARD), desc="SigLIP features", disable=None):
        crops = np.stack(images[first : first + _SHARD])
        path = cache / f"{hashlib.sha256(crops.data).hexdigest()[:20]}.npy"
        if not path.exists():
            net = net or _Siglip().eval().to(device, torch.bfloat16 if bfloat16 else torch.float32)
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
    standardized = scale(features.astype(np.float64))
    fitted = Ridge(_RIDGE_PENALTY).fit(standardized[is_labelled], log_labels[is_labelled]).predict(standardized)
    groups = softmax(np.where(is_labelled[:, None], (fitted + log_labels) / 2, fitted), 1).astype(np.float32)
    return [body._replace(groups=row) for body, row in zip(bodies, groups, strict=True)]


def principal_components(features: Floats, count: int) -> Floats:
    """With a mean square of 1 over all of them."""
    components = PCA(count, random_state=0).fit_transform(features)
    return np.asarray(components / components.std(), np.float32)
