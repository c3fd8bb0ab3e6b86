"""Splitting text into records and fields.

The `csv` module is not used: its field size limit is global, and it cannot split at runs of tabs and spaces.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .header import Row

# As a separator, this stands for any run of spaces and tabs.
WHITESPACE = " "
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n)")
_LINE_BREAK = re.compile(r"\r\n?|\n")


class Record(NamedTuple):
    line: int
    offset: int
    fields: Row


class UnclosedQuoteError(ValueError):
    def __init__(self, line: int, offset: int) -> None:
        super().__init__(f'line {line} opens a quote (") that is never closed; correct it, or pass --no-quotes')
        self.line, self.offset = line, offset


def count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


class Tokenizer:
    def __init__(self, separator: str, *, has_quotes: bool) -> None:
        self.separator, self.has_quotes = separator, has_quotes
        if separator == WHITESPACE:
            # R writes a quote inside a field as \".
            delimiters, quoted = r" \t", r'(?:\\"|""|[^"])*+'
            self._field = re.compile(rf'(?=[^ \t])(?:"({quoted})"|)([^ \t]*)')
        else:
            delimiters, quoted = re.escape(separator), r'(?:[^"]++|"")*+'
            self._field = re.compile(rf'(?:\A|{delimiters})(?: *"({quoted})"|)([^{delimiters}]*)')
        field = rf'(?: *+"{quoted}"|(?! *"))[^{delimiters}\r\n]*+'
        self._record = re.compile(rf"({field}(?:[{delimiters}]{field})*+)(?:\r\n?|\n)")

    def iter_records(self, text: str, line: int, *, strict: bool) -> Iterator[Record]:
        """`text` starts at `line` and ends with a line break. Unless `strict`, misplaced quotes are literal."""
        offset = 0
        while match := _LINE.match(text, offset):
            line_count, is_quoted = 1, self.has_quotes and '"' in match[1]
            if is_quoted and (record := self._record.match(text, offset)):
                parts = self._field.findall(record[1])
                fields = [self._unescape(quoted) + unquoted for quoted, unquoted in parts]
                if record.end() == match.end():
                    pass
                elif not self._has_literal_quote(record[1], parts):
                    match, line_count = record, count_lines(record[0])
                elif strict:
                    raise ValueError(
                        f'line {line} opens a quote (") that encloses the {count_lines(record[1])} line(s) below it; '
                        "correct it, or pass --no-quotes"
                    )
                else:
                    fields = self._split_unquoted(match[1])
            elif is_quoted and strict:
                raise UnclosedQuoteError(line, offset)
            else:
                fields = self._split_unquoted(match[1])
            yield Record(line, offset, fields)
            offset, line = match.end(), line + line_count

    def _split_unquoted(self, line: str) -> Row:
        if self.separator == WHITESPACE:
            return [field for field in line.replace("\t", " ").split(" ") if field]
        return line.split(self.separator) if line.strip(" ") else []

    def _unescape(self, quoted: str) -> str:
        return (quoted.replace('\\"', '""') if self.separator == WHITESPACE else quoted).replace('""', '"')

    def _has_literal_quote(self, record: str, parts: list[tuple[str, str]]) -> bool:
        """Whether a record of several lines comes from a literal quote at the start of a field."""
        if any(unquoted.strip() and _LINE_BREAK.search(quoted) for quoted, unquoted in parts):
            return True
        # Commas and spaces are common in prose, so their counts are no evidence.
        separator_counts = {line.count(self.separator) for line in _LINE_BREAK.split(record) if line}
        return self.separator not in (",", WHITESPACE) and len(parts) > 1 and separator_counts == {len(parts) - 1}
