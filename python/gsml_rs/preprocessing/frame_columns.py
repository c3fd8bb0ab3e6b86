"""Reading and replacing the columns of a transformer's input."""

import sys
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from ..validation import fast_path
from ..validation.arrays import convert_temporal_array, filter_categories
from ..validation.columns import (
    BASE_FEATURE_TYPES,
    FeatureType,
    Frame,
    Series,
    factorize_as_strings,
    format_category,
    infer_feature_type,
    select_columns,
    to_microseconds,
    to_numeric_array,
)
from ..validation.fast_path import ExtractedColumn, FactorizedColumn

# The pandas dtypes that `as_frame` converts.
_CONVERTED_DTYPE_NAMES = ("SparseDtype", "ArrowDtype")


def to_float_array(series: Series) -> NDArray[np.float64]:
    """Converts a numeric column to float64, with NaN for missing values."""
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    if (feature_type := infer_feature_type(series)) not in ("number", "boolean"):
        raise ValueError(
            f"column {series.name!r} must be numeric, got type {feature_type}; MostFrequentImputer supports any type"
        )
    return to_numeric_array(series, training=False)[:, 0].astype(np.float64, copy=False)


def assign_columns(frame: Frame, arrays: dict[str, NDArray[Any]]) -> Frame:
    backend = frame.implementation
    return frame.with_columns(*(nw.Series.from_numpy(name, values, backend=backend) for name, values in arrays.items()))


class OutputNames:
    """The columns of an encoder's output. It is kept with the fitted state, because there may be thousands."""

    def __init__(self, retained: list[str], appended: list[str]) -> None:
        self.retained, self.appended = retained, appended

    @cached_property
    def pandas_index(self) -> Any:
        return sys.modules["pandas"].Index(self.retained + self.appended)

    @cached_property
    def polars_zero_row(self) -> Any:
        """A one-row frame of zeros. Cloning it is 100 times as fast as building its columns."""
        polars = sys.modules["polars"]
        zero = polars.Series([0], dtype=polars.Int8)
        return polars.DataFrame([zero.alias(name) for name in self.retained + self.appended])


