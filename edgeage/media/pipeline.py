"""A source that is a GStreamer pipeline: a user's own, or a Jetson's CSI camera."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial

import av
import numpy as np

from edgeage.arrays import Pixels
from edgeage.backends.gpu.probe import is_jetson
from edgeage.errors import InputError
from edgeage.media.frame import Decoder, DecoderError, Frame
from edgeage.media.gstreamer import IMAGE_CAPS, AppPipeline, HeldSamples, sample_image
from edgeage.media.sources import Source, fingerprint, redacted

_NO_TIME = 2**64 - 1
_DEFAULT_INTERVAL = 1 / 25  # as FFmpeg assumes for frames without times


class Pipeline:
    decoder = Decoder("pipeline", "The source is a GStreamer pipeline, which brings its own.")
    seconds: float | None = None

    def __init__(self, source: Source, timeout: float) -> None:
        if source.name.startswith("csi://") and not is_jetson():
            raise InputError(f"{source.name} needs a Jetson's GStreamer plugins. For a USB camera, give its number.")
        self._name = source.name
        self._harmless_words = {word for word in redacted(source.address).split() if word.isalnum()}
        self._timeout = timeout
        self._held = HeldSamples(sample_image)
        try:
            self._pipeline = AppPipeline(source.address, IMAGE_CAPS)
            try:
                self._sample = self._pipeline.pull(timeout)  # only a frame shows that the source is there
            except DecoderError:
                self.close()
                raise
        except DecoderError as error:
            raise InputError(
                f"{source.name} cannot be opened. {self._without_secrets(error)} "
                "Expected a pipeline that ends in a BGR or BGRx appsink."
            ) from None
        file = re.search(r'\bfilesrc\s+location\s*=\s*(?:"(?P<quoted>[^"]+)"|(?P<bare>\S+))', source.address)
        self.recording: str | None = fingerprint(file["quoted"] or file["bare"]) if file else None

    def frames(self) -> Iterator[Frame]:
        origin: float | None = None
        t = -_DEFAULT_INTERVAL
        try:
            while self._sample:
                timestamp = self._timestamp()
                if timestamp is None:
                    t += _DEFAULT_INTERVAL
                else:
                    origin = timestamp if origin is None else origin
                    t = timestamp - origin
                yield Frame(t, partial(_pixels, self._held.hold(self._sample)))
                self._sample = self._pipeline.pull(self._timeout)
        except DecoderError as error:
            raise InputError(
                f"{self._name} stalled or broke off at {t:.1f} s. {self._without_secrets(error)}"
            ) from None

    def close(self) -> None:
        self._held.release_all()
        self._sample = None
        self._pipeline.close()

    def _timestamp(self) -> float | None:
        """A recording's own time, or else the time of arrival."""
        if not self.recording:
            return time.monotonic()
        nanoseconds: int = self._sample.get_buffer().pts
        return None if nanoseconds == _NO_TIME else nanoseconds / 1e9

    def _without_secrets(self, error: DecoderError) -> str:
        """GStreamer quotes what it cannot parse. Anything but an element's name may be part of a secret."""
        return re.sub(
            r'"([^"]*)"', lambda quoted: quoted[0] if quoted[1] in self._harmless_words else '"***"', str(error)
        )


def _pixels(image: Callable[[], av.VideoFrame]) -> Pixels:
    return np.asarray(image().reformat(format="bgr24", threads=1).to_ndarray(), np.uint8)
