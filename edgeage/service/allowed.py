"""Which sources may be added from the page: never a pipeline, and no file outside the folders of the configuration."""

import os
import re
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

from edgeage.errors import InputError
from edgeage.media.folders import files_under
from edgeage.media.sources import VIDEO_SUFFIXES, check_address, parse_source

_CAMERA = re.compile(r"([0-9]{1,4}|csi://[0-9]|/dev/video[0-9]+|/dev/v4l/by-(id|path)/\w[\w.:+-]*)(\?[\w=&]*)?")
_STREAM = re.compile(r"(rtsps?|rtmps?|https?)://.+", re.IGNORECASE)
_MAX_SUGGESTIONS = 200


def allowed_source(text: str, folders: Sequence[Path]) -> str:
    """The source as `watch` takes it. An error does not repeat it, as it may hold a password."""
    text = text.strip()
    is_missing = False
    if text.isprintable():
        if _CAMERA.fullmatch(text) and parse_source(text).is_always_live:
            return text
        if _STREAM.fullmatch(text) and parse_source(text).kind == "url":
            check_address(text)
            return text
        for folder in folders:
            path = folder / text
            # By its real path, so that neither ".." nor a link leads out.
            is_inside = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
            if is_inside and path.suffix.lower() in VIDEO_SUFFIXES:
                if os.path.isfile(path):  # noqa: PTH113 - see is_folder
                    return str(path)
                is_missing = ":" not in text  # or else it is an address
    if is_missing:
        raise InputError(f"There is no such file in {_either(folders)}. Check its name, and that its disk is there.")
    if folders:
        files = f"or a video file in {_either(folders)}."
    else:
        files = "or a video file, once its folder is in the configuration's setup.folders."
    raise InputError(
        "That source cannot be added here; expected a camera (0, /dev/video2, csi://0), a stream (rtsp://, rtmp://, "
        f"http://), {files} Pipelines belong in the configuration file."
    )


def _either(folders: Sequence[Path]) -> str:
    return " or ".join(map(str, folders))


def suggested_sources(folders: Sequence[Path]) -> list[str]:
    """This computer's cameras, and the first of the files that may be added."""
    found = chain.from_iterable(files_under(folder, VIDEO_SUFFIXES, "videos") for folder in folders)
    files = islice((entry.path for entry in found if not entry.error), _MAX_SUGGESTIONS)
    return list(map(str, [*sorted(Path("/dev").glob("video*")), *files]))
