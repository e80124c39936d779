"""The routes that show cameras and set them up."""

import base64
import io
import time
from typing import Any, TypeVar

import msgspec
from PIL import Image
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edgeage.arrays import Pixels
from edgeage.errors import InputError
from edgeage.service.allowed import suggested_sources
from edgeage.service.asking import Answer, Workers, parameters, read_body
from edgeage.service.cameras import Cameras
from edgeage.service.config import Config
from edgeage.service.saved import Edit, NewCamera
from edgeage.service.setup import Setup
from edgeage.store.report import visits_by_source
from edgeage.store.store import Store

Body = TypeVar("Body")
_MAX_BODY_BYTES = 1e6
_SHOWN_SIZE = 1280, 1280  # at most


class CameraRoutes:
    def __init__(self, config: Config, store: Store, cameras: Cameras, setup: Setup) -> None:
        self._config = config
        self._store = store
        self._cameras = cameras
        self._setup = setup
        self._changes = Workers(1)

    def routes(self) -> list[Route]:
        views = Workers(2)
        return [
            Route("/v1/cameras", views.endpoint(self._list)),
            Route("/v1/cameras", self._change, methods=["POST", "PATCH", "DELETE"]),
            Route("/v1/frame", views.endpoint(self._frame)),
            Route("/v1/sources", views.endpoint(self._sources)),
        ]

    def _list(self, _: Request) -> Answer:
        with self._store.database.reading_apart() as connection:
            stored = visits_by_source(connection)
        cameras = []
        for name, status in self._cameras.statuses().items():
            watched = self._cameras.get(name)
            start_time = watched.start_time if watched else None
            details = {
                "name": name,
                "visits": stored.get(status["name"], 0),
                "added": self._setup.is_added(name),
                "changed": self._setup.changed(name),
                "file": bool(watched and watched.is_file),
                "start_time": start_time and start_time.astimezone(self._config.timezone).isoformat(),
            }
            cameras.append(status | details)
        return {"cameras": cameras, "setup": self._config.allows_setup}

    async def _change(self, request: Request) -> Response:
        self._check_allowed()
        with self._changes.requests.taking():
            body = await read_body(request, _MAX_BODY_BYTES, "The settings are over 1 MB; expected fewer shapes.")
            return await self._changes.answer(self._apply, request, body)

    def _apply(self, request: Request, body: bytes) -> Answer:
        if request.method == "POST":
            self._setup.add(_decoded(body, NewCamera))
        elif request.method == "PATCH":
            self._setup.change(_name(request), _decoded(body, Edit))
        else:
            self._setup.remove(_name(request))
        return self._list(request)

    def _frame(self, request: Request) -> Answer:
        self._check_allowed()
        name = _name(request)
        if name not in self._setup.names:
            raise HTTPException(404, f"There is no camera named {name!r:.100}.")
        watched = self._cameras.get(name)
        snapshot = watched.check.snapshot if watched else None
        if watched is None or snapshot is None:
            return {"frame": None}
        regions = watched.config.regions
        height, width = snapshot.pixels.shape[:2]
        frame: dict[str, Any] = {
            "picture": _data_url(snapshot.pixels),
            "size": [width, height],
            "first_size": snapshot.first_size,
            "seconds_old": round(time.monotonic() - snapshot.taken_at, 1),
            "people": [person.to_dict() for person in snapshot.people],
            "footprints": watched.check.footprints,
            "lines": regions.lines,
            "zones": {zone: polygon.corners for zone, polygon in regions.zones.items()},
            "ignore": [polygon.corners for polygon in regions.ignored],
            "advice": watched.check.advice(watched.config),
        }
        return {"frame": frame}

    def _sources(self, _: Request) -> Answer:
        self._check_allowed()
        folders = self._config.folders
        return {"folders": list(map(str, folders)), "suggested": suggested_sources(folders)}

    def _check_allowed(self) -> None:
        if not self._config.allows_setup:
            raise HTTPException(403, "Set-up and live frames are turned off, by setup.enabled in the configuration.")


def _name(request: Request) -> str:
    return parameters(request, "name").get("name", "")


def _decoded(body: bytes, kind: type[Body]) -> Body:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The settings are wrong: {error}. A name has 1 to 100 characters.") from None


def _data_url(pixels: Pixels) -> str:
    image = Image.fromarray(pixels[..., ::-1])
    image.thumbnail(_SHOWN_SIZE, Image.Resampling.BILINEAR)
    file = io.BytesIO()
    image.save(file, "JPEG")
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
