"""One command, live: a session whose sources are the command's processes and its output."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from traineta.cluster.job_spec import JobSpec
from traineta.forecast.job_forecast import is_a_job
from traineta.forecast.profiling import build_profile, fell_short
from traineta.forecast.state import events
from traineta.forecast.state.profile import Conditions, Profile
from traineta.forecast.timing.contention import Load
from traineta.loops.overrides import Overrides
from traineta.monitor.command.feed import ChildFeed
from traineta.monitor.command.process_tree import ProcessTree
from traineta.monitor.command_progress import CommandProgress
from traineta.monitor.node_role import NodeRole
from traineta.monitor.nodes import NodeAggregator
from traineta.portable.background import BackgroundTask
from traineta.portable.cadence import interval_at
from traineta.portable.guard import Guard, guarded
from traineta.session import environment
from traineta.session.options import Options, started_now
from traineta.session.pipeline import Session
from traineta.session.sinks.context import RunContext
from traineta.session.sinks.standard import open_sinks
from traineta.session.sources.allocation import AllocationSource
from traineta.session.sources.earlier_runs import HistorySource

SHORTEST_TICK_S, LONGEST_TICK_S = 0.1, 2.0
CORE_SHARE = 0.005  # the ticks space out so as to stay within it


class Monitor:
    """Follows a child for `traineta run`, or for a partial run."""

    def __init__(
        self,
        feed: ChildFeed,
        job: JobSpec,
        given: Overrides,
        conditions: BackgroundTask[Conditions] | None,
        options: Options,
        guard: Guard,
        role: NodeRole | None = None,
    ) -> None:
        """With a `role` that does not lead, it only reports to the monitor that does."""
        self._feed, self._conditions, self._guard = feed, conditions, guard
        self._tree = ProcessTree(feed.pid, feed.parent)
        reports_to = role.folder / "nodes" if role and not role.leads else None
        self._nodes = None
        if feed.folder and not reports_to:
            self._nodes = NodeAggregator(feed.folder, feed.began, role.node if role else "")
        self.progress = CommandProgress(
            feed, given, _with_flags(given, job), job.epochs, self._nodes
        )
        self._stated_rule = self.progress.first_plan.stop
        started = started_now(self.progress.first_plan, options)
        started = replace(started, time=feed.began, place=replace(started.place, pid=feed.parent))
        context = RunContext(started, options, guard, reports_to)
        self.session = Session(started, options.method, guard)
        self.state = self.session.state
        self.session.add_sinks(open_sinks(context))
        self.session.apply(events.Launched(0.0, job.epochs))
        if given.parts:
            self.session.apply(events.JobPlanned(0.0, given.parts))
        if context.speaks_for_job:
            project, learns = [environment.project_name()], given.patience != 0
            history = HistorySource(
                started, project, guard, options.method, learns_rule=learns, recalls_jobs=True
            )
            history.wait(timeout_s=0.5)
            self.session.sources.append(history)
        if context.speaks_for_job and started.place.slurm_job:
            self.session.sources.append(AllocationSource(started.place.slurm_job, guard))
        self.session.sources.append(self.progress)
        self._load: Callable[[], Load] | None = None
        self._published_at = 0.0

    def ticks(self) -> Iterator[float]:
        """Looks at the child until it has exited, and gives its age each time."""
        pause_s, is_last = SHORTEST_TICK_S, False
        while not is_last:
            is_last, cpu_s = self._feed.is_over.wait(pause_s), time.thread_time()
            self.look(self._feed.age_s, is_last)
            yield self._feed.age_s
            needed_s = min((time.thread_time() - cpu_s) / CORE_SHARE, 4 * pause_s)
            pause_s = min(max(pause_s + (needed_s - pause_s) / 5, SHORTEST_TICK_S), LONGEST_TICK_S)

    @guarded
    def look(self, now: float, is_last: bool = False) -> None:
        """Takes in the child's progress and I/O, and shows a forecast if one is due."""
        session, state, last_mark = self.session, self.state, self.state.timeline.marks[-1:]
        self._tree.sample(now)
        self._use_conditions(now)
        session.poll()
        if is_last and self._feed.status == 0:
            session.apply_all(self.progress.last_events(state))
        is_stale = now - state.timeline.last_sampled_at >= interval_at(now) / 2
        if is_stale or is_last or state.timeline.marks[-1:] != last_mark:
            session.apply(self._io_sample(now))
            if now - self._published_at >= max(interval_at(now), 1.0) and not is_last:
                self._published_at = now
                session.publish()

    @property
    def fell_short(self) -> bool:
        """Whether a command that has exited stopped before its cap, and gave no reason."""
        if is_a_job(self.state.job):
            return False  # a part may well be pruned, or left early
        if (outcome := self.progress.training_outcome) and not self.state.plan.read_from:
            return outcome != "finished" or fell_short(self.state)
        return fell_short(self.state) and not (outcome == "finished" or self._stated_rule)

    def profile(self, is_whole: bool) -> Profile | None:
        """That of the command so far, or of all of it."""
        if not (self._conditions and (conditions := self._conditions.wait())):
            return None
        load = self._load() if self._load else Load()
        whole_s = self._feed.age_s if is_whole else None
        return build_profile(self.state, conditions, load, whole_s, self._stated_rule)

    @guarded
    def end(self, outcome: events.Outcome, error: str | None, profile: Profile | None) -> None:
        if profile:
            self.session.apply(events.Profiled(self._feed.age_s, profile))
        self.session.end(events.Ended(self._feed.age_s, outcome, error))

    def follow(self) -> None:
        """Follows the child to its exit, and ends the run as that did."""
        for _ in self.ticks():
            pass
        status = self._feed.status
        if status is None:  # the relay was killed, which the journal shows by having no end
            self.session.close()
        elif status:
            self.end("interrupted" if status < 0 else "failed", describe_exit(status), None)
        else:
            self.end("finished", None, None if self.fell_short else self.profile(is_whole=True))

    def _use_conditions(self, now: float) -> None:
        """Once they are known: a large dataset takes a while to size."""
        conditions = self._conditions.result if self._conditions else None
        if conditions is None or not conditions.storage or self._load:
            return
        from traineta.monitor.bandwidth import BandwidthReporter  # it loads SQLAlchemy

        run_id, timeline = self.state.started.run_id, self.state.timeline
        reporter = BandwidthReporter(run_id, conditions.storage, timeline, self._guard)
        self._load = lambda: reporter.load
        self.session.add_sinks([reporter])
        self.session.apply(events.Launched(now, conditions.epochs, conditions.data_bytes))

    def _io_sample(self, now: float) -> events.IoSampled:
        tree = self._tree
        own = events.IoSampled(
            now, tree.logical_bytes, tree.device_bytes, tree.stalled_s, tree.cpu_s
        )
        return self._nodes.total(own) if self._nodes else own


def _with_flags(given: Overrides, job: JobSpec) -> Overrides:
    """What the user says, and else the stop rule as far as the job's own flags state it."""
    patience = job.patience if given.patience is None else given.patience
    min_delta = job.min_delta if given.min_delta is None else given.min_delta
    return replace(given, patience=patience, min_delta=min_delta)


def describe_exit(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"signal {-status}"
