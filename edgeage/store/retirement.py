"""Cameras that were removed. A live camera is otherwise expected for ever, and lowers every later watched share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from edgeage.store.coverage import CameraSpan
from edgeage.store.rows import SpanRow


def is_retirement(span: SpanRow) -> bool:
    """An empty span that is not live, and that no watch wrote. As a span, it reaches a fleet's centre too."""
    return span.start == span.end and not span.live and span.watch is None and span.recording is None


def until_retired(spans: Iterable[CameraSpan], retirements: Iterable[SpanRow]) -> Iterator[CameraSpan]:
    """These spans, with each camera expected only until it was next retired. Both come in order of their start."""
    times = defaultdict(list)
    for retirement in retirements:
        times[retirement.camera].append(retirement.start)
    for span in spans:
        retired_at = next((time for time in times.get(span.camera, ()) if time >= span.start), None)
        if span.live and retired_at is not None:
            yield span._replace(live=False)
            yield span._replace(live=False, end=max(retired_at, span.end), is_blind=True)  # expected, but not watched
        else:
            yield span
