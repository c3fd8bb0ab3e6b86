"""Trees equal those of tests/reference.py, with every search strategy and instruction set."""

import itertools
import random

import numpy as np
import pytest

from gsml_rs import DecisionTreeClassifier, RandomForestClassifier, _native
from reference import ReferenceTreeBuilder, assert_trees_equal
from reference_cases import make_case, make_feature_matrix
from reference_forest import sample_weighted_bootstrap
from reference_random import ReferenceRandom

SEARCH_CONFIGURATIONS = list(itertools.product(["", "pairs", "count", "bracket"], _native.list_instruction_sets()))


def assert_matches_reference(monkeypatch, seed, columns, labels, weights, params):
    expected, X = (
        ReferenceTreeBuilder(columns, labels, weights, **params).build_tree(ReferenceRandom(seed).next_long()),
        make_feature_matrix(columns),
    )
    trees = []
    for strategy, instruction_set in SEARCH_CONFIGURATIONS:
        monkeypatch.setenv("GSML_SEARCH", strategy)
        monkeypatch.setenv("GSML_SIMD", instruction_set)
        trees.append(DecisionTreeClassifier(**params, random_state=seed).fit(X, labels, weights))
        assert trees[-1]._trees.to_bytes() == trees[0]._trees.to_bytes(), (seed, strategy, instruction_set)
    assert_trees_equal(trees[0], expected)


@pytest.mark.parametrize("batch", range(10))
def test_small_numeric_datasets(monkeypatch, batch):
    for seed in range(batch * 250, batch * 250 + 250):
        rng = random.Random(seed)
        assert_matches_reference(monkeypatch, seed, *make_case(rng, rng.randint(1, 36)))


@pytest.mark.parametrize("batch", range(4))
def test_small_datasets_with_missing_values_and_categories(monkeypatch, batch):
    for seed in range(batch * 150, batch * 150 + 150):
        rng = random.Random(seed)
        assert_matches_reference(monkeypatch, seed, *make_case(rng, rng.randint(2, 50), mixed_types=True))


@pytest.mark.parametrize("seed", range(24))
def test_datasets_large_enough_for_every_search_strategy(monkeypatch, seed):
    columns, labels, weights, params = make_case(random.Random(seed), 1500, mixed_types=seed % 2, param_probability=0)
    params = [{}, {"min_samples_leaf": 40}, {"criterion": "entropy", "max_depth": 2}][seed % 3]
    assert_matches_reference(monkeypatch, seed, columns, labels, weights, {"max_depth": 7} | params)


@pytest.mark.parametrize("seed", range(24))
def test_features_that_are_mostly_zero(monkeypatch, seed):
    rng = random.Random(seed)
    _, labels, weights, params = make_case(rng, 400)

    def sample_value(label, zero_fraction):
        is_zero = rng.random() < zero_fraction + 0.04 * label * (seed % 2)
        return 0.0 if is_zero else None if seed % 4 == 0 and rng.random() < 0.1 else rng.uniform(1, 3 + label)

    columns = [[sample_value(label, zero_fraction) for label in labels] for zero_fraction in (0.5, 0.7, 0.85)]
    assert_matches_reference(
        monkeypatch, seed, columns, labels, weights, params | {"max_depth": 5, "min_samples_leaf": [1, 1, 25][seed % 3]}
    )


