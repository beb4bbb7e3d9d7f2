"""The tasks of a Slurm array, as one line of a listing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from traineta.forecast.engine import Engine
from traineta.forecast.methods import recorded_method
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history.entry import Entry
from traineta.history.part_rows import PartRow, PartRows
from traineta.history.snapshot import take_snapshot
from traineta.portable.plan import Plan

BETWEEN_TASKS_S = 120.0  # with none running, after which those that are left have been cancelled


def array_of(entry: Entry) -> tuple[str, str] | None:
    """The id of the array that a run is a task of, with its user."""
    place = entry.snapshot.liveness.place
    array, is_task, _ = (place.slurm_job or "").partition("_")
    return (array, place.user) if is_task and (place.array_tasks or 0) > 1 else None


def job_key(entry: Entry) -> str:
    """What stays the same for a line of a listing. An array has the id of one task or another."""
    place = entry.snapshot.liveness.place
    return f"{place.user}-{place.slurm_job}" if entry.tasks else entry.snapshot.run_id


def array_entry(runs: Sequence[Entry]) -> Entry:
    """`runs` are all those of one array, the latest first. A task may have several."""
    by_task: dict[str | None, list[Entry]] = defaultdict(list)
    for run in runs:
        by_task[run.snapshot.liveness.place.slurm_job].append(run)
    tasks, now = [it[0] for it in by_task.values()], runs[0].now
    speaker = min(tasks, key=lambda it: (not it.is_live, it.fit_chance is None, it.fit_chance))
    place = speaker.snapshot.liveness.place
    table = PartRows("task", [_row(it) for it in by_task.values()], place.array_tasks)
    state = RunState(
        events.Started(speaker.snapshot.run_id, speaker.snapshot.name, table.began, "auto", Plan())
    )
    for event in table.events(now):
        state.apply(event)
    life = _life(tasks, table, now)
    if life in ("finished", "failed"):
        state.apply(
            events.Ended(state.at, "finished")
        )  # all its tasks have ended, one way or other
    heard = now if life == "running" else table.heard
    status = Engine(recorded_method("auto")).status(state, heard - table.began)
    place = replace(place, slurm_job=(place.slurm_job or "").partition("_")[0])
    liveness = replace(
        speaker.snapshot.liveness, began=table.began, heard=heard, place=place, killed=None
    )
    hosts = (host for it in tasks if it.is_live == speaker.is_live for host in it.snapshot.hosts)
    snapshot = take_snapshot(speaker.snapshot.journal, state, status, liveness)
    snapshot = replace(snapshot, hosts=list(dict.fromkeys(hosts)))
    return Entry(
        snapshot, life, status.forecast.remaining if life == "running" else None, now, tuple(tasks)
    )


def _row(runs: list[Entry]) -> PartRow:
    latest, began = runs[0], runs[-1].snapshot.liveness.began
    ended = None if latest.is_live else latest.snapshot.liveness.heard
    state: events.PartState = "finished" if latest.state == "finished" else "failed"
    return PartRow(began, ended, state, left=latest.remaining)


def _life(tasks: list[Entry], table: PartRows, now: float) -> str:
    states, has_more = {it.state for it in tasks}, table.done < (table.total or 0)
    if "running" in states or (
        has_more and not table.running and now < table.heard + BETWEEN_TASKS_S
    ):
        return "running"
    if table.running or has_more:
        return "stalled" if table.running else "died"
    return "finished" if states == {"finished"} else "failed"
