"""ROC, precision-recall, gains and calibration curves, each of one class against the others."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray
from sklearn import metrics

from .style import GRAY, SERIES_COLORS, add_legend, prepare_axes

_MAX_CURVE_POINTS = 400
_MAX_CALIBRATION_BINS = 10
_MIN_ROWS_PER_BIN = 20

type _Curve = tuple[NDArray[np.float64], NDArray[np.float64]]


class BinaryScores(NamedTuple):
    """Has both positive and negative rows."""

    label: str
    is_positive: NDArray[np.bool_]
    probabilities: NDArray[np.float64]
    weights: NDArray[np.float64]

    @property
    def prevalence(self) -> float:
        return float(np.average(self.is_positive, weights=self.weights))


def _compute_roc(scores: BinaryScores) -> _Curve:
    curve = metrics.roc_curve(scores.is_positive, scores.probabilities, sample_weight=scores.weights)
    return curve[0], curve[1]


def _compute_precision_recall(scores: BinaryScores) -> _Curve:
    curve = metrics.precision_recall_curve(scores.is_positive, scores.probabilities, sample_weight=scores.weights)
    # The last point has precision 1 by convention only.
    return np.append(curve[1][:-1], 0), np.append(curve[0][:-1], curve[0][-2])


def _compute_gains(scores: BinaryScores) -> _Curve:
    false_positive_rates, recalls = _compute_roc(scores)
    return scores.prevalence * recalls + (1 - scores.prevalence) * false_positive_rates, recalls


def _compute_calibration(scores: BinaryScores) -> _Curve:
    """`sklearn.calibration.calibration_curve` takes no weights."""
    bin_count = int(np.clip(len(scores.weights) // _MIN_ROWS_PER_BIN, 2, _MAX_CALIBRATION_BINS))
    edges = np.quantile(scores.probabilities, np.linspace(0, 1, bin_count + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, scores.probabilities), return_inverse=True)[1]
    totals = np.bincount(bins, scores.weights)
    predicted, observed = (
        np.bincount(bins, scores.weights * values) / totals for values in (scores.probabilities, scores.is_positive)
    )
    return predicted, observed


def _draw_curves(
    ax: Axes, classes: Sequence[BinaryScores], compute_curve: Callable[[BinaryScores], _Curve], style: str = "-"
) -> None:
    prepare_axes(ax)
    for scores, color in zip(classes, SERIES_COLORS, strict=False):
        x, y = compute_curve(scores)
        indices = np.linspace(0, len(x) - 1, min(len(x), _MAX_CURVE_POINTS)).round().astype(np.intp)
        ax.plot(x[indices], y[indices], style, color=color, markersize=4, label=scores.label)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)


def _draw_reference(ax: Axes, x: Sequence[float], y: Sequence[float], label: str) -> None:
    ax.plot(x, y, "--", color=GRAY, linewidth=1, label=label)


def draw_roc_curves(classes: Sequence[BinaryScores], *, ax: Axes) -> None:
    _draw_curves(ax, classes, _compute_roc)
    _draw_reference(ax, [0, 1], [0, 1], "baseline")
    ax.set(title="ROC", xlabel="other rows selected (false positive rate)", ylabel="recall")
    add_legend(ax)


def draw_precision_recall_curves(classes: Sequence[BinaryScores], *, ax: Axes) -> None:
    _draw_curves(ax, classes, _compute_precision_recall)
    if len(classes) == 1:
        _draw_reference(ax, [0, 1], [classes[0].prevalence] * 2, "baseline")
    ax.set(title="Precision and recall", xlabel="recall", ylabel="precision", ylim=(-0.05, 1.05))
    add_legend(ax)


def draw_gains_curves(classes: Sequence[BinaryScores], *, ax: Axes) -> None:
    _draw_curves(ax, classes, _compute_gains)
    _draw_reference(ax, [0, 1], [0, 1], "baseline")
    ax.set(title="Gains", xlabel="rows selected, most probable first", ylabel="recall")
    add_legend(ax)


def draw_calibration_curves(classes: Sequence[BinaryScores], *, ax: Axes) -> None:
    _draw_curves(ax, classes, _compute_calibration, "o-")
    diagonal = [0, float(ax.dataLim.max.max())]
    _draw_reference(ax, diagonal, diagonal, "ideal")
    ax.set(title="Calibration", xlabel="predicted probability", ylabel="observed frequency")
    ax.locator_params(nbins=6)
    add_legend(ax)
