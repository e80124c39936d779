"""Reads the service's TOML file, and checks its settings against each other and the disk."""

import ipaddress
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

import platformdirs

from edgeage.errors import EdgeAgeError, InputError
from edgeage.media.footage import Footage, find_footage
from edgeage.media.sources import parse_source
from edgeage.models.manifest import Model, bundled_names
from edgeage.parsing import parse_time
from edgeage.service.schema import CameraTable, EstimatorTable, Http, Mqtt, SetupTable, TopTable
from edgeage.service.tables import TomlTable
from edgeage.times import checked_timezone
from edgeage.visits.config import StreamConfig
from edgeage.visits.stream import refuse_start_time, stream_name

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

TOKEN_VARIABLE = "EDGEAGE_TOKEN"
_MAX_BYTES = 1 << 20
_MODEL_TASKS = {"face": "face-age", "gait": "gait-age", "people": "person-detector"}


@dataclass(frozen=True)
class Camera:
    footage: Footage
    stream: StreamConfig

    @property
    def name(self) -> str:
        return stream_name(self.footage, self.stream)


@dataclass(frozen=True)
class Config:
    db: Path
    retention_days: float | None
    timezone: tzinfo | None
    estimator: dict[str, Any]  # keywords for `Estimator`
    http: Http
    cameras: list[Camera]
    mqtt: Mqtt | None
    allows_setup: bool  # on the page
    folders: list[Path]  # whose files may be added there
    secret_file: Path | None = None  # the TOML file, if it holds a token or a password


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def read_config(
    path: Path | None, *, db: Path | None = None, host: str | None = None, port: int | None = None
) -> Config:
    """The keywords are the command line's, and come before the file's. Paths in the file start from its folder."""
    with _errors_in(str(path or "The settings")):
        folder = path.parent if path else Path()
        top = TomlTable(_read_toml(path) if path else {}, "").convert(TopTable)
        with _errors_in("timezone"):
            timezone = checked_timezone(top.timezone)
        if db is None:
            db = _beside(folder, top.db) if top.db else platformdirs.user_data_path("edgeage") / "visits.db"
        cameras = _cameras(top.camera, folder, timezone)
        mqtt = None if top.mqtt is None else _mqtt(top.mqtt, folder)
        setup = TomlTable(top.setup, "setup").convert(SetupTable)
        has_addresses = any(camera.footage.source.kind in ("url", "pipeline") for camera in cameras)
        has_secrets = has_addresses or (mqtt and mqtt.password) or "token" in TomlTable(top.http, "http").entries
        return Config(
            db=db,
            retention_days=top.retention_days,
            timezone=timezone,
            http=_http(top.http, host, port),
            estimator=_estimator(top.estimator, folder),
            cameras=cameras,
            mqtt=mqtt,
            allows_setup=setup.enabled,
            folders=[_beside(folder, path).absolute() for path in setup.folders],
            secret_file=path if has_secrets else None,
        )


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise InputError("it is over 1 MB; expected a TOML file of settings.")
        parsed: dict[str, Any] = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise InputError("it is not in UTF-8, as TOML has to be. Save it with that encoding.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"it is not valid TOML: {error}.") from error
    if not parsed:
        raise InputError("it holds no settings; expected at least one. Leave out --config to use the defaults.")
    return parsed


def _http(entries: dict[str, Any], host: str | None, port: int | None) -> Http:
    table = TomlTable(entries, "http")
    table.convert(Http)  # a wrong value in the file is an error also where it is overridden
    table.entries |= _given({"host": host, "port": port, "token": os.environ.get(TOKEN_VARIABLE) or None})
    http = table.convert(Http)
    if not (http.token or is_loopback(http.host)):
        raise InputError(
            f"http.host is {http.host}, open to other computers; expected http.token or {TOKEN_VARIABLE} too."
        )
    return http


def _estimator(entries: dict[str, Any], folder: Path) -> dict[str, Any]:
    keywords = _given(asdict(TomlTable(entries, "estimator").convert(EstimatorTable)))
    for key, task in _MODEL_TASKS.items():
        if key in keywords:
            if keywords[key] not in bundled_names():
                keywords[key] = _beside(folder, keywords[key])
            with _errors_in(f"estimator.{key}"):
                Model(keywords[key], task)
    return keywords


def _cameras(tables: list[dict[str, Any]], folder: Path, timezone: tzinfo | None) -> list[Camera]:
    cameras = []
    for number, entries in enumerate(tables, 1):
        cameras += _cameras_of(entries, f"camera[{number}]", folder, timezone)
    if len({camera.name for camera in cameras}) < len(cameras):
        raise InputError("camera.name is the same for two cameras; expected a name for each.")
    return cameras


def _cameras_of(entries: dict[str, Any], label: str, folder: Path, timezone: tzinfo | None) -> list[Camera]:
    """One, unless the source is a folder that holds several cameras' files."""
    table = TomlTable(entries, "camera", label)
    with _errors_in(f"{label}.tz"):
        timezone = checked_timezone(table.entries.get("tz", timezone))
    start_time = table.entries.get("start_time")
    if isinstance(start_time, datetime) and start_time.tzinfo is None and timezone:
        with _errors_in(f"{label}.start_time"):
            table.entries["start_time"] = parse_time(start_time.isoformat(), timezone)
    stream = replace(StreamConfig(**table.stream_settings()), tz=timezone)
    address = table.convert(CameraTable).source
    with _errors_in(f"{label}.source"):
        source = parse_source(address)
    if source.kind == "file":
        address = _existing_file(folder, source.address, key=f"{label}.source", shown=source.name)
    with _errors_in(label):
        if source.is_always_live or source.address.startswith(("rtsp", "rtmp")):
            refuse_start_time(source.name, stream)
        found = find_footage(address, timezone, one_camera=bool(stream.name or stream.start_time))
        if found.errors:
            raise found.errors[0]
    return [Camera(footage, stream) for footage in found.cameras]


def _mqtt(entries: dict[str, Any], folder: Path) -> Mqtt:
    mqtt = TomlTable(entries, "mqtt").convert(Mqtt)
    if mqtt.password and not mqtt.username:
        raise InputError("mqtt.password is given alone; expected mqtt.username too.")
    if mqtt.ca_file:
        ca_file = _existing_file(folder, mqtt.ca_file, key="mqtt.ca_file", shown=mqtt.ca_file)
        return replace(mqtt, ca_file=ca_file, tls=True)
    return mqtt


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _existing_file(folder: Path, path: str, *, key: str, shown: str) -> str:
    file = _beside(folder, path)
    if not os.path.exists(file):  # noqa: PTH110 - Path.exists raises on a name that is too long
        raise InputError(f"{key} is {shown!r:.80}, which is no file in {folder}; expected one that exists.")
    return str(file)


def _beside(folder: Path, path: str) -> Path:
    return folder / Path(path).expanduser()


@contextmanager
def _errors_in(label: str) -> Iterator[None]:
    try:
        yield
    except EdgeAgeError as error:
        raise InputError(f"{label}: {error}") from None
