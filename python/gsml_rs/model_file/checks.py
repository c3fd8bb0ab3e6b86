"""Validation of the values read from a model file."""

import math
from datetime import datetime
from itertools import pairwise
from typing import Any, get_args

import numpy as np
from sklearn.base import is_regressor

from .. import _native, limits
from ..estimators import LogisticRegression
from ..estimators.boosting import BaseGradientBoosting
from ..estimators.fitted_tree import NO_CHILD
from ..estimators.forest import FEATURE_SAMPLING_MODES, VOTING_MODES
from ..estimators.logistic_solvers import ALGORITHM_NAMES
from ..estimators.tree import BaseDecisionTree
from ..preprocessing import DummyEncoder, MeanImputer, MostFrequentImputer
from ..validation import Schema
from ..validation.columns import FeatureType
from .boosting import check_boosted_model
from .errors import check_field, check_known
from .keys import SAMPLING_KEYS


def are_distinct_strings(values: Any) -> bool:
    return (
        isinstance(values, list | tuple)
        and all(type(value) is str for value in values)
        and len(set(values)) == len(values)
    )


def check_integer(field: str, value: Any, low: int, high: int) -> None:
    check_field(type(value) is int and low <= value <= high, field, f"an integer in [{low}, {high}], got {value!r}")


def _is_finite(value: Any) -> bool:
    return type(value) is float and math.isfinite(value)


def _check_array(field: str, array: Any, shape: tuple[int, ...]) -> None:
    is_valid = array.dtype == np.float64 and array.shape == shape and np.isfinite(array).all()
    check_field(is_valid, field, f"a finite float64 array of shape {shape}")


def check_schema(schema: Schema) -> None:
    check_integer("width", schema.n_features, 1, limits.COLUMNS.maximum)
    for field, names in {"names": schema.names, "column_labels": schema.column_labels}.items():
        is_valid = names is None or (are_distinct_strings(names) and len(names) == schema.n_features)
        check_field(is_valid, field, f"{schema.n_features} distinct strings")
    for column in [*schema.feature_types, *schema.features_with_missing]:
        check_integer("each column index", column, 0, schema.n_features - 1)
    check_known("column kind", schema.feature_types.values(), get_args(FeatureType))
    categorical_columns = {column for column, feature_type in schema.feature_types.items() if feature_type == "text"}
    is_valid = schema.categories.keys() == categorical_columns and all(
        map(are_distinct_strings, schema.categories.values())
    )
    check_field(is_valid, "levels", "distinct strings for each categorical column")


def check_sampling(sampling: dict[str, Any]) -> None:
    check_known("sampling key", sampling, SAMPLING_KEYS)
    check_known("feature_sampling", [sampling["feature_sampling"]], FEATURE_SAMPLING_MODES)
    (row_count, feature_count), weights = sampling["shape"], sampling["weights"]
    check_integer("sampling.shape[0]", row_count, 1, limits.ROWS.maximum)
    check_integer("sampling.shape[1]", feature_count, 1, limits.COLUMNS.maximum)
    check_integer("sampling.max_features", sampling["max_features"], 1, feature_count)
    check_integer("sampling.draws", 1 if sampling["draws"] is None else sampling["draws"], 1, 2**31 - 1)
    check_integer("sampling.seed", sampling["seed"], -(2**63), 2**63 - 1)
    check_field(type(sampling["allows_holdout"]) is bool, "sampling.allows_holdout", "a boolean")
    if isinstance(weights, dict):
        check_field(type(weights["digest"]) is str, "sampling.weights.digest", "a string")
        check_integer("sampling.weights.positive_count", weights["positive_count"], 1, row_count)
    elif weights is not None:
        _check_array("sampling.weights", weights, (row_count,))


def _count_classes(classes: Any) -> int:
    is_vector = isinstance(classes, np.ndarray) and classes.ndim == 1 and classes.size
    is_sorted = is_vector and all(first < second for first, second in pairwise(classes))
    check_field(is_sorted, "classes", "a non-empty, strictly ascending array")
    return len(classes)


def check_estimator(model: Any) -> None:
    if is_regressor(model):
        check_integer("outputs", output_count := model.n_outputs_, 1, 2**32 - 1)
    else:
        has_several_outputs = type(model.classes_) is list and len(model.classes_) > 1
        output_count = sum(map(_count_classes, model.classes_ if has_several_outputs else [model.classes_]))
    if isinstance(model, LogisticRegression):
        _check_linear_model(model, model._schema)
    else:
        _check_tree_model(model, model._schema, output_count)


