"""Watches of scripted people, played into a store without video; and fleets without a broker."""

import hashlib
import math
import sqlite3
import time
import uuid
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import NamedTuple

import pytest

from edgeage import Crossing, Visit
from edgeage.service import messages
from edgeage.store import clock, replication
from edgeage.store.recorder import Recorder
from edgeage.visits.config import StreamConfig
from edgeage.visits.sink import Ending, Step
from edgeage.visits.stream import Part, Stream

NINE = datetime(2026, 3, 2, 9, tzinfo=timezone.utc)
DOOR = {"door": [[0, 100], [640, 100]]}
DAY = 86_400
_REPORT_DELAY = 2  # seconds from a visit's end to its report


class Passer(NamedTuple):
    """In seconds after NINE. They cross every line, inward, halfway through."""

    start: float
    end: float


def passers(first, last, every=10, stay=6):
    return [Passer(start, start + stay) for start in range(first, last, every)]


class Play:
    """One watch of the time from `first` on, at a frame a second. `files` gives each part's content and offset."""

    def __init__(self, store, people, first=0, *, files=None, camera="door", origin=NINE, lines=DOOR, **options):
        self.origin = origin and origin + timedelta(seconds=first)
        self._people = [Passer(start - first, end - first) for start, end in people if end > first]
        self._first = first
        self._t = -1
        self._lag = options.pop("lag", 0)
        self._lines = lines or {}
        self._files = [(hashlib.md5(content.encode()).hexdigest(), offset) for content, offset in files or ()]
        name = options.pop("name", camera)
        stream_id = self._files[0][0] if files else uuid.uuid4().hex
        self.stream = Stream(stream_id, name, self._clock, live=not files, camera=camera)
        self.recorder = Recorder(store)
        if files:
            self.recalled = self.recorder.recall(Part(stream_id, None))
        self.recorder.announce(name, StreamConfig(name=name, lines=lines, **options))

    def to(self, last, **step):
        while self._t < last - self._first:
            self._t += 1
            t = self._t
            for recording, offset in self._files:
                if offset == t:
                    self.stream.parts.append(Part(recording, f"/jane/Ward 3/{recording}.mp4", offset))
            ended = self._visits(lambda one, t=t: math.ceil(one.end) + _REPORT_DELAY == t)
            crossing = self._visits(lambda one, t=t: math.ceil((one.start + one.end) / 2) + 1 == t)
            self.recorder.write(self.stream, Step(t, ended, crossing if self._lines else (), **step))
        return self

    def close(self, ending=Ending.COMPLETE):
        still_open = self._visits(lambda one: one.start < self._t < math.ceil(one.end) + _REPORT_DELAY)
        self.recorder.close(self.stream, still_open, ending)

    def _clock(self, t):
        return self.origin and self.origin + timedelta(seconds=t)

    def _visits(self, chosen):
        return [self._visit(number, one) for number, one in enumerate(self._people, 1) if chosen(one)]

    def _visit(self, number, one):
        start = max(one.start + self._lag, 0)
        middle = (one.start + one.end) / 2
        part = self.stream.part_at(start)
        return Visit(
            id=f"{self.stream.id}-{number}",
            source=self.stream.name,
            start=start,
            end=min(one.end, self._t),
            started_at=self._clock(start),
            crossings=tuple(Crossing(line, "in", middle) for line in self._lines if 0 < middle < self._t),
            file=part and part.file,
            recording=part and part.recording,
        )


def watch(store, people, first, last, content=None, ending=Ending.COMPLETE, **options):
    options.setdefault("files", [(content or uuid.uuid4().hex, 0)])
    play = Play(store, people, first, **options)
    play.to(last).close(ending)
    return play


def totals(store, **filters):
    """Visits, and crossings of the door."""
    return store.count(**filters)[0].counts.total, store.count(line="door", **filters)[0].counts.total


def seconds_watched(store, **filters):
    return round(sum(3600 * (row.watched or 0) for row in store.count("hour", tz="UTC", **filters)), 1)


def sync(outbox, centre, device, loses=lambda: False):
    """Through the messages that MQTT would carry, until the centre has nothing to ask. Returns the visits sent."""
    sent = 0
    for _ in range(500):
        report = outbox.next_report(40)
        is_idle = not outbox.has_news(report)
        payload = messages.encode_report(device, report)
        outbox.mark_sent(report)
        sent += len(report.changes.entries)
        if loses():
            continue
        name, arrived = messages.decode_report(payload)
        request = replication.receive(centre, outbox.store_id, name, arrived).request
        if request and not loses():
            outbox.take(messages.decode_request(messages.encode_request(name, arrived, request))[1])
        if is_idle and not request:
            return sent
    raise AssertionError("The device and the centre never agree.")


def back_up(path, copy):
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    return Path(copy)


class Computer:
    """Its wall clock and its uptime, which a test moves."""

    def __init__(self, monkeypatch, now):
        self.wall = now
        self._uptime = clock.Uptime("first boot", 100.0)
        monkeypatch.setattr(time, "time", lambda: self.wall)
        monkeypatch.setattr(clock, "uptime", lambda: self._uptime)

    def run(self, seconds):
        self.wall += seconds
        self._uptime = self._uptime._replace(seconds=self._uptime.seconds + seconds)

    def reboot(self, clock_moves):
        self.wall += clock_moves
        self._uptime = clock.Uptime(uuid.uuid4().hex, 0.0)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """The user's data folder, for the tests of each module that imports this."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))
    return folder
