"""The set-up of a session, which is the same for `Tracker`, `traineta run` and `traineta watch`."""

from collections.abc import Iterable, Sequence

from traineta.forecast.state import events
from traineta.session import environment
from traineta.session.pipeline import Session, Sink
from traineta.session.sinks.context import RunContext
from traineta.session.sinks.standard import OUTPUTS, RECORDS, open_sinks
from traineta.session.sources.allocation import AllocationSource
from traineta.session.sources.earlier_runs import HistorySource, Recall


class LiveSession(Session):
    """A session that knows the sources and sinks which all ways in share.

    They come in steps, since a way in may have to wait between them: a Tracker reads the history
    as it is made and goes live at its first work, and `watch` first has to choose among logs.
    """

    def plan_parts(self, count: int | None) -> None:
        """Applies the number of parts that the user gave with `--parts`, if any."""
        if count:
            self.apply(events.JobPlanned(0.0, count))

    def use_history(self, recall: Recall, projects: Sequence[str] = ()) -> HistorySource:
        """Starts to read the earlier runs, and returns their source, which can be waited for.

        Until the run's name has curves, those of `projects` stand in, or else this project's.
        """
        other_names = [*projects, environment.project_name()]
        history = HistorySource(self.state.started, other_names, self._guard, self._method, recall)
        self.sources.append(history)
        return history

    def go_live(
        self,
        context: RunContext,
        past: Iterable[events.Event] = (),
        records: list[Sink] | None = None,
    ) -> None:
        """Opens the standard sinks, and starts to follow the limit of the run's Slurm job.

        Args:
            context: What decides which sinks apply.
            past: Events that have been applied already, and that the sinks are to record.
            records: The sinks that store the run, if those have been opened ahead of the rest.
        """
        if records is None:
            records = open_sinks(context, RECORDS)
        outputs = open_sinks(context, OUTPUTS)
        self.add_sinks(records + outputs, past)
        if context.slurm_job:
            self.sources.append(AllocationSource(context.slurm_job, self._guard))
