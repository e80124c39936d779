"""Picks a stream's decoder: the hardware's, once it has given the same picture as FFmpeg for the first frames."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import NamedTuple

import av
import numpy as np

from edgeage.backends.gpu.probe import is_jetson
from edgeage.errors import DeviceError, InputError
from edgeage.media.decoders.base import DecodedFrame, Packet, PacketDecoder
from edgeage.media.decoders.ffmpeg import NvdecDecoder, SoftwareDecoder
from edgeage.media.decoders.jetson import JetsonDecoder
from edgeage.media.frame import Decoder, DecoderError

log = logging.getLogger("edgeage")
_SETTING = "EDGEAGE_DECODER"
_TRIAL_FRAMES = 8
_MAX_TRIAL_PACKETS = 1000  # of all streams, while waiting for a key frame
_MAX_DIFFERENCE = 4  # mean grey levels: room for rounding, and none for wrong colours


class Choice(NamedTuple):
    decoder: PacketDecoder
    description: Decoder
    packets: Iterator[Packet]  # all of them, those of the trial included


def machine_decoder() -> Decoder:
    """The decoder that this machine tries first."""
    try:
        hardware = _hardware()
        return Decoder(hardware.name, hardware.check_machine())
    except DeviceError as error:
        return Decoder("software", str(error))


def choose_decoder(
    stream: av.VideoStream, software: SoftwareDecoder, packets: Iterator[Packet], name: str, timeout: float
) -> Choice:
    """The hardware decoder if it passes a trial on `packets`, or else `software` with the reason."""
    try:
        hardware = _hardware()
        reason = hardware.check_machine()
        hardware.check_stream(stream)
    except DeviceError as error:
        return Choice(software, Decoder("software", str(error)), packets)

    read: list[Packet] = []
    try:
        trial = _read_trial(stream, packets, read, 2 * timeout)
        expected = _first_frame(software, trial)
        variant = _closest(hardware.variants(stream, timeout), trial, expected)
        return Choice(variant(), Decoder(hardware.name, reason), chain(read, packets))
    except (DecoderError, av.FFmpegError) as error:
        cause = f"{error.strerror}." if isinstance(error, av.FFmpegError) else error  # its own text has the URL
        reason = f"{hardware.name} failed on this stream's first frames: {cause}"
    log.warning("%s is decoded on the CPU. %s", name, reason)
    software.restart()
    return Choice(software, Decoder("software", reason), chain(read, packets))


def _hardware() -> type[JetsonDecoder] | type[NvdecDecoder]:
    setting = os.environ.get(_SETTING) or "auto"
    if setting not in ("auto", "software"):
        raise InputError(f"{_SETTING} is {setting!r}; expected auto or software.")
    if setting == "software":
        raise DecoderError(f"{_SETTING} is software.")
    return JetsonDecoder if is_jetson() else NvdecDecoder


def _read_trial(stream: av.VideoStream, packets: Iterator[Packet], read: list[Packet], seconds: float) -> list[Packet]:
    """The stream's first few packets from a key frame on, and an end. `read` gets every packet that is taken."""
    trial: list[Packet] = []
    deadline = time.monotonic() + seconds
    for packet in packets:
        read.append(packet)
        if packet.stream is stream and packet.size and (trial or packet.is_keyframe):
            trial.append(packet)
        shown = sum(not taken.is_discard for taken in trial)
        if shown == _TRIAL_FRAMES or len(read) == _MAX_TRIAL_PACKETS or time.monotonic() > deadline:
            break
    if not trial:
        raise DecoderError("No key frame came.")
    end = av.Packet()
    end.stream = stream
    return [*trial, end]


def _first_frame(decoder: PacketDecoder, trial: list[Packet]) -> DecodedFrame:
    for packet in trial:
        for frame in decoder.decode(packet):
            return frame
    raise DecoderError("No frame came.")


def _closest(
    variants: Sequence[Callable[[], PacketDecoder]], trial: list[Packet], expected: DecodedFrame
) -> Callable[[], PacketDecoder]:
    """The way of opening the hardware whose picture is nearest to FFmpeg's."""
    wanted = expected.image().to_ndarray(format="bgr24")
    sparse = np.s_[::4, ::4]
    differences = []
    for variant in variants:
        with closing(variant()) as decoder:
            pixels = _first_frame(decoder, trial).image().to_ndarray(format="bgr24")
        if pixels.shape != wanted.shape:
            raise DecoderError(f"Its picture has the shape {pixels.shape}; expected {wanted.shape}.")
        differences.append(np.abs(pixels[sparse].astype(np.int16) - wanted[sparse]).mean())
        if differences[-1] == 0:
            break
    if min(differences) > _MAX_DIFFERENCE:
        raise DecoderError("Its picture differs from FFmpeg's.")
    return variants[int(np.argmin(differences))]
