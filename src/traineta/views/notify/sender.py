"""The program that delivers messages, in a process of its own.

So a receiver that hangs delays nothing, Apprise is not at work beside a training, and something
outlives a training that is killed. It needs only the standard library, and is run by its path.

It reads lines of JSON: first the URLs, and then `{"send": message}`, or `{"if_killed": message}`
for one that goes out only if the input ends with no `{"if_killed": null}`. `{}` ends the input.
For each delivery that fails it prints a line, which never holds the URL.
"""

import base64
import contextlib
import json
import os
import queue
import signal
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

TIMEOUT_S, LONGEST_LIFE_AFTER_THE_END_S, PARENT_POLL_S = 10, 45, 1.0

Message = dict[str, Any]


class Refused(Exception):
    """A receiver has not taken a message. The text is safe to show."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and lose the message in silence."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def post(url: str, message: Message) -> None:
    parts = urllib.parse.urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "traineta"}
    if login:
        credential = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
        headers["Authorization"] = f"Basic {credential}"
    address = urllib.parse.quote(parts._replace(netloc=host).geturl(), safe="%/:?#[]@!$&'()*+,;=")
    request = urllib.request.Request(address, json.dumps(message).encode(), headers)
    try:
        urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_S).close()
    except urllib.error.HTTPError as error:
        raise Refused(f"HTTP status {error.code}") from None
    except urllib.error.URLError as error:
        raise Refused(type(error.reason).__name__) from None


def hand_to_apprise(url: str, message: Message) -> None:
    import apprise

    title, plain = f"traineta: {message['event'].replace('_', ' ')}", apprise.NotifyFormat.TEXT
    if not apprise.Apprise(url).notify(message["text"], title, body_format=plain):
        raise Refused("Apprise could not deliver it")


def deliver_in_order(url: str, which: str, messages: "queue.SimpleQueue[Message | None]") -> None:
    deliver = post if url.lower().startswith(("http://", "https://")) else hand_to_apprise
    while message := messages.get():
        try:
            deliver(url, message)
        except Exception as error:
            cause = str(error) if isinstance(error, Refused) else type(error).__name__
            with contextlib.suppress(OSError):  # the training may be gone
                os.write(1, f"{which} did not take the message: {cause}\n".encode())


def read_orders(orders: "queue.SimpleQueue[Message | None]") -> None:
    with contextlib.suppress(ValueError):  # a kill may cut the last line short
        for line in open(0, "rb", closefd=False):  # noqa: SIM115
            orders.put(json.loads(line))
    orders.put(None)


def main(parent: int) -> None:
    for name in (
        "SIGINT",
        "SIGTERM",
        "SIGHUP",
        "SIGUSR1",
        "SIGUSR2",
    ):  # Slurm signals us too
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    orders: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
    threading.Thread(target=read_orders, args=[orders], daemon=True).start()
    urls = (orders.get() or {}).get("urls", [])
    outboxes, threads = [], []
    for number, url in enumerate(urls, start=1):  # a thread each, so that none waits for another
        outboxes.append(outbox := queue.SimpleQueue[Message | None]())
        work = url, f"receiver {number}" if len(urls) > 1 else "the receiver", outbox
        threads.append(threading.Thread(target=deliver_in_order, args=work, daemon=True))
        threads[-1].start()
    if_killed = None
    while order := _next_order(orders, parent):
        if_killed = order.get("if_killed", if_killed)
        for outbox in outboxes if "send" in order else ():
            outbox.put(order["send"])
    for outbox in outboxes:
        outbox.put(if_killed)
        outbox.put(None)
    deadline = time.monotonic() + LONGEST_LIFE_AFTER_THE_END_S
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    os._exit(0)  # a thread may be stuck in a receiver


def _next_order(orders: "queue.SimpleQueue[Message | None]", parent: int) -> Message | None:
    """None at the end. A loader's forked workers may hold the input open after a kill."""
    while True:
        try:
            return orders.get(timeout=PARENT_POLL_S)
        except queue.Empty:
            if os.name == "posix" and os.getppid() != parent:
                return None


if __name__ == "__main__":
    main(int(sys.argv[1]))
