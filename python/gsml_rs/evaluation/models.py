"""The models that can be selected by name, with the preprocessing that each requires."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl
from sklearn.pipeline import Pipeline

from .. import estimators
from ..estimators.decision import Calibration, DecisionModel
from ..preprocessing import DummyEncoder, MeanImputer, MostFrequentImputer
from .data import LabeledData
from .tasks import Task

# With more categories in total, logistic regression gets its dummies as a sparse matrix.
_MAX_DENSE_CATEGORY_COUNT = 100

MODEL_CLASSES: dict[Task, dict[str, Any]] = {
    "classification": {
        "forest": estimators.RandomForestClassifier,
        "tree": estimators.DecisionTreeClassifier,
        "extra-trees": estimators.ExtraTreesClassifier,
        "boosting": estimators.GradientBoostingClassifier,
        "logistic": estimators.LogisticRegression,
    },
    "regression": {
        "forest": estimators.RandomForestRegressor,
        "tree": estimators.DecisionTreeRegressor,
        "extra-trees": estimators.ExtraTreesRegressor,
        "boosting": estimators.GradientBoostingRegressor,
    },
}


class Decision(NamedTuple):
    """The parameters of a `DecisionModel`, other than its model."""

    positive_label: Any
    threshold: float | None
    calibration: Calibration | None


@dataclass(frozen=True)
class ModelConfig:
    name: str
    """A key of `MODEL_CLASSES[task]`."""
    seed: int = 0
    params: dict[str, Any] = field(default_factory=dict)
    task: Task = "classification"
    decision: Decision | None = None


def get_parameter_names(model_names: list[str], task: Task) -> list[str]:
    """Returns the parameters that all of the models have."""
    first, *others = (MODEL_CLASSES[task][name]().get_params() for name in model_names)
    return [name for name in first if all(name in params for params in others)]


def fit_model(config: ModelConfig, data: LabeledData, *, show_progress: bool = False) -> Any:
    """Returns a fitted estimator; for logistic regression, a pipeline that imputes and encodes first.

    With `config.decision`, a `DecisionModel` wraps it.
    """
    model = _fit_estimator(config, data, show_progress)
    return DecisionModel(model, *config.decision) if config.decision else model


def _fit_estimator(config: ModelConfig, data: LabeledData, show_progress: bool) -> Any:
    model_class = MODEL_CLASSES[config.task][config.name]
    if model_class is estimators.LogisticRegression:
        return _fit_logistic_pipeline(config, data)
    model = model_class(**{"random_state": config.seed} | config.params)
    if not hasattr(model, "verbose") or "verbose" in config.params:
        return model.fit(*data, data.weights)
    return model.set_params(verbose=show_progress).fit(*data, data.weights).set_params(verbose=0)


def _fit_logistic_pipeline(config: ModelConfig, data: LabeledData) -> Pipeline:
    X = data.X[[column.name for column in data.X if column.null_count() < len(column)]]
    mean_columns = [column.name for column in X if column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime)]
    categorical_columns = [column.name for column in X if column.dtype == pl.String]
    is_sparse = sum(X[name].n_unique() for name in categorical_columns) > _MAX_DENSE_CATEGORY_COUNT
    transformers = [
        ("means", MeanImputer(mean_columns)),
        ("modes", MostFrequentImputer([name for name in X.columns if name not in set(mean_columns)])),
        ("dummies", DummyEncoder(categorical_columns, sparse_output=is_sparse)),
    ]
    steps = [(name, transformer) for name, transformer in transformers if transformer.columns]
    return Pipeline([*steps, ("model", estimators.LogisticRegression(**config.params))]).fit(
        X, data.y, model__sample_weight=data.weights
    )
