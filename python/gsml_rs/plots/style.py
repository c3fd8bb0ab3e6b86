"""Colors, fonts and text helpers for all plots."""

import textwrap
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len, set_cell_size

from ..report.text import escape_control_characters

BLUE, ORANGE, GRAY = "#2b6cb0", "#dd6b20", "#718096"
SERIES_COLORS = (BLUE, ORANGE, "#2f855a", "#805ad5", "#d53f8c", "#975a16", "#00a3c4", "#1a202c")
_JAPANESE_FONTS = [
    "Noto Sans CJK JP",
    "Noto Sans JP",
    "Hiragino Sans",
    "Yu Gothic",
    "Meiryo",
    "IPAexGothic",
    "IPAGothic",
]


def prepare_axes(ax: Axes | None, size: tuple[float, float] = (6.4, 3.6)) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


@cache
def get_text_properties() -> dict[str, Any]:
    """Text properties for feature names and labels: no math parsing, and a Japanese font if one is installed."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in _JAPANESE_FONTS if name in installed), "sans-serif"]
    return {"parse_math": False, "usetex": False, "fontfamily": fonts}


def truncate_text(value: Any, max_width: int) -> str:
    text = escape_control_characters(value)
    return text if cell_len(text) <= max_width else set_cell_size(text, max_width - 1).rstrip() + "…"


def wrap_text(value: Any, max_width: int) -> str:
    """Breaks a label into lines. Only a label of more than four lines is shortened."""
    text = escape_control_characters(value)
    character_count = max(2, max_width * len(text) // max(1, cell_len(text)))
    return textwrap.fill(text, character_count, max_lines=4, placeholder="…")


def add_legend(ax: Axes) -> None:
    """Lists every line below the axes, where the legend covers no data."""
    legend = ax.figure.legend(ax.lines, [""] * len(ax.lines), loc="outside lower center", ncols=2, frameon=False)
    # Set afterwards, because matplotlib hides a label that starts with an underscore.
    for text, line in zip(legend.get_texts(), ax.lines, strict=True):
        text.set(text=wrap_text(line.get_label(), 18), **get_text_properties())


def _format_tick(value: float) -> str:
    for suffix, unit in {"B": 1e9, "M": 1e6, "k": 1e3}.items():
        if max(unit, 10_000) <= abs(value) < 1e12:
            return f"{value / unit:.8g}{suffix}"
    return f"{value + 0:.8g}"


def format_number_ticks(axis: Axis) -> None:
    """Uses a few short tick labels, without a common offset or exponent."""
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: _format_tick(float(value)))
