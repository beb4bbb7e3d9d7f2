"""An earlier run that a less patient rule has cut short, as today's rule would have ended it."""

from dataclasses import replace

from traineta.forecast.stopping.curve import Curve, Values
from traineta.forecast.stopping.prior_runs import PriorRun
from traineta.forecast.stopping.query import StopForecaster, StopQuery
from traineta.forecast.stopping.rules import Stopper
from traineta.portable.patience import Patience


def completed_run(
    values: Values,
    original_rule: Patience | None,
    rule: Patience,
    cap: int | None,
    forecaster: StopForecaster,
) -> PriorRun:
    """Replays a run under `rule`, and forecasts its stop if its `original_rule` ended it first.

    Left as it is, it would pass for a long run, when it had all but stopped gaining.
    """
    run = PriorRun.replay(values, rule)
    if run.fired or original_rule is None or not Stopper(original_rule, values).has_fired:
        return run
    curve = Curve(rule)
    curve.extend(values)
    stop = forecaster(StopQuery(curve, curve.floor, None))
    if stop is None:
        return run
    checks = round(stop.estimate)
    return replace(run, checks=min(checks, cap or checks), fired=cap is None or checks < cap)
