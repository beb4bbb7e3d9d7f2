"""One command, live: what is seen of it becomes events, and the outputs read the engine."""

import time
from collections.abc import Iterator
from dataclasses import replace

from traineta.core import events
from traineta.core.outside import Outside
from traineta.core.plan import Plan
from traineta.core.profile import Conditions, Profile, StopRecord
from traineta.core.state import RunState
from traineta.forecast.engine import Engine
from traineta.forecast.limit import check_limit
from traineta.forecast.monitored import nodes_of
from traineta.forecast.status import Status
from traineta.process.bandwidth import BandwidthReporter
from traineta.process.child import Child
from traineta.process.node_role import NodeRole
from traineta.process.nodes import NodeAggregator
from traineta.process.profiling import build_profile, units_done
from traineta.process.progress import Progress
from traineta.runtime.guard import Guard, guarded
from traineta.runtime.meter import interval_at
from traineta.runtime.options import Options
from traineta.runtime.outputs import Outputs
from traineta.runtime.session import started_now
from traineta.stopping.rules import Patience
from traineta.timing.contention import Load
from traineta.timing.shifts import Shift
from traineta.views import wording

SHORTEST_TICK_S = 0.1
CORE_SHARE = 0.005  # the ticks space out so as to stay within it
SHORTEST_LAP_S = 0.05


class Monitor:
    def __init__(
        self,
        child: Child,
        conditions: Conditions,
        patience: int | None,
        expected_s: list[float] | None,
        options: Options,
        guard: Guard,
        role: NodeRole | None = None,
    ) -> None:
        """With a `role` that does not lead, it only reports to the one that does."""
        reports_to = role.folder / "nodes" if role and not role.leads else None
        self._child, self._conditions, self._patience = child, conditions, patience
        self._guard = guard
        started = replace(started_now(Plan(), options), time=child.began)
        self._state, self._engine = RunState(started), Engine(options.method)
        self._outputs = Outputs(started, options, guard, reports_to, {})
        self._emit(events.Launched(0.0, conditions.epochs, conditions.data_bytes, expected_s))
        assert self._state.outside
        self.outside: Outside = self._state.outside
        self.progress = Progress(child, self.outside, options.method, not reports_to)
        self._nodes = (
            None
            if reports_to
            else NodeAggregator(child.folder, child.began, role.node if role else "")
        )
        self._bandwidth: BandwidthReporter | None = None
        if conditions.storage:
            self._bandwidth = BandwidthReporter(
                started.run_id, conditions.storage, self.outside.timeline, self._guard
            )
        self._held: events.Advanced | None = None
        self._read_at = self._shown_at = self._foreseen_at = 0.0
        self._announced: Shift | None = None

    def ticks(self) -> Iterator[float]:
        """Looks at the child until it has exited, and gives its age each time."""
        pause_s, is_last = SHORTEST_TICK_S, False
        while not is_last:
            is_last, cpu_s = self._child.exited.wait(pause_s), time.thread_time()
            self._look(self._child.age_s, is_last)
            yield self._child.age_s
            needed_s = min((time.thread_time() - cpu_s) / CORE_SHARE, 4 * pause_s)
            pause_s = max(pause_s + (needed_s - pause_s) / 5, SHORTEST_TICK_S)

    def follow_to_the_end(self) -> None:
        for _ in self.ticks():
            pass
        self._close_as(self._child.process.returncode)

    def status(self) -> Status:
        now, tracked = self._child.age_s, self.progress.tracked
        if tracked is None or self._state.started.method == "io-etem":
            return self._engine.status(self._state, now)
        status = tracked.status(now)
        status = replace(status, elapsed_s=now, ended=self._state.ended or status.ended)
        limit = check_limit(self._state, status) or status.limit
        return replace(status, limit=limit, nodes=nodes_of(self.outside))

    @property
    def fell_short(self) -> bool:
        """Whether a command that has exited stopped before its cap, and gave no reason."""
        done, cap, tracked = units_done(self.outside), self.outside.cap, self.progress.tracked
        if tracked:
            return not tracked.has_finished or bool(
                cap and (done or cap) < cap and not self._stop()
            )
        has_reason = self._patience or self.progress.said_early_stop
        return bool(cap and done is not None and done < cap and not has_reason)

    def profile(self, is_whole: bool) -> Profile | None:
        load = self._bandwidth.load if self._bandwidth else Load()
        whole_s = self._child.age_s if is_whole else None
        return build_profile(self.outside, self._conditions, load, self._stop(), whole_s)

    @guarded
    def close(self, outcome: events.Outcome, error: str | None, profile: Profile | None) -> None:
        if self._bandwidth:
            self._bandwidth.close()
        if profile:
            self._emit(events.Profiled(self._child.age_s, profile))
        self._emit(events.Ended(self._child.age_s, outcome, error))
        self._outputs.close(self.status)

    @guarded
    def _close_as(self, status: int) -> None:
        if status:
            self.close("interrupted" if status < 0 else "failed", ending(status), None)
        else:
            self.close("finished", None, None if self.fell_short else self.profile(is_whole=True))

    def _stop(self) -> StopRecord | None:
        if self.progress.tracked:
            return self.progress.tracked.stopping()
        return StopRecord(Patience(self._patience), 1.0, []) if self._patience else None

    @guarded
    def _look(self, now: float, is_last: bool) -> None:
        tree, ended_lap = self._child.tree, False
        tree.sample(now)
        if allocated := self._outputs.allocated(now):
            self._emit(allocated)
        read, elsewhere = (
            events.IoSampled(
                now, tree.logical_bytes, tree.device_bytes, tree.stalled_s, tree.cpu_s
            ),
            [],
        )
        if self._nodes:
            elsewhere = list(self._nodes.news(now))
            read = self._nodes.total(read)
        for news in self.progress.news(read, elsewhere):
            self._held, timeline = news, self.outside.timeline
            begins = news.source != timeline.source or news.done < timeline.marks[-1].done
            if begins or (news.ends_interval and news.at - timeline.marks[-1].at >= SHORTEST_LAP_S):
                self._release()
                ended_lap = True
        if ended_lap or is_last or now - self._read_at >= interval_at(now) / 2:
            self._read_at = now
            self._release()
            self._emit(read)
        if self.outside.shift and self.outside.shift is not self._announced:
            self._announced = self.outside.shift
            self._outputs.announce(lambda: wording.shift(self.outside, self.status()))
        if now - self._shown_at >= max(interval_at(now), 1.0):
            self._shown_at = now
            self._outputs.offer(now, False, self.status)

    def _release(self) -> None:
        news, tracked, self._held = self._held, self.progress.tracked, None
        if news and tracked and news.ends_interval and news.at - self._foreseen_at >= 1:
            news, self._foreseen_at = replace(news, ends=tracked.ends()), news.at
        if news:
            self._emit(news)

    def _emit(self, event: events.Event) -> None:
        self._state.apply(event)
        self._outputs.record(event)


def ending(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"signal {-status}"
