"""Detecting the field separator from a file's first lines."""

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from .header import (
    HEAD_ROW_COUNT,
    MAX_TITLE_ROWS,
    NUMBER,
    Row,
    clear_skipped_rows,
    count_named_fields,
    count_used_fields,
)
from .options import ReadOptions
from .records import WHITESPACE, Record, Tokenizer

# In order of preference: a comma is the most likely to occur inside a field.
SEPARATORS = "\t;|,"


class SeparatorScore(NamedTuple):
    has_named_column: bool
    has_majority_field_count: bool
    modal_fraction: float


def read_head(head: str, separator: str, options: ReadOptions) -> tuple[list[Record], list[Row]]:
    """Returns the first records, and their fields with the skipped rows cleared."""
    tokenizer = Tokenizer(separator, has_quotes=not options.no_quotes)
    records = list(islice(tokenizer.iter_records(head, 1, strict=False), HEAD_ROW_COUNT))
    return records, clear_skipped_rows(
        [record.fields for record in records], [record.line for record in records], options
    )


def _read_non_empty_rows(head: str, separator: str, options: ReadOptions) -> list[Row]:
    return [row for row in read_head(head, separator, options)[1] if count_used_fields(row)]


def _find_modal_field_count(rows: list[Row]) -> tuple[int, int]:
    """Returns the most frequent field count above 1, and its frequency."""
    return next((item for item in Counter(map(len, reversed(rows))).most_common() if item[0] > 1), (0, 0))


def _score_separator(rows: list[Row], options: ReadOptions) -> SeparatorScore:
    field_count, count = _find_modal_field_count(rows)
    has_named = any(
        count_named_fields(row, options) for row in rows[:MAX_TITLE_ROWS] if len(row) >= max(2, field_count - 1)
    )
    return SeparatorScore(has_named, 2 * count > len(rows), round(count / max(1, len(rows)), 1))


def _is_whitespace_table(head: str, options: ReadOptions, other_rows: list[Row]) -> bool:
    """`other_rows` are the rows under the best other separator."""
    rows = _read_non_empty_rows(head, WHITESPACE, options)
    field_count, count = _find_modal_field_count(rows)
    body = [row for row in rows if len(row) == field_count]
    first_index = rows.index(body[0]) if body else 0
    # R omits the field above its row names.
    has_short_header = (
        first_index > 0 and len(rows[first_index - 1]) == field_count - 1 and (field_count > 2 or head[0] == '"')
    )
    row_count = count + has_short_header
    if 2 * row_count <= len(rows) or row_count <= _find_modal_field_count(other_rows)[1]:
        return False
    # Outside quotes, another separator may only be a decimal comma, or a tab that aligns columns.
    lines = re.sub(r'"[^"]*"', "x", head).split("\n", HEAD_ROW_COUNT)[:HEAD_ROW_COUNT]
    if any(re.search("[;|,]", token) and not NUMBER.fullmatch(token) for line in lines for token in line.split()):
        return False
    if len({line.count("\t") for line in lines} - {0}) == 1 and 2 * sum("\t" in line for line in lines) > len(rows):
        return False
    header = rows[first_index - has_short_header]
    if (
        '" "' in head
        or count_named_fields(header, options)
        or 2 * sum("  " in line or "\t" in line for line in lines) > len(rows)
    ):
        return True
    # A single column of phrases can split evenly too, but seldom into several numeric columns.
    numeric_count = sum(all(NUMBER.fullmatch(row[index]) for row in body[1:]) for index in range(field_count))
    return header is rows[0] and len(body) > 1 and numeric_count > 1


def detect_separator(head: str, options: ReadOptions) -> str:
    rows = {separator: _read_non_empty_rows(head, separator, options) for separator in SEPARATORS if separator in head}
    scores = {separator: _score_separator(rows[separator], options) for separator in rows}
    best = max(scores, key=scores.__getitem__, default=",")
    # One column of decimal commas has a comma on every line but the header's.
    is_single_column = any(count_named_fields([line], options) for line in head.split("\n", MAX_TITLE_ROWS)[:-1])
    if is_single_column and not (scores and scores[best].has_named_column):
        return next((separator for separator in SEPARATORS if separator not in head), best)
    return WHITESPACE if _is_whitespace_table(head, options, rows.get(best, [])) else best
