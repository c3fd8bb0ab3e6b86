"""A self-contained HTML page of text, tables and plots."""

import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from itertools import count
from typing import Any, NamedTuple

from .text import NumericText, Section, escape_control_characters, format_value

_STYLE = """
body { font: 15px/1.5 system-ui, "Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", sans-serif; color: #1a202c;
       background: white; max-width: 900px; margin: 1.5em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.6em; line-height: 1.25 }
h2 { font-size: 1.25em; margin: 1.6em 0 .4em; border-bottom: 1px solid #cbd5e0 }
h3 { font-size: 1em; margin: 1.6em 0 .4em }
p { margin: .5em 0 }
.summary { font-size: 1.08em }
.note { border-left: 4px solid #dd6b20; background: #fffaf0; padding: .4em .8em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15em 1.2em .15em 0; text-align: left; vertical-align: top; overflow-wrap: normal }
th:last-child, td:last-child { padding-right: 0 }
th { position: sticky; top: 0; background: white; vertical-align: bottom }
tbody tr { border-top: 1px solid #edf2f7 }
.number { text-align: right }
.scroll { max-height: 60em; overflow: auto }
pre { background: #f7fafc; padding: .8em; white-space: pre-wrap; font-size: 13px }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)); column-gap: 2em }
figure { margin: 1em 0; min-width: 0; overflow-x: auto }
figcaption { color: #4a5568; font-size: .9em }
svg { display: block; max-width: 100%; height: auto }
@media (max-width: 500px) { table { font-size: 13px } th, td { padding-right: .7em } }
"""
# A figure wider than this scrolls on a narrow screen, because scaling would make its text illegible.
_MAX_SCALED_INCHES = 6.5
_MIN_PIXELS_PER_INCH = 70


class Plot(NamedTuple):
    draw: Callable[..., Any]
    """Called with `ax`."""
    size: tuple[float, float] = (4.4, 3.2)
    caption: str = ""


class PlotGrid(NamedTuple):
    plots: Sequence[Plot]


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str
    css_class: str = ""


type PagePart = Heading | Paragraph | Section | Plot | PlotGrid


def _escape_text(text: Any) -> str:
    return escape(escape_control_characters(text))


def _render_plot(plot: Plot, plot_index: int) -> str:
    import matplotlib
    from matplotlib.figure import Figure

    figure, buffer = Figure(plot.size, layout="constrained"), io.StringIO()
    # Text is not converted to paths, so the browser's fonts cover glyphs that matplotlib's fonts lack.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": str(plot_index)}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plot.draw(ax=figure.subplots())
        # The tight bounding box grows to include any label that the layout cannot fit.
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata=metadata)
    svg = buffer.getvalue()[buffer.getvalue().index("<svg") :]
    if plot.size[0] > _MAX_SCALED_INCHES:
        svg = f'<div style="min-width: {plot.size[0] * _MIN_PIXELS_PER_INCH:.0f}px">{svg}</div>'
    caption = plot.caption and f"<figcaption>{_escape_text(plot.caption)}</figcaption>"
    return f"<figure>{svg}{caption}</figure>"


def _render_section(section: Section) -> str:
    title = section.title and f"<h3>{_escape_text(section.title)}</h3>\n"
    if not section.header:
        return title + "<pre>" + "\n".join(_escape_text(line) for (line,) in section.rows) + "</pre>"
    is_numeric = [
        any(isinstance(row[index], int | float | NumericText) for row in section.rows)
        for index in range(len(section.header))
    ]

    def render_row(tag: str, values: Iterable[Any]) -> str:
        opening_tags = (f'<{tag} class="number">' if is_number else f"<{tag}>" for is_number in is_numeric)
        parts = (
            f"{opening_tag}{escape(format_value(value))}</{tag}>"
            for opening_tag, value in zip(opening_tags, values, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>\n"

    body = "".join(render_row("td", row) for row in section.rows)
    head = render_row("th", section.header)
    return f'{title}<div class="scroll"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'


def format_page(title: str, parts: Iterable[PagePart]) -> str:
    plot_indices = count()

    def render_part(part: PagePart) -> str:
        match part:
            case Heading():
                return f"<h2>{_escape_text(part.text)}</h2>"
            case Paragraph():
                return f'<p class="{part.css_class}">{_escape_text(part.text)}</p>'
            case Plot():
                return _render_plot(part, next(plot_indices))
            case PlotGrid():
                return f'<div class="grid">{"".join(map(render_part, part.plots))}</div>'
            case Section():
                return _render_section(part)

    body, title = "\n".join(map(render_part, parts)), _escape_text(title)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">\n"""
        f"<title>{title}</title><style>{_STYLE}</style></head>\n<body><h1>{title}</h1>\n{body}\n</body></html>\n"
    )
