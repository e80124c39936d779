"""Where two watches of one camera meet, both may have seen a person, or each a part of their visit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from edgeage.results import Crossing, Visit
from edgeage.store.rows import VisitRow

TOLERANCE_SECONDS = 1.5  # between two watches' times for the same sighting
LONGEST_VISIT_SECONDS = 86_400  # a twin is looked for this far back


class Interval(NamedTuple):
    start: float
    end: float


def without(interval: Interval, holes: Iterable[tuple[float, float]]) -> list[Interval]:
    """What is left of it. An instant stays unless a hole holds it."""
    start, end = interval
    pieces = []
    for hole_start, hole_end in sorted(holes):
        if hole_start < hole_end and hole_start <= end and hole_end >= start:
            if hole_start > start:
                pieces.append(Interval(start, hole_start))
            if hole_end >= end:
                return pieces
            start = hole_end
    return [*pieces, Interval(start, end)]


def find_twin(start: float, end: float, started: float, others: Sequence[VisitRow]) -> VisitRow | None:
    """The other watch's visit of the same person: it overlaps, and starts alike as far as both watches saw.

    `start` and `end` are seconds into the stream, and `started` is `start` in Unix seconds.
    """
    ended = started + end - start
    distances = {}
    for other in others:
        both_watching = max(started - start, other.dated - other.start)
        apart = abs(max(started, both_watching) - max(other.dated, both_watching))
        if apart <= TOLERANCE_SECONDS and other.dated < ended and started < other.ended:
            distances[other] = apart + min(abs(ended - other.ended), TOLERANCE_SECONDS)
    return min(sorted(distances), key=distances.__getitem__, default=None)


def shifted(visit: Visit, seconds: float) -> Visit:
    """The same visit in a stream that began this much earlier."""
    crossings = tuple(Crossing(line, direction, t + seconds) for line, direction, t in visit.crossings)
    return replace(visit, start=visit.start + seconds, end=visit.end + seconds, crossings=crossings)


def joined(visit: Visit, other: Visit) -> Visit:
    """One visit from two overlapping parts of it, which count their seconds alike."""
    crossings = list(visit.crossings)
    for crossing in other.crossings:
        is_seen = any(
            (line, direction) == (crossing.line, crossing.direction) and abs(t - crossing.seconds) <= TOLERANCE_SECONDS
            for line, direction, t in visit.crossings
        )
        if not is_seen:
            crossings.append(crossing)
    start = min(visit.start, other.start)
    return replace(
        visit,
        start=start,
        end=max(visit.end, other.end),
        age=visit.age or other.age,
        started_at=visit.started_at and later(visit.started_at, start - visit.start),
        crossings=tuple(sorted(crossings, key=lambda crossing: crossing.seconds)),
        dwell={zone: max(visit.dwell.get(zone, 0), other.dwell.get(zone, 0)) for zone in visit.dwell | other.dwell},
    )


def later(moment: datetime, seconds: float) -> datetime:
    return (moment.astimezone(timezone.utc) + timedelta(seconds=seconds)).astimezone(moment.tzinfo)
