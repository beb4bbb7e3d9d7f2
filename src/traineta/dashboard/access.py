"""Who may see the dashboard: anyone on loopback, or whoever has its token."""

import base64
import contextlib
import re
import secrets

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

# A Host header such as "localhost:8642" or "[::1]".
_LOOPBACK = re.compile(
    r"""
    ( localhost | 127 (\.\d{1,3}){3} | \[::1\] )
    ( :\d{1,5} )?  # the port
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ASK_FOR_THE_TOKEN = (
    "This dashboard needs the TRAINETA_TOKEN that its server was started with. "
    "Reload, and give it as the password, with any user name. A program sends it as a Bearer token."
)


def check_access(request: Request, token: str | None) -> Response | None:
    """The refusal of a request, or None if it may pass.

    Without a token, the Host must be loopback: another site could point its own name here.
    """
    if token is None:
        if _LOOPBACK.fullmatch(request.headers.get("host", "")):
            return None
        return PlainTextResponse("Open this as localhost.", 400)
    if secrets.compare_digest(_credential(request), token.encode()):
        return None
    if "x-requested-with" in request.headers:
        # A page that updates itself says so in place. A challenge would raise a dialog over it.
        return PlainTextResponse(_ASK_FOR_THE_TOKEN, 401)
    challenge = {"WWW-Authenticate": 'Basic realm="traineta"'}
    return PlainTextResponse(_ASK_FOR_THE_TOKEN, 401, challenge)


def _credential(request: Request) -> bytes:
    """The request's Bearer token or Basic password. It is empty if there is neither."""
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credential.encode("latin-1")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            _, _, password = base64.b64decode(credential).partition(b":")
            return password
    return b""
