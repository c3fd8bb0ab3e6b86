"""Imputing missing values with one statistic per column."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np

from ..validation.columns import (
    BASE_FEATURE_TYPES,
    Frame,
    Series,
    count_values,
    factorize,
    format_category,
    get_value_feature_type,
    has_object_dtype,
    infer_feature_type,
    remove_pattern_name,
    to_microseconds,
)
from .base import BaseFrameTransformer, Columns, check_finite, make_empty_column_error, resolve_columns
from .frame_columns import FrameColumns, to_float_array

_EPOCH = datetime(1970, 1, 1)


class MeanImputer(BaseFrameTransformer):
    """Imputes missing values with the training mean.

    Parameters
    ----------
    columns : str or sequence of str
        The numeric, date or datetime columns to impute.

    Attributes
    ----------
    means_ : dict of str to float or datetime
        The mean of each imputed column.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns.
    """

    means_: dict[str, float | datetime]

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def _fit_frame(self, frame: Frame) -> dict[str, Any]:
        return {"means_": {name: _compute_mean(frame[name]) for name in resolve_columns(frame, self.columns)}}

    def _transform_columns(self, columns: FrameColumns) -> Any:
        imputed = {}
        for name, mean in self.means_.items():
            if isinstance(mean, datetime):
                timestamps = columns.read_microseconds(name, "datetime")
                fill_value = (mean - _EPOCH) // timedelta(microseconds=1)
                imputed[name] = np.where(np.isnan(timestamps), fill_value, timestamps).astype(np.int64).view("M8[us]")
            else:
                values = columns.read_floats(name)
                imputed[name] = values = values.copy()
                values[np.flatnonzero(np.isnan(values))] = mean
        return columns.replace_arrays(imputed)


def _compute_mean(series: Series) -> float | datetime:
    is_date = infer_feature_type(series) in ("date", "datetime")
    values = to_microseconds(series, "datetime")[:, 0] if is_date else to_float_array(series)
    missing_rows = np.flatnonzero(np.isnan(values))
    if len(missing_rows) == len(values):
        raise make_empty_column_error(series.name)
    # Dividing first keeps a sum of values near 1e308 finite; a power of two does not round.
    scale = 2.0**-32 if max(np.fmax.reduce(values), -np.fmin.reduce(values)) > 1e290 else 1.0
    terms = values * scale
    terms[missing_rows] = 0
    with np.errstate(invalid="ignore"):
        mean = check_finite(terms.sum() / (len(values) - len(missing_rows)) / scale, series.name)
    return _EPOCH + timedelta(microseconds=round(mean)) if is_date else mean


class MostFrequentImputer(BaseFrameTransformer):
    """Imputes missing values with the most frequent training value.

    Parameters
    ----------
    columns : str or sequence of str
        The columns to impute, of any type.

    Attributes
    ----------
    values_ : dict
        The most frequent value of each imputed column. On a tie, the first in string order.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns.
    """

    values_: dict[str, Any]

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def _fit_frame(self, frame: Frame) -> dict[str, Any]:
        return {"values_": {name: _compute_mode(frame[name]) for name in resolve_columns(frame, self.columns)}}

    def _transform_columns(self, columns: FrameColumns) -> Any:
        imputed = {}
        for name, value in self.values_.items():
            if (missing_count := columns.count_missing(name)) == columns.row_count > 0:
                imputed[name] = nw.new_series(name, [value] * columns.row_count, backend=columns.backend)
            elif missing_count != 0:
                imputed[name] = _fill_missing(columns.get_series(name), value)
        return columns.replace_series(imputed)


def _compute_mode(series: Series) -> Any:
    distinct, counts = count_values(series)
    if not distinct:
        raise make_empty_column_error(series.name)
    return min((distinct[index] for index in np.flatnonzero(counts == counts.max())), key=format_category)


def _fill_missing(series: Series, value: Any) -> Series:
    name, feature_type, series = series.name, infer_feature_type(series), remove_pattern_name(series)
    if series.dtype.is_float() and not series.implementation.is_pandas_like():
        series = series.fill_nan(None)
    if not (missing_count := series.null_count()):
        return series.alias(name)
    if missing_count == len(series):  # Such a column's dtype is arbitrary.
        return nw.new_series(name, [value] * missing_count, backend=series.implementation)
    if feature_type == "text":
        return _fill_categories(series, value).alias(name)
    value_type = get_value_feature_type(value)
    if BASE_FEATURE_TYPES.get(feature_type, feature_type) != BASE_FEATURE_TYPES.get(value_type, value_type):
        raise ValueError(f"column {name!r} had type {value_type} in training, got type {feature_type}")
    if isinstance(value, date) and not has_object_dtype(series):
        series, value = _match_timestamp(series, value)
    elif feature_type != value_type or (series.dtype.is_integer() and not _is_representable(value, series)):
        series, value = series.cast(nw.Float64), float(value)
    elif series.dtype.is_float():
        value = float(value)
    elif series.dtype == nw.Decimal and not isinstance(value, Decimal):
        series = series.cast(nw.Float64)
    return series.fill_null(value).alias(name)


def _is_representable(value: Any, series: Series) -> bool:
    """Whether the integer dtype of `series` can represent `value`."""
    bits, is_signed = int(str(series.dtype).rpartition("Int")[2]), series.dtype.is_signed_integer()
    return isinstance(value, int) and -(2 ** (bits - 1)) * is_signed <= value < 2 ** (bits - is_signed)


def _fill_categories(series: Series, value: Any) -> Series:
    if series.dtype == nw.String:
        return series.fill_null(format_category(value))
    if has_object_dtype(series):
        return series.fill_null(value)
    codes, distinct = factorize(series)
    if value in distinct and not series.implementation.is_pyarrow():
        return series.fill_null(value)
    # The value is not among the dtype's categories.
    categories = (
        [*distinct, value] if type(value) is type(distinct[0]) else list(map(format_category, [*distinct, value]))
    )
    return nw.new_series("", categories, backend=series.implementation)[np.where(codes < 0, len(distinct), codes)]


def _match_timestamp(series: Series, value: date) -> tuple[Series, date]:
    """Converts `value` to the type and time zone of `series`. A naive value is in UTC."""
    timestamp = value if isinstance(value, datetime) else datetime.combine(value, time())
    utc = timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    if series.dtype == nw.Date and utc.time() == time():
        return series, utc.date()
    if series.dtype == nw.Date:
        series = series.cast(nw.Datetime("us"))
    zone = getattr(series.drop_nulls()[:1].to_list()[0], "tzinfo", None)
    return series, utc.astimezone(zone) if zone else utc.replace(tzinfo=None)
