"""The coverage of the confidence intervals, in simulations with a known true score."""

import numpy as np
import pytest
from scipy.stats import norm

from gsml_rs.evaluation import confidence


def simulate_interval(metric, rng, copy_count):
    """Returns an interval and the true score. Each group has `copy_count` identical rows."""
    groups = np.repeat(np.arange(200, dtype=np.uint32), copy_count)
    is_event, noise, weights = (values[groups] for values in (rng.random(200) < 0.2, *rng.normal(size=(2, 200))))
    arguments = (1 + np.abs(weights), groups if copy_count > 1 else None)
    if metric == "accuracy":
        return confidence.compute_accuracy_interval(is_event, *arguments), 0.2
    if metric == "roc_auc":
        return confidence.compute_roc_auc_interval(is_event, noise + is_event, *arguments), norm.cdf(0.5**0.5)
    rmse = np.sqrt(np.average(noise**2, weights=arguments[0]))
    return confidence.compute_rmse_interval(rmse, noise, *arguments), 1


@pytest.mark.parametrize("copy_count", [1, 5])
@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "rmse"])
def test_coverage_is_nominal(metric, copy_count):
    rng = np.random.default_rng(0)
    trials = [simulate_interval(metric, rng, copy_count) for _ in range(500)]
    assert np.mean([lower <= truth <= upper for (lower, upper), truth in trials]) == pytest.approx(0.95, abs=0.03)


def test_a_perfect_score_on_few_rows_has_a_wide_interval():
    is_positive = np.arange(40) < 4
    lower, upper = confidence.compute_roc_auc_interval(is_positive, is_positive * 1.0, np.ones(40), None)
    assert (lower < 0.6, upper) == (True, pytest.approx(1))
