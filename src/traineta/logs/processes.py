"""This machine's processes: which of them may be trainings, and which files they write."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil

# Matches the name of a program that may be a training, such as "python3.12".
_TRAINING_PROGRAM = re.compile(
    r"[pP]ython[\d.]*(\.exe)?|torchrun|accelerate|deepspeed|yolo|Rscript|julia|pt_main_thread"
)
# Matches the command of a Python program that is often open beside a training, and is none.
_BYSTANDER = re.compile(
    r"""
    \b traineta \  (watch|serve) \b
    | \b traineta [/\\] views [/\\]
    | [\ /] (tensorboard | jupyter(-lab|-notebook)? | nvitop | gpustat | pylsp) (\  | $)
    | \b mlflow \  (ui|server) \b
    | lsp_server | language-server
    """,
    re.VERBOSE,
)
_STDIN = "0"
_STDOUT = "1"
_STDERR = "2"


def possible_trainings() -> Iterator[psutil.Process]:
    """This user's processes that may be trainings, without their workers. The newest are first."""
    user = psutil.Process().username()
    wanted = ["name", "exe", "username", "ppid", "cmdline", "create_time"]
    processes = list(psutil.process_iter(wanted))
    facts_by_pid = {process.pid: process.info for process in processes}
    for process in sorted(processes, key=lambda process: -(process.info["create_time"] or 0)):
        facts = facts_by_pid[process.pid]
        if facts["username"] != user or process.pid == os.getpid():
            continue
        if _may_train(facts) and not _is_worker(facts, facts_by_pid.get(facts["ppid"], {})):
            yield process


def _may_train(facts: dict[str, Any]) -> bool:
    if _BYSTANDER.search(" ".join((facts["cmdline"] or [])[:4])):
        return False
    # A console script has a name of its own, and Python as its executable.
    names = (facts["name"] or "", Path(facts["exe"] or "").name)
    return any(map(_TRAINING_PROGRAM.fullmatch, names))


def _is_worker(facts: dict[str, Any], parent_facts: dict[str, Any]) -> bool:
    """Whether a process is a fork of its parent, or was spawned by `multiprocessing`."""
    command = facts["cmdline"] or []
    return command == parent_facts.get("cmdline") or "multiprocessing" in " ".join(command)


def files_written_by(writers: Sequence[psutil.Process]) -> list[Path]:
    """The files that these processes have open for writing, themselves or through a pipe."""
    paths = []
    for process in (*writers, *_readers_of_output(writers)):
        with contextlib.suppress(psutil.Error, OSError):
            paths += _files_open_for_writing(process)
    return list(dict.fromkeys(paths))


def files_written_by_any() -> set[Path]:
    """The files that any process has open for writing, as far as this user may see."""
    paths = set()
    for process in psutil.process_iter():
        if process.pid != os.getpid():
            with contextlib.suppress(psutil.Error, OSError):
                paths.update(_files_open_for_writing(process))
    return paths


def has_written(process: psutil.Process) -> bool:
    """Whether a process, or a child that it has waited for, may have written anything at all."""
    try:
        return bool(process.io_counters().write_chars)
    except (psutil.Error, AttributeError, OSError, RuntimeError, ValueError):  # Linux alone counts
        return True


def names(command: Sequence[str], folder: Path, log: Path) -> bool:
    """Whether a command that runs in a folder names a log, or a folder of its own above that."""
    for word in command[1:]:
        value = word.rpartition("=")[2]
        path = Path(os.path.normpath(folder / value))
        if log.is_relative_to(path) and not folder.is_relative_to(path):
            return True
    return False


def _readers_of_output(writers: Sequence[psutil.Process]) -> list[psutil.Process]:
    """The processes into which the output of these is piped, such as `tee`."""
    pipes = {
        target
        for writer in writers
        for target in _descriptor_targets(writer, _STDOUT, _STDERR)
        if target.startswith("pipe:")
    }
    if not pipes:
        return []
    return [
        process
        for process in psutil.process_iter()
        if pipes.intersection(_descriptor_targets(process, _STDIN))
    ]


def _files_open_for_writing(process: psutil.Process) -> list[Path]:
    """The files that a process may write. Where the system gives no modes, all that it has open."""
    return [Path(file.path) for file in process.open_files() if getattr(file, "mode", "w") != "r"]


def _descriptor_targets(process: psutil.Process, *descriptors: str) -> Iterator[str]:
    """What those file descriptors of a process are open on. Only Linux shows this."""
    for descriptor in descriptors:
        with contextlib.suppress(OSError):
            yield str(Path(f"/proc/{process.pid}/fd/{descriptor}").readlink())
