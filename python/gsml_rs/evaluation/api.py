"""`gsml train` as a function of a data frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import polars as pl

from ..pipelines import get_input_types
from .columns import ColumnSelection, select_columns, select_test_columns
from .errors import SettingError
from .results import TrainingResult
from .settings import TrainingSettings
from .tasks import Task, infer_task
from .training import run_training


def _convert_table(parameter: str, table: Any) -> pl.DataFrame:
    """Returns a polars frame in which every missing value is null, and every category a string."""
    if not isinstance(frame := nw.from_native(table, eager_only=True, pass_through=True), nw.DataFrame):
        raise TypeError(f"{parameter} must be a pandas, polars or pyarrow data frame, got {type(table).__name__}")

    def convert_column(column: pl.Series) -> pl.Series:
        if column.dtype in (pl.Categorical, pl.Enum):
            return column.cast(pl.String)
        return column.fill_nan(None) if column.dtype.is_float() else column

    return pl.DataFrame([convert_column(column.alias("")).alias(column.name) for column in frame.to_polars()])


def train_model(
    table: Any,
    target: str,
    *,
    model: str = "forest",
    params: Mapping[str, Any] | None = None,
    tune: int = 0,
    metric: str | None = None,
    positive: Any = None,
    threshold: float | str | None = None,
    calibrate: bool = False,
    time: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    drop: Sequence[str] = (),
    use: Sequence[str] = (),
    task: Task | None = None,
    test_size: float = 0.25,
    test_table: Any = None,
    seed: int = 0,
    show_progress: bool = False,
) -> TrainingResult:
    """Selects, fits and scores a model, as `gsml train` does.

    The model, its parameters, its calibration and its threshold depend only on the training rows.

    Parameters
    ----------
    table : data frame
        A pandas, polars or pyarrow frame with the features and the target. Rows without a target are excluded.
    target : str
        The column to predict.
    model : {"forest", "tree", "extra-trees", "logistic", "boosting", "auto"}, default "forest"
        "auto" cross-validates the others and keeps the best.
    params : dict, optional
        Parameters of the model, which tuning leaves unchanged.
    tune : int, default 0
        The number of sampled configurations to cross-validate, in addition to the default ones.
    metric : str, optional
        The score that ranks the candidates, by its key in `metrics`. By default, "log_loss" or "rmse".
    positive : label, optional
        The class of interest among two. By default, the rarer one in the training rows.
    threshold : float or str, optional
        The probability from which the positive class is predicted, or a rule that selects it on out-of-fold
        predictions: "f1", "recall=0.7" or "precision=0.5".
    calibrate : bool, default False
        Whether to calibrate the probabilities on out-of-fold predictions.
    time : str, optional
        A column of dates or numbers. Every split tests on rows that are later than its training rows.
    group : str, optional
        A column whose groups no split divides. It is not a feature.
    weight : str, optional
        A column of non-negative weights for fitting and scoring. It is not a feature.
    drop : sequence of str, default ()
        Columns to exclude from the features.
    use : sequence of str, default ()
        Columns to keep as features, although they look like identifiers or are `group` or `weight`.
    task : {"classification", "regression"}, optional
        By default, regression if the target has many distinct numbers.
    test_size : float, default 0.25
        The fraction of the rows, or of the groups, in the test set.
    test_table : data frame, optional
        Test rows to use instead of a part of `table`. They need the `weight` column, but not `group` or `time`.
    seed : int, default 0
        The seed of the splits, the sampled configurations and the models.
    show_progress : bool, default False
        Whether to show progress bars on standard error.

    Returns
    -------
    TrainingResult
        `metrics` has the test scores, `notes` any warnings about them, and `model` the model that was scored.
        `refit_model()` returns the model to deploy, fitted on all rows.
    """
    drop, use = ([names] if isinstance(names, str) else names for names in (drop, use))
    selection = ColumnSelection(target, drop, use, group, time, weight)
    data = select_columns(_convert_table("table", table), selection).data
    if data.y.n_unique() < 2:
        raise SettingError("target", f"{target!r} must have at least 2 distinct values, got {data.y.n_unique()}")
    if (task := task or infer_task(data.y)) == "regression" and not data.y.dtype.is_numeric():
        raise SettingError("target", f"{target!r} must be numeric for regression, got the type {data.y.dtype}")
    settings = TrainingSettings(
        task,
        model=model,
        params=dict(params or {}),
        tune=tune,
        metric=metric,
        positive=positive,
        threshold=threshold,
        calibrate=calibrate,
        test_size=test_size,
        seed=seed,
        show_progress=show_progress,
    )
    if test_table is None:
        return run_training(data, settings)
    if test_size != TrainingSettings.test_size:
        raise SettingError("test_size", "cannot be combined with test_table")
    frame = _convert_table("test_table", test_table)
    return run_training(
        data, settings, lambda fitted: select_test_columns(frame, list(get_input_types(fitted)), selection)
    )
