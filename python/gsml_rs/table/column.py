"""One column of a batch, and its values under each candidate format."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from ..validation.categories import normalize_name
from ..validation.columns import FeatureType
from .dates import parse_dates, parse_durations, parse_formatted_dates, parse_times
from .fields import LINE
from .formats import DATE_ORDERS, ColumnFormat
from .numbers import parse_literals, parse_numbers

# A column's values by decimal separator or date order. A type with a single format has the key `ONLY_PARSE`.
CandidateParses = dict[str, pl.Series]
ONLY_PARSE = ""
# The key of the values parsed with `ColumnFormat.date_format`.
DATE_FORMAT_PARSE = "formatted"
_CELL_TYPES: tuple[FeatureType, ...] = ("number", "boolean", "datetime", "time", "duration")
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


def count_present(values: pl.Series) -> int:
    return len(values) - values.null_count()


def remove_missing_markers(fields: pl.Series, markers: Collection[str]) -> pl.Series:
    """Sets the fields that equal a marker, in any letter case, to null."""
    lowered = [marker.strip().lower() for marker in markers]
    short_fields = fields.filter(
        fields.str.len_bytes() <= max((len(marker.encode()) for marker in lowered), default=0)
    ).unique()
    matches = short_fields.filter(short_fields.str.to_lowercase().is_in(lowered))
    return fields.set(fields.is_in(matches.to_list()).fill_null(False), None) if len(matches) else fields


def exclude_categories(markers: Sequence[str], categories: Sequence[str]) -> list[str]:
    """Returns the markers that are not known categories."""
    max_length = max(map(len, markers), default=0)
    known = {normalize_name(category) for category in categories if len(category.strip()) <= max_length}
    return [marker for marker in markers if normalize_name(marker) not in known]


def get_numeric_markers(markers: Sequence[str]) -> list[float]:
    return pl.Series(markers, dtype=pl.String).cast(pl.Float64, strict=False).drop_nans().drop_nulls().to_list()


@dataclass
class FieldColumn:
    name: str
    fields: pl.Series
    """Without padding, and null where missing. A typed worksheet cell appears as its string."""
    lines: pl.Series
    typed_cells: dict[FeatureType, pl.Series]
    literal_values: pl.Series | None
    """The values, if every field is a number literal: Int64 if all are integers, and otherwise Float64."""
    _parse_cache: dict[tuple[object, ...], CandidateParses] = field(default_factory=dict)

    @classmethod
    def from_batch(cls, batch: pl.DataFrame, index: int, name: str, column_format: ColumnFormat) -> FieldColumn:
        markers = exclude_categories(column_format.missing, column_format.categories)
        fields = batch.to_series(index)
        fields = fields if fields.dtype == pl.String else fields.cast(pl.String)
        values = None if column_format.kind == "text" else _cast_literals(fields)
        if values is None or any(marker.strip()[-1:].isdigit() or "inf" in marker.lower() for marker in markers):
            fields = remove_missing_markers(fields.str.strip_chars(), ["", *markers])
            values = None if column_format.kind == "text" else _cast_literals(fields)
        typed_cells = {
            feature_type: cells.set(fields.is_null(), None) if feature_type == "number" else cells
            for feature_type in _CELL_TYPES
            if (cells := batch.get_column(f"{index}:{feature_type}", default=None)) is not None
        }
        return cls(name, fields, batch[LINE], typed_cells, values)

    @property
    def integer_values(self) -> pl.Series | None:
        """The values, if every field is an integer literal. These are the same in every format."""
        return (
            self.literal_values if self.literal_values is not None and self.literal_values.dtype == pl.Int64 else None
        )

    @property
    def text_fields(self) -> pl.Series:
        """The fields that are not typed cells."""
        fields = self.fields
        for cells in self.typed_cells.values():
            fields = fields.set(cells.is_not_null(), None)
        return fields

    def get_parses(self, column_format: ColumnFormat) -> CandidateParses:
        """Depends on `kind`, `date_format` and `min_year`. A typed cell has the same value in all parses."""
        feature_type: FeatureType = "datetime" if column_format.kind == "date" else column_format.kind
        key: tuple[object, ...] = (feature_type, self.literal_values is not None and column_format.decimal == ",")
        key += (column_format.date_format, column_format.min_year) if feature_type == "datetime" else ()
        if key not in self._parse_cache:
            parses = self._parse_text_fields(feature_type, column_format)
            if (cells := self._get_typed_cells(feature_type)) is not None:
                parses = {name: cells.fill_null(values) for name, values in parses.items()}
            self._parse_cache[key] = parses
        return self._parse_cache[key]

    def _get_typed_cells(self, feature_type: FeatureType) -> pl.Series | None:
        cells = self.typed_cells.get(feature_type)
        if feature_type == "duration" and "time" in self.typed_cells:
            converted = self.typed_cells["time"].cast(pl.Duration("us"))
        elif feature_type == "boolean" and "number" in self.typed_cells:
            converted = self.typed_cells["number"].replace_strict({0: False, 1: True}, default=None)
        else:
            return cells
        return converted if cells is None else cells.fill_null(converted)

    def _parse_text_fields(self, feature_type: FeatureType, column_format: ColumnFormat) -> CandidateParses:
        fields = self.text_fields
        if feature_type == "number" and self.literal_values is not None:
            return parse_literals(
                fields, self.literal_values.cast(pl.Float64), needs_comma_parse=column_format.decimal == ","
            )
        parsers: dict[FeatureType, Callable[[pl.Series], CandidateParses]] = {
            "number": parse_numbers,
            "datetime": partial(_parse_timestamps, column_format=column_format),
            "boolean": lambda fields: {ONLY_PARSE: fields.str.to_lowercase().replace_strict(_BOOLEANS, default=None)},
            "time": lambda fields: {ONLY_PARSE: parse_times(fields)},
            "duration": lambda fields: {ONLY_PARSE: parse_durations(fields)},
        }
        # An integer such as 20240131 may be a date under an explicit format.
        if feature_type == "datetime" and column_format.date_format and "number" in self.typed_cells:
            fields = fields.fill_null(self.fields)
        return _parse_distinct_fields(fields, parsers[feature_type])

    def describe_field(self, mask: pl.Series) -> str:
        """Names the first field of `mask`, for an error message."""
        index = mask.arg_max() or 0
        return f"line {self.lines[index]}: {self.fields[index][:60]!r} in column {self.name!r}"


def _cast_literals(fields: pl.Series) -> pl.Series | None:
    head = [text for text in fields.head(8).to_list() if text is not None]
    if head and all(text.lstrip("+-").isdigit() for text in head):
        integers = fields.cast(pl.Int64, strict=False)
        if integers.null_count() == fields.null_count():
            return integers
    elif head and not any(text[-1:] in "0123456789.fFyY" for text in head):
        return None
    values = fields.cast(pl.Float64, strict=False)
    return values if values.null_count() == fields.null_count() and not values.is_nan().any() else None


def _parse_timestamps(fields: pl.Series, column_format: ColumnFormat) -> CandidateParses:
    parses = parse_dates(fields, column_format.min_year)
    if column_format.date_format:
        # A field with one value in every order, such as an ISO date, is valid under any format.
        first, *others = (parses[order] for order in DATE_ORDERS)
        is_fixed = (first == others[0]) & (first == others[1])
        formatted = parse_formatted_dates(fields, column_format.date_format, column_format.min_year)
        parses[DATE_FORMAT_PARSE] = formatted.fill_null(first.set(~is_fixed.fill_null(False), None))
    return parses


def _parse_distinct_fields(fields: pl.Series, parse: Callable[[pl.Series], CandidateParses]) -> CandidateParses:
    """Parses each distinct field once, if that saves time."""
    if len(fields) < 1000 or not 0 < 2 * len(distinct := fields.unique().drop_nulls()) < len(fields):
        return parse(fields)
    indices = fields.cast(pl.Enum(distinct)).to_physical()
    return {name: values.gather(indices) for name, values in parse(distinct).items()}
