"""Erases what is past its time, a batch at a time."""

import logging
import math
import threading
import time
from contextlib import suppress

from edgeage.errors import StoreError
from edgeage.store import clock, purging
from edgeage.store.database import PATIENCE_SECONDS, Database, DiskError

log = logging.getLogger("edgeage")
_CHECK_SECONDS = 600
_LAG_SECONDS = 86_400
_RETRY_SECONDS = 5
_PAUSE_SECONDS = 0.01


class Retention:
    """Without `days` it only reads the clock, so that a later retention knows how much time has passed."""

    def __init__(self, database: Database, days: float | None) -> None:
        self._database = database
        self._seconds = None if days is None else float(days) * 86_400
        self._due_at = -math.inf
        self._has_warned = False
        self._scrubber: threading.Thread | None = None

    def apply(self) -> None:
        """Does all that is due."""
        while time.monotonic() >= self._due_at:
            if self._erase_some(PATIENCE_SECONDS):
                self._scrub(0)
            else:
                time.sleep(_PAUSE_SECONDS)

    def apply_briefly(self) -> None:
        """For a camera's thread: one batch, with no waiting. `Store.problem` tells of a lasting failure."""
        if time.monotonic() < self._due_at or (self._scrubber and self._scrubber.is_alive()):
            return
        with suppress(StoreError):
            if not self._erase_some(0):
                return
            if purging.owed_scrubs(self._database, 0):  # which reads the whole file
                scrubber = threading.Thread(target=self._scrub_quietly, name="edgeage scrub")
                scrubber.start()
                self._scrubber = scrubber
            else:
                self._rest()

    def wait(self) -> None:
        """For what `apply_briefly` has left running."""
        if self._scrubber:
            self._scrubber.join()

    def _scrub(self, patience: float) -> None:
        if purging.scrub(self._database, patience):
            self._rest()

    def _scrub_quietly(self) -> None:
        with suppress(StoreError):
            self._scrub(_RETRY_SECONDS)

    def _rest(self) -> None:
        self._due_at = time.monotonic() + _CHECK_SECONDS
        self._database.keep_reserve()

    def _erase_some(self, patience: float) -> bool:
        """Whether that was all."""
        self._due_at = time.monotonic() + _RETRY_SECONDS
        now = self._read_clock(patience)
        lag = time.time() - now
        if self._seconds and lag > _LAG_SECONDS and not self._has_warned:
            self._has_warned = True
            log.warning(
                "The clock is %.0f days further on than this store can vouch for, so retention keeps visits that much"
                " longer. If the clock is right, erase them with: edgeage purge --db FILE --before %gd",
                lag / 86_400,
                self._seconds / 86_400,
            )
        if self._seconds and not purging.expire(self._database, now - self._seconds, patience):
            self._due_at = -math.inf
            return False
        return True

    def _read_clock(self, patience: float) -> float:
        try:
            with self._database.writing(patience) as connection:
                return clock.proven_time(connection, self._seconds)
        except DiskError:  # which is when erasing helps most
            with self._database.reading_apart() as connection:
                return clock.proven_time(connection, self._seconds, save=False)
