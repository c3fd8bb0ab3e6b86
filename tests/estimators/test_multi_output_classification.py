"""Classifiers with several outputs."""

import numpy as np
import pytest
from sklearn import tree as sklearn_tree

import gsml_rs as g
from gsml_rs import plots
from samples import make_mixed_dataset

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4)).astype(np.float32)
SCORES = X[:, :2] + RNG.normal(size=(300, 2)) / 2
Y = np.column_stack([np.digitize(SCORES[:, 0], [-0.5, 0.8]), 5 * (SCORES[:, 1] > 0)])


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(
    "params",
    [{"class_weight": "balanced"}, {"class_weight": [{0: 3}, {5: 0.5}]}, {"min_impurity_decrease": 0.01}],
)
def test_a_tree_matches_scikit_learn(criterion, params):
    weights = np.random.default_rng(1).random(len(X))
    actual, expected = (
        library.DecisionTreeClassifier(criterion=criterion, max_depth=4, min_samples_leaf=9, **params).fit(
            X, Y, weights
        )
        for library in (g, sklearn_tree)
    )
    assert (actual.n_outputs_, actual.n_classes_) == (2, [3, 2])
    assert np.array_equal(actual.predict(X), expected.predict(X))
    assert np.hstack(actual.predict_proba(X)) == pytest.approx(np.hstack(expected.predict_proba(X)))
    assert actual.feature_importances_ == pytest.approx(expected.feature_importances_)


def test_a_forest_keeps_the_labels_of_each_column_through_a_file(make_frame, tmp_path):
    features, labels = make_mixed_dataset()
    y = make_frame({"label": labels.tolist(), "grade": features["grade"].to_list()})
    g.save(g.ExtraTreesClassifier(4).fit(features, y), tmp_path / "forest.gsml")
    forest = g.load(tmp_path / "forest.gsml")
    assert forest.predict(features).tolist() == [list(row) for row in zip(labels, features["grade"], strict=True)]
    outputs = zip(forest.shap_values(features), forest.expected_value_, forest.predict_proba(features), strict=True)
    for shap_values, expected_value, probabilities in outputs:
        assert shap_values.sum(axis=1) + expected_value == pytest.approx(probabilities)


def test_out_of_bag_results():
    forest = g.RandomForestClassifier(25, oob_score=True).fit(X, Y)
    expected = np.zeros((len(X), 3, 2))
    for tree, samples in zip(forest, forest.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(len(X)), samples)
        for output, probabilities in enumerate(tree.predict_proba(X[rows])):
            expected[rows, : probabilities.shape[1], output] += probabilities
    assert forest.oob_decision_function_ == pytest.approx(expected / expected.sum(axis=1, keepdims=True))
    assert forest.oob_score_ == np.mean((expected.argmax(axis=1) * [1, 5] == Y).all(axis=1))
    assert np.array_equal(forest.get_oob_decision_function(X, Y), forest.oob_decision_function_)
    assert set(forest.oob_permutation_importances(X, Y).importances_mean.argsort()[-2:]) == {0, 1}


def test_our_exporters_show_the_probabilities_of_every_output():
    model = g.DecisionTreeClassifier().fit([[0], [1]], [["a", "y"], ["b", "x"]])
    assert g.format_tree(model).splitlines()[1].strip() == "[1, 0, 0, 1]"
    assert any("[1, 0, 0, 1]" in text.get_text() for text in plots.plot_tree(model).texts)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"voting": "hard"}, "voting must be 'soft' if y has several outputs"),
        ({"monotonic_cst": [1, 0, 0, 0]}, "monotonic_cst requires a single output"),
        ({"class_weight": {0: 1}}, "class_weight must be .* a dict for each of the 2 outputs"),
    ],
)
def test_a_parameter_that_requires_one_output_is_rejected(params, message):
    with pytest.raises(ValueError, match=message):
        g.RandomForestClassifier(2, **params).fit(X, Y)


def test_onnx_export_is_rejected():
    with pytest.raises(ValueError, match="to_onnx requires a classifier with a single output, got 2"):
        g.to_onnx(g.DecisionTreeClassifier().fit(X, Y))
