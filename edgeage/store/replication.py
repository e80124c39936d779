"""Copies a device's store into a central one, over any link that may lose or repeat messages.

The centre takes each part of a device's history once, and in order. For any other report it answers with what it has,
and the device goes on from the last point that they share. Purges travel both ways, and come before all else.
"""

import sqlite3
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from edgeage.store import clock, history, purging, renames
from edgeage.store.catalog import DEVICE, read_mark, storable, write_mark
from edgeage.store.changes import Changes, Erasure, Purge
from edgeage.store.history import Position
from edgeage.store.overlaps import drop_repeats
from edgeage.store.records import read_changes
from edgeage.store.seals import digest
from edgeage.store.store import Store
from edgeage.store.writer import Writer, writing

MAX_CHANGES = 100  # in one report
_PUBLISHED = "published"
_EPOCHS_TOLD = 50  # in a request; a device that shares none of them starts from the beginning


class Report(NamedTuple):
    """All that changed in a device's store after one position, up to `changes.revision`."""

    after: Position
    epochs: Sequence[Position]  # the last position of each that it covers
    changes: Changes
    purge_digest: str | None  # of all the device's purges; None in format 1
    purges: Sequence[Purge] = ()  # all of them, when the centre may lack any

    @property
    def through(self) -> Position:
        return self.epochs[-1] if self.epochs else self.after._replace(revision=self.changes.revision)

    @property
    def is_empty(self) -> bool:
        return self.changes.revision == self.after.revision


class Request(NamedTuple):
    """The centre's answer to a report that it could not take."""

    known: Mapping[str, int]  # the last revision that it has of some epochs
    purges: Sequence[Purge] | None = None  # all that it has for this device, when those differ from the device's


class Receipt(NamedTuple):
    new_visits: int
    request: Request | None


class Outbox:
    """A device's side. `take` may be called from another thread than the rest."""

    def __init__(self, store: Store) -> None:
        self.store_id = store.database.id
        self._database = store.database
        self._requests: deque[Request] = deque(maxlen=16)
        self._told_digest = _digest_of([])
        with self._database.reading() as connection:
            published = min(read_mark(connection, _PUBLISHED), read_mark(connection, history.LATEST))
            self._sent = history.position_at(connection, published)

    def take(self, request: Request) -> None:
        self._requests.append(request)

    def next_report(self, limit: int = MAX_CHANGES) -> Report:
        while self._requests:
            self._follow(self._requests.popleft())
        while True:
            with self._database.reading() as connection:
                if not purging.is_purging(connection):  # else it would send what the centre is about to erase
                    return self._report(connection, limit)
            purging.finish(self._database)
            purging.scrub(self._database, 0)

    def has_news(self, report: Report) -> bool:
        return not report.is_empty or report.purge_digest != self._told_digest

    def mark_sent(self, report: Report) -> None:
        self._told_digest = report.purge_digest or ""
        if not report.is_empty:
            self._sent = report.through
            with self._database.writing() as connection:
                write_mark(connection, _PUBLISHED, self._sent.revision)

    def _follow(self, request: Request) -> None:
        if request.purges is not None:
            self._told_digest = ""
            with writing(self._database) as writer:
                purging.record(writer, purging.OWN, request.purges)
        with self._database.reading() as connection:
            self._sent = history.last_shared(connection, request.known)

    def _report(self, connection: sqlite3.Connection, limit: int) -> Report:
        # The file may have been restored under this program.
        after = history.last_shared(connection, dict([self._sent]))
        changes = read_changes(connection, self._database.links, after.revision, limit)
        epochs = history.epochs_between(connection, after.revision, changes.revision)
        purges = purging.purges_of(connection, purging.OWN)
        purge_digest = _digest_of(purges)
        return Report(after, epochs, changes, purge_digest, () if purge_digest == self._told_digest else purges)


