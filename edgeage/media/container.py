"""Files, network streams and USB cameras, which FFmpeg reads."""

import hashlib
import math
import stat
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.media.decoders.base import DecodedFrame, Packet, timestamp_of
from edgeage.media.decoders.choice import Choice, choose_decoder
from edgeage.media.decoders.ffmpeg import SoftwareDecoder
from edgeage.media.frame import Decoder, DecoderError, Frame
from edgeage.media.sources import FINGERPRINT_DIGITS, Source, address_digest, fingerprint

MAX_PIXELS = 8192 * 4608
_SHORTFALL_SECONDS = 0.35  # a recording may end this much before the length that it states
_JUMP_SECONDS = 1.0  # backward, where recordings were joined
_MAX_FRUITLESS_PACKETS = 32  # more than any decoder holds back
# FFmpeg would take a clock that was set back for one that has wrapped round, and add a day to it.
_PLAIN_TIMES = {"correct_ts_overflow": "0"}
_WITHOUT_LENGTH = ("mpegts", "mpeg", "dhav")  # FFmpeg guesses theirs from the first and last timestamps
_TS_PACKET_BYTES = (188, 192, 204)
# Recorders write titles in any encoding. PyAV 19 takes them all; before it, as on JetPack 6, it has to be told to.
_LENIENT_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


