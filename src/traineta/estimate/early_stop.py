"""Where a run that is yet to start will end, in epochs or steps."""

import math

import numpy as np

from traineta.distribution import Distribution, certain, points
from traineta.forecast import model
from traineta.forecast.state.profile import Profile, StopRecord
from traineta.forecast.stopping.curve import Curve
from traineta.forecast.stopping.prior_runs import MOST_PRIOR_RUNS, PriorRun
from traineta.forecast.stopping.query import StopQuery


def likely_end(profiles: list[Profile], cap: float) -> Distribution:
    """The epoch or step at which the job will end.

    Where whole runs ended is the estimate, and the forecaster of the stop gives the range.
    """
    closest, stopping = profiles[0], profiles[0].stopping
    stopped = [it for it in profiles if it.is_whole and it.cap and it.done < it.cap]
    recorded = [min(it.done, cap) for it in stopped[:MOST_PRIOR_RUNS]]
    if closest.is_whole and closest.done >= cap:
        recorded = [cap]
    forecast = _forecast_stop(stopping, profiles, cap) if stopping else certain(cap)
    if not recorded:
        return forecast
    outcomes = points(forecast).copy()
    known = np.arange(len(outcomes)) % 5 < (2 if stopping else 4)
    outcomes[known] = np.resize(recorded, known.sum())
    return Distribution(outcomes, float(np.median(recorded)))


def _forecast_stop(stopping: StopRecord, profiles: list[Profile], cap: float) -> Distribution:
    """The end by the forecaster of the stop, from a partial run's values and from whole runs."""
    rule, spacing = stopping.rule, stopping.work_per_check
    seen = [] if profiles[0].is_whole else stopping.values
    curve, checks = Curve(rule, ((value, None, None) for value in seen)), math.ceil(cap / spacing)
    if curve.floor >= checks:
        return certain(cap)
    prior_runs = [
        PriorRun.replay(it.stopping.values, rule)
        if it.stopping.values
        else PriorRun(round(it.done), it.done < (it.cap or math.inf), [])
        for it in profiles
        if it.is_whole and it.stopping
    ]
    query = StopQuery(curve, curve.floor, checks, prior_runs=prior_runs[:MOST_PRIOR_RUNS])
    stop = model.shipped().stop(query)
    return Distribution(np.minimum(points(stop) * spacing, cap), min(stop.estimate * spacing, cap))
