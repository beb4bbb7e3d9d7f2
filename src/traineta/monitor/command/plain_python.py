"""Whether a command is a Python whose hooks will tell of all that it prints."""

import itertools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from traineta.hooks.install import WIRE

LONGEST_PROBE_S = 5.0
READ_BYTES = 2**20  # of a script

_PYTHON = re.compile(r"python[\d.]*t?")
# What only starts the rest of the command, with its arguments: `timeout -s INT 1h`, `env SEED=1`.
_LAUNCHER = re.compile("env|timeout|nohup|nice|ionice|time|taskset|numactl|stdbuf|setsid|chrt")
_ARGUMENT = re.compile(r"-.*|\d.*|[A-Z\d]+|\w+=.*", re.DOTALL)
_MAY_LOSE_THE_HOOKS = re.compile(r"(PYTHON)?PATH(=.*)?|-|-i|--ignore-environment", re.DOTALL)
_ISOLATES = re.compile(r"-[bBdiOPqsuvx]*[IES].*")
# A script that prints past Python's own two streams, or has another program print.
_PRINTS_ELSEWHERE = re.compile(
    rb"\bfdopen\(|\bopen\(\s*(1|2|sys\.std\w+\.fileno)\b|\bsys\.std(out|err)\.(buffer|detach)\b"
    rb"|\bos\.system\(|\bsubprocess\.(run|call|check_call|Popen)\("
)
_PROBE = f"""import os, sys
sys.exit(sys.version_info < (3, 9) or not os.path.exists(os.environ["{WIRE}"]))"""


def is_plain_python(launch: Sequence[str], environment: Mapping[str, str]) -> bool:
    """Whether the hooks will tell of all its text. In doubt they will not."""
    try:
        words = _without_launchers(launch)
        if words and not _is_python(words[0]):
            words = _with_interpreter(words)
        if not (words and _is_python(words[0])) or any(map(_ISOLATES.fullmatch, _options(words))):
            return False
        return not any(map(_prints_elsewhere, words[1:])) and _takes_hooks(words[0], environment)
    except (OSError, ValueError, subprocess.SubprocessError):
        return False


def _is_python(program: str) -> bool:
    return bool(_PYTHON.fullmatch(Path(program).name))


def _without_launchers(words: Sequence[str]) -> Sequence[str]:
    for place, word in enumerate(words):
        if _MAY_LOSE_THE_HOOKS.fullmatch(word):
            break
        if not (_LAUNCHER.fullmatch(Path(word).name) or (place and _ARGUMENT.fullmatch(word))):
            return words[place:]
    return []


def _with_interpreter(words: Sequence[str]) -> Sequence[str]:
    """The words with those of the program's `#!` line before them, as for `torchrun`."""
    program = shutil.which(words[0]) or ""
    first_line = _start_of(program).partition(b"\n")[0].decode()
    if not first_line.startswith("#!"):
        return []
    return _without_launchers([*first_line[2:].split(), program])


def _options(words: Sequence[str]) -> list[str]:
    """Python's own, which end at its script."""
    options = []
    for before, word in itertools.pairwise(words):
        if not word.startswith("-") and before not in ("-W", "-X"):
            break
        options.append(word)
    return options


def _prints_elsewhere(word: str) -> bool:
    """`word` may be the code itself, as after `-c`."""
    is_script = Path(word).suffix in (".py", "")
    code = word.encode(errors="replace") + (_start_of(word) if is_script else b"")
    return bool(_PRINTS_ELSEWHERE.search(code))


def _start_of(name: str) -> bytes:
    """Nothing for all but a regular file, since reading a pipe would empty it."""
    if not os.path.isfile(name):  # noqa: PTH113  # a word may be too long for a name
        return b""
    with Path(name).open("rb") as file:
        return file.read(READ_BYTES)


def _takes_hooks(python: str, environment: Mapping[str, str]) -> bool:
    """One that is too old does not, nor one that a wrapper starts in a container."""
    program = shutil.which(python)
    if program is None:
        return False
    if Path(program).samefile(sys.executable):
        return True
    probe = subprocess.run(
        [program, "-S", "-c", _PROBE],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=LONGEST_PROBE_S,
    )
    return probe.returncode == 0
