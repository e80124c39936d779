"""Which sources may be added from the page: never a pipeline, and no file outside the folders of the configuration."""

import os
import re
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

from edgeage.errors import InputError
from edgeage.media.folders import files_under
from edgeage.media.sources import VIDEO_SUFFIXES, parse_source

_CAMERA = re.compile(r"([0-9]{1,4}|csi://[0-9]|/dev/video[0-9]+|/dev/v4l/by-(id|path)/\w[\w.:+-]*)(\?[\w=&]*)?")
_STREAM = re.compile(r"(rtsps?|rtmps?|https?)://.+", re.IGNORECASE)
_MAX_SUGGESTIONS = 200


def allowed_source(text: str, folders: Sequence[Path]) -> str:
    """The source as `watch` takes it. An error does not repeat it, as it may hold a password."""
    text = text.strip()
    if text.isprintable():
        if _CAMERA.fullmatch(text) and parse_source(text).is_always_live:
            return text
        if _STREAM.fullmatch(text) and parse_source(text).kind == "url":
            return text
        for folder in folders:
            path = folder / text
            # By its real path, so that neither ".." nor a link leads out.
            is_inside = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
            if is_inside and path.suffix.lower() in VIDEO_SUFFIXES and os.path.isfile(path):  # noqa: PTH113 - see is_folder
                return str(path)
    if folders:
        files = f"or a video file in {' or '.join(map(str, folders))}."
    else:
        files = "or a video file, once its folder is in the configuration's setup.folders."
    raise InputError(
        "That source cannot be added here; expected a camera (0, /dev/video2, csi://0), a stream (rtsp://, rtmp://, "
        f"http://), {files} Pipelines belong in the configuration file."
    )


def suggested_sources(folders: Sequence[Path]) -> list[str]:
    """This computer's cameras, and the first of the files that may be added."""
    found = chain.from_iterable(files_under(folder, VIDEO_SUFFIXES, "videos") for folder in folders)
    files = islice((entry.path for entry in found if not entry.error), _MAX_SUGGESTIONS)
    return list(map(str, [*sorted(Path("/dev").glob("video*")), *files]))
