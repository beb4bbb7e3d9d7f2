"""What a sink may ask before it opens."""

from dataclasses import dataclass, field
from pathlib import Path

from traineta.forecast.state.events import Started
from traineta.portable.guard import Guard
from traineta.session.options import Options


@dataclass(frozen=True)
class RunContext:
    """The run that sinks are opened for."""

    started: Started
    options: Options
    guard: Guard
    reports_to: Path | None = None  # the folder of a monitor, which then speaks for the run
    metrics: dict[str, float] = field(default_factory=dict)  # the framework's own, as they come

    @property
    def speaks_for_job(self) -> bool:
        """Whether it is for this run to tell Slurm, Kubeflow and a shared history of the job."""
        return self.options.speaks_for_job and not self.reports_to
