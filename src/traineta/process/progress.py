"""A command's progress, from the best source that it offers."""

import codecs
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from traineta.core import events
from traineta.core.state import RunState
from traineta.portable.observations import SettingsSeen
from traineta.portable.plan import Plan
from traineta.process.feed import ChildFeed
from traineta.process.forwarded import ForwardedJournal
from traineta.process.hook_reports import LATEST_S, HookReports, Report
from traineta.process.nodes import NodeAggregator
from traineta.readers.inference import Overrides, overridden
from traineta.runtime.session import Source
from traineta.sources.console.lines import LONGEST_SETTINGS
from traineta.sources.console.redraws import without_redraws
from traineta.sources.loop import Item, Loop, Printed, TentativeLoop
from traineta.views.wording import without_escapes

KEPT_TEXT = 4000
SILENT_S = 10.0  # after which another process's loop may take over
MOST_READ = 1.5  # times what its epochs account for
LONGEST_POLL_S, LAST_LINES = 1.5, 1000  # of a flood that takes longer to read, only these are
_LINE_END = re.compile(r"[\r\n\b]+")


class CommandProgress(Source):
    """A Tracker or a hooked fit; else a plain loop, on any node; else the bytes that are read."""

    def __init__(
        self,
        feed: ChildFeed,
        given: Overrides,
        stated: Overrides,
        epochs: int | None,
        nodes: NodeAggregator | None,
    ) -> None:
        """`given` is what traineta's own flags say, and `stated` that with the command's.

        Only the leading monitor has `nodes`, and follows Trackers and hooks.
        """
        self._feed, self._given, self._nodes = feed, given, nodes
        self._stated, self._epochs = stated, epochs
        self._loop = Loop(stated, epochs)
        self._settings: list[Report] = []
        self._observed: tuple[Path | None, float] = None, 0.0  # whose loop it is, and when last
        self._reports = HookReports(feed.folder if nodes else None, feed.began)
        self._decoders: dict[int, codecs.IncrementalDecoder] = defaultdict(
            lambda: codecs.getincrementaldecoder("utf-8")("replace")
        )
        self._unfinished: dict[int, str] = defaultdict(str)
        self._text = ""
        self._tracker: ForwardedJournal | None = None
        self._fitting: ForwardedJournal | Path | None = None  # a Tracker, or a hooked process
        self._fit_outcome: events.Outcome | None = None
        self._fit_ended_at = -LATEST_S
        self._has_fitted_an_epoch = False  # as a whole fit
        self._is_told_by_a_node = False
        self._read_by = (0.0, 0.0)  # a time, and the epochs' worth that was read by then

    @property
    def first_plan(self) -> Plan:
        """What the flags tell of the run."""
        return self._loop.parser.plan

    @property
    def last_line(self) -> str:
        """The last that the command printed, to say why it failed."""
        lines = [line.strip() for line in without_escapes(self._text).splitlines()]
        return next(filter(None, reversed(lines)), "")[:300]

    @property
    def training_outcome(self) -> events.Outcome | None:
        """How the training ended by its own word. A fit that gave none has been left."""
        if isinstance(self._loop, TentativeLoop) and not self._loop.is_training:
            return self._fit_outcome or "abandoned"
        return self._loop.parser.outcome

    def poll(self, state: RunState) -> Iterator[events.Event]:
        elsewhere = list(self._nodes.progress(self._feed.age_s)) if self._nodes else []
        is_last = self._feed.is_over.is_set()
        yield from self._from_tracker(state)
        for at, line in self._new_lines():
            self._reports.add_line(at, line)
        reports, deadline = (
            [*self._reports.take(self._feed.age_s, is_last)],
            time.monotonic() + LONGEST_POLL_S,
        )
        for place, report in enumerate(reports, start=-len(reports)):
            if (
                isinstance(report.news, Printed)
                and place < -LAST_LINES
                and time.monotonic() > deadline
            ):
                continue
            if isinstance(report.news, events.Event):
                yield from self._from_hooked_fit(report.process, report.news, state)
            else:
                yield from self._from_loop(report, report.news, state)
        if self._loop.parser.has_position or isinstance(self._loop, TentativeLoop):
            yield from self._loop.flush(state)
        elif elsewhere or self._is_told_by_a_node:
            self._is_told_by_a_node = True
            yield from elsewhere
        else:
            yield from self._from_bytes(state)

    def last_events(self, state: RunState) -> Iterator[events.Event]:
        """What a command that has exited well leaves to tell."""
        yield from self.poll(state)
        for line in () if self._fitting else self._unfinished.values():
            yield from self._loop.take(self._loop.parser.clock.now, Printed(line), state)
        yield from self._loop.finish(state, self._feed.age_s)

    def _from_loop(self, report: Report, item: Item, state: RunState) -> Iterator[events.Event]:
        """What a fit prints is no loop of its own, even if it comes a little after its end."""
        if isinstance(item, SettingsSeen):
            self._settings = [*self._settings[-20:], report]
        elif self._fitting or report.at < self._fit_ended_at + LATEST_S:
            return
        elif report.process:
            process, heard_at = self._observed
            is_taken = self._loop.parser.is_training and report.at < heard_at + SILENT_S
            if is_taken and report.process != process:
                return  # one of several loops that run side by side
            self._observed = report.process, report.at
        yield from self._loop.take(report.at, item, state)

    def _from_hooked_fit(
        self, process: Path | None, event: events.Event, state: RunState
    ) -> Iterator[events.Event]:
        """One fit is followed at a time. The next that begins after its end is followed next."""
        if (
            isinstance(event, events.FitBegan)
            and self._fitting in (None, process)
            and self._is_whole(event.plan)
        ):
            self._begin_fit(process)
        if self._fitting == process:
            if isinstance(event, events.FitBegan | events.Replanned) and not event.plan.stop:
                event = replace(event, plan=overridden(event.plan, self._given))
            yield from self._of_fit(event, state)

    def _is_whole(self, plan: Plan) -> bool:
        """Whether a fit is a whole training. A script may call `fit` for each of its epochs."""
        is_one_epoch = plan.max_epochs == plan.start_epoch + 1
        is_part = is_one_epoch and (self._has_fitted_an_epoch or self._loop.parser.has_position)
        self._has_fitted_an_epoch = is_one_epoch
        return not is_part

    def _begin_fit(self, source: ForwardedJournal | Path | None) -> None:
        self._fitting, self._fit_outcome = source, None
        self._loop = TentativeLoop(self._stated, self._epochs)
        for report in self._settings:
            assert isinstance(report.news, SettingsSeen)
            list(self._loop.take(report.at, report.news))

    def _of_fit(self, event: events.Event, state: RunState) -> Iterator[events.Event]:
        if isinstance(event, events.Ended):  # the command goes on, but no training does
            self._fitting, self._fit_outcome, self._fit_ended_at = None, event.outcome, event.at
            if event.outcome != "abandoned" or not state.plan.hook:  # else its hook has failed
                yield events.Replanned(event.at, replace(state.stated_plan, max_time_s=event.at))
        elif not state.agrees_with(event):
            yield event

    def _from_tracker(self, state: RunState) -> Iterator[events.Event]:
        """The events of the Tracker that is followed, and then those of any that came after it."""
        yield from self._forwarded(state)
        is_free = not isinstance(self._fitting, ForwardedJournal) or self._feed.is_over.is_set()
        if is_free and (later := self._later_tracker()):
            self._tracker = later
            self._begin_fit(later)
            yield events.FitBegan(later.offset_s, later.plan)
            yield from self._forwarded(state)

    def _forwarded(self, state: RunState) -> Iterator[events.Event]:
        if isinstance(tracker := self._fitting, ForwardedJournal):
            for event in tracker.new_events():
                yield from self._of_fit(event, state)

    def _later_tracker(self) -> ForwardedJournal | None:
        folder, began = self._feed.folder, self._feed.began
        paths = folder.glob("*.jsonl") if folder and self._nodes else ()
        times = {path: path.stat().st_mtime for path in paths}
        latest = max(times, key=times.__getitem__, default=None)
        is_followed = latest and self._tracker and latest.stem == self._tracker.started.run_id
        if not latest or is_followed or times[latest] < began - 1:
            return None
        return ForwardedJournal.open(latest, began)

    def _new_lines(self) -> Iterator[tuple[float, Printed]]:
        """Each with its time. A bar ends its line only when it is redrawn."""
        for at, channel, chunk in self._feed.take_output():
            text = self._decoders[channel].decode(chunk)
            self._text = (self._text + text)[-KEPT_TEXT:]
            *lines, rest = _LINE_END.split(self._unfinished[channel] + text)
            self._unfinished[channel] = rest[:LONGEST_SETTINGS]
            whole = without_redraws((line, True) for line in lines if line)
            yield from ((at, Printed(line)) for line, _ in whole)
            if "%|" in rest or "━" in rest:
                yield at, Printed(rest, is_whole=False)

    def _from_bytes(self, state: RunState) -> Iterator[events.Event]:
        """Imports and read-ahead count too, which is why this is the last resort."""
        launched, io = state.launched, state.io
        if not (launched and launched.data_bytes and launched.epochs and io):
            return
        done = max(io.logical_bytes, io.device_bytes) / launched.data_bytes
        (then, before), self._read_by = self._read_by, (io.at, done)
        if done > MOST_READ * launched.epochs + 1:  # the data is small beside the rest
            if state.plan.source == "bytes":
                yield events.FitBegan(io.at, self.first_plan)
            return
        if state.plan.source != "bytes":
            plan = Plan(launched.epochs, source="bytes", rule_dropped="no values")
            yield events.FitBegan(0.0, plan)
            yield events.Reached(0.0, 0.0)
        if done // 1 > before // 1:
            crossed_at = io.at - (io.at - then) * (done % 1) / (done - before)
            yield events.Reached(crossed_at, done // 1, ends_interval=True)
        if done > before:
            yield events.Reached(io.at, done)
