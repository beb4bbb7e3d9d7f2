"""The user's command as a child process, and the signals and the folder that go with it."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType

from traineta import portable
from traineta.cluster import slurm
from traineta.errors import TrainetaError
from traineta.history.home import live_reports
from traineta.portable.background import start_thread
from traineta.portable.hooks.install import MONITOR
from traineta.process.feed import ChildFeed
from traineta.process.output import Channel
from traineta.process.tree import ProcessTree
from traineta.runtime.environment import PARTIAL_RUN

RELAYED = ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "ALRM", "XCPU")
_DEFAULTS = {
    "PYTHONUNBUFFERED": "1",  # or a pipe would get the epochs late
    "DISABLE_KUBEFLOW_INTEGRATION": "TRUE",  # or Transformers would overwrite our reports
}


class MissingProgramError(TrainetaError):
    """The command names no program."""


class Child:
    """A running command, whose output goes through our channels."""

    def __init__(
        self,
        launch: Sequence[str],
        folder: Path | None,
        channels: list[Channel],
        environment: Mapping[str, str],
        is_apart: bool = False,
    ) -> None:
        """`folder` is where a Tracker in the child reports. One apart has no input or terminal."""
        self.channels, began = channels, time.time()
        self.process = subprocess.Popen(
            launch,
            env={**_DEFAULTS, **os.environ, **environment, MONITOR: str(folder or "")},
            stdin=subprocess.DEVNULL if is_apart else None,
            stdout=channels[0].inlet,
            stderr=channels[-1].inlet,
            close_fds=False,
            start_new_session=is_apart,
        )
        for channel in channels:
            os.close(channel.inlet)
        self.feed = ChildFeed(self.process.pid, os.getpid(), began, folder)

    def relay_output(self, copy_to: Callable[[float, int, bytes], None]) -> None:
        """`copy_to` is given each chunk's time, channel and bytes, and must never wait."""

        def copy(number: int, chunk: bytes) -> None:
            copy_to(time.time() - self.feed.began, number, chunk)

        for number, channel in enumerate(self.channels):
            channel.start(functools.partial(copy, number))

    def wait(self) -> tuple[float, int]:
        """The time and the status of its exit, once all its output has been passed on."""
        status, at = self.process.wait(), time.time() - self.feed.began
        for channel in self.channels:
            channel.drain()
        return at, status


def with_hooks() -> dict[str, str]:
    """The variable by which each Python of a command loads the hooks as it starts."""
    folder = str(Path(portable.__file__).with_name("site"))
    others = [it for it in [os.environ.get("PYTHONPATH")] if it]
    return {"PYTHONPATH": os.pathsep.join([folder, *others])}


def require_program(name: str) -> None:
    if not shutil.which(name):
        raise MissingProgramError(f"{name} is not a command that can be run here; check PATH")


@contextlib.contextmanager
def started_apart(launch: Sequence[str], variables: Mapping[str, str]) -> Iterator[ChildFeed]:
    """For a partial run: its output is kept from the user, and all its processes end with it."""
    defaults = {"SLURM_SUBMIT_DIR": str(Path.cwd()), "TERM": "xterm"}
    environment = defaults | os.environ | {**variables, PARTIAL_RUN: "1"} | with_hooks()
    with contextlib.ExitStack() as undo:
        undo.callback(shutil.rmtree, folder := new_report_folder(), ignore_errors=True)
        undo.enter_context(handling(RELAYED, lambda number, _: sys.exit(128 + number)))
        child = Child(launch, folder, [Channel(None)], environment, is_apart=True)
        sentinel = Sentinel(-child.process.pid, start_new_session=True)
        try:
            child.relay_output(child.feed.add_output)
            start_thread(lambda: child.feed.add_exit(*child.wait()))
            yield child.feed
        finally:
            with handling(RELAYED, signal.SIG_IGN):
                ProcessTree(child.process.pid, os.getpid()).end((MONITOR, str(folder)))
                sentinel.dismiss()


def new_report_folder() -> Path:
    """In a Slurm job it lies in the home, where other nodes can reach it."""
    if slurm.own_job():
        with contextlib.suppress(OSError):
            live_reports().mkdir(parents=True, exist_ok=True)
            return Path(tempfile.mkdtemp(dir=live_reports())).absolute()
    return Path(tempfile.mkdtemp(prefix="traineta-")).absolute()


class Sentinel:
    """A shell that kills its target if this process is killed, and exits on any relayed signal."""

    def __init__(self, target: int, start_new_session: bool = False) -> None:
        script = f'trap "exit 0" {" ".join(RELAYED)}; read -r _; kill -s KILL -- "$0"'
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", script, str(target)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=start_new_session,
        )

    def was_signalled(self) -> bool:
        """Whether a signal that has just reached us has reached it too, as our whole group."""
        try:
            return self._process.wait(0.05) == 0
        except subprocess.TimeoutExpired:
            return False

    def dismiss(self) -> None:
        self._process.kill()
        self._process.communicate()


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
