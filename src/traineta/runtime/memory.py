"""The history, asked from a thread, so that a slow or dead database holds up no step."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from traineta.core import events
from traineta.history.home import journal_folder
from traineta.runtime import environment
from traineta.runtime.guard import Guard

LONGEST_WAIT_S = 5.0

Result = TypeVar("Result")


class BackgroundTask(Generic[Result]):
    """A daemon thread, unlike those of `concurrent.futures`, cannot hold up the process's exit."""

    def __init__(self, work: Callable[[], Result], guard: Guard) -> None:
        self._guard = guard
        self._result: Result | None = None
        self._error: Exception | None = None
        self._timeout_s = LONGEST_WAIT_S
        self._thread = threading.Thread(target=self._run, args=[work], name="traineta", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # Python is exiting, and starts no more threads
            self._run(work)

    def wait(self) -> None:
        """Only the first call waits."""
        if self._thread.is_alive():
            self._thread.join(self._timeout_s)
        self._timeout_s = 0.0

    def take(self) -> Result | None:
        """The result, once, when it is there."""
        if self._thread.is_alive():
            return None
        result, error, self._result, self._error = self._result, self._error, None, None
        if error:
            self._guard.absorb(error, "use its history")
        return result

    def _run(self, work: Callable[[], Result]) -> None:
        try:
            self._result = work()
        except Exception as error:
            self._error = error


def start_recall(
    started: events.Started, guard: Guard
) -> BackgroundTask[events.HistoryFound | None] | None:
    def work() -> events.HistoryFound | None:
        from traineta.history import recall  # SQLAlchemy is slow to load

        return recall.recall(started, project)

    project = environment.project_name()
    has_journals = journal_folder(started.name).is_dir() or journal_folder(project).is_dir()
    may_have_any = os.environ.get("TRAINETA_DATABASE") or has_journals
    return BackgroundTask(work, guard) if may_have_any else None


def file_away(journal: Path, guard: Guard) -> None:
    """If this takes too long it is left, and the next run of that name catches up."""

    def work() -> None:
        from traineta.history import recall

        recall.file(journal)

    errand = BackgroundTask(work, guard)
    errand.wait()
    errand.take()
