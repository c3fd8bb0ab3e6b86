"""shap and scikit-learn's exporters, inspection tools and meta-estimators accept our models, or fail clearly."""

import subprocess
import sys
import warnings
from datetime import date, timedelta

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib.externals.loky import get_reusable_executor
from matplotlib.figure import Figure
from sklearn import ensemble, feature_selection, model_selection, multiclass, multioutput
from sklearn import tree as sklearn_tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier

import gsml_rs as g
from gsml_rs.validation.params import resolve_n_jobs

with warnings.catch_warnings(action="ignore"):
    import shap

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4))
VALUES = 2 * X[:, 0] + X[:, 1] + RNG.normal(size=300) / 4
LABELS = (VALUES > 0).astype(int)
TREE, FOREST = g.DecisionTreeClassifier(max_depth=3), g.RandomForestClassifier(8)
REGRESSION_TREE, REGRESSION_FOREST = g.DecisionTreeRegressor(max_depth=5), g.RandomForestRegressor(8)


@pytest.mark.parametrize(
    "model",
    [
        g.DecisionTreeClassifier(),
        g.ExtraTreeRegressor(),
        g.DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
        g.RandomForestClassifier(5, class_weight="balanced_subsample"),
        g.RandomForestClassifier(5, voting="hard", max_depth=3),
        g.RandomForestRegressor(5),
        g.ExtraTreesClassifier(5),
        g.ExtraTreesRegressor(5),
    ],
    ids=repr,
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_shap_agrees_with_our_shap_values(model, dtype):
    # With one decimal, many values of the test rows equal a threshold up to a rounding error.
    features = np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X.round(1)).astype(dtype)
    model = clone(model).fit(features[:200], (LABELS if hasattr(model, "predict_proba") else VALUES)[:200])
    explainer = shap.TreeExplainer(model)
    assert explainer.shap_values(features) == pytest.approx(model.shap_values(features), abs=1e-9)
    assert explainer.expected_value == pytest.approx(model.expected_value_)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (g.GradientBoostingRegressor(5), VALUES),
        (g.GradientBoostingRegressor(5, loss="gamma"), np.exp(VALUES / 4)),
        (g.GradientBoostingClassifier(5), LABELS),
        (g.GradientBoostingClassifier(5, class_weight="balanced"), np.digitize(VALUES, [-1, 2])),
    ],
)
def test_shap_agrees_with_the_shap_values_of_boosting(model, y):
    # float32 cannot distinguish these values.
    features = np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X + 1e9)
    model = clone(model).fit(features, y)
    explanation = shap.TreeExplainer(model)(features)
    assert explanation.values == pytest.approx(model.shap_values(features), abs=1e-9)
    assert explanation.base_values[0] == pytest.approx(model.expected_value_)


def test_interventional_shap_values_of_boosting_sum_to_the_probability():
    model = g.GradientBoostingClassifier(5).fit(X, LABELS)
    explanation = shap.TreeExplainer(model, X[:20], model_output="probability")(X[20:40])
    expected = model.predict_proba(X[20:40])[:, 1]
    assert explanation.values.sum(axis=1) + explanation.base_values == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([date(2024, 1, 1) + timedelta(day) for day in range(40)], "date column 'x'"),
        (list("ab" * 10 + "cd" * 10), "categorical splits on column 'x'"),
    ],
)
def test_shap_rejects_a_boosted_model_that_it_would_misread(column, message):
    model = g.GradientBoostingClassifier(2).fit(pd.DataFrame({"x": column}), np.arange(40) >= 20)
    with pytest.raises(ValueError, match=message):
        shap.TreeExplainer(model)


def test_a_boosted_tree_is_exported_or_names_the_alternative():
    model = g.GradientBoostingClassifier(2, subsample=1.0, early_stopping=False).fit(X, np.digitize(VALUES, [-1, 2]))
    tree = model.estimators_[1, 2]
    assert tree.get_nodes() == model.estimators_[5].get_nodes() == model.estimators_[:, -1][1].get_nodes()
    assert tree.tree_.weighted_n_node_samples.tolist() == tree.decision_path(X).toarray().sum(axis=0).tolist()
    assert sklearn_tree.export_text(tree).count("value:") == tree.get_n_leaves()
    with pytest.raises(ValueError, match=r"not stored in a boosted tree; use .*plots\.plot_tree"):
        plot_tree(tree)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (g.GradientBoostingRegressor(), VALUES),
        (g.GradientBoostingClassifier(), LABELS),
        (g.GradientBoostingClassifier(), np.digitize(VALUES, [-1, 2])),
    ],
)
def test_both_partial_dependence_methods_agree_on_boosted_stumps(model, y):
    model = clone(model).set_params(n_estimators=9, max_depth=1, subsample=1.0).fit(X, y)
    options = {"response_method": "decision_function"} if hasattr(model, "classes_") else {}
    expected = partial_dependence(model, X, [0], method="brute", grid_resolution=4, **options).average
    assert partial_dependence(model, X, [0], grid_resolution=4).average == pytest.approx(expected)


