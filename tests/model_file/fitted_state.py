"""The training data of the files in tests/models, and every documented result of a fitted model.

A release records its results with `get_fitted_state`, so this module uses the documented API only.
"""

import json
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

import gsml_rs as g
from samples import make_mixed_dataset

ATTRIBUTES = [
    *["classes_", "n_features_in_", "feature_names_in_", "feature_importances_", "expected_value_"],
    *["oob_score_", "oob_decision_function_", "coef_", "intercept_", "n_iter_", "losses_"],
    *["means_", "values_", "medians_", "median_", "levels_"],
]
METHODS = ["predict", "predict_proba", "apply", "shap_values", "decision_function"]
SPLIT_FIELDS = ["column", "left", "right", "weight", "missing_left", "threshold", "levels"]


def make_high_cardinality_dataset():
    """`city` has 80 categories of skewed frequency. `site` is constant, so no split uses it."""
    random = g.JavaRandom(1)
    cities = [random.next_int(1 + random.next_int(80)) for _ in range(400)]
    X = pl.DataFrame(
        {
            "city": [None if city == 7 else f"city {city:02}" for city in cities],
            "site": ["main"] * len(cities),
            "load": [random.next_int(100) / 4 for _ in cities],
        }
    )
    return X, np.array([(city * 7 + (random.next_int(6) == 0)) % 3 for city in cities])


def make_temporal_dataset():
    random = g.JavaRandom(2)
    numbers = [random.next_int(1000) for _ in range(60)]
    X = pl.DataFrame(
        {
            "day": [date(2024, 1, 1 + number % 3) for number in numbers],
            "start": [datetime(2024, 1, 1) + timedelta(minutes=number) for number in numbers],
            "clock": [time(number % 24, 30) for number in numbers],
            "wait": [timedelta(seconds=number) for number in numbers],
            "size": [None if number % 7 == 0 else number / 8 for number in numbers],
        }
    )
    return X, np.array([number % 24 + number % 3 > 12 for number in numbers])


def make_array_dataset():
    X, y = make_mixed_dataset()
    return X.select("size", "grade").to_numpy(), y


def make_sample_weights(row_count):
    random = g.JavaRandom(3)
    return np.array([0.0 if row % 11 == 0 else 5 * random.next_double() for row in range(row_count)])


def make_training_data(name):
    if "categories" in name:
        return make_high_cardinality_dataset()
    if "temporal" in name:
        return make_temporal_dataset()
    return make_array_dataset() if "array" in name else make_mixed_dataset()


def get_fitted_state(model, X, y):
    """JSON values by attribute or method name. A call that raises is recorded as None."""
    if hasattr(model, "steps"):
        state = {}
        for name, step in model.steps:
            state[name] = get_fitted_state(step, X, y)
            X = step.transform(X) if hasattr(step, "transform") else X
        return state
    state = {"params": model.get_params()} | {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}
    state |= {name: getattr(model, name)(X[:12]) for name in METHODS if hasattr(model, name)}
    if hasattr(model, "transform"):
        state["transform"] = model.transform(X[:12]).to_dict(as_series=False)
    if hasattr(model, "get_nodes"):
        state["nodes"], state["text"] = list(map(describe_node, model.get_nodes())), g.format_tree(model)
    if hasattr(model, "estimators_"):
        state["trees"] = [list(map(describe_node, tree.get_nodes())) for tree in model.estimators_]
        state["samples"] = call_or_none(lambda: model.estimators_samples_)
        state["features"] = call_or_none(lambda: model.estimators_features_)
        state["permutation"] = call_or_none(lambda: model.oob_permutation_importances(X, y).importances)
    return json.loads(json.dumps(convert_to_json(state)))


def describe_node(node):
    return [
        getattr(node, name) for name in (SPLIT_FIELDS if hasattr(node, "column") else ["label", "weight", "shares"])
    ]


def call_or_none(function):
    try:
        return function()
    except ValueError, AttributeError:
        return None


def convert_to_json(value):
    if isinstance(value, np.ndarray | np.generic):
        return convert_to_json(value.tolist())
    if isinstance(value, dict):
        return {str(key): convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(convert_to_json, value))
    return str(value) if isinstance(value, date | time | timedelta) else value
