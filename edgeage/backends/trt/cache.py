"""Keeps engines on disk, so that a warm start builds nothing."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from edgeage.errors import DeviceError

_SEAL_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("EDGEAGE_CACHE") or user_cache_path("edgeage"))


class Entry:
    """One file, sealed with a hash of its content and its key. A cut, stale or foreign file reads as absent."""

    def __init__(self, label: str, key: object) -> None:
        self._key = repr(key).encode()
        self.path = cache_folder() / f"{hashlib.sha256(self._key).hexdigest()[:24]}.{label}"

    def read(self) -> bytes | None:
        try:
            sealed = self.path.read_bytes()
        except OSError:
            return None
        content = sealed[_SEAL_BYTES:]
        return content if sealed[:_SEAL_BYTES] == self._seal(content) else None

    def write(self, content: bytes) -> None:
        """Call it inside `building()`."""
        partial = self.path.with_suffix(".partial")
        with _writing():
            try:
                partial.write_bytes(self._seal(content) + content)
                partial.replace(self.path)
            finally:
                partial.unlink(missing_ok=True)

    def _seal(self, content: bytes) -> bytes:
        return hashlib.sha256(self._key + content).digest()


@contextmanager
def building() -> Iterator[None]:
    """One build at a time across processes: two would spoil each other's timings. Fails at once, before minutes
    of work, if the cache cannot be written."""
    with _writing():
        cache_folder().mkdir(parents=True, exist_ok=True)
        lock = (cache_folder() / "build.lock").open("ab")
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        trial = Entry("trial", None)
        trial.write(b"")
        trial.path.unlink()
        yield


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DeviceError(
            f"The engine cache {cache_folder()} cannot be written ({error.strerror}). "
            "Set EDGEAGE_CACHE to a writable folder."
        ) from error
