"""Boosted trees equal those of an exhaustive search, node for node."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

from gsml_rs import _native
from gsml_rs.validation import infer_schema
from reference_boosting import fit_reference

TABLE_COUNT = int(os.environ.get("GSML_REFERENCE_TABLES", "120"))
LOSSES = ["squared_error", "log_loss", "squared_error", "log_loss", "poisson", "gamma"]


def make_column(rng, row_count):
    """Returns the values, and whether they are category codes."""
    kind = rng.integers(8)
    values = [
        rng.normal(size=row_count),
        rng.normal(size=row_count).round(1),
        rng.integers(-150, 150, row_count),
        rng.random(row_count) < rng.choice([0.05, 0.5]),
        rng.integers(0, 4, row_count),
        rng.normal(size=row_count) * (rng.random(row_count) < 0.1),
        rng.integers(0, 5, row_count) * 2,
        rng.zipf(1.2, row_count) % 1000,
    ][kind].astype(float)
    values[rng.random(row_count) < rng.choice([0, 0, 0.02, 0.4])] = np.nan
    return values, kind >= 6


def make_case(seed):
    rng = np.random.default_rng(seed)
    row_count, loss = int(rng.choice([3, 30, 300, 1500, 9000], p=[0.04, 0.2, 0.4, 0.3, 0.06])), LOSSES[seed % 6]
    columns, is_categorical = zip(*(make_column(rng, row_count) for _ in range(rng.integers(1, 14))), strict=True)
    X, is_categorical = np.column_stack([*columns, columns[0]]), np.array([*is_categorical, is_categorical[0]])
    signal = np.sin(np.nan_to_num(X, nan=1.0)) @ rng.normal(size=X.shape[1]) + rng.normal(size=row_count) * (seed % 5)
    weights = rng.choice([0, 1, 2.5, 7], row_count) if rng.random() < 0.3 else np.ones(row_count)
    is_held_out = rng.random(row_count) < rng.choice([0, 0.2])
    weights[0], is_held_out[0] = 7 if weights.std() else 1, False
    class_count = int(rng.choice([2, 2, 3])) if loss == "log_loss" else 0
    if class_count:
        y = np.digitize(signal, [0, 1][: class_count - 1]).astype(np.uint32)
        targets = SimpleNamespace(codes=y, n_classes=class_count, weights=weights)
    else:
        y = signal.round(seed % 4) if loss == "squared_error" else np.exp(signal / 3)
        if seed % 18 == 0:
            # Two outliers that cancel in the mean leave too few bits for the other gradients on the narrow grid.
            y[:2], weights[:2], is_held_out[:2] = [1e12, -1e12], weights[0], False
        targets = SimpleNamespace(values=y[:, None], weights=weights)
    is_constrained = class_count < 3 and rng.random() < 0.3
    params = {
        "loss": loss,
        "quantile": None,
        "first_round": 0,
        "round_count": 2,
        "learning_rate": 0.3,
        "max_leaf_nodes": [2, 9, 9, None][size_kind := rng.integers(4 if row_count < 500 else 3)],
        "adapts_tree_size": bool(size_kind == 2),
        "max_depth": [None, None, 3][rng.integers(3)],
        "min_samples_leaf": int(rng.choice([1, 3, 20])),
        "max_features": int(rng.choice([X.shape[1], X.shape[1] // 2 + 1])),
        "subsample": float(rng.choice([1, 0.7])),
        "l2_regularization": float(rng.choice([0, 3])),
        "monotonic_cst": (rng.integers(-1, 2, X.shape[1]) * ~is_categorical).tolist() if is_constrained else None,
        "n_iter_no_change": None,
        "seed": seed,
    }
    if params["adapts_tree_size"] and row_count < 500:
        params["round_count"] = 5
    return X, is_categorical, y, targets, is_held_out, params


def assert_subtree_equal(nodes, index, expected):
    node = nodes[index]
    if not expected.children:
        assert node["values"] == [pytest.approx(expected.value, rel=1e-12)]
        return
    condition = tuple(node["levels"]) if "levels" in node else (node["threshold"], node["missing_left"])
    assert (node["column"], condition) == (expected.candidate.feature, expected.candidate.condition)
    for child_index, child in zip((node["left"], node["left"] + 1), expected.children, strict=True):
        assert_subtree_equal(nodes, child_index, child)


def compare_with_reference(case, thread_count, is_sparse=False):
    """Returns the bit counts of the trees' grids."""
    X, is_categorical, y, targets, is_held_out, params = case
    result = _native.fit_boosting(
        infer_schema(scipy.sparse.csr_array(X))[1] if is_sparse else [X],
        is_categorical,
        targets,
        params=params,
        validation_mask=is_held_out,
        validation_set=None,
        initial_scores=None,
        thread_count=thread_count,
        progress_callback=None,
    )
    weights, bit_counts = targets.weights * ~is_held_out, set()
    for index, (builder, root) in enumerate(
        fit_reference(X, is_categorical, y, weights, params, result["base_scores"])
    ):
        bit_counts.add(builder.bit_count)
        try:
            assert_subtree_equal(result["trees"].export_nodes(index), 0, root)
        except (AssertionError, KeyError) as error:
            error.add_note(f"seed {params['seed']}, tree {index}")
            raise
    return bit_counts