def test_shap_sends_a_value_that_equals_a_threshold_left():
    model = g.DecisionTreeRegressor().fit(X[:, :1], VALUES)
    thresholds = model.tree_.threshold[model.tree_.feature == 0, None]
    assert shap.TreeExplainer(model).shap_values(thresholds) == pytest.approx(model.shap_values(thresholds))


def test_interventional_shap_values_sum_to_the_prediction():
    model = clone(REGRESSION_FOREST).fit(X, VALUES)
    explanation = shap.Explainer(model, X[:20])(X[20:40])
    assert explanation.values.sum(axis=1) + explanation.base_values == pytest.approx(model.predict(X[20:40]), abs=1e-5)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (1e9 + np.arange(40), "equal in float32"),
        ([date(2024, 1, 1) + timedelta(day) for day in range(40)], "date column 'x'"),
        (list("ab" * 10 + "cd" * 10), "categorical splits on column 'x'"),
    ],
)
@pytest.mark.parametrize("model", [TREE, g.ExtraTreesRegressor(2)], ids=repr)
def test_shap_rejects_a_model_that_it_would_misread(model, column, message):
    model = clone(model).fit(pd.DataFrame({"x": column}), np.arange(40) >= 20)
    with pytest.raises(ValueError, match=message):
        shap.TreeExplainer(model)


def plot_tree(model, **options):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    ax = FigureCanvasAgg(Figure()).figure.subplots()
    return [annotation.get_text() for annotation in sklearn_tree.plot_tree(model, ax=ax, fontsize=8, **options)]


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_exporters_print_the_same_as_for_the_tree_of_scikit_learn(name):
    y, weights = LABELS if "Classifier" in name else VALUES, RNG.random(len(X))
    actual, expected = (
        getattr(library, name)(max_depth=2).fit(X.astype(np.float32), y, weights) for library in (g, sklearn_tree)
    )
    assert sklearn_tree.export_text(actual, show_weights=True) == sklearn_tree.export_text(expected, show_weights=True)
    assert plot_tree(actual, filled=True) == plot_tree(expected, filled=True)
    actual_labels, expected_labels = (
        [line.split(" ", 1)[1] for line in sklearn_tree.export_graphviz(model).splitlines() if " [label=" in line]
        for model in (actual, expected)
    )
    assert actual_labels == expected_labels


def test_an_exporter_prints_the_label_that_won_a_tie():
    model = g.DecisionTreeClassifier().fit([[0], [0]], ["b", "a"])
    assert (model.predict([[0]])[0], sklearn_tree.export_text(model)) == ("b", "|--- class: b\n")


@pytest.mark.parametrize("export", [sklearn_tree.export_text, sklearn_tree.export_graphviz, plot_tree])
def test_an_exporter_rejects_categorical_splits(export):
    with pytest.raises(ValueError, match="categorical splits on column 0"):
        export(g.DecisionTreeClassifier(categorical_features=[0]).fit([[1], [2], [3]], [0, 1, 0]))


@pytest.mark.parametrize("method", ["recursion", "brute"])
@pytest.mark.parametrize("features", [[0], [1, 0]])
def test_partial_dependence_matches_scikit_learn(method, features):
    params, matrix = {"max_depth": 4, "min_samples_leaf": 10}, X.astype(np.float32)
    models = [
        g.DecisionTreeRegressor(**params),
        g.RandomForestRegressor(2, bootstrap=False, **params),
        sklearn_tree.DecisionTreeRegressor(**params),
    ]
    *actual, expected = (
        partial_dependence(model.fit(matrix, VALUES), matrix, features, method=method, grid_resolution=6).average
        for model in models
    )
    assert actual == [pytest.approx(expected)] * 2


def test_partial_dependence_with_a_categorical_feature_and_two_outputs():
    # In a full factorial design, both methods have the same exact result.
    frame = pd.DataFrame({"x": np.repeat([0.0, 1.0, 2.0], 2), "group": ["a", "b"] * 3})
    y = frame["x"] + 10 * (frame["group"] == "b")
    model = g.DecisionTreeRegressor().fit(frame, np.column_stack([y, -y]))
    assert partial_dependence(model, frame, ["x"]).average == pytest.approx(np.array([[5, 6, 7], [-5, -6, -7]]))
    result = partial_dependence(model, frame, ["group"], categorical_features=["group"])
    assert result.average[0] == pytest.approx([1, 11])


