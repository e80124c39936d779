"""Hair, clothes and bags, as more convex parts. None of them depends on age."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from export.gait.walkers.bodies import SEGMENTS, SIDES, Body, Part, Points, directions

_BALL = directions(40)
_BOX = np.sign(_BALL) * np.abs(_BALL) ** 0.4


def _grown(part: Part, thickness: ArrayLike) -> Part:
    return part._replace(points=part.points + part.normals * np.reshape(thickness, (-1, 1)))


def _solid(shape: Points, centre: ArrayLike, radii: ArrayLike, segment: str) -> Part:
    weights = np.tile(np.eye(len(SEGMENTS))[SEGMENTS.index(segment)], (len(shape), 1))
    return Part(shape * np.asarray(radii) + np.asarray(centre), weights, shape)


def _joined(*parts: Part) -> Part:
    """One outline around them all, as cloth hangs."""
    return Part(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _above(part: Part, height: float) -> Part:
    """Its lower points slide up to that height."""
    points = part.points.copy()
    points[:, 2] = points[:, 2].clip(min=height)
    return part._replace(points=points)


def _hair(parts: dict[str, Part], rng: Generator, scale: float) -> dict[str, Part]:
    head = parts["head"]
    low, high = head.points.min(0), head.points.max(0)
    crown, back = high[2], low[0]
    scalp = (head.normals @ np.array([-0.7, 0, 1]) + 0.75).clip(0, 1)
    added = {"head": _grown(head, scalp * (rng.uniform(0, 0.022) if rng.random() < 0.85 else rng.uniform(0.02, 0.05)))}
    skull = _solid(_BALL, (back + 0.07, 0, crown - 0.09), (0.08, 0.08, 0.08), "head")
    style = rng.choice(["short", "long", "tail", "cap", "hat", "hood"], p=[0.46, 0.22, 0.1, 0.08, 0.08, 0.06])
    if style == "long":
        length = rng.uniform(0.18, 0.42) * scale
        ends = _solid(_BALL, (back + rng.uniform(-0.02, 0.05), 0, crown - length), (0.05, 0.1, 0.03), "chest")
        added["hair"] = _joined(skull, ends)
    elif style == "tail":
        drop = rng.uniform(0.03, 0.12)
        added["hair"] = _solid(_BALL, (back - 0.02, 0, crown - drop - rng.uniform(0, 0.07)), (0.04, 0.04, drop), "head")
    elif style == "cap":
        added["hair"] = _solid(_BALL, (high[0], 0, crown - 0.06), (rng.uniform(0.05, 0.09), 0.08, 0.015), "head")
    elif style == "hat":
        added["hair"] = _solid(_BALL, (back + 0.09, 0, crown - 0.03), (0.1, 0.09, rng.uniform(0.05, 0.09)), "head")
    elif style == "hood":
        added["hair"] = _joined(_grown(head, 0.02 * scalp), parts["neck"])
    if rng.random() < 0.35:  # a collar, a scarf or a hood that is down
        added["neck"] = _grown(
            parts["neck"], rng.uniform(0.005, 0.04) * (1 - 0.6 * parts["neck"].normals[:, 0]) * scale
        )
    return added


def _clothes(body: Body, rng: Generator, scale: float) -> dict[str, Part]:
    top, trousers, shoes = rng.uniform([0.003, 0.002, 0.004], [0.045, 0.028, 0.02]) * scale
    flare = rng.uniform(0, 0.025) * scale
    layers = {"hips": max(top * rng.random(), trousers), "belly": top, "chest": top * 0.8, "arm": top * 0.7}
    layers |= {"forearm": top * 0.6, "thigh": trousers, "calf": trousers, "shin": trousers + flare, "foot": shoes}
    parts = {name: _grown(part, layers.get(name.split(".")[0], 0)) for name, part in body.parts.items()}
    if rng.random() < 0.6:
        parts |= {f"shin.{side}": _joined(parts.pop(f"calf.{side}"), parts[f"shin.{side}"]) for side in SIDES}
    if rng.random() < 0.55:  # a loose top
        parts["top"] = _joined(parts["chest"], parts["belly"], _grown(parts["hips"], top * rng.random() * 0.6))
    if rng.random() < 0.28:  # a skirt or a coat
        knee, hip = body.joints["shank.L"][2], body.joints["thigh.L"][2]
        hem = knee + (hip - knee) * rng.uniform(-0.45, 0.7)
        legs = [parts[f"{name}.{side}"] for side in SIDES for name in ("thigh", *(["shin"] if hem < knee else []))]
        upper = parts["chest" if rng.random() < 0.6 else "hips"]
        parts["skirt"] = _joined(upper, parts["hips"], *(_above(_grown(leg, flare), hem) for leg in legs))
    return parts


def _bags(body: Body, parts: dict[str, Part], rng: Generator, scale: float) -> dict[str, Part]:
    bags, side = {}, SIDES[rng.integers(2)]
    if rng.random() < 0.2:
        chest, radii = parts["chest"].points, rng.uniform([0.05, 0.12, 0.15], [0.12, 0.17, 0.25]) * scale
        centre = chest[:, 0].min() - radii[0] * 0.6, 0, chest[:, 2].max() - radii[2] - rng.uniform(0.02, 0.12) * scale
        bags["backpack"] = _solid(_BOX, centre, radii, "chest")
    radii = rng.uniform([0.08, 0.04, 0.07], [0.2, 0.08, 0.17]) * scale
    if rng.random() < 0.15:
        offset = np.array([rng.uniform(-0.15, 0.1), 0.13 if side == "L" else -0.13, rng.uniform(-0.05, 0.15)]) * scale
        bags["bag"] = _solid(_BOX, body.joints[f"thigh.{side}"] + offset, radii, "pelvis")
    elif rng.random() < 0.15:
        wrist, elbow = body.joints[f"hand.{side}"], body.joints[f"forearm.{side}"]
        reach = (wrist - elbow) / np.linalg.norm(wrist - elbow) * (radii[2] + 0.12 * scale)
        bags["bag"] = _solid(_BOX, wrist + reach, radii[[0, 2, 2]], f"hand.{side}")
    return bags


def dress(body: Body, rng: Generator) -> list[Part]:
    """Things are sized with their wearer, so that their size is no cue."""
    scale = body.height / 1.7
    if rng.random() < 0.06:
        return list(body.parts.values())
    parts = _clothes(body, rng, scale)
    return list((parts | _hair(parts, rng, scale) | _bags(body, parts, rng, scale)).values())
