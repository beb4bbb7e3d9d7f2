"""The parts that are yet to come: as announced, as a loop counts them, or as the last job had."""

import itertools
import re
from dataclasses import dataclass, field

from traineta.forecast.state.events import GroupRecord, JobRecord
from traineta.forecast.state.parts import FIT, PART, Group, JobState, PartRecord, label_for

SKIPPED_SHARE, LONGEST_SKIP_S = 0.02, 2.0
MOST_RECORDED, CURVES_RECORDED = 2000, 10


@dataclass(frozen=True)
class LaterGroup:
    """Parts that will follow the present group, and what they took last time."""

    label: str
    count: int
    record: GroupRecord | None = None


@dataclass
class PartsAhead:
    """What is left of a job."""

    records: list[GroupRecord | None]  # of the last job, for each group so far
    in_group: int = 0  # parts that are yet to begin in the present group
    later: list[LaterGroup] = field(default_factory=list)
    done_before: int = 0  # by an earlier process
    total: int | None = None  # None where nothing tells how many may follow


def parts_ahead(job: JobState, now: float) -> PartsAhead:
    """A loop's own count comes first, then the announcement, and then the last whole job."""
    record = job.recalled.record if job.recalled else None
    records, unmatched = matched_records(job)
    ahead, plan = PartsAhead(records, done_before=_done_before(job)), job.plan
    group, is_whole = job.groups[-1] if job.groups else None, bool(record and record.is_whole)
    own = _to_come(job, group, records[-1] if is_whole else None, now) if group else None
    if plan and plan.names:
        own = _follow_names(job, ahead, unmatched, own)
    elif is_whole:
        ahead.later = [LaterGroup(it.label, len(it.seconds), it) for it in unmatched]
    ahead.in_group = own or 0
    counted = ahead.done_before + job.begun + ahead.in_group + sum(it.count for it in ahead.later)
    if plan and plan.total and (spare := plan.total - counted) > 0:
        if group and (group.loop or group.label in (FIT, PART) or len(group.parts) > 1):
            ahead.in_group += spare
        else:
            ahead.later.append(LaterGroup(PART, spare))
    if (plan and plan.total) or own is not None or (is_whole and group is None):
        ahead.total = max(counted, (plan and plan.total) or 0)
    return ahead


def matched_records(job: JobState) -> tuple[list[GroupRecord | None], list[GroupRecord]]:
    """The last job's record of each group so far, and its records of those that came after."""
    left = list(job.recalled.record.groups) if job.recalled else []
    found: list[GroupRecord | None] = []
    for group in job.groups:
        place = next((at for at, it in enumerate(left) if it.label == group.label), None)
        found.append(None if place is None else left[place])
        del left[: 0 if place is None else place + 1]
    return found, left if not found or any(found) else []  # with no match, it is another job


def worked(group: Group, now: float) -> list[PartRecord]:
    """Its parts, but for the first ones if they were passed over, as a restarted script does."""
    limit_s = SKIPPED_SHARE * max((it.seconds(now) for it in group.parts[-20:]), default=0.0)

    def was_skipped(part: PartRecord) -> bool:
        is_idle = part.ended_at is not None and not (part.runs or part.params)
        return is_idle and part.seconds(now) < min(limit_s, LONGEST_SKIP_S)

    return list(itertools.dropwhile(was_skipped, group.parts))


def planned_count(job: JobState, group: Group) -> int | None:
    """The count that its loop or its job had announced."""
    return (group.loop and group.loop.count) or (job.plan and job.plan.total) or None


def record_job(job: JobState, now: float, has_finished: bool) -> JobRecord | None:
    """What the next job of this name may expect."""
    groups, reached, skipped = [], 0.0, 0
    for group in job.groups if job.begun <= MOST_RECORDED else ():
        parts = [it for it in worked(group, now) if it.ended_at is not None]
        ends = [*itertools.accumulate((it.ended_at or 0.0 for it in parts), max, initial=reached)]
        runs = [it.run for it in parts if it.run]
        rule = runs[-1].rule if runs else None
        prior_runs = [it.prior_run for it in runs if it.prior_run and it.rule == rule]
        record = GroupRecord(
            label=group.label,
            planned=planned_count(job, group),
            seconds=[it.seconds(now) for it in parts],
            spans=[end - start for start, end in itertools.pairwise(ends)],
            stops_early=any(it.is_short for it in runs),
            rule=rule,
            prior_runs=prior_runs[:CURVES_RECORDED],
        )
        groups += [record] if parts else []
        reached, skipped = ends[-1], skipped + len(group.parts) - len(parts)
    done_before = _done_before(job)
    is_the_rest = done_before or (skipped and job.recalled and job.recalled.cut_short_at)
    is_whole = has_finished and not is_the_rest
    done = 0 if has_finished else done_before + job.ended
    return JobRecord(groups, max(now - reached, 0.0), is_whole, done) if groups else None


def _to_come(job: JobState, group: Group, record: GroupRecord | None, now: float) -> int | None:
    loop = group.loop
    may_leave_early = loop is None or (loop.told_by in ("splitter", "headings") and group.is_open)
    if loop and loop.count is None and loop.ends_at is None:
        may_leave_early = group.is_open
    if record and may_leave_early and record.planned == planned_count(job, group):
        left = len(record.seconds) - len(worked(group, now)) - (loop.done_before if loop else 0)
        if left >= 0:
            return left if group.to_come is None else min(left, group.to_come)
    if group.label == FIT and not loop and 1 < len(group.parts) <= (job.splits_listed or 0):
        return (job.splits_listed or 0) - len(group.parts)
    return group.to_come


def _follow_names(
    job: JobState, ahead: PartsAhead, records: list[GroupRecord], own: int | None
) -> int:
    """Sets the later groups by the stages that are left, and gives the count in this group."""
    for label, names in itertools.groupby(job.names_left, label_for):
        count = len(list(names))
        if not ahead.later and job.groups and job.groups[-1].label == label:
            own = count
        else:
            record = next((it for it in records if it.label == label), None)
            records = records[records.index(record) + 1 :] if record else records
            ahead.later.append(LaterGroup(label, count, record))
    return own or 0


def _done_before(job: JobState) -> int:
    """As loops and stages tell, or as far as the job before had come if this one takes it up."""
    told = job.names_skipped + sum(it.loop.done_before for it in job.groups if it.loop)
    recalled, first = job.recalled, job.groups[0] if job.groups else None
    if told or not (recalled and first and (done := recalled.cut_short_at)):
        return told
    if first.loop:
        is_the_rest = job.plan and first.loop.count and job.plan.total == done + first.loop.count
        return done if is_the_rest else 0
    number = re.search(r"\d{1,9}", first.parts[0].name or "")
    is_next = int(number[0]) in (done, done + 1) and int(number[0]) > 1 if number else None
    return done if (recalled.is_requeued if is_next is None else is_next) else 0