class FrameColumns:
    """The columns of a frame of any library. The methods that build a frame return a native one."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._native, self._library = frame.to_native(), nw.get_native_namespace(frame)
        self.row_count = len(frame)
        self.backend: Any = frame.implementation

    def get_series(self, name: str) -> Series:
        return self._frame.get_column(name)

    def _extract_column(self, name: str, *, training: bool) -> ExtractedColumn | None:
        """Reads a column of a small frame like `fast_path.extract_columns`, which avoids the overhead of narwhals."""
        return None

    def _extract_array(self, name: str, dtype_kinds: str) -> NDArray[Any] | None:
        column = self._extract_column(name, training=False)
        return column if isinstance(column, np.ndarray) and column.dtype.kind in dtype_kinds else None

    def count_missing(self, name: str) -> int | None:
        """Returns None if counting requires the general path."""
        if (column := self._extract_column(name, training=False)) is None:
            return None
        return int(np.count_nonzero(column[0] < 0 if isinstance(column, tuple) else np.isnan(column)))

    def read_floats(self, name: str) -> NDArray[np.float64]:
        if (array := self._extract_array(name, "biuf")) is not None:
            return np.asarray(array, np.float64)
        return to_float_array(self.get_series(name))

    def read_microseconds(self, name: str, expected_type: FeatureType) -> NDArray[np.float64]:
        if expected_type in ("date", "datetime") and (array := self._extract_array(name, "M")) is not None:
            return convert_temporal_array(array)
        if (series := self.get_series(name)).null_count() == len(series):
            return np.full(len(series), np.nan)
        actual_type = infer_feature_type(series)
        if BASE_FEATURE_TYPES.get(actual_type, actual_type) != BASE_FEATURE_TYPES.get(expected_type, expected_type):
            raise ValueError(f"column {name!r} had type {expected_type} in training, got type {actual_type}")
        return to_microseconds(series, actual_type)[:, 0]

    def read_categories(self, name: str) -> FactorizedColumn:
        if (column := self._extract_column(name, training=True)) is None:
            return factorize_as_strings(self.get_series(name))
        return column if isinstance(column, tuple) else _factorize_numbers(column)

    def replace_arrays(self, arrays: dict[str, NDArray[Any]]) -> Any:
        return assign_columns(self._frame, arrays).to_native()

    def replace_series(self, series: dict[str, Series]) -> Any:
        return (self._frame.with_columns(*series.values()) if series else self._frame[:, :]).to_native()

    def append_block(self, names: OutputNames, block: NDArray[Any]) -> Any:
        """Returns the retained columns, and then a column for each row of `block`."""
        if self._frame.implementation.is_pandas() and names.appended:
            appended = self._library.DataFrame(block.T, self._native.index, names.appended, copy=False)
            return self._library.concat([self._native[names.retained], appended], axis=1)
        frame = assign_columns(self._frame, dict(zip(names.appended, block, strict=True)))
        return select_columns(frame, names.retained + names.appended).to_native()


def _factorize_numbers(values: NDArray[Any]) -> FactorizedColumn:
    distinct, codes = np.unique(values, return_inverse=True)
    valid_codes, distinct_values = filter_categories(codes, distinct.tolist(), ~np.isnan(distinct))
    return valid_codes, list(map(format_category, distinct_values))


class PolarsColumns(FrameColumns):
    """Avoids polars expressions, each of which takes about 0.1 ms."""

    def _extract_column(self, name: str, *, training: bool) -> ExtractedColumn | None:
        if self.row_count >= fast_path.SMALL_FRAME_ROW_LIMIT:
            return None
        return fast_path._extract_polars_column(self._native.get_column(name), training)

    def count_missing(self, name: str) -> int | None:
        if (column := self._native.get_column(name)).dtype in (self._library.String, self._library.Boolean):
            return int(column.null_count())
        return super().count_missing(name)

    def replace_arrays(self, arrays: dict[str, NDArray[Any]]) -> Any:
        return self._replace_columns([self._library.Series(name, values) for name, values in arrays.items()])

    def replace_series(self, series: dict[str, Series]) -> Any:
        return self._replace_columns([column.to_native() for column in series.values()])

    def _replace_columns(self, columns: list[Any]) -> Any:
        native = self._native.clone()
        for column in columns:
            native.replace_column(self._native.get_column_index(column.name), column)
        return native

    def append_block(self, names: OutputNames, block: NDArray[Any]) -> Any:
        if not names.appended:
            return super().append_block(names, block)
        retained = list(map(self._native.get_column, names.retained))
        if self.row_count != 1:
            return self._library.DataFrame([*retained, *map(self._library.Series, names.appended, block, strict=True)])
        native = names.polars_zero_row.clone()
        for index, column in enumerate(retained):
            native.replace_column(index, column)
        for index in np.flatnonzero(block).tolist():
            native.replace_column(len(retained) + index, self._library.Series(names.appended[index], block[index]))
        return native


class ArrowColumns(FrameColumns):
    """Works on the columns of a pyarrow table, because narwhals takes about 0.1 ms for each operation."""

    def _extract_column(self, name: str, *, training: bool) -> ExtractedColumn | None:
        if self.row_count >= fast_path.SMALL_FRAME_ROW_LIMIT:
            return None
        return fast_path._extract_arrow_column(self._native.column(name), training)

    def replace_arrays(self, arrays: dict[str, NDArray[Any]]) -> Any:
        return self._replace_columns({name: self._library.array(values) for name, values in arrays.items()})

    def replace_series(self, series: dict[str, Series]) -> Any:
        return self._replace_columns({name: column.to_native() for name, column in series.items()})

    def _replace_columns(self, columns: dict[str, Any]) -> Any:
        native = self._native
        for name, column in columns.items():
            native = native.set_column(native.schema.get_field_index(name), name, column)
        return native

    def append_block(self, names: OutputNames, block: NDArray[Any]) -> Any:
        if not names.appended:
            return super().append_block(names, block)
        # Arrow arrays are immutable, so all columns of zeros share one.
        appended = [self._library.array(np.zeros(self.row_count, block.dtype))] * len(block)
        for index in np.flatnonzero(block.any(axis=1)).tolist():
            appended[index] = self._library.array(block[index])
        columns = [*map(self._native.column, names.retained), *appended]
        return self._library.Table.from_arrays(columns, names=names.retained + names.appended)


def wrap_frame(frame: Frame) -> FrameColumns:
    if frame.implementation.is_pyarrow():
        return ArrowColumns(frame)
    return (PolarsColumns if frame.implementation.is_polars() else FrameColumns)(frame)


class SmallPandasColumns(FrameColumns):
    """Works on the arrays of a small pandas frame, where each operation on a frame or series takes 0.1 to 1 ms."""

    def __init__(self, native: Any, arrays: dict[str, Any], column_index: Any) -> None:
        self._native, self._arrays, self._column_index = native, arrays, column_index
        self.row_count, self.backend = len(native), nw.Implementation.PANDAS

    @classmethod
    def from_native(cls, X: Any, names: Sequence[str]) -> SmallPandasColumns | None:
        """Selects the columns `names`. Returns None if X requires the general path, which also raises any error."""
        if not fast_path._is_frame_of("pandas", X) or not 0 < len(X) < fast_path.SMALL_FRAME_ROW_LIMIT:
            return None
        blocks, actual_names = fast_path._get_pandas_blocks(X), X.columns.tolist()
        if not blocks or X.attrs or any(type(values.dtype).__name__ in _CONVERTED_DTYPE_NAMES for _, values in blocks):
            return None
        arrays = dict(zip(actual_names, fast_path._split_blocks(blocks), strict=True))
        if len(arrays) < len(actual_names) or set(map(type, arrays)) != {str} or not arrays.keys() >= set(names):
            return None
        column_index = X.columns if actual_names == names else sys.modules["pandas"].Index(names, name=X.columns.name)
        return cls(X, {name: arrays[name] for name in names}, column_index)

    def get_series(self, name: str) -> Series:
        series: Series = nw.from_native(self._native[name], series_only=True)
        return series

    def _extract_column(self, name: str, *, training: bool) -> ExtractedColumn | None:
        return fast_path._extract_pandas_column(self._arrays[name], training)

    def count_missing(self, name: str) -> int:
        return int(np.count_nonzero(sys.modules["pandas"].isna(self._arrays[name])))

    def replace_arrays(self, arrays: dict[str, NDArray[Any]]) -> Any:
        return self._build_frame(list((self._arrays | arrays).values()), [], self._column_index)

    def replace_series(self, series: dict[str, Series]) -> Any:
        natives = {name: column.to_native() for name, column in series.items()}
        return self.replace_arrays(
            {
                name: column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
                for name, column in natives.items()
            }
        )

    def append_block(self, names: OutputNames, block: NDArray[Any]) -> Any:
        blocks = [(block, np.arange(len(block)) + len(names.retained))] if len(block) else []
        return self._build_frame([self._arrays[name] for name in names.retained], blocks, names.pandas_index)

    def _build_frame(self, arrays: list[Any], last_blocks: list[Any], column_index: Any) -> Any:
        from pandas.api.internals import create_dataframe_from_blocks

        # Adjacent columns of one NumPy dtype share a block. Copy-on-write does not track arrays, so all are copied.
        blocks, start = [], 0
        for dtype, run in groupby(arrays, lambda array: array.dtype.str if isinstance(array, np.ndarray) else None):
            for block in (array.copy() for array in run) if dtype is None else [np.stack(list(run))]:
                width = 1 if dtype is None else len(block)
                blocks.append((block, np.arange(start, start + width)))
                start += width
        return create_dataframe_from_blocks(blocks + last_blocks, self._native.index.view(), column_index.view())
