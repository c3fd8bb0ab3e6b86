"""The second stage: inferring a column's type and unit from its own fields."""

from dataclasses import replace

import polars as pl

from ..validation.columns import FeatureType
from .column import FieldColumn, count_present
from .dates import DATE_PATTERN, DURATION_PATTERN, TIME_PATTERN, compile_date_format
from .formats import ColumnFormat
from .numbers import NUMBER_PATTERN

# If this fraction of the fields has one type, the others are errors and the column is not read as text.
_MIN_PARSED_FRACTION = 0.95
# Placeholders are errors at any frequency, as are up to this many distinct words among many distinct values.
_MAX_WORDS = 10
_PLACEHOLDER = r"(?i)^([^\pL\pN]+|#.*|n[./ ]?[ad]\.?|nan|nat|nil|none|null|missing|unknown|tbd|\\n)$"
_MAX_CATEGORICAL_VALUES = 30
# In order of preference. A type is tried if a sample has a field that matches.
_PATTERNS: dict[FeatureType, str] = {
    "number": NUMBER_PATTERN,
    "boolean": "(?i)^(true|false)$",
    "time": TIME_PATTERN,
    "duration": DURATION_PATTERN,
    "datetime": DATE_PATTERN,
}


def infer_column_type(column: FieldColumn, defaults: ColumnFormat, separator: str | None) -> ColumnFormat:
    """Returns `defaults` with `kind` set, and without a `date_format` that no field matches."""
    fields, present_count = column.fields, count_present(column.fields)
    if defaults.date_format and present_count:
        is_formatted = fields.str.contains(compile_date_format(defaults.date_format))
        is_date = is_formatted | fields.str.contains(DATE_PATTERN)
        if is_formatted.any() and _is_of_type(column, is_date, "datetime"):
            return replace(defaults, kind="datetime")
    defaults = replace(defaults, date_format=None)
    feature_type = "number" if column.literal_values is not None else _find_best_type(column, defaults)
    if feature_type == "number" and (
        _has_oversized_integers(column) or _has_integer_lists(column, defaults, separator)
    ):
        feature_type = "text"
    return replace(defaults, kind=feature_type)


def _find_best_type(column: FieldColumn, defaults: ColumnFormat) -> FeatureType:
    present = column.fields.drop_nulls()
    sample = present.gather_every(1 + len(present) // 200)
    if sample.n_unique() <= _MAX_WORDS:
        sample = present.unique(maintain_order=True).head(200)
    parsed_masks: dict[FeatureType, pl.Series] = {}
    for feature_type, pattern in _PATTERNS.items():
        if feature_type not in column.typed_cells and not sample.str.contains(pattern).any():
            continue
        if feature_type == "boolean":  # 0 and 1 are booleans only for a model that expects them.
            parsed_masks[feature_type] = column.fields.str.contains(pattern)
        else:
            parses = pl.DataFrame(column.get_parses(replace(defaults, kind=feature_type)))
            parsed_masks[feature_type] = parses.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        if parsed_masks[feature_type].sum() == len(present):
            return feature_type
    best = max(parsed_masks, key=lambda feature_type: parsed_masks[feature_type].sum(), default=None)
    return best if best and _is_of_type(column, parsed_masks[best], best) else "text"


def _is_of_type(column: FieldColumn, is_parsed: pl.Series, feature_type: FeatureType) -> bool:
    parsed, failures = column.fields.filter(is_parsed), column.fields.filter(~is_parsed).drop_nulls()
    if not len(parsed):
        return False
    if feature_type != "boolean" and len(parsed) >= _MIN_PARSED_FRACTION * (len(parsed) + len(failures)):
        return True
    distinct, value_count = failures.unique(), parsed.n_unique()
    word_count = (~distinct.str.contains(_PLACEHOLDER)).sum()
    return not word_count or (
        value_count > _MAX_CATEGORICAL_VALUES and word_count <= min(_MAX_WORDS, value_count // 10)
    )


def _has_oversized_integers(column: FieldColumn) -> bool:
    """Integers beyond int64 are identifiers, which float64 would merge."""
    if column.integer_values is not None:
        return False
    if column.literal_values is not None and not (column.literal_values.abs() >= 2.0**63).any():
        return False
    fields = column.text_fields
    integers = fields.filter(fields.str.contains(r"^[-+]?[0-9]+$"))
    return len(integers) == count_present(fields) and integers.cast(pl.Int64, strict=False).has_nulls()


def _has_integer_lists(column: FieldColumn, defaults: ColumnFormat, separator: str | None) -> bool:
    """Whether the fields are lists such as `2,1` and `2,10`, which a decimal comma would merge."""
    if column.literal_values is not None or defaults.decimal == ",":
        return False
    distinct = column.text_fields.drop_nulls().unique()
    if not distinct.str.contains(r"^[0-9]+(,[1-9][0-9]?)?$").all():
        return False
    has_collision = distinct.str.replace(",", ".").cast(pl.Float64).n_unique() < len(distinct)
    if has_collision and separator == ";":
        raise ValueError(
            f"{column.describe_field(column.fields.str.contains(',[0-9]0$|^0[0-9]'))} may be a number or a list; "
            f"pass --decimal , or --text {column.name!r}"
        )
    return has_collision
