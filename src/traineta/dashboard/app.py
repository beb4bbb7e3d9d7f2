"""The dashboard's web application: its pages, its JSON and its metrics."""

import contextlib
import json
import time
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exception_handlers import http_exception_handler, request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import PlainTextResponse
from starlette.exceptions import HTTPException

from traineta.dashboard.access import check_access
from traineta.dashboard.messenger import Messenger
from traineta.dashboard.metrics import prometheus_metrics
from traineta.dashboard.run_page import run_page
from traineta.dashboard.runs_page import MOST_ENDED, runs_page
from traineta.history import database, index
from traineta.history.entry import Entry
from traineta.history.indexer import JournalIndexer
from traineta.history.listing import EVERY_RUN, Listing, list_runs, with_id
from traineta.history.search import Filter, Search, Sort
from traineta.portable.background import PeriodicTask
from traineta.portable.guard import Guard
from traineta.views.templates import CONTENT_POLICY, TEMPLATES

USUAL_COUNT, MOST_ENDED_BETWEEN_LOOKS, CATCH_UP_GAP_S = 50, 200, 2.0
_HEADERS = {
    "Content-Security-Policy": f"{CONTENT_POLICY} 'self'; connect-src 'self'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def _search(
    q: Annotated[str, Query(max_length=200)] = "",
    state: Filter = "all",
    sort: Sort = "end",
    reverse: bool = False,
) -> Search:
    return Search(q, state, sort, reverse)


Count = Annotated[int, Query(ge=0, le=MOST_ENDED)]
Asked = Annotated[Search, Depends(_search)]


def app_for(token: str | None, messenger: Messenger | None = None) -> FastAPI:
    """The application. With a token, every request must give it."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(GZipMiddleware, compresslevel=1)  # for a slow tunnel to a cluster
    _follow_the_journals(messenger)
    _answer_problems_with_pages(app)

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = check_access(request, token) or await proceed(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.get("/")
    def front(request: Request, search: Asked, ended: Count = USUAL_COUNT) -> Response:
        return _html(runs_page(_listing(ended, search), search, dict(request.query_params)))

    @app.get("/live.js")
    def script() -> Response:
        return Response((files(__package__) / "live.js").read_text(), media_type="text/javascript")

    @app.get("/runs/{run}")
    def page(run: str) -> Response:
        return _html(run_page(_entry(run)))

    @app.get("/api/runs")
    def runs(search: Asked, ended: Count = USUAL_COUNT) -> Response:
        found = _listing(ended, search).to_dict()
        return Response(json.dumps(found), media_type="application/json")

    @app.get("/api/runs/{run}")
    def one(run: str) -> Response:
        return Response(json.dumps(_entry(run).to_dict()), media_type="application/json")

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(
            prometheus_metrics(_listing(USUAL_COUNT)), media_type="text/plain; version=0.0.4"
        )

    return app


def _answer_problems_with_pages(app: FastAPI) -> None:
    """A person gets a page with a way back. A program gets JSON, or plain text."""

    def page(request: Request, title: str, cause: str, status: int) -> Response | None:
        if request.url.path.startswith(("/api/", "/metrics")):
            return None
        root = "../" * (request.url.path.count("/") - 1)
        template = TEMPLATES.get_template("dashboard/problem.html")
        return _html(template.render(title=title, cause=cause, root=root), status)

    @app.exception_handler(database.HistoryError)
    def no_history(request: Request, error: Exception) -> Response:
        shown = page(request, "The history cannot be read", str(error), 503)
        return shown or PlainTextResponse(str(error), 503)

    @app.exception_handler(HTTPException)
    async def not_found(request: Request, error: HTTPException) -> Response:
        cause = "No run has this address. It may have been removed, or be in another history."
        shown = page(request, "Not found", cause, 404) if error.status_code == 404 else None
        return shown or await http_exception_handler(request, error)

    @app.exception_handler(RequestValidationError)
    async def wrong_query(request: Request, error: RequestValidationError) -> Response:
        cause = "; ".join(f"{it['loc'][-1]}: {it['msg']}" for it in error.errors())
        shown = page(request, "This address is wrong", f"{cause}.", 422)
        return shown or await request_validation_exception_handler(request, error)


def _follow_the_journals(messenger: Messenger | None) -> None:
    """Indexes the journals now, and from then on in a thread, so that no page waits for it."""
    followed: dict[Path, JournalIndexer] = {}

    def catch_up() -> float:
        began = time.monotonic()
        with database.connect() as connection:
            index.catch_up_on_all(connection, followed)
        if messenger:
            messenger.see(_listing(MOST_ENDED_BETWEEN_LOOKS))
        return max(CATCH_UP_GAP_S, 20 * (time.monotonic() - began))

    def catch_up_if_it_can() -> float:
        with contextlib.suppress(database.HistoryError):  # each page says so meanwhile
            return min(catch_up(), 60)
        return CATCH_UP_GAP_S

    catch_up()
    PeriodicTask("follow the journals", Guard(), catch_up_if_it_can, CATCH_UP_GAP_S)


def _listing(ended: int, search: Search = EVERY_RUN) -> Listing:
    with database.connect() as connection:
        return list_runs(connection, time.time(), ended, search)


def _entry(run: str) -> Entry:
    with database.connect() as connection:
        if found := with_id(connection, run, time.time()):
            return found[0]
    raise HTTPException(404, "No run has this id.")


def _html(text: str, status: int = 200) -> Response:
    return Response(text.encode(errors="replace"), status, media_type="text/html")
