"""The time as far as it is proven. A wall clock can jump, so retention goes by how long the computer has run."""

import json
import secrets
import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

from edgeage.store.seals import put, unsealed

UNSET_BEFORE = 1_577_836_800  # 2020: a clock that shows an earlier time has not been set
BOOTED_BEFORE = 978_307_200  # 2001: such a clock starts in 1970 or 2000, and no footage is likely to be as old
_JUMP_SECONDS = 60
_MAX_DOWNTIME_SECONDS = 3 * 86_400  # a weekend without power is believed
_MAX_DOWNTIME_SHARE = 0.25  # of the retention period
_MAX_OFFSETS = 1000
_PROC = Path("/proc")
_THIS_PROCESS = secrets.token_hex(8)


class Uptime(NamedTuple):
    boot: str
    seconds: float


class _Offset(NamedTuple):
    seconds: float  # the wall clock less `running`
    seen: float  # `running` when the wall clock last had it


class _Readings(NamedTuple):
    """`running` counts the seconds known to have passed."""

    boot: str
    uptime: float
    running: float
    offsets: list[_Offset]


def uptime() -> Uptime:
    """Nobody can set it, and on Linux it goes on between programs and during sleep."""
    if not (_PROC / "uptime").exists():
        return Uptime(_THIS_PROCESS, time.monotonic())
    boot = (_PROC / "sys/kernel/random/boot_id").read_text().strip()
    return Uptime(boot, float((_PROC / "uptime").read_text().split()[0]))


def start(connection: sqlite3.Connection, last_known: float) -> None:
    """For a store without readings. The time since `last_known` is believed as far as it would be between two boots."""
    if time.time() - last_known <= _MAX_DOWNTIME_SECONDS:
        last_known = time.time()
    offsets = [_Offset(last_known, 0.0)] if last_known >= UNSET_BEFORE else []
    _save(connection, _Readings(*uptime(), 0.0, offsets))


def proven_time(connection: sqlite3.Connection, retention_seconds: float | None, *, save: bool = True) -> float:
    """Takes a reading, and returns the earliest that it can be now by any clock seen within the retention period.

    So a jump forward is believed only once all that came before it is due to go in any case.
    """
    last = _load(connection)
    now = uptime()
    wall = time.time()
    offsets = last.offsets
    if now.boot == last.boot:
        running = last.running + max(now.seconds - last.uptime, 0)
    else:
        running = last.running + (now.seconds if now.boot != _THIS_PROCESS else 0)
        downtime = wall - running - offsets[-1].seconds if offsets else 0
        if 0 < downtime <= min(_MAX_DOWNTIME_SECONDS, _MAX_DOWNTIME_SHARE * (retention_seconds or float("inf"))):
            running += downtime

    if offsets:
        offsets[-1] = offsets[-1]._replace(seen=running)
    if wall >= UNSET_BEFORE and (not offsets or abs(wall - running - offsets[-1].seconds) > _JUMP_SECONDS):
        offsets.append(_Offset(wall - running, running))
    if save:
        _save(connection, _Readings(*now, running, offsets[-_MAX_OFFSETS:]))
    recent = [offset for offset, seen in offsets if running - seen <= (retention_seconds or 0)]
    return min([wall, *(running + offset for offset in recent)])


def storing_time(connection: sqlite3.Connection) -> float:
    """The date of a visit without a time: now, or the last time known while the clock is not set."""
    wall = time.time()
    if wall >= UNSET_BEFORE:
        return wall
    last = _load(connection)
    return last.running + last.offsets[-1].seconds if last.offsets else wall


def _load(connection: sqlite3.Connection) -> _Readings:
    (readings,) = unsealed(connection.execute("SELECT * FROM clock").fetchone() or (None, None))
    boot, seconds, running, offsets = json.loads(readings)
    return _Readings(boot, seconds, running, [_Offset(*offset) for offset in offsets])


def _save(connection: sqlite3.Connection, readings: _Readings) -> None:
    connection.execute("DELETE FROM clock")
    put(connection, "clock", [json.dumps(readings)])
