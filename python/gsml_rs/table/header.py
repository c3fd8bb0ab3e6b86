"""Finding the header among a table's first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from .. import limits
from ..validation.categories import normalize_name
from ..validation.columns import make_unique_name
from .formats import DEFAULT_MISSING_MARKERS
from .options import ReadOptions

Row = list[str]
HEAD_ROW_COUNT = 200
MAX_TITLE_ROWS = 30
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_YEAR = re.compile(r"(1[89]|20)[0-9]{2}")


@dataclass(frozen=True)
class Header:
    first_row: int
    """The index of the first data row."""
    fields: Row
    """As written, without padding; empty for an unnamed column."""
    names: list[str]
    min_field_count: int
    title_lines: list[int]
    """The 1-based numbers of the non-empty rows above the header."""


def count_used_fields(row: Row) -> int:
    return next((index + 1 for index in reversed(range(len(row))) if row[index].strip()), 0)


def count_filled_fields(row: Sequence[str | None]) -> int:
    return len(list(filter(None, map(str.strip, filter(None, row)))))


def count_named_fields(row: Row, options: ReadOptions) -> int:
    return (
        len(set(map(normalize_name, row)) & set(map(normalize_name, options.named_columns)))
        if options.named_columns
        else 0
    )


def find_header(rows: Sequence[Row], options: ReadOptions, *, allows_text_row_names: bool = False) -> Header:
    """`rows` are the table's first rows; those that the options skip are empty."""
    filled_counts = list(map(count_filled_fields, rows))
    non_empty = [index for index, count in enumerate(filled_counts) if count]
    if not non_empty:
        raise ValueError("the table is empty")
    limits.FILE_COLUMNS.check(max(map(len, rows)))
    multi_field_rows = [index for index in non_empty if filled_counts[index] > 1] or non_empty
    column_count = Counter(len(rows[index]) for index in reversed(multi_field_rows)).most_common(1)[0][0]
    median_field_count = sorted(filled_counts[index] for index in multi_field_rows)[len(multi_field_rows) // 2]
    if len(multi_field_rows) * 4 < len(non_empty) and filled_counts[non_empty[0]] == 1 and len(rows[non_empty[0]]) == 1:
        column_count = median_field_count = 1  # One column, with a few extra separators.
    if options.no_header:
        first_row = next((index for index in non_empty if not _is_title(rows[index], column_count)), non_empty[0])
        return _make_header(
            first_row, [""] * column_count, column_count, [index for index in non_empty if index < first_row]
        )
    # A title has one or two non-empty fields, and a header has mostly non-empty ones.
    # R omits the field above its row names.
    candidates = [
        index
        for index in non_empty
        if (2 * filled_counts[index] > median_field_count and len(rows[index]) >= column_count - 1)
        or _has_only_leading_blanks(rows[index], column_count)
    ]
    candidates = candidates[:MAX_TITLE_ROWS] or non_empty[:1]
    index = max(candidates, key=lambda index: count_named_fields(rows[index], options))
    if not count_named_fields(rows[index], options):
        index = _infer_header_index(rows, candidates, min(column_count, median_field_count), options)
    fields, body = _split_header(rows, index)
    if len(fields) == column_count - 1 and body and all(len(row) == column_count for row in body):
        if not any(row[-1].strip() for row in body):
            fields.append("")
        elif _are_row_names([row[0].strip() for row in body], allows_text_row_names):
            fields.insert(0, "")
    return _make_header(index + 1, fields, count_used_fields(fields), [other for other in non_empty if other < index])


def _are_row_names(fields: Row, allows_text: bool) -> bool:
    """Any other extra field more likely comes from an unquoted separator."""
    if allows_text:
        return len(set(fields)) == len(fields)
    return len(fields) > 1 and fields == [str(number) for number in range(1, len(fields) + 1)]


def _has_only_leading_blanks(row: Row, column_count: int) -> bool:
    """Whether the row may be a header with unnamed index columns."""
    return len(row) == column_count and all(field.strip() for field in row[-count_filled_fields(row) :])


def _is_title(row: Row, column_count: int) -> bool:
    filled = [field.strip() for field in row if field.strip()]
    return len(row) < column_count or (column_count > 2 and len(filled) == 1 and not NUMBER.fullmatch(filled[0]))


def _split_header(rows: Sequence[Row], index: int) -> tuple[Row, list[Row]]:
    """Returns the fields of one row, and the rows below it that are neither empty nor equal to it."""
    fields = [field.strip() for field in rows[index]]
    return fields, [row for row in rows[index + 1 :] if count_used_fields(row) and list(map(str.strip, row)) != fields]


def _infer_header_index(rows: Sequence[Row], candidates: list[int], min_column_count: int, options: ReadOptions) -> int:
    """Returns the row index of the header if no option names a column."""
    is_complete = [count_used_fields(rows[index]) >= min_column_count for index in candidates[:3]]
    position = is_complete.index(True) if any(is_complete) else 0
    fields, body = _split_header(rows, candidates[position])
    if not _is_data_row(fields, body, options):
        return candidates[position]
    if position and len(rows[candidates[position - 1]]) == len(fields) - 1:
        return candidates[position - 1]  # A header without a field for the row names.
    raise ValueError(
        f"no header was found: the first row ({', '.join(fields[:4])}, ...) looks like data; pass --no-header, "
        "and the columns are named column_1, column_2, ..."
    )


def _is_data_row(fields: Row, body: list[Row], options: ReadOptions) -> bool:
    non_empty_fields = [field for field in fields if field]
    if not body or non_empty_fields == [str(index) for index in range(len(non_empty_fields))]:
        return False
    markers = {"", *map(normalize_name, DEFAULT_MISSING_MARKERS if options.missing is None else options.missing)}
    numeric_fields, numeric_values, recurring_count = [], [], 0
    for index, field in enumerate(fields):
        column = [value for row in body if index < len(row) and (value := row[index].strip()).lower() not in markers]
        recurring_count += field in column
        if column and normalize_name(field) not in markers and all(map(NUMBER.fullmatch, column)):
            if not NUMBER.fullmatch(field):
                return False
            numeric_fields.append(field)
            numeric_values += column
    if not numeric_fields:
        return 2 * recurring_count > len(fields)
    is_year_header = _is_year_sequence(numeric_fields) and not any(map(_YEAR.fullmatch, numeric_values[:1]))
    return not is_year_header


def _is_year_sequence(fields: Row) -> bool:
    if len(fields) < 2 or not all(map(_YEAR.fullmatch, fields)):
        return False
    differences = [int(second) - int(first) for first, second in pairwise(fields)]
    return all(0 < difference <= 25 for difference in differences) or all(
        -25 <= difference < 0 for difference in differences
    )


def _make_header(first_row: int, fields: Row, min_field_count: int, title_rows: list[int]) -> Header:
    fields = ["" if re.fullmatch(r"Unnamed: \d+", field) else field for field in fields]
    # Written names are reserved first, so that a generated name never displaces one.
    used_names, suffixes, names = set(fields), Counter[str](), []
    for index, field in enumerate(fields):
        suffixes[field] += 1
        if not field:
            names.append(make_unique_name(f"column_{index + 1}", used_names))
        else:
            names.append(field if suffixes[field] == 1 else make_unique_name(field, used_names, suffixes[field]))
    return Header(first_row, fields, names, min_field_count, [index + 1 for index in title_rows])


def clear_skipped_rows(rows: list[Row], lines: Sequence[int], options: ReadOptions) -> list[Row]:
    """Empties the rows that `skip_rows` names, and those of `skip_footer` if `rows` is the entire table."""
    end, skipped_lines = len(rows), set(options.skip_rows)
    if options.skip_footer and len(rows) < HEAD_ROW_COUNT:
        end = (
            max((index + 1 for index, row in enumerate(rows) if count_filled_fields(row)), default=0)
            - options.skip_footer
        )
    return [[] if index >= end or lines[index] in skipped_lines else row for index, row in enumerate(rows)]
