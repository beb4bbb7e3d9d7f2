"""Folds events into all that is known of a run. No clock, no file: time arrives in the events."""

import copy
import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from traineta.forecast.state import events
from traineta.forecast.state.batch_times import BatchTimes
from traineta.forecast.state.cost import unit_costs
from traineta.forecast.state.parts import JobState, RunTrace
from traineta.forecast.state.parts_ahead import matched_records
from traineta.forecast.state.pauses import Pauses
from traineta.forecast.state.phases import Phase, PhaseTimes
from traineta.forecast.state.profile import Profile
from traineta.forecast.state.progress import Progress
from traineta.forecast.state.schedule import Unit, position_unit, schedule_ahead
from traineta.forecast.state.time_use import TimeUse
from traineta.forecast.stopping.curve import Check, Curve
from traineta.forecast.stopping.prior_runs import LEAST_CHECKS, MOST_PRIOR_RUNS, PriorRun
from traineta.forecast.timing.shifts import Shift, next_shift
from traineta.forecast.timing.speed import WindowedSpeed
from traineta.forecast.timing.timeline import Mark, Timeline
from traineta.portable.patience import Patience
from traineta.portable.plan import Mode, Plan

# Where no epoch or check ends an interval, a time does, or a share of the cap.
LONGEST_INTERVAL_S = 20.0
LARGEST_INTERVAL = 0.03
SETTLED_DURATIONS = 8  # from then on, a stretch of steps is timed only once it is whole


class CheckHistory:
    """The checks of a fit as they came, whatever its rule."""

    def __init__(self) -> None:
        self.values: list[float | None] = []
        self.lrs = array("d")  # NaN where missing
        self.train_losses = array("d")  # NaN where missing
        self.times = array("d")
        self.places = array("d")  # in the run's unit, such as epochs; NaN where not known
        self._extremes: list[float] = []  # the lowest and the highest finite value

    def add(self, event: events.WithChecks, since: float, place: float = math.nan) -> None:
        """Adds an event's checks, which came evenly from that time on unless it tells when.

        `place` is that of the last of them, unless it tells where each was made.
        """
        if isinstance(event, events.Checked):
            self.places.append(place)
            self._add_values([event.value])
            self.lrs.append(math.nan if event.lr is None else event.lr)
            self.train_losses.append(math.nan if event.train_loss is None else event.train_loss)
            self.times.append(event.at)
            return
        count = len(event.values)
        self._add_values(event.values)
        places = np.full(count, np.nan)
        places[-1:] = place
        if not isinstance(event, events.Resumed) and len(event.places or ()) == count:
            places = np.array(event.places or (), dtype=float)
        self.places.frombytes(places.tobytes())
        for ours, given in (self.lrs, event.lrs), (self.train_losses, event.train_losses):
            figures = np.full(count, np.nan)
            figures[: len(given)] = np.array(given[:count], dtype=float)
            ours.frombytes(figures.tobytes())
        if isinstance(event, events.Summarised):
            self.times.extend(event.times)
        else:
            self.times.frombytes(np.linspace(since, event.at, count + 1)[1:].tobytes())

    def _add_values(self, values: Sequence[float | None]) -> None:
        self.values += values
        finite = [value for value in values if value is not None and math.isfinite(value)]
        if finite:
            finite += self._extremes
            self._extremes = [min(finite), max(finite)]

    def best(self, mode: Mode) -> float | None:
        """The best finite value; None if there is none."""
        choose = min if mode == "min" else max
        return choose(self._extremes, default=None)

    def __iter__(self) -> Iterator[Check]:
        return zip(self.values, self.lrs, self.train_losses, strict=True)