CLASSIFIERS = [("tree", TREE), ("forest", FOREST), ("linear", g.LogisticRegression())]
REGRESSORS = [("tree", REGRESSION_TREE), ("forest", REGRESSION_FOREST)]
TWO_LABELS, TWO_VALUES = np.column_stack([LABELS, X[:, 2] > 0]), np.column_stack([VALUES, X[:, 2]])
THREE_CLASSES = np.digitize(X[:, 0], [-0.5, 0.5])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ensemble.BaggingClassifier(TREE, 20, oob_score=True, random_state=0), LABELS),
        (ensemble.BaggingRegressor(REGRESSION_TREE, 5, random_state=0), VALUES),
        (ensemble.AdaBoostClassifier(g.DecisionTreeClassifier(max_depth=1), n_estimators=20, random_state=0), LABELS),
        (ensemble.AdaBoostRegressor(REGRESSION_TREE, n_estimators=5, random_state=0), VALUES),
        (ensemble.StackingClassifier(CLASSIFIERS, g.LogisticRegression(), cv=2), LABELS),
        (ensemble.StackingRegressor(REGRESSORS, REGRESSION_FOREST, cv=2), VALUES),
        (ensemble.VotingClassifier(CLASSIFIERS, voting="soft"), LABELS),
        (ensemble.VotingRegressor(REGRESSORS), VALUES),
        (multiclass.OneVsRestClassifier(FOREST), THREE_CLASSES),
        (multiclass.OneVsOneClassifier(TREE), THREE_CLASSES),
        (multiclass.OutputCodeClassifier(TREE, code_size=4, random_state=0), THREE_CLASSES),
        (multioutput.MultiOutputClassifier(FOREST), TWO_LABELS),
        (multioutput.ClassifierChain(TREE), TWO_LABELS),
        (multioutput.MultiOutputRegressor(REGRESSION_FOREST), TWO_VALUES),
        (multioutput.RegressorChain(REGRESSION_TREE), TWO_VALUES),
        (CalibratedClassifierCV(FOREST, cv=2), LABELS),
        (model_selection.TunedThresholdClassifierCV(FOREST, cv=2, thresholds=10), LABELS),
        (model_selection.FixedThresholdClassifier(FOREST, threshold=0.4), LABELS),
        (model_selection.GridSearchCV(make_pipeline(TREE), {"decisiontreeclassifier": [TREE, FOREST]}, cv=2), LABELS),
        (SelfTrainingClassifier(FOREST), np.where(np.arange(300) < 100, -1, LABELS)),
        (TransformedTargetRegressor(REGRESSION_FOREST, func=np.arcsinh, inverse_func=np.sinh), VALUES),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_meta_estimator_generalizes(model, y):
    assert clone(model).fit(X[:220], y[:220]).score(X[220:], y[220:]) > 0.8


@pytest.mark.parametrize(
    "selector",
    [
        feature_selection.RFE(FOREST, n_features_to_select=2),
        feature_selection.SelectFromModel(FOREST, threshold=-np.inf, max_features=2),
        feature_selection.SequentialFeatureSelector(TREE, n_features_to_select=2, cv=2),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_a_selector_finds_the_informative_features(selector):
    assert clone(selector).fit(X, LABELS).get_support(indices=True).tolist() == [0, 1]


def test_permutation_importance_ranks_the_features_of_a_frame():
    frame = pd.DataFrame({"noise": X[:, 3], "sign": np.where(X[:, 0] > 0, "positive", "negative")})
    model = clone(TREE).fit(frame, LABELS)
    assert permutation_importance(model, frame, LABELS, n_repeats=2, random_state=0).importances_mean.argmax() == 1


@pytest.mark.parametrize("model", [TREE, FOREST, REGRESSION_TREE], ids=repr)
def test_metadata_routing_passes_sample_weight(model):
    weights = RNG.random(len(X))
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(clone(model).set_fit_request(sample_weight=True)).fit(X, LABELS, sample_weight=weights)
        assert "check_input" not in repr(model.get_metadata_routing())
    assert np.array_equal(routed[-1].apply(X), clone(model).fit(X, LABELS, weights).apply(X))


def test_registration_waits_for_the_import_of_scikit_learn_trees():
    code = """
import sys, gsml_rs as g
forest = g.RandomForestClassifier(1).fit([[0], [1]], [0, 1])
forest[0].tree_.value
assert not {"sklearn.tree", "sklearn.ensemble"} & sys.modules.keys()
from sklearn import ensemble, tree
assert isinstance(forest, ensemble.RandomForestClassifier) and isinstance(forest[0], tree.DecisionTreeClassifier)
assert not any(type(hook).__module__.startswith("gsml_rs") for hook in [*sys.meta_path, tree.__loader__])
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_joblib_worker_uses_its_thread_limit_by_default():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        actual = joblib.Parallel(2)(joblib.delayed(resolve_n_jobs)(n_jobs) for n_jobs in (None, 3))
    get_reusable_executor(reuse=True).shutdown()
    assert actual == [1, 3]
    assert resolve_n_jobs(None) == resolve_n_jobs(-1)
