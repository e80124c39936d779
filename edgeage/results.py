"""What the SDK gives to callers. All of it is plain data."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from edgeage.age import Age

Corners = tuple[float, float, float, float]  # x1, y1, x2, y2 in the pixels of the upright image
Landmarks = tuple[tuple[float, float], ...]
DIRECTIONS = "in", "out"


def _rounded(box: Corners) -> list[float]:
    return [round(edge, 1) for edge in box]


@dataclass(frozen=True)
class Face:
    """One face, in the pixels of the upright image.

    Attributes:
        box: (x1, y1, x2, y2), clipped to the image.
        score: The detector's confidence, from 0 to 1.
        landmarks: Five (x, y): the eyes, the nose and the mouth corners, left to right in the picture.
        age: None when the face cannot be judged.
        problem: Why `age` is None, such as "small" or "turned".
    """

    box: Corners
    score: float
    landmarks: Landmarks
    age: Age | None
    problem: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields, rounded, in types that strict JSON takes."""
        return {
            "box": _rounded(self.box),
            "score": round(self.score, 4),
            "landmarks": [[round(x, 1), round(y, 1)] for x, y in self.landmarks],
            "age": self.age.to_dict() if self.age else None,
            "problem": self.problem,
        }


@dataclass(frozen=True)
class Person:
    """Someone who is in view now.

    Attributes:
        id: That of the visit to come. In a photo, their number from 1.
        box: The body's, or the face's where no body is seen. It is predicted while they are briefly hidden.
        face: The face, if it is seen in this frame.
        age: From all frames so far; None while nothing usable was seen.
        looks: The few ages that a gate decides by, however long the person stays.
        doubt: Why a gate cannot decide yet.
        cues: The cues that went into `age`, strongest first.
        problem: Why `age` is None.
        crossings: Of counting lines, so far.
        height_m: How tall they are, where the stream has a `known_height` and they were measured.
        face_age: What their face alone says so far, which is all that a gate reads.
    """

    id: str
    box: Corners
    face: Face | None
    age: Age | None
    looks: tuple[Age, ...] = field(default=(), repr=False)
    doubt: str | None = None
    cues: tuple[str, ...] = ()
    problem: str | None = None
    crossings: tuple["Crossing", ...] = ()
    height_m: float | None = None
    face_age: Age | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields but a gate's, rounded, in types that strict JSON takes."""
        return {
            "id": self.id,
            "box": _rounded(self.box),
            "face": self.face.to_dict() if self.face else None,
            "age": self.age.to_dict() if self.age else None,
            "cues": list(self.cues),
            "problem": self.problem,
            "crossings": [crossing.to_dict() for crossing in self.crossings],
            "height_m": self.height_m,
        }


class Crossing(NamedTuple):
    """One pass over a counting line.

    Attributes:
        line: The line's name.
        direction: "in" or "out".
        seconds: Into the stream.
    """

    line: str
    direction: str
    seconds: float

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields, rounded, in types that strict JSON takes."""
        return {"line": self.line, "direction": self.direction, "seconds": round(self.seconds, 3)}


class Shot(NamedTuple):
    """When and where a visitor is best seen.

    Attributes:
        seconds: Into the visit's `file`, or else into the stream.
        box: (x1, y1, x2, y2) in that frame.
    """

    seconds: float
    box: Corners

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields, rounded, in types that strict JSON takes."""
        return {"seconds": round(self.seconds, 3), "box": _rounded(self.box)}


@dataclass(frozen=True)
class Visit:
    """One person's stay in view.

    Attributes:
        id: Unique across devices. Every copy of a file gives the same ids.
        source: The stream's name.
        start: The first sighting, in seconds into the stream.
        end: The last sighting, likewise.
        age: None when nothing usable was seen.
        started_at: `start` on the clock, with a time zone; None for a recording without a start time.
        crossings: Of counting lines, in order.
        dwell: Seconds in each zone.
        file: The path of the file that holds `shot`.
        shot: The best view of the person. No picture is kept.
        recording: Identifies the content of `file`.
        cues: The cues that went into `age`, strongest first.
        problem: Why `age` is None.
        height_m: How tall they are, where the stream has a `known_height` and they were measured.
    """

    id: str
    source: str
    start: float
    end: float
    age: Age | None = None
    started_at: datetime | None = None
    crossings: tuple[Crossing, ...] = ()
    dwell: dict[str, float] = field(default_factory=dict, hash=False)
    file: str | None = None
    shot: Shot | None = None
    recording: str | None = field(default=None, compare=False)
    cues: tuple[str, ...] = ()
    problem: str | None = None
    height_m: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields, rounded, in types that strict JSON takes."""
        return {
            "id": self.id,
            "source": self.source,
            "start": round(self.start, 3),
            "end": round(self.end, 3),
            "started_at": self.started_at.isoformat(timespec="milliseconds") if self.started_at else None,
            "age": self.age.to_dict() if self.age else None,
            "cues": list(self.cues),
            "problem": self.problem,
            "height_m": self.height_m,
            # A visit that a caller made may hold plain tuples.
            "crossings": [Crossing(*crossing).to_dict() for crossing in self.crossings],
            "dwell": {zone: round(seconds, 3) for zone, seconds in self.dwell.items()},
            "file": self.file,
            "shot": self.shot.to_dict() if self.shot else None,
        }


class Span(NamedTuple):
    """A stretch of time in which a source was watched. In a store, one with the same id replaces it.

    Attributes:
        id: Unique across devices.
        source: The stream's name.
        start: With a time zone.
        end: With a time zone.
        live: True for a camera, which is expected to go on; false for a recording, which ends.
    """

    id: str
    source: str
    start: datetime
    end: datetime
    live: bool = True
