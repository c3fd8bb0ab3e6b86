"""ARFF files as one batch. Numeric and nominal attributes are typed columns."""

import re

import arff
import polars as pl

from .fields import FieldSource, make_batch, make_line_numbers

SIGNATURE = re.compile(r"(?:\s++|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""^\s*@attribute\s+('[^'\n]*'|"[^"\n]*"|[^\s{]+)\s*(.*)$""", re.IGNORECASE | re.MULTILINE)


def read_arff(text: str) -> FieldSource:
    type_names = []

    def declare_as_string(match: re.Match[str]) -> str:
        """The library rejects dates, truncates fractions in integer attributes and rounds large integers."""
        type_names.append(match[2].strip().lower())
        return f"@attribute {match[1]} {match[2] if match[2].startswith('{') else 'string'}"

    try:
        contents = arff.loads(
            _ATTRIBUTE.sub(declare_as_string, re.sub(r"(?i)(@relation)\s.*", r"\1 table", text, count=1))
        )
    except (arff.ArffException, LookupError) as error:
        # The library's own message fails to format if a value contains a percent sign.
        raise ValueError(
            f"the ARFF file is invalid: {type(error).__name__} at line {getattr(error, 'line', '?')}"
        ) from None
    names, rows = [name for name, _ in contents["attributes"]], contents["data"]
    if len(names) != len(type_names) or "relational" in type_names:
        raise ValueError("the ARFF file has an attribute that is not numeric, nominal, string or date")
    columns = [pl.Series([row[index] for row in rows], dtype=pl.String) for index in range(len(names))]
    for index, type_name in enumerate(type_names):
        if type_name.startswith(("numeric", "real", "integer")):
            integers = columns[index].cast(pl.Int64, strict=False)
            if integers.null_count() == columns[index].null_count():
                columns[index] = integers
            elif not columns[index].str.contains("^[-+]?[0-9]+$").all():  # Integers beyond int64 stay text.
                columns[index] = columns[index].cast(pl.Float64)
    typed_columns = frozenset(index for index, type_name in enumerate(type_names) if not type_name.startswith("date"))
    return FieldSource(names, iter([make_batch(columns, make_line_numbers(1, len(rows)))]), typed_columns=typed_columns)
