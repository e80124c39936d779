"""The HTTP API, and the page's files. docs/serve.md describes it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeage.errors import EdgeAgeError, InputError
from edgeage.estimator import Estimator
from edgeage.media.files import read_file
from edgeage.service.asking import Allowance, Workers, json_response, parameters, read_body, whole_number
from edgeage.service.config import Config
from edgeage.service.guard import PAGE_FILES, Guard, refusal
from edgeage.service.metrics import Metrics

MAX_PIXELS = 64_000_000
_MAX_MIN_FACE = 10_000
_PHOTOS_AT_ONCE = 32
_BYTES_AT_ONCE = 128_000_000


class Api:
    def __init__(self, config: Config, estimator: Estimator, health: Callable[[], dict[str, Any]]) -> None:
        self._config = config
        self._estimator = estimator
        self._health = health
        self._metrics = Metrics(health)
        self._photos = Workers(estimator.threads, _PHOTOS_AT_ONCE)
        self._bytes = Allowance(_BYTES_AT_ONCE)

    def app(self, token: str, further_routes: Sequence[Route]) -> ASGIApp:
        routes = [
            Route("/v1/estimate", self._estimate, methods=["POST"]),
            *further_routes,
            Route("/healthz", self._healthz),
            Route("/metrics", lambda _: Response(self._metrics.text(), media_type=CONTENT_TYPE_LATEST)),
            *(Route(path, partial(_page_file, file)) for path, file in PAGE_FILES.items()),
        ]
        handlers: dict[Any, Any] = dict.fromkeys((HTTPException, EdgeAgeError, ClientDisconnect), _explain)
        app = Guard(
            Starlette(routes=routes, exception_handlers=handlers), token, open_to_local=not self._config.http.token
        )
        return self._metrics.timing(app, [route.path for route in routes])

    async def _estimate(self, request: Request) -> Response:
        min_face = whole_number(parameters(request, "min_face"), "min_face", _MAX_MIN_FACE)
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Got a form; expected the image itself as the body: curl --data-binary @photo.jpg")
        max_mb = self._config.http.max_body_mb
        too_large = f"The image is over {max_mb:g} MB. Shrink it, or raise http.max_body_mb."
        with self._photos.requests.taking(), ExitStack() as held:
            body = await read_body(
                request, max_mb * 1e6, too_large, lambda size: held.enter_context(self._bytes.taking(size))
            )
            return await self._photos.answer(self._faces, body, min_face)

    def _faces(self, body: bytes, min_face: int | None) -> dict[str, Any]:
        faces = self._estimator.estimate(read_file(body)._replace(most_pixels=MAX_PIXELS), min_face=min_face)
        return {"faces": [face.to_dict() for face in faces]}

    async def _healthz(self, request: Request) -> Response:
        health = self._health()
        shown = health if request.scope["trusted"] else {"status": health["status"]}
        return json_response(shown, 503 if health["status"] == "failing" else 200)


async def _page_file(file: Path, _: Request) -> Response:
    return FileResponse(file)


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    return refusal(400 if isinstance(error, InputError | ClientDisconnect) else 500, str(error))
