"""Bodies of any age from Anny (Brégier et al., 2025), as convex parts on a coarse skeleton.

Axes: x forward, y to the left, z up, in metres.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

Points = NDArray[np.float64]
SIDES = ("L", "R")
# Each segment, its parent, and the Anny bone at whose head it turns.
SKELETON = {
    "pelvis": ("", "root"),
    "chest": ("pelvis", "spine03"),
    "head": ("chest", "neck02"),
    **{
        f"{segment}.{side}": (parent if parent in ("pelvis", "chest") else f"{parent}.{side}", f"{bone}.{side}")
        for side in SIDES
        for segment, parent, bone in (
            ("thigh", "pelvis", "upperleg01"),
            ("shank", "thigh", "lowerleg01"),
            ("foot", "shank", "foot"),
            ("arm", "chest", "upperarm01"),
            ("forearm", "arm", "lowerarm01"),
            ("hand", "forearm", "wrist"),
        )
    },
}
SEGMENTS = list(SKELETON)
# By the start of an Anny bone's name: the segment that moves it, and the convex part that draws it.
_BONES = {
    ("root", "pelvis", "spine05"): ("pelvis", "hips"),
    ("spine04",): ("pelvis", "belly"),
    ("spine03",): ("chest", "belly"),
    ("spine02", "spine01", "clavicle", "shoulder"): ("chest", "chest"),
    ("neck01",): ("chest", "neck"),
    ("neck",): ("head", "neck"),
    ("head", "eye"): ("head", "head"),
    ("upperleg",): ("thigh", "thigh"),
    ("lowerleg01",): ("shank", "calf"),
    ("lowerleg02",): ("shank", "shin"),
    ("foot", "toe"): ("foot", "foot"),
    ("upperarm",): ("arm", "arm"),
    ("lowerarm",): ("forearm", "forearm"),
    ("wrist", "finger", "metacarpal"): ("hand", "hand"),
}
_LEG_SCALES = (2, 4, 6, 10), (0.76, 0.87, 0.94, 1)  # legs make 40% of a two-year-old, and 48% of anyone over ten
_POINTS_PER_PART = 70
_FROM_ANNY = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])  # Anny faces -y


class Part(NamedTuple):
    points: Points  # at rest
    weights: Points  # (points, segments)
    normals: Points


@dataclass(frozen=True)
class Body:
    parts: dict[str, Part]
    joints: dict[str, Points]
    height: float
    female: bool


class Bodies:
    def __init__(self) -> None:
        import anny  # slow to import, and needed nowhere else
        from anny.shape_distribution import SimpleShapeDistribution

        self._model: Any = anny.Anny(skinning_method="lbs").to(dtype=torch.float32)
        self._shapes: Any = SimpleShapeDistribution(self._model)
        labels = self._model.bone_labels
        skin = np.zeros((len(self._model.vertex_bone_indices), len(labels)))
        rows = np.arange(len(skin))[:, None]
        np.add.at(skin, (rows, self._model.vertex_bone_indices.numpy()), self._model.vertex_bone_weights.numpy())
        self._weights, shares = np.zeros((len(skin), len(SEGMENTS))), dict[str, Points]()
        for label, influence in zip(labels, skin.T, strict=True):
            segment, part = next(names for starts, names in _BONES.items() if label.startswith(starts))
            side = "" if segment in SKELETON else label[-2:]
            self._weights[:, SEGMENTS.index(segment + side)] += influence
            shares[part + side] = shares.get(part + side, 0) + influence
        self._joints = {segment: labels.index(bone) for segment, (_, bone) in SKELETON.items()}
        template = self._model.template_vertices.numpy() @ _FROM_ANNY
        self._normals = _vertex_normals(template, self._model.get_triangular_faces().numpy())
        # Parts overlap where bones share vertices, which closes the joints.
        self._members = {part: _outermost(template, np.flatnonzero(share > 0.15)) for part, share in shares.items()}

    def draw(self, ages: Points, rng: Generator) -> list[Body]:
        """Heights and builds follow the WHO's growth data, to which Anny is calibrated."""
        torch.manual_seed(int(rng.integers(1 << 62)))
        years = torch.tensor(ages, dtype=torch.float32)
        self._shapes.morphological_age_distribution = _Fixed(years)
        self._shapes.gender_distribution = _Fixed(torch.tensor(rng.beta(0.25, 0.25, len(ages)), dtype=torch.float32))
        with torch.no_grad():
            traits = self._shapes.sample(len(ages))[1]
            rest = self._model.get_rest_model(self._model.get_phenotype_blendshape_coefficients(**traits))
        bodies = []
        for age, vertices, poses, gender in zip(
            ages, rest["rest_vertices"], rest["rest_bone_poses"], traits["gender"], strict=True
        ):
            points, heads = vertices.numpy() @ _FROM_ANNY, poses[:, :3, 3].numpy() @ _FROM_ANNY
            height = float(np.ptp(points[:, 2]))
            points, heads = self._reproportioned(points, heads, age, rng)
            parts = {name: Part(points[at], self._weights[at], self._normals[at]) for name, at in self._members.items()}
            joints = {segment: heads[bone] for segment, bone in self._joints.items()}
            bodies.append(Body(parts, joints, height, bool(gender > 0.5)))
        return bodies

    def _reproportioned(self, points: Points, heads: Points, age: float, rng: Generator) -> tuple[Points, Points]:
        """Anny's bodies of one age vary less than people's do, and its small children have an older child's legs."""
        height, hip, neck = np.ptp(points[:, 2]), heads[self._joints["thigh.L"], 2], heads[self._joints["head"]]
        legs = np.interp(age, *_LEG_SCALES) * rng.normal(1, 0.035)
        points = points + self._weights[:, SEGMENTS.index("head"), None] * (points - neck) * rng.normal(0, 0.03)
        heads = heads.copy()
        for places in (points, heads):
            places[:, 2] += (places[:, 2] - hip).clip(max=0) * (legs - 1)
        scale = height / np.ptp(points[:, 2])
        return points * scale, heads * scale


class _Fixed(NamedTuple):
    """Stands where Anny expects a distribution."""

    values: torch.Tensor

    def sample(self, _: object) -> torch.Tensor:
        return self.values


def directions(count: int) -> Points:
    """Unit vectors, spread evenly over a sphere."""
    up, turn = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - up**2) * np.cos(turn), np.sqrt(1 - up**2) * np.sin(turn), up])


def _outermost(points: Points, among: NDArray[np.intp]) -> NDArray[np.intp]:
    """The few points that shape a part's outline. Whitening keeps a long part's from gathering at its ends."""
    whitened = np.linalg.svd(points[among] - points[among].mean(0), full_matrices=False)[0]
    return np.unique(among[(whitened @ directions(_POINTS_PER_PART).T).argmax(0)])


def _vertex_normals(points: Points, triangles: NDArray[np.intp]) -> Points:
    a, b, c = points[triangles].transpose(1, 0, 2)
    normals = np.zeros_like(points)
    np.add.at(normals, triangles, np.cross(b - a, c - a)[:, None])
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-12))
