"""FFmpeg's decoders: on the CPU, and on a desktop GPU's NVDEC."""

from collections.abc import Callable
from functools import partial

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from edgeage.backends.gpu.probe import driver_version
from edgeage.media.decoders.base import DecodedFrame, Packet, timestamp_of
from edgeage.media.frame import DecoderError


class SoftwareDecoder:
    """Decodes on the CPU, with the container's own codec."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self.rotation: int | None = None  # degrees; PyAV tells it only with a frame that it decoded itself

    def decode(self, packet: Packet) -> list[DecodedFrame]:
        frames = self._stream.decode(packet)
        if frames and self.rotation is None:
            self.rotation = frames[0].rotation
        return [
            DecodedFrame(timestamp_of(frame, self._stream), partial(_as_it_is, frame), frame.is_corrupt)
            for frame in frames
        ]

    def restart(self) -> None:
        self._stream.codec_context.flush_buffers()

    def close(self) -> None:
        """The container owns the codec."""


class NvdecDecoder:
    """Frames stay on the GPU until their image is asked for."""

    name = "nvdec"

    @staticmethod
    def check_machine() -> str:
        driver_version()
        if "cuda" not in hwdevices_available():
            raise DecoderError("This build of PyAV has no NVDEC.")
        return "This machine has an NVIDIA GPU, and PyAV has NVDEC."

    @staticmethod
    def check_stream(stream: av.VideoStream) -> None:
        codec = stream.codec_context.codec
        if not any(config.device_type.name == "cuda" for config in codec.hardware_configs):
            raise DecoderError(f"NVDEC does not take {codec.canonical_name} in this build of PyAV.")

    @classmethod
    def variants(cls, stream: av.VideoStream, timeout: float) -> list[Callable[[], "NvdecDecoder"]]:
        return [partial(cls, stream)]

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        # FFmpeg refuses the primary context once TensorRT or torch has opened it, so it makes its own.
        device = HWAccel("cuda", allow_software_fallback=False, options={"primary_ctx": "0"}, is_hw_owned=True)
        context = av.CodecContext.create(stream.codec_context.name, "r", hwaccel=device)
        assert isinstance(context, av.VideoCodecContext)
        context.extradata = stream.codec_context.extradata
        context.thread_count = 1
        self._context = context

    def decode(self, packet: Packet) -> list[DecodedFrame]:
        return [
            DecodedFrame(timestamp_of(frame, self._stream), partial(_downloaded, frame), frame.is_corrupt)
            for frame in self._context.decode(packet)
        ]

    def close(self) -> None:
        self._context.flush_buffers()  # lets its frames go; the decoder itself goes with the last reference


def _as_it_is(frame: av.VideoFrame) -> av.VideoFrame:
    return frame


def _downloaded(frame: av.VideoFrame) -> av.VideoFrame:
    # The copy from the GPU forgets whether the frame uses the full range of values.
    try:
        return frame.reformat(format="bgr24", src_color_range=frame.color_range, threads=1)
    except av.FFmpegError as error:
        raise DecoderError(f"A frame cannot be copied from the GPU: {error.strerror}.") from None
