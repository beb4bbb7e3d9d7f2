"""Where a run that is yet to start will end, in epochs or steps."""

import math

import numpy as np

from traineta.distribution import Distribution, certain, points
from traineta.forecast import model
from traineta.forecast.state.profile import Profile, StopRecord
from traineta.forecast.stopping.curve import Curve
from traineta.forecast.stopping.prior_runs import MOST_PRIOR_RUNS, PriorRun
from traineta.forecast.stopping.query import StopQuery
from traineta.portable.patience import Patience


def likely_end(profiles: list[Profile], cap: float) -> Distribution:
    """The epoch or step at which the job will end.

    Where whole runs ended is the estimate, and the forecaster of the stop gives the range.
    """
    stopping = profiles[0].stopping
    forecast = _forecast_stop(stopping, profiles, cap) if stopping else certain(cap)
    recorded = _recorded_ends(profiles, cap)
    if not recorded:
        return forecast
    # The recorded ends replace so many fifths of the forecast's outcomes.
    fifths = 2 if stopping else 4
    outcomes = points(forecast).copy()
    is_replaced = np.arange(len(outcomes)) % 5 < fifths
    outcomes[is_replaced] = np.resize(recorded, is_replaced.sum())
    return Distribution(outcomes, float(np.median(recorded)))


def _recorded_ends(profiles: list[Profile], cap: float) -> list[float]:
    """Where whole runs stopped early, or the cap alone if the closest run has gone that far."""
    closest = profiles[0]
    if closest.is_whole and closest.done >= cap:
        return [cap]
    stopped = [run for run in profiles if run.is_whole and run.cap and run.done < run.cap]
    return [min(run.done, cap) for run in stopped[:MOST_PRIOR_RUNS]]


def _forecast_stop(stopping: StopRecord, profiles: list[Profile], cap: float) -> Distribution:
    """The end by the forecaster of the stop, from a partial run's values and from whole runs."""
    spacing = stopping.work_per_check
    values = [] if profiles[0].is_whole else stopping.values
    curve = Curve(stopping.rule, ((value, None, None) for value in values))
    checks = math.ceil(cap / spacing)
    if curve.floor >= checks:
        return certain(cap)
    prior_runs = _prior_runs(profiles, stopping.rule)
    query = StopQuery(curve, curve.floor, checks, prior_runs=prior_runs[:MOST_PRIOR_RUNS])
    stop = model.shipped().stop(query)
    outcomes = np.minimum(points(stop) * spacing, cap)
    return Distribution(outcomes, min(stop.estimate * spacing, cap))


def _prior_runs(profiles: list[Profile], rule: Patience) -> list[PriorRun]:
    """The whole runs that had a stop rule, replayed under this one where their values are known."""
    prior_runs = []
    for profile in profiles:
        if not (profile.is_whole and profile.stopping):
            continue
        if profile.stopping.values:
            prior_runs.append(PriorRun.replay(profile.stopping.values, rule))
        else:
            has_stopped_early = profile.done < (profile.cap or math.inf)
            prior_runs.append(PriorRun(round(profile.done), has_stopped_early, []))
    return prior_runs
