"""The second stage: choosing a column's decimal separator, unit and date order from all of its fields."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import combinations

import polars as pl

from .column import DATE_FORMAT_PARSE, FieldColumn
from .dates import compile_date_format, get_date_order
from .formats import DECIMAL_SEPARATORS, ColumnFormat
from .numbers import extract_units
from .options import ReadOptions

_DECIMAL_REMEDY = "specify the decimal separator with --decimal . or --decimal ,"
_DATE_REMEDY = "specify the order with --date-format, such as %d/%m/%Y or %y/%m/%d, or pass --text"
# The types whose format has properties to resolve.
RESOLVED_TYPES = ("number", "date", "datetime")


@dataclass
class ParseStats:
    """Parse statistics of one column under each candidate format, accumulated over batches."""

    failure_counts: Counter[str] = field(default_factory=Counter)
    """The number of fields that each candidate format cannot parse."""
    conflicts: dict[frozenset[str], str] = field(default_factory=dict)
    """For each pair of candidate formats, the first field to which they give different values."""
    units: dict[str, str] = field(default_factory=dict)
    """The first field of each unit."""
    has_comma: bool = False
    has_formatted_date: bool = False

    def add_column(self, column: FieldColumn, column_format: ColumnFormat) -> None:
        if column_format.kind == "number" and (integers := column.integer_values) is not None:
            self.failure_counts.update(dict.fromkeys(DECIMAL_SEPARATORS, 0))
            self._add_unit("", column, integers != 0)
            return
        parses = column.get_parses(column_format)
        self.failure_counts.update({name: values.null_count() for name, values in parses.items()})
        for pair in map(frozenset, combinations(parses, 2)):
            first, second = (parses[name] for name in pair)
            if pair not in self.conflicts and (differs := first != second).any():
                self.conflicts[pair] = column.describe_field(differs)
        if column_format.kind != "number":
            if column_format.date_format:
                pattern = compile_date_format(column_format.date_format)
                self.has_formatted_date |= bool(column.text_fields.str.contains(pattern).any())
            return
        if column.literal_values is not None:
            self._add_unit("", column, column.literal_values != 0)
            return
        fields = column.text_fields
        is_number = fields.is_not_null() & (parses["."].fill_null(parses[","]) != 0)
        units = extract_units(fields)
        for unit in units.unique(maintain_order=True):
            self._add_unit(unit, column, is_number & (units == unit))
        self.has_comma |= bool((is_number & fields.str.contains(",", literal=True)).any())

    def _add_unit(self, unit: str, column: FieldColumn, mask: pl.Series) -> None:
        """`mask` excludes zeros, which are the same in every unit, and typed cells, which have none."""
        if "number" in column.typed_cells:
            mask &= column.typed_cells["number"].is_null()
        if unit not in self.units and mask.any():
            self.units[unit] = column.describe_field(mask)

    def get_best_parses(self) -> list[str]:
        return [name for name, count in self.failure_counts.items() if count == min(self.failure_counts.values())]

    def find_conflict(self, names: Collection[str]) -> str | None:
        return next((example for pair, example in self.conflicts.items() if pair <= set(names)), None)


@dataclass(frozen=True)
class FileContext:
    """Other columns can reject the default decimal separator or confirm it, but never select another."""

    separator: str | None
    decimals: frozenset[str]
    """The decimal separators that are unambiguous in at least one column."""
    is_training_dialect: bool
    """Whether the file has the field separator of the training file."""


def resolve_format(stored: ColumnFormat, stats: ParseStats, context: FileContext, options: ReadOptions) -> ColumnFormat:
    """Completes `stored`, or adapts it to a file that is unambiguously in another format."""
    if stored.kind == "number":
        decimal = options.decimal or _resolve_decimal(stored, stats, context)
        return replace(stored, decimal=decimal, unit=_resolve_unit(stored, stats))
    best = stats.get_best_parses()
    stored_order = get_date_order(stored.date_format) if stored.date_format else stored.date_order
    # An explicit format is overridden only by the same order with other delimiters, or in a file of another dialect.
    is_required = stats.has_formatted_date and bool(options.date_format or context.is_training_dialect)
    if (
        DATE_FORMAT_PARSE in best
        or is_required
        or (stored.date_format and context.is_training_dialect and stored_order not in best)
    ):
        return stored
    order: str | None
    if stored_order in best:
        order = stored_order
    elif example := stats.find_conflict(best):
        raise ValueError(f"{example} could have the day, the month or the year first; {_DATE_REMEDY}")
    else:
        order = best[0] if len(best) == 1 or "dmy" not in best else None
    if context.is_training_dialect:
        _check_stored_parse(
            stats, DATE_FORMAT_PARSE if stored.date_format else stored_order, order or "dmy", _DATE_REMEDY
        )
    return replace(stored, date_format=None, date_order=order)


def _check_stored_parse(stats: ParseStats, stored: str | None, actual: str, remedy: str) -> None:
    if stored and (example := stats.find_conflict([stored, actual])):
        raise ValueError(f"{example} is valid in the training format, but other fields of the column are not; {remedy}")


def _resolve_decimal(stored: ColumnFormat, stats: ParseStats, context: FileContext) -> str | None:
    best = stats.get_best_parses()
    if len(best) == 1:
        if context.is_training_dialect:
            _check_stored_parse(stats, stored.decimal, best[0], _DECIMAL_REMEDY)
        return best[0]
    example = stats.find_conflict(best)
    if example is None or (stored.decimal and context.is_training_dialect):
        return stored.decimal
    # Every field is like 1.234 or 1,234.
    if not stats.has_comma and context.separator != ";":
        decimal, is_safe = ".", context.separator == "," or "," not in context.decimals
    else:
        decimal = "," if stats.has_comma and context.separator == ";" else "."
        is_safe = context.decimals == {decimal}
    if not is_safe or stored.decimal not in (None, decimal):
        raise ValueError(f"{example} could have a decimal separator or a thousands separator; {_DECIMAL_REMEDY}")
    return decimal


def _resolve_unit(stored: ColumnFormat, stats: ParseStats) -> str | None:
    """A currency symbol may be omitted; a percent sign changes the value, and may not."""
    unit = stored.unit
    for other, example in stats.units.items():
        if unit is not None and other != unit and ("%" in (unit, other) or (unit and other)):
            actual, expected = (repr(name) if name else "none" for name in (other, unit))
            remedy = "pass --text, or use one unit" if stored.unit is None else "write it as in the training file"
            raise ValueError(f"{example} has the unit {actual}, but the column's unit is {expected}; {remedy}")
        unit = unit or other
    return unit
