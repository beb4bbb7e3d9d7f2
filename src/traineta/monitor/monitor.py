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
from traineta.monitor import whole_run
from traineta.monitor.command.feed import ChildFeed
from traineta.monitor.command.process_tree import ProcessTree
from traineta.monitor.command_progress import CommandProgress
from traineta.monitor.exits import outcome_of_exit
from traineta.monitor.input_reports import InputReports
from traineta.monitor.node_role import NodeRole
from traineta.monitor.nodes import NodeAggregator
from traineta.monitor.shell_progress import with_flags
from traineta.monitor.stand_in import handover
from traineta.portable.background import BackgroundTask
from traineta.portable.cadence import interval_at
from traineta.portable.guard import Guard, guarded
from traineta.session.options import Options, started_now
from traineta.session.setup import LiveSession
from traineta.session.sinks.context import RunContext
from traineta.session.sources.card import CardSource, CardWatch
from traineta.session.sources.earlier_runs import Recall
from traineta.session.workload.identity import workload_hash

SHORTEST_TICK_S = 0.1
LONGEST_TICK_S = 2.0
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
        """Sets up the session. With a `role` that does not lead, it reports to the leader."""
        self._feed = feed
        self._conditions = conditions
        self._guard = guard
        self._tree = ProcessTree(feed.pid, feed.parent)
        self._cards = CardWatch(feed.pid, has_just_begun=True)
        self._cards.start(guard)
        self._load: Callable[[], Load] | None = None
        self._published_at = 0.0
        self._may_resume = whole_run.may_resume(job)
        self._inputs = InputReports(feed.folder, job, feed.began) if conditions else None

        reports_to = None
        self._nodes = None
        if role and not role.leads:
            reports_to = role.folder / "nodes"
        elif feed.folder:
            self._nodes = NodeAggregator(feed.folder, feed.began, role.node if role else "")
        self.progress = CommandProgress(
            feed, given, with_flags(given, job), job.epochs, self._nodes, job.steps
        )
        self._stated_rule = self.progress.first_plan.stop

        started = started_now(self.progress.first_plan, options)
        started = replace(started, time=feed.began, place=replace(started.place, pid=feed.parent))
        if conditions:
            started = replace(started, workload=workload_hash(job))
        context = RunContext(started, options, guard, reports_to)
        self.session = LiveSession(started, options.method, guard)
        self.state = self.session.state
        history = None
        if context.speaks_for_job:
            history = self.session.use_history(Recall(rule=given.patience != 0, last_job=True))
        if feed.succession and context.speaks_for_job:
            feed.succession.hand_over(handover(started, options))
        self.session.go_live(context)
        self.session.sources.append(self.progress)
        self.session.sources.append(CardSource(self._cards))
        self.session.apply(events.Launched(0.0, job.epochs))
        self.session.plan_parts(given.parts)
        if history:
            history.wait(timeout_s=0.5)

    def ticks(self) -> Iterator[float]:
        """Looks at the child until it has exited, and gives its age each time."""
        pause_s = SHORTEST_TICK_S
        is_last = False
        while not is_last:
            is_last = self._feed.is_over.wait(pause_s)
            cpu_before_s = time.thread_time()
            self.look(self._feed.age_s, is_last)
            yield self._feed.age_s
            pause_s = _next_pause(pause_s, time.thread_time() - cpu_before_s)

    @guarded
    def look(self, now: float, is_last: bool = False) -> None:
        """Takes in the child's progress and I/O, and shows a forecast if one is due."""
        last_mark = self.state.timeline.marks[-1:]
        self._tree.sample(now)
        self._use_conditions(now)
        if self._inputs:
            self._inputs.look()
        self.session.poll()
        if is_last and self._feed.status == 0:
            self.session.apply_all(self.progress.last_events(self.state))
        timeline = self.state.timeline
        is_stale = now - timeline.last_sampled_at >= interval_at(now) / 2
        has_moved = timeline.marks[-1:] != last_mark
        if not (is_stale or has_moved or is_last):
            return
        self.session.apply(self._io_sample(now))
        is_due = now - self._published_at >= max(interval_at(now), 1.0)
        has_first_pace = has_moved and len(timeline.marks) == 2
        if (is_due or has_first_pace) and not is_last:
            self._published_at = now
            self.session.publish()

    @property
    def fell_short(self) -> bool:
        """Whether a command that has exited left work undone, and gave no reason."""
        expects_work = self.state.has_a_past or (self._may_resume and self._follows_loops)
        if expects_work and not whole_run.has_shown_work(self.state):
            return True
        if whole_run.has_left_its_work_running(self._feed, self.state):
            return True
        if is_a_job(self.state.job):
            return False  # a part may well be pruned, or left early
        outcome = self.progress.training_outcome
        if outcome and not self.state.plan.read_from:
            return outcome != "finished" or fell_short(self.state)
        if outcome == "finished" or self._stated_rule:
            return False
        return fell_short(self.state)

    @property
    def _follows_loops(self) -> bool:
        """Whether a loop would have been seen, even if it printed nothing."""
        return self._inputs is not None and self._inputs.has_hooks

    def profile(self, is_whole: bool) -> Profile | None:
        """The profile of the command so far, or of all of it."""
        conditions = self._conditions.wait() if self._conditions else None
        if not (conditions and self._inputs):
            return None
        conditions = self._cards.as_met(conditions)
        load = self._load() if self._load else Load()
        whole_s = self._feed.age_s if is_whole else None
        profile = build_profile(self.state, conditions, load, whole_s, self._stated_rule)
        return profile and replace(profile, inputs=self._inputs.inputs())

    @guarded
    def end(self, outcome: events.Outcome, error: str | None, profile: Profile | None) -> None:
        """Records the profile, if there is one, and the end."""
        self._cards.close()
        if profile:
            self.session.apply(events.Profiled(self._feed.age_s, profile))
        self.session.end(events.Ended(self._feed.age_s, outcome, error))

    def follow(self) -> None:
        """Follows the child to its exit, and ends the run as that did."""
        for _ in self.ticks():
            pass
        status = self._feed.status
        if status is None:  # its parent was killed, which the journal shows by having no end
            self.session.close()
        elif status:
            self.end(*outcome_of_exit(status), None)
        elif whole_run.was_interrupted(self._feed, self.state):
            self.end("interrupted", "a handled signal", None)
        elif self.fell_short:
            self.end("finished", None, None)
        else:
            self.end("finished", None, self.profile(is_whole=True))

    def _use_conditions(self, now: float) -> None:
        """Joins the bandwidth ledger once the conditions are known, which may take a while."""
        conditions = self._conditions.result if self._conditions else None
        if conditions is None or not conditions.storage or self._load:
            return
        from traineta.monitor.bandwidth import BandwidthReporter  # it loads SQLAlchemy

        run_id = self.state.started.run_id
        reporter = BandwidthReporter(run_id, conditions.storage, self.state.timeline, self._guard)
        self._load = lambda: reporter.load
        self.session.add_sinks([reporter])
        self.session.apply(events.Launched(now, conditions.epochs, conditions.data_bytes))

    def _io_sample(self, now: float) -> events.IoSampled:
        tree = self._tree
        sample = events.IoSampled(
            now, tree.logical_bytes, tree.device_bytes, tree.stalled_s, tree.cpu_s
        )
        return self._nodes.total(sample) if self._nodes else sample


def _next_pause(pause_s: float, look_cpu_s: float) -> float:
    """A pause that has moved a fifth of the way to the one at which looks keep to their share."""
    needed_s = min(look_cpu_s / CORE_SHARE, 4 * pause_s)
    moved_s = pause_s + (needed_s - pause_s) / 5
    return min(max(moved_s, SHORTEST_TICK_S), LONGEST_TICK_S)