class RunState:
    """All that is known of a run. A command may hold several fits, and this is of its latest."""

    def __init__(self, started: events.Started) -> None:
        self.started = started
        self.plan = started.plan
        self.at = 0.0
        self.pauses = Pauses()
        self.has_lost_its_monitor = False
        self.fits = 1
        self.fits_begun = 0  # with the false starts
        self.job = JobState()
        self.timeline = Timeline()
        self.time_use = TimeUse()
        self.batch_times = BatchTimes()
        self.found_runs: list[PriorRun] = []  # in the history
        # The latest of each of these events.
        self.allocation: events.Allocated | None = None
        self.imported: events.Imported | None = None
        self.launched: events.Launched | None = None
        self.estimated: events.Estimated | None = None
        self.io: events.IoSampled | None = None
        self.card: events.CardSeen | None = None
        self.ended: events.Ended | None = None
        self.profile: Profile | None = None
        self._begin_fit(started.plan, 0.0)

    def _begin_fit(self, plan: Plan, at: float, is_new: bool = False) -> None:
        """Starts afresh all that is of one fit."""
        self.fits_begun += 1
        is_alike = (plan.read_from, plan.hook) == (self.plan.read_from, self.plan.hook)
        if is_alike and len(self.timeline.marks) > 2 and (is_new or not plan.read_from):
            self.fits += 1
        if plan.stop != self.plan.stop or bool(plan.read_from) != bool(self.plan.read_from):
            self.found_runs = []
        self.plan = plan
        self.stated_plan = plan  # without a rule that was learnt
        self._learnt_rule: Patience | None = None
        self.progress = Progress.at_start(plan)
        self.checks = CheckHistory()
        self.curve = Curve(plan.stop) if plan.stop else None
        self.phases = PhaseTimes(began_at=at)
        self.speed_window = WindowedSpeed((at,))
        self.timeline.forget_positions()
        self.shift: Shift | None = None  # the latest
        self.earlier_seconds_per_phase: dict[Phase, float] = {}
        self.settling: dict[Phase, float] = {}
        self.resumes: str | None = None
        self.has_a_past = bool(plan.start_epoch or plan.start_step)
        self.earlier_values: list[float | None] = []  # from before a requeue
        self.fit_ended_at: float | None = None
        self.own_eta: events.EtaShown | None = None
        self._job_runs: list[PriorRun] = []  # a cache, which holds while its key does
        self._job_runs_key: object = None

    @property
    def prior_runs(self) -> list[PriorRun]:
        """The runs of the job's alike parts, today and last time; and then the history's."""
        key = (self.plan.stop, self.job.recalled is None, self.job.begun)
        if key != self._job_runs_key:
            self._job_runs = _runs_of_alike_parts(self.job, self.plan.stop)
            self._job_runs_key = key
        others = [run for run in self.found_runs if run not in self._job_runs]
        return [*self._job_runs, *others][:MOST_PRIOR_RUNS]

    @property
    def has_run_its_course(self) -> bool:
        """Whether the fit is at its cap, or its patience has run out."""
        curve = self.curve
        if curve is not None and 0 <= curve.wait - curve.rule.patience <= 1:
            return True
        unit = self.unit
        return unit.cap is not None and unit.done >= unit.cap

    @property
    def validates(self) -> bool:
        """Whether the fit has made checks, or its plan calls for them."""
        return bool(self.progress.validates or self.plan.stop or self.plan.validate_every)

    @property
    def is_told_by_a_tracker(self) -> bool:
        """Whether it is a command or a job whose Tracker has a journal and history of its own."""
        if self.started.is_job:
            return True
        if self.plan.read_from or self.plan.hook:
            return False
        return bool(self.launched or self.job.begun)

    @property
    def killed_at(self) -> float | None:
        """When the nearest time limit falls."""
        slurm_limit = self.allocation.ends_at if self.allocation else None
        limits = (self.plan.time_limit_s, slurm_limit)
        return min((limit for limit in limits if limit is not None), default=None)

    @property
    def signal_lead_s(self) -> float:
        """How long before `killed_at` Slurm's --signal may arrive, which ends most jobs."""
        allocation = self.allocation
        if allocation is None or allocation.ends_at is None or self.killed_at is None:
            return 0.0
        signalled_at = allocation.ends_at - allocation.signal_lead_s
        return max(self.killed_at - signalled_at, 0.0)

    @property
    def unit(self) -> Unit:
        """The fit's position and cap, in the unit of that cap."""
        return position_unit(self.plan, schedule_ahead(self.plan, self.progress))

    @property
    def data_wait_share(self) -> float | None:
        """The share of recent training time that went on waiting for data, if that was timed."""
        times = self.batch_times if self.plan.read_from else self.phases
        return times.data_wait_share

    @property
    def metric(self) -> str | None:
        """The name of the value that is checked, if anything tells."""
        return self.imported.metric if self.imported else self.plan.metric

    @property
    def mode(self) -> Mode | None:
        """Which way the values are better, if anything tells."""
        if self.plan.stop:
            return self.plan.stop.mode
        return self.imported.mode if self.imported else self.plan.mode

    def agrees_with(self, event: events.Event) -> bool:
        """Whether it is a framework's count of patience that tells nothing new."""
        if not isinstance(event, events.Recounted):
            return False
        return self.curve is None or self.curve.wait == event.wait

    def apply(self, event: events.Event) -> None:
        """Folds the next event into the state."""
        self.pauses.add(event, self.progress.batches)
        if isinstance(event, events.OfJob):
            self._apply_to_job(event)
            return
        if isinstance(event, events.BatchesTimed):  # it tells of no position
            self.batch_times = self.batch_times.plus(event)
            return
        if self._left_validation_unreported(event):
            self.apply(events.Checked(self.phases.validated_at or self.at))
        self.at = event.at
        if isinstance(event, events.Training):
            self._train(event)
        elif isinstance(event, events.Note):
            self._note(event)
        else:
            self._apply_to_whole_run(event)
        if self.plan.is_rule_learnt:
            self._drop_outlasted_rule()
        if self.earlier_values:
            self._prepend_earlier_values()

    def after(self, event: events.Work | events.Ended) -> "RunState":
        """The state with an event that is not on record yet; this one stays as it is."""
        ahead = copy.copy(self)
        ahead.progress = copy.copy(self.progress)
        ahead.pauses = copy.copy(self.pauses)
        ahead.phases = copy.copy(self.phases)
        ahead.timeline = copy.copy(self.timeline)
        if isinstance(event, events.Ended):
            ahead.job = copy.deepcopy(self.job)
        ahead.time_use = TimeUse(dict(self.time_use.seconds), self.time_use.worked_at)
        ahead.apply(event)
        timed = self.phases.durations.get(Phase.BATCH)
        is_settled = timed is not None and len(timed.counts) >= SETTLED_DURATIONS
        if is_settled and self.phases.current is Phase.BATCH:
            # A stretch may end on a slow step, so an unfinished one would look too fast.
            ahead.phases.durations = self.phases.durations
        return ahead

    def summarised(self, known_checks: int) -> events.Summarised:
        """All that work and samples have told, but for the first `known_checks` checks."""
        checks, new = self.checks, slice(known_checks, None)
        durations: dict[str, Any] = {it.value: self.phases.durations.get(it) for it in Phase}
        apart = "durations", "stretches"
        return events.Summarised(
            at=self.at,
            fits=self.fits,
            longest_silence_s=self.pauses.longest_s,
            progress=asdict(self.progress),
            phases={name: it for name, it in vars(self.phases).items() if name not in apart},
            stretches=self.phases.stretches,
            speed=self.speed_window,
            seconds_by_use=dict(self.time_use.seconds),
            worked_at=self.time_use.worked_at,
            marks=list(self.timeline.marks),
            values=checks.values[new],
            lrs=known(checks.lrs[new]),
            train_losses=known(checks.train_losses[new]),
            times=checks.times[new].tolist(),
            places=known(checks.places[new]),
            wait=None if self.curve is None else self.curve.wait,
            latest=self.timeline.latest,
            shift=self.shift,
            io=self.io,
            **durations,
        )

    def _restore(self, summary: events.Summarised) -> None:
        self.fits = summary.fits
        self.pauses.restore(summary)
        self.progress, self.speed_window = Progress(**summary.progress), summary.speed
        durations = {it: found for it in Phase if (found := getattr(summary, it.value))}
        self.phases = PhaseTimes(durations, **summary.phases)
        self.phases.current = Phase(self.phases.current)
        self.phases.stretches = summary.stretches or self.phases.stretches
        self.time_use = TimeUse(dict(summary.seconds_by_use), summary.worked_at)
        self.timeline.marks, self.timeline.latest = tuple(summary.marks), summary.latest
        if summary.io and summary.io != self.io:
            self._sample(summary.io)
        self.shift = summary.shift
        self.checks.add(summary, summary.at, self._place_of_last_check())
        if self.curve is not None:
            self.curve.extend(summary.values, summary.lrs, summary.train_losses)
            if summary.wait is not None:
                self.curve.recount(summary.wait)

    def _apply_to_job(self, event: events.OfJob) -> None:
        if isinstance(event, events.JobPlanned) and event.is_anew:
            self.job = JobState()
            self.at = event.at
        self.at = max(self.at, event.at)
        if self.job.run_part:
            self._trace_run()
        self.job.apply(event)

    def _enter_part(self, began: events.FitBegan) -> None:
        """Places a fit in its part of the job, if the fit is new or its part has no run yet."""
        part = self.job.run_part
        part_lacks_a_run = self.job.running and not part
        has_no_part = not self.job.running and part is not None and part.ended_at is not None
        if not (began.is_new or (began.plan.read_from and (part_lacks_a_run or has_no_part))):
            return
        self._trace_run()
        if self.plan.read_from and began.plan.read_from != self.plan.read_from:
            # What was read from the output may have been no training, or the start of this one.
            next_began_at = began.at if began.plan.read_from is None else math.inf
            self.job.drop_false_start(next_began_at)
        self.job.begin_run(began.at)

    def _trace_run(self) -> None:
        """Leaves what is known of the fit with its part, until that part has ended."""
        part = self.job.run_part
        if part is None:
            return
        if part.ended_at is not None and part.run and self.fit_ended_at is None:
            return
        rule = self.plan.stop
        unit = self.unit
        values = self.checks.values
        is_whole = len(values) >= max(self.progress.checks, LEAST_CHECKS)
        # One printed number may have been a setting.
        least_done = self.plan.start_step + 1 if self.plan.read_from == "epochs" else 0
        part.run = RunTrace(
            ended_at=self.time_use.worked_at if self.fit_ended_at is None else self.fit_ended_at,
            has_worked=bool(values or (unit.done > least_done and self.plan.read_from != "bar")),
            is_short=unit.cap is None or unit.done < unit.cap - 1,
            rule=rule,
            prior_run=PriorRun.replay(values, rule) if rule and is_whole else None,
            share_of_cap=unit.done / unit.cap if unit.cap else None,
        )

    def _train(self, event: events.Training) -> None:
        """Applies work or a check: to the position, the times and the curve."""
        worked_at = self.time_use.worked_at
        if isinstance(event, events.Reached) and event.done > self.progress.batches:
            # The fit goes on, so any end that was read from its output was none.
            self.fit_ended_at = None
        if self.plan.read_from:
            self.time_use.worked_at = event.at  # a position does not tell what took the time
        else:
            self.time_use.add(event, self.progress, self.phases)
        moves = isinstance(event, events.Trained | events.Checking | events.EpochEnded)
        is_counted = moves and not self.plan.read_from
        if is_counted and self.timeline.latest is None:
            self._mark(self.phases.began_at, ends_interval=False)
        self._count_work(event)
        if isinstance(event, events.Reached):
            self._time_position(event)
        self.progress.apply(event, self.plan)
        if not self.plan.read_from:
            self.phases.apply(event, self.progress)
        if isinstance(event, events.Checking):
            self._add_checks(event, worked_at)
        if isinstance(event, events.Reached):
            self._mark(event.at, event.ends_interval)
        elif is_counted:
            interval_end = events.Checking if self.validates else events.EpochEnded
            self._mark(event.at, isinstance(event, interval_end))

    def _time_position(self, event: events.Reached) -> None:
        """Times the stretch up to a shown position. The first has none, and only sets the clock."""
        marks = self.timeline.marks
        if not marks:
            self.phases.began_at = event.at
            return
        interval = event.done - self.progress.last_check if event.ends_interval else None
        if interval is None or not self.progress.validates:
            interval = self.progress.last_gap or self.progress.first_check or 1
        self.phases.reach(event, event.done - self.progress.batches, interval)

    def _note(self, event: events.Note) -> None:
        """Applies what is learnt of the fit or of its setting, and takes no time."""
        match event:
            case events.FitBegan():
                self._enter_part(event)
                if event.is_new and not event.plan.read_from:
                    self.time_use.pass_until(event.at)
                self._begin_fit(event.plan, event.at, event.is_new)
            case events.FitEnded():
                self._end_fit(event)
            case events.Replanned():
                self._replan(event.plan)
            case events.Recounted() if self.curve is not None:
                self.curve.recount(event.wait)
            case events.Resumed():
                self._resume(event)
            case events.Rechecked():
                self.progress.apply(event, self.plan)
                self._replace_checks(event)
            case events.EpochRepeated():
                self._repeat_epoch(event)
            case events.HistoryFound():
                self._learn_from(event)
            case events.Allocated():
                self.allocation = event
            case events.Imported():
                self.imported = event
            case events.EtaShown():
                self.own_eta = event

    def _apply_to_whole_run(self, event: events.Event) -> None:
        """Applies what spans all fits: the facts of a command, a summary, and the end."""
        match event:
            case events.Launched():
                self.launched = event
            case events.Estimated():
                self.estimated = event
            case events.CardSeen():
                self.card = event
            case events.MonitorLost():
                self.has_lost_its_monitor = True
            case events.IoSampled():
                self._sample(event)
                self.shift = next_shift(self.timeline, self.shift) or self.shift
            case events.Summarised():
                self._restore(event)
            case events.Profiled():
                self.profile = event.profile
            case events.Ended():
                self._trace_run()
                self.job.end_all(event)
                if self.fit_ended_at is not None:
                    self.time_use.pass_until(event.at)
                self.time_use.add(event, self.progress, self.phases)
                self.ended = event

    def _end_fit(self, event: events.FitEnded) -> None:
        self.fit_ended_at = event.at
        self._trace_run()
        if not self.plan.read_from:
            self.job.end_implied(event.at, event.state)

    def _drop_outlasted_rule(self) -> None:
        """Forgets the rule that was learnt from earlier runs, once this run has gone on past it."""
        if self.curve and self.curve.wait > self.curve.rule.patience:
            self._learnt_rule = None
            self._replan(self.stated_plan)

    def _prepend_earlier_values(self) -> None:
        """Fills in the checks that the curve lacks, from the run before a requeue."""
        if self.curve is None:
            return
        unseen = self.progress.checks - len(self.curve)
        if 0 < unseen <= len(self.earlier_values):
            self.curve = self.curve.after(self.earlier_values[:unseen])

    def _sample(self, io: events.IoSampled) -> None:
        self.io = io
        self.timeline.sample(io.at, io.logical_bytes, io.device_bytes, io.stalled_s, io.cpu_s)

    def _left_validation_unreported(self, event: events.Event) -> bool:
        """Whether the event goes on training after a validation that reported no value.

        Such a validation counts as a check, unless no training came before it.
        """
        trains_on = isinstance(event, events.Trained | events.EpochBegan)
        was_validating = self.phases.current is Phase.VALIDATION
        return trains_on and was_validating and Phase.BATCH in self.phases.durations

    def _add_checks(self, event: events.Checking, since: float) -> None:
        self.checks.add(event, since, self._place_of_last_check())
        if self.curve is None:
            return
        if isinstance(event, events.Checked):
            self.curve.add(event.value, event.lr, event.train_loss)
        else:
            self.curve.extend(event.values, event.lrs, event.train_losses)
        if event.wait is not None:
            self.curve.recount(event.wait)

    def _place_of_last_check(self) -> float:
        """Where the last check was made, in the run's unit; NaN while that cannot be told."""
        schedule = schedule_ahead(self.plan, self.progress)
        unit = position_unit(self.plan, schedule)
        if self.progress.only_reports(self.plan):
            return unit.done or math.nan
        if not unit.batches:
            return math.nan
        if unit.name == "step":
            return self.progress.last_check / unit.batches
        return unit.done - (schedule.batches - self.progress.last_check) / unit.batches

    def _mark(self, at: float, ends_interval: bool) -> None:
        """Puts the present position on the timeline."""
        unit = self.unit
        has_epochs = self.progress.marks_epochs and self.plan.read_from != "bar"
        has_epochs &= self.plan.epoch_name != "step" or not self.plan.read_from
        if self.timeline.marks and unit.cap and not (has_epochs or self.progress.validates):
            last = self.timeline.marks[-1]
            is_large = unit.done - last.done >= LARGEST_INTERVAL * unit.cap
            least_s = 1.0 if is_large else LONGEST_INTERVAL_S
            ends_interval = at - last.at >= least_s
        self.timeline.advance(Mark(at, unit.done), ends_interval)
        part = self.job.run_part
        marks = self.timeline.marks
        if part and part.is_implied and len(marks) == 3 and marks[0].at == 0:
            # An epoch that is printed as it ends does not show where start-up ended and it began.
            start, first, second = marks
            each_s = (second.at - first.at) / (second.done - first.done)
            part.began_at = max(first.at - each_s * (first.done - start.done), 0.0)

    def _count_work(self, event: events.Training) -> None:
        """Adds the cost of an event's work to the recent speed."""
        costs = unit_costs(self.plan, self.progress)
        match event:
            case events.Trained():
                work = event.batches * costs.batch
            case events.Validated():
                work = event.batches * costs.validation_batch
            case events.Checked() if not self.progress.counts_batches:
                work = (self.plan.validate_every or 1) * self.plan.accumulate * costs.batch
            case events.CheckedMany() if event.is_timed and not self.plan.read_from:
                work = len(event.values) * costs.batch
            case _:
                return
        self.speed_window = self.speed_window.plus(event.at, work)

    def _learn_from(self, history: events.HistoryFound) -> None:
        self.progress.apply(history, self.plan)
        self._learnt_rule = history.rule
        self._replan(self.stated_plan)
        self.found_runs = history.prior_runs
        self.settling = _by_phase(history.settling)
        paces = _by_phase(history.seconds_per_phase)
        self.earlier_seconds_per_phase = paces | self.earlier_seconds_per_phase
        self.resumes = self.resumes or history.continues
        self.earlier_values = history.values

    def _resume(self, event: events.Resumed) -> None:
        self.phases.apply(event, self.progress)
        self.timeline.forget_positions()
        self.earlier_seconds_per_phase |= _by_phase(event.seconds_per_phase)
        self.resumes = event.run_id or self.resumes
        if event.progress:
            self.has_a_past = True
            self.progress = Progress(**event.progress)
        self.progress.checks = max(self.progress.checks, len(event.values))
        self._replace_checks(event)
        if self.curve is not None and event.wait is not None:
            self.curve.recount(event.wait)

    def _replace_checks(self, event: events.Resumed | events.Rechecked) -> None:
        self.checks = CheckHistory()
        self.checks.add(event, event.at, self._place_of_last_check())
        self.curve = self._curve_under(self.plan)

    def _repeat_epoch(self, event: events.EpochRepeated) -> None:
        self.progress.apply(event, self.plan)
        self.phases.apply(event, self.progress)
        self.timeline.forget_positions()
        if self.curve and event.wait is not None:
            self.curve.recount(event.wait)

    def _replan(self, plan: Plan) -> None:
        """Follows a new plan, with the rule that was learnt if it states none."""
        self.stated_plan = plan
        may_have_one = not (plan.stop or plan.found_at or plan.rule_dropped == "no values")
        if self._learnt_rule and may_have_one:
            plan = replace(plan, stop=self._learnt_rule, is_rule_learnt=True)
        if plan.stop != self.plan.stop:
            self.curve = self._curve_under(plan)
        self.plan = plan

    def _curve_under(self, plan: Plan) -> Curve | None:
        """The checks so far, as the plan's rule sees them."""
        if plan.stop is None:
            return None
        curve = Curve(plan.stop)
        curve.extend(self.checks.values, self.checks.lrs, self.checks.train_losses)
        return curve


