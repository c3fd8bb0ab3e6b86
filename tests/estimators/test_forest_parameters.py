"""`warm_start`, class weights, `oob_score` metrics and `max_samples`."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import f1_score, mean_absolute_error
from sklearn.utils import compute_class_weight, compute_sample_weight

import gsml_rs as g
from gsml_rs.estimators.bootstrap import BootstrapState
from samples import make_mixed_dataset, make_mixed_regression_dataset

X, LABELS = make_mixed_dataset()
VALUES = make_mixed_regression_dataset()[1]
WEIGHTS = np.random.default_rng(0).random(len(X)) ** 3


@pytest.mark.parametrize(
    ("forest", "y"),
    [
        (g.RandomForestClassifier(oob_score=True, class_weight="balanced"), LABELS),
        (g.RandomForestClassifier(feature_sampling="tree", class_weight="balanced_subsample"), LABELS),
        (g.RandomForestRegressor(oob_score=True, min_samples_leaf=3), VALUES),
        (g.ExtraTreesRegressor(), VALUES),
    ],
)
def test_warm_start_equals_one_larger_fit(forest, y, tmp_path):
    forest, path = clone(forest).set_params(warm_start=True), tmp_path / "forest.gsml"
    g.save(clone(forest).set_params(n_estimators=9).fit(X, y, WEIGHTS), path, store_leaf_targets=True)
    expected = path.read_bytes()
    forest.set_params(n_estimators=2).fit(X, y, WEIGHTS).set_params(n_estimators=6).fit(X, y, WEIGHTS)
    g.save(forest, path, store_leaf_targets=True)
    g.save(g.load(path).set_params(n_estimators=9).fit(X, y, WEIGHTS), path, store_leaf_targets=True)
    assert path.read_bytes() == expected


def test_warm_start_without_a_seed_continues_its_random_sequence():
    forest = g.RandomForestClassifier(2, random_state=None, warm_start=True).fit(X, LABELS)
    expected = forest.estimators_samples_
    assert np.array_equal(forest.set_params(n_estimators=4).fit(X, LABELS).estimators_samples_[:2], expected)


def test_warm_start_on_other_rows_keeps_the_trees_and_has_no_out_of_bag_results():
    forest = g.RandomForestRegressor(2, warm_start=True).fit(X[:60], VALUES[:60])
    expected = forest.apply(X)
    with pytest.raises(ValueError, match="oob_score with warm_start=True requires the training data"):
        forest.set_params(n_estimators=3, oob_score=True).fit(X[60:], VALUES[60:])
    assert np.array_equal(forest.set_params(oob_score=False).fit(X[60:], VALUES[60:]).apply(X)[:, :2], expected)
    assert (len(forest), hasattr(forest, "estimators_samples_")) == (3, False)


def test_warm_start_without_new_trees_warns_and_can_add_the_out_of_bag_score():
    forest = g.RandomForestClassifier(5, warm_start=True).fit(X, LABELS)
    with pytest.warns(UserWarning, match="adds no trees"):
        forest.set_params(oob_score=True).fit(X, LABELS)
    assert forest.oob_score_ == clone(forest).fit(X, LABELS).oob_score_


@pytest.mark.parametrize(
    ("params", "features", "y", "message"),
    [
        ({"n_estimators": 1}, X, LABELS, "n_estimators must be at least the number of fitted trees, 3"),
        ({"criterion": "log_loss"}, X, LABELS, "criterion of the previous fit"),
        ({}, X.drop("day"), LABELS, "features of the previous fit"),
        ({}, X.with_columns(town=X["town"].replace("Oslo", "Bern")), LABELS, "column 'town' differ"),
        ({}, X, LABELS == "low", "classes and outputs of the previous fit"),
    ],
)
def test_warm_start_rejects_an_incompatible_fit(params, features, y, message):
    forest = g.RandomForestClassifier(3, warm_start=True).fit(X, LABELS)
    with pytest.raises(ValueError, match=message):
        forest.set_params(**{"n_estimators": 4} | params).fit(features, y)


def test_balanced_weights_match_those_of_scikit_learn():
    classes, codes = np.unique(LABELS, return_inverse=True)
    cases = {
        g.ExtraTreesClassifier: compute_class_weight("balanced", classes=classes, y=LABELS, sample_weight=WEIGHTS),
        g.ExtraTreeClassifier: compute_class_weight("balanced", classes=classes, y=LABELS),
    }
    for estimator_class, class_weights in cases.items():
        model = estimator_class(class_weight="balanced", max_depth=0).fit(X, LABELS, WEIGHTS)
        expected = np.bincount(codes, WEIGHTS) * class_weights
        assert model.predict_proba(X[:1])[0] == pytest.approx(expected / expected.sum())


def test_a_forest_with_the_balanced_weights_of_the_first_release_accepts_its_sample_weight(tmp_path):
    forest = g.RandomForestClassifier(3, class_weight="balanced").fit(X, LABELS, WEIGHTS)
    state = BootstrapState.from_weights(forest._bootstrap_state.sampler_params, g.balanced_weights(LABELS) * WEIGHTS)
    forest._bootstrap_state = replace(state, sampler_params=state.sampler_params | {"allows_holdout": False})
    g.save(forest, tmp_path / "forest.gsml")
    actual = g.load(tmp_path / "forest.gsml").get_estimators_samples(LABELS, WEIGHTS)
    assert np.array_equal(actual, forest.estimators_samples_)


@pytest.mark.parametrize("y", [LABELS, np.column_stack([LABELS, X["grade"].cast(str)])], ids=["one", "two"])
def test_balanced_subsample_balances_each_bootstrap_sample(y):
    forest = g.RandomForestClassifier(3, class_weight="balanced_subsample", max_depth=3).fit(X, y, WEIGHTS)
    for tree, samples in zip(forest, forest.estimators_samples_, strict=True):
        weights = np.bincount(samples, minlength=len(X)) * compute_sample_weight("balanced", y, indices=samples)
        assert tree.tree_.weighted_n_node_samples == pytest.approx(weights @ tree.decision_path(X))


def test_balanced_subsample_without_bootstrap_is_balanced():
    actual, expected = (
        g.ExtraTreesClassifier(2, class_weight=class_weight, max_depth=3).fit(X, LABELS, WEIGHTS).predict_proba(X)
        for class_weight in ("balanced_subsample", "balanced")
    )
    assert np.array_equal(actual, expected)


def test_oob_score_takes_a_metric(tmp_path):
    classifier = g.RandomForestClassifier(31, oob_score=f1_score).fit(X, np.where(LABELS == "low", "no", "yes"))
    assert classifier.oob_score_ == f1_score(LABELS != "low", classifier.oob_decision_function_.argmax(axis=1))
    regressor = g.RandomForestRegressor(2, oob_score=mean_absolute_error).fit(X, VALUES)
    assert regressor.oob_score_ == pytest.approx(np.nanmean(np.abs(VALUES - regressor.oob_prediction_)))
    g.save(regressor, tmp_path / "forest.gsml")
    assert g.load(tmp_path / "forest.gsml").oob_score_ == regressor.oob_score_


def test_max_samples_may_exceed_the_row_count():
    assert len(g.RandomForestClassifier(1, max_samples=2.5).fit(X, LABELS).estimators_samples_[0]) == 300
    with pytest.raises(ValueError, match="samples per tree"):
        g.RandomForestClassifier(1, max_samples=1e300).fit(X, LABELS)
