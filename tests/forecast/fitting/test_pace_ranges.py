import numpy as np
import pytest

from traineta.forecast.fitting.pace_ranges import fit_quantile


def test_a_known_quantile_is_recovered_with_no_coefficient_below_zero():
    random, count = np.random.default_rng(0), 5000
    group = random.integers(2, size=count)
    features = np.column_stack([group, 1 - group, np.zeros(count)])
    targets = np.where(group, 2, -1) * random.uniform(size=count)
    scales = fit_quantile(features, targets, np.ones(count), 0.9)
    assert scales[:2] == pytest.approx([1.8, 0], abs=0.03)
