"""A run that has a journal."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from traineta.core import events
from traineta.core.plan import Plan
from traineta.core.state import RunState
from traineta.history import journal
from traineta.history.liveness import read_liveness
from traineta.logs.run import LoggedRun, Overrides
from traineta.stopping.rules import Patience


class JournalRun(LoggedRun):
    def __init__(self, path: Path, overrides: Overrides) -> None:
        self._path, self._overrides = path, overrides
        self._reader = journal.JournalReader(path)
        started = self._reader.started
        self.state = RunState(replace(started, plan=self._overridden(started.plan)))
        self.assumptions = []

    def poll(self, to_the_end: bool) -> None:
        state = self.state
        for event in map(self._adapted, self._reader.new_events()):
            state.apply(event)
            self.last = next(reversed(events.values_in(event)), self.last)
            if isinstance(event, events.Imported):
                self.metric, self.mode, self.is_timed = event.metric, event.mode, event.is_timed
        rule = state.plan.stop
        self.patience, self.mode = (rule.patience, rule.mode) if rule else (None, self.mode)
        self.mode = self._overrides.mode or self.mode
        self.outcome = state.ended.outcome if state.ended else None
        self.liveness = read_liveness(state, self._path.stat().st_mtime)

    def record(self) -> Iterator[events.Event]:
        return map(self._adapted, journal.read(self._path)[1])

    def _adapted(self, event: events.Event) -> events.Event:
        """The framework's own counter is of its own rule."""
        if isinstance(event, events.Replanned):
            return replace(event, plan=self._overridden(event.plan))
        if self._overrides.min_delta is not None and isinstance(event, events.Checked):
            return replace(event, wait=None)
        return event

    def _overridden(self, plan: Plan) -> Plan:
        given, rule = self._overrides, plan.stop
        if given.patience is not None:
            rule = replace(rule or Patience(1), patience=given.patience) if given.patience else None
        if rule:
            min_delta = rule.min_delta if given.min_delta is None else given.min_delta
            rule = replace(rule, min_delta=min_delta, mode=given.mode or rule.mode)
        if given.max_epochs:
            plan = replace(plan, max_epochs=given.max_epochs, max_steps=None)
        return replace(plan, stop=rule)
