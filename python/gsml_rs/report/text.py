"""Plain-text tables, with control characters escaped."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len


class Section(NamedTuple):
    title: str
    header: Sequence[Any]
    """Empty for a section of text lines, in which each row has one value."""
    rows: Sequence[Sequence[Any]]


class Report(NamedTuple):
    """A command's result, as JSON values and as text sections."""

    json_values: dict[str, Any]
    sections: list[Section]


class Quantity(float):
    """A float of arbitrary scale, such as an error in the target's unit, for which four decimals may not suffice."""


class NumericText(str):
    """A formatted number, which is aligned like one."""


def format_quantity(value: Any, digit_count: int = 3) -> str:
    """Formats a number for prose, with `digit_count` significant digits or its whole integer part."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if not 10**digit_count - 1 <= abs(value) < 1e15:
        return f"{value + 0:{',' * (abs(value) >= 10_000)}.{digit_count}g}"
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"  # A year has no separator.


def format_percentage(fraction: float) -> str:
    if 0 < fraction < 1e-5:
        return "<0.001%"
    return f"{100 * fraction:.2g}%" if 0 < fraction < 0.01 else f"{fraction:.1%}"


def make_text_section(title: str, lines: Iterable[str]) -> Section:
    return Section(title, [], [[line] for line in lines])


def escape_control_characters(value: Any) -> str:
    """Escapes control characters, so that the text cannot move the cursor or break a line."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in "\u3000\u00a0" else repr(char)[1:-1] for char in text)


def format_value(value: Any) -> str:
    if isinstance(value, Quantity) and value and not 0.01 <= abs(value) < 1e12:
        return f"{value:.3e}"
    return f"{value:z.4f}" if isinstance(value, float) else escape_control_characters(value)


def format_table(header: Sequence[Any], rows: Iterable[Sequence[Any]], *, tabs: bool = False) -> str:
    """Formats an aligned or tab-separated table. Floats have four decimals, and numbers are right-aligned."""
    body = list(rows)
    lines = [list(map(format_value, row)) for row in [header, *body]]
    if tabs:
        return "".join("\t".join(line) + "\n" for line in lines)
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    is_right_aligned = [
        any(isinstance(row[index], int | float | NumericText) for row in body) for index in range(len(header))
    ]

    def pad_value(value: str, width: int, align_right: bool) -> str:
        padding = " " * (width - cell_len(value))
        return padding + value if align_right else value + padding

    return "".join(
        "  ".join(map(pad_value, line, widths, is_right_aligned, strict=True)).rstrip() + "\n" for line in lines
    )


def format_sections(sections: Iterable[Section], *, tabs: bool = False) -> str:
    def format_body(section: Section) -> str:
        if section.header:
            return format_table(section.header, section.rows, tabs=tabs)
        return "".join(escape_control_characters(line) + "\n" for (line,) in section.rows)

    return "\n".join(f"{escape_control_characters(section.title)}\n{format_body(section)}" for section in sections)
