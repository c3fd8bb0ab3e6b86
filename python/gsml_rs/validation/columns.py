"""Type inference and conversion for one column of a pandas, polars or pyarrow frame."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from numbers import Number
from typing import Any, Literal

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .. import _native
from .arrays import (
    MAX_EXACT_INTEGER,
    convert_temporal_array,
    filter_categories,
    is_missing,
    to_2d_array,
    to_native_array,
)
from .dtypes import normalize_dtypes
from .records import make_single_row_frame
from .sparse import is_numeric_sparse_dtype

FeatureType = Literal["number", "boolean", "text", "date", "datetime", "time", "duration"]
Series = nw.Series[Any]
Frame = nw.DataFrame[Any]

_FEATURE_TYPES_BY_DTYPE: dict[Any, FeatureType] = {
    nw.Boolean: "boolean",
    nw.String: "text",
    nw.Categorical: "text",
    nw.Enum: "text",
    nw.Date: "date",
    nw.Datetime: "datetime",
    nw.Time: "time",
    nw.Duration: "duration",
}
# A subclass precedes its base class.
_FEATURE_TYPES_BY_CLASS: dict[type, FeatureType] = {
    bool: "boolean",
    np.bool_: "boolean",
    Number: "number",
    datetime: "datetime",
    date: "date",
    time: "time",
    timedelta: "duration",
}
# A feature type is encoded like its base type.
BASE_FEATURE_TYPES = {"boolean": "number", "date": "datetime"}
# By the result of `pandas.api.types.infer_dtype`, for an object column.
_FEATURE_TYPES_BY_INFERRED_DTYPE: dict[str, FeatureType] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["string", "mixed", "mixed-integer"], "text"),
    "boolean": "boolean",
    "date": "date",
    "datetime": "datetime",
    "time": "time",
    "timedelta": "duration",
}


def select_columns(frame: Frame, names: Sequence[str]) -> Frame:
    """Selects by position, because polars reads names such as `*` and `^a$` as patterns."""
    indices = {name: index for index, name in enumerate(frame.columns)}
    return frame[:, [indices[name] for name in names]]


def as_frame(X: Any, *, keep_sparse: bool = False) -> Frame | None:
    """Wraps X in a narwhals frame; returns None if it is not a data frame. A dict is one row."""
    if isinstance(X, np.ndarray | list):
        return None
    if isinstance(X, dict) and not hasattr(X, "tocsr"):  # SciPy's DOK matrix is a dict too.
        X = make_single_row_frame(X)
    frame = nw.from_native(normalize_dtypes(X, keep_sparse=keep_sparse), pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame; collect it first, or use gsml_rs.distributed for a Dask frame")
    return frame if isinstance(frame, nw.DataFrame) else None


def to_dense_series(series: Series) -> Series:
    """Densifies a column of a frame that was wrapped with `keep_sparse`."""
    native = series.to_native()
    is_sparse = is_numeric_sparse_dtype(getattr(native, "dtype", None))
    return nw.from_native(normalize_dtypes(native), series_only=True) if is_sparse else series


def as_series(values: Any) -> Series | None:
    """Wraps `values` in a narwhals series; returns None if it is not a series."""
    if isinstance(values, np.ndarray | list):
        return None
    series = nw.from_native(normalize_dtypes(values), series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def remove_pattern_name(series: Series) -> Series:
    """Most methods of a polars series fail if its name is a pattern, such as `^a$`."""
    return series.alias("") if series.implementation.is_polars() and series.name.startswith("^") else series


def get_native_dtype(series: Series) -> Any:
    native = series.to_native()
    return native.type if series.implementation.is_pyarrow() else native.dtype


def _make_dtype_error(series: Series) -> ValueError:
    return ValueError(f"column {series.name!r} has dtype {get_native_dtype(series)}, which is not supported")


def _check_hashable(series: Series) -> None:
    """Raises for an unsupported dtype. An object column is not checked: hashing its values raises instead."""
    if not has_object_dtype(series):
        infer_feature_type(series)


def has_object_dtype(series: Series) -> bool:
    return series.implementation.is_pandas() and series.to_native().dtype == object


def infer_feature_type(series: Series) -> FeatureType:
    if has_object_dtype(series):
        inferred_dtype = nw.get_native_namespace(series).api.types.infer_dtype(series.to_native())
        feature_type = _FEATURE_TYPES_BY_INFERRED_DTYPE.get(inferred_dtype)
        if inferred_dtype.startswith("mixed") and all(
            isinstance(value, Number | np.bool_) for value in series.to_native().dropna()
        ):
            feature_type = "number"
    else:
        is_numeric = series.dtype.is_numeric() or get_native_dtype(series) is np.dtype(np.longdouble)
        feature_type = "number" if is_numeric else _FEATURE_TYPES_BY_DTYPE.get(type(series.dtype))
    if feature_type is None and series.null_count() < len(series):
        raise _make_dtype_error(series)
    return feature_type or "number"


def get_value_feature_type(value: Any) -> FeatureType:
    return next(
        (feature_type for value_type, feature_type in _FEATURE_TYPES_BY_CLASS.items() if isinstance(value, value_type)),
        "text",
    )


def to_numeric_array(series: Series, *, training: bool) -> NDArray[Any]:
    """Converts a numeric or boolean column to shape (n_samples, 1)."""
    name, series = series.name, remove_pattern_name(series)
    if series.implementation.is_polars() and series.dtype in (nw.Int128, nw.UInt128):
        values = np.array(series.to_list(), dtype=object)
    elif series.implementation.is_pandas() and isinstance(series.to_native().dtype, np.dtype):
        values = series.to_native().to_numpy()
    elif series.dtype.is_float() or not series.null_count():
        values = series.to_numpy()
    else:
        if training:  # Nulls convert integers to floats, so check for precision loss first.
            to_native_array(series.drop_nulls().to_numpy()[:, None], lambda _: repr(name), training=True)
        values = series.to_numpy()
        if values.dtype == object and series.dtype == nw.Boolean:
            values = series.cast(nw.Float32).to_numpy()
    return to_native_array(values[:, None], lambda _: repr(name), training=training)


def to_microseconds(series: Series, feature_type: FeatureType) -> NDArray[np.float64]:
    """Converts to shape (n_samples, 1): microseconds since 1970 in UTC, since midnight, or elapsed."""
    series = remove_pattern_name(series)
    if feature_type == "time":
        codes, times = factorize(series)
        seconds = [(time.hour * 3600 + time.minute * 60 + time.second) * 1e6 + time.microsecond for time in times]
        return np.array([*seconds, np.nan])[codes, None]
    if has_object_dtype(series):
        pandas = nw.get_native_namespace(series)
        objects = series.to_native()
        converted = (
            pandas.to_timedelta(objects) if feature_type == "duration" else pandas.to_datetime(objects, utc=True)
        )
        series = nw.from_native(converted, series_only=True)
    if feature_type == "duration":
        elapsed = series.to_numpy()
    else:
        if getattr(series.dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        elapsed = (series.cast(nw.Datetime("us")) if series.dtype == nw.Date else series).to_numpy()
    return convert_temporal_array(elapsed.astype("m8[us]" if feature_type == "duration" else "M8[us]"))[:, None]


def factorize(series: Series) -> tuple[NDArray[np.integer], list[Any]]:
    """Returns each row's code, or -1 if it is missing, and the distinct values in arbitrary order."""
    if series.null_count() == len(series):
        return np.full(len(series), -1, np.int32), []
    _check_hashable(series)
    native, library = remove_pattern_name(series).to_native(), nw.get_native_namespace(series)
    if series.implementation.is_pandas_like():
        codes, uniques = native.factorize()
        return codes, uniques.tolist()
    if series.implementation.is_polars():
        if series.dtype in (nw.String, nw.Categorical, nw.Enum):
            return _native.factorize_text(native)
        uniques = native.unique().drop_nulls()
        nullable_codes = native.replace_strict(uniques, range(len(uniques)), default=None, return_dtype=library.Int32)
        codes, distinct = nullable_codes.fill_null(-1).to_numpy(), uniques.to_list()
    elif series.dtype == nw.String:
        return _native.factorize_text(native)
    else:
        decoded = native.cast(native.type.value_type) if library.types.is_dictionary(native.type) else native
        encoded = decoded.dictionary_encode().combine_chunks()
        codes, distinct = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    return filter_categories(codes, distinct, np.array([not is_missing(value) for value in distinct], dtype=bool))