@pytest.mark.parametrize("seed", range(12))
def test_nodes_with_a_hundred_classes(monkeypatch, seed):
    rng = random.Random(seed)
    columns, _, weights, _ = make_case(rng, 220, mixed_types=seed % 2)
    columns = [*columns[:3], [rng.random() for _ in weights]]
    params = [{}, {"min_samples_leaf": 9}, {"criterion": "entropy"}, {"min_weight_fraction_leaf": 0.1}][seed // 3]
    labels = [rng.randrange(120) for _ in weights]
    assert_matches_reference(monkeypatch, seed, columns, labels, weights, params | {"max_depth": 3})


@pytest.mark.parametrize("seed", range(24))
def test_two_classes_with_a_small_minority(monkeypatch, seed):
    """Only the splits next to a minority sample are evaluated, and small nodes compare float32 costs."""
    rng = random.Random(seed)
    columns, _, _, _ = make_case(rng, 160, mixed_types=seed % 4 == 3)
    labels = [int((rng.random() < 0.12) == seed % 2) for _ in range(160)]
    weights = [rng.choice([1, 1, 2, 3, 1 + seed]) for _ in labels]
    assert_matches_reference(monkeypatch, seed, columns, labels, weights, {"criterion": ["gini", "entropy"][seed > 17]})


@pytest.mark.parametrize("seed", range(20))
def test_hundreds_of_tied_features(monkeypatch, seed):
    rng = random.Random(seed)
    columns = [[float(rng.randrange(2)) for _ in range(9)] for _ in range(300)]
    assert_matches_reference(monkeypatch, seed, columns, [rng.randrange(4) for _ in range(9)], [1] * 9, {})


@pytest.mark.parametrize("seed", range(40))
def test_weight_ratio_of_1e300(monkeypatch, seed):
    rng = random.Random(seed)
    columns, labels, _, _ = make_case(rng, 30)
    assert_matches_reference(
        monkeypatch, seed, columns, labels, [rng.choice([1.0, 1e-300, 3e-300]) for _ in labels], {}
    )


def test_binary_categorical_splits_are_optimal_over_all_subsets():
    for seed in range(200):
        rng = random.Random(seed)
        column, labels = [rng.choice([*"abcde", None]) for _ in range(30)], [rng.randrange(2) for _ in range(30)]
        reference = ReferenceTreeBuilder([column], labels, [1] * 30, max_depth=0)
        reference.build_tree(0)
        categories = list(set(column))
        min_impurity = min(
            sum(
                reference.compute_node_impurity([row for row in range(30) if (column[row] in left) == side])
                for side in (True, False)
            )
            for size in range(1, len(categories))
            for left in itertools.combinations(categories, size)
        )
        X = make_feature_matrix([column])
        leaves = DecisionTreeClassifier(max_depth=1).fit(X, labels).apply(X)
        assert (
            sum(reference.compute_node_impurity(np.flatnonzero(leaves == leaf).tolist()) for leaf in (1, 2))
            == min_impurity
        )


def make_high_cardinality_case(rng, row_count):
    _, labels, weights, params = make_case(rng, row_count)
    columns = [[rng.randrange(rng.choice([4, 50])) + label / 2 for label in labels]]
    for _ in range(rng.randint(1, 3)):
        category_count, signal = rng.choice([3, 23, 24, 40, 300, 10**6]), rng.choice([0, 0, 0.2, 3])
        column = [f"c{rng.randrange(category_count) + int(signal * category_count * label)}" for label in labels]
        column[1:] = [None if rng.random() < 0.05 else value for value in column[1:]]
        columns.insert(rng.randint(0, len(columns)), column)
    return columns, labels, weights, params


@pytest.mark.parametrize("batch", range(4))
def test_high_cardinality_features(monkeypatch, batch):
    for seed in range(batch * 60, batch * 60 + 60):
        rng = random.Random(seed)
        assert_matches_reference(monkeypatch, seed, *make_high_cardinality_case(rng, rng.choice([5, 12, 40, 120])))


@pytest.mark.parametrize("seed", range(12))
def test_high_cardinality_features_in_large_nodes(monkeypatch, seed):
    columns, labels, weights, params = make_high_cardinality_case(random.Random(seed), 2500)
    assert_matches_reference(monkeypatch, seed, columns, labels, weights, params | {"max_depth": 3})


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("max_leaf_nodes", [None, 40])
def test_categorical_trees_do_not_depend_on_the_thread_count(criterion, max_leaf_nodes):
    columns, labels, weights, _ = make_high_cardinality_case(random.Random(3), 60_000)
    X, tree = (
        make_feature_matrix(columns * 3),
        DecisionTreeClassifier(criterion=criterion, max_leaf_nodes=max_leaf_nodes),
    )
    assert len({tree.set_params(n_jobs=count).fit(X, labels, weights)._trees.to_bytes()[0] for count in (1, 2, 7)}) == 1


@pytest.mark.parametrize("feature_sampling", ["split", "tree"])
def test_forest_sampling_matches_the_specification(feature_sampling):
    for seed in range(80):
        columns, labels, weights, params = make_case(random.Random(seed), 30, mixed_types=seed % 2)
        max_features = min(params.pop("max_features", 2), len(columns))
        forest = RandomForestClassifier(
            7, **params, max_features=max_features, feature_sampling=feature_sampling, random_state=seed
        )
        forest.fit(make_feature_matrix(columns), labels, weights)
        weighted_rows = [row for row, weight in enumerate(weights) if weight]
        forest_generator = ReferenceRandom(seed)
        tree_seeds = [forest_generator.next_long() for _ in range(7)]
        forest_generator = ReferenceRandom(seed)
        for tree_index, tree in enumerate(forest.estimators_):
            tree_generator = (
                forest_generator if feature_sampling == "tree" else ReferenceRandom(forest_generator.next_long())
            )
            features = list(range(len(columns)))
            if feature_sampling == "split" and len(set(weights) - {0}) > 1:
                positive_weights = [weights[row] for row in weighted_rows]
                indices = sample_weighted_bootstrap(positive_weights, tree_index, tree_seeds, tree_generator)
                rows = [weighted_rows[index] for index in indices]
            else:
                rows = [weighted_rows[tree_generator.next_int(len(weighted_rows))] for _ in weighted_rows]
            if feature_sampling == "tree":
                for i in range(len(features) - 1, 0, -1):
                    j = tree_generator.next_int(i + 1)
                    features[i], features[j] = features[j], features[i]
                features = sorted(features[:max_features])
                expected = ReferenceTreeBuilder(columns, labels, weights, **params).build_tree(0, rows, features)
            else:
                reference = ReferenceTreeBuilder(
                    columns, labels, [int(weight > 0) for weight in weights], **params, max_features=max_features
                )
                expected = reference.build_tree(tree_generator.next_long(), sorted(rows))
            assert forest.estimators_samples_[tree_index].tolist() == rows
            assert forest.estimators_features_[tree_index].tolist() == features
            assert_trees_equal(tree, expected)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(12, oob_score=True, min_samples_leaf=3),
        RandomForestClassifier(3, feature_sampling="tree", voting="hard", class_weight="balanced", oob_score=True),
        RandomForestClassifier(1, ccp_alpha=1e-4),
        DecisionTreeClassifier(criterion="entropy"),
        DecisionTreeClassifier(max_features=5, class_weight="balanced"),
        DecisionTreeClassifier(max_leaf_nodes=50),
    ],
    ids=repr,
)
def test_results_are_bit_identical_for_any_thread_count(model):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(size=(30_000, 8)), rng.integers(0, 2, size=(30_000, 4))])
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 8] + rng.normal(size=30_000), [0, 1.5])
    X[rng.random(30_000) < 0.1, 2] = np.nan
    results = set()
    for n_jobs in (1, 2, 7):
        model.set_params(n_jobs=n_jobs).fit(X, y)
        arrays = [model.predict_proba(X), model.predict(X), model.apply(X), model.feature_importances_]
        arrays.append(getattr(model, "oob_decision_function_", np.empty(0)))
        results.add((*model._trees.to_bytes(), *(array.tobytes() for array in arrays)))
    assert len(results) == 1


def test_splits_are_invariant_to_row_order_and_weight_scale(classification_data):
    X, y = classification_data[0].round(1), classification_data[1]
    weights, order = np.arange(600) % 3 + 1, np.random.default_rng(0).permutation(600)

    def fit_splits(*data):
        nodes = DecisionTreeClassifier().fit(*data).get_nodes()
        return [(node.column, node.threshold) for node in nodes if hasattr(node, "column")]

    for factor in (0.1, 1e-200, 1e306):
        assert fit_splits(X[order], y[order], weights[order] * factor) == fit_splits(X, y, weights)
