"""Ages, groups and times as people type them, and as they are shown. Typed ranges include both ends."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import pairwise
from typing import NamedTuple

from edgeage.age import AGES, OLDEST_PERSON, AgeGroup
from edgeage.errors import InputError

_AGES = re.compile(r"(?P<low>[0-9]{1,3})\s*(?:(?P<and_over>\+)|(?:-|\u2013|to|\.\.)\s*(?P<high>[0-9]{1,3}))?")
_AGO = re.compile(r"(?P<amount>[0-9]{1,5})\s*(?P<unit>[mhd])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_DAYS_AGO = {"today": 0, "yesterday": 1}
# The year has to come first, because 01/02/2027 is two different days.
_DATE_AND_CLOCK = re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:[T ]+(?P<clock>.+))?")


class AgeRange(NamedTuple):
    low: int
    end: int  # exclusive


def parse_age(text: str) -> AgeRange:
    """From 6, 30-39 or 65+."""
    typed = _AGES.fullmatch(text.strip())
    if typed:
        low = int(typed["low"])
        high = int(typed["high"] or low)
        if low <= min(high, OLDEST_PERSON):
            return AgeRange(low, max(AGES, low + 1) if typed["and_over"] else high + 1)
    raise InputError(f"The age is {text!r:.40}; expected years, such as 6, 30-39 or 65+.")


def parse_groups(text: str) -> list[int]:
    """The groups' edges, from ranges that follow each other or from the age at which each group starts."""
    parts = re.split(r"[,;]", text)
    groups = [parse_age(part) for part in parts]
    starts = [group.low for group in groups]
    if all(part.strip().isdigit() for part in parts):
        return starts if starts[-1] >= AGES else [*starts, AGES]
    if any(first.end != second.low for first, second in pairwise(groups)):
        raise InputError(f"The groups are {text!r:.80}; expected no gap or overlap, as in 0-17,18-64,65+.")
    return [*starts, groups[-1].end]


def group_names(edges: Sequence[int]) -> list[str]:
    return [str(AgeGroup(start, end)) for start, end in pairwise(edges)]


def parse_time(text: str, tz: tzinfo | None, *, end_of_day: bool = False) -> datetime:
    """A time without an offset is in `tz`. A bare date is its start, or with `end_of_day` its end."""
    days_ago = _DAYS_AGO.get(text.strip().lower())
    if days_ago is not None:
        text = (datetime.now(tz).date() - timedelta(days_ago)).isoformat()
    ago = _AGO.fullmatch(text.strip())
    if ago:
        return datetime.now(timezone.utc) - timedelta(**{_UNITS[ago["unit"]]: int(ago["amount"])})
    wrong = f"The time is {text!r:.60}; expected 2027-01-31, 2027-01-31T09:30 with or without +01:00, or 12h."
    typed = _DATE_AND_CLOCK.fullmatch(text.strip().upper())
    if not typed:
        raise InputError(wrong)
    from dateutil.parser import isoparse  # a tenth of the start of a command, most of which get no date

    try:
        moment = isoparse(_as_iso_8601(typed))
        if moment.tzinfo:
            return moment
        if end_of_day and not typed["clock"]:
            moment += timedelta(days=1)
        first = moment.replace(tzinfo=tz, fold=0)
        is_unique = first.timestamp() == moment.replace(tzinfo=tz, fold=1).timestamp()
        if is_unique or not typed["clock"]:
            return first if tz else first.astimezone()
    except (ValueError, OverflowError):
        raise InputError(wrong) from None
    raise InputError(f"The clocks change around {text}, so it is no single time. Add its offset, as in +01:00.")


def _as_iso_8601(typed: re.Match[str]) -> str:
    """Pads single digits, and joins an offset or "UTC" to its time."""
    date = f"{typed['year']}-{typed['month']:0>2}-{typed['day']:0>2}"
    if not typed["clock"]:
        return date
    clock = re.sub(r"^(?=\d:)", "0", typed["clock"]).replace("UTC", "Z")
    return date + "T" + re.sub(r"\s+(?=[Z+-])", "", clock)
