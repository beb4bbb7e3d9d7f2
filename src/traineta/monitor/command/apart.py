"""The user's command in a partial run: apart from the user's terminal, and ended by us."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType

from traineta.hooks.install import MONITOR
from traineta.hooks.wire import destination
from traineta.monitor.command.execution import given_environment
from traineta.monitor.command.feed import ChildFeed, Output
from traineta.monitor.command.mailbox import Mailbox
from traineta.monitor.command.process_tree import ProcessTree
from traineta.monitor.command.relays import capture
from traineta.portable.background import start_thread
from traineta.session.environment import PARTIAL_RUN

ENDING_SIGNALS = ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "ALRM", "XCPU")


@contextlib.contextmanager
def started_apart(launch: Sequence[str], variables: Mapping[str, str]) -> Iterator[ChildFeed]:
    """Starts a command whose output is kept from the user, and ends all its processes after."""
    defaults = {"SLURM_SUBMIT_DIR": str(Path.cwd()), "TERM": "xterm"}
    with contextlib.ExitStack() as undo:
        mailbox = Mailbox(has_hooks=True)
        undo.callback(mailbox.remove)
        undo.enter_context(handling(ENDING_SIGNALS, lambda number, _: sys.exit(128 + number)))
        relay = capture()
        output = Output(destination(relay.inlet), [1, 2], relay)
        began = time.time()
        process = subprocess.Popen(
            launch,
            env={
                **defaults,
                **given_environment(),
                **variables,
                **mailbox.variables,
                PARTIAL_RUN: "1",
            },
            stdin=subprocess.DEVNULL,
            stdout=relay.inlet,
            stderr=relay.inlet,
            close_fds=False,
            start_new_session=True,
        )
        os.close(relay.inlet)
        sentinel = _start_sentinel(process.pid, mailbox.own_folders)
        feed = ChildFeed(process.pid, os.getpid(), began, mailbox, [output])

        def wait() -> None:
            status = process.wait()
            ended_at = feed.age_s
            relay.drain()
            feed.add_exit(ended_at, status)

        try:
            feed.listen()
            relay.start(lambda content: feed.add_output(feed.age_s, 0, content))
            start_thread(wait)
            yield feed
        finally:
            with handling(ENDING_SIGNALS, signal.SIG_IGN):
                ProcessTree(process.pid, os.getpid()).end((MONITOR, str(mailbox.folder)))
                sentinel.kill()
                sentinel.communicate()


def _start_sentinel(group: int, folders: list[Path]) -> "subprocess.Popen[bytes]":
    """A shell that kills the group and removes the folders, if this process is killed."""
    script = 'read -r _; kill -s KILL -- "-$0"; command -p rm -rf -- "$@"'
    return subprocess.Popen(
        ["/bin/sh", "-c", script, str(group), *folders],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


@contextlib.contextmanager
def handling(
    names: Sequence[str], handler: Callable[[int, FrameType | None], object] | signal.Handlers
) -> Iterator[None]:
    """Handles those signals meanwhile. One that is ignored, as under nohup, stays so."""
    numbers = [signal.Signals[f"SIG{name}"] for name in names]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
