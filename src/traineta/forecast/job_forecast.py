"""The time that a whole job has left: its present parts, those to come, and what follows them."""

import itertools
import math
import statistics
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from traineta.distribution import Distribution, certain, mapped, mean, points, spread_around, summed
from traineta.forecast.state.events import GroupRecord
from traineta.forecast.state.parts import PART, Group, JobState, PartRecord
from traineta.forecast.state.parts_ahead import LaterGroup, parts_ahead, planned_count, worked
from traineta.forecast.status import JobStatus, PartsPosition
from traineta.forecast.timing.alike_parts import AlikeParts, PartsModel

RECENT_PARTS, MOST_PLANNED = 300, 200
# From the median to a tenth, in logs, of a time that is taken from the last job: a judgement.
RECALLED_WIDTH, EARLY_STOP_WIDTH = 0.15, 0.35
NOTABLE_TAIL_S, NOTABLE_TAIL = 2.0, 0.05


def is_a_job(job: JobState) -> bool:
    """Whether there are several parts, or were last time. One fit is forecast as a run."""
    record = job.recalled.record if job.recalled else None
    recalled = sum(len(it.seconds) for it in record.groups) if record and record.is_whole else 0
    plan = job.plan
    if plan and (plan.is_explicit or plan.total):
        return plan.is_explicit or plan.total != 1  # `--parts 1` overrules what a loop announces
    return bool(job.begun > 1 or recalled > 1 or any(it.loop for it in job.groups))


def has_a_tail(job: JobState) -> bool:
    """Whether the last job went on for long after its last part."""
    record = job.recalled.record if job.recalled else None
    if not (record and record.is_whole):
        return False
    whole_s = sum(sum(it.spans) for it in record.groups)
    return record.tail_s > max(NOTABLE_TAIL_S, NOTABLE_TAIL * whole_s)


