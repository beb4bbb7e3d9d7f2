"""The keywords that `Tracker` and every callback share."""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import TypedDict

from traineta import arguments
from traineta.cluster import slurm
from traineta.forecast.forecast import Forecast
from traineta.forecast.methods import Method, method_named
from traineta.forecast.state import events
from traineta.portable.meter import Clock
from traineta.portable.plan import Plan
from traineta.session import environment
from traineta.session.callers import may_be_called_again
from traineta.views.notify.receivers import Notify, Receivers, receivers_in


class Keywords(TypedDict, total=False):
    """The keywords as the user gives them."""

    time_limit: float | timedelta | None
    method: str | os.PathLike[str]
    lr_plan: Iterable[float] | None
    name: str | None
    record: bool
    display: bool
    on_forecast: Callable[[Forecast], object] | None
    clock: Clock | None
    max_time: float | timedelta | None
    notify: Notify


@dataclass(frozen=True)
class Options:
    """The checked keywords, and what the commands add to them."""

    time_limit_s: float | None
    method: Method
    lr_plan: tuple[float, ...] | None
    name: str | None
    record: bool
    display: bool
    on_forecast: Callable[[Forecast], object] | None
    clock: Clock | None
    max_time_s: float | None = None
    notify: Receivers | None = None  # None leaves it to TRAINETA_NOTIFY
    deadline: float | None = None  # POSIX seconds
    speaks_for_job: bool = True  # to Slurm, to Kubeflow, to a shared history and in messages
    json_file: Path | None = None  # of `traineta run`
    prints_json: bool = False  # as `traineta watch --json` does
    tightens: bool = False  # its Slurm job's limit may be lowered


def checked_options(
    *,
    time_limit: float | timedelta | None = None,
    method: str | os.PathLike[str] = "auto",
    lr_plan: Iterable[float] | None = None,
    name: str | None = None,
    record: bool = True,
    display: bool = True,
    on_forecast: Callable[[Forecast], object] | None = None,
    clock: Clock | None = None,
    max_time: float | timedelta | None = None,
    notify: Notify = None,
) -> Options:
    """The options that the keywords give. A wrong keyword raises."""
    arguments.optional("name", name, isinstance(name, str) and bool(name), "a non-empty string")
    arguments.optional("on_forecast", on_forecast, callable(on_forecast), "a function")
    arguments.optional("clock", clock, callable(clock), "a function that gives seconds")
    arguments.switch("record", record)
    arguments.switch("display", display)
    return Options(
        time_limit_s=seconds_or_none("time_limit", time_limit),
        method=method_named(method),
        lr_plan=_rates(lr_plan),
        name=name,
        record=record,
        display=display,
        on_forecast=on_forecast,
        clock=clock,
        max_time_s=seconds_or_none("max_time", max_time),
        notify=receivers_in(notify, "notify"),
        # Only now does the stack show where the run is started from.
        tightens=slurm.is_switched_on(environment.TIGHTEN) and not may_be_called_again(),
    )


def seconds_or_none(keyword: str, duration: float | timedelta | None) -> float | None:
    """The seconds in an optional keyword that is a duration. A wrong one raises."""
    if duration is None:
        return None
    return arguments.duration(keyword, duration)


def plain_keywords(options: Options) -> Keywords:
    """The keywords that give these options again, which is the form in which they are pickled."""
    return {
        "time_limit": options.time_limit_s,
        "method": options.method.name,
        "lr_plan": options.lr_plan,
        "name": options.name,
        "record": options.record,
        "display": options.display,
        "on_forecast": options.on_forecast,
        "clock": options.clock,
        "max_time": options.max_time_s,
        "notify": options.notify,
    }


def started_now(plan: Plan, options: Options) -> events.Started:
    """The header of a run that starts in this process."""
    now = time.time()
    moment = datetime.fromtimestamp(now, timezone.utc)
    return events.Started(
        run_id=f"{moment:%Y%m%d-%H%M%S}-{os.urandom(4).hex()}",
        name=options.name or environment.workload_name(),
        time=now,
        method=options.method.name,
        plan=with_options(plan, options),
        place=environment.place(),
        deadline=options.deadline,
    )


def with_options(plan: Plan, options: Options) -> Plan:
    """The plan, with what only the keywords tell of it."""
    max_times_s = (plan.max_time_s, options.max_time_s)
    return replace(
        plan,
        lr_plan=options.lr_plan or plan.lr_plan,
        time_limit_s=options.time_limit_s or plan.time_limit_s,
        max_time_s=min((seconds for seconds in max_times_s if seconds is not None), default=None),
    )


def _rates(lr_plan: Iterable[float] | None) -> tuple[float, ...] | None:
    if lr_plan is None:
        return None
    is_a_list = isinstance(lr_plan, Iterable) and not isinstance(lr_plan, str)
    arguments.optional("lr_plan", lr_plan, is_a_list, "a list with the learning rate at each check")
    rates = tuple(arguments.amount("each rate of lr_plan", rate) for rate in lr_plan)
    return rates or None
