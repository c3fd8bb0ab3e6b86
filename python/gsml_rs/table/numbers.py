"""Numbers with thousands separators, currency symbols and percent signs."""

import re

import polars as pl

_CURRENCY = "[$€£¥₹]"
_GROUPED = {
    ".": r"^[-+]?[1-9]\d{0,2}((,\d{2})*(,\d{3})+|( \d{3})+|('\d{3})+)(\.\d*)?$",
    ",": r"^[-+]?[1-9]\d{0,2}((\.\d{3})+|( \d{3})+|('\d{3})+)(,\d*)?$",
}
_GROUPED_LITERAL = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
# Matches every number, with few false positives.
NUMBER_PATTERN = r"^[^\p{L}:/\[{]*(\d[^\p{L}:/\[{]*([eE][-+]?\d+)?[^\p{L}:/\[{]*|(?i:inf|infinity))$"


def extract_units(fields: pl.Series) -> pl.Series:
    """Returns each field's currency symbol or percent sign, or an empty string."""
    if not fields.str.contains(r"[^-+0-9.,]").any():
        return pl.repeat("", len(fields), eager=True)
    return fields.str.normalize("NFKC").str.extract(f"({_CURRENCY}|%)").fill_null("")


def normalize_numbers(fields: pl.Series) -> dict[str, pl.Series]:
    """Rewrites the fields as float literals, once for each decimal separator. Other fields stay invalid literals."""
    if not fields.str.contains(r"[^-+0-9.,]").any():
        return {decimal: _remove_grouping(fields, decimal) for decimal in _GROUPED}
    stripped = (
        fields.str.normalize("NFKC")
        .str.replace("\u2212", "-", literal=True)
        .str.replace_all("\u2019", "'", literal=True)
        .str.replace(r"^\((.*)\)$", "-$1")
        .str.replace(rf"^([-+]?){_CURRENCY} ?| ?{_CURRENCY}$", "$1")
    )
    is_percent = stripped.str.ends_with("%")
    stripped = stripped.str.replace(" ?%$", "")
    literals = {decimal: _remove_grouping(stripped, decimal) for decimal in _GROUPED}
    # An exponent, not a division, so that 12.3% is the same number as 0.123.
    return {decimal: (literal + "e-2").zip_with(is_percent, literal) for decimal, literal in literals.items()}


def _remove_grouping(fields: pl.Series, decimal: str) -> pl.Series:
    thousands = "," if decimal == "." else "."
    if (is_grouped := fields.str.contains(_GROUPED[decimal])).any():
        fields = fields.str.replace_all(f"[{thousands} ']", "").zip_with(is_grouped, fields)
    # A comma that remains is invalid under a decimal point anyway.
    return (
        fields if decimal == "." else fields.str.replace_all(".", "x", literal=True).str.replace(",", ".", literal=True)
    )


def parse_numbers(fields: pl.Series) -> dict[str, pl.Series]:
    """Parses the fields with each decimal separator; null where a field is not a number."""
    return {decimal: literals.cast(pl.Float64, strict=False) for decimal, literals in normalize_numbers(fields).items()}


def parse_literals(fields: pl.Series, values: pl.Series, *, needs_comma_parse: bool) -> dict[str, pl.Series]:
    """A faster `parse_numbers` for fields that are all float literals with these `values`.

    Unless `needs_comma_parse`, the decimal comma parse is all null if the first fields already rule it out.
    """
    head = filter(None, fields.head(20).to_list())
    if not needs_comma_parse and any("." in text and not re.match(_GROUPED_LITERAL, text) for text in head):
        return {".": values, ",": values.clear(len(values))}
    field, value = pl.col("field"), pl.col("value")
    comma_parse = pl.when(~field.str.contains(".", literal=True)).then(value)
    grouped = comma_parse.when(field.str.contains(_GROUPED_LITERAL)).then((value * 1000).round())
    return {".": values, ",": pl.DataFrame({"field": fields, "value": values}).select(grouped).to_series()}