class Container:
    """Without `hardware` it decodes on the CPU, and can seek."""

    def __init__(self, source: Source, timeout: float, *, hardware: bool = True) -> None:
        self._source = source
        self._timeout = timeout
        self._reformatter = VideoReformatter()
        self._origin: float | None = None  # the timestamp of time 0
        try:
            self.recording = self._identify_file()
            self._container = _open(source, timeout)
        except (av.FFmpegError, OSError) as error:  # its own text has the whole URL
            raise InputError(f"{source.name} {_why_unopened(error, source, timeout)}.") from None
        try:
            self._stream = self._video_stream()
            self._stream.codec_context.thread_count = 1
            self._software = SoftwareDecoder(self._stream)
            choice = Choice(self._software, Decoder("software", "It was asked for."), self._container.demux())
            if hardware:
                choice = choose_decoder(self._stream, self._software, choice.packets, source.name, timeout)
        except BaseException:
            self._container.close()
            raise
        self._choice = choice
        self.decoder = choice.description
        stretch = float(self._stream.sample_aspect_ratio or 1)  # many recorders store frames at half their width
        self._stretch = stretch if 0.05 < abs(math.log(stretch)) < 1.5 else 1
        self.seconds = self._container.duration / av.time_base if self._container.duration else None
        if source.kind == "url" and self.seconds:
            # A recorder's files are often of one length, and differ only in their URLs' queries.
            identity = address_digest(source.address), self.seconds, self._container.size
            self.recording = hashlib.sha256(ascii(identity).encode()).hexdigest()[:FINGERPRINT_DIGITS]

    def frames(self) -> Iterator[Frame]:
        """A damaged recording gives all that can be read, and then raises."""
        interval = 1 / float(self._stream.guessed_rate or self._stream.average_rate or 25)
        t = -interval
        reached = 0.0  # by any stream, the sound included
        damaged_at: float | None = None
        any_decoded = False
        progress = _Progress()
        key_frames = _KeyFrames(self._stream)
        try:
            for packet in self._choice.packets:
                reached = max(reached, _end_of(packet))
                if packet.stream is not self._stream:
                    continue
                if any_decoded and not self.recording and progress.has_stalled(self._timeout):
                    raise DecoderError("Packets arrive, but give no frames.")
                progress.packets += 1
                key_frames.note(packet)
                try:
                    frames: Iterable[DecodedFrame] = self._choice.decoder.decode(packet)
                except av.FFmpegError:
                    damaged_at = damaged_at or max(t, 1e-6)
                    continue
                if any_decoded and packet.is_corrupt:
                    damaged_at = damaged_at or max(t, 1e-6)
                for frame in frames:
                    if any_decoded and frame.corrupt:
                        damaged_at = damaged_at or max(t, 1e-6)
                    origin = self._origin
                    t = self._time(frame.timestamp, t, interval)
                    if any_decoded and origin != self._origin and damaged_at and t - damaged_at < _JUMP_SECONDS:
                        damaged_at = None  # a seam between two recordings, which FFmpeg takes for lost packets
                    any_decoded = True
                    yield Frame(max(t, 0), partial(self._pixels, frame.image, t), key_frames.includes(frame))
                    progress = _Progress()
        except av.FFmpegError as error:
            stalled = isinstance(error, av.ExitError | av.error.TimeoutError)
            fault = "stalled" if stalled else f"broke off ({error.strerror})"
            raise InputError(f"{self._source.name} {fault} at {max(t, 0):.1f} s.") from None
        except DecoderError as error:
            raise self._decoder_failure(error, t) from None
        if self.recording:
            self._check_whole(max(reached, t + interval), interval, damaged_at, any_decoded)

    def seek(self, t: float) -> None:
        """To a key frame at or before that time."""
        next(self.frames())  # which finds the origin
        self._container.seek(round(((self._origin or 0) + t) * av.time_base))

    def close(self) -> None:
        self._choice.decoder.close()
        self._container.close()

    def _identify_file(self) -> str | None:
        if self._source.kind != "file" or Path(self._source.address).is_fifo():
            return None
        return fingerprint(self._source.address)

    def _video_stream(self) -> av.VideoStream:
        name = self._source.name
        kind = self._container.format.name
        streams = self._container.streams.video
        stream = next((one for one in streams if not one.disposition & one.disposition.attached_pic), None)
        if stream is None or kind == "tty" or stream.codec_context is None:
            raise InputError(f"{name} holds no video that can be decoded.")
        if self.recording and (kind == "image2" or (kind.endswith("_pipe") and kind != "jpeg_pipe")):
            raise InputError(f"{name} is a picture; expected a video. For pictures, use estimate.")
        width = stream.codec_context.width
        height = stream.codec_context.height
        if width * height > MAX_PIXELS:
            raise InputError(f"{name} is {width}x{height} pixels; expected at most 8K.")
        return stream

    def _time(self, timestamp: float | None, previous: float, interval: float) -> float:
        """Seconds from the first frame."""
        if timestamp is None:
            return previous + interval
        if self._origin is None or timestamp - self._origin < previous - _JUMP_SECONDS:
            self._origin = timestamp - (previous + interval)
        return max(timestamp - self._origin, previous + 1e-6)

    def _check_whole(self, reached: float, interval: float, damaged_at: float | None, any_decoded: bool) -> None:
        name = self._source.name
        kind = self._container.format.name
        # FFmpeg shortens a cut AVI's duration to fit, but its header still has the number of frames.
        stated = float(self._stream.frames * (self._stream.time_base or 0)) if kind == "avi" else self.seconds or 0
        if kind in _WITHOUT_LENGTH:
            stated = 0
        if not any_decoded:
            raise InputError(f"{name} has no frame that can be decoded.")
        if reached < stated - max(_SHORTFALL_SECONDS, 2 * interval) or self._lacks_its_end(kind):
            raise InputError(f"{name} is cut short at {reached:.1f} s. The visits until then were reported.")
        if damaged_at:
            raise InputError(
                f"{name} is damaged or cut short at {damaged_at:.1f} s. All that could be read was watched."
            )

    def _lacks_its_end(self, kind: str) -> bool:
        """For formats that state no length."""
        if self._source.kind != "file" or kind not in ("gif", "mpegts"):
            return False
        with Path(self._source.address).open("rb") as file:
            size = file.seek(-2, 2) + 2
            if kind == "gif":
                return file.read() != b"\0;"
            return all(size % packet_bytes for packet_bytes in _TS_PACKET_BYTES)

    def _decoder_failure(self, error: DecoderError, t: float) -> InputError:
        advice = "" if self.decoder.name == "software" else " If that happens again, set EDGEAGE_DECODER=software."
        return InputError(f"{self._source.name} broke off in the decoder at {max(t, 0):.1f} s. {error}{advice}")

    def _pixels(self, image: Callable[[], av.VideoFrame], t: float) -> Pixels:
        try:
            frame = image()
        except DecoderError as error:
            raise self._decoder_failure(error, t) from None
        width = round(frame.width * self._stretch)
        pixels = self._reformatter.reformat(frame, width, format="bgr24", threads=1).to_ndarray()
        quarter_turns = round((self._software.rotation or 0) / 90) % 4
        return np.rot90(pixels, quarter_turns) if quarter_turns else pixels  # type: ignore[return-value]


