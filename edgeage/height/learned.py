"""What a camera has learned, as bytes. docs/ages.md says what they hold."""

import json
from typing import NamedTuple

import numpy as np

from edgeage.errors import InputError
from edgeage.height.calibration import AdultMap
from edgeage.height.perspective import Step
from edgeage.height.steadiness import HASH_BITS, TILES, Fingerprint

_FORMAT = 1


class Learned(NamedTuple):
    adult_map: AdultMap
    scene: Fingerprint  # the map holds only while the camera shows this

    def encode(self) -> bytes:
        fields = {
            "format": _FORMAT,
            "heights": np.round(self.adult_map.steps, 4).tolist(),
            "error": round(self.adult_map.error, 4),
            "aspect": round(self.adult_map.aspect, 4),
            "scene": np.packbits(np.column_stack(self.scene)).tobytes().hex(),
        }
        return json.dumps(fields, separators=(",", ":")).encode()


def decode(state: bytes) -> Learned:
    wrong = InputError("learned is damaged or from a later edgeage; expected the bytes that `Tracker.learned` gave.")
    try:
        fields = json.loads(state)
        steps = [Step(*map(float, step)) for step in fields["heights"]]
        adult_map = AdultMap(steps, float(fields["error"]), float(fields["aspect"]))
        packed = np.frombuffer(bytes.fromhex(fields["scene"]), np.uint8)
        table = np.unpackbits(packed).reshape(TILES, 1 + HASH_BITS).astype(bool)
        is_sound = fields["format"] == _FORMAT and min(step.height for step in steps) > 0 and adult_map.aspect > 0
    except (ValueError, KeyError, TypeError) as error:
        raise wrong from error
    if not (is_sound and np.isfinite([*np.ravel(steps), adult_map.error]).all()):
        raise wrong
    return Learned(adult_map, Fingerprint(table[:, 0], table[:, 1:]))
