"""`tree_`, `decision_path` and the pruning path, against their definitions and against scikit-learn."""

import pickle

import numpy as np
import pytest
from scipy.special import xlogy
from sklearn import tree as sklearn_tree
from sklearn.base import clone

import gsml_rs as g
from samples import MODEL_DIRECTORY

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4)).astype(np.float32)
VALUES = np.exp(X[:, :2] / 2 + RNG.normal(size=(200, 2)) / 3)
LABELS = np.column_stack([np.digitize(VALUES[:, 0], [0.8, 1.3]), VALUES[:, 1] > 1])
WEIGHTS = {
    "none": None,
    "uniform": np.full(200, 2.5),
    "integer": RNG.integers(0, 4, 200).astype(float),
    "real": RNG.random(200) * 300,
}
CRITERIA = ["gini", "log_loss", "squared_error", "poisson", "absolute_error"]
ARRAY_NAMES = [
    "children_left",
    "feature",
    "threshold",
    "value",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
]


def make_case(library, criterion, output_count, **params):
    """Returns an unfitted tree and its targets."""
    is_classifier = criterion in ("gini", "log_loss")
    estimator_class = library.DecisionTreeClassifier if is_classifier else library.DecisionTreeRegressor
    y = LABELS if is_classifier else VALUES
    return estimator_class(criterion=criterion, **params), y if output_count == 2 else y[:, 0]


def compute_value_and_impurity(criterion, y, weights):
    if criterion in ("gini", "log_loss"):
        proportions = np.bincount(y, weights, 3) / weights.sum()
        entropy = -xlogy(proportions, proportions).sum() / np.log(2)
        return proportions, 1 - proportions @ proportions if criterion == "gini" else entropy
    if criterion == "absolute_error":
        sides = [sign * np.quantile(sign * y, 0.5, weights=weights, method="inverted_cdf") for sign in (1, -1)]
        return [np.mean(sides)], np.average(np.abs(y - np.mean(sides)), weights=weights)
    mean = np.average(y, weights=weights)
    return [mean], np.average(xlogy(y, y / mean) if criterion == "poisson" else (y - mean) ** 2, weights=weights)


def assert_statistics_match(model, y, weights):
    tree, paths = model.tree_, model.decision_path(X).toarray().astype(bool)
    for node_index, is_member in enumerate(paths.T & (weights > 0)):
        outputs = [
            compute_value_and_impurity(model.criterion, column[is_member], weights[is_member])
            for column in y.reshape(len(y), -1).T
        ]
        assert tree.n_node_samples[node_index] == is_member.sum()
        assert tree.weighted_n_node_samples[node_index] == pytest.approx(weights[is_member].sum())
        assert tree.value[node_index] == pytest.approx(np.array([value for value, _ in outputs]))
        assert tree.impurity[node_index] == pytest.approx(np.mean([impurity for _, impurity in outputs]), abs=1e-12)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("output_count", "weight_kind", "params"),
    [
        (1, "none", {"max_depth": 4}),
        (1, "uniform", {"ccp_alpha": 0.01}),
        (2, "integer", {"max_leaf_nodes": 9}),
        (2, "real", {"min_impurity_decrease": 0.003, "splitter": "random"}),
    ],
)
def test_node_statistics_match_their_definitions(criterion, output_count, weight_kind, params, tmp_path):
    (model, y), weights = make_case(g, criterion, output_count, **params), WEIGHTS[weight_kind]
    assert model.fit(X, y, weights).tree_.node_count > 3
    assert_statistics_match(model, y, np.ones(len(y)) if weights is None else weights)
    g.save(model, tmp_path / "tree.gsml")
    for copy in (g.load(tmp_path / "tree.gsml"), pickle.loads(pickle.dumps(model))):
        assert all(np.array_equal(getattr(copy.tree_, name), getattr(model.tree_, name)) for name in ARRAY_NAMES)


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
def test_statistics_do_not_depend_on_the_thread_count(criterion):
    rng = np.random.default_rng(1)
    features, y = rng.normal(size=(12_000, 8)), rng.integers(0, 3, 12_000)
    models = [make_case(g, criterion, 1, n_jobs=n_jobs, max_depth=7)[0] for n_jobs in (1, 4)]
    first, second = (model.fit(features, y).tree_ for model in models)
    assert all(np.array_equal(getattr(first, name), getattr(second, name)) for name in ARRAY_NAMES)


