"""Delimited text as batches of fields."""

import io
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

import polars as pl

from .. import limits
from .fields import FieldSource, make_batch, make_line_numbers
from .header import HEAD_ROW_COUNT, Header, count_used_fields, find_header
from .options import ReadOptions
from .records import WHITESPACE, Record, Tokenizer, UnclosedQuoteError, count_lines
from .separator import SEPARATORS, detect_separator, read_head

CHUNK_CHARACTERS = 1 << 23
_HEAD_CHARACTERS = 1 << 21


def iter_text_chunks(stream: IO[bytes], encoding: str) -> Generator[str]:
    """Yields the text in chunks that end with a line break. The first has at least `HEAD_ROW_COUNT` lines."""
    reader, text, min_line_count = io.TextIOWrapper(stream, encoding=encoding, newline=""), "", HEAD_ROW_COUNT
    try:
        while chunk := reader.read(CHUNK_CHARACTERS):
            line_end = "" if chunk.endswith("\n") else reader.readline(limits.MAX_LINE_CHARACTERS)
            if len(line_end) >= limits.MAX_LINE_CHARACTERS:
                raise ValueError(
                    f"a line is longer than {limits.MAX_LINE_CHARACTERS:,} characters, so the file is not a table"
                )
            if "\0" in chunk or "\0" in line_end:
                raise UnicodeError
            text += chunk + line_end
            if len(text) >= _HEAD_CHARACTERS or count_lines(text) > min_line_count:
                yield _terminate_line(text)
                text, min_line_count = "", 0
        if text:
            yield _terminate_line(text)
    except UnicodeError:
        raise ValueError(
            f"the file is not {encoding} text; specify its encoding with --encoding, such as cp1252, cp932 or utf-16"
        ) from None
    finally:
        if not stream.closed:
            reader.detach()  # The caller owns the stream.


def _terminate_line(text: str) -> str:
    return text if text.endswith(("\n", "\r")) else text + "\n"


def read_delimited(first_chunk: str, chunks: Iterator[str], options: ReadOptions) -> FieldSource:
    head = first_chunk[: first_chunk.find("\n", _HEAD_CHARACTERS) + 1 or None]
    first_line = head.partition("\n")[0].partition("\r")[0]
    limits.FILE_COLUMNS.check(max(map(first_line.count, options.separator or SEPARATORS)) + 1)
    separator = options.separator or detect_separator(head, options)
    records, rows = read_head(head, separator, options)
    # R quotes its row names, and an unquoted tab is never part of a field.
    header = find_header(rows, options, allows_text_row_names=separator == "\t" or ('\n"' in head and head[0] == '"'))
    header = replace(header, title_lines=[records[line - 1].line for line in header.title_lines])
    start = (
        records[header.first_row] if header.first_row < len(records) else Record(count_lines(head) + 1, len(head), [])
    )
    tokenizer = Tokenizer(separator, has_quotes=not options.no_quotes)
    batches = _iter_batches(chain([first_chunk[start.offset :]], chunks), start.line, tokenizer, header)
    return FieldSource(header.names, batches, header, separator)


def _iter_batches(chunks: Iterator[str], line: int, tokenizer: Tokenizer, header: Header) -> Iterator[pl.DataFrame]:
    remainder = ""
    for chunk in chunks:
        text, remainder = remainder + chunk, ""
        line_count = count_lines(text)
        if columns := _split_regular_lines(text, line_count, tokenizer, len(header.names)):
            yield make_batch(columns, make_line_numbers(line, line_count))
        else:
            records: list[Record] = []
            try:
                records.extend(tokenizer.iter_records(text, line, strict=True))
            except UnclosedQuoteError as error:
                # The next chunk may close the quote.
                remainder, line_count = text[error.offset :], error.line - line
                if len(remainder) > limits.MAX_LINE_CHARACTERS:
                    raise
            yield _convert_records(records, header)
        line += line_count
    if remainder:
        raise UnclosedQuoteError(line, 0)


def _split_regular_lines(text: str, line_count: int, tokenizer: Tokenizer, column_count: int) -> list[pl.Series] | None:
    """The fast path, for a chunk with one complete row on each line."""
    separator, has_quotes = tokenizer.separator, tokenizer.has_quotes and '"' in text
    if separator == WHITESPACE or (column_count == 1 and text.endswith(("\n\n", "\n\r\n"))):
        return None
    if has_quotes and (text.count('"') % 2 or _has_padded_quote(text, separator)):
        return None
    try:
        # The leading line prevents polars from reading the first bytes as a compression signature.
        frame = pl.read_csv(
            b"-\n" + text.encode(),
            has_header=False,
            skip_lines=1,
            separator=separator,
            quote_char='"' if has_quotes else None,
            schema={str(index): pl.String for index in range(column_count)},
        )
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != line_count:
        return None
    if frame.to_series(-1).null_count():  # polars pads a short row without an error.
        separator_counts = pl.all().str.count_matches(separator, literal=True).sum()
        quoted_count = sum(frame.select(separator_counts).row(0)) if has_quotes else 0
        if text.count(separator) - quoted_count != line_count * (column_count - 1):
            return None
    return frame.get_columns()


def _has_padded_quote(text: str, separator: str) -> bool:
    return text.startswith(" ") or any(part in text for part in (f'{separator} "', f'" {separator}', '\n "', '  "'))


def _convert_records(records: list[Record], header: Header) -> pl.DataFrame:
    column_count, rows, field_counts = len(header.names), [], []
    for record in records:
        row = record.fields
        field_count = count_used_fields(row) if len(row) > column_count else len(row)
        is_malformed = field_count > column_count or len(row) < header.min_field_count
        field_counts.append(field_count if is_malformed else None)
        rows.append(row if len(row) == column_count else (row + [""] * column_count)[:column_count])
    frame = pl.DataFrame(rows, schema={str(index): pl.String for index in range(column_count)}, orient="row")
    lines = pl.Series([record.line for record in records], dtype=pl.Int64)
    return make_batch(frame.get_columns(), lines, pl.Series(field_counts, dtype=pl.Int64))
