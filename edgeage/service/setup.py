"""Adds, changes and removes cameras while the service runs, on top of those in the configuration."""

import copy
import logging
import os
import threading
from dataclasses import replace
from typing import Any

import msgspec

from edgeage.errors import InputError
from edgeage.media.footage import find_footage
from edgeage.media.sources import Source, address_digest, parse_source
from edgeage.parsing import parse_time
from edgeage.service.allowed import allowed_source
from edgeage.service.cameras import Cameras
from edgeage.service.config import Camera, Config
from edgeage.service.saved import Change, Edit, NewCamera, Saved, read_saved, saved_file, write_saved
from edgeage.visits.config import StreamConfig

log = logging.getLogger("edgeage")
MAX_ADDED = 64


class Setup:
    """A change is on the disk before it is applied."""

    def __init__(self, config: Config, cameras: Cameras) -> None:
        self._config = config
        self._cameras = cameras
        self._configured = {camera.name: camera for camera in config.cameras}
        self._path = saved_file(config.db)
        self._saved = read_saved(self._path)
        self._lock = threading.Lock()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._configured, *self._saved.sources]))

    def start(self) -> None:
        """A camera from the page that no longer works shows as failed, and holds up no other."""
        for name in self.names:
            try:
                self._cameras.watch(self._camera(name, self._saved))
            except InputError as error:
                log.error("%s: %s", name, error)
                self._cameras.fail(name, str(error))
            if self.changed(name):
                log.info("%s has its %s from the page, kept in %s", name, ", ".join(self.changed(name)), self._path)

    def is_added(self, name: str) -> bool:
        return name not in self._configured

    def changed(self, name: str) -> list[str]:
        """The settings that are the page's, and not the configuration's."""
        return list(self._values(name, self._saved))

    def add(self, new: NewCamera) -> None:
        name = new.name.strip()
        with self._lock:
            if name in self.names:
                raise InputError(f"There is a camera named {name!r} already; expected another name.")
            if len(self._saved.sources) >= MAX_ADDED:
                raise InputError(f"The page adds at most {MAX_ADDED} cameras. Put more in the configuration file.")
            source = allowed_source(new.source, self._config.folders)
            self._check_unwatched(parse_source(source))
            saved = copy.deepcopy(self._saved)
            saved.sources[name] = source
            saved.changes.pop(name, None)
            self._apply(name, saved)

    def change(self, name: str, edit: Edit) -> None:
        values = {key: value for key, value in msgspec.structs.asdict(edit).items() if value is not None}
        with self._lock:
            self._check_known(name)
            if edit.start_time is not None:
                values["start_time"] = self._start_time(name, edit.start_time)
            saved = copy.deepcopy(self._saved)
            changes = saved.changes.setdefault(name, {})
            changes.update((key, Change(value, self._in_file(name, key))) for key, value in values.items())
            self._apply(name, saved)

    def remove(self, name: str) -> None:
        """A camera of the configuration goes back to what that says. Visits stay in the store."""
        with self._lock:
            self._check_known(name)
            saved = copy.deepcopy(self._saved)
            saved.sources.pop(name, None)
            saved.changes.pop(name, None)
            self._save(saved)
            if self.is_added(name):
                self._cameras.retire(name)
            else:
                self._cameras.watch(_with_no_other_shapes(self._configured[name]))

    def _apply(self, name: str, saved: Saved) -> None:
        camera = self._camera(name, saved)
        size = self._cameras.frame_size(name)
        if size:
            camera.stream.regions.placed(size)  # raises for a shape that could count nothing
        self._save(saved)
        self._cameras.watch(camera)

    def _save(self, saved: Saved) -> None:
        write_saved(self._path, saved)
        self._saved = saved

    def _camera(self, name: str, saved: Saved) -> Camera:
        camera = self._configured.get(name)
        if camera is None:
            timezone = self._config.timezone
            source = allowed_source(saved.sources[name], self._config.folders)
            (footage,) = find_footage(source, timezone, one_camera=True).cameras
            camera = Camera(footage, StreamConfig(name=name, tz=timezone))
        values = self._values(name, saved)
        if "start_time" in values:
            values["start_time"] = parse_time(str(values["start_time"]), None)
        return replace(camera, stream=replace(camera.stream, **values))

    def _values(self, name: str, saved: Saved) -> dict[str, Any]:
        changes = saved.changes.get(name, {})
        keys = [key for key in Edit.__struct_fields__ if key in changes]
        return {key: changes[key].value for key in keys if changes[key].replaces == self._in_file(name, key)}

    def _in_file(self, name: str, key: str) -> Any:
        """As it comes back from JSON."""
        value = None if self.is_added(name) else getattr(self._configured[name].stream, key)
        return msgspec.json.decode(msgspec.json.encode(value))

    def _start_time(self, name: str, text: str) -> str:
        camera = self._camera(name, self._saved)
        if camera.footage.source.kind != "file":
            raise InputError(f"{name} is no file, and goes by this computer's clock. Leave out the start time.")
        return parse_time(text, self._config.timezone).isoformat()

    def _check_unwatched(self, source: Source) -> None:
        """Under a second name, a camera's people would count twice, and a file's would leave the first."""
        watched = {name: parse_source(text) for name, text in self._saved.sources.items()}
        watched |= {name: camera.footage.source for name, camera in self._configured.items()}
        for name, other in watched.items():
            if _identity(other) == _identity(source):
                raise InputError(f"The camera {name!r} has that source already. Draw further lines and zones there.")

    def _check_known(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"There is no camera named {name!r:.100}.")


def _identity(source: Source) -> str:
    """The same whatever the login, the camera's mode or the link that leads to it."""
    if source.kind == "url":
        return address_digest(source.address)
    return source.name if source.kind == "pipeline" else os.path.realpath(source.address)


def _with_no_other_shapes(camera: Camera) -> Camera:
    """A recording would otherwise keep those of its last watch."""
    stream = camera.stream
    return replace(
        camera, stream=replace(stream, lines=stream.lines or {}, zones=stream.zones or {}, ignore=stream.ignore or [])
    )
