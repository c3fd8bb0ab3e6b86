"""Converting rare dtypes to the common ones of the same library, which all its kernels support."""

import sys
from typing import Any

from .sparse import is_numeric_sparse_dtype


def is_record_batch(X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get("pyarrow"), "RecordBatch", ()))


def is_arrow_frame(X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get("pyarrow"), "Table", ())) or is_record_batch(X)


def to_arrow_table(frame: Any) -> Any:
    """Wraps a record batch without a copy, and drops its metadata. A table is returned unchanged."""
    if not is_record_batch(frame):
        return frame
    return sys.modules["pyarrow"].Table.from_batches([frame.replace_schema_metadata()])


def to_record_batch(table: Any) -> Any:
    if len(batches := table.to_batches()) == 1:
        return batches[0]
    columns = [column.combine_chunks() for column in table.columns]
    return sys.modules["pyarrow"].RecordBatch.from_arrays(columns, schema=table.schema)


def _get_common_arrow_type(dtype: Any) -> Any:
    pa = sys.modules["pyarrow"]
    if pa.types.is_dictionary(dtype):
        return pa.dictionary(pa.int32(), _get_common_arrow_type(dtype.value_type), dtype.ordered)
    if pa.types.is_run_end_encoded(dtype):
        return _get_common_arrow_type(dtype.value_type)
    if pa.types.is_decimal(dtype) and dtype.bit_width != 128:
        return pa.decimal128(dtype.precision, dtype.scale) if dtype.precision <= 38 else pa.float64()
    replacements = {
        "string_view": "large_string",
        "binary_view": "large_binary",
        "date64[ms]": "date32",
        "halffloat": "float32",
    }
    return pa.type_for_alias(replacements[str(dtype)]) if str(dtype) in replacements else dtype


def _normalize_arrow_array(array: Any) -> Any:
    pa = sys.modules["pyarrow"]
    if (dtype := _get_common_arrow_type(array.type)) == array.type:
        return array
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute

        array = pyarrow.compute.run_end_decode(array)
    # A date64 may contain a time of day, which its type declares meaningless.
    return array.cast(dtype, safe=not pa.types.is_date(dtype))


def _normalize_pandas_series(series: Any) -> Any:
    pd = sys.modules["pandas"]
    if isinstance(series.dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    if isinstance(series.dtype, pd.ArrowDtype):
        values = pd.arrays.ArrowExtensionArray(_normalize_arrow_array(series.array.__arrow_array__()))
        return pd.Series(values, series.index, name=series.name)
    return series


def normalize_dtypes(data: Any, *, keep_sparse: bool = False) -> Any:
    """Takes a pandas or pyarrow frame or column. Anything else is returned unchanged.

    With `keep_sparse`, the numeric sparse columns of a frame are not densified.
    """
    pa, pd = sys.modules.get("pyarrow"), sys.modules.get("pandas")
    if pa and is_arrow_frame(data):
        if all(_get_common_arrow_type(dtype) == dtype for dtype in set(data.schema.types)):
            return to_arrow_table(data)
        return pa.table([_normalize_arrow_array(column) for column in data.columns], names=data.column_names)
    if pa and isinstance(data, pa.Array | pa.ChunkedArray):
        return _normalize_arrow_array(pa.chunked_array([data]) if isinstance(data, pa.Array) else data)
    if pd and isinstance(data, pd.Series):
        return _normalize_pandas_series(data)
    if pd and isinstance(data, pd.DataFrame):
        indices = [
            index
            for index, dtype in enumerate(data.dtypes.tolist())
            if type(dtype) in (pd.SparseDtype, pd.ArrowDtype) and not (keep_sparse and is_numeric_sparse_dtype(dtype))
        ]
        data = data.copy(deep=False) if indices else data
        for index in indices:
            data.isetitem(index, _normalize_pandas_series(data.iloc[:, index]).array)
    return data
