"""The scenes that one camera has shown, each with its own calibration: by day and by night, or at two zooms."""

from dataclasses import dataclass

from edgeage.height import learned
from edgeage.height.calibration import Calibration
from edgeage.height.steadiness import NO_FINGERPRINT, Fingerprint

_MAX_EARLIER_VIEWS = 4


@dataclass(eq=False)
class _View:
    scene: Fingerprint
    calibration: Calibration

    @property
    def has_learned(self) -> bool:
        return self.calibration.has_measured or self.calibration.adult_map is not None


class Views:
    def __init__(self) -> None:
        self.is_steady = True  # whether the latest two checks showed one scene
        self._current = _View(NO_FINGERPRINT, Calibration())
        self._earlier: list[_View] = []  # latest first

    @property
    def calibration(self) -> Calibration:
        return self._current.calibration

    def save(self) -> bytes | None:
        """Of the latest view that has learned anything."""
        for view in (self._current, *self._earlier):
            if view.calibration.adult_map:
                return learned.Learned(view.calibration.adult_map, view.scene).encode()
        return None

    def restore(self, state: bytes) -> None:
        adult_map, scene = learned.decode(state)
        self._current = _View(scene, Calibration(self.calibration.known, adult_map))

    def check(self, now: Fingerprint) -> bool:
        """Returns whether the view has changed."""
        left = self._current
        is_same = left.scene.shows_same_scene(now)
        if is_same is not None:
            self.is_steady = is_same
        if is_same is not False:
            left.scene = left.scene.completed_by(now)
            return False

        returned = next((view for view in self._earlier if view.scene.shows_same_scene(now)), None)
        self._current = returned or _View(now, Calibration())
        # A known height belongs to the view in which people were first measured.
        if left.calibration.known and not left.calibration.has_measured:
            self.calibration.known = left.calibration.known
            left.calibration.known = None
        worth_keeping = [view for view in (left, *self._earlier) if view.has_learned]
        self._earlier = [view for view in worth_keeping if view is not returned][:_MAX_EARLIER_VIEWS]
        return True
