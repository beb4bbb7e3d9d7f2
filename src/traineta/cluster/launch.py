"""What to execute for the words of a job. The words themselves are never changed."""

import io
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

SCRIPT_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm", ".job", ".sl", ".sub")
SNIFFED_BYTES = 2**16
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def launch_words(words: Sequence[str]) -> list[str]:
    """The job's own words, after whatever must start them. It never raises.

    Only `NAME=value` words, and a script that the system would not start, get anything in front.
    """
    if sys.platform == "win32":  # it has neither `env` nor bash, and starts batch files itself
        return list(words)
    if ASSIGNMENT.match(words[0]):
        return ["env", *words]
    try:
        return [*_interpreter_for(words[0]), *words]
    except (OSError, ValueError):  # the system says why, if it cannot start it either
        return list(words)


def _interpreter_for(program: str) -> list[str]:
    """The words that start a script. Empty for what runs by itself, or cannot run at all."""
    runnable = shutil.which(program)
    path = Path(runnable or program)
    if path.is_fifo():
        # A look at its first line would take that away from the job.
        return ["bash"]
    if not path.is_file():
        return []
    start = read_start(path, SNIFFED_BYTES)
    if b"\0" in start.partition(b"\n")[0]:
        return []
    if runnable and start.startswith(b"#!"):
        return []
    interpreter = named_interpreter(os.fsdecode(start))
    if interpreter:
        return interpreter
    if path.suffix == ".py" and not runnable:
        return []
    return ["bash"]


def named_interpreter(script: str) -> list[str]:
    """The words of a script's `#!` line, if it has one."""
    first_line = re.split(r"[\r\n]", script.removeprefix("\ufeff"), maxsplit=1)[0]
    if not first_line.startswith("#!"):
        return []
    try:
        return shlex.split(first_line[2:])
    except ValueError:  # a quote is not closed, and means nothing to the system
        return first_line[2:].split()


def is_script(word: str) -> bool:
    """Whether a command's first word names a job script, and not a program."""
    path = Path(word)
    has_suffix = path.suffix.lower() in SCRIPT_SUFFIXES
    if "/" not in word and shutil.which(word):
        return False
    if not path.is_file():
        return has_suffix
    # `Path` would drop the "./", and the word would be looked for on PATH.
    is_executable = shutil.which(os.path.join(os.curdir, word))  # noqa: PTH118
    if has_suffix or not is_executable:
        return True
    return b"\n#SBATCH" in read_start(path, SNIFFED_BYTES)


def script_text(content: bytes) -> str:
    """A script's bytes as text, whatever its lines end with."""
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace").read()


def read_start(path: Path, size: int) -> bytes:
    """The first bytes of a plain file."""
    with path.open("rb", buffering=0) as file:
        offset = file.tell()
        start = file.read(size)
        # On macOS, /dev/stdin shares its offset with the job.
        file.seek(offset)
    return start
