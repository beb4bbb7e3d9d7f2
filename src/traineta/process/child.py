"""The user's command, as a child process."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType

from traineta.cluster import slurm
from traineta.errors import TrainetaError
from traineta.history.home import live_reports
from traineta.process.node_role import ROLE, NodeRole
from traineta.process.output import Channel, passing_channels
from traineta.process.tree import ProcessTree
from traineta.runtime.environment import MONITOR, PARTIAL_RUN

RELAYED = ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "ALRM", "XCPU")
_DEFAULTS = {
    "PYTHONUNBUFFERED": "1",  # or a pipe would get the epochs late
    "DISABLE_KUBEFLOW_INTEGRATION": "TRUE",  # or Transformers would overwrite our reports
}


class Child:
    def __init__(
        self,
        launch: Sequence[str],
        folder: Path,
        channels: list[Channel],
        environment: Mapping[str, str],
        is_apart: bool = False,
    ) -> None:
        """`folder` is where a Tracker in the child reports. One apart has no input or terminal."""
        self.folder, self.channels = folder, channels
        self.began = time.time()
        self.process = subprocess.Popen(
            launch,
            env={**_DEFAULTS, **os.environ, **environment, MONITOR: str(folder)},
            stdin=subprocess.DEVNULL if is_apart else None,
            stdout=channels[0].inlet,
            stderr=channels[-1].inlet,
            close_fds=False,
            start_new_session=is_apart,
        )
        for channel in channels:
            channel.open()
        self.tree = ProcessTree(self.process.pid)
        self.exited = threading.Event()
        self._exited_at = 0.0
        threading.Thread(target=self._await_exit, name="traineta", daemon=True).start()

    @property
    def age_s(self) -> float:
        return (self._exited_at if self.exited.is_set() else time.time()) - self.began

    def _await_exit(self) -> None:
        self.process.wait()
        self._exited_at = time.time()
        for channel in self.channels:
            channel.drain()
        self.exited.set()


def require_program(name: str) -> None:
    if not shutil.which(name):
        raise TrainetaError(
            f"{name} is not a command that can be run here; check its name and PATH"
        )


@contextlib.contextmanager
def in_our_place(launch: Sequence[str], role: NodeRole | None) -> Iterator[Child]:
    """It shares our input, terminal and process group, so job control works as it would have."""
    with _report_folder(role) as folder:
        child = Child(launch, folder, passing_channels(), {ROLE: role.key} if role else {})
        sentinel = _sentinel(child.process.pid)

        def relay(number: int, _: FrameType | None) -> None:
            """A signal that has reached the sentinel too was sent to the child as well."""
            nonlocal sentinel
            try:
                sentinel.wait(0.05)
                sentinel = _sentinel(child.process.pid)
            except subprocess.TimeoutExpired:
                child.process.send_signal(number)

        def resize(number: int, _: FrameType | None) -> None:
            for channel in child.channels:
                channel.resize()

        try:
            with _handling(RELAYED, relay), _handling(["WINCH"], resize):
                try:
                    yield child
                finally:
                    child.exited.wait()
        finally:
            _dismiss(sentinel)


@contextlib.contextmanager
def on_trial(launch: Sequence[str]) -> Iterator[Child]:
    """For a partial run: its output is kept from the user, and all its processes end with it."""
    defaults = {"SLURM_SUBMIT_DIR": str(Path.cwd()), "TERM": "xterm"}
    environment = defaults | os.environ | {PARTIAL_RUN: "1"}
    with (
        _report_folder(None) as folder,
        _handling(RELAYED, lambda number, _: sys.exit(128 + number)),
    ):
        child = Child(launch, folder, [Channel(None)], environment, is_apart=True)
        sentinel = _sentinel(-child.process.pid, start_new_session=True)
        try:
            yield child
        finally:
            with _handling(RELAYED, signal.SIG_IGN):
                child.tree.end((MONITOR, str(folder)))
                _dismiss(sentinel)


@contextlib.contextmanager
def _report_folder(role: NodeRole | None) -> Iterator[Path]:
    """In a Slurm job it lies in the home, where other nodes can reach it."""
    folder = role and role.folder
    if not folder and slurm.own_job():
        with contextlib.suppress(OSError):
            live_reports().mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(dir=live_reports()))
    folder = (folder or Path(tempfile.mkdtemp(prefix="traineta-"))).absolute()
    try:
        yield folder
    finally:
        if role is None or role.leads:
            shutil.rmtree(folder, ignore_errors=True)


def _sentinel(target: int, start_new_session: bool = False) -> "subprocess.Popen[bytes]":
    """Kills the target if this process is killed, which closes the pipe. Exits on any signal."""
    script = f'trap exit {" ".join(RELAYED)}; read -r _; kill -s KILL -- "$0"'
    return subprocess.Popen(
        ["/bin/sh", "-c", script, str(target)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=start_new_session,
    )


def _dismiss(sentinel: "subprocess.Popen[bytes]") -> None:
    sentinel.kill()
    sentinel.communicate()


@contextlib.contextmanager
def _handling(
    names: Sequence[str], handler: Callable[[int, FrameType | None], object] | signal.Handlers
) -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so."""
    numbers = [signal.Signals[f"SIG{name}"] for name in names]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
