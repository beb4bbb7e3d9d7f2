"""`traineta serve`: starts the dashboard's web server."""

import ipaddress
import json
import os
import socket
from typing import Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError

SHORTEST_TOKEN = 16


def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs TRAINETA_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8642,
    as_json: options.AsJson = False,
    notify: options.Notify = None,
) -> None:
    """Serve a read-only dashboard, with JSON and Prometheus metrics."""
    try:
        import uvicorn

        from traineta.dashboard.app import app_for
        from traineta.dashboard.messenger import Messenger
        from traineta.views.notify.outbox import Outbox
        from traineta.views.notify.receivers import or_the_environments, receivers_in
    except ModuleNotFoundError as error:
        remedy = "run pip install '.[serve]' in traineta's folder"
        raise TrainetaError(f"serve needs {error.name}; {remedy}") from None

    receivers = or_the_environments(receivers_in(notify, "--notify"))
    token = os.environ.get("TRAINETA_TOKEN", "").strip()
    if not _is_loopback(host) and len(token) < SHORTEST_TOKEN:
        secret = f"a secret of {SHORTEST_TOKEN} characters or more"
        raise TrainetaError(f"{host} can be reached by others; set TRAINETA_TOKEN to {secret}")
    listener = _listen(host, port)
    messenger = None
    if receivers.urls:
        messenger = Messenger(Outbox(receivers), bool(notify))
    app = app_for(token or None, messenger)

    url = _url(host, port=listener.getsockname()[1])
    if as_json:
        print(json.dumps({"url": url}), flush=True)
    else:
        print(f"Serving at {url}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if _is_ipv6(host) else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = f"{host}:{port} cannot be used ({error.strerror})"
        raise TrainetaError(f"{cause}; pass --port") from None


def _url(host: str, port: int) -> str:
    if _is_ipv6(host):
        return f"http://[{host}]:{port}/"
    return f"http://{host}:{port}/"


def _is_ipv6(host: str) -> bool:
    return ":" in host


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
