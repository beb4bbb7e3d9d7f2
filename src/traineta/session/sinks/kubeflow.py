"""Reports progress to the Kubeflow TrainJob that the run is in."""

import time

from traineta.forecast.status import Status
from traineta.portable.background import PeriodicTask
from traineta.session import environment
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext

GAP_S = 5.0
LAST_POST_TIMEOUT_S = 2.5


class KubeflowSink(Sink):
    """Holds the latest status for a thread that posts it."""

    doing = "tell Kubeflow"
    gap_s = 0.25

    def __init__(self, context: RunContext) -> None:
        import encodings.idna  # noqa: F401  # or the thread would import it, for the host's name

        from traineta.cluster import kubeflow  # TLS is slow to load

        self._send = kubeflow.post
        self._metrics = context.metrics
        self._latest: tuple[Status, float] | None = None
        self._task = PeriodicTask(self.doing, context.guard, self._post, GAP_S, self._post)

    def show(self, status: Status) -> None:
        self._latest = status, time.time()

    def finish(self, status: Status) -> None:
        self.show(status)

    def close(self) -> None:
        self._task.close(LAST_POST_TIMEOUT_S)

    def _post(self) -> float:
        if self._latest:
            status, shown_at = self._latest
            self._send(status, time.time() - shown_at, self._metrics.copy())
        return GAP_S


def open_kubeflow(context: RunContext) -> Sink | None:
    """Opens the reports to Kubeflow, in a TrainJob that the run speaks for."""
    if context.speaks_for_job and environment.is_train_job():
        return KubeflowSink(context)
    return None
