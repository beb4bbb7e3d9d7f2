"""Hands messages to the sender's process, and never waits for a receiver."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from traineta.portable.background import BackgroundWriter, start_thread
from traineta.views.notify.messages import message
from traineta.views.notify.outlook import Outlook
from traineta.views.notify.policy import Told, decide
from traineta.views.notify.receivers import Receivers

LAST_MESSAGE_WAIT_S = 3.0


class DeliveryError(Exception):
    """A receiver has not taken a message."""


def _print(failure: Exception) -> None:
    print(f"traineta: {failure}", file=sys.stderr)


class Outbox:
    """The way to the receivers. `on_failure` is called in a thread."""

    def __init__(
        self, receivers: Receivers, on_failure: Callable[[Exception], object] = _print
    ) -> None:
        self._process = process = subprocess.Popen(
            [sys.executable, str(Path(__file__).with_name("sender.py")), str(os.getpid())],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert process.stdin
        self._writer = BackgroundWriter(self._write, process.stdin.close)
        self._failures = start_thread(lambda: self._pass_on_failures(on_failure))
        self._order(urls=receivers.urls)

    def tell_if_due(self, told: Told, now: Outlook) -> Told:
        """Sends the message that the policy asks for, and gives what has then been told."""
        told_then, event = decide(told, now)
        if event:
            self.send(message(event, now, told))
        return told_then

    def send(self, message: dict[str, Any]) -> None:
        self._order(send=message)

    def send_if_killed(self, message: dict[str, Any] | None) -> None:
        """It goes out if this process ends without `close`. It replaces the one before."""
        self._order(if_killed=message)

    def close(self, wait_s: float = LAST_MESSAGE_WAIT_S) -> bool:
        """Whether all was dealt with in that time. If not, the sender goes on by itself."""
        self.send_if_killed(None)
        self._order()  # a forked child may hold the pipe open, so its end would go unseen
        self._writer.close(wait_s)
        self._failures.join(wait_s)
        return not self._failures.is_alive()

    def _order(self, **order: object) -> None:
        self._writer.put(json.dumps(order).encode() + b"\n")

    def _write(self, lines: bytes) -> None:
        assert self._process.stdin
        while lines:
            lines = lines[self._process.stdin.write(lines) :]

    def _pass_on_failures(self, on_failure: Callable[[Exception], object]) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                on_failure(DeliveryError(line.decode().strip()))
        if self._process.wait():
            on_failure(DeliveryError("the process that sends messages has died"))
