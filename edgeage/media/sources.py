"""What kind of video source a caller means, and a name for it that holds no secret."""

import hashlib
import os
import re
import stat
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from edgeage.errors import InputError
from edgeage.media.camera_mode import CameraMode, parse_mode

SourceLike: TypeAlias = "str | int | os.PathLike[str]"
VIDEO_SUFFIXES = (
    *".mp4 .m4v .mov .mkv .webm .avi .gif .ts .mts .m2ts .mpg .mpeg .flv .wmv .asf .3gp .mjpeg".split(),
    *".dav .ps .h264 .264 .h265 .265 .hevc".split(),  # as recorders write them
)
_CAMERA = re.compile(r"(?P<device>[0-9]{1,4}|csi://[0-9]|/dev/(?:video|v4l/)[^?]*)(?:\?(?P<query>.*))?")
_URL = r"[a-zA-Z][\w+.-]+://"
_LOGIN = re.compile(rf"({_URL})(?:.*:.*@|[^/]*@)", re.DOTALL)  # a password may itself hold @, / or a space
_SECRET = re.compile(
    r"""((?:pas|pw|token|key|secret|auth|sig|cred)[a-z-]*\s*=\s*)("[^"]*"|'[^']*'|[^&\s]*?(?=_[a-z]+=|[&\s]|$))""", re.I
)
_QUERY = re.compile(r"([?&][^=&\s]*=)[^&\s]*")
_MARK_DIGITS = 6
FINGERPRINT_DIGITS = 32
_SAMPLES = 256
_SAMPLE_BYTES = 1 << 16


class Source(NamedTuple):
    kind: Literal["file", "url", "camera", "pipeline"]
    address: str
    name: str  # for messages: a file's path as it was given, and otherwise with nothing that could be secret
    mode: CameraMode = CameraMode()  # for a camera

    @property
    def is_always_live(self) -> bool:
        """Other sources have to be opened to tell."""
        return self.kind == "camera" or self.name.startswith("csi://")

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


def redacted(text: str) -> str:
    return _QUERY.sub(r"\1***", _SECRET.sub(r"\1***", _LOGIN.sub(r"\1", text)))


@cache
def address_digest(address: str) -> str:
    """Tells addresses apart, whatever the login. It is slow to compute, so that it is no way to guess a token."""
    without_login = _LOGIN.sub(r"\1", address)
    return hashlib.scrypt(os.fsencode(without_login), salt=b"edgeage", n=1 << 12, r=8, p=1, dklen=16).hex()


def _url_name(url: str) -> str:
    """Cameras put tokens anywhere in a path or query, so a mark stands for both."""
    host = re.match(rf"{_URL}[^/?#&\s]*", _LOGIN.sub(r"\1", url))
    assert host
    return f"{host[0]}/#{address_digest(url)[:_MARK_DIGITS]}"


def parse_source(source: SourceLike) -> Source:
    if isinstance(source, Integral) and not isinstance(source, bool) and int(source) >= 0:
        return Source("camera", f"/dev/video{source}", f"camera {source}")
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The source is a {type(source).__name__}; expected a file, a folder, a camera's number, a URL or a "
            "GStreamer pipeline. Give your own frames to Estimator.tracker()."
        )
    text = os.fsdecode(source)
    if os.path.exists(text):  # noqa: PTH110 - Path.exists raises on a name that is too long
        return Source("camera" if stat.S_ISCHR(Path(text).stat().st_mode) else "file", text, text)
    if camera := _CAMERA.fullmatch(text):
        return _camera(camera["device"], camera["query"] or "")
    if " ! " in text:
        return Source("pipeline", text, f"pipeline #{address_digest(text)[:_MARK_DIGITS]}")
    # As a Path, a URL has lost one of its slashes.
    text = re.sub(r"^(rtsps?|rtmps?|https?):/+", lambda found: f"{found[1].lower()}://", text.strip(), flags=re.I)
    if re.match(_URL, text):
        if re.search(":[^/].*@", text):  # it may hold a password
            check_address(text)
        return Source("url", text, _url_name(text))
    return Source("file", text, redacted(re.sub(r"^.*:.*@", "", text)))


def check_address(url: str) -> None:
    """A /, ? or # ends the host's part even within a password, so a piece of that would be looked up as the host."""
    try:
        parts = urlsplit(url)
        is_cut = parts.password is not None and "@" in parts.path + parts.query
        is_valid = bool(parts.hostname) and parts.port != 0 and not is_cut and "@" not in parts.fragment
    except ValueError:  # the port is no number, or a bracket is not closed
        is_valid = False
    if not is_valid:
        raise InputError(
            "That address cannot be read; expected one such as rtsp://user:password@192.0.2.10:554/stream. "
            "In a password, write # as %23, / as %2F and ? as %3F. After the host, write @ as %40."
        )


def _camera(device: str, query: str) -> Source:
    """Its mode is no part of its name, so that a change of mode keeps its visits together."""
    if device.isdigit():
        name = f"camera {int(device)}"
        return Source("camera", f"/dev/video{int(device)}", name, parse_mode(query, name))
    mode = parse_mode(query, device)
    if not device.startswith("csi://"):
        return Source("camera", device, device, mode)
    if mode.format:
        raise InputError(f"{device} has the setting 'format'; expected only size or fps for a CSI camera.")
    pipeline = (
        f"nvarguscamerasrc sensor-id={device.removeprefix('csi://')} ! "
        f"video/x-raw(memory:NVMM),width={mode.width},height={mode.height},framerate={mode.fps}/1 ! "
        "nvvidconv ! video/x-raw,format=BGRx ! appsink drop=true"
    )
    return Source("pipeline", pipeline, device)


def fingerprint(path: str, start: int = 0, end: int | None = None) -> str:
    """Of these bytes, and so the same for every copy of a file. Many are sampled, so that watching starts at once."""
    with Path(path).open("rb") as file:
        end = file.seek(0, os.SEEK_END) if end is None else end
        digest = hashlib.sha256(str(end).encode())
        for position in range(start, end, max(end // _SAMPLES, _SAMPLE_BYTES)):
            file.seek(position)
            digest.update(file.read(min(_SAMPLE_BYTES, end - position)))
    return digest.hexdigest()[:FINGERPRINT_DIGITS]
