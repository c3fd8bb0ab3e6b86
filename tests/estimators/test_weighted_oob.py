"""Every row is out-of-bag for some trees, with any sample weights."""

import numpy as np
import pytest

import gsml_rs as g


def make_imbalanced_data(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 5))
    y = np.arange(2000) < 43
    X[y, 0] += 2.5
    order = rng.permutation(2000)
    return X[order], y[order]


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_is_scored_and_its_feature_ranks_first(seed):
    X, y = make_imbalanced_data(seed)
    forest = g.RandomForestClassifier(class_weight="balanced", oob_score=True, random_state=seed).fit(X, y)
    assert not np.isnan(forest.oob_decision_function_).any()
    assert forest.oob_score_ == np.mean(forest.oob_decision_function_.argmax(axis=1) == y)
    importances = forest.oob_permutation_importances(X, y).importances_mean
    assert (importances.argmax(), importances[0] > 0) == (0, True)


@pytest.mark.parametrize(
    "weights", [[1e12] + [1] * 199, np.geomspace(1e-9, 1e9, 200), [1, 2] * 100, [1] + [1e-3] * 199, [1, 1e6]], ids=len
)
@pytest.mark.parametrize("max_samples", [None, 0.5])
def test_each_row_is_out_of_bag_for_a_minimum_fraction_of_trees(weights, max_samples):
    rows = np.arange(len(weights))
    forest = g.RandomForestClassifier(200, max_samples=max_samples).fit(rows[:, None], rows % 2, weights)
    assert np.mean([~np.isin(rows, sample) for sample in forest.estimators_samples_], axis=0).min() >= 0.15