def _check_tree_model(model: Any, schema: Schema, output_count: int) -> None:
    trees = model._trees
    category_counts = [
        len(schema.categories[column]) if column in schema.categories else None for column in range(schema.n_features)
    ]
    check_field(
        trees.is_compatible_with_schema(category_counts)
        and trees.prediction_count == output_count
        and trees.is_regressor == (is_regressor(model) or model.n_outputs_ > 1),
        "trees",
        "consistent with the keys 'kind', 'kinds', 'levels' and 'classes' or 'outputs'",
    )
    check_known("criterion", [model._fitted_criterion], model._CRITERIA)
    if isinstance(model, BaseGradientBoosting):
        check_boosted_model(model)
        return
    if trees.is_regressor and not is_regressor(model):
        _check_leaf_probabilities(model)
    check_integer("max_features", getattr(model, "_fitted_max_features", 1), 1, schema.n_features)
    if isinstance(model, BaseDecisionTree):
        check_integer("the number of trees", len(trees), 1, 1)
        return
    check_known("voting", [model._voting_mode], VOTING_MODES)
    check_integer("fingerprint", model._training_data_hash, 0, 2**64 - 1)
    check_field(type(getattr(model, "oob_score_", 0.0)) is float, "oob_score", "a float")
    if (state := model._bootstrap_state) is None:
        return
    check_integer("sampling.shape[1]", state.sampler_params["shape"][1], schema.n_features, schema.n_features)
    check_integer("sampling.trees", state.sampler_params["trees"], len(trees), len(trees))
    if (probabilities := getattr(model, "oob_decision_function_", None)) is not None:
        shape = (state.row_count, output_count)
        check_field(
            probabilities.dtype == np.float64 and probabilities.shape == shape,
            "oob_decision_function",
            f"a float64 array of shape {shape}",
        )


def _check_leaf_probabilities(model: Any) -> None:
    """A classifier with several outputs has regression trees, whose leaves the native reader does not restrict."""
    class_counts = model._get_class_counts()
    output_offsets = np.cumsum([0, *class_counts[:-1]])
    for tree_index in range(len(model._trees)):
        tree = model._trees.slice_trees(tree_index, tree_index + 1)
        is_leaf = _native.export_tree_structure(tree)["left_children"] == NO_CHILD
        values = _native.compute_node_statistics(tree, model._fitted_criterion, class_counts)["values"]
        probabilities = values.reshape(len(is_leaf), -1)[is_leaf]
        is_valid = (probabilities >= 0).all() and np.allclose(
            np.add.reduceat(probabilities, output_offsets, axis=1), 1, rtol=0, atol=1e-7
        )
        check_field(is_valid, "each leaf", "a probability distribution for each output")


def _check_linear_model(model: Any, schema: Schema) -> None:
    class_count = len(model.classes_)
    output_count = 1 if class_count == 2 else class_count
    check_field(class_count > 1 and type(model.classes_) is not list, "classes", "two or more labels")
    check_field(not schema.categories, "levels", "empty for logistic regression")
    _check_array("means", model._feature_means, (schema.n_features,))
    _check_array("coef", model.coef_, (output_count, schema.n_features))
    _check_array("intercept", model.intercept_, (output_count,))
    _check_array("losses", model.losses_, (len(model.losses_),))
    check_field(model.n_iter_.shape == (1,), "n_iter", "an array of shape (1,)")
    check_known("solver", [getattr(model, "solver_", "lbfgs")], ALGORITHM_NAMES)
    if inference := model._inference:
        errors, shape = inference.standard_errors, (class_count - 1, schema.n_features + 1)
        is_valid = errors.dtype == np.float64 and errors.shape == shape and not (errors < 0).any()
        check_field(is_valid, "inference.standard_errors", f"a non-negative float64 array of shape {shape}")
        check_field(type(inference.is_weighted) is bool, "inference.is_weighted", "a boolean")
        for indices in (inference.collinear_features, inference.separating_features):
            check_field(type(indices) is list, "each set of features in inference", "a list")
            for index in indices:
                check_integer("each feature index in inference", index, 0, schema.n_features - 1)


def check_transformer(transformer: Any) -> None:
    if isinstance(transformer, MeanImputer):
        columns = set(transformer.means_)
        is_valid = all(
            _is_finite(mean) or (type(mean) is datetime and not mean.tzinfo) for mean in transformer.means_.values()
        )
        check_field(is_valid, "means", "finite floats or naive datetimes")
    elif isinstance(transformer, MostFrequentImputer):
        columns = set(transformer.values_)
        is_valid = not any(
            isinstance(value, list | tuple | dict | np.ndarray | None) for value in transformer.values_.values()
        )
        check_field(is_valid, "values", "scalars")
    elif isinstance(transformer, DummyEncoder):
        columns = set(transformer.levels_)
        check_field(
            all(categories and are_distinct_strings(categories) for categories in transformer.levels_.values()),
            "levels",
            "distinct strings",
        )
        check_field(type(transformer.sparse_output) is bool, "sparse_output", "a boolean")
        is_valid = transformer._feature_types.keys() in (columns, set(transformer.feature_names_in_))
        check_field(is_valid, "kinds", "given for the columns of the key 'levels' or 'names'")
        check_known("column kind", transformer._feature_types.values(), get_args(FeatureType))
    else:
        columns = {transformer.column_, *transformer.by_}
        check_field(are_distinct_strings(transformer.by_) and transformer.by_, "by", "distinct strings")
        check_field(
            all(type(key) is tuple and len(key) == len(transformer.by_) for key in transformer.medians_),
            "each key of medians",
            f"a tuple of {len(transformer.by_)}",
        )
        check_field(
            all(map(_is_finite, [transformer.median_, *transformer.medians_.values()])), "each median", "a finite float"
        )
    check_field(columns <= set(transformer.feature_names_in_), "each transformed column", "in names")
