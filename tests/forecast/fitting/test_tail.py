import numpy as np
import pytest

from traineta import Patience
from traineta.distribution import LEVELS
from traineta.forecast.fitting.cases import Case
from traineta.forecast.fitting.corpus import CorpusRun, MetricSeries
from traineta.forecast.fitting.late_stops import EXPONENTS, LATER_EXPONENTS, fit_tail_exponents
from traineta.forecast.fitting.scoring import FinishedCase


@pytest.mark.parametrize(("last", "exponent"), [(100, EXPONENTS[-1]), (1000, 0)])
def test_the_tail_is_lightened_only_where_forecasts_are_late(last, exponent):
    nothing, series = np.full(last, np.nan), MetricSeries("loss", "min", -np.arange(float(last)))
    case = Case(
        CorpusRun("a", 0, (series,), last, nothing, nothing, nothing), series, Patience(5), None
    )

    def around_1000(query):
        return query.answer(1000 * 10 ** (2 * LEVELS - 1), 1000)

    found = fit_tail_exponents([FinishedCase(case, last)], lambda _: around_1000)
    assert found == (exponent, LATER_EXPONENTS[-1])
