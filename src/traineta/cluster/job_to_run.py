"""The job of `traineta run`, which starts whether or not it can be read."""

import contextlib
import os
import pickle
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from traineta.cluster.directives import read_usable_request
from traineta.cluster.job_spec import (
    LARGEST_SCRIPT,
    JobSpec,
    job_of_command,
    job_of_script,
    script_in,
    with_steps,
)
from traineta.cluster.launch import SNIFFED_BYTES, launch_words, read_start, script_text
from traineta.cluster.shell import Command, inner_script
from traineta.errors import logger

LONGEST_READING_S = 4.0


def job_to_run(words: Sequence[str]) -> JobSpec:
    """The job, with as much as could be read of it. It never raises.

    A process of its own reads it, since the shell's parser is native code, and may crash or hang.
    """
    job = JobSpec(launch=tuple(launch_words(words)), training=Command(tuple(words)))
    read = _readings_without_shell if sys.platform == "win32" else _readings_apart
    try:
        for reading in read(words):
            job = reading
    except Exception:
        logger.debug("the job could not be read", exc_info=True)
    return job


def _readings_without_shell(words: Sequence[str]) -> Iterator[JobSpec]:
    """The readings that are safe in this process, where there is no fork."""
    if not (script_in(words) or inner_script(words)):
        yield job_of_command(words)


def _readings_apart(words: Sequence[str]) -> Iterator[JobSpec]:
    """The readings that a forked process gives before it ends."""
    outlet, inlet = os.pipe()
    with os.fdopen(outlet, "rb") as pipe:
        try:
            reader = os.fork()
            if reader == 0:
                _send_readings(words, inlet)
        finally:
            os.close(inlet)
        try:
            while pipe.peek():
                yield pickle.load(pipe)
        finally:
            # Where SIGCHLD is ignored, there is no child to wait for.
            with contextlib.suppress(ChildProcessError):
                os.waitpid(reader, 0)


def _send_readings(words: Sequence[str], inlet: int) -> NoReturn:
    """Pickles each reading into the pipe, within `LONGEST_READING_S`, and ends this process."""
    try:
        import resource

        # A core would land among the job's files.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.setitimer(signal.ITIMER_REAL, LONGEST_READING_S)
        with os.fdopen(inlet, "wb") as pipe:
            for job in _readings(words):
                pickle.dump(job, pipe)
                pipe.flush()
    except Exception:
        logger.debug("the job could not be read in full", exc_info=True)
    finally:
        os._exit(0)


def _readings(words: Sequence[str]) -> Iterator[JobSpec]:
    """Ever fuller readings of the job."""
    script = script_in(words)
    if script is None or not script.is_file():
        job = job_of_command(words)
        yield job
        yield with_steps(job)
        return
    text = _readable_text(script)
    request = read_usable_request(text)
    # A reading of the first line alone saves the request, should the rest crash the parser.
    yield job_of_script(words, text.partition("\n")[0], request)
    job = job_of_script(words, text, request)
    yield job
    yield with_steps(job)


def _readable_text(script: Path) -> str:
    """A script's lines before any binary payload. Of one that is too large, only the first."""
    start = read_start(script, LARGEST_SCRIPT + 1)
    if len(start) <= LARGEST_SCRIPT and b"\0" not in start:
        return script_text(start)
    before_payload = start[:SNIFFED_BYTES].partition(b"\0")[0]
    return script_text(before_payload.rpartition(b"\n")[0])
