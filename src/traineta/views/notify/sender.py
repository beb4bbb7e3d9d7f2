"""The program that delivers messages, in a process of its own.

So a receiver that hangs delays nothing, Apprise is not at work beside a training, and something
outlives a training that is killed. It is run by its path, and a plain webhook needs only the
standard library.

It reads lines of JSON: first the URLs, and then `{"send": message}`, or `{"if_killed": message}`
for one that goes out only if the input ends with no `{"if_killed": null}`. `{}` ends the input.
With `"unless_alive": pid`, that message is held back if that process lives on.
For each delivery that fails it prints a line, which never holds the URL.
"""

import base64
import contextlib
import importlib
import ipaddress
import json
import os
import queue
import re
import signal
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

TIMEOUT_S = 10
LONGEST_LIFE_AFTER_THE_END_S = 45
PARENT_POLL_S = 1.0
KILLED_TOGETHER_S = 0.3
# Matches the end of a domain, such as ".com". No public service has a bare name or an address.
_TOP_LEVEL_DOMAIN = re.compile(r"\.[a-z]+$")

Message = dict[str, Any]
MessageQueue = queue.SimpleQueue[Message | None]  # None marks its end


class Refused(Exception):
    """A receiver has not taken a message. The text is safe to show."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Refuses a redirect, which would turn the POST into a GET and lose the message in silence."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def post(url: str, message: Message) -> None:
    """Posts a message as JSON. A login in the URL goes as Basic authentication."""
    parts = urllib.parse.urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "traineta"}
    if login:
        credential = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
        headers["Authorization"] = f"Basic {credential}"
    address = urllib.parse.quote(parts._replace(netloc=host).geturl(), safe="%/:?#[]@!$&'()*+,;=")
    body = json.dumps(message).encode()
    proxies = _proxies_for(urllib.parse.urlsplit(address))
    if proxies.get(parts.scheme, "").startswith("socks"):
        _post_through_socks(address, body, headers, proxies)
        return
    opener = urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler(proxies))
    try:
        opener.open(urllib.request.Request(address, body, headers), timeout=TIMEOUT_S).close()
    except urllib.error.HTTPError as error:
        raise Refused(f"HTTP status {error.code}") from None
    except urllib.error.URLError as error:
        raise Refused(type(error.reason).__name__) from None


def _proxies_for(address: urllib.parse.SplitResult) -> dict[str, str]:
    """The proxy to use, if any, under its scheme. urllib passes over ALL_PROXY, and networks."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(address.netloc):
        return {}
    for exception in proxies.get("no", "").split(","):
        with contextlib.suppress(ValueError):
            network = ipaddress.ip_network(exception.strip(), strict=False)
            if ipaddress.ip_address(address.hostname or "") in network:
                return {}
    return {address.scheme: proxy}


def _post_through_socks(
    address: str, body: bytes, headers: dict[str, str], proxies: dict[str, str]
) -> None:
    """Posts with the packages of the extra `notify`, since urllib cannot speak SOCKS."""
    try:
        importlib.import_module("socks")
        requests = importlib.import_module("requests")
    except ImportError:
        raise Refused("a SOCKS proxy needs pip install '.[notify]' in traineta's folder") from None
    answer = requests.post(
        address, body, headers=headers, proxies=proxies, timeout=TIMEOUT_S, allow_redirects=False
    )
    if answer.status_code >= 300:
        raise Refused(f"HTTP status {answer.status_code}")


def hand_to_apprise(url: str, message: Message) -> None:
    import apprise

    # By default a chat would show Apprise's name, and fetch its pictures.
    sender = apprise.AppriseAsset(app_id="traineta", image_url_mask="", image_url_logo="")
    title = f"traineta: {message['event'].replace('_', ' ')}"
    # The text is safe in a chat as it is, and Teams would show the backslashes of an escaped one.
    body_format: Any = None if _is_http(url) else apprise.NotifyFormat.TEXT
    if not apprise.Apprise(url, sender).notify(message["text"], title, body_format=body_format):
        raise Refused("Apprise could not deliver it")


def is_for_apprise(url: str) -> bool:
    """Whether a URL is one of Apprise's own, or the webhook of a service that it knows."""
    if not _is_http(url):
        return True
    if not _TOP_LEVEL_DOMAIN.search(urllib.parse.urlsplit(url).hostname or ""):
        return False
    try:
        import apprise
    except ImportError:
        return False
    return apprise.Apprise.instantiate(url) is not None


def _is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def deliver_in_order(url: str, label: str, messages: MessageQueue) -> None:
    """Delivers a queue's messages to one receiver, and prints a line for each that fails."""
    while message := messages.get():
        try:
            deliver = hand_to_apprise if is_for_apprise(url) else post
            deliver(url, message)
        except Exception as error:
            cause = str(error) if isinstance(error, Refused) else type(error).__name__
            # The training, which reads this line, may be gone.
            with contextlib.suppress(OSError):
                os.write(1, f"{label} did not take the message: {cause}\n".encode())


def read_orders(orders: MessageQueue) -> None:
    """Queues each line of standard input, and then None."""
    # A kill may cut the last line short.
    with contextlib.suppress(ValueError):
        for line in open(0, "rb", closefd=False):  # noqa: SIM115
            orders.put(json.loads(line))
    orders.put(None)


def main(parent: int) -> None:
    """Carries out the orders of the process `parent`, and exits soon after their end."""
    _ignore_signals()
    orders = MessageQueue()
    threading.Thread(target=read_orders, args=[orders], daemon=True).start()
    first_order = orders.get() or {}
    outboxes, threads = _start_deliveries(first_order.get("urls", []))

    if_killed = None
    unless_alive = None
    while order := _next_order(orders, parent):
        if_killed = order.get("if_killed", if_killed)
        unless_alive = order.get("unless_alive", unless_alive)
        if "send" in order:
            for outbox in outboxes:
                outbox.put(order["send"])

    if if_killed and unless_alive and _lives_on(unless_alive):
        if_killed = None
    for outbox in outboxes:
        outbox.put(if_killed)
        outbox.put(None)
    deadline = time.monotonic() + LONGEST_LIFE_AFTER_THE_END_S
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    # A thread may be stuck in a receiver, so the exit waits for nothing.
    os._exit(0)


def _lives_on(pid: int) -> bool:
    """Whether a process has outlived our parent, and is not just being killed with it."""
    import psutil

    time.sleep(KILLED_TOGETHER_S)
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _ignore_signals() -> None:
    """Ignores the signals that end a training, since Slurm sends them to this process too."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)


def _start_deliveries(urls: list[str]) -> tuple[list[MessageQueue], list[threading.Thread]]:
    """Gives each receiver a queue and a thread, so that none waits for another."""
    outboxes = []
    threads = []
    for number, url in enumerate(urls, start=1):
        label = f"receiver {number}" if len(urls) > 1 else "the receiver"
        outbox = MessageQueue()
        thread = threading.Thread(target=deliver_in_order, args=(url, label, outbox), daemon=True)
        thread.start()
        outboxes.append(outbox)
        threads.append(thread)
    return outboxes, threads


def _next_order(orders: MessageQueue, parent: int) -> Message | None:
    """The next order, or None once the input has ended or the parent has gone."""
    while True:
        try:
            return orders.get(timeout=PARENT_POLL_S)
        except queue.Empty:
            # A loader's forked workers may hold the input open after a kill.
            if os.name == "posix" and os.getppid() != parent:
                return None


if __name__ == "__main__":
    main(int(sys.argv[1]))
