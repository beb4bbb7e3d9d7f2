"""The time that a whole job has left: its present parts, those to come, and what follows them."""

import itertools
import math
import statistics
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from traineta.distribution import Distribution, certain, mapped, mean, points, spread_around, summed
from traineta.forecast.state.events import GroupRecord, Params
from traineta.forecast.state.parts import PART, Group, JobState, PartRecord
from traineta.forecast.state.parts_ahead import LaterGroup, parts_ahead, planned_count, worked
from traineta.forecast.status import JobStatus, PartsPosition
from traineta.forecast.timing.alike_parts import AlikeParts, PartsModel

RECENT_PARTS = 300  # the ended parts that a group is timed by
# Workers are counted over so many parts for each, once each that was at work has had the least.
RECENT_TURNS = 3
LEAST_TURNS = 2
MOST_PLANNED = 200  # the planned parts whose parameters stand for all that are to come

# From the median to a tenth, in logs, of a time that is taken from the last job: a judgement.
RECALLED_WIDTH = 0.15
EARLY_STOP_WIDTH = 0.35
# And of one model's time that is taken from another's.
OTHER_KIND_WIDTH = 1.0

# What follows a lone fit is counted if it took more than this time, and this share of the fit's.
NOTABLE_TAIL_S = 2.0
NOTABLE_TAIL = 0.05


def is_a_job(job: JobState) -> bool:
    """Whether there are, will be or last time were several parts. One fit is forecast as a run."""
    plan = job.plan
    if plan and plan.is_explicit:
        return True
    if plan and plan.total:
        # `--parts 1` overrules what a loop announces.
        return plan.total != 1
    if job.begun > 1 or any(group.loop for group in job.groups):
        return True
    if job.begun and (job.fits_foreseen or job.foresees_more):
        return True
    record = job.whole_record
    return record is not None and sum(len(group.seconds) for group in record.groups) > 1


def has_a_tail(job: JobState) -> bool:
    """Whether the last job went on for long after its last part."""
    record = job.whole_record
    if record is None:
        return False
    whole_s = sum(sum(group.spans) for group in record.groups)
    return record.tail_s > max(NOTABLE_TAIL_S, NOTABLE_TAIL * whole_s)


