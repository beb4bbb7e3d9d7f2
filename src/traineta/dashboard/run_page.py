"""The report of a listed run."""

import math
from dataclasses import replace
from pathlib import Path

from traineta.errors import TrainetaError
from traineta.forecast.analysis import RunAnalysis
from traineta.forecast.engine import Engine
from traineta.forecast.fit_past import likely_mode
from traineta.forecast.methods import method_named
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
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
    """A run's report as HTML, from its journal, or from the database where that cannot be read.

    Its state and end are the entry's, so that they agree with the list of runs.
    """
    report = _from_the_journal(entry)
    if report is None:
        report = _from_the_index(entry)
    return render_report(report, "dashboard/run.html")


def _from_the_journal(entry: Entry) -> ReportData | None:
    """A whole report, or None if the journal is not here or cannot be read."""
    path = Path(entry.snapshot.journal)
    if not path.is_file() or path.stem != entry.snapshot.run_id:
        return None
    record = EventList()
    try:
        run = WatchedRun(Log(path, JournalSource, 0.0), Overrides(), (record,))
        run.poll(to_the_end=True)
        return replace(report_data(run, record.events, entry.now), entry=entry)
    except (OSError, TrainetaError):
        return None


def _from_the_index(entry: Entry) -> ReportData:
    """A report with no times, from the curve that the database holds."""
    snapshot = entry.snapshot
    with database.connect() as connection:
        run = index.summary(connection, snapshot.run_id)
    has_a_value_per_unit = len(run.values) == math.floor(snapshot.done)
    unit = snapshot.unit if has_a_value_per_unit else "validation"
    plan = Plan(run.max_checks, stop=run.rule, epoch_name=unit)
    method = method_named("auto")

    record: list[events.Event] = [
        events.CheckedMany(0, [value], is_timed=False) for value in run.values
    ]
    if run.outcome:
        record.append(events.Ended(0, run.outcome))
    state = RunState(events.Started(run.run_id, run.name, run.started, method.name, plan))
    for event in record:
        state.apply(event)

    rule = run.rule
    if rule is None:
        rule = Patience(1, mode=run.mode or likely_mode(run.values))
    return ReportData(
        past=RunAnalysis(state.started, record, method),
        now=Engine(method).status(state, 0),
        entry=entry,
        source="the history's database",
        metric=None,
        rule=rule,
        has_rule=run.rule is not None,
        is_timed=False,
        notes=[_DAMAGED if snapshot.is_damaged else _ELSEWHERE],
        is_direction_assumed=run.mode is None,
    )