class Header(NamedTuple):
    metadata: dict[str, str]
    seconds: float
    written: float  # the file's modification time


def read_header(source: Source) -> Header:
    """An empty one for what cannot be opened, whose error comes when it is watched. A pipe is not read."""
    with suppress(av.FFmpegError, OSError, ValueError):
        status = Path(source.address).stat()
        if stat.S_ISREG(status.st_mode):
            with _open(source, timeout=0) as container:
                return Header(dict(container.metadata), (container.duration or 0) / av.time_base, status.st_mtime)
    return Header({}, 0, 0)


class FirstPacket(NamedTuple):
    """A file's first video packet, which stays as it is while the file grows."""

    digest: str
    position: int
    file_bytes: int


def read_first_packet(path: str) -> FirstPacket | None:
    with suppress(av.FFmpegError, OSError, ValueError), _open(Source("file", path, path), timeout=0) as container:
        for packet in container.demux(container.streams.video[:1]):
            digest = hashlib.sha256(bytes(packet)).hexdigest()[:FINGERPRINT_DIGITS]
            return FirstPacket(digest, packet.pos or 0, Path(path).stat().st_size)
    return None


class _KeyFrames:
    """Known by their packets' timestamps, because a hardware decoder does not say."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self._timestamps: deque[float] = deque(maxlen=_MAX_FRUITLESS_PACKETS)

    def note(self, packet: Packet) -> None:
        timestamp = timestamp_of(packet, self._stream) if packet.is_keyframe else None
        if timestamp is not None:
            self._timestamps.append(timestamp)

    def includes(self, frame: DecodedFrame) -> bool:
        return frame.timestamp is None or any(abs(frame.timestamp - key) < 1e-3 for key in self._timestamps)


class _Progress:
    """What has happened since the decoder's last frame."""

    def __init__(self) -> None:
        self.packets = 0
        self._since = time.monotonic()

    def has_stalled(self, timeout: float) -> bool:
        return self.packets > _MAX_FRUITLESS_PACKETS and time.monotonic() - self._since > timeout


def _open(source: Source, timeout: float) -> InputContainer:
    def open_with(address: str, options: dict[str, str], container_format: str | None = None) -> InputContainer:
        container: InputContainer = av.open(
            address,
            format=container_format,
            container_options=options,
            options={"max_pixels": str(MAX_PIXELS)},
            timeout=None if source.kind == "file" else timeout,
            **_LENIENT_METADATA,
        )
        return container

    if source.kind == "file":
        # The whitelist keeps a playlist from reaching the network.
        return open_with(f"file:{Path(source.address).absolute()}", {"protocol_whitelist": "file", **_PLAIN_TIMES})
    if source.kind == "url":
        transport = {"rtsp_transport": "tcp"} if source.address.startswith("rtsp") else {}
        return open_with(source.address, {**transport, "analyzeduration": "1000000", **_PLAIN_TIMES})
    # A camera stays in whatever mode it was left in, unless it is asked for one. It takes the nearest that it has.
    mode = source.mode
    options = {"video_size": f"{mode.width}x{mode.height}", "framerate": str(mode.fps)}
    if mode.format:
        return open_with(source.address, {**options, "input_format": mode.format}, "v4l2")
    with suppress(av.ArgumentError):  # it has no MJPEG, without which USB 2 carries only a few large frames a second
        return open_with(source.address, {**options, "input_format": "mjpeg"}, "v4l2")
    return open_with(source.address, options, "v4l2")


def _end_of(packet: Packet) -> float:
    if packet.pts is None:
        return 0
    return float((packet.pts + (packet.duration or 0)) * packet.time_base)


def _why_unopened(error: av.FFmpegError | OSError, source: Source, timeout: float) -> str:
    if isinstance(error, av.ExitError):
        return f"did not answer within {timeout:g} s"
    if source.kind == "file" and not isinstance(error, OSError):
        if not Path(source.address).stat().st_size:
            return "is empty (0 bytes)"
        return "is not a video, or is cut short before its index"
    if source.mode.format and isinstance(error, av.ArgumentError):
        return f"has no format {source.mode.format}; `v4l2-ctl --list-formats-ext` lists those that it has"
    return f"cannot be opened: {error.strerror}"
