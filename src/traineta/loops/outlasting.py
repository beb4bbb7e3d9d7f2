"""What follows when a run goes on past its patience, whatever it is read from."""

from collections.abc import Iterator
from dataclasses import replace

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState


def outlasting(state: RunState, at: float) -> Iterator[events.Recounted | events.Replanned]:
    """Such a run had a gain that rounding hid, or has another rule.

    One more check than the patience is allowed for, since some scripts count that way.
    """
    curve = state.curve
    if curve is None or curve.wait <= curve.rule.patience or state.plan.is_rule_learnt:
        return
    latest = curve.losses[::-1][: curve.wait].tolist()
    if curve.bests[-1] in latest:
        yield events.Recounted(at, latest.index(curve.bests[-1]))
    if curve.wait > curve.rule.patience + 1:
        yield events.Replanned(at, replace(state.plan, stop=None, rule_dropped="outlasted"))
