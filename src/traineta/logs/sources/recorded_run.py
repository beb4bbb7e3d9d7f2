"""A run that has a journal."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history import stored
from traineta.history.journal import JournalReader
from traineta.history.liveness import Liveness, read_liveness
from traineta.logs.readers.reader import Candidate, Certainty, Claim
from traineta.logs.sources.base import LogSource
from traineta.loops.overrides import Overrides, overridden


def claim(candidate: Candidate) -> Claim | None:
    is_own = f'"{stored.JOURNAL_VERSION_KEY}":' in candidate.start
    return Claim(Certainty.CERTAIN, candidate.path) if is_own else None


class JournalSource(LogSource):
    """A journal's own events, but for what the user overrides."""

    def __init__(self, path: Path, given: Overrides) -> None:
        self._reader = JournalReader(path, skims=True)
        super().__init__(self._reader.started, given)
        self.started = replace(self.started, plan=overridden(self.started.plan, given))

    def poll(self, state: RunState) -> Iterator[events.Event]:
        yield from map(self._adapted, self._reader.new_events())
        self.patience = state.plan.stop.patience if state.plan.stop else None
        self.outcome = state.ended.outcome if state.ended else None
        self.is_timed = state.imported.is_timed if state.imported else True

    def liveness(self, state: RunState) -> Liveness:
        return read_liveness(state, self._reader.path.stat().st_mtime)

    def _adapted(self, event: events.Event) -> events.Event:
        """The framework's own counter is of its own rule, and so is the score."""
        if isinstance(event, events.Replanned | events.FitBegan):
            return replace(event, plan=overridden(event.plan, self._given))
        if (
            isinstance(event, events.Checked | events.Summarised)
            and self._given.min_delta is not None
        ):
            return replace(event, wait=None)
        if isinstance(event, events.Ended) and self._given != Overrides():
            return replace(event, score=None)
        if isinstance(event, events.Imported) and self._given.mode:
            return replace(event, mode=self._given.mode)
        return event
