"""`gsml predict`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..evaluation import get_model_task, get_positive_index, predict_class_indices, predict_interval
from ..evaluation.drift import get_stored_summaries
from ..evaluation.labels import find_positive_index
from ..pipelines import compute_feature_contributions, split_pipeline
from ..progress import open_progress_bar
from ..table import ReadOptions, read_in_batches
from ..table.model_format import get_model_format
from ..table.options import find_column
from ..table.parsing import format_values
from ..validation.categories import ignore_unseen_categories
from ..validation.columns import make_unique_name
from .drift import report_drift
from .model import load_single_output_model
from .output import is_progress_enabled, print_diagnostic
from .writers import open_writer

_REASON_COUNT = 3
# Probabilities and SHAP values are computed for this many values at a time.
_BATCH_VALUES = 4_000_000


@dataclass(frozen=True)
class PredictOptions:
    output_path: Path | None
    keep: list[str]
    proba: bool
    interval: float | None
    """The nominal coverage of the prediction interval."""
    explain: bool
    positive: str | None
    """The class that `explain` gives reasons for, among two."""
    as_json: bool


def _check_options(model_path: Path, estimator: Any, options: PredictOptions) -> None:
    description = f"{model_path} contains the model {type(estimator).__name__}"
    if options.proba and get_model_task(estimator) == "regression":
        raise ValueError(f"--proba requires a classifier, but {description}; a regression forest has --interval")
    if options.interval is None:
        return
    if not 0 < options.interval < 1:
        raise ValueError(f"--interval must be a fraction in (0, 1), such as 0.9, got {options.interval:g}")
    if not hasattr(estimator, "predict_quantiles"):
        raise ValueError(f"--interval requires a regression forest (--model forest or extra-trees), but {description}")
    if not estimator._supports_quantiles:
        raise ValueError(
            f"--interval requires the training targets of each leaf, which {model_path} does not store; "
            "run gsml train with --store-leaf-targets, or in Python save with store_leaf_targets=True"
        )


def _select_explained_class(model: Any, options: PredictOptions) -> int | None:
    """Returns the index of the positive class; None if each row's own prediction is explained."""
    labels = model.classes_.tolist() if hasattr(model, "classes_") else []
    if not options.explain or len(labels) != 2:
        if options.positive is not None:
            raise ValueError("--positive requires --explain and a model with 2 classes")
        return None
    if options.positive is not None:
        return find_positive_index(labels, options.positive)
    if (index := get_positive_index(model)) is None:
        print_diagnostic(f"note: the reasons are for the class {labels[1]!r}; --positive selects the other")
    return 1 if index is None else index


def run_predict(model_path: Path, file: str, read_options: dict[str, Any], options: PredictOptions) -> None:
    model, row_count = load_single_output_model(model_path), 0
    estimator = split_pipeline(model).estimator
    _check_options(model_path, estimator, options)
    is_regression = get_model_task(model) == "regression"
    build_classification_columns = partial(_build_classification_columns, _select_explained_class(model, options))
    build_columns = _build_regression_columns if is_regression else build_classification_columns
    output_count = 1 if is_regression else len(estimator.classes_)
    values_per_row = output_count * (estimator.n_features_in_ if options.explain else 1)
    batch_size = max(64, _BATCH_VALUES // values_per_row)
    with (
        report_drift(get_stored_summaries(model)) as monitor,
        open_writer(options.output_path, as_json=options.as_json) as writer,
        open_progress_bar("Rows", None, enabled=is_progress_enabled() and not writer.is_terminal) as report_progress,
    ):
        for table in read_in_batches(file, ReadOptions(columns=options.keep, **read_options), get_model_format(model)):
            monitor.add_batch(table.frame)
            copied_names = dict.fromkeys(find_column(name, list(table.raw_columns)) for name in options.keep)
            for start in range(0, max(1, len(table.frame)), batch_size):
                rows = slice(start, start + batch_size)
                predicted = build_columns(model, table.frame[rows], options)
                used_names = {column.name for column in predicted}
                copied = [
                    table.raw_columns[name][rows].alias(make_unique_name(name, used_names)) for name in copied_names
                ]
                writer.write_frame(pl.DataFrame([*copied, *predicted]))
                row_count += len(predicted[0])
                if report_progress:
                    report_progress(row_count)
    for message in table.excluded_rows.format_messages():
        print_diagnostic(f"note: {message}")


def _build_regression_columns(model: Any, X: pl.DataFrame, options: PredictOptions) -> list[pl.Series]:
    columns = [pl.Series("prediction", model.predict(X).ravel())]
    # The predictions above have already reported the unseen categories.
    with ignore_unseen_categories():
        if options.interval is not None:
            lower, upper = predict_interval(model, X, options.interval).T
            columns += [pl.Series("lower", lower), pl.Series("upper", upper)]
        if options.explain:
            contributions = compute_feature_contributions(model, X, np.zeros(len(X), np.intp))
            magnitudes = np.abs(contributions)
            # The target has an arbitrary scale, so the threshold for rounding errors is relative.
            relevance = magnitudes / np.maximum(magnitudes.max(axis=1, keepdims=True), np.finfo(float).tiny)
            columns += _build_reason_columns(X, contributions, relevance)
    return columns


def _build_classification_columns(
    explained_class: int | None, model: Any, X: pl.DataFrame, options: PredictOptions
) -> list[pl.Series]:
    labels, class_indices = model.classes_.tolist(), predict_class_indices(model, X)
    is_builtin = all(type(label).__module__ in ("builtins", "datetime", "decimal") for label in labels)
    columns = [pl.Series("prediction", labels if is_builtin else list(map(str, labels))).gather(class_indices)]
    # The predictions above have already reported the unseen categories.
    with ignore_unseen_categories():
        if options.proba:
            probabilities = model.predict_proba(X).T
            columns += [
                pl.Series(f"proba_{label}", values) for label, values in zip(labels, probabilities, strict=True)
            ]
        if options.explain:
            explained_classes = class_indices if explained_class is None else np.full(len(X), explained_class)
            contributions = compute_feature_contributions(model, X, explained_classes)
            columns += _build_reason_columns(X, contributions, contributions)
    return columns


def _build_reason_columns(
    X: pl.DataFrame, contributions: NDArray[np.float64], relevance: NDArray[np.float64]
) -> list[pl.Series]:
    """Lists the features of the greatest positive `relevance`, each with its value and its contribution."""

    def format_column(column: pl.Series) -> pl.Series:
        return format_values(column) if column.dtype == pl.Duration else column.cast(pl.String)

    rows, columns = np.arange(len(X)), []
    descriptions = pl.concat(f"{column.name} = " + format_column(column.alias("")).fill_null("missing") for column in X)
    for rank, features in enumerate(np.argsort(-relevance, axis=1, kind="stable")[:, :_REASON_COUNT].T, 1):
        # Three significant digits, written as 1230 instead of 1.23e+03.
        texts = [f" ({float(f'{value:.3g}'):+g})" for value in contributions[rows, features]]
        suffixes = pl.Series(texts, dtype=pl.String).set(pl.Series(relevance[rows, features] <= 1e-12), None)
        columns.append((descriptions.gather(features * len(X) + rows) + suffixes).alias(f"reason_{rank}"))
    return columns
