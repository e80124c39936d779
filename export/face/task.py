"""How the age net's batches are drawn, degraded and scored."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from torch import Tensor, nn
from torch.nn import functional

from edgeage import _native
from edgeage.age import AGES
from edgeage.arrays import Pixels
from edgeage.face.ager import CONDITIONS
from edgeage.face.geometry import align_matrices
from export import degrade
from export.crops import cut, into_crop, perturb
from export.face.data import UNKNOWN, LabelledFace, read_faces
from export.face.evaluate import aligned, summary
from export.face.losses import age_loss, disagreement
from export.face.network import SIZE, MultifeatureLite
from export.mobilenet import load_pretrained
from export.trainer import as_batch, predict

BATCH = 64
TRUE_AGE_WEIGHT = 1.25
RANGE_WEIGHT = 0.45  # all the range labels together, against all the exact ones
AGE_EMPHASIS = (3, 7, 16, 21, 60, 80), (1, 1.6, 1.6, 1, 1, 1.5)
AGREEMENT_WEIGHT = 2


def label_mass(faces: list[LabelledFace]) -> NDArray[np.float64]:
    """(N, 101): each label spread evenly over its ages."""
    ends = np.array([(face.youngest, face.oldest) for face in faces])
    inside = (np.arange(AGES) >= ends[:, :1]) & (np.arange(AGES) <= ends[:, 1:])
    return np.asarray(inside / inside.sum(1, keepdims=True))


def sampling_shares(faces: list[LabelledFace]) -> NDArray[np.float64]:
    """Follows the exact labels' own mix of ages, without the spikes that labellers leave at favourite ages,
    and leans toward children and the very old. Range labels are weighted to the same mix."""
    mass, exact = label_mass(faces), np.array([face.exact for face in faces])
    counts = mass[exact].sum(0) + 1
    wanted = gaussian_filter1d(counts, 2, mode="nearest") * np.interp(np.arange(AGES), *AGE_EMPHASIS)
    ranges = mass[~exact].sum(0) + 1
    shares = np.where(exact, mass @ (wanted / counts) ** 0.8, mass @ (RANGE_WEIGHT * wanted / ranges))
    shares *= [TRUE_AGE_WEIGHT if face.source == "appa-real" else 1 for face in faces]
    return np.asarray(shares / shares.sum())


def training_view(face: LabelledFace, rng: Generator, *, mirror: bool, clean: bool) -> tuple[Pixels, list[bool]]:
    """One crop as a camera and the detector might deliver it, and its viewing conditions."""
    image, landmarks = face.image, face.landmarks
    if not clean and rng.random() < 0.07:  # partly out of frame
        offset = rng.uniform(-0.33, 0.33) * len(image) * np.eye(2)[rng.integers(2)]
        (left, top), (right, bottom) = offset.clip(min=0).astype(int), (len(image) + offset).astype(int)
        image, landmarks = image[top:bottom, left:right], landmarks - np.array([left, top], np.float32)
    error = rng.normal(0, 1, (5, 2)) + rng.normal(0, 0.8, 2)
    found = (landmarks + error * rng.uniform(0.5, 4)).astype(np.float32)
    matrix = align_matrices(found[None], SIZE)[0]
    matrix = perturb(matrix, SIZE, rng.normal(0, 0.04), rng.uniform(0.92, 1.05), mirror)
    crop = cut(image, matrix, SIZE)
    if clean:
        return degrade.recolor(crop, rng), [False] * len(CONDITIONS)
    eyes_covered, mouth_covered, obstructed = rng.random(3) < (0.08, 0.08, 0.15)
    if eyes_covered:
        crop = degrade.sunglasses(crop, rng, into_crop(landmarks, matrix))
    if mouth_covered:
        crop = degrade.mask(crop, rng, into_crop(landmarks, matrix))
    if obstructed:
        crop = degrade.obstruct(crop, rng)
    crop, noisy, blurred = degrade.camera(crop, rng, fewest_pixels=18)
    return crop, [noisy, blurred, eyes_covered, mouth_covered]


def sample_views(faces: list[LabelledFace], count: int, rng: Generator) -> list[Pixels]:
    """Crops in the mix that training sees."""
    chosen = rng.choice(len(faces), count, p=sampling_shares(faces))
    return [training_view(faces[index], rng, mirror=False, clean=rng.random() < 0.5)[0] for index in chosen]


class FaceTask:
    def __init__(self, data: Path) -> None:
        self.net = MultifeatureLite()
        self._faces = read_faces(data / "faces", "train")
        self._cumulative = sampling_shares(self._faces).cumsum()
        self._val = read_faces(data / "faces", "val", exact_only=True)

    def initialize(self, rng: Generator) -> None:
        load_pretrained(self.net, as_batch(sample_views(self._faces, 256, rng), self.net))

    def loss(self, rng: Generator) -> Tensor:
        faces = [self._faces[i] for i in self._cumulative[:-1].searchsorted(rng.random(BATCH // 2))]
        # Each face comes clean, then mirrored and through a camera.
        mirrors = (rng.random(len(faces)) < 0.5).tolist()
        views = [
            training_view(face, rng, mirror=mirror == clean, clean=clean)
            for clean in (True, False)
            for face, mirror in zip(faces, mirrors, strict=True)
        ]
        crops = as_batch([crop for crop, _ in views], self.net)
        conditions = torch.tensor(np.array([flags for _, flags in views], np.float32), device=crops.device)
        labels = [(face.youngest, face.oldest, face.gender, face.race) for face in faces]
        youngest, oldest, gender, race = torch.tensor(labels * 2, device=crops.device).T

        branches = self.net.branches(crops)
        regression, ranking, seen = self.net.heads(branches)
        loss = age_loss(regression, ranking, self.net.alphas, youngest, oldest).mean()
        informative = 1 - conditions.amax(1).roll(len(faces))  # a good view does not learn from a poor one
        loss = loss + AGREEMENT_WEIGHT * (informative * disagreement(regression, ranking)).mean()
        for classifier, maps, label in (
            (self.net.gender_classifier, branches[0], gender),
            (self.net.race_classifier, branches[2], race),
        ):
            logits = classifier(maps.mean((2, 3))).float()
            loss = loss + 0.3 * functional.cross_entropy(logits, label, ignore_index=UNKNOWN, reduction="none").mean()
        return loss + 0.5 * functional.binary_cross_entropy_with_logits(seen, conditions)

    def validate(self, net: nn.Module) -> dict[str, float]:
        regression, ranking, _ = predict(net, aligned(self._val, SIZE))
        figures = summary(_native.blend_heads(regression, ranking, np.ones(len(self._val), np.float32), 0.5), self._val)
        return {"error": figures.pop("mae"), **figures}
