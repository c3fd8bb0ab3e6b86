"""The scikit-learn estimator API, and agreement with scikit-learn's trees."""

import pickle

import numpy as np
import pytest
from sklearn import tree
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import gsml_rs as g
from gsml_rs import DecisionTreeClassifier, LogisticRegression, MeanImputer, RandomForestClassifier


def get_expected_failures(model):
    if getattr(model, "bootstrap", False):
        reason = "the bootstrap size is the row count, so repeating rows changes the sample"
        return {f"check_sample_weight_equivalence_on_{layout}_data": reason for layout in ("dense", "sparse")}
    return {}


@parametrize_with_checks(
    [
        DecisionTreeClassifier(),
        RandomForestClassifier(10),
        LogisticRegression(tol=1e-20),
        g.DecisionTreeRegressor(),
        g.RandomForestRegressor(5),
        g.ExtraTreeClassifier(),
        g.ExtraTreeRegressor(),
        g.ExtraTreesClassifier(5),
        g.ExtraTreesRegressor(5),
    ],
    expected_failed_checks=get_expected_failures,
)
def test_check_estimator(estimator, check):
    check(estimator)


def test_model_selection_and_pickle(iris):
    model = make_pipeline(MeanImputer(["petal_width"]), RandomForestClassifier(20))
    assert cross_val_score(model, *iris).mean() > 0.9
    search = GridSearchCV(model, {"randomforestclassifier__max_depth": [0, 3]}).fit(*iris)
    assert search.best_params_ == {"randomforestclassifier__max_depth": 3}
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict_proba(iris[0]), search.predict_proba(iris[0]))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_each_split_matches_the_impurity_of_scikit_learn(classification_data, criterion):
    X, y = classification_data[0].astype(np.float32), classification_data[1]
    nodes, pending = DecisionTreeClassifier(criterion=criterion).fit(X, y).get_nodes(), [(0, np.arange(len(y)))]

    def compute_weighted_impurity(labels):
        proportions = np.unique(labels, return_counts=True)[1] / len(labels)
        return len(labels) * (
            1 - proportions @ proportions if criterion == "gini" else -proportions @ np.log2(proportions)
        )

    while pending:
        node_index, rows = pending.pop()
        if hasattr(node := nodes[node_index], "column"):
            goes_left = X[rows, node.column].astype(float) <= node.threshold
            reference = tree.DecisionTreeClassifier(criterion=criterion, max_depth=1).fit(X[rows], y[rows]).tree_
            expected = reference.impurity[1:] @ reference.n_node_samples[1:]
            assert compute_weighted_impurity(y[rows[goes_left]]) + compute_weighted_impurity(
                y[rows[~goes_left]]
            ) == pytest.approx(expected, abs=1e-9)
            pending += [(node.left, rows[goes_left]), (node.right, rows[~goes_left])]


@pytest.mark.parametrize(
    "params", [{"ccp_alpha": 0.004, "max_depth": 4}, {"max_leaf_nodes": 9}, {"min_impurity_decrease": 0.007}]
)
def test_stopping_and_pruning_parameters_match_scikit_learn(classification_data, params):
    X, y, weights = (
        classification_data[0].astype(np.float32),
        classification_data[1],
        np.random.default_rng(0).random(600),
    )
    actual, expected = (
        estimator_class(**params).fit(X, y, weights)
        for estimator_class in (DecisionTreeClassifier, tree.DecisionTreeClassifier)
    )
    assert (actual.get_depth(), actual.get_n_leaves()) == (expected.get_depth(), expected.get_n_leaves())
    assert actual.predict_proba(X) == pytest.approx(expected.predict_proba(X))
    assert actual.feature_importances_ == pytest.approx(expected.feature_importances_)
