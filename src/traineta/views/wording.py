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
NOTABLE_GPU_IDLING = 0.3
OUR_PREFIX = "[traineta]"  # of each line that stands among a run's own
_SIZE_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")
# A terminal's control sequence, such as "\x1b[1;31m" for bold red.
_ESCAPE = re.compile(
    r"""
    \x1b \[
    [0-9;?]*  # its arguments
    [A-Za-z]  # its command
    """,
    re.VERBOSE,
)


def duration(seconds: float) -> str:
    """A time in its two largest units: "45 s", "3 min 20 s", "18 min", "2 h 5 min", "2 d 15 h"."""
    if round(seconds) < SECONDS_MATTER_BELOW_S:
        counts = divmod(round(seconds), 60)
        units = ("min", "s")
    elif round(seconds / 60) < 24 * 60:
        counts = divmod(round(seconds / 60), 60)
        units = ("h", "min")
    else:
        counts = divmod(round(seconds / 3600), 24)
        units = ("d", "h")
    parts = [f"{count:,} {unit}" for count, unit in zip(counts, units, strict=True) if count]
    return " ".join(parts) if parts else "0 s"


def clock_time(moment: datetime, beside: datetime, with_seconds: bool = False) -> str:
    """A time of day, with the date unless that is the date of `beside`."""
    time = f"{moment:%H:%M:%S}" if with_seconds else f"{moment:%H:%M}"
    if moment.date() == beside.date():
        return time
    year = f" {moment.year}" if abs(moment - beside).days > 300 else ""
    return f"{moment:%a} {moment.day} {moment:%b}{year} {time}"


def chance(share: float) -> str:
    """A chance in percent. No forecast is fine enough to be certain."""
    if share < 0.01:
        return "<1%"
    if share > 0.99:
        return ">99%"
    return f"{share:.0%}"


def counted(count: float, noun: str) -> str:
    """A count with its noun, such as "1 epoch" or "1,200 steps"."""
    plural = "" if round(count) == 1 else "s"
    return f"{count:,.0f} {noun}{plural}"


def place(position: float) -> str:
    """An epoch or a step, with its fraction if it has one: "1,200" or "2.25"."""
    return f"{position:,.2f}".rstrip("0").removesuffix(".")


def resumes(count: int) -> str:
    """How often a run was resumed, such as "resumed twice"."""
    if count == 1:
        return "resumed once"
    if count == 2:
        return "resumed twice"
    return f"resumed {count} times"


def rivals(count: int) -> str:
    """The others on a run's GPU, such as "2 other processes"."""
    return "another process" if count == 1 else f"{count} other processes"


