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
from traineta.views.notify.services import in_apprises_spelling

LAST_MESSAGE_WAIT_S = 3.0


class DeliveryError(Exception):
    """A receiver has not taken a message."""


def _print_failure(failure: Exception) -> None:
    print(f"traineta: {failure}", file=sys.stderr)


class Outbox:
    """The way to the receivers. `on_failure` is called in a thread."""

    def __init__(
        self, receivers: Receivers, on_failure: Callable[[Exception], object] = _print_failure
    ) -> None:
        self._process = subprocess.Popen(
            [sys.executable, str(Path(__file__).with_name("sender.py")), str(os.getpid())],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._process.stdin
        self._writer = BackgroundWriter(self._write, self._process.stdin.close)
        self._failure_thread = start_thread(lambda: self._pass_on_failures(on_failure))
        self._order(urls=[in_apprises_spelling(url) for url in receivers.urls])

    def tell_if_due(self, record: Told, now: Outlook) -> Told:
        """Sends the message that the policy asks for, and gives what has then been told."""
        updated, event = decide(record, now)
        if event:
            self.send(message(event, now, record))
        return updated

    def send(self, message: dict[str, Any]) -> None:
        """Sends a message to every receiver, without waiting."""
        self._order(send=message)

    def send_if_killed(
        self, message: dict[str, Any] | None, unless_alive: int | None = None
    ) -> None:
        """Sets the one message that goes out if this process ends without `close`.

        It does not if the process `unless_alive` outlives this one, since the run then goes on.
        """
        self._order(if_killed=message, unless_alive=unless_alive)

    def close(self, wait_s: float = LAST_MESSAGE_WAIT_S) -> bool:
        """Ends the sender, and says whether all messages were dealt with in that time.

        If not, the sender goes on by itself.
        """
        self.send_if_killed(None)
        # An empty order marks the end, since a forked child may hold the pipe open.
        self._order()
        self._writer.close(wait_s)
        self._failure_thread.join(wait_s)
        return not self._failure_thread.is_alive()

    def _order(self, **order: object) -> None:
        self._writer.put(json.dumps(order).encode() + b"\n")

    def _write(self, lines: bytes) -> None:
        assert self._process.stdin
        while lines:
            written_count = self._process.stdin.write(lines)
            lines = lines[written_count:]

    def _pass_on_failures(self, on_failure: Callable[[Exception], object]) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                on_failure(DeliveryError(line.decode().strip()))
        if self._process.wait():
            on_failure(DeliveryError("the process that sends messages has died"))
