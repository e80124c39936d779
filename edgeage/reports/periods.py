"""A report's rows: quarter hours, hours, days or weeks on a local clock."""

from datetime import tzinfo
from itertools import pairwise

import numpy as np

from edgeage.arrays import Doubles
from edgeage.errors import InputError
from edgeage.store.periods import MAX_PERIODS, period_edges
from edgeage.times import from_timestamp

PERIODS = "15min", "hour", "day", "week"
QUARTER_SECONDS = 900
_MONDAY = 0


def row_edges(by: str, first: float, last: float, tz: tzinfo | None) -> Doubles:
    """Around the periods that hold these two times, in Unix seconds. Weeks are cut at the first and the last day."""
    if by == "hour":
        return period_edges("hour", first, last, tz)
    days = period_edges("day", first, last, tz)
    if by == "day":
        return days
    if by == "week":
        mondays = [day for day in days.tolist() if from_timestamp(day, tz).weekday() == _MONDAY]
        return np.unique([days[0], *mondays, days[-1]])
    if (last - first) / QUARTER_SECONDS > MAX_PERIODS:
        raise InputError(f"That is over {MAX_PERIODS} quarter hours; expected fewer. Narrow it with since and until.")
    edges = np.concatenate([*(np.arange(start, end, QUARTER_SECONDS) for start, end in pairwise(days)), days[-1:]])
    return edges[edges.searchsorted(first, "right") - 1 : edges.searchsorted(last, "right") + 1]
