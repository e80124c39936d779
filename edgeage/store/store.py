"""The store as callers see it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import datetime, tzinfo
from numbers import Real
from typing import Any

from edgeage.age import ModelInfo
from edgeage.errors import InputError
from edgeage.population.counting import DEFAULT_METHOD, PAPER_GROUPS
from edgeage.population.ranking import DEFAULT_TOP, Match, checked_query
from edgeage.results import DIRECTIONS, Span, Visit
from edgeage.store import catalog, purging, records, undated
from edgeage.store.changes import Changes, Entry, Watched
from edgeage.store.database import BusyError, Database, DiskError
from edgeage.store.filters import Filters
from edgeage.store.queries import Query, Row, checked_breakdowns
from edgeage.store.retention import Retention
from edgeage.store.verification import verify
from edgeage.store.writer import writing
from edgeage.times import checked_timestamp, checked_timezone

_VISITS_AT_ONCE = 900
_MAX_RETENTION_DAYS = 36_500


class Store:
    """Visits in one SQLite file. Threads may share it, and several programs may open it at once.

    Iterate over it for every visit, and use it as a context manager to close it. Any call raises an `EdgeAgeError`
    when the file cannot be read or written.

    Args:
        path: The file, on a local disk.
        retention_days: Older visits are purged on opening, and as more is added. By default they are kept.
        create: Whether to make the store if it is not there. Only its owner can read a new one.

    Raises:
        EdgeAgeError: The file cannot be opened, or is not a store of a format that this version reads.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, retention_days: float | None = None, create: bool = True
    ) -> None:
        if retention_days is not None and not (
            isinstance(retention_days, Real) and 0 < retention_days < _MAX_RETENTION_DAYS
        ):
            raise InputError(f"retention_days is {retention_days!r}; expected a number of days above 0.")
        self.database = Database(path, create)
        self.retention = Retention(self.database, retention_days)
        with ExitStack() as on_failure:
            on_failure.enter_context(closing(self))
            with suppress(BusyError, DiskError):  # it can still be read, and this is tried again
                if purging.finish(self.database):
                    purging.scrub(self.database, 0)
                self._date_undated()
                if retention_days:
                    self.retention.apply()
            on_failure.pop_all()

    @property
    def problem(self) -> str | None:
        """Why it cannot be relied on: damage that was found, or a disk on which the last write failed."""
        return self.database.problem

    def add(self, visits: Visit | Iterable[Visit], spans: Iterable[Span] = (), *, replace: bool = True) -> int:
        """Stores visits. They are on the disk when it returns.

        Args:
            visits: One; a list, which is stored whole or not at all; or an iterator, which is stored as it comes.
            spans: The times that were watched.
            replace: Whether a visit with a known id replaces the stored one. Otherwise it is left out.

        Returns:
            How many visits are new.

        Raises:
            EdgeAgeError: An item is not a `Visit`, a time has no zone, or the disk is full.
        """
        if isinstance(visits, Sequence):
            return self._add_all(visits, spans, replace)
        if not isinstance(visits, Iterable):
            return self._add_all([visits], spans, replace)
        added = sum(self.add(visit, replace=replace) for visit in visits)
        self._add_all([], spans, replace)
        return added

    def search(self, age: float | tuple[float, float], top: int = DEFAULT_TOP, **filters: Any) -> list[Match]:
        """Finds the visits that are likeliest to be of some age.

        Args:
            age: Years, such as 6; or a range with its end exclusive, such as (30, 40).
            top: How many to return at most.
            **filters: The fields of `Filters`: `since`, `until`, `source`, `zone`, `line` and `direction`.

        Returns:
            The matches, best first. Each one's `item` is a `Visit`.

        Raises:
            EdgeAgeError: An argument is wrong, or a filter names what the store does not know.
        """
        years = checked_query(age, top)
        with self.database.reading() as connection:
            return Query(connection, self.database.links, Filters(**filters)).search(years, top)

    def count(
        self,
        by: str | Sequence[str] | None = None,
        *,
        groups: Sequence[int] = PAPER_GROUPS,
        method: str = DEFAULT_METHOD,
        tz: str | tzinfo | None = None,
        **filters: Any,
    ) -> list[Row]:
        """Counts visits, or crossings where a line is named, by age group.

        Args:
            by: "hour", "day", "source", "line" or "zone", for a row each; or several, such as ("hour", "line"). By
                default there is one row.
            groups: The groups' edges in whole years, as for `edgeage.count`.
            method: "mix", "soft" or "hard", as for `edgeage.count`.
            tz: The time zone of hours and days. By default the computer's.
            **filters: The fields of `Filters`: `since`, `until`, `source`, `zone`, `line` and `direction`.

        Returns:
            The rows, in order of time or name. Their expected counts add up to the whole.

        Raises:
            EdgeAgeError: An argument is wrong, or a filter names what the store does not know.
        """
        breakdowns = checked_breakdowns(by)
        with self.database.reading() as connection:
            query = Query(connection, self.database.links, Filters(**filters))
            return query.count(breakdowns, groups, method, checked_timezone(tz))

    def names(self) -> dict[str, list[str]]:
        """Lists what filters can name.

        Returns:
            The sorted names under "sources", "lines" and "zones".
        """
        with self.database.reading() as connection:
            names = catalog.Names(connection).having([catalog.SOURCE, *DIRECTIONS, catalog.ZONE]).values()
        roles: dict[str, Sequence[str]] = {"sources": [catalog.SOURCE], "lines": DIRECTIONS, "zones": [catalog.ZONE]}
        return {noun: sorted({name.text for name in names if name.role in roles[noun]}) for noun in roles}

    def models(self) -> list[ModelInfo]:
        """Lists the models that stored ages came from.

        Returns:
            Each once, in the order in which they were first stored.
        """
        with self.database.reading() as connection:
            return list(dict.fromkeys(catalog.Models(connection).infos))

    def purge(self, before: datetime | None = None, *, source: str | None = None) -> int:
        """Erases visits for good, and the record of their time being watched. In a fleet it is passed on.

        Watching the same footage again does not bring them back.

        Args:
            before: Only the visits that started before this time. One without a time counts from when it was stored.
            source: Only this source's visits.

        Returns:
            How many visits were erased.

        Raises:
            EdgeAgeError: Neither argument is given, the time has no zone, or the store does not know the source. Or
                another program's read keeps the data on the disk; the same call then finishes the work.
        """
        if before is None and source is None:
            raise InputError("Nothing was purged; expected before=, source= or both.")
        return purging.order(self.database, None if before is None else checked_timestamp(before, "before"), source)

    def expire(self) -> None:
        """Purges what is past `retention_days`, unless that was done in the last ten minutes.

        It also finishes a purge that was interrupted, that a reader held up, or that came from the fleet.
        """
        purging.finish(self.database)
        self._date_undated()
        self.retention.apply()
        purging.scrub(self.database, 0)

    def verify(self) -> None:
        """Reads the whole store. Other calls check only what they read.

        Raises:
            EdgeAgeError: The store is damaged. `problem` says so from then on.
        """
        with self.database.reading_apart() as connection:
            verify(connection)

    def changes(self, after: int, limit: int) -> Changes:
        """Reads what was added, replaced or erased by a later watch. Every such change has a revision, counted from 1.

        Args:
            after: The last revision that the caller has.
            limit: How many changes to return at most.

        Returns:
            The next erasures, visits and spans, and the revision of the last of them; or `after`, when there is none.
        """
        with self.database.reading() as connection:
            return records.read_changes(connection, self.database.links, after, limit)

    def mark(self, name: str, revision: int | None = None) -> int:
        """Reads or moves a named bookmark, such as how far a follower of `changes` has got.

        Args:
            name: The bookmark's.
            revision: Where to move it. By default it stays.

        Returns:
            Where it is now; 0 if it was never moved.
        """
        if revision is not None:
            with self.database.writing() as connection:
                catalog.write_mark(connection, name, revision)
        with self.database.reading() as connection:
            return catalog.read_mark(connection, name)

    def close(self) -> None:
        """Lets the file go. Any later call raises."""
        self.retention.wait()
        self.database.close()

    def _date_undated(self) -> None:
        with self.database.reading() as connection:
            is_due = undated.is_due(connection)
        if is_due:
            with writing(self.database) as writer:
                undated.date_all(writer)

    def _add_all(self, visits: Sequence[Visit], spans: Iterable[Span], replace: bool) -> int:
        with writing(self.database) as writer:
            added = writer.add_entries(map(Entry, visits), replace)
            for span in spans:
                start = checked_timestamp(span.start, "A span's start")
                end = checked_timestamp(span.end, "A span's end")
                writer.grow_span(Watched(str(span.id), span.source, start, end, bool(span.live), camera=span.source))
        self.retention.apply_briefly()
        return added

    def __iter__(self) -> Iterator[Visit]:
        """Every visit, in the order in which they were stored."""
        revision = 0
        while (changes := self.changes(revision, _VISITS_AT_ONCE)).revision > revision:
            yield from changes.visits
            revision = changes.revision

    def __len__(self) -> int:
        with self.database.reading() as connection:
            (count,) = connection.execute("SELECT count(*) FROM visits").fetchone()
        return int(count)

    def __bool__(self) -> bool:
        return True  # also when it is empty, so that `if store:` asks whether there is one

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({str(self.database.path)!r})"