def receive(store: Store, store_id: str, device: str, report: Report) -> Receipt:
    """The centre's side. The report's sources and cameras have the device's name in front."""
    database = store.database
    device = storable(device)
    if report.purge_digest is None:  # all of format 1 is one epoch
        report = report._replace(after=Position(store_id, report.after.revision))
    with writing(database) as writer:
        writer.names.add(DEVICE, device)
        purging.record(writer, device, report.purges)
        former_names = renames.former_names(writer.connection, device, store_id, report.after)
        for former in former_names:
            purging.share(writer, former, device)
    if purging.finish(database) or report.purges:
        purging.scrub(database, 0)
    with writing(database) as writer:
        purges = purging.purges_of(writer.connection, device)
        if report.purge_digest is None:
            receipt = _receive_format_1(writer, store_id, device, report, purges)
        elif report.purge_digest != _digest_of(purges):
            receipt = Receipt(0, Request(_known(writer.connection, store_id, report), purges))
        else:
            receipt = _receive(writer, store_id, _with_former_cameras(report, device, former_names))
        if receipt.request is None:
            renames.advance(writer.connection, device, store_id, report.through)
    store.retention.apply_briefly()
    return receipt


def _with_former_cameras(report: Report, device: str, former_names: Sequence[str]) -> Report:
    """Footage that is watched again also replaces what the device sent of it under another name."""
    erasures = list(report.changes.erasures)
    for former in former_names:
        erasures += [
            Erasure(erasure.watch, former + erasure.camera.removeprefix(device), erasure.times)
            for erasure in report.changes.erasures
            if erasure.camera
        ]
    return report._replace(changes=report.changes._replace(erasures=erasures))


def _receive(writer: Writer, store_id: str, report: Report) -> Receipt:
    connection = writer.connection
    if _received(connection, report.through.epoch) >= report.through.revision:
        return Receipt(0, None)
    has_gap = _received(connection, report.after.epoch) < report.after.revision
    has_some = any(_received(connection, epoch) > report.after.revision for epoch, _ in report.epochs)
    if has_gap or has_some:
        return Receipt(0, Request(_known(connection, store_id, report)))

    changes = report.changes
    for erasure in changes.erasures:
        writer.erase(erasure)
    new_visits = writer.add_entries(changes.entries)
    for span in changes.spans:
        writer.add_span(span)
    drop_repeats(writer, changes)
    for epoch, revision in report.epochs:
        connection.execute("REPLACE INTO received VALUES (?, ?, ?)", (epoch, store_id, revision))
    return Receipt(new_visits, None)


def _receive_format_1(writer: Writer, store_id: str, device: str, report: Report, purges: list[Purge]) -> Receipt:
    """Such a device cannot be told of a purge, so what one covers is kept out."""

    def purged_before(source: str) -> float:
        own_name = digest(storable(source)[len(device) + 1 :])
        return max((purge.before for purge in purges if purge.source in (None, own_name)), default=-float("inf"))

    changes = report.changes
    complete_through = _received(writer.connection, store_id)
    is_resent = changes.revision <= complete_through
    entries = []
    for entry in changes.entries:
        started_at = entry.visit.started_at
        if started_at and started_at.timestamp() < clock.BOOTED_BEFORE:
            started_at = None
        limit = purged_before(entry.visit.source)
        if started_at.timestamp() >= limit if started_at else not (is_resent and limit > 0):
            entries.append(entry._replace(visit=replace(entry.visit, started_at=started_at)))
    new_visits = writer.add_entries(entries)
    for span in changes.spans:
        if span.end > max(purged_before(span.source), clock.BOOTED_BEFORE):
            writer.grow_span(span._replace(start=max(span.start, purged_before(span.source))))
    if report.after.revision > complete_through:
        return Receipt(new_visits, Request({store_id: complete_through}))
    if changes.revision != complete_through:  # it is lower when a device's store was restored from a copy
        writer.connection.execute("REPLACE INTO received VALUES (?, ?, ?)", (store_id, store_id, changes.revision))
    return Receipt(new_visits, None)


def _received(connection: sqlite3.Connection, epoch: str) -> int:
    (revision,) = connection.execute("SELECT max(revision) FROM received WHERE epoch = ?", (epoch,)).fetchone()
    return int(revision or 0)


def _known(connection: sqlite3.Connection, store_id: str, report: Report) -> dict[str, int]:
    """The report's own epochs, and the newest from that store."""
    query = "SELECT epoch, revision FROM received WHERE store = ? ORDER BY rowid DESC LIMIT ?"
    known = dict(connection.execute(query, (store_id, _EPOCHS_TOLD)))
    return known | {epoch: _received(connection, epoch) for epoch, _ in (report.after, *report.epochs)}


def _digest_of(purges: Sequence[Purge]) -> str:
    return digest(" ".join(purge.id for purge in purges))
