"""How long people stayed in a zone, and how many were in it."""

from typing import NamedTuple

import numpy as np

from edgeage.arrays import Doubles
from edgeage.store.report import PlaceQuery

LONGEST_VISIT_SECONDS = 86_400  # a longer one's stay falls within its first day, so that a report need not look further


class Stays(NamedTuple):
    """Seconds in the zone, added up over people, for each period."""

    by_start: Doubles  # all of a stay counts in the period in which its visit began
    by_time: Doubles  # a visit keeps no record of when it was in the zone, so its stay is spread evenly over it


def sum_stays(query: PlaceQuery, zone: str, edges: Doubles) -> Stays:
    events = query.events
    chosen = (events.times >= edges[0] - LONGEST_VISIT_SECONDS) & (events.times < edges[-1])
    stays = Stays(np.zeros(len(edges) - 1), np.zeros(len(edges) - 1))
    for start, visit in zip(events.times[chosen].tolist(), query.visits(events.visits[chosen]), strict=True):
        dwell = visit.dwell.get(zone, 0.0)
        seconds = min(max(visit.end - visit.start, dwell, 1e-3), LONGEST_VISIT_SECONDS)
        first, last = (edges.searchsorted([start, start + seconds], "right") - 1).tolist()
        if first >= 0:
            stays.by_start[first] += dwell
        for row in range(max(first, 0), min(last + 1, len(edges) - 1)):
            overlap = min(start + seconds, edges[row + 1]) - max(start, edges[row])
            stays.by_time[row] += dwell * overlap / seconds
    return stays
