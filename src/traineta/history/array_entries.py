"""The tasks of a Slurm array, as one line of a listing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from traineta.forecast.engine import Engine
from traineta.forecast.methods import recorded_method
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history.entry import Entry
from traineta.history.liveness import Liveness
from traineta.history.part_rows import PartRow, PartRows
from traineta.history.snapshot import take_snapshot
from traineta.portable.plan import Plan

BETWEEN_TASKS_S = 120.0  # with none running, after which those that are left have been cancelled


def array_of(entry: Entry) -> tuple[str, str] | None:
    """The id of the array that a run is a task of, with its user. None for any other run."""
    place = entry.snapshot.liveness.place
    array_id, is_task, _ = (place.slurm_job or "").partition("_")
    if is_task and (place.array_tasks or 0) > 1:
        return array_id, place.user
    return None


def job_key(entry: Entry) -> str:
    """A key that stays the same for a line of a listing.

    An array's id would not do, since it is that of one task or another.
    """
    if not entry.tasks:
        return entry.snapshot.run_id
    place = entry.snapshot.liveness.place
    return f"{place.user}-{place.slurm_job}"


def array_entry(runs: Sequence[Entry]) -> Entry:
    """The line of an array, from all its runs, the latest first. A task may have several."""
    runs_by_task: dict[str | None, list[Entry]] = defaultdict(list)
    for run in runs:
        runs_by_task[run.snapshot.liveness.place.slurm_job].append(run)
    tasks = [task_runs[0] for task_runs in runs_by_task.values()]
    rows = [_task_row(task_runs) for task_runs in runs_by_task.values()]
    now = runs[0].now

    leader = min(tasks, key=_urgency)
    table = PartRows("task", rows, leader.snapshot.liveness.place.array_tasks)
    life = _array_life(tasks, table, now)
    state = _array_state(leader, table, life, now)
    heard = now if life == "running" else table.heard
    status = Engine(recorded_method("auto")).status(state, heard - table.began)
    liveness = _array_liveness(leader, table.began, heard)
    if life == "stalled":
        progressed = max(task.snapshot.liveness.silent_since for task in tasks)
        liveness = replace(liveness, progressed=progressed)
    snapshot = take_snapshot(leader.snapshot.journal, state, status, liveness)
    snapshot = replace(snapshot, hosts=_hosts(tasks, are_live=leader.is_live))
    if any(task.is_live and task.snapshot.uncounted for task in tasks):
        snapshot = replace(snapshot, fraction=None, is_partial=True)
    remaining = status.forecast.remaining if life == "running" else None
    return Entry(snapshot, life, remaining, now, tuple(tasks))


def _urgency(task: Entry) -> tuple[bool, bool, float | None]:
    """A key by which the live task that is least likely to fit its limit comes first."""
    return not task.is_live, task.fit_chance is None, task.fit_chance


def _task_row(runs: list[Entry]) -> PartRow:
    """One task as a part of the array, from its runs, the latest first."""
    latest = runs[0]
    began = runs[-1].snapshot.liveness.began
    ended = None if latest.is_live else latest.snapshot.liveness.heard
    state: events.PartState = "finished" if latest.state == "finished" else "failed"
    return PartRow(began, ended, state, left=latest.remaining)


def _array_life(tasks: list[Entry], table: PartRows, now: float) -> str:
    """The state that a listing shows for the array."""
    states = {task.state for task in tasks}
    if "running" in states:
        return "running"
    if table.running:
        return "stalled"
    if table.done < (table.total or 0):
        return "running" if now < table.heard + BETWEEN_TASKS_S else "died"
    return "finished" if states == {"finished"} else "failed"


def _array_state(leader: Entry, table: PartRows, life: str, now: float) -> RunState:
    """The array as a job whose parts are its tasks."""
    snapshot = leader.snapshot
    state = RunState(events.Started(snapshot.run_id, snapshot.name, table.began, "auto", Plan()))
    for event in table.events(now):
        state.apply(event)
    if life in ("finished", "failed"):
        # The job is over once all its tasks have ended, one way or another.
        state.apply(events.Ended(state.at, "finished"))
    return state


def _array_liveness(leader: Entry, began: float, heard: float) -> Liveness:
    """The leading task's liveness, with the array's id and times. An array has no time limit."""
    liveness = leader.snapshot.liveness
    array_id = (liveness.place.slurm_job or "").partition("_")[0]
    place = replace(liveness.place, slurm_job=array_id)
    return replace(liveness, began=began, heard=heard, place=place, killed=None, progressed=None)


def _hosts(tasks: list[Entry], are_live: bool) -> list[str]:
    """The hosts of the live tasks, or else of the ended ones, each once."""
    chosen = [task for task in tasks if task.is_live == are_live]
    return list(dict.fromkeys(host for task in chosen for host in task.snapshot.hosts))
