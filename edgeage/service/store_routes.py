"""The routes that ask the store: search, counts and reports."""

import io
from datetime import datetime, tzinfo
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edgeage.errors import InputError
from edgeage.parsing import parse_age, parse_groups
from edgeage.population.counting import DEFAULT_METHOD, PAPER_GROUPS
from edgeage.population.ranking import DEFAULT_TOP
from edgeage.reports.counts import count_report
from edgeage.reports.groups import DEFAULT_GROUPS, parse_named_groups
from edgeage.reports.table import WRITERS, Table
from edgeage.reports.visits import visit_table
from edgeage.service.asking import FILTERS, Answer, Workers, parameters, whole_number
from edgeage.service.near import search_near
from edgeage.store.filters import Filters, parse_filters
from edgeage.store.store import Store
from edgeage.times import checked_timezone, timezone_name

MAX_MATCHES = 1000
_MEDIA_TYPES = {"csv": "text/csv", "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}


class StoreRoutes:
    def __init__(self, store: Store, timezone: tzinfo | None) -> None:
        self._store = store
        self._default_timezone = timezone

    def routes(self) -> list[Route]:
        queries = Workers(1)
        reports = Workers(2)  # so that the page goes on during a long download
        return [
            Route("/v1/search", queries.endpoint(self._search)),
            Route("/v1/near", queries.endpoint(self._near)),
            Route("/v1/count", queries.endpoint(self._count)),
            Route("/v1/names", queries.endpoint(self._names)),
            Route("/v1/models", queries.endpoint(self._models)),
            Route("/v1/defaults", queries.endpoint(self._defaults)),
            Route("/v1/report", reports.endpoint(self._report)),
            Route("/v1/visits", reports.endpoint(self._visits)),
        ]

    def _search(self, request: Request) -> Answer:
        given = parameters(request, "age", "top", *FILTERS)
        age = parse_age(given.get("age", ""))
        top = whole_number(given, "top", MAX_MATCHES) or DEFAULT_TOP
        matches = self._store.search(age, top, **parse_filters(given, self._timezone(given)))
        return {"matches": [match.to_dict() for match in matches]}

    def _near(self, request: Request) -> Answer:
        given = parameters(request, "age", *FILTERS)
        tz = self._timezone(given)
        return search_near(self._store, parse_age(given.get("age", "")), tz, parse_filters(given, tz))

    def _count(self, request: Request) -> Answer:
        given = parameters(request, "by", "groups", "method", *FILTERS)
        groups = parse_groups(given["groups"]) if "groups" in given else PAPER_GROUPS
        method = given.get("method", DEFAULT_METHOD)
        tz = self._timezone(given)
        rows = self._store.count(
            _breakdown(given.get("by")), groups=groups, method=method, tz=tz, **parse_filters(given, tz)
        )
        return {"rows": [row.to_dict() for row in rows]}

    def _names(self, _: Request) -> Answer:
        return self._store.names()

    def _models(self, _: Request) -> Answer:
        return {"models": [model.to_dict() for model in self._store.models()]}

    def _defaults(self, _: Request) -> Answer:
        tz = self._default_timezone
        return {"timezone": timezone_name(tz), "today": datetime.now(tz).date().isoformat(), "groups": DEFAULT_GROUPS}

    def _report(self, request: Request) -> Answer:
        given = parameters(request, "by", "groups", "format", *FILTERS)
        form = _format(given, "json", *WRITERS)
        tz = self._timezone(given)
        groups = parse_named_groups(given.get("groups", DEFAULT_GROUPS))
        report = count_report(self._store, given.get("by", "hour"), groups, tz, Filters(**parse_filters(given, tz)))
        return report.to_dict() if form == "json" else _download(report.table(), form)

    def _visits(self, request: Request) -> Answer:
        given = parameters(request, "format", *FILTERS)
        form = _format(given, *WRITERS)
        tz = self._timezone(given)
        with visit_table(self._store, tz, Filters(**parse_filters(given, tz))) as table:
            return _download(table, form)

    def _timezone(self, given: dict[str, str]) -> tzinfo | None:
        return checked_timezone(given.get("tz", self._default_timezone))


def _breakdown(text: str | None) -> Any:
    """One, or several with commas between."""
    return tuple(text.split(",")) if text and "," in text else text


def _format(given: dict[str, str], *choices: str) -> str:
    """By default the first choice."""
    form = given.get("format", choices[0])
    if form not in choices:
        raise InputError(f"format is {form!r:.40}; expected one of {', '.join(choices)}.")
    return form


def _download(table: Table, form: str) -> Response:
    file = io.BytesIO()
    WRITERS[form](table, file)
    headers = {"content-disposition": f'attachment; filename="{table.name}.{form}"'}
    return Response(file.getvalue(), headers=headers, media_type=_MEDIA_TYPES[form])
