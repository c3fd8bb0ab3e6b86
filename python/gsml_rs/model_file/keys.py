"""Every kind and key that a model file stores. These strings are the format, and must not change."""

from typing import NamedTuple

from ..estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    LogisticRegression,
    RandomForestClassifier,
    RandomForestRegressor,
)
from ..preprocessing import DummyEncoder, GroupMedianImputer, MeanImputer, MostFrequentImputer

PIPELINE_KIND = "Pipeline"
DECISION_KIND = "DecisionModel"
DECISION_KEYS = ("kind", "model", "positive", "threshold", "calibration")
CALIBRATION_KEYS = ("slope", "intercept", "smoothing")


class StoredKind(NamedTuple):
    model_class: type
    attributes: dict[str, str]
    """By key, the attributes that are stored unchanged."""
    converted_keys: tuple[str, ...]
    """The keys whose values `models.py` converts."""


# The fields of `Schema`: "width" is `n_features`, "kinds" is `feature_types`, "levels" is `categories` and "gaps"
# is `features_with_missing`.
_SCHEMA_KEYS = ("width", "names", "column_labels", "kinds", "levels", "gaps")
_TREE_KEYS = (*_SCHEMA_KEYS, "trees")
_FOREST_KEYS = (*_TREE_KEYS, "sampling")
_CLASSIFIER = {"classes": "classes_"}
_REGRESSOR = {"outputs": "n_outputs_"}
_TREE = {"grown_by": "_fitted_criterion", "max_features": "_fitted_max_features"}
_FOREST = _TREE | {"fingerprint": "_training_data_hash", "oob_score": "oob_score_"}
_BOOSTING = {
    "grown_by": "_fitted_criterion",
    "train_losses": "train_losses_",
    "validation_losses": "validation_losses_",
}
_BOOSTING_KEYS = (*_TREE_KEYS, "base_scores", "link")
STORED_KINDS = {
    "DecisionTreeClassifier": StoredKind(DecisionTreeClassifier, _TREE | _CLASSIFIER, _TREE_KEYS),
    "DecisionTreeRegressor": StoredKind(DecisionTreeRegressor, _TREE | _REGRESSOR, _TREE_KEYS),
    "ExtraTreeClassifier": StoredKind(ExtraTreeClassifier, _TREE | _CLASSIFIER, _TREE_KEYS),
    "ExtraTreeRegressor": StoredKind(ExtraTreeRegressor, _TREE | _REGRESSOR, _TREE_KEYS),
    "RandomForestClassifier": StoredKind(RandomForestClassifier, _FOREST | _CLASSIFIER, _FOREST_KEYS),
    "RandomForestRegressor": StoredKind(RandomForestRegressor, _FOREST | _REGRESSOR, _FOREST_KEYS),
    "ExtraTreesClassifier": StoredKind(ExtraTreesClassifier, _FOREST | _CLASSIFIER, _FOREST_KEYS),
    "ExtraTreesRegressor": StoredKind(ExtraTreesRegressor, _FOREST | _REGRESSOR, _FOREST_KEYS),
    "GradientBoostingClassifier": StoredKind(GradientBoostingClassifier, _BOOSTING | _CLASSIFIER, _BOOSTING_KEYS),
    "GradientBoostingRegressor": StoredKind(GradientBoostingRegressor, _BOOSTING | _REGRESSOR, _BOOSTING_KEYS),
    "LogisticRegression": StoredKind(
        LogisticRegression,
        {
            **_CLASSIFIER,
            "coef": "coef_",
            "intercept": "intercept_",
            "losses": "losses_",
            "n_iter": "n_iter_",
            "means": "_feature_means",
            "solver": "solver_",
        },
        (*_SCHEMA_KEYS, "inference"),
    ),
    "MeanImputer": StoredKind(MeanImputer, {"means": "means_"}, ("names",)),
    "MostFrequentImputer": StoredKind(MostFrequentImputer, {"values": "values_"}, ("names",)),
    "GroupMedianImputer": StoredKind(
        GroupMedianImputer, {"column": "column_", "by": "by_", "median": "median_", "medians": "medians_"}, ("names",)
    ),
    "DummyEncoder": StoredKind(DummyEncoder, {"levels": "levels_", "kinds": "_feature_types"}, ("names",)),
}
OPTIONAL_KEYS = frozenset({"max_features", "oob_score", "solver"})
# Per-row results that only format 1 stores. They are loaded, and never written.
FORMAT_1_ATTRIBUTES = {"oob_decision_function": "oob_decision_function_"}

SAMPLING_KEYS = ("shape", "trees", "seed", "draws", "feature_sampling", "max_features", "allows_holdout", "weights")
SOURCE_KEYS = ("target", "separator", "digest", "columns", "summaries", "positive")
COLUMN_FORMAT_KEYS = ("kind", "missing", "decimal", "unit", "coerce", "date_order", "date_format", "min_year")
COLUMN_SUMMARY_KEYS = ("row_count", "missing_count", "singleton_count", "cut_points", "counts_below", "counts_above")
