"""The same event on another clock."""

from dataclasses import replace

from traineta.forecast.state import events
from traineta.portable.plan import Plan


def shifted(event: events.Event, offset_s: float) -> events.Event:
    """The event on a clock that began so much earlier."""
    if isinstance(event, events.Replanned | events.FitBegan):
        event = replace(event, plan=shifted_plan(event.plan, offset_s))
    elif isinstance(event, events.PartsPlanned) and event.ends_at is not None:
        event = replace(event, ends_at=event.ends_at + offset_s)
    elif isinstance(event, events.JobPlanned) and event.max_time_s is not None:
        event = replace(event, max_time_s=event.max_time_s + offset_s)
    return replace(event, at=event.at + offset_s)


def shifted_plan(plan: Plan, offset_s: float) -> Plan:
    """The plan with its time limits on a clock that began so much earlier."""
    limits = {"time_limit_s": plan.time_limit_s, "max_time_s": plan.max_time_s}
    later = {name: limit + offset_s for name, limit in limits.items() if limit is not None}
    return replace(plan, **later)  # type: ignore[arg-type]
