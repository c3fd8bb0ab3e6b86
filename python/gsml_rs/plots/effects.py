"""The partial dependence of predictions on one feature."""

from collections.abc import Mapping
from numbers import Number

import numpy as np
from matplotlib.axes import Axes

from ..evaluation.effects import FeatureEffect
from ..report.effects import format_feature_values
from .style import SERIES_COLORS, add_legend, format_number_ticks, get_text_properties, prepare_axes, wrap_text


def get_effect_size(effect: FeatureEffect, output_count: int) -> tuple[float, float]:
    """Returns the figure size, in inches."""
    line_count = sum(1 + wrap_text(value, 18).count("\n") for value in effect.values) * effect.is_categorical
    return 4.4, max(2.8, 1.1 + 0.2 * line_count) + 0.5 * (output_count > 1)


def draw_effect(
    effect: FeatureEffect,
    outputs: Mapping[int, str],
    quantity: str,
    is_probability: bool,
    bounds: tuple[float, ...],
    *,
    ax: Axes,
) -> None:
    """`outputs` maps each plotted column of `effect.means` to its label, and `quantity` names the mean's axis.

    That axis includes `bounds`, so that the plots of several features can have one scale.
    """
    prepare_axes(ax)
    means = effect.means[:, list(outputs)]
    if effect.is_categorical:
        order, positions = np.argsort(means[:, 0], kind="stable"), range(len(means))
        for curve, label, color in zip(means[order].T, outputs.values(), SERIES_COLORS, strict=False):
            ax.plot(curve, positions, "o", color=color, label=label)
        ax.set_yticks(positions, [wrap_text(effect.values[index], 18) for index in order], **get_text_properties())
        ax.set_ylim(-0.6, len(means) - 0.4)
    else:
        is_numeric = isinstance(effect.values[0], Number)
        x = np.array(effect.values, np.float64) if is_numeric else np.arange(len(means), dtype=np.float64)
        for curve, label, color in zip(means.T, outputs.values(), SERIES_COLORS, strict=False):
            ax.plot(x, curve, "o-", color=color, markersize=3, label=label)
        if is_numeric and len(x) > 3:
            format_number_ticks(ax.xaxis)
        else:
            indices = sorted({0, len(x) // 2, len(x) - 1})
            ax.set_xticks(x[indices], [wrap_text(format_feature_values(effect)[index], 12) for index in indices])
    mean_axis = ax.xaxis if effect.is_categorical else ax.yaxis
    format_number_ticks(mean_axis)
    if is_probability:
        mean_axis.set_major_formatter(lambda value, _: f"{100 * value:.6g}%")
    if bounds:
        ax.update_datalim([(bound, bound) for bound in bounds], effect.is_categorical, not effect.is_categorical)
        ax.autoscale_view()
    mean_axis.set_label_text(wrap_text(quantity, 26), **get_text_properties())
    ax.set_title(wrap_text(effect.name, 28), **get_text_properties())
    ax.grid(alpha=0.3)
    if len(outputs) > 1:
        add_legend(ax)