@pytest.mark.parametrize("criterion", ["gini", "log_loss", "squared_error"])
def test_a_constrained_tree_has_clipped_values_and_true_impurities(criterion):
    y = LABELS[:, 1] if criterion != "squared_error" else VALUES[:, 1]
    model = make_case(g, criterion, 1, monotonic_cst=[1, 1, 0, 0])[0].fit(X, y)
    tree, paths = model.tree_, model.decision_path(X).toarray().astype(bool)
    expected = [compute_value_and_impurity(criterion, y[rows], np.ones(rows.sum()))[1] for rows in paths.T]
    assert tree.impurity == pytest.approx(expected, abs=1e-12)
    is_constrained, values = np.isin(tree.feature, [0, 1]), tree.value[:, 0, -1]
    assert (values[tree.children_left[is_constrained]] <= values[tree.children_right[is_constrained]] + 1e-12).all()
    assert tree.predict(X)[:, -1] == pytest.approx(getattr(model, "predict_proba", model.predict)(X).T.ravel()[-200:])


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("output_count", [1, 2])
def test_the_pruning_path_matches_scikit_learn(criterion, output_count):
    # Absolute error has tied splits in deeper nodes, which scikit-learn breaks at random.
    params = {"max_depth": 2 if criterion == "absolute_error" else 4, "min_samples_leaf": 10}
    (model, y), weights = make_case(g, criterion, output_count, **params), np.ceil(WEIGHTS["real"])
    actual = model.cost_complexity_pruning_path(X, y, weights)
    expected = make_case(sklearn_tree, criterion, output_count, **params)[0].cost_complexity_pruning_path(X, y, weights)
    assert actual.ccp_alphas == pytest.approx(expected.ccp_alphas)
    assert actual.impurities == pytest.approx(expected.impurities)
    for ccp_alpha, impurity in zip(actual.ccp_alphas, actual.impurities, strict=True):
        pruned = model.set_params(ccp_alpha=ccp_alpha).fit(X, y, weights).tree_
        assert np.average(pruned.impurity[pruned.apply(X)], weights=weights) == pytest.approx(impurity)


def test_the_arrays_route_samples_like_apply():
    features = np.where(RNG.random(X.shape) < 0.2, np.nan, X)
    model = g.DecisionTreeClassifier().fit(features, LABELS[:, 0])
    tree, paths = model.tree_, model.decision_path(features)
    for row_index, row in enumerate(features):
        path = [0]
        while tree.children_left[node := path[-1]] != -1:
            value = row[tree.feature[node]]
            goes_left = tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
            path.append((tree.children_left if goes_left else tree.children_right)[node])
        assert paths[[row_index]].indices.tolist() == path
        assert tree.compute_node_depths()[path[-1]] == len(path)
    importances = tree.compute_feature_importances(normalize=False)
    assert importances / importances.sum() == pytest.approx(model.feature_importances_)


def test_the_view_is_read_only_and_follows_a_refit():
    model = g.DecisionTreeRegressor(max_depth=1).fit(X, VALUES)
    pickle_size = len(pickle.dumps(model))
    with pytest.raises(ValueError, match="read-only"):
        model.tree_.threshold[0] = 0
    with pytest.raises(AttributeError):
        model.tree_.threshold = None
    assert len(pickle.dumps(model)) == pickle_size
    assert model.set_params(max_depth=2).fit(X, VALUES).tree_.node_count == 7


@pytest.mark.parametrize("forest_class", [g.RandomForestRegressor, g.ExtraTreesRegressor])
def test_a_forest_is_a_sequence_of_trees_that_their_seeds_reproduce(forest_class):
    y, forest = VALUES[:, 0], forest_class(3, max_features=0.5, max_depth=3, bootstrap=True)
    assert forest
    forest.fit(X, y, WEIGHTS["real"])
    assert (len(forest), forest.max_features_, forest[-1].max_features_) == (3, 2, 2)
    paths, offsets = forest.decision_path(X)
    for index, (tree, samples) in enumerate(zip(forest, forest.estimators_samples_, strict=True)):
        counts = np.bincount(samples, minlength=len(X)).astype(float)
        assert_statistics_match(tree, y, counts)
        assert np.array_equal(clone(tree).fit(X, y, counts).tree_.threshold, tree.tree_.threshold)
        assert (paths[:, offsets[index] : offsets[index + 1]] != tree.decision_path(X)).nnz == 0


@pytest.mark.parametrize("name", ["n_node_samples", "weighted_n_node_samples"])
def test_a_format_1_tree_lacks_only_what_was_not_stored(name):
    model = g.load(MODEL_DIRECTORY / "v1_array_tree.gsml")
    assert model.tree_.value.sum(axis=2) == pytest.approx(1)
    assert (model.tree_.impurity[0] > 0, model.max_features_) == (True, 2)
    with pytest.raises(AttributeError, match=f"{name}.*refit"):
        getattr(model.tree_, name)
