"""What a camera sees, and what its owner can do to count better. Nothing here is written to a disk."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from statistics import median
from typing import NamedTuple

from edgeage.arrays import Pixels
from edgeage.boxes import Box, FrameSize, Point
from edgeage.errors import InputError
from edgeage.media.footage import Footage
from edgeage.media.frame import Frame
from edgeage.media.series import Series
from edgeage.results import Person, Visit
from edgeage.visits.config import StreamConfig

NEEDED_FACE_WIDTH = 28  # in pixels; with a margin over the narrowest that the face cue takes
_NEEDED_HEIGHT = 64  # in pixels; a shorter person's height and body say little
_FACE_SHARE = 0.14  # a face's width over the geometric mean of its body's width and height
_DARK = 40  # a frame's mean, of 255
_BRIGHTNESS_STEP = 16
_EDGE_SHARE = 0.02  # of the frame's height: a box that ends this near the bottom has its feet outside
_MIN_STANDING_SHAPE = 1.5  # a box's height over its width
_PEOPLE_KEPT = 50
_FOOTPRINTS_KEPT = 500
_FOOTPRINT_SECONDS = 0.25
_PEOPLE_TO_JUDGE_A_LINE = 3


class Snapshot(NamedTuple):
    pixels: Pixels  # BGR
    people: list[Person]
    first_size: FrameSize  # of the stream's first frame, whose pixels the regions are in
    taken_at: float  # on the monotonic clock


class _Seen(NamedTuple):
    """One person: as they were last, and at their best."""

    person: Person | Visit
    height: float
    face_width: float  # 0 while no face was found
    likely_face_width: float  # by the size of the body
    shows_feet: bool


class CameraCheck:
    """The stream's thread feeds it. Any thread may read it.

    Attributes:
        snapshot: The latest frame; or with `busiest`, the one that has the most people.
        footprints: Where feet were lately, in fractions of the frame. Lines and zones count only there.
    """

    def __init__(self, *, busiest: bool) -> None:
        self.snapshot: Snapshot | None = None
        self.footprints: list[Point] = []  # replaced whole, as other threads read it
        self._seen: dict[str, _Seen] = {}  # likewise
        self._busiest = busiest
        self._next_footprints_at = -math.inf

    def add(self, frame: Frame, people: list[Person]) -> None:
        if self.snapshot is None or not self._busiest:
            self._keep(frame.pixels(), people)
        assert self.snapshot
        if not people:
            return
        size = FrameSize.of(self.snapshot.pixels)
        if _interest(people, size.height) > _interest(self.snapshot.people, size.height):
            self._keep(frame.pixels(), people)
        seen = {person.id: _at_best(person, self._seen.get(person.id), size.height) for person in people}
        self._seen = dict(list((self._seen | seen).items())[-_PEOPLE_KEPT:])
        if frame.t >= self._next_footprints_at:
            self._next_footprints_at = frame.t + _FOOTPRINT_SECONDS
            boxes = [Box(*person.box) for person in people]
            feet = [Point(round(box.center.x / size.width, 2), round(box.y2 / size.height, 2)) for box in boxes]
            # Each place once, or someone who stands still would soon be all that there is.
            self.footprints = list(dict.fromkeys(self.footprints + feet))[-_FOOTPRINTS_KEPT:]

    def end(self, visit: Visit) -> None:
        """Some cues and crossings are settled only when a visit ends."""
        seen = self._seen.get(visit.id)
        if seen:
            self._seen = self._seen | {visit.id: seen._replace(person=visit)}

    def look_at(self, footage: Footage) -> None:
        """For a watch that ended before its first frame, as with a line outside it. Its owner needs to see why."""
        if self.snapshot:
            return
        with suppress(InputError), closing(Series(footage)) as video:
            frame = next(video.frames(), None)
            if frame:
                self._keep(frame.pixels(), [])

    def advice(self, config: StreamConfig) -> list[str]:
        if self.snapshot is None:
            return []
        seen = list(self._seen.values())
        advice = []
        if self.snapshot.pixels[::_BRIGHTNESS_STEP, ::_BRIGHTNESS_STEP].mean() < _DARK:
            advice.append("The picture is dark. Add light, or raise the camera's exposure.")
        if seen:
            advice += [_about_faces(seen), _about_cues(seen), *_about_bodies(seen)]
        else:
            advice.append("Nobody has been seen yet. Walk through the view: what never moves is not counted.")
        return [*advice, *_about_lines(seen, config)]

    def _keep(self, pixels: Pixels, people: list[Person]) -> None:
        first_size = self.snapshot.first_size if self.snapshot else FrameSize.of(pixels)
        self.snapshot = Snapshot(pixels, people, first_size, time.monotonic())


def _interest(people: Sequence[Person], frame_height: int) -> tuple[int, ...]:
    whole = sum(_shows_feet(Box(*person.box), frame_height) for person in people)
    faces = sum(person.face is not None for person in people)
    return len(people), whole, sum(len(person.cues) for person in people), faces


def _shows_feet(box: Box, frame_height: int) -> bool:
    return box.y2 < (1 - _EDGE_SHARE) * frame_height and box.height > _MIN_STANDING_SHAPE * box.width


def _at_best(person: Person, before: _Seen | None, frame_height: int) -> _Seen:
    box = Box(*person.box)
    height = box.height
    face_width = Box(*person.face.box).width if person.face else 0.0
    likely_face_width = _FACE_SHARE * math.sqrt(max(box.area, 0))
    shows_feet = _shows_feet(box, frame_height)
    if before:
        height = max(height, before.height)
        face_width = max(face_width, before.face_width)
        likely_face_width = max(likely_face_width, before.likely_face_width)
        shows_feet |= before.shows_feet
    return _Seen(person, height, face_width, likely_face_width, shows_feet)


def _about_faces(seen: Sequence[_Seen]) -> str:
    found = [each.face_width for each in seen if each.face_width]
    if 2 * len(found) >= len(seen):
        width = round(median(found))
        size = f"Faces are {width} px wide"
    else:
        width = round(median(each.face_width or each.likely_face_width for each in seen))
        size = f"Faces are about {width} px wide"
    if width < NEEDED_FACE_WIDTH:
        return f"{size}, and need {NEEDED_FACE_WIDTH}. For ages from faces, move closer, zoom in or use more pixels."
    if 2 * len(found) < len(seen):
        return (
            f"{size}, which would be enough, but few are found. For ages from faces, mount the camera lower, "
            "where people walk toward it."
        )
    return f"{size}, which is enough."


def _about_cues(seen: Sequence[_Seen]) -> str:
    cues = Counter(cue for each in seen for cue in each.person.cues)
    problems = Counter(each.person.problem or "not yet" for each in seen if each.person.age is None)
    aged = len(seen) - problems.total()
    sentences = [f"{aged} of {len(seen)} {'person has' if len(seen) == 1 else 'people have'} an age."]
    if cues:
        sentences.append(f"Ages here come from {_listed(cues)}.")
    if problems:
        sentences.append(f"Without one: {_listed(problems)}.")
    return " ".join(sentences)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in counts.most_common())


def _about_bodies(seen: Sequence[_Seen]) -> Iterator[str]:
    height = round(median(each.height for each in seen))
    if height < _NEEDED_HEIGHT:
        yield f"People are {height} px tall, and are easily missed under {_NEEDED_HEIGHT}. Move closer or zoom in."
    if 2 * sum(each.shows_feet for each in seen) < len(seen):
        yield "Most people are not seen down to their feet, which lines and height go by. Take in more of the floor."


def _about_lines(seen: Sequence[_Seen], config: StreamConfig) -> Iterator[str]:
    if not config.lines:
        yield "There is no line, so visits are counted, but not who goes in or out."
    crossed = {crossing.line for each in seen for crossing in each.person.crossings}
    for name in config.lines or ():
        if name not in crossed and len(seen) >= _PEOPLE_TO_JUDGE_A_LINE:
            yield f"None of {len(seen)} people crossed the line {name!r}. Lay it across the dots, where feet were."
