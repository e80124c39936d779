"""When a file was filmed, and by which camera, as recorders write it into names and metadata."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

from dateutil.parser import isoparse

# The year has to come first, because 01-02-2027 is two different days. A field of one digit needs its separators.
_DATE = (
    r"(?<!\d)(?P<year>20\d\d)[-_.]?(?P<month>[01]\d|(?<=[-_.])\d(?=[-_.]))"
    r"[-_.]?(?P<day>[0-3]\d|(?<=[-_.])\d(?!\d))"
)
_HOUR = r"(?P<hour>[0-2]\d|(?<!\d)\d(?=[-_.:h]\d\d[-_.:m]\d\d))"
_CLOCK = rf"{_HOUR}[-_.:h]?(?P<minute>[0-5]\d)(?:[-_.:m]?(?P<second>[0-5]\d)s?)?"
_FRACTION = r"(?(second)(?:\.(?P<fraction>\d{1,9})|(?P<millisecond>\d{3}))?)"
_MERIDIEM = r"(?:[-_\s]?(?P<meridiem>[ap])m(?![a-z]))?"
# Without ISO 8601's T and seconds, or else a space, what follows a hyphen is rather a counter or the time of the end.
_WEST = r"(?(iso)(?(second)| )| )-(?:0[1-9]|1[0-2]):?[03]0(?![-_.:]?\d)"
_EAST = r" ?\+[01]\d[-_:]?[0-5]\d"
_OFFSET = rf"(?P<offset>(?:Z|[_ ]?UTC)(?![a-z])|{_EAST}|{_WEST})?"
_DATE_AND_CLOCK = re.compile(
    rf"{_DATE}(?:(?P<iso>T)|[-_ T.]{{0,3}}| at ){_CLOCK}{_FRACTION}{_MERIDIEM}{_OFFSET}(?!\d)", re.IGNORECASE
)
_END_MINUTE = re.compile(r"^-[0-2]\d[_.:]?[0-5]\d(?!\d)")
_BARE_CLOCK = re.compile(r"(?<!\d)(?P<hour>[0-2]\d)[-_.:]?(?P<minute>[0-5]\d)[-_.:]?(?P<second>[0-5]\d)(?!\d)")
_UNIX_TIME = re.compile(r"(?<!\d)(?P<seconds>1[5-9]\d{8})(?:\.?\d{3})?(?!\d)")
_FOLDER_DATE = re.compile(rf"{_DATE}(?!\d)")
_FOLDERS_BY_DAY = re.compile(r"(?<![^/])(?P<year>20\d\d)/(?P<month>[01]\d)/(?P<day>[0-3]\d)(?![^/])")
_TAGS = re.compile(r"\[[^\]]*\]")  # Dahua's, for what set the recording off
_EARLIEST_YEAR = 2001  # a camera whose clock was never set writes 1970 or 2000


class NameParts(NamedTuple):
    label: str  # what is left of the name without its times
    started: datetime | None = None  # without a zone, unless the name has one
    has_seconds: bool = True


def read_name(path: Path) -> NameParts:
    stem = _TAGS.sub("", path.stem)
    with suppress(ValueError):  # digits that are no date
        if found := _DATE_AND_CLOCK.search(stem):
            # What follows at once may be the time of the end, whole or as a clock alone.
            after = _DATE_AND_CLOCK.sub("", stem[found.end() :])
            after = re.sub(rf"^[-_]{_BARE_CLOCK.pattern}", "", after)
            after = after if found["second"] else _END_MINUTE.sub("", after)
            return NameParts(_tidy(stem[: found.start()] + after), _moment(found.groupdict()), bool(found["second"]))
        if found := _UNIX_TIME.search(stem):
            return NameParts(
                _tidy(_UNIX_TIME.sub("", stem)), datetime.fromtimestamp(int(found["seconds"]), timezone.utc)
            )
        folder = path.absolute().parent.as_posix()
        days = [*_FOLDER_DATE.finditer(folder), *_FOLDERS_BY_DAY.finditer(folder)]
        if days and (found := _BARE_CLOCK.search(stem)):
            return NameParts(_tidy(_BARE_CLOCK.sub("", stem)), _moment(days[-1].groupdict() | found.groupdict()))
    return NameParts(path.stem)


def folder_without_dates(path: Path) -> str:
    """Recorders begin a new folder each day, and often each hour, for the same camera."""
    folder = path.resolve().parent.as_posix()
    undated = _FOLDER_DATE.sub("", _FOLDERS_BY_DAY.sub("", folder))
    if undated == folder:
        return folder
    # Only the last folder can be an hour. If it is a camera's number instead, its files overlap those of the others.
    return re.sub(r"/[0-2]\d$", "", undated)


def read_creation_time(metadata: dict[str, str]) -> datetime | None:
    with suppress(KeyError, ValueError):
        created: datetime = isoparse(metadata["creation_time"])
        if created.year >= _EARLIEST_YEAR:
            return created if created.tzinfo else created.replace(tzinfo=timezone.utc)
    return None


def in_zone(moment: datetime, tz: tzinfo | None, *, repeated: bool = False) -> datetime:
    """`repeated` picks the second time that a clock shows it, on the night that clocks go back."""
    if moment.tzinfo:
        return moment.astimezone(tz)
    local = moment.replace(tzinfo=tz, fold=repeated)
    return local if tz else local.astimezone()


def _moment(fields: dict[str, str | None]) -> datetime:
    year, month, day, hour, minute, second, millisecond = (
        int(fields.get(name) or 0) for name in ("year", "month", "day", "hour", "minute", "second", "millisecond")
    )
    meridiem = fields.get("meridiem")
    if meridiem and hour <= 12:
        hour = hour % 12 + (12 if meridiem.lower() == "p" else 0)
    fraction = timedelta(seconds=float(f"0.{fields.get('fraction') or 0}"), milliseconds=millisecond)
    moment = datetime(year, month, day, hour, minute, second) + fraction
    offset = fields.get("offset")
    if not offset:
        return moment
    digits = re.sub(r"\D", "", offset) or "0000"
    ahead = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    return moment.replace(tzinfo=timezone(-ahead if offset.strip().startswith("-") else ahead))


def _tidy(label: str) -> str:
    return re.sub(r"([-_ .])[-_ .]+", r"\1", label).strip("-_ .")
