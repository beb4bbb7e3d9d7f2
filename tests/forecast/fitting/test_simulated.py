import numpy as np
import pytest

from traineta.forecast.fitting import simulated
from traineta.forecast.fitting.hazards import SIMULATED


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", SIMULATED)
def test_a_made_up_run_is_finite_and_in_no_fold(make):
    random = np.random.default_rng(0)
    for run in (make(random) for _ in range(100)):
        assert np.isfinite([run.series[0].values, run.train_losses]).all()
        assert len(run) <= run.cap
        assert run.fold == -1


def test_some_networks_cut_their_rate_on_a_plateau():
    random = np.random.default_rng(0)
    runs = [simulated.network(random) for _ in range(100)]
    halved = [run for run in runs if (run.lrs[1:] == run.lrs[:-1] / 2).any()]
    of_a_loss = [run for run in halved if run.series[0].mode == "min"]
    assert of_a_loss
    for run in of_a_loss:
        losses, cut = run.series[0].values, np.flatnonzero(np.diff(run.lrs))[0]
        assert losses[cut - 2 : cut + 1].min() > losses[:cut].min()
