"""Who may ask: holders of the token. Never other web sites."""

import hmac
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgeage.service.config import is_loopback

_PAGE = Path(__file__).parent / "page"
PAGE_FILES = {"/": _PAGE / "index.html", **{f"/{file.name}": file for file in _PAGE.iterdir()}}  # by path
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src blob: data:; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


def refusal(status: int, message: str) -> JSONResponse:
    headers = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}.get(status)
    return JSONResponse({"error": message.encode(errors="backslashreplace").decode()}, status, headers)


class Guard:
    """With `open_to_local`, programs and pages on this computer may have a photo estimated without the token."""

    def __init__(self, app: ASGIApp, token: str, *, open_to_local: bool) -> None:
        self._app = app
        self._token = token
        self._open_to_local = open_to_local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        app = self._refusal(scope) or self._app
        await app(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        """Also sets `scope["trusted"]`, for the paths that answer others with less."""
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        scope["trusted"] = scheme.lower() == "bearer" and hmac.compare_digest(token.encode(), self._token.encode())
        if self._open_to_local and (refused := _refusal_without_token(scope["path"], headers)):
            return refused
        open_paths = [*PAGE_FILES, "/healthz", *(["/v1/estimate"] if self._open_to_local else [])]
        if scope["trusted"] or scope["path"] in open_paths:
            return None
        return refusal(401, "This service needs its token, in the header Authorization: Bearer TOKEN.")


def _refusal_without_token(path: str, headers: Headers) -> JSONResponse | None:
    host = headers.get("host", "")
    if not _is_local(host):  # another site's name, pointed at this computer
        return refusal(403, "Without http.token, this service answers only as localhost or 127.0.0.1.")
    _, _, origin = headers.get("origin", f"http://{host}").partition("://")
    from_other_site = origin != host or headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if from_other_site and path != "/":  # a link to the page may be anywhere
        return refusal(403, "Pages of other sites may not use this service.")
    return None


def _is_local(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
