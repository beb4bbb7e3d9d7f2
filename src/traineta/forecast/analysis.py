"""A recorded run, looked back on: its fits, its forecasts, and where its time went."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.fit_past import FitPast, past_of_fit
from traineta.forecast.methods import Method
from traineta.forecast.replay import statuses_of
from traineta.forecast.scorecard import Scorecard
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Status
from traineta.forecast.time_spent import (
    Span,
    idle_spans,
    is_a_relaunch,
    merged,
    overlap_s,
    time_spent,
)

MOST_FORECASTS = 120


class RunAnalysis:
    """A replay of a run, with each of its `fits`.

    `idle` holds the gaps between its launches, and the launches that were `broken_off`.
    """

    def __init__(
        self, started: events.Started, record: Sequence[events.Event], method: Method
    ) -> None:
        state = RunState(started)
        self.fits: list[FitPast] = []
        self._spans: list[Span] = []
        self.broken_off: list[Span] = []
        every = math.ceil(len(record) / MOST_FORECASTS)
        statuses = list(statuses_of(state, self._noting_fits(state, record), method, every))
        self.latest = self.fits[-1]
        self.job = state.job
        self.last_at = state.at
        spans = merged(span for span in self._spans if not overlap_s(self.broken_off, *span))
        self.idle = merged([*idle_spans(state, spans), *self.broken_off])
        self.idle_s = overlap_s(self.idle, 0, state.at)
        self.spent = time_spent(state, spans, self.idle)
        # The forecasts of an earlier launch were of another end.
        self.launched_at = self.idle[-1][1] if self.idle else 0.0
        self.statuses = [status for status in statuses if status.elapsed_s >= self.launched_at]

    def _noting_fits(
        self, state: RunState, record: Sequence[events.Event]
    ) -> Iterator[events.Event]:
        """The events, which are applied to `state` in turn. Each fit is noted as it is left."""
        shown: list[tuple[float, float]] = []
        for event in record:
            if isinstance(event, events.Reached):
                shown.append((event.at, event.done))
            if not isinstance(event, events.FitBegan):
                yield event
                continue
            if is_a_relaunch(event, state, [at for at, _ in shown]):
                self.broken_off.append((shown[0][0], event.at))
            fit = self._leave_fit(state, shown)
            shown = []
            yield event
            is_told_anew = not event.is_new and state.job.run_part is fit.part
            if not is_told_anew:
                self.fits.append(fit)
        self.fits.append(self._leave_fit(state, shown))

    def _leave_fit(self, state: RunState, shown: list[tuple[float, float]]) -> FitPast:
        if shown and shown[-1][1] > shown[0][1]:
            self._spans.append((shown[0][0], shown[-1][0]))
        return past_of_fit(state, shown)

    def score(self, ended_at: float) -> events.Score | None:
        """The score of the replayed forecasts against that end."""
        scorecard = Scorecard()
        for status in self.statuses:
            if status.forecast.remaining and not status.forecast.uncounted:
                scorecard.add(status.elapsed_s, status.forecast.remaining)
        return scorecard.score(ended_at)


def _done_and_cap(status: Status, in_parts: bool) -> tuple[float, int | None]:
    if not in_parts:
        return status.position.done, status.position.cap
    if status.job is None:
        return 0, None
    return status.job.position.done, status.job.position.total


def plain_bar(statuses: list[Status]) -> Floats:
    """The seconds left by a bar that counts to the cap, at the mean pace so far."""
    is_job = statuses[-1].job is not None
    rows = [(status.elapsed_s, *_done_and_cap(status, is_job)) for status in statuses]
    at, done, cap = np.array(rows, dtype=float).T
    done_at_start = done[at <= at[0]].max()
    with np.errstate(all="ignore"):
        by_mean_pace = (cap - done) * (at - at[0]) / (done - done_at_start)
    seconds: Floats = np.where(done > done_at_start, by_mean_pace, np.nan)
    return seconds
