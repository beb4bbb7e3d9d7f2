"""The parts that are yet to come: as announced, as a loop counts them, or as the last job had."""

import itertools
import re
from dataclasses import dataclass, field

from traineta.forecast.state.events import GroupRecord, JobRecalled, JobRecord
from traineta.forecast.state.parts import FIT, PART, Group, JobState, PartRecord, label_for

# A part was passed over if it took less than this share of the longest, and less than this time.
SKIPPED_SHARE = 0.02
LONGEST_SKIP_S = 2.0

MOST_RECORDED = 2000  # parts; a job with more leaves no record
CURVES_RECORDED = 10  # of each group

_NUMBER = re.compile(r"\d{1,9}")  # the 3 of "fold 3 of 5"


@dataclass(frozen=True)
class LaterGroup:
    """Parts that will follow the present group, and what they took last time."""

    label: str
    count: int
    record: GroupRecord | None = None
    is_foreseen: bool = False  # only counted, so they need not be like any other part


@dataclass
class PartsAhead:
    """What is left of a job."""

    records: list[GroupRecord | None]  # of the last job, for each group so far
    in_group: int = 0  # parts that are yet to begin in the present group
    later: list[LaterGroup] = field(default_factory=list)
    done_before: int = 0  # by an earlier process
    total: int | None = None  # None where nothing tells how many may follow
    has_unknown_sequel: bool = False  # fits follow the present loops, and nothing counts them


def parts_ahead(job: JobState, now: float) -> PartsAhead:
    """The parts that the job has yet to begin.

    A loop's own count comes first, then the announcement, and then the last whole job.
    Fits that are foreseen are added where none of those accounts for them.
    """
    records, later_records = matched_records(job)
    ahead = PartsAhead(records, done_before=_done_before(job))
    group = job.present_group
    has_record = job.whole_record is not None
    in_group = None
    if group:
        in_group = _to_come(job, group, records[-1] if has_record else None, now)
    if job.plan and job.plan.names:
        in_group = _follow_names(job, ahead, later_records, in_group)
    elif has_record:
        ahead.later = [
            LaterGroup(record.label, len(record.seconds), record) for record in later_records
        ]
    ahead.in_group = in_group or 0
    is_counted = in_group is not None or (has_record and group is None)
    sequel = group.loop.sequel if group and group.loop else 0
    has_later_rounds = bool(group and group.loop and group.loop.has_later_rounds)
    if group and (job.foreseen or sequel or has_later_rounds) and not job.planned_total:
        if sequel and not ahead.later:
            ahead.later.append(LaterGroup(group.label, sequel))
        _add_foreseen(ahead, group, job.fits_foreseen + sequel)
        is_as_last_time = has_record and is_counted and any(records)
        ahead.has_unknown_sequel = (job.foresees_more or has_later_rounds) and not is_as_last_time
        is_counted = (is_counted or not group.loop) and not ahead.has_unknown_sequel
    in_later_groups = sum(later.count for later in ahead.later)
    counted = ahead.done_before + job.begun + ahead.in_group + in_later_groups
    announced = job.planned_total or 0
    if announced and announced > counted:
        _add_spare(ahead, group, announced - counted)
    if announced or is_counted:
        ahead.total = max(counted, announced)
    return ahead


def with_inner_fits(job: JobState, done: int, total: int | None) -> dict[str, int | None]:
    """The parts that are done and in all, where a shell's command counts for each of its fits.

    A command that has shown no loop, and is not seen to have ended, is like the latest that has.
    """
    if job.planned_total:
        return {"done": done, "total": total}
    more_done = 0
    more = 0
    for group in job.groups:
        if not (group.loop and group.loop.told_by == "shell"):
            continue
        each = 1
        for part in group.parts:
            inner = part.longest_loop
            if inner:
                each = inner.count
            elif part.ended_at is not None:
                continue
            more += each - 1
            if part.ended_at is not None:
                more_done += each - 1
            elif inner:
                more_done += min(inner.done, each - 1)
        more_done += group.done_before * (each - 1)
        more += (group.done_before + (group.to_come or 0)) * (each - 1)
    return {"done": done + more_done, "total": total and total + more}


def matched_records(job: JobState) -> tuple[list[GroupRecord | None], list[GroupRecord]]:
    """The last job's record of each group so far, and its records of those that came after."""
    left = list(job.recalled.record.groups) if job.recalled else []
    matched: list[GroupRecord | None] = []
    for group in job.groups:
        record, left = _next_record(left, group.label)
        matched.append(record)
    if matched and not any(matched):
        # With no match at all, the record is of another job.
        return matched, []
    return matched, left


def worked(group: Group, now: float) -> list[PartRecord]:
    """A group's parts, less the first ones if they were passed over, as after a restart."""
    longest_s = max((part.seconds(now) for part in group.parts[-20:]), default=0.0)
    limit_s = min(SKIPPED_SHARE * longest_s, LONGEST_SKIP_S)

    def was_skipped(part: PartRecord) -> bool:
        is_idle = part.ended_at is not None and not (part.runs or part.params)
        return is_idle and part.seconds(now) < limit_s

    return list(itertools.dropwhile(was_skipped, group.parts))


