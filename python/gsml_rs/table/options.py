"""The options of the table reader, and matching a user-supplied name to a column."""

import codecs
import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from ..limits import MIN_YEAR_BOUNDS
from ..validation import params
from ..validation.categories import normalize_name
from .dates import compile_date_format


@dataclass(frozen=True)
class ReadOptions:
    target: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    no_header: bool = False
    sheet: str | int | None = None
    min_year: int | None = None
    no_quotes: bool = False
    skip_rows: Sequence[int] = ()
    skip_footer: int = 0
    missing: Sequence[str] | None = None
    text: Sequence[str] = ()
    numeric: Sequence[str] = ()
    columns: Sequence[str] = ()
    """Other columns that the user names: they help to find the header, and are never dropped."""
    unparsed: Sequence[str] = ()
    """Columns that are returned as written, so that their contents cannot cause an error."""
    is_numeric_target: bool = False
    """Whether the target is read as numbers instead of as labels. A model's format takes precedence."""

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise ValueError(f"--encoding {self.encoding!r} is not a known encoding; try cp1252 or cp932") from None
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', got {self.decimal!r}")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"--separator must be one ASCII character, got {self.separator!r}")
        if self.date_format is not None:
            compile_date_format(self.date_format)
        low, high = MIN_YEAR_BOUNDS
        if self.min_year is not None and not (params.is_integer(self.min_year) and low <= self.min_year <= high):
            raise params.make_parameter_error("--min-year", f"an integer in [{low}, {high}]", self.min_year)
        params.check_integer("--skip-footer", self.skip_footer, 0)
        for line in self.skip_rows:
            params.check_integer("each line number in --skip-rows", line, 1)

    @property
    def named_columns(self) -> list[str]:
        return [
            *([] if self.target is None else [self.target]),
            *self.text,
            *self.numeric,
            *self.columns,
            *self.unparsed,
        ]


def find_column(requested_name: str, names: Sequence[str]) -> str:
    if requested_name in names:
        return requested_name
    matches = [name for name in names if normalize_name(name) == normalize_name(requested_name)]
    if len(matches) > 1:
        raise ValueError(f"{requested_name!r} could be the column {matches[0]!r} or {matches[1]!r}; use the exact name")
    if matches:
        return matches[0]
    if similar_names := difflib.get_close_matches(requested_name, names, 1):
        raise ValueError(f"there is no column {requested_name!r}; did you mean {similar_names[0]!r}?")
    suffix = f" and {len(names) - 15} more" if len(names) > 15 else ""
    raise ValueError(
        f"there is no column {requested_name!r}; the columns are {', '.join(map(repr, names[:15]))}{suffix}"
    )
