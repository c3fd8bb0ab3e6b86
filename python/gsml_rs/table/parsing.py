"""The third stage: converting a column's fields to values, by its format alone."""

from dataclasses import replace

import polars as pl

from ..validation.categories import CategoryIndex
from ..validation.columns import FeatureType, format_category
from .column import (
    DATE_FORMAT_PARSE,
    ONLY_PARSE,
    FieldColumn,
    exclude_categories,
    get_numeric_markers,
    remove_missing_markers,
)
from .formats import ColumnFormat
from .numbers import normalize_numbers

_TYPE_DESCRIPTIONS: dict[FeatureType, str] = {
    "number": "a number",
    "boolean": "true or false",
    "date": "a date",
    "datetime": "a date",
    "time": "a time of day",
    "duration": "a duration",
}
# Two-digit years from this one to 2068 are as plausible a century earlier.
_MIN_AMBIGUOUS_YEAR = 2040


def parse_column(column: FieldColumn, column_format: ColumnFormat, *, is_inferred: bool) -> pl.Series:
    """`is_inferred` is false if a model requires the type, so that `--text` is not a remedy."""
    feature_type = column_format.kind
    if feature_type == "text":
        return column.fields
    if feature_type == "number":
        if column.integer_values is not None:
            return column.integer_values
        parse_key = column_format.decimal or "."
    elif feature_type in ("date", "datetime"):
        parse_key = DATE_FORMAT_PARSE if column_format.date_format else column_format.date_order or "dmy"
    else:
        parse_key = ONLY_PARSE
    values = column.get_parses(column_format)[parse_key]
    if not column_format.coerce and (is_invalid := column.fields.is_not_null() & values.is_null()).any():
        raise _make_field_error(column, column_format, is_invalid, is_inferred)
    if feature_type == "number":
        return _convert_integers(column, values.fill_nan(None), parse_key)
    if feature_type in ("date", "datetime"):
        _check_century(column, column_format, values, parse_key)
        is_date = (is_inferred or feature_type == "date") and (values == values.dt.truncate("1d")).all()
        return values.cast(pl.Date) if is_date else values
    return values


def _make_field_error(
    column: FieldColumn, column_format: ColumnFormat, mask: pl.Series, is_inferred: bool
) -> ValueError:
    feature_type, index, other_count = column_format.kind, mask.arg_true()[0], int(mask.sum()) - 1
    expected = _TYPE_DESCRIPTIONS[feature_type]
    if feature_type in ("date", "datetime"):
        expected += " in the column's --date-format"
    elif any(values[index] is not None for values in column.get_parses(column_format).values()):
        expected += " with the column's --decimal separator"
    options = [f"--skip-rows {column.lines[index]}"]
    options += [f"--text {column.name!r}"] * is_inferred + [f"--numeric {column.name!r}"] * (feature_type == "number")
    return ValueError(
        f"{column.describe_field(mask)} is not {expected}{f', nor are {other_count} more fields' * (other_count > 0)}; "
        f"correct it, list it in --missing, or pass {' or '.join(options)}"
    )


def _convert_integers(column: FieldColumn, values: pl.Series, decimal: str) -> pl.Series:
    """Returns Int64 if every field is written as an integer, so that large ones keep all their digits."""
    if any(value % 1 for value in values.head(8).to_list() if value):
        return values
    if not (values == values.floor()).all() or values.null_count() == len(values):
        return values
    is_literal = column.literal_values is not None and decimal == "."
    integers = (column.fields if is_literal else normalize_numbers(column.fields)[decimal]).cast(pl.Int64, strict=False)
    return integers if integers.null_count() == values.null_count() else values


def _check_century(column: FieldColumn, column_format: ColumnFormat, values: pl.Series, parse_key: str) -> None:
    if column_format.min_year is None and (values.dt.year() >= _MIN_AMBIGUOUS_YEAR).any():
        earlier = column.get_parses(replace(column_format, min_year=_MIN_AMBIGUOUS_YEAR - 100))[parse_key]
        if (differs := values != earlier).any():
            raise ValueError(
                f"{column.describe_field(differs)} could be in the 1900s or the 2000s; "
                "specify the earliest possible year with --min-year, such as 1930"
            )


def get_dtype_feature_type(dtype: pl.DataType) -> FeatureType:
    """Any dtype that a model does not support counts as text."""
    feature_types: dict[object, FeatureType] = {
        pl.Boolean: "boolean",
        pl.Date: "date",
        pl.Datetime: "datetime",
        pl.Time: "time",
        pl.Duration: "duration",
    }
    return "number" if dtype.is_numeric() else feature_types.get(dtype.base_type(), "text")


def is_string_dtype(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def format_values(values: pl.Series) -> pl.Series:
    """Converts any column to strings, spelled as the estimators spell categories."""
    if is_string_dtype(values.dtype) or values.dtype.is_integer():
        return values.cast(pl.String)
    return pl.Series(
        [None if value is None or value != value else format_category(value) for value in values.to_list()],
        dtype=pl.String,
    )


def convert_typed_column(values: pl.Series, column_format: ColumnFormat | None, markers: list[str]) -> pl.Series:
    """Keeps the values of a typed column, apart from `markers`; converts them to strings only for a text format."""
    if values.dtype.is_numeric() and (numbers := get_numeric_markers(markers)):
        values = values.set(values.cast(pl.Float64).is_in(numbers).fill_null(False), None)
    if is_string_dtype(values.dtype):
        markers = (
            exclude_categories(["", *markers], column_format.categories if column_format else ()) if markers else []
        )
        return remove_missing_markers(values.cast(pl.String), markers) if markers else values.cast(pl.String)
    return format_values(values) if column_format and column_format.kind == "text" else values


def convert_labels(labels: pl.Series) -> pl.Series:
    """Returns integers only if that keeps every label's spelling."""
    distinct = labels.unique().drop_nulls()
    return labels.cast(pl.Int64) if distinct.cast(pl.Int64, strict=False).cast(pl.String).equals(distinct) else labels


def convert_numeric_target(values: pl.Series, name: str) -> pl.Series:
    """Returns finite Float64 values, and null for NaN. A typed column may have any dtype."""
    if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null)):
        raise ValueError(f"the regression target {name!r} must be numeric, but its type is {values.dtype}")
    values = values.alias("").cast(pl.Float64).fill_nan(None)
    if count := values.is_infinite().sum():
        raise ValueError(
            f"the regression target {name!r} is infinite in {count:,} row(s); correct them, or pass --missing inf,-inf"
        )
    return values


def match_labels(labels: pl.Series, classes: list[str]) -> pl.Series:
    """Replaces each string that is another spelling of a class by that class."""
    distinct = labels.unique().drop_nulls().to_list()
    codes = CategoryIndex(classes).find_codes(distinct)
    return labels.replace({label: classes[code] for label, code in zip(distinct, codes, strict=True) if code >= 0})