def size(count: float) -> str:
    """A number of bytes, such as "1.5 GB"."""
    power = min(int(math.log10(max(count, 1))) // 3, len(_SIZE_UNITS) - 1)
    return f"{_rounded(count / 1000**power)} {_SIZE_UNITS[power]}"


def printable(name: str) -> str:
    """The user's text, with nothing in it that a terminal would act on."""
    return "".join(letter if letter.isprintable() else " " for letter in name)


def without_escapes(text: str) -> str:
    """The text without a terminal's colours and moves of the cursor."""
    return _ESCAPE.sub("", text)


def progress(status: Status) -> list[str]:
    """How far the run has come, in parts of which the first matter most."""
    parts = []
    fraction = status.forecast.fraction
    if fraction is not None:
        parts.append(f"{math.floor(fraction * 100 + 1e-9)}%")
    if status.job:
        return [*parts, job_position(status.job.position)]
    return [*parts, *_run_facts(status)]


def present_part(status: Status) -> list[str]:
    """How far a job's running part has come. It is empty unless a run in that part is followed."""
    if not (status.job and status.job.position.has_run):
        return []
    parts = _run_facts(status)
    if status.job.part_left:
        parts.insert(1, f"{duration(status.job.part_left.estimate)} left")
    return parts


def job_position(job: PartsPosition) -> str:
    """Where a job stands, such as "fold 3 of 5" or "12 of 100 trials done, 4 running"."""
    of_total = "" if job.total is None else f" of {job.total:,}"
    if job.running != 1:
        running = f", {job.running:,} running" if job.running else ""
        return f"{job.done:,}{of_total} {job.unit}s done{running}"
    number = job.done + 1
    if job.total:
        number = min(number, job.total)
    place = f"{job.unit} {number:,}{of_total}"
    return f"{place} ({printable(job.part_name)})" if job.part_name else place


def outlook(status: Status, since_s: float = 0.0) -> list[str]:
    """When the run will end, in parts. `since_s` is how long ago the forecast was made."""
    parts = end_and_advice(status, since_s)
    if status.forecast.remaining and status.early_stop_chance:
        parts.append(f"early stop {chance(status.early_stop_chance)} likely")
    return parts


def end_and_advice(status: Status, since_s: float = 0.0) -> list[str]:
    """The parts of the outlook that no display may leave out."""
    parts = _end_and_limit(status, since_s)
    if status.divergence:
        parts.append(f"diverged: {status.divergence.cause}")
    return parts


def _end_and_limit(status: Status, since_s: float) -> list[str]:
    remaining = status.forecast.remaining
    if remaining is None:
        return [status.forecast.reason]
    uncounted = status.forecast.uncounted
    if uncounted:
        parts = [at_least(remaining, since_s), not_counted(uncounted)]
    else:
        parts = [finish(remaining, status.forecast.made_at, since_s)]
    if status.limit:
        verb = "makes" if status.limit.kind == "deadline" else "fits"
        parts.append(f"{verb} the {status.limit.kind}: {chance(status.limit.chance)}")
    if status.assumes_no_stop:
        parts.append("assumes no early stop (--patience)")
    return parts


def at_least(remaining: Distribution, since_s: float = 0.0) -> str:
    """A time left that leaves some parts out."""
    return f"at least {duration(max(remaining.estimate - since_s, 0))} left"


def not_counted(uncounted: str) -> str:
    """What a time left leaves out, such as "1 later fit not counted"."""
    return f"{printable(uncounted)} not counted"


def finish(remaining: Distribution, made_at: datetime, since_s: float) -> str:
    """The end as a time of day with its range, and the time left."""
    estimate_s = remaining.estimate
    with_seconds = estimate_s < SECONDS_MATTER_BELOW_S
    now = later(made_at, since_s)
    end = later(made_at, estimate_s)
    low = later(made_at, remaining.quantile(0.1))
    high = later(made_at, remaining.quantile(0.9))

    # Within a range that leaves the day of the estimate, each end names its own day.
    beside = end if low.date() == high.date() else now
    earliest = clock_time(low, beside, with_seconds)
    latest = clock_time(high, beside, with_seconds)
    span = "" if earliest == latest else f" ({earliest} to {latest})"

    time_left = "overdue"
    if since_s < estimate_s + 5:
        time_left = f"{duration(max(estimate_s - since_s, 0))} left"
    return f"ends about {clock_time(end, now, with_seconds)}{span}, {time_left}"


def one_line(status: Status) -> str:
    """A live run's name, progress and end, as a line for a log."""
    parts = [*progress(status), *present_part(status)[:1], *outlook(status)]
    return f"{printable(status.name)}: {' | '.join(parts)}"


def position_of(status: Status) -> str:
    """Where a run or a job stands, such as "epoch 12 of ~31 (cap 200)" or "fold 3 of 5"."""
    if status.job:
        return job_position(status.job.position)
    return _run_position(status.position)


def ending(status: Status, is_timed: bool = True) -> str:
    """How a run has ended, to follow its name."""
    assert status.ended
    outcome = status.ended.outcome
    error = status.ended.error
    where = _place_of_ending(status)
    if status.divergence:
        where += f"; {status.divergence.cause}"
    if not is_timed:
        return f"{outcome} {where}."
    time_taken = duration(status.elapsed_s)
    if error == PRUNED:
        return f"pruned after {time_taken}, {where}."
    if outcome != "finished":
        cause = f" ({error})" if error else ""
        return f"{outcome}{cause} after {time_taken}, {where}."
    return f"finished in {time_taken}, {where}."


def closing(status: Status, is_timed: bool = True) -> str:
    """How a run has ended, and how good its forecasts were."""
    line = f"{printable(status.name)}: {ending(status, is_timed)}"
    if is_timed and status.ended and status.ended.score:
        line += f" {accuracy(status.ended.score)}"
    return line


def accuracy(score: Score) -> str:
    """A sentence on how good a run's forecasts were."""
    return (
        f"Forecasts of the time left were {score.error:.0%} off on average,"
        f" and their range held {score.range_held:.0%} of the time."
    )


def limit_warning(status: Status) -> str:
    """A warning that a run will probably miss its time limit, with what to do about it."""
    assert status.limit
    assert status.forecast.remaining
    limit = status.limit
    needed = duration(status.forecast.remaining.estimate)
    uncounted = status.forecast.uncounted
    how_much = "at least" if uncounted else "about"
    line = f"{printable(status.name)} will probably miss the {limit.kind}: it needs {how_much} "
    line += f"{needed} more, and has {duration(limit.left_s)}."
    if limit.reach is not None:
        unit = status.job.position.unit if status.job else status.position.unit
        line += f" About {counted(math.floor(limit.reach), unit)} will fit."
    if limit.kind == "deadline":
        return line
    if limit.kind == "Slurm limit":
        request = f"--time={time_option(limit.needed_s)}"
    else:
        request = duration(limit.needed_s)
    if uncounted:
        return f"{line} Ask for more than {request}, which leaves out {printable(uncounted)}."
    whole = "job" if status.job else "run"
    return f"{line} For the whole {whole}, ask for {request}."


def comment(status: Status) -> str:
    """The line for squeue. It stands for minutes, so it holds no countdown."""
    if status.ended:
        return status.ended.outcome
    forecast = status.forecast
    progress_count = 2 if status.job else 1
    end_and_countdown, *remarks = outlook(status)
    end, _, _ = end_and_countdown.rpartition(", ")
    if forecast.remaining and forecast.uncounted:
        earliest = later(forecast.made_at, forecast.remaining.estimate)
        end = f"runs at least until {clock_time(earliest, forecast.made_at)}"
    return ", ".join([*progress(status)[:progress_count], end, *remarks])


def assumed(plan: Plan, cap_flag: str) -> str:
    """What is assumed of a run that is read from its output or log, with its source or its flag."""
    if plan.found_at:
        assumptions = _found_in_loop(plan, plan.found_at)
    else:
        count = plan.max_epochs or plan.max_steps
        cap = f"a cap of {counted(count, plan.epoch_name)}" if count else "no cap"
        assumptions = f"{_assumed_stop(plan)}, and {cap} ({cap_flag})"
    if plan.metric is None and plan.found_at:
        return f"This assumes {assumptions}."
    if plan.metric is None:
        return (
            f"No validation value has been printed yet (--metric), so this assumes {assumptions}."
        )
    better = "higher" if plan.mode == "max" else "lower"
    following = f"Following {printable(plan.metric)} (--metric), where {better} is better (--mode)"
    return f"{following}, with {assumptions}."


def shift(status: Status) -> str:
    """A line that says why there is a new estimate: the pace or the bandwidth has changed."""
    assert status.shift
    before = status.shift.before
    after = status.shift.after
    verb = "rose" if after > before else "fell"
    change = f"{verb} {abs(after / before - 1):.0%}"
    if status.shift.of == "pace":
        unit = status.position.unit
        cause = f"time per {unit} {change}, from {_rounded(before)} s to {_rounded(after)} s"
    else:
        cause = f"read bandwidth {change}, from {size(before)}/s to {size(after)}/s"
    return f"{printable(status.name)}: {cause}; new estimate: {outlook(status)[0]}"


def _run_facts(status: Status) -> list[str]:
    """A single run's position, and then what is known of its checks, nodes, speed and wait."""
    parts = [_run_position(status.position)]
    checks = status.checks
    if checks.best is not None:
        parts.append(f"best {checks.best:.4g}")
    if checks.patience and checks.wait is not None and checks.done:
        parts.append(f"patience {checks.wait}/{checks.patience}")
    nodes = status.nodes
    if nodes:
        slowest = f", slowest {printable(nodes.slowest)}" if nodes.slowest else ""
        parts.append(f"{nodes.count} nodes read {size(nodes.bandwidth)}/s{slowest}")
    parts += _card_facts(status)
    if status.forecast.speed:
        parts.append(_speed(status.forecast.speed, status.speed_unit))
    return parts + _wait_facts(status)


def _wait_facts(status: Status) -> list[str]:
    """A notable wait, and the most that mending its cause would save of the time left."""
    waits = status.waits
    if waits.bound_by == "storage":
        facts = [f"storage wait {waits.storage:.0%}"]
        remedy, share = "faster storage", waits.storage
    elif status.data_wait_share is not None and status.data_wait_share >= NOTABLE_DATA_WAIT:
        facts = [f"data wait {status.data_wait_share:.0%}"]
        remedy, share = "a faster loader", waits.loader or 0.0
    else:
        return []
    left = status.forecast.remaining
    if left and waits.bound_by != "compute" and share * left.estimate >= 1:
        facts.append(f"{remedy} saves up to {duration(share * left.estimate)}")
    return facts


def _card_facts(status: Status) -> list[str]:
    """What is amiss with the run's GPU, if anything is."""
    card = status.card
    if card is None:
        return []
    if card.rivals:
        return [f"GPU shared with {rivals(card.rivals)}"]
    if card.busy is not None and 1 - card.busy >= NOTABLE_GPU_IDLING:
        return [f"GPU idle {1 - card.busy:.0%}"]
    return []


def _run_position(position: Position) -> str:
    done = math.ceil(position.done)
    end = position.end
    cap = position.cap
    text = f"{position.unit} {done:,}"
    # A run that will surely reach its cap needs no forecast beside that.
    if end is None or end.quantile(0.1) == cap == end.estimate:
        return f"{text} of {cap:,}" if cap else text
    text += f" of ~{max(end.estimate, done):,.0f}"
    return f"{text} (cap {cap:,})" if cap else text


def _place_of_ending(status: Status) -> str:
    """Where a run has ended, such as "at epoch 3 of 50" or "with 5 of 5 folds done"."""
    if status.job:
        return f"with {job_position(replace(status.job.position, running=0))}"
    position = status.position
    where = f"at {position.unit} {math.ceil(position.done):,}"
    if position.cap:
        where += f" of {position.cap:,}"
    return f"by early stopping {where}" if status.has_stopped_early else where


def _found_in_loop(plan: Plan, place: str) -> str:
    """What a loop has shown, such as "cap 200 and patience 7, from train.py:88"."""
    source = f"from {printable(place)}"
    cap = "no cap"
    if plan.max_epochs:
        cap = f"cap {round(plan.max_epochs):,}"
    elif plan.max_steps:
        unit = plan.epoch_name if plan.read_from else "step"
        cap = f"cap {counted(plan.max_steps, unit)}"
    if plan.has_no_early_stop:
        return f"{cap}, {source}, a loop with no early stop"
    if plan.stop and not plan.is_rule_learnt:
        return f"{cap} and patience {plan.stop.patience}, {source}"
    return f"{cap}, {source}, and {_assumed_stop(plan)}"


def _assumed_stop(plan: Plan) -> str:
    rule = plan.stop
    if rule and plan.is_rule_learnt:
        return f"patience {rule.patience}, as learnt from where earlier runs ended (--patience)"
    if rule:
        return f"patience {rule.patience} (--patience), min_delta {rule.min_delta:g} (--min-delta)"
    if plan.rule_dropped == "outlasted":
        return "no early stop, since it went on past its patience (--patience)"
    return "no early stop (--patience)"


def _speed(speed: float, unit: str) -> str:
    """A speed the way round that gives a number over 1: "12 steps/s", or "4.5 s/step"."""
    if _rounded(speed) == "1":
        return f"1 {unit}/s"
    if speed > 1:
        return f"{_rounded(speed)} {unit}s/s"
    return f"{_rounded(1 / speed)} s/{unit}"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
