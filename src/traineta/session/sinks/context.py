"""What a sink may ask before it opens."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from traineta.forecast.state.events import Started
from traineta.portable.guard import Guard
from traineta.session.options import Options
from traineta.views.notify.outlook import Outlook


class Watcher(Protocol):
    """Follows a run through its log, and so knows more than a status holds: whether it lives."""

    slurm_job: str | None  # whose limit applies to the run

    def milestone(self) -> object:
        """A value that changes whenever the run has moved on, stalled or ended."""

    def facts(self) -> dict[str, Any]:
        """The run at the latest look, as `traineta watch --json` prints it."""

    def outlook(self) -> Outlook:
        """The run at the latest look, as messages describe it."""


@dataclass(frozen=True)
class RunContext:
    """The run that sinks are opened for."""

    started: Started
    options: Options
    guard: Guard
    reports_to: Path | None = None  # the folder of a monitor, which then speaks for the run
    metrics: dict[str, float] = field(default_factory=dict)  # the framework's own, as they come
    watcher: Watcher | None = None  # where the run is only seen through its log

    @property
    def speaks_for_job(self) -> bool:
        """Whether it is for this run to tell Slurm, Kubeflow and a shared history of the job."""
        return self.options.speaks_for_job and not self.reports_to

    @property
    def slurm_job(self) -> str | None:
        """The Slurm job whose limit the session is to follow."""
        if self.watcher:
            return self.watcher.slurm_job
        if self.speaks_for_job:
            return self.started.place.slurm_job
        return None
