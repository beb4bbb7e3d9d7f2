"""A journal, boiled down for the index. It can follow one that grows."""

from pathlib import Path
from typing import Literal

from traineta.core import events
from traineta.core.profile import Profile
from traineta.core.state import RunState
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.history import journal
from traineta.history.liveness import read_liveness
from traineta.history.snapshot import RunSnapshot, take_snapshot
from traineta.history.summary import Summary, summarise
from traineta.stopping.curve import Check

LATEST_EVENTS, OLDER_READINGS_APART = 200, 50  # a monitor's readings are slow to fold


class JournalIndexer:
    def __init__(self, path: Path) -> None:
        self.path, self._reader = path, journal.JournalReader(path)
        self._state = RunState(self._reader.started)
        self._checks: list[Check] = []
        self._profile: Profile | None = None
        self._mode: Literal["min", "max"] | None = None

    def read(self) -> tuple[Summary, RunSnapshot]:
        news, state = list(self._reader.new_events()), self._state
        for age, event in zip(range(len(news), 0, -1), news, strict=True):
            if (
                age < LATEST_EVENTS
                or age % OLDER_READINGS_APART == 0
                or type(event) is not events.IoSampled
            ):
                self._see(event)
        status = Engine(method_named("auto")).status(state, state.at)
        liveness = read_liveness(state, self.path.stat().st_mtime)
        snapshot = take_snapshot(str(self.path.absolute()), state, status, liveness)
        return summarise(state, self._checks, self._mode, self._profile), snapshot

    def _see(self, event: events.Event) -> None:
        self._state.apply(event)
        if isinstance(event, events.Profiled):
            self._profile = event.profile
        elif isinstance(event, events.Imported):
            self._mode = event.mode
        elif isinstance(event, events.Resumed):
            self._checks = []
        self._checks += events.checks_in(event)
