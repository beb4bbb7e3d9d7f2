"""The report of a listed run."""

import contextlib
import time
from pathlib import Path

from traineta.core import events
from traineta.core.state import RunState
from traineta.errors import TrainetaError
from traineta.forecast.analysis import RunAnalysis
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.history import database, index
from traineta.history.snapshot import RunSnapshot
from traineta.logs.find import Log
from traineta.logs.reporting import report_data
from traineta.logs.watching import WatchedRun
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan
from traineta.readers.inference import Overrides
from traineta.sinks.event_list import EventList
from traineta.sources.journal import JournalSource
from traineta.views.report.page import ReportData, render_report

_ELSEWHERE = "Its journal is on another machine, so this page has its checks and no times."
_DAMAGED = "Its journal is damaged, so this page has neither its checks nor its times."


def run_page(snapshot: RunSnapshot) -> str:
    """From the run's journal, or from the database where that cannot be read."""
    path, record, report = Path(snapshot.journal), EventList(), None
    if path.is_file() and path.stem == snapshot.run_id:
        with contextlib.suppress(OSError, TrainetaError):
            run = WatchedRun(Log(path, JournalSource, 0.0), Overrides(), (record,))
            run.poll(to_the_end=True)
            report = report_data(run, record.events, time.time())
    return render_report(report or _from_the_index(snapshot), home="../")


def _from_the_index(snapshot: RunSnapshot) -> ReportData:
    """Its journal is on another machine, but its curve is in the database."""
    with database.connect() as connection:
        run = index.summary(connection, snapshot.run_id)
    plan, method = Plan(run.max_checks, stop=run.rule, epoch_name="check"), method_named("auto")
    state = RunState(events.Started(run.run_id, run.name, run.started, method.name, plan))
    record: list[events.Event] = [events.CheckedMany(0, [it], is_timed=False) for it in run.values]
    record += [events.Ended(0, run.outcome)] if run.outcome else []
    for event in record:
        state.apply(event)
    return ReportData(
        past=RunAnalysis(state.started, record, method),
        now=Engine(method).status(state, 0),
        metric=None,
        rule=run.rule or Patience(1, mode=run.mode or "min"),
        has_rule=run.rule is not None,
        is_timed=False,
        notes=[_DAMAGED if snapshot.is_damaged else _ELSEWHERE],
    )