def planned_count(job: JobState, group: Group) -> int | None:
    """The count that a group's loop had announced, or else its job."""
    if group.loop and group.loop.count:
        return group.loop.count
    return job.planned_total or None


def record_job(job: JobState, now: float, has_finished: bool) -> JobRecord | None:
    """What the next job of this name may expect; None if no part has ended, or too many began."""
    if job.begun > MOST_RECORDED:
        return None
    groups = []
    reached = 0.0
    skipped = 0
    for group in job.groups:
        parts = [part for part in worked(group, now) if part.ended_at is not None]
        ended_at = (part.ended_at or 0.0 for part in parts)
        ends = list(itertools.accumulate(ended_at, max, initial=reached))
        if parts:
            groups.append(_record_group(job, group, parts, ends, now))
        reached = ends[-1]
        skipped += len(group.parts) - len(parts)
    if not groups:
        return None
    done_before = _done_before(job)
    follows_a_cut = job.recalled and job.recalled.cut_short_at
    is_the_rest = done_before or (skipped and follows_a_cut)
    return JobRecord(
        groups=groups,
        tail_s=max(now - reached, 0.0),
        is_whole=has_finished and not is_the_rest,
        cut_short_at=0 if has_finished else done_before + job.ended,
    )


def _record_group(
    job: JobState, group: Group, parts: list[PartRecord], ends: list[float], now: float
) -> GroupRecord:
    """The record of a group's ended parts. `ends` is the latest end before them, and after each."""
    runs = [part.run for part in parts if part.run]
    rule = runs[-1].rule if runs else None
    prior_runs = [run.prior_run for run in runs if run.prior_run and run.rule == rule]
    return GroupRecord(
        label=group.label,
        planned=planned_count(job, group),
        seconds=[part.seconds(now) for part in parts],
        spans=[end - start for start, end in itertools.pairwise(ends)],
        stops_early=any(run.is_short for run in runs),
        rule=rule,
        prior_runs=prior_runs[:CURVES_RECORDED],
    )


def _next_record(
    records: list[GroupRecord], label: str
) -> tuple[GroupRecord | None, list[GroupRecord]]:
    """The first record of that label and those after it, or else None and all of them."""
    for place, record in enumerate(records):
        if record.label == label:
            return record, records[place + 1 :]
    return None, records


def _add_spare(ahead: PartsAhead, group: Group | None, count: int) -> None:
    """Adds announced parts that nothing else accounts for: to the present group, if it repeats."""
    if group and (group.loop or group.label in (FIT, PART) or len(group.parts) > 1):
        ahead.in_group += count
    else:
        ahead.later.append(LaterGroup(PART, count))


def _add_foreseen(ahead: PartsAhead, group: Group, count: int) -> None:
    """Adds those of the foreseen fits that are not among the parts ahead already."""
    known = sum(later.count for later in ahead.later)
    if not group.loop:
        known += ahead.in_group
    if count > known:
        ahead.later.append(LaterGroup(FIT, count - known, is_foreseen=True))


def _to_come(job: JobState, group: Group, record: GroupRecord | None, now: float) -> int | None:
    """How many parts the group has yet to begin: as last time, as listed, or by its loop."""
    if record and _may_leave_early(group) and record.planned == planned_count(job, group):
        left = len(record.seconds) - len(worked(group, now)) - group.done_before
        if left >= 0:
            return left if group.to_come is None else min(left, group.to_come)
    listed = job.splits_listed or 0
    if group.label == FIT and not group.loop and 1 < len(group.parts) <= listed:
        return listed - len(group.parts)
    return group.to_come


def _may_leave_early(group: Group) -> bool:
    """Whether the group may have fewer parts than a loop of its own tells."""
    loop = group.loop
    if loop is None:
        return True
    has_no_end = loop.count is None and loop.ends_at is None
    return group.is_open and (has_no_end or loop.told_by in ("splitter", "headings"))


def _follow_names(
    job: JobState, ahead: PartsAhead, records: list[GroupRecord], in_group: int | None
) -> int:
    """Sets the later groups by the stages that are left, and gives the count in this group."""
    group = job.present_group
    for label, names in itertools.groupby(job.names_left, label_for):
        count = len(list(names))
        if not ahead.later and group and group.label == label:
            in_group = count
        else:
            record, records = _next_record(records, label)
            ahead.later.append(LaterGroup(label, count, record))
    return in_group or 0


def _done_before(job: JobState) -> int:
    """How many parts an earlier process has done.

    Loops and stages may tell. If not, it is as far as the last job came, if this one takes it up.
    """
    stated = job.names_skipped + sum(group.done_before for group in job.groups)
    if stated:
        return stated
    if job.recalled and _takes_up(job, job.recalled):
        return job.recalled.cut_short_at
    return 0


def _takes_up(job: JobState, recalled: JobRecalled) -> bool:
    """Whether the job goes on from where the last one was cut short."""
    done = recalled.cut_short_at
    if not (done and job.groups):
        return False
    first = job.groups[0]
    if first.loop:
        count = first.loop.count
        return bool(count and job.planned_total == done + count)
    digits = _NUMBER.search(first.parts[0].name or "")
    if digits is None:
        return recalled.is_requeued
    # Parts may be numbered from 0 or from 1.
    number = int(digits[0])
    return number > 1 and number in (done, done + 1)
