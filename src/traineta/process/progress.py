"""A child's progress, from the best source that it offers."""

import re
from collections.abc import Iterator
from dataclasses import replace

from traineta.core.events import Advanced, IoSampled
from traineta.core.outside import Outside
from traineta.forecast.methods import Method
from traineta.process.child import Child
from traineta.process.lines import LONGEST_READ, parse_line
from traineta.process.printed import Printed
from traineta.process.tracked import Tracked
from traineta.views.wording import without_escapes

LONGEST_LAP_S, LARGEST_LAP = 20.0, 0.03  # where the source marks no laps; the second is of the cap
MOST_LINES = 400  # of a chunk
KEPT_TEXT = 4000


class Progress:
    def __init__(
        self, child: Child, outside: Outside, method: Method, follows_trackers: bool
    ) -> None:
        self._follows_trackers, self._prints = follows_trackers, False
        self._child, self._outside, self._method = child, outside, method
        self._printed = Printed(outside.launched.epochs, outside.timeline)
        self._unfinished = dict.fromkeys(child.channels, "")
        self._journal_name = ""
        self._bytes_done = (0.0, 0.0)  # a time, and the epochs' worth that was read by then
        self._text = ""
        self.tracked: Tracked | None = None

    @property
    def last_words(self) -> str:
        """The child's last line, to say why it failed."""
        lines = [line.strip() for line in without_escapes(self._text).splitlines()]
        return next(filter(None, reversed(lines)), "")[:300]

    @property
    def said_early_stop(self) -> bool:
        return bool(re.search(r"early.?stop|stop\w* (training )?early", self._text, re.IGNORECASE))

    def news(self, read: IoSampled, elsewhere: list[Advanced]) -> Iterator[Advanced]:
        """`elsewhere` is what another node's monitor has seen."""
        printed = list(self._from_output())
        self._prints |= bool(printed)
        printed = printed if self._prints else elsewhere
        if not self.tracked or self.tracked.has_finished or self._child.exited.is_set():
            yield from map(self._with_laps, self._from_next_tracker())
        if self.tracked:
            yield from map(self._with_laps, self.tracked.news())
        elif printed or self._outside.timeline.source not in (None, "bytes"):
            yield from map(self._with_laps, printed)
        else:
            yield from self._from_bytes(read)

    def _from_next_tracker(self) -> Iterator[Advanced]:
        if not self._follows_trackers:
            return
        times = {path: path.stat().st_mtime for path in self._child.folder.glob("*.jsonl")}
        latest = max(times, key=times.__getitem__, default=None)
        if not latest or latest.name == self._journal_name or times[latest] < self._child.began - 1:
            return
        if later := Tracked.open(latest, self._child.began, self._method):
            yield from self.tracked.news() if self.tracked else ()
            self.tracked, self._journal_name = later, latest.name

    def _from_output(self) -> Iterator[Advanced]:
        chunks = [
            (*channel.chunks.popleft(), channel)
            for channel in self._child.channels
            for _ in range(len(channel.chunks))
        ]
        for time, chunk, channel in sorted(chunks, key=lambda entry: entry[0]):
            text = chunk.decode(errors="replace")
            self._text = (self._text + text)[-KEPT_TEXT:]
            *lines, rest = re.split(r"[\r\n\b]+", self._unfinished[channel] + text)
            self._unfinished[channel] = rest[:LONGEST_READ]
            is_drawn = "%|" in rest or "━" in rest  # a bar ends its line only when it is redrawn
            for line in [] if self.tracked else lines[-MOST_LINES:] + [rest] * is_drawn:
                yield from self._printed.see(time - self._child.began, parse_line(line))

    def _from_bytes(self, read: IoSampled) -> Iterator[Advanced]:
        """Imports and read-ahead count too, which is why this is the last resort."""
        launched, at = self._outside.launched, read.at
        if not (launched.data_bytes and launched.epochs):
            return
        done = max(read.logical_bytes, read.device_bytes) / launched.data_bytes
        (then, before), self._bytes_done = self._bytes_done, (at, done)
        if self._outside.timeline.source is None:
            yield Advanced(0.0, 0.0, "bytes")
        if done // 1 > before // 1:
            crossed_at = at - (at - then) * (done % 1) / (done - before)
            yield Advanced(crossed_at, done // 1, "bytes", ends_interval=True)
        if done > before:
            yield Advanced(at, done, "bytes")

    def _with_laps(self, news: Advanced) -> Advanced:
        """Cuts a run that marks no laps of its own into some."""
        marks, cap = self._outside.timeline.marks, news.cap or self._outside.cap
        is_unmarked = not self.tracked.has_laps if self.tracked else news.source == "bar"
        if not (is_unmarked and marks and cap):
            return news
        seconds, work = news.at - marks[-1].at, news.done - marks[-1].done
        is_due = seconds >= LONGEST_LAP_S or (work >= LARGEST_LAP * cap and seconds >= 1)
        return replace(news, ends_interval=is_due)
