"""The monitor's end of the pipe by which the hooks send their frames."""

import contextlib
import os
import sys
from pathlib import Path

WIRE_BYTES = 2**20

if sys.platform == "win32":
    import _winapi
    import time

    SPARE_INSTANCES = 8  # so many processes can connect between two reads, and the others try again
    _PIPE_REJECT_REMOTE_CLIENTS = 8

    class WireEnd:
        """A named pipe with an instance for each process. Each frame is one message in it."""

        def __init__(self, folder: Path) -> None:
            self.path = rf"\\.\pipe\{folder.name}-{os.urandom(8).hex()}"
            self._instances = [self._new_instance() for _ in range(SPARE_INSTANCES)]

        def wait(self, timeout_s: float) -> None:
            """Waits the whole time. Frames carry their own times, so they may be read late."""
            time.sleep(timeout_s)

        def read(self) -> bytes:
            """The frames that have come, of one process after the other."""
            contents = []
            spare = 0
            for instance in list(self._instances):
                try:
                    contents.append(_waiting_in(instance))
                except BrokenPipeError:  # its process has gone, and all that it sent was read
                    self._instances.remove(instance)
                    _winapi.CloseHandle(instance)
                except OSError:  # no process has connected to it
                    spare += 1
            self._instances += [self._new_instance() for _ in range(SPARE_INSTANCES - spare)]
            return b"".join(contents)

        def _new_instance(self) -> int:
            return _winapi.CreateNamedPipe(
                self.path,
                _winapi.PIPE_ACCESS_INBOUND,
                _winapi.PIPE_TYPE_MESSAGE | _PIPE_REJECT_REMOTE_CLIENTS,
                _winapi.PIPE_UNLIMITED_INSTANCES,
                0,
                WIRE_BYTES,
                0,
                _winapi.NULL,
            )

    def _waiting_in(instance: int) -> bytes:
        size = int(_winapi.PeekNamedPipe(instance)[0])
        if not size:
            return b""
        content: bytes = _winapi.ReadFile(instance, size)[0]
        return content

else:
    import fcntl
    import select

    class WireEnd:
        """A named pipe in the folder, which all processes share."""

        def __init__(self, folder: Path) -> None:
            self.path = str(folder / "wire")
            os.mkfifo(self.path, 0o600)
            self.descriptor = os.open(self.path, os.O_RDWR | os.O_NONBLOCK)
            if set_size := getattr(fcntl, "F_SETPIPE_SZ", None):
                with contextlib.suppress(OSError):  # a small pipe works too
                    fcntl.fcntl(self.descriptor, set_size, WIRE_BYTES)

        def wait(self, timeout_s: float) -> None:
            """Waits until there is something to read, or the time is up."""
            select.select([self.descriptor], [], [], timeout_s)

        def read(self) -> bytes:
            """What has come, which may end within a frame."""
            try:
                return os.read(self.descriptor, WIRE_BYTES)
            except BlockingIOError:
                return b""
