"""Reduces a journal to what the history keeps of it. It can follow one that grows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from traineta.forecast.engine import Engine
from traineta.forecast.methods import recorded_method
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history import journal
from traineta.history.liveness import read_liveness
from traineta.history.snapshot import RunSnapshot, take_snapshot
from traineta.history.summary import Summary, summarise

MOST_DAMAGED_LINES = 100
MOST_ATTEMPTS = 100


class JournalIndexer:
    """The state of the run that a journal tells of."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._reader = journal.JournalReader(path, skims=True)
        self.state = RunState(self._reader.started)
        self.is_damaged = False
        self._earlier_s: list[float] = []

    @property
    def read_bytes(self) -> int:
        return self._reader.read_bytes

    def catch_up(self) -> RunState:
        """Applies what is new in the journal."""
        for event in self._readable_events():
            self.state.apply(event)
        return self.state

    def summary(self) -> Summary:
        """What later runs learn of the run. A journal with gaps teaches nothing."""
        run = summarise(self.state)
        if not (self.is_damaged or self.state.has_lost_its_monitor):
            return run
        return replace(
            run, values=[], lrs=[], train_losses=[], seconds_per_phase={}, profile=None, parts=None
        )

    def snapshot(self) -> RunSnapshot:
        """The run's line in a list of runs, as of the last `catch_up`."""
        state = self.state
        status = Engine(recorded_method(state.started.method)).status(state, state.at)
        liveness = read_liveness(state, self.path.stat().st_mtime)
        snapshot = take_snapshot(str(self.path.absolute()), state, status, liveness)
        if state.resumes and not self._earlier_s:
            self._earlier_s = earlier_attempts_s(self.path, state)
        return replace(
            snapshot,
            is_damaged=self.is_damaged,
            earlier_s=self._earlier_s,
            read_bytes=self.read_bytes,
        )

    def _readable_events(self) -> Iterator[events.Event]:
        """The new events, without damaged lines: those that follow may still tell of the end."""
        for _ in range(MOST_DAMAGED_LINES):
            try:
                yield from self._reader.new_events()
                return
            except journal.JournalError:
                self.is_damaged = True


def earlier_attempts_s(journal_file: Path, state: RunState) -> list[float]:
    """The seconds of each run that this one resumes, the latest first; 0 if it is not on record."""
    seconds: list[float] = []
    while state.resumes and not state.is_told_by_a_tracker and len(seconds) < MOST_ATTEMPTS:
        try:
            earlier = journal_file.with_name(f"{state.resumes}.jsonl")
            state = JournalIndexer(earlier).catch_up()
        except (OSError, ValueError):
            return [*seconds, 0.0]
        seconds.append(state.at)
    return seconds
