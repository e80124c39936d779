"""Keeps the service's secrets its owner's alone."""

import logging
import os
import secrets
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from edgeage.errors import StoreError

log = logging.getLogger("edgeage")
_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_TOKEN_BYTES = 24


def token_file(db: Path) -> Path:
    return db.with_suffix(".token")


def write_privately(path: Path, content: bytes) -> None:
    """Only its owner can read the file. After a power cut it is whole: the old one or the new."""
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def own_token(db: Path) -> str:
    """Made once and kept beside the store, so that links and scripts survive a restart."""
    path = token_file(db)
    try:
        with suppress(FileNotFoundError):
            status = path.stat()
            # One that others could read, or that another user put there, is no secret.
            if status.st_uid == os.geteuid() and not status.st_mode & _OTHERS:
                kept = path.read_text("ascii", errors="ignore").strip()
                if len(kept) >= _TOKEN_BYTES:
                    return kept
        token = secrets.token_hex(_TOKEN_BYTES)
        write_privately(path, f"{token}\n".encode())
    except OSError as error:
        raise StoreError(f"The token cannot be kept in {path}: {error.strerror}. Set http.token instead.") from error
    return token


def close_to_others(config: Path) -> None:
    """For a configuration that holds a password or a token. Its group may be the service's, so that stays."""
    status = config.stat()
    if not (stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IROTH):
        return
    try:
        config.chmod(stat.S_IMODE(status.st_mode) & ~_OTHERS)
        log.warning("%s holds secrets, so only its owner can read it from now on.", config)
    except OSError:
        log.warning("%s holds secrets, and every user can read it. As its owner, run: chmod o-r %s", config, config)
