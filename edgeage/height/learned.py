"""What a camera has learned, as bytes. docs/ages.md says what they hold."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgeage.errors import InputError
from edgeage.height.calibration import AdultMap, Yardstick
from edgeage.height.perspective import Step
from edgeage.height.steadiness import HASH_BITS, TILES, Fingerprint

_FORMAT = 1


class Learned(NamedTuple):
    scene: Fingerprint  # the rest holds only while the camera shows this
    adult_map: AdultMap | None
    known: Yardstick | None


def encode(views: Sequence[Learned]) -> bytes:
    return json.dumps({"format": _FORMAT, "views": list(map(_as_fields, views))}, separators=(",", ":")).encode()


def decode(state: bytes) -> list[Learned]:
    """One view or more."""
    try:
        fields = json.loads(state)
        views = list(map(_from_fields, fields["views"]))
        if fields["format"] != _FORMAT or not views:
            raise ValueError
    except (ValueError, KeyError, TypeError) as error:
        message = "learned is damaged or from a later edgeage; expected the bytes that `Tracker.learned` gave."
        raise InputError(message) from error
    return views


def _as_fields(view: Learned) -> dict[str, Any]:
    fields: dict[str, Any] = {"scene": np.packbits(np.column_stack(view.scene)).tobytes().hex()}
    if view.adult_map:
        fields["heights"] = np.round(view.adult_map.steps, 4).tolist()
        fields["error"] = round(view.adult_map.error, 4)
        fields["aspect"] = round(view.adult_map.aspect, 4)
    if view.known:
        fields["known"] = [*view.known.step, view.known.metres]
    return fields


def _from_fields(fields: dict[str, Any]) -> Learned:
    packed = np.frombuffer(bytes.fromhex(fields["scene"]), np.uint8)
    table = np.unpackbits(packed).reshape(TILES, 1 + HASH_BITS).astype(bool)
    adult_map = None
    if "heights" in fields:
        steps = [Step(*map(float, step)) for step in fields["heights"]]
        adult_map = AdultMap(steps, float(fields["error"]), float(fields["aspect"]))
        is_finite = np.isfinite([*np.ravel(steps), adult_map.error, adult_map.aspect]).all()
        if not (is_finite and min(step.height for step in steps) > 0 and adult_map.aspect > 0):
            raise ValueError
    known = None
    if "known" in fields:
        x, y, height, metres = map(float, fields["known"])
        known = Yardstick(Step(x, y, height), metres)
    return Learned(Fingerprint(table[:, 0], table[:, 1:]), adult_map, known)
