"""What every video source gives: timed frames, and the name of their decoder."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from edgeage.arrays import Pixels
from edgeage.errors import DeviceError


class Frame(NamedTuple):
    """One frame of a watched source.

    Attributes:
        t: Seconds from the start of the source.
        pixels: Call it for the upright BGR image. A frame whose image nobody asks for is never converted.
        is_key: False for a frame that is known to be predicted from others.
    """

    t: float
    pixels: Callable[[], Pixels]
    is_key: bool = True


class Decoder(NamedTuple):
    """Which decoder a source uses.

    Attributes:
        name: "nvv4l2decoder", "nvdec", "software", or "pipeline" for a GStreamer pipeline's own.
        reason: Why it is this one.
    """

    name: str
    reason: str


class DecoderError(DeviceError):
    """A decoder, or the library behind it, does not work."""


class Video(Protocol):
    decoder: Decoder
    recording: str | None  # identifies a source that has an end
    seconds: float | None

    def frames(self) -> Iterator[Frame]: ...

    def close(self) -> None: ...
