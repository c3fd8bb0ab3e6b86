"""Serialization of the training file's `TableFormat`."""

import math
from typing import Any, get_args

from ..limits import MIN_YEAR_BOUNDS, ROWS
from ..table.dates import compile_date_format
from ..table.formats import DATE_ORDERS, DECIMAL_SEPARATORS, ColumnFormat, ColumnSummary, TableFormat
from ..validation.columns import FeatureType
from .checks import check_integer
from .errors import check_field, check_known
from .keys import COLUMN_FORMAT_KEYS, COLUMN_SUMMARY_KEYS, SOURCE_KEYS


def serialize_source(source: TableFormat) -> dict[str, Any]:
    columns = {
        name: {key: getattr(column, key) for key in COLUMN_FORMAT_KEYS} for name, column in source.columns.items()
    }
    summaries = {
        name: {key: getattr(summary, key) for key in COLUMN_SUMMARY_KEYS} for name, summary in source.summaries.items()
    }
    return {
        "target": source.target,
        "separator": source.separator,
        "digest": source.digest,
        "columns": columns,
        "summaries": summaries,
        "positive": source.positive_index,
    }


def deserialize_source(document: dict[str, Any]) -> TableFormat:
    check_known("source key", document, SOURCE_KEYS)
    check_field(type(document["target"]) is str, "source.target", "a string")
    check_field(isinstance(document["separator"], str | None), "source.separator", "a string or null")
    columns = {name: _deserialize_column_format(column) for name, column in document["columns"].items()}
    summaries = {name: _deserialize_summary(summary) for name, summary in document.get("summaries", {}).items()}
    is_numeric = all(columns[name].kind == "number" for name, summary in summaries.items() if summary.cut_points)
    check_field(is_numeric, "cut_points", "empty for a column that is not numeric")
    if (positive_index := document.get("positive")) is not None:
        check_integer("source.positive", positive_index, 0, 1)
    return TableFormat(
        columns, document["target"], document["separator"], document["digest"], summaries, positive_index
    )


def _deserialize_summary(document: dict[str, Any]) -> ColumnSummary:
    check_known("column summary key", document, COLUMN_SUMMARY_KEYS)
    summary = ColumnSummary(**document)
    check_integer("row_count", summary.row_count, 1, ROWS.maximum)
    check_integer("missing_count", summary.missing_count, 0, summary.row_count - bool(summary.cut_points))
    check_integer("singleton_count", summary.singleton_count, 0, summary.row_count)
    are_finite = all(type(point) is float and math.isfinite(point) for point in summary.cut_points)
    check_field(type(summary.cut_points) is tuple and are_finite, "cut_points", "finite numbers")
    for key in ("counts_below", "counts_above"):
        counts = getattr(summary, key)
        check_field(type(counts) is tuple and len(counts) == len(summary.cut_points), key, "as long as cut_points")
        for count in counts:
            check_integer(key, count, 0, summary.row_count - summary.missing_count)
    return summary


def _deserialize_column_format(document: dict[str, Any]) -> ColumnFormat:
    check_known("column format key", document, COLUMN_FORMAT_KEYS)
    column = ColumnFormat(**document)
    check_known("column kind", [column.kind], get_args(FeatureType))
    check_known("decimal separator", [column.decimal], (None, *DECIMAL_SEPARATORS))
    check_known("date order", [column.date_order], (None, *DATE_ORDERS))
    check_field(
        type(column.missing) is tuple and all(type(marker) is str for marker in column.missing), "missing", "strings"
    )
    check_field(isinstance(column.unit, str | None), "unit", "a string or null")
    check_field(type(column.coerce) is bool, "coerce", "a boolean")
    if column.min_year is not None:
        check_integer("min_year", column.min_year, *MIN_YEAR_BOUNDS)
    if column.date_format is not None:
        compile_date_format(column.date_format)
    return column
