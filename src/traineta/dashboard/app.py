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

USUAL_ENDED_COUNT = 50
MOST_ENDED_BETWEEN_LOOKS = 200
CATCH_UP_GAP_S = 2.0
LONGEST_CATCH_UP_GAP_S = 15  # so that trouble shows within a minute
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


EndedCount = Annotated[int, Query(ge=0, le=MOST_ENDED)]
SearchQuery = Annotated[Search, Depends(_search)]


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
        response = check_access(request, token)
        if response is None:
            response = await proceed(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.get("/")
    def front_page(
        request: Request, search: SearchQuery, ended: EndedCount = USUAL_ENDED_COUNT
    ) -> Response:
        return _html(runs_page(_listing(ended, search), search, dict(request.query_params)))

    @app.get("/live.js")
    def live_script() -> Response:
        return Response((files(__package__) / "live.js").read_text(), media_type="text/javascript")

    @app.get("/runs/{run}")
    def page_of_run(run: str) -> Response:
        return _html(run_page(_entry(run)))

    @app.get("/api/runs")
    def runs_as_json(search: SearchQuery, ended: EndedCount = USUAL_ENDED_COUNT) -> Response:
        return _json(_listing(ended, search).to_dict())

    @app.get("/api/runs/{run}")
    def run_as_json(run: str) -> Response:
        return _json(_entry(run).to_dict())

    @app.get("/metrics")
    def metrics() -> Response:
        text = prometheus_metrics(_listing(USUAL_ENDED_COUNT))
        return Response(text, media_type="text/plain; version=0.0.4")

    return app


def _answer_problems_with_pages(app: FastAPI) -> None:
    """Answers a person's failed request with a page. A program gets JSON, or plain text."""

    @app.exception_handler(database.HistoryError)
    def no_history(request: Request, error: Exception) -> Response:
        if _is_from_a_program(request):
            return PlainTextResponse(str(error), 503)
        return _problem_page(request, "The history cannot be read", str(error), 503)

    @app.exception_handler(HTTPException)
    async def not_found(request: Request, error: HTTPException) -> Response:
        if error.status_code != 404 or _is_from_a_program(request):
            return await http_exception_handler(request, error)
        cause = "No run has this address. It may have been removed, or be in another history."
        return _problem_page(request, "Not found", cause, 404)

    @app.exception_handler(RequestValidationError)
    async def wrong_query(request: Request, error: RequestValidationError) -> Response:
        if _is_from_a_program(request):
            return await request_validation_exception_handler(request, error)
        cause = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        return _problem_page(request, "This address is wrong", f"{cause}.", 422)


def _is_from_a_program(request: Request) -> bool:
    return request.url.path.startswith(("/api/", "/metrics"))


def _problem_page(request: Request, title: str, cause: str, status: int) -> Response:
    """A page that names a problem, with a way back to the list of runs."""
    root = "../" * (request.url.path.count("/") - 1)
    template = TEMPLATES.get_template("dashboard/problem.html")
    return _html(template.render(title=title, cause=cause, root=root), status)


def _follow_the_journals(messenger: Messenger | None) -> None:
    """Indexes the journals now, and from then on in a thread, so that no page waits for it."""
    followed: dict[Path, JournalIndexer] = {}

    def catch_up() -> float:
        """Indexes what is new, and returns the seconds to rest: far more than that took."""
        began = time.monotonic()
        with database.connect() as connection:
            index.catch_up_on_all(connection, followed)
        if messenger:
            messenger.send_due_messages(_listing(MOST_ENDED_BETWEEN_LOOKS))
        return max(CATCH_UP_GAP_S, 20 * (time.monotonic() - began))

    def catch_up_if_it_can() -> float:
        # While the history cannot be read, each page says so.
        with contextlib.suppress(database.HistoryError):
            return min(catch_up(), LONGEST_CATCH_UP_GAP_S)
        if messenger:
            messenger.note_outage(time.time())
        return CATCH_UP_GAP_S

    catch_up()
    PeriodicTask("follow the journals", Guard(), catch_up_if_it_can, CATCH_UP_GAP_S)


def _listing(ended: int, search: Search = EVERY_RUN) -> Listing:
    with database.connect() as connection:
        return list_runs(connection, time.time(), ended, search)


def _entry(run: str) -> Entry:
    with database.connect() as connection:
        entries = with_id(connection, run, time.time())
    if not entries:
        raise HTTPException(404, "No run has this id.")
    return entries[0]


def _json(content: object) -> Response:
    return Response(json.dumps(content), media_type="application/json")


def _html(text: str, status: int = 200) -> Response:
    return Response(text.encode(errors="replace"), status, media_type="text/html")