def count_values(series: Series) -> tuple[list[Any], NDArray[np.integer]]:
    """Returns the distinct non-missing values and their counts."""
    if series.implementation.is_pandas_like():
        infer_feature_type(series)
        counts = series.to_native().value_counts(sort=False)
        return counts[counts > 0].index.tolist(), counts[counts > 0].to_numpy()
    codes, distinct = factorize(series)
    return distinct, np.bincount(codes + 1)[1:]


def format_category(value: Any) -> str:
    """Converts to a string. 1.0 becomes "1", because one missing value makes an integer column a float column."""
    if isinstance(value, float) and value.is_integer() and abs(value) < MAX_EXACT_INTEGER:
        return str(int(value))
    return str(value)


def factorize_as_strings(series: Series) -> tuple[NDArray[np.integer], list[str]]:
    codes, distinct = factorize(series)
    return codes, [value if type(value) is str else format_category(value) for value in distinct]


def to_mixed_array(X: Any) -> NDArray[Any]:
    """Like `to_2d_array`, where a list keeps its numbers beside its strings."""
    return to_2d_array(np.array(X, dtype=object) if isinstance(X, list | tuple) else X)


def factorize_array_column(values: NDArray[Any]) -> tuple[NDArray[np.integer], list[str]]:
    """Like `factorize_as_strings`, for a one-dimensional array."""
    codes: NDArray[np.integer]
    if values.dtype.kind in "biuf":
        uniques, codes = np.unique(values, return_inverse=True)
        codes, distinct = filter_categories(codes, uniques.tolist(), ~np.isnan(uniques))
    else:
        indices: dict[Any, int] = {}
        codes = np.array(
            [-1 if is_missing(value) else indices.setdefault(value, len(indices)) for value in values.tolist()], np.intp
        )
        distinct = list(indices)
    return codes, [format_category(value) for value in distinct]


def make_unique_name(preferred_name: str, used_names: set[str], first_suffix: int = 2) -> str:
    """Appends `_2`, `_3`, ... if the name is in `used_names`, and adds the result to that set."""
    name, count = preferred_name, first_suffix - 1
    while name in used_names:
        count += 1
        name = f"{preferred_name}_{count}"
    used_names.add(name)
    return name
