"""Regression trees, randomized trees, constrained trees and quantiles equal those of tests/reference.py."""

import itertools
import random

import numpy as np
import pytest

import gsml_rs as g
from gsml_rs import _native
from reference import ReferenceTreeBuilder, assert_trees_equal, find_leaf
from reference_cases import (
    EXTREME_WEIGHTS,
    make_case,
    make_feature_matrix,
    make_regression_case,
    sample_monotonic_constraints,
)
from reference_forest import build_forest, compute_quantiles
from reference_random import ReferenceRandom

REGRESSION_CRITERIA = ["squared_error", "poisson", "absolute_error"]
CLASSIFICATION_CRITERIA = ["gini", "entropy"]
SPLITTERS = ["best", "random"]
SEARCH_CONFIGURATIONS = list(itertools.product(["", "pairs", "count", "bracket"], _native.list_instruction_sets()))
QUANTILES = [0.5, 0, 0.05, 0.1, 0.25, 1 / 3, 0.75, 0.9, 1]


def fit_with_every_configuration(monkeypatch, model, columns, targets, weights):
    X, y = make_feature_matrix(columns), np.array(targets)
    y = y[:, 0] if y.shape[1:] == (1,) else y
    serialized_models = set()
    for strategy, instruction_set in SEARCH_CONFIGURATIONS:
        monkeypatch.setenv("GSML_SEARCH", strategy)
        monkeypatch.setenv("GSML_SIMD", instruction_set)
        serialized_models.add(tuple(model.fit(X, y, weights)._trees.to_bytes()))
        assert len(serialized_models) == 1, (strategy, instruction_set)
    return model


def assert_tree_matches_reference(monkeypatch, seed, columns, targets, weights, params):
    tree_class = g.DecisionTreeRegressor if params["criterion"] in REGRESSION_CRITERIA else g.DecisionTreeClassifier
    tree = fit_with_every_configuration(monkeypatch, tree_class(**params, random_state=seed), columns, targets, weights)
    builder = ReferenceTreeBuilder(columns, targets, weights, **params)
    assert_trees_equal(tree, builder.build_tree(ReferenceRandom(seed).next_long()))


def assert_forest_matches_reference(monkeypatch, seed, columns, targets, weights, params):
    """Returns the fitted forest and the reference trees."""
    params = {"max_features": len(columns), "bootstrap": seed % 4 > 0} | params
    class_name = "ExtraTrees" if params["splitter"] == "random" else "RandomForest"
    class_name += "Regressor" if params["criterion"] in REGRESSION_CRITERIA else "Classifier"
    forest = getattr(g, class_name)(
        3, **{name: params[name] for name in params.keys() - {"splitter"}}, random_state=seed
    )
    fit_with_every_configuration(monkeypatch, forest, columns, targets, weights)
    expected_trees = build_forest(columns, targets, weights, 3, seed, **params)
    for tree, expected in zip(forest.estimators_, expected_trees, strict=True):
        assert_trees_equal(tree, expected)
    return forest, expected_trees


def generate_cases(case_count, row_counts, criterion, splitter, *, is_constrained=False, output_counts=(1,), **options):
    """Yields (seed, columns, targets, weights, params). Every other table has missing values and categories."""
    for seed in range(case_count):
        print(f"seed {seed}")  # pytest shows the output of a failed test, which ends with the failing seed.
        rng = random.Random(f"{seed} {criterion} {splitter} {is_constrained} {output_counts}")
        row_count, case_options = rng.randint(*row_counts), {"mixed_types": seed % 2} | options
        has_extreme_weights = seed % 11 == 10
        if criterion in REGRESSION_CRITERIA:
            case_options |= {"output_count": rng.choice(output_counts), "has_extreme_weights": has_extreme_weights}
            columns, targets, weights, params = make_regression_case(rng, row_count, criterion, **case_options)
        else:
            columns, targets, weights, params = make_case(rng, row_count, **case_options)
            if has_extreme_weights:
                weights = [rng.choice(EXTREME_WEIGHTS) for _ in targets]
            if is_constrained:
                targets, weights[1] = [0, 1, *(min(label, 1) for label in targets[2:])], weights[0]
        params |= {"criterion": criterion, "splitter": splitter}
        if is_constrained:
            params["monotonic_cst"] = sample_monotonic_constraints(rng, columns)
        if "max_features" in params:
            params["max_features"] = min(params["max_features"], len(columns))
        yield seed, columns, targets, weights, params


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("criterion", REGRESSION_CRITERIA)
def test_small_single_output_tables(monkeypatch, criterion, splitter):
    for case in generate_cases(300 if splitter == "best" else 120, (1, 24), criterion, splitter):
        assert_tree_matches_reference(monkeypatch, *case)


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("criterion", REGRESSION_CRITERIA)
def test_small_multi_output_tables(monkeypatch, criterion, splitter):
    for case in generate_cases(50, (2, 16), criterion, splitter, output_counts=(2, 2, 3, 5)):
        assert_tree_matches_reference(monkeypatch, *case)


