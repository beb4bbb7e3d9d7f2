"""A status in words. Every display says the same things."""

import math
import re
from dataclasses import replace
from datetime import datetime

from traineta.cluster.directives import time_option
from traineta.distribution import Distribution
from traineta.forecast.forecast import later
from traineta.forecast.status import PartsPosition, Position, Status
from traineta.portable.events import PRUNED, Score
from traineta.portable.plan import Plan

SECONDS_MATTER_BELOW_S = 600
NOTABLE_DATA_WAIT = 0.01
OUR_PREFIX = "[traineta]"  # of each line that stands among a run's own


def duration(seconds: float) -> str:
    """The two largest units: "45 s", "3 min 20 s", "18 min", "2 h 5 min", "2 d 15 h"."""
    if round(seconds) < SECONDS_MATTER_BELOW_S:
        parts = zip(divmod(round(seconds), 60), ("min", "s"), strict=True)
    elif round(seconds / 60) < 24 * 60:
        parts = zip(divmod(round(seconds / 60), 60), ("h", "min"), strict=True)
    else:
        parts = zip(divmod(round(seconds / 3600), 24), ("d", "h"), strict=True)
    return " ".join(f"{count:,} {unit}" for count, unit in parts if count) or "0 s"


def clock_time(moment: datetime, beside: datetime, with_seconds: bool = False) -> str:
    """A time of day, with the date unless that is the date of `beside`."""
    time = f"{moment:%H:%M:%S}" if with_seconds else f"{moment:%H:%M}"
    if moment.date() == beside.date():
        return time
    year = f" {moment.year}" if abs(moment - beside).days > 300 else ""
    return f"{moment:%a} {moment.day} {moment:%b}{year} {time}"


def chance(share: float) -> str:
    """A chance in percent. No forecast is fine enough to be certain."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def counted(count: float, noun: str) -> str:
    """Such as "1 epoch" or "1,200 steps"."""
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def resumes(count: int) -> str:
    return f"resumed {'once' if count == 1 else 'twice' if count == 2 else f'{count} times'}"


def printable(name: str) -> str:
    """The user's text, with nothing in it that a terminal would act on."""
    return "".join(letter if letter.isprintable() else " " for letter in name)


