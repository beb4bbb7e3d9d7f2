"""The dashboard's web application: its pages, its JSON and its metrics."""

import contextlib
import json
import time
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse

from traineta.dashboard.access import check_access
from traineta.dashboard.metrics import prometheus_metrics
from traineta.dashboard.run_page import run_page
from traineta.history import database, index
from traineta.history.entry import Entry
from traineta.history.indexer import JournalIndexer
from traineta.history.listing import Listing, list_runs, with_id
from traineta.portable.background import PeriodicTask
from traineta.portable.guard import Guard
from traineta.views.listing import node_row, run_row, will_miss
from traineta.views.templates import TEMPLATES

USUAL_COUNT, CATCH_UP_GAP_S, RUN_PAGE_REFRESH_S = 50, 2.0, 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "script-src 'self'; connect-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Count = Annotated[int, Query(ge=0, le=100_000)]


def app_for(token: str | None) -> FastAPI:
    """The application. With a token, every request must give it."""
    app = FastAPI(openapi_url=None)
    _follow_the_journals()

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = check_access(request, token) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(database.HistoryError)
    def no_history(_: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error), 503)

    @app.get("/")
    def front(ended: Count = USUAL_COUNT) -> Response:
        listing = _listing(ended)
        rows = [(entry, run_row(entry), will_miss(entry)) for entry in listing.runs]
        nodes = [node_row(node, listing.now) for node in listing.nodes]
        return _html(
            TEMPLATES.get_template("runs.html").render(rows=rows, nodes=nodes, total=listing.total)
        )

    @app.get("/live.js")
    def script() -> Response:
        return Response((files(__package__) / "live.js").read_text(), media_type="text/javascript")

    @app.get("/runs/{run}")
    def page(run: str) -> Response:
        entry = _entry(run)
        response = _html(run_page(entry.snapshot))
        response.headers.update({"Refresh": str(RUN_PAGE_REFRESH_S)} if entry.is_live else {})
        return response

    @app.get("/api/runs")
    def runs(ended: Count = USUAL_COUNT) -> Response:
        return Response(json.dumps(_listing(ended).to_dict()), media_type="application/json")

    @app.get("/api/runs/{run}")
    def one(run: str) -> Response:
        return Response(json.dumps(_entry(run).to_dict()), media_type="application/json")

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(
            prometheus_metrics(_listing(USUAL_COUNT)), media_type="text/plain; version=0.0.4"
        )

    return app


def _follow_the_journals() -> None:
    """Indexes the journals now, and from then on in a thread, so that no page waits for it."""
    followed: dict[Path, JournalIndexer] = {}

    def catch_up() -> float:
        began = time.monotonic()
        with database.connect() as connection:
            index.catch_up_on_all(connection, followed)
        return max(CATCH_UP_GAP_S, 20 * (time.monotonic() - began))

    def catch_up_if_it_can() -> float:
        with contextlib.suppress(database.HistoryError):  # each page says so meanwhile
            return min(catch_up(), 60)
        return CATCH_UP_GAP_S

    catch_up()
    PeriodicTask("follow the journals", Guard(), catch_up_if_it_can, CATCH_UP_GAP_S)


def _listing(ended: int) -> Listing:
    with database.connect() as connection:
        return list_runs(connection, time.time(), ended)


def _entry(run: str) -> Entry:
    with database.connect() as connection:
        if found := with_id(connection, run, time.time()):
            return found[0]
    raise HTTPException(404, "No run has this id.")


def _html(text: str) -> Response:
    return Response(text.encode(errors="replace"), media_type="text/html")
