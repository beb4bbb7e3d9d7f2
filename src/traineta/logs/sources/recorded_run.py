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
    """Claims a file that starts as traineta's journals do."""
    if f'"{stored.JOURNAL_VERSION_KEY}":' in candidate.start:
        return Claim(Certainty.CERTAIN, candidate.path)
    return None


class JournalSource(LogSource):
    """A journal's own events, but for what the user overrides."""

    def __init__(self, path: Path, given: Overrides) -> None:
        self._reader = JournalReader(path, skims=True)
        super().__init__(self._reader.started, given)
        self.started = replace(self.started, plan=overridden(self.started.plan, given))

    def poll(self, state: RunState) -> Iterator[events.Event]:
        yield from map(self._with_overrides, self._reader.new_events())
        self.patience = state.plan.stop.patience if state.plan.stop else None
        self.outcome = state.ended.outcome if state.ended else None
        self.is_timed = state.imported.is_timed if state.imported else True

    def whole_record(self) -> list[events.Event]:
        """Every event, with none skipped for a summary, which holds only the latest fit."""
        reader = JournalReader(self._reader.path, skims=False)
        return [self._with_overrides(event) for event in reader.new_events()]

    def liveness(self, state: RunState) -> Liveness:
        return read_liveness(state, self._reader.path.stat().st_mtime)

    def _with_overrides(self, event: events.Event) -> events.Event:
        """The event as it would have been under the user's overrides."""
        if isinstance(event, events.Replanned | events.FitBegan):
            return replace(event, plan=overridden(event.plan, self._given))
        # The framework's counter holds only under the recorded rule, and so does the score.
        has_other_min_delta = self._given.min_delta is not None
        if has_other_min_delta and isinstance(event, events.Checked | events.Summarised):
            return replace(event, wait=None)
        if isinstance(event, events.Ended) and self._given != Overrides():
            return replace(event, score=None)
        if isinstance(event, events.Imported) and self._given.mode:
            return replace(event, mode=self._given.mode)
        return event