def test_trees_equal_those_of_an_exhaustive_search(monkeypatch):
    instruction_sets, bit_counts = _native.list_instruction_sets(), set()
    for seed in range(TABLE_COUNT):
        monkeypatch.setenv("GSML_SIMD", instruction_sets[seed // 6 % len(instruction_sets)])
        bit_counts |= compare_with_reference(make_case(seed), [1, 2, 7][seed // 2 % 3], is_sparse=seed % 7 >= 5)
    assert bit_counts == {31, 63}


def make_long_case(seed, X, y, **overrides):
    targets = SimpleNamespace(values=y[:, None], weights=np.ones(len(y)))
    params = make_case(seed)[-1] | {"loss": "squared_error", "adapts_tree_size": False, "max_depth": None}
    params |= {"round_count": 2, "max_features": X.shape[1], "monotonic_cst": None} | overrides
    return X, np.zeros(X.shape[1], bool), y, targets, np.zeros(len(y), bool), params


@pytest.mark.parametrize("seed", range(max(TABLE_COUNT // 60, 2)))
def test_a_long_table_of_noise_equals_the_exhaustive_search(seed):
    """Small leaves split off one large leaf, whose refined bins are cached, and the threads divide the rows."""
    rng, row_count = np.random.default_rng(seed), 40_000
    X, y = rng.normal(size=(row_count, 3)), rng.standard_t(3, row_count)
    assert compare_with_reference(make_long_case(seed, X, y, max_leaf_nodes=31), 2) == {31}


@pytest.mark.parametrize("seed", range(max(TABLE_COUNT // 120, 1)))
def test_a_table_with_more_than_256_bins_per_feature_equals_the_exhaustive_search(seed):
    """From 400,000 rows. Adjacent bins then share a code, and the threads divide the scan of merged histograms."""
    rng, row_count = np.random.default_rng(seed), 400_001
    X = rng.normal(size=(row_count, 5))
    X[:, 1], X[:, 2], X[:, 3] = X[:, 1].round(2), X[:, 2] * (X[:, 2] ** 2 > 0.1), X[:, 3].round()
    y = (X[:, :4] > [0.3, -0.2, 0.1, 0]) @ [1, 0.9, 0.8, 0.7] + rng.normal(size=row_count)
    X[rng.random(row_count) < 0.05, 0] = np.nan
    case = make_long_case(seed, X, y, max_leaf_nodes=9, round_count=1)
    assert compare_with_reference(case, [2, 1, 7][seed % 3]) == {31}
