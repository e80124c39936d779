"""Puts a stream's pipeline together from the loaded models. A new detector or cue is added here."""

from edgeage.cues.body import BodyCue
from edgeage.cues.cue import Cue
from edgeage.cues.ensemble import Cues
from edgeage.cues.face import FaceCue
from edgeage.cues.gait import GaitCue
from edgeage.cues.height import HeightCue
from edgeage.detection.motion_gated import MotionGatedDetector
from edgeage.detection.stillness import StillnessClassifier, StillnessConfig
from edgeage.height.known import parse_known_height
from edgeage.people.nets import CONFIDENT_SCORE
from edgeage.stages import Stages
from edgeage.tracking.associator import Associator
from edgeage.tracking.config import TrackerConfig
from edgeage.visits.config import StreamConfig
from edgeage.visits.stream import Stream
from edgeage.visits.tracker import Tracker

_TRACKER_CONFIG = TrackerConfig(confident_score=CONFIDENT_SCORE)


def new_tracker(stages: Stages, min_face: float | None, config: StreamConfig, stream: Stream) -> Tracker:
    """Every model that it can use is loaded by the time that it returns, so no frame waits for one."""
    detector = MotionGatedDetector(stages.people.load(), stages.face_detector.load(), min_face, config.min_person)
    face = FaceCue(stages.face_age.load())
    body = BodyCue(stages.body.load())
    known_height = None if config.known_height is None else parse_known_height(config.known_height)
    height = HeightCue([face, body], known_height)
    gait = GaitCue(stages.people.load(), stages.gait.load(), unless=face, height_m=height.assumed_metres)
    height.anchors.append(gait)
    cues: list[Cue] = [face, body, height, gait]
    stillness = StillnessClassifier(StillnessConfig())
    return Tracker(stream, config.regions, detector, stillness, Associator(_TRACKER_CONFIG), Cues(cues, face, height))
