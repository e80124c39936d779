"""What was set up on the page. It is kept beside the store, so the user's own configuration is never written to."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from edgeage.errors import InputError, StoreError
from edgeage.service.access import write_privately

Name = Annotated[str, msgspec.Meta(max_length=100, pattern=r"\S")]
Points = list[tuple[float, float]]


class Change(msgspec.Struct, forbid_unknown_fields=True):
    """Of one setting of one camera."""

    value: Any
    replaces: Any = None  # what the configuration said then. Once it says something else, that is the later word.


class Saved(msgspec.Struct, forbid_unknown_fields=True):
    sources: dict[str, str] = {}  # of the cameras that were added, by name
    changes: dict[str, dict[str, Change]] = {}  # by camera and setting


class Edit(msgspec.Struct, forbid_unknown_fields=True):
    """The settings that the page can change. None leaves one as it is."""

    lines: dict[Name, Points] | None = None
    zones: dict[Name, Points] | None = None
    ignore: list[Points] | None = None
    start_time: str | None = None


class NewCamera(msgspec.Struct, forbid_unknown_fields=True):
    name: Name
    source: Annotated[str, msgspec.Meta(max_length=2000)]


def saved_file(db: Path) -> Path:
    return db.with_suffix(".cameras.json")


def read_saved(path: Path) -> Saved:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Saved)
    except FileNotFoundError:
        return Saved()
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} holds the cameras that were set up on the page, and cannot be read: {error}. "
            "Restore it, or delete it and set them up again."
        ) from None


def write_saved(path: Path, saved: Saved) -> None:
    try:
        write_privately(path, msgspec.json.format(msgspec.json.encode(saved)))  # a source may hold a password
    except OSError as error:
        raise StoreError(f"Nothing was changed, because {path} cannot be written: {error.strerror}.") from error
