"""Takes one stream's frames through detection, association, the cues and counting."""

import math
from collections.abc import Iterable
from numbers import Real

from numpy.typing import ArrayLike

from edgeage.arrays import Floats, Pixels
from edgeage.boxes import FrameSize, ScoredBoxes
from edgeage.cues.cue import Scene
from edgeage.cues.ensemble import Cues
from edgeage.detection.appearance import body_colors
from edgeage.detection.detector import Detector
from edgeage.detection.ignored import without_ignored
from edgeage.detection.stillness import StillnessClassifier
from edgeage.detection.supplied import supplied_bodies, supplied_masks
from edgeage.errors import InputError
from edgeage.media.picture import ImageLike, Picture, load_picture
from edgeage.results import Person, Visit
from edgeage.shutdown import finished_before_exit
from edgeage.tracking.associator import Associator
from edgeage.tracking.events import TrackEvent, TrackSeen
from edgeage.tracking.track import Track, TrackState
from edgeage.visits.counting import CountingConfig
from edgeage.visits.layout import Layout
from edgeage.visits.open_visits import OpenVisits
from edgeage.visits.regions import Regions
from edgeage.visits.stream import Stream

_MAX_SECONDS = 1e10


class Tracker:
    """Follows the people of one stream. Get one from `Estimator.tracker`, and use it from one thread at a time."""

    def __init__(
        self,
        stream: Stream,
        regions: Regions,
        detector: Detector,
        stillness: StillnessClassifier,
        associator: Associator,
        cues: Cues,
    ) -> None:
        self._stream = stream
        self._layout = Layout(regions)
        self._detector = detector
        self._stillness = stillness
        self._associator = associator
        self._cues = cues
        self._open: OpenVisits | None = None  # from the first frame on
        self._colors: Floats | None = None  # of the latest bodies
        self._finished: list[Visit] = []
        self._t = -math.inf

    @finished_before_exit
    def update(
        self,
        frame: ImageLike,
        t: float,
        *,
        color: str = "bgr",
        boxes: ArrayLike | None = None,
        masks: Iterable[ArrayLike] | None = None,
    ) -> list[Person]:
        """Tracks the stream's next frame.

        Args:
            frame: Any image that `Estimator.estimate` takes.
            t: Its time in seconds, which never runs backward. Two frames may have one time.
            color: An array's channel order: "bgr" or "rgb".
            boxes: Up to 1,000 rows of (x1, y1, x2, y2) from your own person detector, with or without a score from
                0 to 1. Ours then does not run.
            masks: Your own silhouette for each box, of the frame's size or cut to the box.

        Returns:
            The people in view, oldest track first. Someone appears after three sightings and about 0.2 s.

        Raises:
            EdgeAgeError: The frame cannot be read, an argument is wrong, or a region is outside the first frame.
        """
        if not (isinstance(t, Real) and self._t <= t and abs(t) < _MAX_SECONDS):
            raise InputError(f"t is {t!r} after {self._t:g}; expected seconds that never run backward.")
        picture = load_picture(frame, color)
        size = FrameSize.of(picture.pixels)
        bodies = None if boxes is None else supplied_bodies(boxes, size)
        silhouettes = None if masks is None else supplied_masks(masks, bodies, size)
        regions = self._layout.at(size)
        if self._open is None:
            self._cues.height.begin(size)
            self._open = OpenVisits(regions, size, CountingConfig())
        self._t = float(t)
        self._track(picture, regions, bodies, silhouettes)
        return [self._person(track, size) for track in self._associator.in_view(size)]

    @property
    def rest(self) -> float:
        """How many seconds of frames you could leave out now. It is 0 while a face is in view."""
        return self._associator.skippable_seconds()

    @property
    def max_lost_seconds(self) -> float:
        """How long a visit waits for someone who is hidden."""
        return self._associator.config.max_lost_s

    @property
    def blind_lines(self) -> dict[str, str]:
        """The lines that people in this view cannot be seen to cross, each with what to do about it."""
        return self._open.blind_lines if self._open else {}

    @property
    def learned(self) -> bytes | None:
        """What the camera has learned of how tall adults are; None until it has. It holds no picture and no person.

        Keep it, and set it on the same camera's next tracker before the first frame. A watch does that in its store.
        """
        return self._cues.height.learned

    @learned.setter
    def learned(self, state: bytes | None) -> None:
        self._cues.height.learned = state

    def checkpoint(self) -> list[Visit]:
        """Gives the crossings of people who are still in view, so that they can be saved before their visits end.

        Returns:
            The open visits that have crossed a line since the last call, as far as they have got. Each comes again
            from `finished` or `close`, with the same id.
        """
        crossed = self._open.newly_crossed() if self._open else {}
        return [visit.as_visit(track, self._cues.finding(track), self._stream) for track, visit in crossed.items()]

    def finished(self) -> list[Visit]:
        """Takes the finished visits out of the tracker.

        Returns:
            The visits that ended since the last call, in the order in which they did.
        """
        visits = self._finished
        self._finished = []
        return visits

    @finished_before_exit
    def close(self) -> list[Visit]:
        """Ends the visits that are still open. The tracker can take further frames afterward.

        Returns:
            The visits that `finished` has not returned yet, and then those just ended.
        """
        self._record(self._associator.close())
        return self.finished()

    def _track(
        self, picture: Picture, regions: Regions, bodies: ScoredBoxes | None, masks: list[Pixels] | None
    ) -> None:
        detections = self._detector.detect(picture, self._t, bodies)
        if regions.ignored:
            detections, masks = without_ignored(detections, masks, regions.ignored)
        boxes = detections.bodies.boxes
        motions = self._stillness.classify(
            picture, boxes, detections.faces.boxes, self._t, repeated=detections.repeated
        )
        if self._associator.is_idle and not (motions.bodies or motions.faces):
            self._colors = None
            return  # as in most frames of most cameras
        if self._colors is None or not detections.repeated:
            self._colors = body_colors(picture, boxes)
        size = FrameSize.of(picture.pixels)
        faces = detections.faces.scored()
        sightings = self._associator.match(self._t, size, detections.bodies, self._colors, faces, motions)
        while sightings:
            switched = self._cues.observe(Scene(picture, self._t, sightings, detections, masks))
            sightings = [self._associator.split(track) for track in switched]
        self._record(self._associator.end_frame(is_distinct=self._has_face_age))

    def _has_face_age(self, track: Track) -> bool:
        """Such a track is never merged into another, which would give that person its age."""
        return self._cues.face.age(track) is not None

    def _record(self, events: list[TrackEvent]) -> None:
        for event in events:
            assert self._open
            track = event.track
            if isinstance(event, TrackSeen):
                self._open.add(event)
            elif track.state is TrackState.ENDED:
                self._cues.finish(track)
                visit = self._open.end(track)
                self._finished.append(visit.as_visit(track, self._cues.finding(track), self._stream))
            else:
                self._open.discard(track)

    def _person(self, track: Track, size: FrameSize) -> Person:
        x1, y1, x2, y2 = track.kalman.box_at(self._t)
        box = max(x1, 0.0), max(y1, 0.0), min(x2, float(size.width)), min(y2, float(size.height))
        evidence = self._cues.face.evidence(track)
        assert self._open
        return Person(
            id=self._stream.visit_id(track),
            box=box,
            face=evidence.face_at(self._t),
            face_age=evidence.age,
            looks=evidence.gate.looks,
            doubt=evidence.gate.doubt,
            crossings=self._open.crossings(track),
            **self._cues.finding(track)._asdict(),
        )
