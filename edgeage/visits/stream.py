"""A stream's name, identity and clock."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edgeage.errors import InputError
from edgeage.media.footage import Clip, Footage
from edgeage.tracking.track import Track
from edgeage.visits.config import StreamConfig

Clock = Callable[[float], datetime | None]  # from seconds into the stream


class Part(NamedTuple):
    """One file or URL of a recording."""

    recording: str  # the same for every copy of it
    file: str | None
    offset: float = 0  # the stream's seconds at its first frame

    @classmethod
    def of_clip(cls, clip: Clip, recording: str, offset: float = 0) -> "Part":
        file = str(Path(clip.source.address).absolute()) if clip.source.kind == "file" else None
        return cls(recording, file, offset)


@dataclass(frozen=True)
class Stream:
    """What the visits of one run over a source have in common."""

    id: str  # a recording's comes from its content, so that watching it again gives the same visit ids
    name: str
    clock: Clock
    live: bool = True
    # With the clock, this says which footage it is. It is the name where a user gave one, and else a hash of where the
    # footage came from. None for frames that a caller supplies.
    camera: str | None = None
    parts: list[Part] = field(default_factory=list)  # in order; each is added as it is reached

    @classmethod
    def of_frames(cls, config: StreamConfig) -> "Stream":
        """For frames that a caller supplies."""
        return cls(uuid.uuid4().hex, config.name or "frames", partial(_clock_from, config.start_time))

    @classmethod
    def of_camera(cls, footage: Footage, config: StreamConfig, began: float) -> "Stream":
        """`began` is the monotonic time at which its seconds are 0."""
        name = stream_name(footage, config)
        return cls(uuid.uuid4().hex, name, partial(_wall_clock, began), camera=name)

    @classmethod
    def of_recording(cls, footage: Footage, config: StreamConfig, recording: str) -> "Stream":
        """`recording` is that of its first part."""
        name = stream_name(footage, config)
        clock = partial(_clock_from, config.start_time or footage.clips[0].started)
        return cls(recording, name, clock, live=False, camera=name if config.name else footage.camera)

    def add_part(self, clip: Clip, recording: str, offset: float) -> None:
        self.parts.append(Part.of_clip(clip, recording, offset))

    def part_at(self, t: float) -> Part | None:
        return next((part for part in reversed(self.parts) if part.offset <= t), None)

    def visit_id(self, track: Track) -> str:
        return f"{self.id}-{track.number}"


def stream_name(footage: Footage, config: StreamConfig) -> str:
    if not config.name:
        return footage.name
    return f"{config.name}/{footage.name}" if footage.shares_name else config.name


def refuse_start_time(name: str, config: StreamConfig) -> None:
    if config.start_time:
        raise InputError(
            f"{name} is live, and has a start_time, which would give every restart the same times. Leave it out."
        )


def split_visit_id(visit_id: str) -> tuple[str, str]:
    """The stream's id, and the track's number."""
    stream_id, _, number = visit_id.rpartition("-")
    return stream_id, number


def _clock_from(start_time: datetime | None, t: float) -> datetime | None:
    if start_time is None:
        return None
    # Adding to a local time would be an hour out across a change of the clocks.
    return (start_time.astimezone(timezone.utc) + timedelta(seconds=t)).astimezone(start_time.tzinfo)


def _wall_clock(began: float, t: float) -> datetime:
    """Reckoned back from now, because the computer's clock may have been set meanwhile."""
    ago = timedelta(seconds=time.monotonic() - began - t)
    return (datetime.now(timezone.utc) - ago).astimezone()
