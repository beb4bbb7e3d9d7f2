"""The sentence that says what a forecast rests on, or what is missing."""

from traineta.distribution import Distribution
from traineta.forecast.forecast import Forecast
from traineta.forecast.state.events import Ended
from traineta.forecast.state.phases import Phase
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import Schedule, WorkLeft
from traineta.forecast.status import JobStatus, PartsPosition
from traineta.forecast.stop import is_unheeded
from traineta.portable.events import PRUNED

USUAL_START_UP_S = 60.0
ENDINGS = {
    "finished": "The run has finished.",
    "interrupted": "The run was interrupted.",
    "failed": "The run failed.",
    "abandoned": "The run was left before its end.",
    "died": "The run was killed before its end.",
}
FROM_EARLIER_RUNS = "The time is that of earlier runs, until this one settles."
TRAINING_IS_OVER = "The training is over, so the run is about to end."
KILLED = ENDINGS["died"]
STALLED = "The run has stalled: it has made no progress for long."
MONITOR_LOST = "Its monitor was lost, so only its end will be known."
OWN_ETA = "The time is the ETA that the run shows, since its end or its pace is not known."
TIME_IS_UP = "The run ends when its time is up."

_SOURCES = {
    "tracker": "its Tracker",
    "frames": "its loop",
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
    """How the run or the job has ended."""
    reason = "The run was pruned." if ended.error == PRUNED else ENDINGS[ended.outcome]
    return reason.replace("run", "job", 1) if is_job else reason


def log_ends(position: str) -> str:
    """The reason of a watched log in the state `ended`, at a position such as "epoch 75"."""
    return f"The log ends at {position}, and does not say why."


def with_tail(run: Forecast) -> str:
    """The reason of a lone fit whose time left includes what comes after it."""
    return f"{run.reason} What followed the training last time is counted too."


def of_job(job: JobStatus, has_time: bool, of_run: str, is_in_code: bool) -> str:
    """How many parts are done, what times the others, and what is left out."""
    position = job.position
    # Where nothing has been timed, the reason of the run says so.
    is_left_to_run = position.has_run and not (has_time or job.pace_s)
    if is_left_to_run:
        sentences = [f"{_parts_done(position)}."]
    else:
        sentences = [f"{_parts_done(position)}; {_timing_of_parts(job, has_time)}."]
    if job.is_open_ended:
        flag = "parts=" if is_in_code else "--parts"
        sentences.append(f"How many follow is not known, so they are not counted ({flag}).")
    total = position.total
    if job.untimed:
        sentences.append(f"Never seen, and so not counted: {', '.join(job.untimed)}.")
    elif has_time and not (job.has_record or job.is_open_ended or position.done == total):
        sentences.append(f"What follows the last {position.unit} is not counted.")
    is_explained = job.has_record or job.untimed
    if job.announced and total and total != job.announced and not is_explained:
        comparison = "more" if total > job.announced else "fewer"
        sentences.append(f"That is {comparison} than the {job.announced:,} that were announced.")
    if position.has_run:
        sentences.append(of_run)
    return " ".join(sentences)


def _parts_done(position: PartsPosition) -> str:
    """A clause such as "2 of 5 folds are done"."""
    verb = "is" if position.done == 1 else "are"
    if position.total is None:
        return f"{_count(position.done, position.unit)} {verb} done"
    return f"{position.done:,} of {_count(position.total, position.unit)} {verb} done"


def _timing_of_parts(job: JobStatus, has_time: bool) -> str:
    """A clause that says what the rest of the job is timed by."""
    if not has_time:
        return "what comes next is not known" if job.pace_s else "none has been timed yet"
    if job.position.done == job.position.total:
        if job.has_record:
            return "what follows is timed by the last job"
        return "what follows is not known"
    is_only_present_timed = job.is_open_ended or (job.untimed and not job.has_record)
    if is_only_present_timed and not job.announced:
        return "the time is that of the present one"
    bases = []
    if job.pace_s:
        bases.append("those that have ended")
    if job.has_record:
        bases.append("the last job")
    if not bases:
        bases.append("the one that runs")
    return f"the others are timed by {' and '.join(bases)}"


def what_is_missing(state: RunState, work: WorkLeft | None, stop: Distribution | None) -> str:
    """Why there is no time left to give, and which keyword or flag would tell it."""
    plan = state.plan
    if plan.read_from and state.timeline.latest is None:
        if state.at > USUAL_START_UP_S:
            return "No progress was printed yet; --data and --epochs let it be told from the reads."
        return "No progress was printed yet."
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
    """Where the run's end comes from, where its pace does, and what may end it sooner."""
    reason = _end_and_pace(state, schedule, stop)
    setting = state.plan.unforeseen_stop
    if setting:
        return f"{reason} Its {setting} may end it sooner, which is not foreseen."
    return reason


def _end_and_pace(state: RunState, schedule: Schedule, stop: Distribution | None) -> str:
    end = _end(state, schedule, stop)
    source = state.plan.read_from
    if source:
        return f"{end}, at the pace of {_SOURCES.get(source, source)}."
    timed = state.phases.durations.keys() | state.earlier_seconds_per_phase.keys()
    if state.validates and Phase.VALIDATION not in timed:
        return f"{end}; validation has not been timed yet."
    if not state.phases.durations:
        return f"{end}, at the pace of an earlier run."
    return f"{end}, at the pace measured so far."


def _end(state: RunState, schedule: Schedule, stop: Distribution | None) -> str:
    """A clause that says where the run's end comes from."""
    curve = state.curve
    plan = state.plan
    if plan.has_no_early_stop:
        return f"The run goes to its cap, since the loop at {plan.found_at} has no early stop"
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
    noun = unit.name if schedule.spacing == unit.batches else "check"
    clause = f"The stop is forecast from {_count(len(curve), noun)}"
    clause += f", with {curve.wait} of {curve.rule.patience} patience used"
    prior_runs = state.prior_runs
    if prior_runs:
        clause += f", and from {_count(len(prior_runs), 'earlier run')}"
    if plan.is_rule_learnt:
        clause += "; that patience was learnt from where they ended"
    return clause


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
