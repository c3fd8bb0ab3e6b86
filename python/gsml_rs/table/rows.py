"""Removing the rows that are not data, and recording each of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise

import polars as pl

from .fields import FIELD_COUNT, LINE, FieldSource
from .header import MAX_TITLE_ROWS, Header, count_filled_fields
from .options import ReadOptions

_REQUESTED = "skipped by --skip-rows or --skip-footer"
_MAX_LISTED_LINES = 10


class ExcludedRowsWarning(UserWarning):
    """`read_table` excluded rows that are not data, such as titles, or read labels as missing values."""


@dataclass
class ExcludedRows:
    lines_by_reason: dict[str, list[int]] = field(default_factory=dict)

    def add_lines(self, reason: str, lines: list[int]) -> None:
        if lines:
            self.lines_by_reason.setdefault(reason, []).extend(lines)

    def format_messages(self, *, include_requested: bool = True) -> list[str]:
        return [
            f"Excluded {len(lines):,} row(s), at line {', '.join(map(str, lines[:_MAX_LISTED_LINES]))}"
            f"{', ...' * (len(lines) > _MAX_LISTED_LINES)}: {reason}."
            for reason, lines in self.lines_by_reason.items()
            if include_requested or reason != _REQUESTED
        ]


def iter_data_batches(source: FieldSource, options: ReadOptions, excluded: ExcludedRows) -> Iterator[pl.DataFrame]:
    """Yields at least one batch. The result does not depend on where the source's batches end."""
    if (header := source.header) is None:
        yield from source.batches
        return
    excluded.add_lines("above the header", header.title_lines)
    pending = None
    for batch, next_batch in pairwise(chain(source.batches, [None])):
        assert batch is not None
        batch = batch if pending is None else pl.concat([pending, batch])
        is_empty, is_header = _classify_rows(batch, header)
        end = int((~is_empty).arg_true().last() or 0) + 1  # type: ignore[arg-type]
        footer_start = max(0, end - options.skip_footer)
        index, is_last = pl.int_range(pl.len()), next_batch is None
        # A blank line is a row only between the values of a single column.
        is_blank = pl.col(FIELD_COUNT).eq_missing(0) & ((index >= end) | pl.lit(len(header.names) > 1))
        reason = (
            pl.when(is_blank)
            .then(pl.lit(""))
            .when(pl.col(LINE).is_in(list(options.skip_rows)) | ((index >= footer_start) & (index < end) & is_last))
            .then(pl.lit(_REQUESTED))
            .when(is_empty)
            .then(pl.lit("empty"))
            .when(is_header)
            .then(pl.lit("a repeat of the header"))
            .when(index.is_in(_find_section_titles(batch, header, is_header)))
            .then(pl.lit("a title above a repeat of the header"))
        )
        # The next batch may show that the last rows are titles or the footer.
        row_count = len(batch) if is_last else max(0, footer_start - MAX_TITLE_ROWS)
        reasons, pending, batch = batch.select(reason).to_series()[:row_count], batch[row_count:], batch[:row_count]
        if reasons.null_count() < row_count:
            for name in reasons.unique(maintain_order=True).drop_nulls():
                excluded.add_lines(name, batch[LINE].filter(reasons == name).to_list() if name else [])
            batch = batch.filter(reasons.is_null())
        check_field_counts(batch.filter(pl.col(FIELD_COUNT) > len(header.names)), source)
        if is_last or row_count:
            yield batch


def _classify_rows(batch: pl.DataFrame, header: Header) -> tuple[pl.Series, pl.Series]:
    """Returns whether each row is empty, and whether it repeats the header."""

    def strip_column(index: int) -> pl.Expr:
        return pl.nth(index).str.strip_chars().str.strip_prefix("\ufeff").fill_null("")

    # One column rules out most rows, so that few are compared in full.
    first_named = next((index for index, name in enumerate(header.fields) if name), 0)
    may_match = strip_column(first_named).str.to_lowercase().is_in(["", header.fields[first_named].lower()])
    indices = batch.select(may_match).to_series().arg_true()
    no_rows = pl.repeat(False, len(batch), eager=True)
    if not len(indices):
        return no_rows, no_rows
    equals_name = [
        strip_column(index).str.to_lowercase() == name.lower() for index, name in enumerate(header.fields) if name
    ]
    is_complete = pl.col(FIELD_COUNT).fill_null(0) <= len(header.names)
    matches = batch[indices].select(
        empty=pl.all_horizontal(strip_column(index) == "" for index in range(len(header.names))) & is_complete,
        header=pl.all_horizontal(equals_name or [pl.lit(False)]),
    )
    return no_rows.clone().scatter(indices, matches["empty"]), no_rows.clone().scatter(indices, matches["header"])


def _find_section_titles(batch: pl.DataFrame, header: Header, is_header: pl.Series) -> list[int]:
    """Returns the indices of the rows with at most one field that directly precede a repeat of the header."""
    column_count, indices = len(header.names), []
    for header_index in is_header.arg_true() if column_count > 1 else []:
        for index in reversed(range(max(0, header_index - MAX_TITLE_ROWS), header_index)):
            if count_filled_fields(batch.row(index)[:column_count]) > 1:
                break
            indices.append(index)
    return indices


def check_field_counts(batch: pl.DataFrame, source: FieldSource) -> None:
    """Raises for the first row that has too few or too many fields."""
    if batch[FIELD_COUNT].null_count() == len(batch):
        return
    line, count = batch.select(LINE, FIELD_COUNT).drop_nulls().row(0)
    hint = f"quote any field that contains {source.separator!r}, pass the correct --separator, " * (
        count > len(source.names)
    )
    raise ValueError(
        f"line {line} has {count} fields, but the table has {len(source.names)} columns; "
        f"{hint or 'correct the line, '}or skip it with --skip-rows {line} or --skip-footer"
    )
