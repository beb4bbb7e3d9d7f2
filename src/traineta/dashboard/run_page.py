"""The report of a listed run."""

import contextlib
import math
from dataclasses import replace
from pathlib import Path

from traineta.errors import TrainetaError
from traineta.forecast.analysis import RunAnalysis
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.stopping.unstated import improving_mode
from traineta.history import database, index
from traineta.history.entry import Entry
from traineta.logs.find import Log
from traineta.logs.reporting import report_data
from traineta.logs.sources.recorded_run import JournalSource
from traineta.logs.watching import WatchedRun
from traineta.loops.overrides import Overrides
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan
from traineta.session.sinks.event_list import EventList
from traineta.views.report.data import ReportData
from traineta.views.report.page import render_report

_ELSEWHERE = (
    "Its journal is on another machine, so this page has its values and no chart of its times."
)
_DAMAGED = "Its journal is damaged, so this page has neither its values nor its times."


def run_page(entry: Entry) -> str:
    """From the run's journal, or from the database where that cannot be read.

    Its state and end are the entry's, so that they agree with the list of runs.
    """
    path, record, report = Path(entry.snapshot.journal), EventList(), None
    if path.is_file() and path.stem == entry.snapshot.run_id:
        with contextlib.suppress(OSError, TrainetaError):
            run = WatchedRun(Log(path, JournalSource, 0.0), Overrides(), (record,))
            run.poll(to_the_end=True)
            report = replace(report_data(run, record.events, entry.now), entry=entry)
    return render_report(report or _from_the_index(entry), "dashboard/run.html")


def _from_the_index(entry: Entry) -> ReportData:
    """Its journal is on another machine, but its curve is in the database."""
    snapshot = entry.snapshot
    with database.connect() as connection:
        run = index.summary(connection, snapshot.run_id)
    unit = snapshot.unit if len(run.values) == math.floor(snapshot.done) else "validation"
    plan, method = Plan(run.max_checks, stop=run.rule, epoch_name=unit), method_named("auto")
    state = RunState(events.Started(run.run_id, run.name, run.started, method.name, plan))
    record: list[events.Event] = [events.CheckedMany(0, [it], is_timed=False) for it in run.values]
    record += [events.Ended(0, run.outcome)] if run.outcome else []
    for event in record:
        state.apply(event)
    return ReportData(
        past=RunAnalysis(state.started, record, method),
        now=Engine(method).status(state, 0),
        entry=entry,
        source="the history's database",
        metric=None,
        rule=run.rule or Patience(1, mode=run.mode or improving_mode(run.values)),
        has_rule=run.rule is not None,
        is_timed=False,
        notes=[_DAMAGED if snapshot.is_damaged else _ELSEWHERE],
        is_direction_assumed=run.mode is None,
    )
