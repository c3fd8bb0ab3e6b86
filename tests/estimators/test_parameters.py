"""The effect and validation of each hyperparameter."""

import numpy as np
import pytest
from sklearn.base import clone

from gsml_rs import DecisionTreeClassifier, LogisticRegression, RandomForestClassifier

TREE_PARAMS = {
    "criterion": "entropy",
    "max_depth": 3,
    "min_samples_split": 0.1,
    "min_samples_leaf": 0.05,
    "min_weight_fraction_leaf": 0.05,
    "min_impurity_decrease": 0.01,
    "max_features": 0.9,
    "max_leaf_nodes": 6,
    "ccp_alpha": 0.01,
    "class_weight": "balanced",
    "random_state": 1,
}
FOREST_PARAMS = {
    "n_estimators": 6,
    "bootstrap": False,
    "max_samples": 0.5,
    "feature_sampling": "tree",
    "voting": "hard",
}
LINEAR_PARAMS = {"C": 0.01, "solver": "gd", "tol": 0.1, "fit_intercept": False, "class_weight": {0: 3}}


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (DecisionTreeClassifier(max_features=3), TREE_PARAMS),
        (RandomForestClassifier(5, max_depth=8), TREE_PARAMS | FOREST_PARAMS),
        (LogisticRegression(), LINEAR_PARAMS),
        (LogisticRegression(solver="gd", max_iter=20), {"learning_rate": 0.1, "max_iter": 5, "fit_intercept": False}),
    ],
)
def test_each_parameter_changes_the_model(model, params, classification_data):
    baseline = clone(model).fit(*classification_data).predict_proba(classification_data[0] * 0.9)
    for name, value in params.items():
        changed = clone(model).set_params(**{name: value}).fit(*classification_data)
        assert not np.array_equal(changed.predict_proba(classification_data[0] * 0.9), baseline), name


@pytest.mark.parametrize("estimator_class", [DecisionTreeClassifier, RandomForestClassifier, LogisticRegression])
@pytest.mark.parametrize("invalid_value", ["nonsense", float("nan"), [1.5]])
def test_an_invalid_value_error_names_the_parameter(estimator_class, invalid_value, classification_data):
    for name in estimator_class().get_params():
        with pytest.raises(ValueError, match=name):
            estimator_class(**{name: invalid_value}).fit(*classification_data)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (RandomForestClassifier(bootstrap=False, max_samples=5), "max_samples"),
        (RandomForestClassifier(bootstrap=False, oob_score=True), "oob_score"),
        (LogisticRegression(learning_rate=0.1), "learning_rate"),
        (LogisticRegression(solver="gd", C=2), "C"),
        (LogisticRegression(solver="gd", tol=1e-3), "tol"),
    ],
)
def test_an_inapplicable_parameter_is_rejected(model, name, classification_data):
    with pytest.raises(ValueError, match=name):
        model.fit(*classification_data)


def test_verbose_shows_progress_on_standard_error(classification_data, capsys):
    RandomForestClassifier(7, verbose=1).fit(*classification_data)
    output = capsys.readouterr()
    assert (output.out, "7/7" in output.err) == ("", True)


def test_random_state_none_gives_different_forests(classification_data):
    first, second = (RandomForestClassifier(2, random_state=None).fit(*classification_data) for _ in range(2))
    assert not np.array_equal(first.estimators_samples_, second.estimators_samples_)
