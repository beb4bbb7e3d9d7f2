"""A command's progress, from the best source that it offers."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from traineta.core import events
from traineta.core.state import RunState
from traineta.portable.plan import Plan
from traineta.process.feed import ChildFeed
from traineta.process.forwarded import ForwardedJournal
from traineta.process.nodes import NodeAggregator
from traineta.runtime.session import Source
from traineta.sources.console.lines import LONGEST_READ
from traineta.sources.console.parser import ConsoleParser
from traineta.views.wording import without_escapes

KEPT_TEXT = 4000
_LINE_END = re.compile(r"[\r\n\b]+")


class CommandProgress(Source):
    """A Tracker in the command; else its output; else another node's; else the bytes it reads."""

    def __init__(
        self, feed: ChildFeed, parser: ConsoleParser, nodes: NodeAggregator | None
    ) -> None:
        """Only the leading monitor has `nodes`, and follows a Tracker."""
        self._feed, self._parser, self._nodes = feed, parser, nodes
        self._decoders: dict[int, codecs.IncrementalDecoder] = defaultdict(
            lambda: codecs.getincrementaldecoder("utf-8")("replace")
        )
        self._unfinished: dict[int, str] = defaultdict(str)
        self._text = ""
        self._tracker: ForwardedJournal | None = None
        self._tracker_outcome: events.Outcome | None = None
        self._is_told_by_a_node = False
        self._read_by = (0.0, 0.0)  # a time, and the epochs' worth that was read by then

    @property
    def last_line(self) -> str:
        """The last that the command printed, to say why it failed."""
        lines = [line.strip() for line in without_escapes(self._text).splitlines()]
        return next(filter(None, reversed(lines)), "")[:300]

    @property
    def training_outcome(self) -> events.Outcome | None:
        """How the training ended by its own word. A Tracker that gave none has left it."""
        return (self._tracker_outcome or "abandoned") if self._tracker else self._parser.outcome

    def poll(self, state: RunState) -> Iterator[events.Event]:
        elsewhere = list(self._nodes.progress(self._feed.age_s)) if self._nodes else []
        yield from self._from_tracker(state)
        for at, line, is_whole in self._new_lines():
            if not self._tracker:
                yield from self._parser.feed(at, line, state, is_whole)
        if self._tracker:
            return
        if self._parser.has_position:
            yield from self._parser.flush(state)
        elif elsewhere or self._is_told_by_a_node:
            self._is_told_by_a_node = True
            yield from elsewhere
        else:
            yield from self._from_bytes(state)

    def last_events(self, state: RunState) -> Iterator[events.Event]:
        """What a command that has exited well leaves to tell."""
        if self._tracker:
            return
        for line in self._unfinished.values():
            yield from self._parser.feed(self._parser.now, line, state)
        yield from self._parser.finish(state, self._feed.age_s)

    def _from_tracker(self, state: RunState) -> Iterator[events.Event]:
        """The events of the Tracker that is followed, and then those of any that came after it."""
        yield from self._forwarded(state)
        is_free = not self._tracker or self._tracker_outcome or self._feed.is_over.is_set()
        if is_free and (later := self._later_tracker()):
            self._tracker, self._tracker_outcome = later, None
            yield events.FitBegan(later.offset_s, later.plan)
            yield from self._forwarded(state)

    def _forwarded(self, state: RunState) -> Iterator[events.Event]:
        for event in self._tracker.new_events() if self._tracker else ():
            if not isinstance(event, events.Ended):
                yield event
                continue
            self._tracker_outcome = event.outcome  # the command goes on, but no training does
            yield events.Replanned(event.at, replace(state.plan, max_time_s=event.at))

    def _later_tracker(self) -> ForwardedJournal | None:
        folder, began = self._feed.folder, self._feed.began
        paths = folder.glob("*.jsonl") if folder and self._nodes else ()
        times = {path: path.stat().st_mtime for path in paths}
        latest = max(times, key=times.__getitem__, default=None)
        is_followed = latest and self._tracker and latest.stem == self._tracker.started.run_id
        if not latest or is_followed or times[latest] < began - 1:
            return None
        return ForwardedJournal.open(latest, began)

    def _new_lines(self) -> Iterator[tuple[float, str, bool]]:
        """Each with its time, and whether it is whole. A bar ends its line only when redrawn."""
        for at, channel, chunk in self._feed.take_output():
            text = self._decoders[channel].decode(chunk)
            self._text = (self._text + text)[-KEPT_TEXT:]
            *lines, rest = _LINE_END.split(self._unfinished[channel] + text)
            self._unfinished[channel] = rest[:LONGEST_READ]
            yield from ((at, line, True) for line in lines if line)
            if "%|" in rest or "━" in rest:
                yield at, rest, False

    def _from_bytes(self, state: RunState) -> Iterator[events.Event]:
        """Imports and read-ahead count too, which is why this is the last resort."""
        launched, io = state.launched, state.io
        if not (launched and launched.data_bytes and launched.epochs and io):
            return
        done = max(io.logical_bytes, io.device_bytes) / launched.data_bytes
        (then, before), self._read_by = self._read_by, (io.at, done)
        if state.plan.source != "bytes":
            plan = Plan(launched.epochs, source="bytes", rule_dropped="no values")
            yield events.FitBegan(0.0, plan)
            yield events.Reached(0.0, 0.0)
        if done // 1 > before // 1:
            crossed_at = io.at - (io.at - then) * (done % 1) / (done - before)
            yield events.Reached(crossed_at, done // 1, ends_interval=True)
        if done > before:
            yield events.Reached(io.at, done)
