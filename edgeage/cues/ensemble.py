"""All the cues of one stream, and what they say of a track together."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgeage.age import Age
from edgeage.cues.cue import Cue, PerTrack, Scene
from edgeage.cues.face import FaceCue
from edgeage.cues.fusion import Fused, fuse
from edgeage.cues.height import HeightCue
from edgeage.cues.problems import why_no_age
from edgeage.tracking.track import Track


class Finding(NamedTuple):
    """The fields that a `Person` and a `Visit` share."""

    age: Age | None
    cues: tuple[str, ...]
    problem: str | None
    height_m: float | None


@dataclass
class _Record:
    ages: Sequence[Age | None] = ()  # that `fused` was made from
    fused: Fused = Fused(None, ())  # noqa: RUF009
    tallest: float = 0.0
    least_covered: float = 1.0


class Cues:
    """`cues` hold `face` and `height` too. Each comes after those whose ages it asks for."""

    def __init__(self, cues: Sequence[Cue], face: FaceCue, height: HeightCue) -> None:
        self.face = face
        self.height = height
        self._cues = cues
        self._records = PerTrack(_Record)

    def observe(self, scene: Scene) -> Iterable[Track]:
        """Returns each track that any cue finds to be someone else now."""
        for seen in scene.sightings:
            if seen.body:
                record = self._records.of(seen.track)
                record.tallest = max(record.tallest, seen.body.height)
                record.least_covered = min(record.least_covered, seen.covered_share)
        return dict.fromkeys([track for cue in self._cues for track in cue.observe(scene)])

    def finish(self, track: Track) -> None:
        for cue in self._cues:
            cue.finish(track)

    def finding(self, track: Track) -> Finding:
        record = self._records.of(track)
        ages = [cue.age(track) for cue in self._cues]
        if not (record.ages and all(map(operator.is_, ages, record.ages))):  # most frames change none
            record.ages = ages
            record.fused = fuse([age for age in ages if age])
        problem = None if record.fused.age else why_no_age(record.tallest, record.least_covered)
        return Finding(*record.fused, problem, self.height.metres(track))