@pytest.mark.parametrize("criterion", CLASSIFICATION_CRITERIA)
def test_classification_with_the_random_splitter(monkeypatch, criterion):
    for case in generate_cases(120, (1, 36), criterion, "random"):
        assert_tree_matches_reference(monkeypatch, *case)


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("criterion", REGRESSION_CRITERIA + CLASSIFICATION_CRITERIA)
def test_monotonic_constraints(monkeypatch, criterion, splitter):
    for case in generate_cases(200 if splitter == "best" else 80, (2, 24), criterion, splitter, is_constrained=True):
        assert_tree_matches_reference(monkeypatch, *case)


@pytest.mark.parametrize("is_constrained", [False, True])
@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("criterion", REGRESSION_CRITERIA)
def test_tables_of_hundreds_of_rows(monkeypatch, criterion, splitter, is_constrained):
    options = {"is_constrained": is_constrained, "param_probability": 0}
    for *case, params in generate_cases(4, (150, 300), criterion, splitter, **options):
        limits = {"max_depth": 4, "min_samples_leaf": [1, 1, 1, 20][case[0]]}
        assert_tree_matches_reference(monkeypatch, *case, params | limits)


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("criterion", REGRESSION_CRITERIA)
def test_forest_predictions_and_quantiles(monkeypatch, criterion, splitter):
    for seed, columns, targets, weights, params in generate_cases(48, (2, 20), criterion, splitter):
        params["min_samples_leaf"] = [1, 2, 4][seed % 3]
        forest, trees = assert_forest_matches_reference(monkeypatch, seed, columns, targets, weights, params)
        # Shuffling each column gives combinations of values that are not in the training set.
        rng = random.Random(seed)
        query_columns = [column + rng.sample(column, len(column)) for column in columns]
        X, rows = make_feature_matrix(query_columns), list(zip(*query_columns, strict=True))
        means = [float(sum(find_leaf(tree, row).values[0] for tree in trees) / len(trees)) for row in rows]
        assert forest.predict(X) == pytest.approx(means, rel=0, abs=2e-15 * np.abs(targets).max())
        assert forest.predict_quantiles(X, QUANTILES).tolist() == [
            compute_quantiles(trees, row, QUANTILES) for row in rows
        ]


@pytest.mark.parametrize(
    ("criterion", "splitter", "options"),
    [
        ("squared_error", "best", {"output_counts": (2, 3)}),
        ("squared_error", "best", {"is_constrained": True}),
        ("gini", "best", {"is_constrained": True}),
        ("gini", "random", {}),
    ],
    ids=str,
)
def test_multi_output_constrained_and_classification_forests(monkeypatch, criterion, splitter, options):
    for case in generate_cases(24, (2, 20), criterion, splitter, **options):
        assert_forest_matches_reference(monkeypatch, *case)


def test_random_thresholds_when_the_feature_range_overflows(monkeypatch):
    columns, targets = [[-1.7e308, -1e308, 0.0, 5e-324, 1e308, 1.7e308]], [(float(index),) for index in range(6)]
    for seed in range(20):
        params = {"criterion": "squared_error", "splitter": "random"}
        assert_tree_matches_reference(monkeypatch, seed, columns, targets, [1] * 6, params)


@pytest.mark.parametrize(
    ("class_name", "params"),
    [
        ("DecisionTreeRegressor", {}),
        ("DecisionTreeRegressor", {"criterion": "poisson", "max_features": 3}),
        ("DecisionTreeRegressor", {"criterion": "absolute_error", "max_depth": 6}),
        ("DecisionTreeRegressor", {"max_leaf_nodes": 50, "monotonic_cst": [1, 0, -1, 0, 0, 0]}),
        ("ExtraTreeRegressor", {}),
        ("RandomForestRegressor", {"n_estimators": 3, "min_samples_leaf": 5}),
        ("ExtraTreesRegressor", {"n_estimators": 3, "min_samples_leaf": 5}),
        ("ExtraTreesClassifier", {"n_estimators": 3}),
    ],
    ids=str,
)
def test_results_are_bit_identical_for_any_thread_count(class_name, params):
    rng, row_count = np.random.default_rng(1), 20_000
    values = np.column_stack([rng.normal(size=(row_count, 4)), rng.integers(0, 30, size=(row_count, 2))])
    y = np.exp((values[:, 0] + values[:, 1] * values[:, 3] + values[:, 5] % 3 + rng.normal(size=row_count)) / 3)
    y = np.digitize(y, [1, 2]) if class_name.endswith("Classifier") else y
    values[rng.random(row_count) < 0.1, 2] = np.nan
    X, weights = make_feature_matrix([*values.T[:5], values[:, 5].astype(str).tolist()]), rng.random(row_count)
    results = set()
    for n_jobs in (1, 2, 7):
        model = getattr(g, class_name)(**params, n_jobs=n_jobs).fit(X, y, weights)
        arrays = [model.predict(X), model.apply(X), model.feature_importances_]
        if hasattr(model, "predict_quantiles"):
            arrays.append(model.predict_quantiles(X, QUANTILES))
        results.add((*model._trees.to_bytes(), *(array.tobytes() for array in arrays)))
    assert len(results) == 1
