"""Checks times and time zones. A zone of None is this computer's own."""

import time
from datetime import datetime, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from edgeage.errors import InputError

_EARLIEST = datetime(1900, 1, 1, tzinfo=timezone.utc).timestamp()
_LATEST = datetime(9000, 1, 1, tzinfo=timezone.utc).timestamp()


def checked_timezone(tz: str | tzinfo | None) -> tzinfo | None:
    """A name may be in any letter case."""
    if tz is None or isinstance(tz, tzinfo):
        return tz
    try:
        return ZoneInfo(tz)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        for name in available_timezones():
            if name.lower() == str(tz).lower():
                return ZoneInfo(name)
    raise InputError(f'The time zone {tz!r} is unknown; expected a name such as "Europe/Paris" or "UTC".')


def checked_timestamp(moment: Any, name: str) -> float:
    """In Unix seconds. `name` is what the caller knows the time as."""
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise InputError(f"{name} is {moment!r}; expected a datetime with a zone. For local time, add .astimezone().")
    timestamp = moment.timestamp()
    if not _EARLIEST <= timestamp <= _LATEST:
        raise InputError(f"{name} is {moment.isoformat()}; expected a time in the years 1900 to 9000.")
    return timestamp


def from_timestamp(timestamp: float, tz: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(timestamp, tz) if tz else datetime.fromtimestamp(timestamp).astimezone()


def timezone_name(tz: tzinfo | None) -> str:
    """Such as "Europe/Paris"; or "CET/CEST" for this computer's own."""
    return str(tz) if tz else "/".join(dict.fromkeys(time.tzname))
