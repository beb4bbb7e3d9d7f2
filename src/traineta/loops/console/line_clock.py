"""The time of each line of a saved log: by its stamps, or else by the durations that it states."""

from collections import deque

from traineta.loops.console.lines import Count, Line
from traineta.loops.console.prefix import Stamp, seconds_between

ADDS_UP = 1.4  # a duration that has grown so much, and never fallen, is the time since the start
MOST_LOOPS, RECENT_LINES = 20, 3


class LogClock:
    """Seconds since the output began. Each sign only sets it forward, so none counts twice."""

    def __init__(self) -> None:
        self.now = 0.0
        self.has_times = False  # of its own
        self._stamp: Stamp | None = None
        self._stamped_at = self._worked_from = 0.0
        self._is_stamped = False  # since the last duration
        self._loops: dict[int, tuple[Count, float]] = {}  # by total: the last count, and its start
        self._seconds: tuple[float, float] | None = None  # the first that was stated, and the last
        self._step: tuple[int, float] | None = None  # the last step that was timed, and its time
        self._elapsed_s = 0.0
        self._recent: deque[object] = deque(maxlen=RECENT_LINES)  # that had a duration
        self._has_results = False  # since the last bar

    def arrived(self, at: float) -> None:
        """Takes the time at which a line came, where that is known."""
        self.now = max(at, self.now)

    def read(self, line: Line, stamp: Stamp | None, is_training: bool) -> None:
        """Takes what a line states. Before the training, a duration may be that of anything."""
        before = self.now
        if stamp is not self._stamp and stamp:
            self._take_stamp(stamp)
        elif line.count and line.count.elapsed_s is not None and line.seconds is None:
            self._take_loop(line.count, line.count.elapsed_s)
        elif not line.is_running and (line.figures or line.epoch):
            self._has_results = True
        if (seconds := self._work_seconds(line) if is_training else None) is not None:
            if not self._is_stamped:
                self.now = max(self.now, self._worked_from + seconds)
            self._worked_from, self._is_stamped = self.now, False
        self.has_times |= is_training and self.now > before

    def _take_stamp(self, stamp: Stamp) -> None:
        if self._stamp:
            self._stamped_at += max(seconds_between(self._stamp, stamp), 0.0)
        else:
            self._stamped_at = self.now
        self._stamp, self._is_stamped = stamp, True
        self.now = max(self.now, self._stamped_at)

    def _take_loop(self, count: Count, elapsed_s: float) -> None:
        last, began = self._loops.get(count.total, (None, 0.0))
        is_again = last is None or count.done < last.done or elapsed_s < (last.elapsed_s or 0) - 1
        if last and last.done == count.done == count.total and self._has_results:
            is_again = True  # only the full bars of each epoch were saved
        self._has_results = False
        began = self.now if is_again else began
        if len(self._loops) > MOST_LOOPS:
            self._loops.clear()
        self._loops[count.total] = count, began
        self.now = max(self.now, began + elapsed_s)

    def _work_seconds(self, line: Line) -> float | None:
        """How long the work took since the last line that had a duration."""
        if line.elapsed_s is not None:
            passed, self._elapsed_s = line.elapsed_s - self._elapsed_s, line.elapsed_s
            return passed if passed >= 0 else line.elapsed_s
        if line.step_seconds is not None and line.step is not None and line.epoch is None:
            (step, each), self._step = (
                self._step or (line.step, 0.0),
                (line.step, line.step_seconds),
            )
            others = max(line.step - step - 1, 0)  # this one's time may hold a validation
            return line.step_seconds + others * min(each, line.step_seconds)
        if line.seconds is None or (line.epoch and line.epoch.cue == "begins" and not line.figures):
            return None
        said = line.epoch, line.step, tuple(line.figures), line.text[:5]
        if line.epoch and said in self._recent:
            return None  # another rank's
        self._recent.append(said)
        first, last = self._seconds or (line.seconds, 0.0)
        if line.seconds > last and line.seconds >= ADDS_UP * first:
            self._seconds = first, line.seconds
            return line.seconds - last
        self._seconds = line.seconds, line.seconds
        return line.seconds
