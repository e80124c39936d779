"""Moves a body through its gait cycle. Only cadence depends on age, as the norms have it."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from export.gait.norms import Curves, Pace
from export.gait.walkers.bodies import SEGMENTS, SIDES, SKELETON, Body, Part, Points

_SPEEDS = {"slow": ["slow", "free", "spont"], "normal": ["free", "spont"], "fast": ["free", "fast", "spont"]}
_PACE_ODDS = {"slow": 1, "normal": 4, "fast": 0.5}
_ENDS = {"thigh": "shank", "shank": "foot", "arm": "forearm", "forearm": "hand", "hand": "hand"}


def draw_pace(norms: list[Pace], age: float, female: bool, rng: Generator) -> tuple[str, float]:
    """A pace, and a cadence in steps a minute."""
    years = np.clip(int(age), min(row.youngest for row in norms), max(row.oldest for row in norms))
    rows = [row for row in norms if row.youngest <= years <= row.oldest]
    odds = np.array([_PACE_ODDS[row.pace] * (1 if row.female == female else 1e-6) for row in rows])
    row = rows[rng.choice(len(rows), p=odds / odds.sum())]
    return row.pace, float(rng.normal(row.cadence, row.cadence_sd))


def segment_angles(curves: dict[str, Curves], pace: str, phases: Points, rng: Generator) -> dict[str, Points]:
    """Per segment and frame, in degrees: the swing of its lower end forward, its roll, and its turn."""
    joints = curves["spont"] | curves[rng.choice(_SPEEDS[pace])]

    def curve(name: str, swing: float = 1) -> tuple[Points, Points]:
        """For the left and the right side, somewhere in the measured range."""
        percent, low, high = joints[name].T
        values = low + (high - low) * rng.uniform(0, 1)
        values = values.mean() + swing * (values - values.mean())
        return np.interp(phases % 1 * 100, percent, values), np.interp((phases + 0.5) % 1 * 100, percent, values)

    def turned(swing: Points, roll: float = 0, turn: Points | float = 0) -> Points:
        return np.column_stack(np.broadcast_arrays(swing, roll, turn))

    stride, zero = rng.uniform(0.8, 1.2), np.zeros(len(phases))
    tilt, hips = curve("pelvis x")[0], curve("hip x", stride)
    knees, ankles = curve("knee x", rng.uniform(0.85, 1.1)), curve("ankle x", rng.uniform(0.7, 1.2))
    centred = rng.normal(7, 2.5) - (np.mean(hips) - tilt.mean())  # a hip's angle is measured from the tilted pelvis
    lean, twist = curve("thorax x")[0] + rng.normal(1, 3), curve("pelvis z")[0]
    angles = {
        "pelvis": turned(zero + rng.normal(0, 3), 0, twist),
        "chest": turned(-lean, 0, -0.6 * twist),
        "head": turned(-lean - (rng.uniform(10, 40) if rng.random() < 0.2 else rng.normal(2, 7)), 0, rng.normal(0, 15)),
    }
    swing, pockets = rng.uniform(0.2, 1.4), rng.random() < 0.15
    shoulders, elbows = curve("shoulder x", swing), curve("elbow x", swing)
    for place, (side, outward) in enumerate(zip(SIDES, (1, -1), strict=True)):
        thigh = hips[place] - tilt + centred
        shank = thigh - knees[place].clip(min=0)
        arm, bend = shoulders[place] + 3, (elbows[place] - rng.uniform(5, 25)).clip(min=3)
        if pockets:
            arm, bend = zero + rng.uniform(-25, -8), zero + rng.uniform(35, 70)
        elif rng.random() < 0.15:  # holding a phone or a strap
            arm, bend = zero + rng.uniform(-10, 25), zero + rng.uniform(75, 145)
        angles |= {
            f"thigh.{side}": turned(thigh, outward * rng.normal(-1, 1.5)),
            f"shank.{side}": turned(shank),
            f"foot.{side}": turned(shank + ankles[place], 0, outward * rng.normal(0, 6)),
            f"arm.{side}": turned(arm, outward * rng.uniform(6, 14)),
            f"forearm.{side}": turned(arm + bend, outward * 5),
            f"hand.{side}": turned(arm + bend, outward * 5),
        }
    return angles


def pose(body: Body, parts: list[Part], angles: dict[str, Points]) -> Points:
    """(frames, all the parts' points, 3), standing on z = 0. Angles count from limbs that hang straight down."""
    frames = len(angles["pelvis"])
    # A lower end swings forward by a negative turn about y.
    euler = np.concatenate([angles[segment] for segment in SEGMENTS]) * np.array([-1, 1, 1])
    turns = Rotation.from_euler("yxz", euler, degrees=True).as_matrix().reshape(len(SEGMENTS), frames, 3, 3)
    moves = np.zeros((len(SEGMENTS), frames, 3, 4))
    for number, (segment, (parent, _)) in enumerate(SKELETON.items()):
        joint, (kind, _, side) = body.joints[segment], segment.partition(".")
        turn = turns[number]
        if kind in _ENDS:
            start = body.joints[f"forearm.{side}"] if kind == "hand" else joint
            turn = turn @ _hanging(body.joints[f"{_ENDS[kind]}.{side}"] - start)
        place = moves[SEGMENTS.index(parent)] @ np.append(joint, 1) if parent else joint
        moves[number, :, :, :3], moves[number, :, :, 3] = turn, place - turn @ joint
    points, weights = (np.concatenate([getattr(part, name) for part in parts]) for name in ("points", "weights"))
    weighted = weights[:, :, None] * np.column_stack([points, np.ones(len(points))])[:, None]
    posed = weighted.reshape(len(points), -1) @ moves.transpose(0, 3, 1, 2).reshape(-1, frames * 3)
    posed = posed.reshape(len(points), frames, 3).transpose(1, 0, 2).copy()
    posed[..., 2] -= posed[..., 2].min(1, keepdims=True)
    return np.asarray(posed)


def _hanging(limb: Points) -> Points:
    """The least rotation that points `limb` straight down."""
    x, y, z = limb / np.linalg.norm(limb)
    cross = np.array([[0, 0, x], [0, 0, y], [-x, -y, 0]])
    return np.asarray(np.eye(3) + cross + cross @ cross / (1 - z))
