"""A command's progress, from the best source that it offers."""

import bisect
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from traineta.cluster import slurm
from traineta.cluster.trainings import Step
from traineta.forecast.state import events
from traineta.forecast.state.parts import SLACK_S
from traineta.forecast.state.run_state import RunState
from traineta.hooks.wire import OBSERVATIONS
from traineta.loops.overrides import Overrides
from traineta.loops.plain_loop import Loop
from traineta.loops.script import Printed, ScriptProgress
from traineta.monitor.command.feed import ChildFeed, Voice
from traineta.monitor.forwarded import ForwardedJournal
from traineta.monitor.hook_reports import LATEST_S, HookReports, Report
from traineta.monitor.nodes import NodeAggregator
from traineta.monitor.shell_progress import ShellProgress
from traineta.monitor.voices import Voices
from traineta.portable.part_counter import new_number
from traineta.portable.plan import Plan
from traineta.session.pipeline import Source
from traineta.views.wording import without_escapes

KEPT_BYTES = 4000
MOST_READ = 1.5  # times what its epochs account for
LONGEST_POLL_S = 1.5
LAST_LINES = 1000  # of a flood that takes longer to read, only these are


class CommandProgress(Source):
    """The source of a command's progress.

    It follows a Tracker or a hooked fit; else a plain loop, on any node; else the bytes read.
    """

    def __init__(
        self,
        feed: ChildFeed,
        given: Overrides,
        stated: Overrides,
        epochs: int | None,
        nodes: NodeAggregator | None,
        steps: Sequence[Step] = (),
    ) -> None:
        """`given` is what traineta's own flags say, and `stated` that with the command's.

        Only the leading monitor has `nodes`, and follows Trackers, hooks and a script's `steps`.
        """
        self._feed = feed
        self._nodes = nodes
        loop = Loop(stated, epochs)
        is_one_task = "_" in (slurm.own_job() or "")
        self._script = ScriptProgress(given, stated, epochs, loop, LATEST_S, is_one_task)
        self._shell = ShellProgress(feed, steps if nodes else (), given, self._script)
        self._reports = HookReports(feed.folder if nodes else None, feed.began)
        self._voices = Voices()
        self._last_output = b""
        self._opened: set[str] = set()
        self._jobs: list[ForwardedJournal] = []
        self._trackers: list[ForwardedJournal] = []  # that are yet to be followed
        self._is_told_by_a_node = False
        self._sampled_at = 0.0
        self._epochs_read = 0.0  # by then, going by the bytes

    @property
    def _loop(self) -> Loop:
        return self._script.loop

    @property
    def first_plan(self) -> Plan:
        """What the flags tell of the run."""
        return self._loop.first_plan

    @property
    def last_line(self) -> str:
        """The last line that the command printed, to say why it failed."""
        text = without_escapes(self._last_output.decode(errors="replace"))
        lines = [line.strip() for line in text.splitlines()]
        return next(filter(None, reversed(lines)), "")[:300]

    @property
    def training_outcome(self) -> events.Outcome | None:
        """How the training ended by its own word. A fit that gave none has been left."""
        if self._loop.is_doubted and not self._loop.is_told:
            return self._script.fit_outcome or "abandoned"
        return self._loop.tree.ending

    def poll(self, state: RunState) -> Iterator[events.Event]:
        elsewhere = list(self._nodes.progress(self._feed.age_s)) if self._nodes else []
        is_last = self._feed.is_over.is_set()
        now = self._feed.age_s
        yield from self._shell.look()
        for event in self._from_journals(state):
            if isinstance(event, events.FitBegan | events.PartsPlanned):
                yield from self._shell.until(event.at, state)
            yield event
        self._read_chunks()
        self._voices.look(self._feed.age_s)
        reports = self._reports.take(self._feed.age_s, is_last)
        deadline = time.monotonic() + LONGEST_POLL_S
        for place, report in enumerate(reports, start=-len(reports)):
            is_of_a_flood = place < -LAST_LINES and self._is_late(deadline)
            if not (is_of_a_flood and isinstance(report.news, Printed)):
                yield from self._shell.until(_written_at(report), state)
                yield from self._events_of(report, state)
        yield from self._shell.until(now if is_last else now - LATEST_S, state)
        yield from self._script.flush(state)
        if self._loop.is_told or self._loop.is_doubted:
            return
        if elsewhere or self._is_told_by_a_node:
            self._is_told_by_a_node = True
            yield from elsewhere
        elif not state.job.groups:
            yield from self._from_bytes(state)

    def last_events(self, state: RunState) -> Iterator[events.Event]:
        """What a command that has exited well leaves to tell."""
        yield from self.poll(state)
        if not self._script.fitting:
            for voice, line in self._voices.last_lines():
                if self._voices.is_news(self._feed.age_s, voice, line.text):
                    yield from self._script.take(self._loop.now, line, None, state)
        yield from self._script.finish(state, self._feed.age_s)
        yield from self._shell.finish(self._feed.age_s)

    def _from_journals(self, state: RunState) -> Iterator[events.Event]:
        """The events of the script's `Job` and of its Trackers, one Tracker at a time, in order."""
        self._find_journals()
        of_jobs = list(self._of_jobs(state))
        for event in self._of_trackers(state):
            slack_s = SLACK_S if isinstance(event, events.FitBegan) else 0.0
            while of_jobs and of_jobs[0].at <= event.at + slack_s:
                yield of_jobs.pop(0)
            yield event
        yield from of_jobs

    def _of_jobs(self, state: RunState) -> Iterator[events.Event]:
        """The parts of the script's `Job`. A later `Job` adds its parts to those so far."""
        if not self._jobs:
            return
        for event in self._jobs[0].new_events():
            if self._shell.counts_parts and isinstance(event, events.OfJob):
                yield from _as_inner_loop(event)
            elif isinstance(event, events.JobPlanned):
                yield replace(event, total=event.total and event.total + state.job.begun)
            elif isinstance(event, events.OfParts):
                yield event
            elif isinstance(event, events.Ended):  # and so have those that began within it
                self._jobs = [job for job in self._jobs if job.offset_s > event.at]

    def _of_trackers(self, state: RunState) -> Iterator[events.Event]:
        """The events of the Tracker that is followed, and then of each that is next."""
        script = self._script
        while True:
            if isinstance(script.fitting, ForwardedJournal):
                for event in script.fitting.new_events():
                    yield from script.take_of_fit(event, state)
            is_still_at_work = isinstance(script.fitting, ForwardedJournal)
            if not self._trackers or (is_still_at_work and not self._feed.is_over.is_set()):
                return
            later = self._trackers.pop(0)
            began_after_the_last = later.offset_s + SLACK_S >= (state.fit_ended_at or 0.0)
            if began_after_the_last or not self._trackers:
                yield from script.begin_fit(later, later.plan)
                yield events.FitBegan(later.offset_s, later.plan, is_new=True)

    def _find_journals(self) -> None:
        if not (self._feed.folder and self._nodes):
            return
        began = self._feed.began
        for path in self._feed.folder.glob("*.jsonl"):
            if path.name in self._opened or path.stat().st_mtime < began - 1:
                continue
            journal = ForwardedJournal.open(path, began)
            if journal is None:
                continue
            self._opened.add(path.name)
            waiting = self._jobs if journal.started.is_job else self._trackers
            bisect.insort(waiting, journal, key=lambda other: other.offset_s)

    def _is_late(self, deadline: float) -> bool:
        """Whether reading has taken too long. Once the command has exited, its user waits."""
        if self._feed.is_over.is_set():
            return self._feed.since_exit_s > LONGEST_POLL_S
        return time.monotonic() > deadline

    def _read_chunks(self) -> None:
        for chunk in self._feed.take_chunks():
            if chunk.voice.pid is None:
                self._last_output = (self._last_output + chunk.content)[-KEPT_BYTES:]
            if chunk.voice.pid is None or chunk.voice.channel != OBSERVATIONS:
                for line in self._voices.lines_in(chunk):
                    self._reports.add_line(chunk.at, chunk.voice, line)
            elif self._nodes:
                self._reports.add_observations(chunk)

    def _events_of(self, report: Report, state: RunState) -> Iterator[events.Event]:
        at, news, teller = report
        if isinstance(teller, Voice) and self._shell.is_aside(teller.pid):
            return
        if isinstance(news, events.Event):
            yield from self._script.take_of_hook(news, teller, state)
        elif not (isinstance(news, Printed) and isinstance(teller, Voice)):
            yield from self._script.take(at, news, teller, state)
        elif self._voices.is_news(at, teller, news.text):
            work = self._loop.tree.work
            yield from self._script.take(at, news, None, state)
            if self._loop.tree.work != work:
                if not self._loop.is_training:
                    yield from self._loop.flush(state)
                if self._loop.is_training and self._loop.is_told:
                    self._voices.note_training(teller, self._feed.age_s)

    def _from_bytes(self, state: RunState) -> Iterator[events.Event]:
        """Progress by the bytes read. It is the last resort: imports and read-ahead count too."""
        launched = state.launched
        io = state.io
        if not (launched and launched.data_bytes and launched.epochs and io):
            return
        done = max(io.logical_bytes, io.device_bytes) / launched.data_bytes
        then = self._sampled_at
        before = self._epochs_read
        self._sampled_at = io.at
        self._epochs_read = done
        if done > MOST_READ * launched.epochs + 1:  # the data is small beside the rest
            if state.plan.read_from == "bytes":
                yield events.FitBegan(io.at, self.first_plan)
            return
        if state.plan.read_from != "bytes":
            plan = Plan(launched.epochs, read_from="bytes", rule_dropped="no values")
            yield events.FitBegan(0.0, plan)
            yield events.Reached(0.0, 0.0)
        if done // 1 > before // 1:
            crossed_at = io.at - (io.at - then) * (done % 1) / (done - before)
            yield events.Reached(crossed_at, done // 1, ends_interval=True)
        if done > before:
            yield events.Reached(io.at, done)


def _as_inner_loop(event: events.OfJob) -> Iterator[events.PartsPlanned]:
    """What a `Job` tells within a shell's part: only how many runs that part has."""
    if isinstance(event, events.PartsPlanned):
        yield event
    elif isinstance(event, events.JobPlanned) and event.total:
        yield events.PartsPlanned(event.at, new_number(), count=event.total)


def _written_at(report: Report) -> float:
    """The earliest that a report may have been made. Only the hooks give their own time."""
    is_of_an_output = isinstance(report.teller, Voice) and report.teller.pid is None
    return report.at - LATEST_S if is_of_an_output else report.at