def _runs_of_alike_parts(job: JobState, rule: Patience | None) -> list[PriorRun]:
    """The runs of the group's parts that finished under this rule, the latest first.

    The same part of the last job comes before all, since a seeded job repeats it.
    """
    if not (rule and job.groups and job.run_part):
        return []
    parts = job.groups[-1].parts
    finished = (part for part in parts[-50:] if part.state == "finished")
    runs = [part.run.prior_run for part in finished if part.run and part.run.rule == rule]
    records, _ = matched_records(job)
    record = records[-1]
    recorded = record.prior_runs if record and record.rule == rule else []
    place = len(parts) - 1
    same = recorded[place : place + 1]
    others = (run for run in (*reversed(runs), *recorded) if run and run not in same)
    return [*same, *others]


def known(figures: Sequence[float]) -> list[float | None]:
    """The figures with None for NaN."""
    # Boosting has many rounds and none of these figures, so that case is made quick.
    if np.isnan(figures).all():
        return [None] * len(figures)
    return [None if math.isnan(figure) else figure for figure in figures]


def if_finite(value: float | None) -> float | None:
    """The value, or None for NaN and infinity, which JSON cannot hold."""
    return value if value is not None and math.isfinite(value) else None


def _by_phase(figures: dict[str, float]) -> dict[Phase, float]:
    return {Phase(phase): figure for phase, figure in figures.items()}
