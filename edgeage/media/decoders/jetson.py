"""A Jetson's hardware decoder, which only GStreamer reaches.

There are two pipelines. Every packet goes through the first, which decodes. Only the frames that somebody asks for go
through the second, which copies them out of the decoder's memory. They stay in YUV, so that one converter makes BGR
for every decoder: another's rounding is enough to move the age of a small face by years.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import av

from edgeage.media.decoders.base import DecodedFrame, Packet, timestamp_of
from edgeage.media.frame import DecoderError
from edgeage.media.gstreamer import MAX_HELD_SAMPLES, AppPipeline, HeldSamples, load_gstreamer, sample_image


class _Codec(NamedTuple):
    caps: str
    parser: str = "identity"
    mp4_format: str = ""  # the stream format whose headers MP4 and Matroska keep outside the packets
    properties: str = ""


class _Colors(NamedTuple):
    """What a picture's YUV values mean, in FFmpeg's terms."""

    pixel_format: str
    colorspace: int
    color_range: int


_BT601 = _Colors("yuv420p", colorspace=5, color_range=1)
_CODECS = {
    "h264": _Codec("video/x-h264,alignment=au", "h264parse", "avc"),
    "hevc": _Codec("video/x-h265,alignment=au", "h265parse", "hev1"),
    "vp9": _Codec("video/x-vp9"),
    "av1": _Codec("video/x-av1,stream-format=obu-stream,alignment=tu"),
    "mjpeg": _Codec("image/jpeg", "jpegparse", properties="mjpeg=true"),
}
_PACKAGES = {
    "nvv4l2decoder": "nvidia-l4t-gstreamer",
    "nvvidconv": "nvidia-l4t-gstreamer",
    "appsrc": "gstreamer1.0-plugins-base",
    "h264parse": "gstreamer1.0-plugins-bad",
}
_EXTRA_SURFACES = MAX_HELD_SAMPLES + 4  # for the frames that wait in the sink, and the one being converted
_MAX_QUEUED_PACKETS = 4
_POLL_SECONDS = 0.002
_MAX_LOST_FRAMES = 8  # in a row; fewer are normal where recordings were joined
_WITHOUT_DISPLAY_TIMES = ("avi", "asf", "mpeg", "h264", "hevc", "dhav")  # FFmpeg's names of containers


class JetsonDecoder:
    """Frames stay in the decoder's memory until their image is asked for."""

    name = "nvv4l2decoder"

    @staticmethod
    def check_machine() -> str:
        gst = load_gstreamer()
        for element, package in _PACKAGES.items():
            if gst.ElementFactory.find(element) is None:
                raise DecoderError(f"GStreamer has no {element}. Run `sudo apt install {package}`.")
        return "This is a Jetson, and GStreamer has its hardware decoder."

    @staticmethod
    def check_stream(stream: av.VideoStream) -> None:
        codec = stream.codec_context.codec.canonical_name
        if codec not in _CODECS:
            raise DecoderError(f"nvv4l2decoder is used for {', '.join(_CODECS)}, and this is {codec}.")
        if stream.codec_context.has_b_frames and stream.container.format.name in _WITHOUT_DISPLAY_TIMES:
            raise DecoderError("This stream has B-frames and no display times, which nvv4l2decoder needs.")

    @classmethod
    def variants(cls, stream: av.VideoStream, timeout: float) -> list[Callable[[], "JetsonDecoder"]]:
        """nvvidconv may turn a stream's colours into BT.601's, and does not say so. The trial finds out."""
        context = stream.codec_context
        pixel_format = "yuvj420p" if (context.pix_fmt or "").startswith("yuvj") else "yuv420p"
        own = _Colors(pixel_format, context.colorspace, context.color_range)
        return [partial(cls, stream, timeout, colors) for colors in dict.fromkeys([_BT601, own])]

    def __init__(self, stream: av.VideoStream, timeout: float, colors: _Colors) -> None:
        self._timeout = timeout
        self._timeline = _Timeline(stream)
        self._started = False
        codec = _CODECS[stream.codec_context.codec.canonical_name]
        caps, self._headers = _caps_and_headers(codec, stream)
        with ExitStack() as stack:
            self._decoding = AppPipeline(
                f'appsrc format=time max-bytes=0 caps="{caps}" ! {codec.parser} ! '
                f"nvv4l2decoder num-extra-surfaces={_EXTRA_SURFACES} {codec.properties} ! appsink"
            )
            stack.callback(self._decoding.close)
            converter = _Converter(colors, timeout)
            stack.callback(converter.close)
            self._held = HeldSamples(converter.convert)
            stack.callback(self._held.release_all)
            self._resources = stack.pop_all()

    def decode(self, packet: Packet) -> Iterator[DecodedFrame]:
        if not packet.size:
            yield from self._drain()
            return
        self._started = self._started or packet.is_keyframe
        if not self._started:
            return
        self._decoding.push_bytes(self._headers + bytes(packet), self._timeline.add(packet))
        self._headers = b""
        # A file is read faster than it is decoded, so a queue that grows has to be waited for.
        deadline = time.monotonic() + self._timeout
        while True:
            behind = self._decoding.queued() > _MAX_QUEUED_PACKETS
            if sample := self._decoding.poll(_POLL_SECONDS if behind else 0):
                yield from self._frames_of(sample)
                deadline = time.monotonic() + self._timeout
            elif not behind:
                return
            elif time.monotonic() > deadline:
                raise DecoderError(f"No frame came for {self._timeout:g} s.")

    def close(self) -> None:
        self._resources.close()

    def _drain(self) -> Iterator[DecodedFrame]:
        if self._started:
            self._decoding.push_end()
            while sample := self._decoding.pull(self._timeout):
                yield from self._frames_of(sample)
        if self._timeline.awaited() > _MAX_LOST_FRAMES:
            raise DecoderError("The last frames never came.")

    def _frames_of(self, sample: Any) -> Iterator[DecodedFrame]:
        awaited = self._timeline.awaited()
        entry = self._timeline.take(sample.get_buffer().pts)
        lost = awaited - self._timeline.awaited() - 1
        if entry and entry.shown:
            yield DecodedFrame(entry.timestamp, self._held.hold(sample), corrupt=lost > _MAX_LOST_FRAMES)