def without_escapes(text: str) -> str:
    """The text without a terminal's colours and moves of the cursor."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)


def progress(status: Status) -> list[str]:
    """How far the run has come, in parts of which the first matter most."""
    fraction = status.forecast.fraction
    parts = [] if fraction is None else [f"{math.floor(fraction * 100 + 1e-9)}%"]
    if status.job:
        return [*parts, job_position(status.job.position)]
    return [*parts, *_of_run(status)]


def present_part(status: Status) -> list[str]:
    """How far the part of a job that runs has come, if a run in it tells."""
    if not (status.job and status.job.position.has_run):
        return []
    position, *others = _of_run(status)
    left = status.job.part_left
    return [position, *([f"{duration(left.estimate)} left"] if left else []), *others]


def job_position(job: PartsPosition) -> str:
    """Such as "fold 3 of 5", or "12 of 100 trials done, 4 running"."""
    of_total = "" if job.total is None else f" of {job.total:,}"
    if job.running != 1:
        running = f", {job.running:,} running" if job.running else ""
        return f"{job.done:,}{of_total} {job.unit}s done{running}"
    place = f"{job.unit} {min(job.done + 1, job.total or job.done + 1):,}{of_total}"
    return f"{place} ({printable(job.part_name)})" if job.part_name else place


def _of_run(status: Status) -> list[str]:
    parts, speed = [_position(status.position)], status.forecast.speed
    if nodes := status.nodes:
        slowest = f", slowest {printable(nodes.slowest)}" if nodes.slowest else ""
        parts.append(f"{nodes.count} nodes read {size(nodes.bandwidth)}/s{slowest}")
    if speed:
        parts.append(_speed(speed, status.speed_unit))
    if (status.data_wait_share or 0) >= NOTABLE_DATA_WAIT:
        parts.append(f"data wait {status.data_wait_share:.0%}")
    return parts


def outlook(status: Status, since_s: float = 0.0) -> list[str]:
    """When the run will end, in parts. `since_s` is how long ago the forecast was made."""
    remaining = status.forecast.remaining
    if remaining is None:
        return [status.forecast.reason]
    parts = [finish(remaining, status.forecast.made_at, since_s)]
    if status.job and status.job.is_open_ended:
        parts.append(f"later {status.job.position.unit}s not counted")
    elif status.job and status.job.uncounted:
        parts.append(f"not counted: {printable(', '.join(status.job.uncounted))}")
    if status.limit:
        verb = "makes" if status.limit.kind == "deadline" else "fits"
        parts.append(f"{verb} the {status.limit.kind}: {chance(status.limit.chance)}")
    if status.assumes_no_stop:
        parts.append("assumes no early stop (--patience)")
    if status.early_stop_chance:
        parts.append(f"early stop {chance(status.early_stop_chance)} likely")
    return parts


def one_line(status: Status) -> str:
    parts = [*progress(status), *present_part(status)[:1], *outlook(status)]
    return f"{printable(status.name)}: {' | '.join(parts)}"


def position_of(status: Status) -> str:
    """Such as "epoch 12 of ~31 (cap 200)", or "fold 3 of 5"."""
    return job_position(status.job.position) if status.job else _position(status.position)


def ending(status: Status, is_timed: bool = True) -> str:
    """How a run has ended, to follow its name."""
    assert status.ended
    took, position, outcome = duration(status.elapsed_s), status.position, status.ended.outcome
    where = f"at {position.unit} {math.ceil(position.done):,}"
    where += f" of {position.cap:,}" if position.cap else ""
    if status.job:
        where = f"with {job_position(replace(status.job.position, running=0))}"
    elif status.has_stopped_early:
        where = f"by early stopping {where}"
    if not is_timed:
        return f"{outcome} {where}."
    if status.ended.error == PRUNED:
        return f"pruned after {took}, {where}."
    if outcome != "finished":
        cause = f" ({status.ended.error})" if status.ended.error else ""
        return f"{outcome}{cause} after {took}, {where}."
    return f"finished in {took}, {where}."


def closing(status: Status, is_timed: bool = True) -> str:
    """How a run has ended, and how good its forecasts were."""
    line = f"{printable(status.name)}: {ending(status, is_timed)}"
    score = status.ended.score if status.ended and is_timed else None
    return f"{line} {accuracy(score)}" if score else line


def accuracy(score: Score) -> str:
    return (
        f"Forecasts of the time left were {score.error:.0%} off on average,"
        f" and their range held {score.range_held:.0%} of the time."
    )


def limit_warning(status: Status) -> str:
    """That a run will probably miss its time limit, and what to do about it."""
    assert status.limit
    assert status.forecast.remaining
    limit, needed = status.limit, duration(status.forecast.remaining.estimate)
    line = f"{printable(status.name)} will probably miss the {limit.kind}: it needs about "
    line += f"{needed} more, and has {duration(limit.left_s)}."
    if limit.reach is not None:
        unit = status.job.position.unit if status.job else status.position.unit
        line += f" About {counted(math.floor(limit.reach), unit)} will fit."
    if limit.kind == "deadline":
        return line
    is_slurms = limit.kind == "Slurm limit"
    ask = f"--time={time_option(limit.needed_s)}" if is_slurms else duration(limit.needed_s)
    return f"{line} For the whole {'job' if status.job else 'run'}, ask for {ask}."


def comment(status: Status) -> str:
    """The line for squeue. It stands for minutes, so it holds no countdown."""
    if status.ended:
        return status.ended.outcome
    when, *chances = outlook(status)
    return ", ".join(
        [*progress(status)[: 2 if status.job else 1], when.rpartition(", ")[0], *chances]
    )


def assumed(plan: Plan, cap_flag: str) -> str:
    """What is assumed of a run that is read from its output or log, with the flag for each."""
    stop = "no early stop (--patience)"
    if rule := plan.stop:
        stop = f"patience {rule.patience} (--patience), min_delta {rule.min_delta:g} (--min-delta)"
        if plan.is_rule_learnt:
            stop = f"patience {rule.patience}, as learnt from where earlier runs ended (--patience)"
    elif plan.rule_dropped == "outlasted":
        stop = "no early stop, since it went on past its patience (--patience)"
    count = plan.max_epochs or plan.max_steps
    cap = f"a cap of {round(count):,} {plan.epoch_name}s" if count else "no cap"
    if plan.metric is None:
        seen = "No validation value has been printed yet (--metric), so this assumes"
        return f"{seen} {stop}, and {cap} ({cap_flag})."
    better = "higher" if plan.mode == "max" else "lower"
    following = f"Following {printable(plan.metric)} (--metric), where {better} is better (--mode)"
    return f"{following}, with {stop}, and {cap} ({cap_flag})."


def shift(status: Status) -> str:
    """Why there is a new estimate."""
    assert status.shift
    before, after, unit = status.shift.before, status.shift.after, status.position.unit
    verb = f"{'rose' if after > before else 'fell'} {abs(after / before - 1):.0%}"
    cause = f"read bandwidth {verb}, from {size(before)}/s to {size(after)}/s"
    if status.shift.of == "pace":
        cause = f"time per {unit} {verb}, from {_rounded(before)} s to {_rounded(after)} s"
    return f"{printable(status.name)}: {cause}; new estimate: {outlook(status)[0]}"


def size(count: float) -> str:
    power = min(int(math.log10(max(count, 1))) // 3, 5)
    return f"{_rounded(count / 1000**power)} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def _position(position: Position) -> str:
    done, end, cap = math.ceil(position.done), position.end, position.cap
    text = f"{position.unit} {done:,}"
    if end is None or end.quantile(0.1) == cap == end.estimate:
        return f"{text} of {cap:,}" if cap else text
    text += f" of ~{max(end.estimate, done):,.0f}"
    return f"{text} (cap {cap:,})" if cap else text


def finish(remaining: Distribution, made_at: datetime, since_s: float) -> str:
    """The end as a time of day with its range, and the time left."""
    estimate = remaining.estimate
    precise, now = estimate < SECONDS_MATTER_BELOW_S, later(made_at, since_s)
    low, high = (later(made_at, remaining.quantile(q)) for q in (0.1, 0.9))
    end = later(made_at, estimate)
    # Within a range that leaves the day of the estimate, each end names its own day.
    beside = end if low.date() == high.date() else now
    earliest, latest = clock_time(low, beside, precise), clock_time(high, beside, precise)
    span = "" if earliest == latest else f" ({earliest} to {latest})"
    left = f"{duration(max(estimate - since_s, 0))} left" if since_s < estimate + 5 else "overdue"
    return f"ends about {clock_time(end, now, precise)}{span}, {left}"


def _speed(speed: float, unit: str) -> str:
    if _rounded(speed) == "1":
        return f"1 {unit}/s"
    return f"{_rounded(speed)} {unit}s/s" if speed > 1 else f"{_rounded(1 / speed)} s/{unit}"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
