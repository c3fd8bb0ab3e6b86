"""Lazy prediction on the partitions of a Dask frame."""

from typing import Any

import pandas as pd
from dask.delayed import delayed

from ..pipelines import split_pipeline


def _predict_targets(partition: Any, model: Any) -> Any:
    predictions = model.predict(partition)
    if predictions.ndim == 2:
        return pd.DataFrame(predictions, partition.index)
    return pd.Series(predictions, partition.index, object if predictions.dtype.kind in "OUS" else None, "prediction")


def _predict_probabilities(partition: Any, model: Any) -> Any:
    return pd.DataFrame(model.predict_proba(partition), partition.index, model.classes_)


def _map_partitions(function: Any, model: Any, X: Any) -> Any:
    split_pipeline(model)
    if not hasattr(X, "map_partitions"):
        raise TypeError(
            f"X must be a Dask data frame, got {type(X).__name__}; use the model's own methods for other input"
        )
    # As a separate task, the model is transferred once to each worker.
    return X.map_partitions(function, delayed(model, traverse=False), meta=function(X._meta, model))


def predict(model: Any, X: Any) -> Any:
    """Predicts labels or values lazily, one partition at a time.

    Parameters
    ----------
    model : classifier, regressor or Pipeline
        A fitted gsml_rs classifier or regressor, or a pipeline that ends in one.
    X : dask.dataframe.DataFrame
        The input samples.

    Returns
    -------
    dask.dataframe.Series or dask.dataframe.DataFrame
        The predictions, with the index of X. With several outputs, a frame with the columns 0, 1, ...
    """
    return _map_partitions(_predict_targets, model, X)


def predict_proba(model: Any, X: Any) -> Any:
    """Predicts class probabilities lazily, one partition at a time.

    Parameters
    ----------
    model : classifier or Pipeline
        A fitted gsml_rs classifier, or a pipeline that ends in one.
    X : dask.dataframe.DataFrame
        The input samples.

    Returns
    -------
    dask.dataframe.DataFrame
        One column for each class, with the index of X.
    """
    if not hasattr(estimator := split_pipeline(model).estimator, "predict_proba"):
        raise TypeError(f"model must be a classifier to predict probabilities, got {type(estimator).__name__}")
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise ValueError(f"predict_proba requires a single output, but the model has {estimator.n_outputs_} outputs")
    return _map_partitions(_predict_probabilities, model, X)
