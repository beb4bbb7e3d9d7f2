"""Folds events into all that is known of a run. No clock, no file: time arrives in the events."""

import copy

from traineta.core import events
from traineta.core.cost import unit_costs
from traineta.core.outside import Outside
from traineta.core.phases import Phase, PhaseTimes
from traineta.core.plan import Plan
from traineta.core.progress import Progress
from traineta.stopping.curve import Curve
from traineta.stopping.prior_runs import PriorRun
from traineta.timing.speed import WindowedSpeed


class RunState:
    def __init__(self, started: events.Started) -> None:
        self.started = started
        self.plan = started.plan
        self.at = 0.0
        self.progress = Progress.at_start(self.plan)
        self.phases = PhaseTimes()
        self.speed_window = WindowedSpeed()
        self.curve = Curve(self.plan.stop) if self.plan.stop else None
        self.prior_runs: list[PriorRun] = []
        self.earlier_seconds_per_phase: dict[Phase, float] = {}
        self.settling: dict[Phase, float] = {}
        self.resumes: str | None = None
        self.has_a_past = bool(self.plan.start_epoch or self.plan.start_step)
        self.earlier_values: list[float | None] = []  # from before a requeue
        self.allocation: events.Allocated | None = None
        self.longest_silence_s = 0.0
        self.outside: Outside | None = None
        self.ended: events.Ended | None = None

    @property
    def validates(self) -> bool:
        return bool(self.progress.validates or self.plan.stop or self.plan.validate_every)

    @property
    def killed_at(self) -> float | None:
        limits = self.plan.time_limit_s, self.allocation.ends_at if self.allocation else None
        return min((limit for limit in limits if limit is not None), default=None)

    @property
    def signal_lead_s(self) -> float:
        """How long before `killed_at` Slurm's --signal may arrive, which ends most jobs."""
        job = self.allocation
        if job is None or job.ends_at is None or self.killed_at is None:
            return 0.0
        return max(self.killed_at - (job.ends_at - job.signal_lead_s), 0.0)

    def apply(self, event: events.Event) -> None:
        if self._left_validation_unreported(event):
            self.apply(events.Checked(self.phases.validated_at or self.at))
        self.longest_silence_s = max(self.longest_silence_s, event.at - self.at)
        self.at = event.at
        self._count_work(event)
        self.progress.apply(event, self.plan)
        self.phases.apply(event)
        match event:
            case events.Checked() if self.curve is not None:
                self.curve.add(event.value, event.lr, event.train_loss, event.wait)
            case events.CheckedMany() if self.curve is not None:
                self.curve.extend(event.values, event.lrs, event.train_losses)
                if event.wait is not None:
                    self.curve.recount(event.wait)
            case events.Recounted() if self.curve is not None:
                self.curve.recount(event.wait)
            case events.Replanned():
                self._replan(event.plan)
            case events.HistoryFound():
                self.prior_runs, self.settling = event.prior_runs, _by_phase(event.settling)
                recalled = _by_phase(event.seconds_per_phase)
                self.earlier_seconds_per_phase = recalled | self.earlier_seconds_per_phase
                self.resumes, self.earlier_values = self.resumes or event.continues, event.values
            case events.Allocated():
                self.allocation = event
            case events.Resumed():
                self._resume(event)
            case events.Launched():
                self.outside = Outside(event)
            case events.IoSampled() | events.Advanced() if self.outside:
                self.outside.apply(event)
            case events.Ended():
                self.ended = event
        if self.curve is not None and self.earlier_values:
            unseen = self.progress.checks - len(self.curve)
            if 0 < unseen <= len(self.earlier_values):
                self.curve = self.curve.after(self.earlier_values[:unseen])

    def after(self, work: events.Work) -> "RunState":
        """The state with work that is not on record yet; this one stays as it is."""
        ahead = self.copy()
        ahead.apply(work)
        return ahead

    def copy(self) -> "RunState":
        """It shares the curve, so no check may be applied to it."""
        twin = copy.copy(self)
        twin.progress, twin.phases = copy.copy(self.progress), copy.copy(self.phases)
        return twin

    def _left_validation_unreported(self, event: events.Event) -> bool:
        """Such a validation counts as a check with no value, unless no training came before it."""
        trains_on = isinstance(event, events.Trained | events.EpochBegan)
        return (
            trains_on
            and self.phases.current is Phase.VALIDATION
            and Phase.BATCH in self.phases.durations
        )

    def _count_work(self, event: events.Event) -> None:
        costs = unit_costs(self.plan, self.progress)
        match event:
            case events.Trained():
                work = event.batches * costs.batch
            case events.Validated():
                work = event.batches * costs.validation_batch
            case events.Checked() if not self.progress.counts_batches:
                work = (self.plan.validate_every or 1) * self.plan.accumulate * costs.batch
            case events.CheckedMany() if event.is_timed:
                work = len(event.values) * costs.batch
            case _:
                return
        self.speed_window = self.speed_window.plus(event.at, work)

    def _resume(self, event: events.Resumed) -> None:
        self.earlier_seconds_per_phase |= _by_phase(event.seconds_per_phase)
        self.resumes = event.run_id or self.resumes
        if event.progress:
            self.has_a_past = True
            self.progress = Progress(**event.progress)
        self.progress.checks = max(self.progress.checks, len(event.values))
        if self.plan.stop:
            self.curve = Curve(self.plan.stop, events.checks_in(event))
            if event.wait is not None:
                self.curve.recount(event.wait)

    def _replan(self, plan: Plan) -> None:
        if plan.stop != self.plan.stop:
            seen = self.curve.checks() if self.curve is not None else ()
            self.curve = Curve(plan.stop, seen) if plan.stop else None
        self.plan = plan


def _by_phase(figures: dict[str, float]) -> dict[Phase, float]:
    return {Phase(phase): figure for phase, figure in figures.items()}
