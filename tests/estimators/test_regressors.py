"""The Python API of the regressors and of extra-trees."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

import gsml_rs as g
from gsml_rs.estimators.nodes import RegressionLeaf
from gsml_rs.pipelines import compute_feature_contributions
from samples import make_mixed_regression_dataset, make_regressors

X, Y = make_mixed_regression_dataset()
TWO_OUTPUTS = np.column_stack([Y, X["grade"]])
TARGETS = pytest.mark.parametrize("y", [Y, TWO_OUTPUTS], ids=["one_output", "two_outputs"])
TREE_NAMES = ["DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor"]
FOREST_NAMES = ["RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor"]


@pytest.mark.parametrize("name", TREE_NAMES + FOREST_NAMES)
def test_parameters_and_defaults_match_scikit_learn(name):
    def get_defaults(estimator_class):
        parameters = inspect.signature(estimator_class).parameters
        return {key: parameter.default for key, parameter in parameters.items()}

    reference_class = getattr(tree if name in TREE_NAMES else ensemble, name)
    expected = get_defaults(reference_class)
    assert get_defaults(getattr(g, name)) == expected | {"random_state": 0, "n_jobs": None}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (g.DecisionTreeRegressor(criterion="gini"), "criterion must be 'squared_error'.*got 'gini'"),
        (g.ExtraTreesClassifier(criterion="poisson"), "criterion must be 'gini'.*got 'poisson'"),
        (g.DecisionTreeClassifier(splitter="worst"), "splitter must be 'best' or 'random', got 'worst'"),
        (g.ExtraTreesRegressor(oob_score=True), "oob_score requires bootstrap=True"),
    ],
)
def test_invalid_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[1], [2]], [0, 1])


def test_nodes_and_text():
    model = g.DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3]], [0, 1, 12345678.9], [2, 1, 1])
    root, left, right = model.get_nodes()
    assert (root.threshold, right) == (2.5, RegressionLeaf((12345678.9,), right.weight))
    assert (left.values[0], left.weight / right.weight) == pytest.approx((1 / 3, 3))
    assert model.apply([[0], [9]]).tolist() == [1, 2]
    assert g.format_tree(model) == "x0 <= 2.5000\n  0.333333\nx0 > 2.5000\n  12345679\n"
    assert g.format_tree(model.fit([[1]], [[1e-9, -2]])) == "[1e-09, -2]\n"


@TARGETS
@pytest.mark.parametrize(
    ("forest_class", "tree_class"),
    [(g.RandomForestRegressor, g.DecisionTreeRegressor), (g.ExtraTreesRegressor, g.ExtraTreeRegressor)],
)
def test_a_forest_averages_its_trees(forest_class, tree_class, y):
    forest = forest_class(5, min_samples_leaf=3).fit(X, y)
    assert {type(estimator) for estimator in forest.estimators_} == {tree_class}
    expected = np.mean([estimator.predict(X) for estimator in forest.estimators_], axis=0)
    assert forest.predict(X) == pytest.approx(expected)
    assert np.array_equal(forest.apply(X).T, [estimator.apply(X) for estimator in forest.estimators_])
    assert np.array_equal(pickle.loads(pickle.dumps(forest)).predict(X), forest.predict(X))
    assert forest.predict(X[:0]).shape == y[:0].shape


@TARGETS
def test_out_of_bag_results(y):
    forest = g.RandomForestRegressor(4, oob_score=True).fit(X, y)
    is_oob = np.array([~np.isin(np.arange(len(y)), rows) for rows in forest.estimators_samples_])
    is_scored = is_oob.any(axis=0)
    predictions = np.array([estimator.predict(X) for estimator in forest.estimators_])
    expected = np.array([predictions[is_oob[:, row], row].mean(axis=0) for row in np.flatnonzero(is_scored)])
    assert forest.oob_prediction_.shape == y.shape
    assert not is_scored.all()
    assert np.isnan(forest.oob_prediction_[~is_scored]).all()
    assert forest.oob_prediction_[is_scored] == pytest.approx(expected)
    assert forest.oob_score_ == pytest.approx(r2_score(y[is_scored], expected))
    np.testing.assert_array_equal(forest.get_oob_prediction(X, y), forest.oob_prediction_)
    with pytest.raises(ValueError, match="the data that the forest was trained on"):
        forest.get_oob_prediction(X, y + 1)
    assert not hasattr(forest.set_params(oob_score=False).fit(X, y), "oob_prediction_")


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_the_out_of_bag_score_is_independent_of_the_scale(scale):
    forest = g.RandomForestRegressor(4, oob_score=True)
    assert clone(forest).fit(X, Y * scale).oob_score_ == pytest.approx(forest.fit(X, Y).oob_score_)


def test_the_out_of_bag_score_of_a_constant_target():
    assert g.RandomForestRegressor(4, oob_score=True).fit(X, [0.5] * len(X)).oob_score_ == 1


@TARGETS
def test_shap_values_sum_to_the_prediction(y):
    forest = g.RandomForestRegressor(3, max_depth=4).fit(X, y)
    values = forest.shap_values(X)
    assert (values.shape, np.shape(forest.expected_value_)) == (X.shape + y.shape[1:], y.shape[1:])
    assert values.sum(axis=1) + forest.expected_value_ == pytest.approx(forest.predict(X))


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
def test_importances_find_the_informative_feature(criterion):
    features = np.random.default_rng(0).random((200, 3))
    y = 10 * features[:, 1]
    forest = g.RandomForestRegressor(5, criterion=criterion).fit(features, y)
    assert forest.feature_importances_ == pytest.approx([0, 1, 0], abs=0.05)
    # Permuting the only informative feature gives a mean squared error of twice the variance.
    importances = forest.oob_permutation_importances(features, y).importances_mean
    assert importances == pytest.approx([0, 2 * y.var(), 0], rel=0.2, abs=0.1)


def test_a_pipeline_explains_its_input_features():
    pipeline = make_regressors()["pipeline"].fit(X, Y)
    contributions = compute_feature_contributions(pipeline, X, np.zeros(len(X), np.intp))
    assert contributions.shape == X.shape
    assert contributions.sum(axis=1) + pipeline[-1].expected_value_ == pytest.approx(pipeline.predict(X))


def test_progress_bar(capsys):
    g.ExtraTreesRegressor(3, verbose=1).fit(X, Y)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("extra_class", "best_class"),
    [(g.ExtraTreeRegressor, g.DecisionTreeRegressor), (g.ExtraTreeClassifier, g.DecisionTreeClassifier)],
)
def test_an_extra_tree_is_a_tree_with_the_random_splitter(extra_class, best_class):
    y = np.median(Y) < Y
    nodes = extra_class(max_features=None).fit(X, y).get_nodes()
    assert nodes == best_class(splitter="random").fit(X, y).get_nodes()
    assert nodes != best_class().fit(X, y).get_nodes()


@pytest.mark.parametrize("forest_class", [g.ExtraTreesClassifier, g.ExtraTreesRegressor])
def test_extra_trees_draw_their_thresholds(forest_class):
    forest = forest_class(20).fit([[0], [1]], [0, 1])
    assert len({estimator.get_nodes()[0].threshold for estimator in forest.estimators_}) == 20


def test_quantiles_of_a_single_leaf():
    forest = g.RandomForestRegressor(2, bootstrap=False).fit([[0]] * 10, range(1, 11))
    for quantiles in ([0.75, 0, 0.25, 1], np.array([0.75, 0, 0.25, 1])):
        assert forest.predict_quantiles([[0], [5]], quantiles).tolist() == [[8, 1, 3, 10]] * 2
    assert pickle.loads(pickle.dumps(forest)).predict_quantiles([[0]], [0.25]).tolist() == [[3]]


@pytest.mark.parametrize("quantiles", [0.5, [], [1.5], [-0.1], [np.nan], ["0.5"], [[0.5]], [True], None, "mean"])
def test_invalid_quantiles(quantiles):
    with pytest.raises(ValueError, match=r"quantiles must be .* in \[0, 1\]"):
        g.RandomForestRegressor(1).fit([[0]], [0]).predict_quantiles([[0]], quantiles)


def test_quantiles_require_a_fitted_forest_with_one_output():
    forest = g.RandomForestRegressor(1)
    with pytest.raises(NotFittedError):
        forest.predict_quantiles(X, [0.5])
    with pytest.raises(ValueError, match="single output, but y had 2"):
        forest.fit(X, TWO_OUTPUTS).predict_quantiles(X, [0.5])
    assert not forest._supports_quantiles
