"""The sentence that says what a forecast rests on, or what is missing."""

from traineta.distribution import Distribution
from traineta.forecast.forecast import Forecast
from traineta.forecast.state.events import Ended
from traineta.forecast.state.phases import Phase
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import Schedule, WorkLeft
from traineta.forecast.status import JobStatus
from traineta.forecast.stop import is_unheeded
from traineta.portable.events import PRUNED

USUAL_START_UP_S = 60.0
ENDINGS = {
    "finished": "The run has finished.",
    "interrupted": "The run was interrupted.",
    "failed": "The run failed.",
    "abandoned": "The run was left before its end.",
}
FROM_EARLIER_RUNS = "The time is that of earlier runs, until this one settles."
TRAINING_IS_OVER = "The training is over, so the run is about to end."
KILLED = "The run was killed before its end."
TIME_IS_UP = "The run ends when its time is up."

_SOURCES = {
    "tracker": "its Tracker",
    "epochs": "the epochs that it prints",
    "steps": "the steps that it prints",
    "rounds": "the rounds that it prints",
    "passes": "the passes of its progress bar",
    "bar": "its progress bar",
    "bytes": "the bytes that it reads",
}
_UNHEEDED = "it went on past its patience (warmup= says when the rule begins to count)"
_NO_RULE = {
    None: "no early stop is assumed (--patience gives one)",
    "no values": "it prints no validation value to stop on (--metric names one)",
    "outlasted": "it went on past its patience (--patience, --metric)",
}


def ending(ended: Ended, is_job: bool) -> str:
    reason = "The run was pruned." if ended.error == PRUNED else ENDINGS[ended.outcome]
    return reason.replace("run", "job", 1) if is_job else reason


def with_tail(run: Forecast) -> str:
    return f"{run.reason} What followed the training last time is counted too."


def of_job(job: JobStatus, has_time: bool, of_run: str, is_in_code: bool) -> str:
    """How many parts are done, what times the others, and what is left out."""
    done, total, unit = job.position.done, job.position.total, job.position.unit
    counted = _count(done, unit) if total is None else f"{done:,} of {_count(total, unit)}"
    bases = {"those that have ended": job.pace_s, "the last job": job.has_record}
    basis = " and ".join(words for words, is_used in bases.items() if is_used)
    if not has_time:
        timing = "what comes next is not known" if job.pace_s else "none has been timed yet"
    elif done == total:
        timing = f"what follows is {'timed by the last job' if job.has_record else 'not known'}"
    elif job.is_open_ended:
        timing = "the time is that of the present one"
    else:
        timing = f"the others are timed by {basis or 'the one that runs'}"
    is_said_by_run = job.position.has_run and not (has_time or job.pace_s)
    counted += " is done" if done == 1 else " are done"
    sentences = [f"{counted}." if is_said_by_run else f"{counted}; {timing}."]
    if job.is_open_ended:
        flag = "parts=" if is_in_code else "--parts"
        sentences.append(f"How many follow is not known, so they are not counted ({flag}).")
    if job.uncounted:
        sentences.append(f"Never seen, and so not counted: {', '.join(job.uncounted)}.")
    elif has_time and not (job.has_record or job.is_open_ended or done == total):
        sentences.append(f"What follows the last {unit} is not counted.")
    if job.announced and total and total != job.announced and not job.has_record:
        more = "more" if total > job.announced else "fewer"
        sentences.append(f"That is {more} than the {job.announced:,} that were announced.")
    return " ".join([*sentences, of_run] if job.position.has_run else sentences)


def what_is_missing(state: RunState, work: WorkLeft | None, stop: Distribution | None) -> str:
    """Why there is no time left to give, and which keyword or flag would tell it."""
    plan = state.plan
    if plan.read_from and state.timeline.latest is None:
        hint = "; --data and --epochs let it be told from the reads"
        return f"No progress was printed yet{hint if state.at > USUAL_START_UP_S else ''}."
    if work is not None:
        return "Nothing has been timed yet."
    if state.curve and state.curve.has_fired:
        return f"The run has no known end, since {_UNHEEDED}."
    if plan.read_from:
        return "The end is not known: pass --epochs, --patience, or both."
    if plan.max_epochs is None and plan.max_steps is None and stop is None:
        return "The run has no known end: pass max_epochs or max_steps."
    if not state.progress.counts_batches:
        return "The steps between checks are not known: pass validate_every, or call step()."
    if state.progress.marks_epochs:
        return (
            "The loader has no length, so an epoch's is not known until the first one ends; "
            "max_steps would tell it sooner."
        )
    return (
        "An epoch's length is not known until the first report(); "
        "max_steps, or a loader wrapped in train(), would tell it sooner."
    )


def what_it_rests_on(state: RunState, schedule: Schedule, stop: Distribution | None) -> str:
    """Where the run's end comes from, and where its pace does."""
    end = _end(state, schedule, stop)
    if source := state.plan.read_from:
        return f"{end}, at the pace of {_SOURCES.get(source, source)}."
    timed = state.phases.durations.keys() | state.earlier_seconds_per_phase.keys()
    if state.validates and Phase.VALIDATION not in timed:
        return f"{end}; validation has not been timed yet."
    if not state.phases.durations:
        return f"{end}, at the pace of an earlier run."
    return f"{end}, at the pace measured so far."


def _end(state: RunState, schedule: Schedule, stop: Distribution | None) -> str:
    curve, plan = state.curve, state.plan
    if curve is None and plan.read_from:
        return f"The run goes to its cap, since {_NO_RULE[plan.rule_dropped]}"
    if curve is None:
        return "The run goes to its cap"
    if is_unheeded(state, schedule):
        return f"The run goes to its cap, since {_UNHEEDED}"
    if curve.has_fired:
        return "Patience has run out"
    if stop is None or schedule.spacing is None:
        return "The time is that to the cap until a check shows how often they come"
    unit = state.unit
    checks = _count(len(curve), unit.name if schedule.spacing == unit.batches else "check")
    end = f"The stop is forecast from {checks}, with {curve.wait} of {curve.rule.patience} "
    earlier = f", and from {_count(len(state.prior_runs), 'earlier run')}"
    learnt = "; that patience was learnt from where they ended" if plan.is_rule_learnt else ""
    return f"{end}patience used{earlier if state.prior_runs else ''}{learnt}"


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
