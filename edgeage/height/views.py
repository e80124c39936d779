"""The scenes that one camera has shown, each with its own calibration: by day and by night, or at two zooms."""

from dataclasses import dataclass

from edgeage.height import learned
from edgeage.height.calibration import Calibration, Yardstick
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
        views = [
            learned.Learned(view.scene, view.calibration.adult_map, view.calibration.known)
            for view in (self._current, *self._earlier)
            if view.calibration.adult_map or (view.calibration.known and view.calibration.has_measured)
        ]
        return learned.encode(views) if views else None

    def restore(self, state: bytes) -> None:
        views = [_View(scene, Calibration(known, adult_map)) for scene, adult_map, known in learned.decode(state)]
        self._current, *self._earlier = views

    def begin(self, known: Yardstick | None) -> None:
        """A known height that an earlier run used stays with its view. A new one is for the next view with people."""
        is_placed = False
        for view in (self._current, *self._earlier):
            if known and view.calibration.known == known:
                view.calibration.has_measured = True
                is_placed = True
            else:
                view.calibration.known = None
        if not is_placed:
            self.calibration.known = known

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
