"""The time limit and the nodes of the Slurm job that a run is in."""

from collections.abc import Iterator

from traineta.cluster.allocation import LONGEST_AGE_S, known_allocation, recent_allocation
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.portable.background import PeriodicTask
from traineta.portable.guard import Guard
from traineta.session.pipeline import Source


class AllocationSource(Source):
    """Asks Slurm from a thread, and gives an event whenever the answer is new."""

    def __init__(self, job: str, guard: Guard) -> None:
        self._job = job
        self._reported: object = None
        self._task = PeriodicTask("reach Slurm", guard, self._ask, 0.0)

    def poll(self, state: RunState) -> Iterator[events.Event]:
        allocation = known_allocation(self._job)
        run_began = state.started.time
        if not allocation or (allocation, run_began) == self._reported:
            return
        self._reported = (allocation, run_began)
        began_at = allocation.began - run_began
        ends_at = allocation.ends - run_began if allocation.ends else None
        yield events.Allocated(
            state.at, began_at, ends_at, allocation.hosts, allocation.signal_lead_s
        )

    def finish(self, state: RunState, ended: events.Ended) -> tuple[()]:
        self._task.close()
        return ()

    def _ask(self) -> float:
        recent_allocation(self._job)
        return LONGEST_AGE_S