class JobForecast:
    """The forecast of a job as of one moment."""

    def __init__(
        self,
        job: JobState,
        now: float,
        run_left: Distribution | None,
        run_ended_at: float | None,
        foresees_stop: bool,
        model: PartsModel,
        is_pace_a_guess: bool = False,
    ) -> None:
        """Sorts the present group's parts into those that run and those that have ended.

        The latest run has `run_left` to go, or ended at `run_ended_at`. Unless it
        `foresees_stop`, that is the time to its cap.
        """
        self._job = job
        self._now = now
        self._run_left = run_left
        self._run_ended_at = run_ended_at
        self._foresees_stop = foresees_stop
        self._is_pace_a_guess = is_pace_a_guess
        self._model = model
        self._ahead = parts_ahead(job, now)
        self._group = job.present_group or Group(PART)
        self._record = self._ahead.records[-1] if job.groups else None
        self._parts = worked(self._group, now)
        self._done = self._ahead.done_before + job.ended
        self._end_part_with_its_run()
        self._running = [part for part in self._parts if part.ended_at is None]
        self._ended = [
            part
            for part in self._parts
            if part.ended_at is not None and part.ended_at > part.began_at
        ]
        self._idle_s = 0.0 if self._running else now - self._last_end()
        self._paused_count = sum(part.paused_at is not None for part in self._running)
        self._workers = max(self._busy_workers(), len(self._running) - self._paused_count)
        self._by_run = self._left_by_its_run(run_left)
        self._untimed: list[str] = []

    def status(self) -> tuple[Distribution | None, JobStatus]:
        """The time left of all that can be counted, and the facts to show beside it."""
        left, is_open_ended = self._time_left()
        ahead = self._ahead
        return left, JobStatus(
            position=self._position(),
            part_left=self._by_run,
            done_before=ahead.done_before,
            untimed=self._untimed,
            is_open_ended=is_open_ended,
            has_unknown_sequel=is_open_ended and ahead.has_unknown_sequel,
            announced=self._job.planned_total or self._announced_by_loops(),
            has_record=any(ahead.records) or any(later.record for later in ahead.later),
            pace_s=self._pace_s(),
        )

    def alike_parts(self) -> AlikeParts | None:
        """The present group, timed by its own parts, by earlier ones, or by the last job's."""
        ended = self._warmed_up_parts()
        running = self._running
        left = [part.left_at(self._now) for part in running]
        if self._is_of_a_shell and not ended and len(running) > 1:
            left = self._left_side_by_side()
        seconds = self._seconds(ended)
        if not seconds:
            seconds = self._seconds_elsewhere(self._group.label, self._record)
        if not seconds:
            seconds = [
                part.seconds(self._now) + part_left.estimate
                for part, part_left in zip(running, left, strict=True)
                if part_left
            ]
        if not seconds:
            return None
        has_params = bool(ended) and all(part.params for part in (ended[-1], *running))
        return AlikeParts(
            seconds=np.array(seconds),
            ages=np.array(self._seconds(running)),
            left=left,
            to_come=self._ahead.in_group,
            workers=self._workers,
            paused=self._paused_count,
            is_sweep=self._is_sweep,
            params=[part.params for part in (*ended, *running)] if has_params else (),
            planned=self._planned_params() if has_params else (),
        )

    # Where the job stands.

    def _end_part_with_its_run(self) -> None:
        """Counts a part as done once its run is over, where nothing will tell of its end sooner."""
        part = self._job.run_part
        if part is None or part.ended_at is not None or self._run_ended_at is None:
            return
        parts = self._parts
        loop = self._group.loop
        if part.is_implied:
            self._done += 1
            if parts and parts[-1] is part:
                parts[-1] = replace(part, ended_at=max(self._run_ended_at, part.began_at))
        elif loop and loop.told_by == "headings" and not loop.runs_each:
            has_one_run_each = all(recent.runs <= 1 for recent in parts[-2:])
            if has_one_run_each:
                self._done += 1

    def _busy_workers(self) -> int:
        """The planned workers, or fewer if only fewer have been at work for the last few turns."""
        planned = self._job.planned_workers
        ended = self._ended[-RECENT_TURNS * planned :]
        changes = [(part.began_at, 1) for part in (*ended, *self._running)]
        changes += [(part.ended_at or 0.0, -1) for part in ended]
        busy = max(itertools.accumulate(change for _, change in sorted(changes)), default=0)
        if busy and len(ended) >= LEAST_TURNS * busy:
            return min(busy, planned)
        return planned

    def _last_end(self) -> float:
        """When a part last ended, in this group or the one before."""
        parts = (*self._parts, self._job.latest)
        ends = [part.ended_at for part in parts if part and part.ended_at is not None]
        if len(self._job.groups) > 1:
            ends += [part.ended_at or 0.0 for part in self._job.groups[-2].parts[-64:]]
        return max(ends, default=0.0)

    def _position(self) -> PartsPosition:
        labels = {group.label for group in self._job.groups}
        labels |= {later.label for later in self._ahead.later}
        unit = self._group.label if len(labels) == 1 else PART
        part_name = None
        has_run = False
        if self._running:
            latest = self._running[-1]
            has_run = latest is self._job.run_part and self._run_ended_at is None
            if latest.name:
                unit = PART
                part_name = latest.name
            elif len(labels) > 1:
                part_name = self._name_by_number()
        return PartsPosition(
            done=self._done,
            total=self._ahead.total,
            unit=unit,
            running=len(self._running) - self._paused_count,
            part_name=part_name,
            has_run=has_run,
        )

    def _announced_by_loops(self) -> int | None:
        """The count of the present loop, with its sequel and the parts before it."""
        loop = self._group.loop
        if not (loop and loop.count):
            return None
        return self._job.begun - len(self._group.parts) + loop.count + loop.sequel

    def _name_by_number(self) -> str | None:
        """A name for the present part by its place in its loop, such as "fold 2 of 5"."""
        loop = self._group.loop
        if loop is None:
            return None
        name = f"{loop.unit} {loop.done_before + len(self._group.parts):,}"
        return f"{name} of {loop.count:,}" if loop.count else name

    @property
    def _is_sweep(self) -> bool:
        varies = any(part.params or part.state == "pruned" for part in self._parts[-20:])
        return varies or self._group.label == "trial"

    @property
    def _is_of_a_shell(self) -> bool:
        return bool(self._group.loop and self._group.loop.told_by == "shell")

    @property
    def _has_unseen_begins(self) -> bool:
        """Whether the next part may be under way, since parts are told of only as they end."""
        return bool(self._group.loop and self._group.loop.told_by == "count")

    # What its parts have taken.

    def _seconds(self, parts: list[PartRecord]) -> list[float]:
        return [part.seconds(self._now) for part in parts]

    def _pace_s(self) -> float | None:
        """The usual time from the end of one part to that of the next."""
        if not self._ended:
            return None
        return statistics.fmean(self._seconds(self._ended[-RECENT_PARTS:])) / self._workers

    def _usual_gap_s(self) -> float:
        """The usual time from the end of one part to the begin of the next, on one worker."""
        if self._workers != 1:
            return 0.0
        gaps = [
            max(following.began_at - part.ended_at, 0)
            for part, following in itertools.pairwise(self._parts[-20:])
            if part.ended_at is not None
        ]
        return statistics.median_low(gaps or [0.0])

    def _warmed_up_parts(self) -> list[PartRecord]:
        """The recent ended parts, less the first of each worker if a pool's start is in those."""
        ended = self._ended[-RECENT_PARTS:]
        loop = self._group.loop
        if loop is None:
            return ended
        has_a_pool = loop.params or (self._workers > 1 and loop.unit == "fold")
        if has_a_pool and len(ended) > self._workers:
            return ended[self._workers :]
        return ended

    def _planned_params(self) -> list[Params]:
        """The parameters of the parts to come, or of an even sample of them."""
        loop = self._group.loop
        if not (loop and loop.params and loop.count):
            return []
        places = range(loop.count - (self._group.to_come or 0), loop.count)
        stride = max(math.ceil(len(places) / MOST_PLANNED), 1)
        return [loop.params[place * len(loop.params) // loop.count] for place in places[::stride]]

    def _seconds_elsewhere(self, label: str, record: GroupRecord | None) -> list[float]:
        """The durations of the last job's parts of that label, or else of this job's."""
        if record and any(record.seconds):
            durations = record.seconds
        elif self._is_of_a_shell:
            return []  # each of its groups is another program
        else:
            groups = (group for group in self._job.groups if group.label == label)
            ended = [part for group in groups for part in group.parts if part.ended_at is not None]
            durations = self._seconds(ended)
        return [seconds for seconds in durations if seconds][-RECENT_PARTS:]

    def _seconds_of(self, later: LaterGroup) -> list[float]:
        """The durations to time a later group by. Parts with no name may be like named ones."""
        if later.is_foreseen:
            return []
        seconds = self._seconds_elsewhere(later.label, later.record)
        if seconds:
            return seconds
        if self._group.loop and self._group.loop.sequel and self._by_run:
            return [self._running[0].seconds(self._now) + self._by_run.estimate]
        named = [part for group in self._job.groups for part in group.parts if part.name]
        if later.label == PART and len(named) > 1:
            return self._seconds([part for part in named if part.ended_at is not None])
        return []

    # The time that is left.

    def _time_left(self) -> tuple[Distribution | None, bool]:
        """The time of all that can be counted, and whether more may follow it."""
        loop = self._group.loop
        loop_ends_at = loop.ends_at if loop else None
        has_total = self._ahead.total is not None
        present = self._left_of_group()
        if loop_ends_at is not None and self._group.is_open:
            present = self._until(loop_ends_at, present, is_whole=has_total)
        left = summed([present, *self._what_follows()]) if present else None
        is_open_ended = self._ahead.has_unknown_sequel or (not has_total and loop_ends_at is None)
        if is_open_ended and not (self._running or self._ahead.in_group):
            # Whatever the job does now has never been seen.
            left = None
        plan = self._job.plan
        if plan is None or plan.max_time_s is None:
            return left, is_open_ended
        # A limit on the job's time bounds even what could not be counted.
        is_whole = not (is_open_ended or self._untimed)
        self._untimed = []
        return self._until(plan.max_time_s, left, is_whole), False

    def _left_by_its_run(self, run_left: Distribution | None) -> Distribution | None:
        """The time of the one part that runs, if its run tells that better than its age does."""
        part = self._job.run_part
        if part is None or len(self._running) != 1 or self._running[0] is not part:
            return None
        left = run_left if self._run_ended_at is None else certain(0.0)
        if left is None:
            return None
        ended = self._ended[-20:]
        if not ended:
            return self._with_further_runs(part, left)
        if self._run_misleads(ended):
            return None
        return left + self._left_after_run_s(ended)

    def _left_side_by_side(self) -> list[Distribution | None]:
        """The time left of commands that run at once, by the oldest, which is followed."""
        left = self._run_left if self._run_ended_at is None else certain(0.0)
        if left is None:
            return [None] * len(self._running)
        first_at = self._running[0].began_at
        return [left + (part.began_at - first_at) for part in self._running]

    def _with_further_runs(self, part: PartRecord, run_left: Distribution) -> Distribution:
        """The time of a part's present run, and of those that its inner loop has yet to begin."""
        runs_each = self._group.loop.runs_each if self._group.loop else None
        further_share = max((runs_each or 1) - part.runs, 0) / part.runs
        age_s = part.seconds(self._now)
        return mapped(run_left, lambda left_s: left_s + (age_s + left_s) * further_share)

    def _run_misleads(self, ended: list[PartRecord]) -> bool:
        """Whether the ended parts show that one run's forecast is not that of its part.

        That is so if they had several runs, or were cut short in a way that it cannot foresee.
        Those of a loop also tell more than a run whose pace is still a guess.
        """
        if statistics.median(part.runs for part in ended) > 1:
            return True
        # Stages that are foreseen, or come in the last job's order, tell nothing of one another.
        are_stages = (self._record or self._job.foreseen) and not self._group.loop
        if are_stages or self._run_ended_at is not None:
            return False
        if self._is_pace_a_guess and self._group.loop:
            return True
        if any(part.state == "pruned" for part in ended):
            return True
        return not self._foresees_stop and any(part.run and part.run.is_short for part in ended)

    def _left_after_run_s(self, ended: list[PartRecord]) -> float:
        """What is left of the time for which a part usually goes on after its run."""
        after = [max((part.ended_at or 0) - part.run.ended_at, 0) for part in ended if part.run]
        since_s = 0.0 if self._run_ended_at is None else self._now - self._run_ended_at
        return max(statistics.median(after or [0.0]) - since_s, 0.0)

    def _left_of_group(self) -> Distribution | None:
        """The time of the present group's parts that run or are to come."""
        if self._record and self._is_as_recorded(self._record):
            return self._as_recorded(self._record)
        to_come = self._ahead.in_group
        if not (self._running or to_come):
            has_parts = self._job.groups or self._ahead.later
            return certain(0.0) if has_parts else None
        if self._by_run and not to_come:
            return self._by_run
        alike = self.alike_parts()
        gap_s = self._usual_gap_s()
        gaps_s = max(gap_s * to_come - min(self._idle_s, gap_s), 0.0)
        if self._by_run:
            return self._with_parts_to_come(self._by_run, alike) + gaps_s
        if alike is None:
            return None
        if to_come and self._idle_s > 2 * gap_s and self._has_unseen_begins:
            alike = replace(alike, ages=np.array([self._idle_s]), to_come=to_come - 1)
        return self._model.time_left(alike, self._width_of_other_kinds()) + gaps_s

    def _width_of_other_kinds(self) -> float:
        """The doubt that parts add which are of a kind that has not been timed, as a new model."""
        loop = self._group.loop
        if not (loop and loop.count and loop.kinds > 1):
            return 0.0
        each = loop.count / loop.kinds
        done = loop.done_before + len(self._ended)
        untimed = (loop.kinds - math.ceil(done / each)) * each
        timed_kinds = max(math.ceil(len(self._ended) / each), 1)
        return OTHER_KIND_WIDTH * max(untimed, 0) / max(loop.count - done, 1) / timed_kinds

    def _with_parts_to_come(
        self, part_left: Distribution, alike: AlikeParts | None
    ) -> Distribution:
        """The time of the part that runs, and of those to come, which are timed by it too."""
        if self._foresees_stop:
            # A stop's forecast has a long tail, and the middle of a sum is near its mean.
            part_left = Distribution(points(part_left), mean(part_left))
        whole = part_left + self._running[0].seconds(self._now)
        seconds = np.append(alike.seconds if alike else [], whole.estimate)
        width = math.log((whole.quantile(0.9) + 1e-9) / (whole.quantile(0.1) + 1e-9)) / 2
        others = AlikeParts(
            seconds, to_come=self._ahead.in_group, workers=self._workers, is_sweep=self._is_sweep
        )
        further_width = math.hypot(width / len(seconds), self._width_of_other_kinds())
        return summed([part_left, self._model.time_left(others, further_width)])

    def _what_follows(self) -> Iterator[Distribution]:
        """The times of the later groups, and after the last part. Those never seen are noted."""
        spans: list[float] = []
        stops_early = False
        for later in self._ahead.later:
            record = later.record
            if record and len(record.spans) == later.count:
                spans += record.spans
                stops_early |= record.stops_early
                continue
            seconds = self._seconds_of(later)
            if seconds:
                alike = AlikeParts(np.array(seconds), to_come=later.count, workers=self._workers)
                yield self._model.time_left(alike)
            elif later.is_foreseen or later.label == PART:
                plural = "" if later.count == 1 else "s"
                self._untimed.append(f"{later.count:,} later {later.label}{plural}")
            else:
                self._untimed.append(later.label)
        last_job = self._job.whole_record
        if last_job and (any(self._ahead.records) or spans):
            is_in_tail = not (self._running or self._ahead.in_group or self._ahead.later)
            if is_in_tail and last_job.tail_s:
                yield self._like_one(last_job.tail_s * self._pace_ratio(), self._idle_s)
                return
            spans.append(last_job.tail_s)
        if spans:
            yield self._recalled(spans, stops_early, is_next=not self._ahead.in_group)

    def _until(self, ends_at: float, left: Distribution | None, is_whole: bool) -> Distribution:
        """The time left under a limit. Unless `left` is whole, the limit alone gives it."""
        by_limit = self._left_by_limit(ends_at)
        if left is None or not is_whole:
            return by_limit
        return mapped(left, lambda left_s: np.minimum(left_s, by_limit.estimate))

    def _left_by_limit(self, ends_at: float) -> Distribution:
        """The time until a limit has ended the job.

        No part begins after a loop's limit, and those that run by then come to their end.
        The job's own limit may cut a part short.
        """
        allowed_s = max(ends_at - self._now, 0.0)
        loop = self._group.loop
        if loop is None or loop.ends_at != ends_at:
            return certain(allowed_s)
        if not allowed_s:
            alike = self.alike_parts()
            if alike:
                return self._model.time_left(replace(alike, to_come=0))
        # A long part is the more likely to run at the limit, so each is weighted by its time.
        seconds = np.array(self._seconds(self._ended))
        usual_s = float(seconds @ seconds / seconds.sum()) if len(seconds) else 0.0
        return spread_around(usual_s * self._workers / (self._workers + 1), 1.0) + allowed_s

    # Times by the last job.

    def _is_as_recorded(self, record: GroupRecord) -> bool:
        """Whether the parts are in no loop, and come in the number that they had last time."""
        if self._group.loop or self._is_sweep or self._workers != 1:
            return False
        count = len(self._parts) + self._ahead.in_group
        return count == len(record.seconds) and any(record.seconds)

    def _as_recorded(self, record: GroupRecord) -> Distribution:
        """The time left of the group, with each part like its counterpart in the last job."""
        place = len(self._parts)
        pieces = []
        if self._by_run:
            pieces.append(self._by_run)
        elif self._running:
            seconds = record.seconds[place - 1] * self._pace_ratio()
            pieces.append(self._like_one(seconds, self._running[-1].seconds(self._now)))
        spans = record.spans[place:]
        if spans:
            pieces.append(self._recalled(spans, record.stops_early))
        return summed(pieces)

    def _like_one(self, seconds: float, age_s: float) -> Distribution:
        """The time left of something of that age, whose one counterpart took `seconds`."""
        return self._model.time_left(AlikeParts(np.array([seconds]), np.array([age_s])))

    def _recalled(
        self, spans: list[float], stops_early: bool, is_next: bool = True
    ) -> Distribution:
        """The time of stretches of the last job, at today's pace. The first may be under way."""
        ratio = self._pace_ratio()
        spent_s = min(self._idle_s, spans[0] * ratio) if is_next else 0.0
        by_stops = EARLY_STOP_WIDTH / math.sqrt(len(spans)) if stops_early else 0.0
        width = math.hypot(RECALLED_WIDTH, by_stops, math.log(ratio) / 2)
        return spread_around(sum(spans) * ratio - spent_s, width)

    def _pace_ratio(self) -> float:
        """Today's times over the last job's. It counts for less while little has been compared."""
        today_s = 0.0
        recorded_s = 0.0
        stops_early = False
        for group, record in zip(self._job.groups, self._ahead.records, strict=True):
            if record is None or record.planned != planned_count(self._job, group):
                continue
            stops_early |= record.stops_early
            parts = self._parts if group is self._group else worked(group, self._now)
            for part, seconds in zip(parts, record.seconds, strict=False):
                whole_s = self._comparable_s(part)
                if whole_s is not None:
                    today_s += whole_s
                    recorded_s += seconds
        if not (today_s and recorded_s and self._job.recalled):
            return 1.0
        share = recorded_s / sum(sum(record.seconds) for record in self._job.recalled.record.groups)
        weight = share / (0.95 * share + 0.05) * (1 - 0.3 * stops_early)
        return float((today_s / recorded_s) ** weight)

    def _comparable_s(self, part: PartRecord) -> float | None:
        """A part's whole time, once it has ended or its run says that it is half done."""
        age_s = part.seconds(self._now)
        left = self._by_run if part is self._job.run_part else None
        if left and (part.ended_at is not None or age_s > left.estimate):
            return age_s + left.estimate
        return None if part.ended_at is None else age_s
