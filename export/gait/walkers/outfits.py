"""Hair, clothes and bags, as more convex parts. None of them depends on age. Sizes are in metres."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from export.gait.walkers.bodies import Body, Part, fibonacci_sphere
from export.gait.walkers.skeleton import SEGMENTS, SIDES, Array, X, Z

Parts = dict[str, Part]
_ADULT_HEIGHT = 1.7
_BALL = fibonacci_sphere(40)
_ROUNDED_BOX = np.sign(_BALL) * np.abs(_BALL) ** 0.4
_HAIRSTYLE_SHARES = {"short": 0.46, "long": 0.22, "ponytail": 0.1, "cap": 0.08, "hat": 0.08, "hood": 0.06}


def dress(body: Body, rng: Generator, *, bulky: bool = False) -> list[Part]:
    """Everything is scaled with its wearer, so that its size says nothing about age.

    A `bulky` outfit gives an adult what a child has by nature: a large head, no neck, or a thick and long trunk.
    """
    if rng.random() < 0.06:
        return list(body.parts.values())
    scale = body.height / _ADULT_HEIGHT
    parts = _clothes(body, scale, rng)
    hair = _hair(parts, scale, rng)
    collar = _collar(parts["neck"], scale, rng)
    bags = _bags(body, parts["chest"], scale, rng)
    parts |= hair | collar | bags
    if bulky and rng.random() < 0.8:
        parts["headwear"] = _bulky_headwear(body.parts["head"], parts["neck"], scale, rng)
    if bulky and rng.random() < 0.5:
        parts["coat"] = _padded_coat(body, scale, rng)
    return list(parts.values())


def _clothes(body: Body, scale: float, rng: Generator) -> Parts:
    top = rng.uniform(0.003, 0.045) * scale
    trousers = rng.uniform(0.002, 0.028) * scale
    shoes = rng.uniform(0.004, 0.02) * scale
    flare = rng.uniform(0, 0.025) * scale
    thicknesses = {
        "hips": max(top * rng.random(), trousers),
        "belly": top,
        "chest": top * 0.8,
        "arm": top * 0.7,
        "forearm": top * 0.6,
        "thigh": trousers,
        "calf": trousers,
        "shin": trousers + flare,
        "foot": shoes,
    }
    parts = {}
    for name, part in body.parts.items():
        kind, _, _ = name.partition(".")
        parts[name] = _thickened(part, thicknesses.get(kind, 0))

    if rng.random() < 0.6:  # straight trouser legs
        for side in SIDES:
            calf = parts.pop(f"calf.{side}")
            parts[f"shin.{side}"] = _merged(calf, parts[f"shin.{side}"])
    if rng.random() < 0.55:  # a loose top
        hem = _thickened(parts["hips"], top * rng.random() * 0.6)
        parts["top"] = _merged(parts["chest"], parts["belly"], hem)
    if rng.random() < 0.28:
        parts["skirt"] = _skirt_or_coat(body, parts, flare, rng)
    return parts


def _skirt_or_coat(body: Body, parts: Parts, flare: float, rng: Generator) -> Part:
    knee_height = body.joints["shank.L"][Z]
    hip_height = body.joints["thigh.L"][Z]
    hem_height = knee_height + (hip_height - knee_height) * rng.uniform(-0.45, 0.7)
    covered = ["thigh", "shin"] if hem_height < knee_height else ["thigh"]
    legs = [_cut_below(_thickened(parts[f"{name}.{side}"], flare), hem_height) for side in SIDES for name in covered]
    is_coat = rng.random() < 0.6
    return _merged(parts["chest" if is_coat else "hips"], parts["hips"], *legs)


def _hair(parts: Parts, scale: float, rng: Generator) -> Parts:
    """The head with its short hair, and any longer hair or headwear."""
    head = parts["head"]
    crown = head.points[:, Z].max()
    front = head.points[:, X].max()
    back = head.points[:, X].min()
    scalp = _scalp(head)
    thickness = rng.uniform(0, 0.022) if rng.random() < 0.85 else rng.uniform(0.02, 0.05)
    added = {"head": _thickened(head, scalp * thickness)}

    style = rng.choice(list(_HAIRSTYLE_SHARES), p=list(_HAIRSTYLE_SHARES.values()))
    if style == "long":
        length = rng.uniform(0.18, 0.42) * scale
        skull = _rigid(_BALL, "head", centre=(back + 0.07, 0, crown - 0.09), radii=(0.08, 0.08, 0.08))
        centre = (back + rng.uniform(-0.02, 0.05), 0, crown - length)
        added["hair"] = _merged(skull, _rigid(_BALL, "chest", centre, radii=(0.05, 0.1, 0.03)))
    elif style == "ponytail":
        half_length = rng.uniform(0.03, 0.12)
        centre = (back - 0.02, 0, crown - half_length - rng.uniform(0, 0.07))
        added["hair"] = _rigid(_BALL, "head", centre, radii=(0.04, 0.04, half_length))
    elif style == "cap":
        peak = rng.uniform(0.05, 0.09)
        added["hair"] = _rigid(_BALL, "head", centre=(front, 0, crown - 0.06), radii=(peak, 0.08, 0.015))
    elif style == "hat":
        half_height = rng.uniform(0.05, 0.09)
        added["hair"] = _rigid(_BALL, "head", centre=(back + 0.09, 0, crown - 0.03), radii=(0.1, 0.09, half_height))
    elif style == "hood":
        added["hair"] = _merged(_thickened(head, 0.02 * scalp), parts["neck"])
    return added


def _bulky_headwear(head: Part, neck: Part, scale: float, rng: Generator) -> Part:
    scalp = _scalp(head)
    thickness = rng.uniform(0.015, 0.055)
    style = rng.choice(["curls", "bob", "woolly hat", "lined hood"])
    if style == "curls":
        return _thickened(head, scalp * thickness)
    if style == "woolly hat":
        on_top = head.normals[:, Z].clip(min=0)
        return _thickened(head, scalp * 0.015 + on_top * thickness)
    if style == "bob":
        hair = _thickened(head, scalp * thickness * 0.7)
        drop = np.array([0, 0, rng.uniform(0.04, 0.16) * scale])
        behind = head.normals[:, X, None] < 0
        return _merged(hair, hair._replace(points=hair.points - behind * drop))
    return _merged(_thickened(head, (0.3 + 0.7 * scalp) * thickness), _thickened(neck, thickness * scale))


def _padded_coat(body: Body, scale: float, rng: Generator) -> Part:
    """It ends below the hips, which makes the legs look short."""
    padding = rng.uniform(0.025, 0.065) * scale
    hem_height = body.joints["thigh.L"][Z] - rng.uniform(0.05, 0.28) * scale
    covered = [body.parts[name] for name in ("chest", "belly", "hips", "thigh.L", "thigh.R")]
    return _merged(*(_cut_below(_thickened(part, padding), hem_height) for part in covered))


def _scalp(head: Part) -> Array:
    """Per point: 1 on top and behind, 0 on the face."""
    return np.asarray((head.normals @ np.array([-0.7, 0, 1]) + 0.75).clip(0, 1))


def _collar(neck: Part, scale: float, rng: Generator) -> Parts:
    """Sometimes a collar, a scarf or a hood that is down, which is thicker behind."""
    if rng.random() >= 0.35:
        return {}
    thickness = rng.uniform(0.005, 0.04) * (1 - 0.6 * neck.normals[:, X]) * scale
    return {"neck": _thickened(neck, thickness)}


def _bags(body: Body, chest: Part, scale: float, rng: Generator) -> Parts:
    bags = {}
    side = SIDES[rng.integers(2)]
    if rng.random() < 0.2:
        radii = rng.uniform([0.05, 0.12, 0.15], [0.12, 0.17, 0.25]) * scale
        back = chest.points[:, X].min()
        shoulders = chest.points[:, Z].max()
        centre = (back - radii[X] * 0.6, 0, shoulders - radii[Z] - rng.uniform(0.02, 0.12) * scale)
        bags["backpack"] = _rigid(_ROUNDED_BOX, "chest", centre, radii)

    radii = rng.uniform([0.08, 0.04, 0.07], [0.2, 0.08, 0.17]) * scale
    if rng.random() < 0.15:  # at the hip
        sideways = 0.13 if side == "L" else -0.13
        offset = np.array([rng.uniform(-0.15, 0.1), sideways, rng.uniform(-0.05, 0.15)]) * scale
        bags["bag"] = _rigid(_ROUNDED_BOX, "pelvis", body.joints[f"thigh.{side}"] + offset, radii)
    elif rng.random() < 0.15:  # in the hand
        wrist = body.joints[f"hand.{side}"]
        forearm = wrist - body.joints[f"forearm.{side}"]
        offset = forearm / np.linalg.norm(forearm) * (radii[Z] + 0.12 * scale)
        bags["bag"] = _rigid(_ROUNDED_BOX, f"hand.{side}", wrist + offset, radii[[X, Z, Z]])
    return bags


def _thickened(part: Part, thickness: ArrayLike) -> Part:
    return part._replace(points=part.points + part.normals * np.reshape(thickness, (-1, 1)))


def _rigid(shape: Array, segment: str, centre: ArrayLike, radii: ArrayLike) -> Part:
    """A unit shape, scaled and placed, that moves with one segment."""
    weights = np.zeros((len(shape), len(SEGMENTS)))
    weights[:, SEGMENTS.index(segment)] = 1
    return Part(points=shape * np.asarray(radii) + np.asarray(centre), weights=weights, normals=shape)


def _merged(*parts: Part) -> Part:
    """One convex outline around them all, as cloth hangs."""
    return Part(
        points=np.concatenate([part.points for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
        normals=np.concatenate([part.normals for part in parts]),
    )


def _cut_below(part: Part, height: float) -> Part:
    points = part.points.copy()
    points[:, Z] = points[:, Z].clip(min=height)
    return part._replace(points=points)
