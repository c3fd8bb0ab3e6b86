"""Regression inputs that commonly break tree libraries, with results computed by hand."""

import numpy as np
import pytest

import gsml_rs as g

CRITERIA = ["squared_error", "poisson", "absolute_error"]
REGRESSORS = [g.DecisionTreeRegressor, g.ExtraTreeRegressor, g.RandomForestRegressor, g.ExtraTreesRegressor]


def make_sequence_feature(row_count):
    return np.arange(1.0, row_count + 1)[:, None]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("low", "high"),
    [(1e9, 1e9 + 1), (1e-9, 2e-9), (1e200, 2e200), (1e-200, 2e-200), (1e308, 1.7e308), (5e-324, 1e-323)],
)
def test_target_offset_and_scale_do_not_affect_the_split(criterion, low, high):
    X, y = make_sequence_feature(6), [low] * 3 + [high] * 3
    tree = g.DecisionTreeRegressor(criterion=criterion).fit(X, y)
    assert tree.get_nodes()[0].threshold == 3.5
    assert tree.predict(X).tolist() == y
    assert tree.feature_importances_.tolist() == [1]


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("low", "high"), [(0, 1e-9), (0, 1e-200), (0, 1e200), (-1.7e308, 1.7e308)])
def test_forests_of_extreme_targets_have_finite_results(criterion, low, high):
    X, y = make_sequence_feature(6), [low] * 3 + [high] * 3
    forest = g.RandomForestRegressor(5, criterion=criterion, bootstrap=False).fit(X, y)
    assert [tree.get_nodes()[0].threshold for tree in forest.estimators_] == [3.5] * 5
    assert forest.predict(X) == pytest.approx(y, rel=1e-15, abs=0)
    assert forest.feature_importances_.tolist() == [1]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_constant_target_gives_one_leaf_with_exactly_that_value(criterion):
    X = make_sequence_feature(6)
    tree = g.DecisionTreeRegressor(criterion=criterion).fit(X, [0.1] * 6)
    assert tree.get_n_leaves() == 1
    assert tree.predict(X).tolist() == [0.1] * 6


def test_poisson_excludes_a_child_whose_sum_is_zero():
    X = make_sequence_feature(6)
    tree = g.DecisionTreeRegressor(criterion="poisson", max_depth=1).fit(X, [0, 0, 2, 2, 8, 8])
    assert tree.get_nodes()[0].threshold == 4.5
    assert tree.predict(X).tolist() == [1, 1, 1, 1, 8, 8]


def test_missing_values_go_to_the_child_with_the_lower_cost():
    X = np.array([[1], [2], [3], [np.nan]])
    tree = g.DecisionTreeRegressor(max_depth=1).fit(X, [1, 1, 5, 2])
    assert tree.get_nodes()[0].missing_left
    assert tree.predict(X) == pytest.approx([4 / 3, 4 / 3, 5, 4 / 3], rel=1e-15)


def test_absolute_error_uses_weighted_medians():
    X, y, weights = make_sequence_feature(4), np.array([0, 10, 3, 4]), [3, 1, 1, 2]
    tree = g.DecisionTreeRegressor(criterion="absolute_error", max_depth=1).fit(X, y, weights)
    assert tree.get_nodes()[0].threshold == 1.5
    assert tree.predict(X).tolist() == [0, 4, 4, 4]
    assert np.abs(y - tree.predict(X)) @ weights == 7


@pytest.mark.parametrize("weights", [[1, 1e-100, 1], [1e-100, 1, 1]])
def test_median_does_not_depend_on_the_order_of_equal_targets(weights):
    tree = g.DecisionTreeRegressor(criterion="absolute_error").fit([[0]] * 3, [1, 1, 2], weights)
    assert tree.predict([[0]]).tolist() == [1.5]


def test_constraint_uses_the_median_next_to_a_negligible_weight():
    tree = g.DecisionTreeRegressor(criterion="absolute_error", monotonic_cst=[-1], max_depth=1)
    tree.fit([[1], [3], [6], [6]], [5, 3, 1, 18], [1, 1e-100, 1, 1])
    assert tree.predict([[1], [6]]).tolist() == [5, 2]


def test_constrained_classifier_predicts_the_first_class_within_the_tie_tolerance():
    tree = g.DecisionTreeClassifier(monotonic_cst=[1]).fit([[0]] * 4, [0, 1, 1, 1], [0.3, 0.1, 0.1, 0.1])
    assert tree.predict([[0]]).tolist() == [0]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("regressor_class", REGRESSORS)
def test_increasing_constraint_gives_non_decreasing_predictions(regressor_class, criterion):
    model = regressor_class(criterion=criterion, monotonic_cst=[1]).fit(make_sequence_feature(4), [1, 3, 2, 4])
    predictions = model.predict(np.linspace(0, 5, 101)[:, None])
    assert np.all(np.diff(predictions) >= 0)
    assert predictions[0] < predictions[-1]


def test_quantiles_of_one_leaf():
    forest = g.RandomForestRegressor(3, bootstrap=False, min_samples_leaf=10)
    forest.fit(make_sequence_feature(10), np.arange(1, 11))
    assert forest.predict_quantiles([[5]], [0.25, 0.75]).tolist() == [[3, 8]]
    assert forest.predict_quantiles([[5]], np.arange(11) / 10).tolist() == [[1, *range(1, 11)]]
    assert np.all(np.diff(forest.predict_quantiles([[5]], np.linspace(0, 1, 101))) >= 0)


@pytest.mark.parametrize("seed", range(10))
def test_constant_features_do_not_count_towards_max_features(seed):
    X = np.column_stack([np.zeros(4), make_sequence_feature(4)])
    assert g.ExtraTreeRegressor(max_features=1, random_state=seed).fit(X, [1, 2, 3, 4]).get_n_leaves() == 4


@pytest.mark.parametrize("regressor_class", REGRESSORS)
@pytest.mark.parametrize(
    ("criterion", "invalid_target"),
    [("squared_error", np.nan), ("squared_error", np.inf), ("absolute_error", -np.inf), ("poisson", -1.0)],
)
def test_invalid_target_error_names_the_row_index(regressor_class, criterion, invalid_target):
    y = np.ones(50)
    y[37] = invalid_target
    with pytest.raises(ValueError, match=r"\b37\b"):
        regressor_class(criterion=criterion).fit(make_sequence_feature(50), y)


@pytest.mark.parametrize("forest_class", [g.RandomForestRegressor, g.ExtraTreesRegressor])
def test_90_percent_interval_covers_85_to_95_percent(forest_class):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(6000, 5))
    y = 3 * np.sin(3 * X[:, 0]) + 2 * X[:, 1] + rng.normal(size=6000) * (0.5 + X[:, 2])
    forest = forest_class(min_samples_leaf=10).fit(X[:4000], y[:4000])
    lower, median, upper = forest.predict_quantiles(X[4000:], [0.05, 0.5, 0.95]).T
    assert np.all((lower <= median) & (median <= upper))
    assert 0.85 <= np.mean((lower <= y[4000:]) & (y[4000:] <= upper)) <= 0.95
