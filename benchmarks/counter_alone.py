"""Runs a scorer of stop forecasts with every value hidden, so that only the counter is known.

python benchmarks/counter_alone.py SCORER.py ARGUMENT...
"""

import runpy
import sys

from traineta.forecast.stopping.curve import Curve
from traineta.forecast.stopping.learned import LearnedForecaster


def with_values_hidden(forecast):
    def forecast_by_counter(self, query):
        curve = Curve(query.curve.rule)
        for wait in query.curve.waits:
            curve.add(None)
            curve.recount(int(wait))
        return forecast(self, type(query)(**vars(query) | {"curve": curve}))

    return forecast_by_counter


if __name__ == "__main__":
    LearnedForecaster.__call__ = with_values_hidden(LearnedForecaster.__call__)
    sys.argv = sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")