class JobForecast:
    """A job as of one moment."""

    def __init__(
        self,
        job: JobState,
        now: float,
        run_left: Distribution | None,
        run_ended_at: float | None,
        foresees_stop: bool,
        model: PartsModel,
    ) -> None:
        """The latest run has `run_left`, or is over. With no rule, that is to its cap."""
        self._job, self._now, self._model = job, now, model
        self._ahead = parts_ahead(job, now)
        self._group = job.groups[-1] if job.groups else Group(PART)
        self._record = self._ahead.records[-1] if job.groups else None
        self._run_ended_at, self._uncounted = run_ended_at, list[str]()
        parts, self._done = worked(self._group, now), self._ahead.done_before + job.ended
        loop, of_run = self._group.loop, job.run_part
        if of_run and of_run.ended_at is None and run_ended_at is not None:
            if of_run.is_implied and parts and parts[-1] is of_run:
                parts[-1] = replace(of_run, ended_at=max(run_ended_at, of_run.began_at))
            is_single = all(it.runs <= 1 for it in parts[-2:]) and not (loop and loop.runs_each)
            self._done += of_run.is_implied or bool(
                loop and loop.told_by == "headings" and is_single
            )
        self._parts = parts
        self._running = [it for it in parts if it.ended_at is None]
        self._ended = [it for it in parts if it.ended_at is not None and it.ended_at > it.began_at]
        ends = (it.ended_at for it in (*parts, job.latest) if it and it.ended_at is not None)
        before = (it.ended_at or 0.0 for group in job.groups[-2:-1] for it in group.parts[-64:])
        self._idle_s = 0.0 if self._running else now - max((*ends, *before), default=0.0)
        self._workers = max(loop.workers if loop else 1, job.plan.workers if job.plan else 1)
        self._workers = max(self._workers, len(self._running))
        self._foresees_stop = foresees_stop
        self._by_run = self._left_by_its_run(run_left)

    def status(self) -> tuple[Distribution | None, JobStatus]:
        """The time left of all that can be counted, and the facts to show beside it."""
        ahead, job, loop = self._ahead, self._job, self._group.loop
        present = self._present_group()
        if loop and loop.ends_at is not None and self._group.is_open:
            present = self._until(loop.ends_at, present, ahead.total is not None)
        left = present and summed([present, *self._what_follows()])
        is_open_ended = ahead.total is None and not (loop and loop.ends_at is not None)
        if is_open_ended and not self._running:
            left = None  # whatever it does now has never been seen
        if job.plan and job.plan.max_time_s is not None:
            is_whole = not (is_open_ended or self._uncounted)
            left, is_open_ended = self._until(job.plan.max_time_s, left, is_whole), False
            self._uncounted = []
        latest, announced = (
            self._running[-1] if self._running else None,
            job.plan and job.plan.total,
        )
        labels = {it.label for it in job.groups} | {it.label for it in ahead.later}
        position = PartsPosition(
            done=self._done,
            total=ahead.total,
            unit=self._group.label if len(labels) == 1 and not (latest and latest.name) else PART,
            running=len(self._running),
            part_name=(latest.name or self._numbered(len(labels) > 1)) if latest else None,
            has_run=bool(latest and latest is job.run_part and self._run_ended_at is None),
        )
        return left, JobStatus(
            position=position,
            part_left=self._by_run,
            done_before=ahead.done_before,
            uncounted=self._uncounted,
            is_open_ended=is_open_ended,
            announced=announced or (loop and loop.count) or None,
            has_record=any(ahead.records) or any(it.record for it in ahead.later),
            pace_s=statistics.fmean(self._seconds(self._ended[-RECENT_PARTS:])) / self._workers
            if self._ended
            else None,
        )

    def alike_parts(self) -> AlikeParts | None:
        """The present group, timed by its own parts, by earlier ones, or by the last job's."""
        ended, running, now = self._ended[-RECENT_PARTS:], self._running, self._now
        loop, planned = self._group.loop, []
        has_warmed_up = loop and (loop.params or (self._workers > 1 and loop.unit == "fold"))
        if has_warmed_up and len(ended) > self._workers:  # a pool's start is in its first fits
            ended = ended[self._workers :]
        if loop and loop.params and loop.count:
            places = range(loop.count - (self._group.to_come or 0), loop.count)
            sample = places[:: math.ceil(len(places) / MOST_PLANNED) or 1]
            planned = [loop.params[it * len(loop.params) // loop.count] for it in sample]
        seconds = self._seconds(ended) or self._seconds_elsewhere(self._group.label, self._record)
        left = [it.left_at(now) for it in running]
        seconds = seconds or [
            part.seconds(now) + it.estimate for part, it in zip(running, left, strict=True) if it
        ]
        if not seconds:
            return None
        has_params = bool(ended) and all(it.params for it in (ended[-1], *running))
        busy_share, first = 1.0, ended[0].began_at if ended else now
        if self._workers > 1 and (span_s := now - self._idle_s - first) > 0:
            busy_s = sum(self._seconds([*ended, *running]))
            busy_share = min(busy_s / span_s / self._workers, 1.0)
        return AlikeParts(
            seconds=np.array(seconds),
            ages=np.array(self._seconds(running)),
            left=left,
            to_come=self._ahead.in_group,
            workers=self._workers,
            busy_share=busy_share if self._ahead.in_group else 1.0,
            is_sweep=self._is_sweep,
            params=[it.params for it in (*ended, *running)] if has_params else (),
            planned=planned if has_params else (),
        )

    @property
    def _is_sweep(self) -> bool:
        varies = any(it.params or it.state == "pruned" for it in self._parts[-20:])
        return varies or self._group.label == "trial"

    def _seconds(self, parts: list[PartRecord]) -> list[float]:
        return [it.seconds(self._now) for it in parts]

    def _seconds_elsewhere(self, label: str, record: GroupRecord | None) -> list[float]:
        """Of the last job's parts of that label, or else of earlier ones of this job."""
        if record and any(record.seconds):
            return [it for it in record.seconds if it][-RECENT_PARTS:]
        earlier = (it for group in self._job.groups if group.label == label for it in group.parts)
        seconds = self._seconds([it for it in earlier if it.ended_at is not None])
        return [it for it in seconds if it][-RECENT_PARTS:]

    def _numbered(self, is_wanted: bool) -> str | None:
        """The present part by its place in its loop, where the job has other parts too."""
        loop = self._group.loop
        if not (is_wanted and loop):
            return None
        place = loop.done_before + len(self._group.parts)
        return f"{loop.unit} {place:,}" + (f" of {loop.count:,}" if loop.count else "")

    def _left_by_its_run(self, run_left: Distribution | None) -> Distribution | None:
        """The time of the one part that runs, if its run tells that better than its age does."""
        part, loop = self._job.run_part, self._group.loop
        if part is None or len(self._running) != 1 or self._running[0] is not part:
            return None
        is_over, ended = self._run_ended_at is not None, self._ended[-20:]
        if (left := certain(0.0) if is_over else run_left) is None:
            return None
        if not ended:
            more = max(((loop and loop.runs_each) or 1) - part.runs, 0) / part.runs
            return mapped(left, lambda it: it + (part.seconds(self._now) + it) * more)
        is_alike = loop or not self._record  # else they are stages, in the last job's order
        has_several = statistics.median(it.runs for it in ended) > 1
        is_cut_short = any(it.state == "pruned" for it in ended) or (
            not self._foresees_stop and any(it.run and it.run.is_short for it in ended)
        )
        if has_several or (is_alike and is_cut_short and not is_over):
            return None
        after = [max((it.ended_at or 0) - it.run.ended_at, 0) for it in ended if it.run]
        since_s = self._now - self._run_ended_at if self._run_ended_at is not None else 0.0
        return left + max(statistics.median(after or [0.0]) - since_s, 0.0)

    def _present_group(self) -> Distribution | None:
        """The parts of this group that run or are to come."""
        record, to_come, by_run = self._record, self._ahead.in_group, self._by_run
        if self._is_as_recorded and record:
            return self._as_recorded(record)
        if not (self._running or to_come):
            return certain(0.0) if self._job.groups or self._ahead.later else None
        alike, gap_s = self.alike_parts(), self._usual_gap_s()
        gaps_s = max(gap_s * to_come - min(self._idle_s, gap_s), 0.0)
        if by_run is None:
            if alike and to_come and self._idle_s > 2 * gap_s and self._has_unseen_begins:
                alike = replace(alike, ages=np.array([self._idle_s]), to_come=to_come - 1)
            return self._model.time_left(alike) + gaps_s if alike else None
        if not to_come:
            return by_run
        if self._foresees_stop:  # that has a long tail, and the middle of a sum is near its mean
            by_run = Distribution(points(by_run), mean(by_run))
        whole = by_run + self._running[0].seconds(self._now)
        seconds = np.append(alike.seconds if alike else [], whole.estimate)
        width = math.log((whole.quantile(0.9) + 1e-9) / (whole.quantile(0.1) + 1e-9)) / 2
        others = AlikeParts(
            seconds, to_come=to_come, workers=self._workers, is_sweep=self._is_sweep
        )
        return summed([by_run, self._model.time_left(others, width / len(seconds))]) + gaps_s

    @property
    def _has_unseen_begins(self) -> bool:
        """Whether the next part may be under way, since parts are told of only as they end."""
        return bool(self._group.loop and self._group.loop.told_by == "count")

    @property
    def _is_as_recorded(self) -> bool:
        """Whether its parts are in no loop, and come in the number that they had last time."""
        record, group = self._record, self._group
        count = len(self._parts) + self._ahead.in_group
        is_in_order = not (group.loop or self._is_sweep) and self._workers == 1
        return bool(record and is_in_order and count == len(record.seconds) and any(record.seconds))

    def _usual_gap_s(self) -> float:
        """From the end of one part to the begin of the next, on one worker."""
        parts = self._parts[-20:] if self._workers == 1 else []
        pairs = itertools.pairwise(parts)
        gaps = [max(one.began_at - it.ended_at, 0) for it, one in pairs if it.ended_at is not None]
        return statistics.median_low(gaps or [0.0])

    def _as_recorded(self, record: GroupRecord) -> Distribution:
        """Each part as its counterpart in the last job."""
        place, pieces = len(self._parts), []
        if self._running:
            age_s, seconds = self._running[-1].seconds(self._now), record.seconds[place - 1]
            pieces.append(self._by_run or self._like_one(seconds * self._ratio(), age_s))
        if spans := record.spans[place:]:
            pieces.append(self._recalled(spans, record.stops_early))
        return summed(pieces)

    def _what_follows(self) -> Iterator[Distribution]:
        """The later groups, and the time after the last part. Those never seen are noted."""
        spans, stops_early = list[float](), False
        for later in self._ahead.later:
            record = later.record
            if record and len(record.spans) == later.count:
                spans, stops_early = [*spans, *record.spans], stops_early or record.stops_early
            elif seconds := self._seconds_of(later):
                alike = AlikeParts(np.array(seconds), to_come=later.count, workers=self._workers)
                yield self._model.time_left(alike)
            else:
                is_named = later.label != PART
                self._uncounted.append(later.label if is_named else f"{later.count:,} more")
        recalled = self._job.recalled
        if recalled and recalled.record.is_whole and (any(self._ahead.records) or spans):
            is_in_tail = not (self._running or self._ahead.in_group or self._ahead.later)
            if is_in_tail and (tail_s := recalled.record.tail_s):
                yield self._like_one(tail_s * self._ratio(), self._idle_s)
                return
            spans.append(recalled.record.tail_s)
        if spans:
            yield self._recalled(spans, stops_early, is_next=not self._ahead.in_group)

    def _seconds_of(self, later: LaterGroup) -> list[float]:
        """The durations to time a later group by. Parts with no name may be like named ones."""
        if seconds := self._seconds_elsewhere(later.label, later.record):
            return seconds
        named = [it for group in self._job.groups for it in group.parts if it.name]
        is_alike = later.label == PART and len(named) > 1
        return self._seconds([it for it in named if it.ended_at is not None]) if is_alike else []

    def _like_one(self, seconds: float, age_s: float) -> Distribution:
        return self._model.time_left(AlikeParts(np.array([seconds]), np.array([age_s])))

    def _recalled(
        self, spans: list[float], stops_early: bool, is_next: bool = True
    ) -> Distribution:
        """Stretches of the last job, at today's pace. The first may be under way."""
        ratio = self._ratio()
        spent_s = min(self._idle_s, spans[0] * ratio) if is_next else 0.0
        by_stops = stops_early * EARLY_STOP_WIDTH / math.sqrt(len(spans))
        width = math.hypot(RECALLED_WIDTH, by_stops, math.log(ratio) / 2)
        return spread_around(sum(spans) * ratio - spent_s, width)

    def _ratio(self) -> float:
        """Today's times over the last job's. It counts for less while little has been compared."""
        now_s = then_s = 0.0
        stops_early = False
        for group, record in zip(self._job.groups, self._ahead.records, strict=True):
            if record is None or record.planned != planned_count(self._job, group):
                continue
            stops_early |= record.stops_early
            parts = self._parts if group is self._group else worked(group, self._now)
            for part, seconds in zip(parts, record.seconds, strict=False):
                left = self._by_run if part is self._job.run_part else None
                if part.ended_at is not None or (left and part.seconds(self._now) > left.estimate):
                    now_s += part.seconds(self._now) + (left.estimate if left else 0.0)
                    then_s += seconds
        if not (now_s and then_s and self._job.recalled):
            return 1.0
        share = then_s / sum(sum(it.seconds) for it in self._job.recalled.record.groups)
        return float((now_s / then_s) ** (share / (0.95 * share + 0.05) * (1 - 0.3 * stops_early)))

    def _until(self, ends_at: float, left: Distribution | None, is_whole: bool) -> Distribution:
        """No part begins after that time, and those that run by then come to their end."""
        allowed_s, seconds = max(ends_at - self._now, 0.0), np.array(self._seconds(self._ended))
        usual_s = float(seconds @ seconds / seconds.sum()) if len(seconds) else 0.0
        over = spread_around(usual_s * self._workers / (self._workers + 1), 1.0) + allowed_s
        if self._group.loop is None or self._group.loop.ends_at != ends_at:
            over = certain(allowed_s)  # the job's own limit may cut a part short
        elif not allowed_s and (alike := self.alike_parts()):
            over = self._model.time_left(replace(alike, to_come=0))
        if left is None or not is_whole:
            return over
        return mapped(left, lambda it: np.minimum(it, over.estimate))
