"""A run that has a journal."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from traineta.core import events
from traineta.core.state import RunState
from traineta.history import stored
from traineta.history.journal import JournalReader
from traineta.history.liveness import Liveness, read_liveness
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan
from traineta.readers.inference import Overrides
from traineta.readers.reader import Candidate, Certainty, Claim
from traineta.sources.log import LogSource


def claim(candidate: Candidate) -> Claim | None:
    is_own = f'"{stored.JOURNAL_VERSION_KEY}":' in candidate.start
    return Claim(Certainty.CERTAIN, candidate.path) if is_own else None


class JournalSource(LogSource):
    """A journal's own events, but for what the user overrides."""

    def __init__(self, path: Path, given: Overrides) -> None:
        self._reader = JournalReader(path, skims=True)
        super().__init__(self._reader.started, given)
        self.started = replace(self.started, plan=self._overridden(self.started.plan))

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
            return replace(event, plan=self._overridden(event.plan))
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

    def _overridden(self, plan: Plan) -> Plan:
        given, rule = self._given, plan.stop
        if given.patience is not None:
            rule = rule or Patience(1, mode=plan.mode or "min")
            rule = replace(rule, patience=given.patience) if given.patience else None
        if rule:
            min_delta = rule.min_delta if given.min_delta is None else given.min_delta
            rule = replace(rule, min_delta=min_delta, mode=given.mode or rule.mode)
        if given.max_epochs:
            plan = replace(plan, max_epochs=given.max_epochs, max_steps=None)
        return replace(plan, stop=rule, mode=given.mode or plan.mode)