class _Converter:
    """Copies a frame out of the decoder's memory."""

    def __init__(self, colors: _Colors, timeout: float) -> None:
        self._colors = colors
        self._timeout = timeout
        self._pipeline = AppPipeline("appsrc format=time ! nvvidconv ! video/x-raw,format=I420 ! appsink")
        self.close = self._pipeline.close
        self._failure: str | None = None

    def convert(self, sample: Any) -> av.VideoFrame:
        if self._failure:  # a late answer to that sample would be taken for this one's
            raise DecoderError(self._failure)
        try:
            self._pipeline.push_sample(sample)
            copied = self._pipeline.pull(self._timeout)
            if copied is None:
                raise DecoderError("The source was closed before this frame was converted.")
            image = sample_image(copied, self._colors.pixel_format)
        except DecoderError as error:
            self._failure = str(error)
            raise
        image.colorspace = self._colors.colorspace
        image.color_range = self._colors.color_range
        return image


def _caps_and_headers(codec: _Codec, stream: av.VideoStream) -> tuple[str, bytes]:
    """The stream's description for GStreamer, and the bytes that have to precede its first packet."""
    context = stream.codec_context
    caps = f"{codec.caps},width={context.width},height={context.height},framerate=0/1"
    headers = context.extradata or b""
    if not codec.mp4_format:
        return caps, b""
    if headers.startswith(b"\1"):
        return f"{caps},stream-format={codec.mp4_format},codec_data=(buffer){headers.hex()}", b""
    return f"{caps},stream-format=byte-stream", headers


class _Entry(NamedTuple):
    timestamp: float | None
    shown: bool  # an MP4 that was cut between key frames hides the frames before the cut


class _Timeline:
    """Finds each decoded frame's packet again, by a time that we give to both.

    The container's own times will not do. They may be missing, negative or go back, which GStreamer would "correct".
    """

    _GAP_MICROSECONDS = 60_000_000  # after a jump: more than any frame is moved by reordering
    _STEP_MICROSECONDS = 1000

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self._pending: dict[int, _Entry] = {}  # by microseconds, as fine as the decoder keeps a time
        self._latest = 0
        self._offset: int | None = None
        self._last_dts: int | None = None

    def add(self, packet: Packet) -> int:
        """The packet's time for GStreamer, in nanoseconds."""
        if packet.dts is not None:
            if self._last_dts is not None and packet.dts < self._last_dts:
                self._offset = None
            self._last_dts = packet.dts
        timestamp = timestamp_of(packet, self._stream)
        if timestamp is None:
            key = self._latest + self._STEP_MICROSECONDS
        else:
            microseconds = round(timestamp * 1e6)
            if self._offset is None:
                self._offset = self._latest + self._GAP_MICROSECONDS - microseconds
            key = max(microseconds + self._offset, 0)
        while key in self._pending:
            key += 1
        self._latest = max(self._latest, key)
        self._pending[key] = _Entry(timestamp, shown=not packet.is_discard)
        return key * 1000

    def awaited(self) -> int:
        """How many packets have not given their frame."""
        return len(self._pending)

    def take(self, nanoseconds: int) -> _Entry | None:
        """Frames come in display order, so earlier packets that gave none are forgotten."""
        if not self._pending:
            return None
        nearest = min(self._pending, key=lambda key: abs(key * 1000 - nanoseconds))
        entry = self._pending[nearest]
        self._pending = {key: later for key, later in self._pending.items() if key > nearest}
        return entry
