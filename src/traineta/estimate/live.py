"""The estimate of a command that has just been started, by its earlier runs."""

from collections.abc import Iterator

from traineta.cluster.job_spec import JobSpec
from traineta.distribution import Distribution, to_stored
from traineta.forecast.state import events
from traineta.forecast.state.profile import Conditions, uncounted_in
from traineta.forecast.state.run_state import RunState
from traineta.history.home import home
from traineta.portable.background import BackgroundTask
from traineta.portable.guard import Guard
from traineta.session import environment
from traineta.session.pipeline import Source


class EstimateSource(Source):
    """Asks the history in a thread. The answer stands until the command's own pace has settled."""

    def __init__(
        self, job: JobSpec, conditions: BackgroundTask[Conditions], method: str, guard: Guard
    ) -> None:
        self._job = job
        self._conditions = conditions
        self._method = method
        self._task = BackgroundTask("use its history", guard, self._seconds)

    def poll(self, state: RunState) -> Iterator[events.Event]:
        if self._task.result and not state.estimated:
            yield events.Estimated(state.at, to_stored(self._task.result))

    def _seconds(self) -> Distribution | None:
        """The command's run time by its earlier runs, if they can answer."""
        # These load SQLAlchemy, which the command should not wait for.
        from traineta.estimate.basis import as_it_reads_now, choose_basis, on_record
        from traineta.estimate.estimators import ESTIMATORS, NoEstimateError

        conditions = self._conditions.join()
        if conditions is None:
            return None
        has_history = home().is_dir() or environment.names_a_database()
        if not has_history:
            return None
        profiles, load = on_record(conditions)
        conditions, profiles = as_it_reads_now(self._job, conditions, profiles)
        alike = choose_basis(conditions, profiles).profiles
        if not alike or uncounted_in(alike):
            return None
        try:
            return ESTIMATORS[self._method](alike, conditions, load).seconds
        except NoEstimateError:
            return None
