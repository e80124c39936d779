"""The settings with which a recording was watched, kept so that the next watch need not repeat them."""

import json
import sqlite3
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np

from edgeage.store.rows import recording_row
from edgeage.visits.config import StreamConfig
from edgeage.visits.stream import Part, Stream

_NOT_KEPT = "fps", "start_time"  # the first only spends time; the second differs from part to part
# These two are no settings, but the stream's seconds and time at the recording's first frame.
_OFFSET = "offset"
_BEGAN = "began"


def encode(config: StreamConfig, stream: Stream, part: Part) -> str:
    given = {name: value for name, value in config.keywords().items() if value is not None and name not in _NOT_KEPT}
    began = stream.clock(part.offset)
    if began and (config.start_time or config.tz):  # the user decided this time
        given["start_time"] = began
    return json.dumps({**given, _OFFSET: part.offset, _BEGAN: began}, default=_plain)


class Recalled(NamedTuple):
    keywords: dict[str, Any]  # of `StreamConfig`
    began: datetime | None = None  # its time in the last watch, also where that came from a file's name
    offset: float = 0  # the last watch's seconds at its first frame


def recall(connection: sqlite3.Connection, versions: Sequence[str]) -> Recalled:
    """From the first of a recording's versions that was watched."""
    rows = (recording_row(connection, recording) for recording in versions)
    stored: dict[str, Any] = next((json.loads(row.settings) for row in rows if row), {})
    for name in ("start_time", _BEGAN):
        stored[name] = datetime.fromisoformat(stored[name]) if stored.get(name) else None
    keywords = {name: stored[name] for name in StreamConfig.settings() if stored.get(name) is not None}
    return Recalled(keywords, stored[_BEGAN], stored.get(_OFFSET, 0))


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, tzinfo):
        return getattr(value, "key", None)  # only a named zone can be named again
    return dict(value) if hasattr(value, "keys") else np.asarray(value).tolist()
