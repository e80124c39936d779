"""What all routes share: a request's parameters and body, and limits on the work in progress."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from edgeage.errors import InputError
from edgeage.store.filters import Filters

FILTERS = *Filters.declared(), "tz"
_UPLOAD_SECONDS = 30
_REQUESTS_AT_ONCE = 16
# In a query string, a plus sign that was not escaped arrives as a space: after an age, or before a time's offset.
_MAY_HOLD_PLUS = "age", "groups", *(name for name, declared in Filters.declared().items() if declared.is_time)
_PLUS = re.compile(r"(?<=\d) (?=$|,)|(?<=:\d\d) (?=\d\d:?\d\d$)|(?<=\.\d{3}) |(?<=\.\d{6}) ")
Answer = dict[str, Any] | Response


class Allowance:
    """Used from the event loop only. Past it, a request is refused at once, not queued."""

    def __init__(self, amount: int) -> None:
        self._left = amount

    @contextmanager
    def taking(self, amount: int = 1) -> Iterator[None]:
        if amount > self._left:
            raise HTTPException(503, "The service is busy. Try again in a moment.")
        self._left -= amount
        try:
            yield
        finally:
            self._left += amount


class Workers:
    """Threads for one kind of request, so that a slow kind holds up no other."""

    def __init__(self, threads: int, at_once: int = _REQUESTS_AT_ONCE) -> None:
        self.requests = Allowance(at_once)
        self._pool = ThreadPoolExecutor(threads)

    async def answer(self, work: Callable[..., Answer], *arguments: Any) -> Response:
        def respond() -> Response:
            answer = work(*arguments)
            return answer if isinstance(answer, Response) else json_response(answer)

        return await asyncio.get_running_loop().run_in_executor(self._pool, respond)

    def endpoint(self, work: Callable[[Request], Answer]) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            with self.requests.taking():
                return await self.answer(work, request)

        return handle


def json_response(content: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(content, separators=(",", ":"), allow_nan=False), status, media_type="application/json")


async def read_body(
    request: Request, max_bytes: float, too_large: str, on_part: Callable[[int], None] = lambda _: None
) -> bytes:
    """`on_part` gets the size of each part as it comes."""

    async def read() -> bytes:
        parts = []
        size = 0
        async for part in request.stream():
            size += len(part)
            if size > max_bytes:
                raise HTTPException(413, too_large)
            on_part(len(part))
            parts.append(part)
        return b"".join(parts)

    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise HTTPException(413, too_large)
    try:
        return await asyncio.wait_for(read(), _UPLOAD_SECONDS)
    except asyncio.TimeoutError:
        raise HTTPException(408, f"The upload did not arrive within {_UPLOAD_SECONDS} s.") from None


def parameters(request: Request, *known: str) -> dict[str, str]:
    """Those that are not empty. A mistyped filter is an error, not a count of everyone."""
    query = request.query_params
    given = {}
    for name, text in query.items():
        if name not in known or len(query.getlist(name)) > 1:
            raise InputError(f"The parameter {name!r:.40} is unknown or repeated; expected some of {', '.join(known)}.")
        if text:
            given[name] = _PLUS.sub("+", text) if name in _MAY_HOLD_PLUS else text
    return given


def whole_number(given: dict[str, str], name: str, maximum: int) -> int | None:
    text = given.get(name)
    if text is None:
        return None
    if not (re.fullmatch(r"\d{1,8}", text) and 1 <= int(text) <= maximum):
        raise InputError(f"{name} is {text!r:.40}; expected a whole number from 1 to {maximum}.")
    return int(text)
