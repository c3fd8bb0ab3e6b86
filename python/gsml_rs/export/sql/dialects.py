"""What differs between databases: literals, identifiers, type conversions and limits."""

import string
from decimal import Decimal
from typing import ClassVar

from ...validation.columns import FeatureType

_ASCII_LOWERCASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_MAX_POSTGRES_IDENTIFIER_BYTES = 63
# The largest power of two that is an integer literal in SQLite.
_MAX_SHIFT = 62


def lower_ascii(text: str) -> str:
    return text.translate(_ASCII_LOWERCASE)


def _quote(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot represent the NUL character in {text!r}")
    return quote + text.replace(quote, quote * 2) + quote


def _format_exact_quotient(value: float) -> str:
    """SQLite can round a decimal literal incorrectly, so this divides integers that are exact in float64."""
    _, digits, exponent = (decimal := Decimal(repr(value))).as_tuple()
    if 0 < (decimal_count := -int(exponent)) <= 15 and len(digits) <= 15:
        return f"{int(decimal.scaleb(decimal_count))} / 1e{decimal_count}"
    numerator, denominator = value.as_integer_ratio()
    excess_bits = max(0, abs(numerator).bit_length() - _MAX_SHIFT)
    operator, shift = ("*", excess_bits) if denominator == 1 else ("/", denominator.bit_length() - 1)
    factors = (f" {operator} {1 << min(_MAX_SHIFT, remaining)}" for remaining in range(shift, 0, -_MAX_SHIFT))
    return f"1.0 * {numerator >> excess_bits}{''.join(factors)}"


class Dialect:
    name: ClassVar[str]
    max_column_count: ClassVar[int]
    max_query_bytes: ClassVar[int]
    """The size beyond which planning the query needs gigabytes of memory."""
    subquery_suffix: ClassVar[str] = ""
    """Keeps the planner from inlining a subquery, which would evaluate a column once for each reference."""
    greatest_function: ClassVar[str] = "GREATEST"
    least_function: ClassVar[str] = "LEAST"

    def quote_identifier(self, name: str) -> str:
        if not isinstance(name, str) or not name:
            raise ValueError(f"the name of a table, schema or column must be a non-empty string, got {name!r}")
        return _quote(name, '"')

    def normalize_identifier(self, name: str) -> str:
        """Returns a key that is equal for quoted names that the database does not distinguish."""
        return lower_ascii(name)

    def quote_string(self, text: str) -> str:
        return _quote(text, "'")

    def format_float(self, value: float) -> str:
        """Returns an expression of type float64 that is exactly the finite `value`."""
        raise NotImplementedError

    def cast_to_float(self, value: str) -> str:
        return f"CAST({value} AS DOUBLE PRECISION)"

    def read_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT)"

    def read_number(self, column: str, feature_type: FeatureType) -> str:
        """Converts as `Schema.encode` does, with NULL for NaN. A float32 column is widened before any comparison."""
        if feature_type == "number":
            return f"NULLIF({self.cast_to_float(column)}, {self.cast_to_float("'NaN'")})"
        if feature_type == "boolean":
            return self.cast_to_float(f"CAST({column} AS INTEGER)")
        return self.cast_to_float(self._read_microseconds(column, feature_type))

    def _read_microseconds(self, column: str, feature_type: FeatureType) -> str:
        raise NotImplementedError


class Sqlite(Dialect):
    name = "sqlite"
    max_column_count = 2000
    max_query_bytes = 30_000_000
    subquery_suffix = " LIMIT -1 OFFSET 0"
    greatest_function = "MAX"
    least_function = "MIN"

    def format_float(self, value: float) -> str:
        if abs(value) < 100 and (2 * value).is_integer():
            return repr(value)
        # SQLite compares each constant with all earlier ones, in quadratic time, unless it is a function's result.
        return f"IFNULL({_format_exact_quotient(value)}, 0)"

    def cast_to_float(self, value: str) -> str:
        return f"CAST({value} AS REAL)"

    def read_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"

    def read_number(self, column: str, feature_type: FeatureType) -> str:
        if feature_type not in ("number", "boolean", "duration"):
            return self.cast_to_float(self._read_microseconds(column, feature_type))
        # An imported CSV file has text such as '' or 'NA', which CAST converts to 0. Only a number equals its cast.
        number = self.cast_to_float(column)
        booleans = f" WHEN LOWER({column}) = 'true' THEN 1.0 WHEN LOWER({column}) = 'false' THEN 0.0"
        is_number = f"CAST({column} AS NUMERIC) = {column}"
        return f"CASE WHEN {is_number} THEN {number}{booleans * (feature_type == 'boolean')} END"

    def _read_microseconds(self, column: str, feature_type: FeatureType) -> str:
        # The date functions round to milliseconds, so the fraction of a second is parsed separately.
        text = f"'1970-01-01 ' || {column}" if feature_type == "time" else column
        tail = f"SUBSTR({text}, 20)"
        without_fraction = f"SUBSTR({text}, 1, 19) || LTRIM({tail}, '.0123456789')"
        seconds = f"STRFTIME('%s', CASE WHEN {tail} LIKE '.%' THEN {without_fraction} ELSE {text} END)"
        fraction = f"CASE WHEN {tail} LIKE '.%' THEN CAST(SUBSTR({tail}, 1, 7) AS REAL) ELSE 0 END"
        return f"{seconds} * 1000000 + CAST(ROUND({fraction} * 1000000) AS INTEGER)"


class Postgres(Dialect):
    name = "postgres"
    max_column_count = 1600
    max_query_bytes = 30_000_000
    subquery_suffix = " OFFSET 0"

    def normalize_identifier(self, name: str) -> str:
        return name.encode()[:_MAX_POSTGRES_IDENTIFIER_BYTES].decode(errors="ignore")

    def quote_string(self, text: str) -> str:
        # In a plain literal, the meaning of a backslash depends on `standard_conforming_strings`.
        return "E" * ("\\" in text) + super().quote_string(text.replace("\\", "\\\\"))

    def format_float(self, value: float) -> str:
        return f"'{value!r}'::float8"

    def _read_microseconds(self, column: str, feature_type: FeatureType) -> str:
        return f"EXTRACT(EPOCH FROM {column}) * 1000000"


class DuckDb(Dialect):
    name = "duckdb"
    max_column_count = 100_000
    max_query_bytes = 10_000_000

    def format_float(self, value: float) -> str:
        # Without an exponent, a literal is a DECIMAL, whose conversion to DOUBLE can round incorrectly.
        return repr(value) + "e0" * ("e" not in repr(value))

    def _read_microseconds(self, column: str, feature_type: FeatureType) -> str:
        return f"EPOCH_US({column})"


DIALECTS = {dialect.name: dialect for dialect in (Sqlite(), Postgres(), DuckDb())}
