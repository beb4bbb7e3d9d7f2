"""A folder that is removed when its work is done, even if this process is killed."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

# The shell reads until our end of its pipe closes. A job that is being killed at that moment may
# still write, so it tries again. The kernel makes a layer's work folder with no permissions.
_REMOVER = """
trap '' HUP INT QUIT TERM
read -r _
for attempt in 1 2 3 4 5; do
    chmod -R u+rwx "$0"
    rm -rf "$0" && exit
    sleep 1
done
"""


@contextlib.contextmanager
def thrown_away(folder: Path) -> Iterator[Path]:
    """Gives a folder that the caller has just made, and removes it afterwards."""
    remover = subprocess.Popen(
        ["/bin/sh", "-c", _REMOVER, folder.absolute()],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    try:
        yield folder
    finally:
        remover.communicate()
