"""The contents of the HTML report: an overview, the performance, the feature effects, and then diagnostics."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import plots
from ..evaluation.effects import FeatureEffect, compute_feature_effect, compute_prediction_changes
from ..evaluation.importances import Importances, compute_importances, compute_impurity_importances
from ..evaluation.metrics import ClassificationPredictions, Predictions
from ..evaluation.results import EvaluationResult, TrainingResult
from ..pipelines import get_input_types, split_pipeline
from ..plots import probabilities as curves
from ..plots.effects import draw_effect, get_effect_size
from ..plots.scores import get_importances_size
from ..plots.style import SERIES_COLORS, format_number_ticks, wrap_text
from .diagnostics import make_confusion_plot, make_model_plots, make_training_plots
from .effects import build_effect_section
from .html import Heading, PagePart, Paragraph, Plot, PlotGrid, format_page
from .odds import build_odds_sections
from .overview import describe_result
from .scores import CONFUSION_MATRIX_TITLE
from .summary import IMPORTANCE_LABELS, describe_columns, describe_model, find_identifier_columns
from .text import Section
from .tradeoffs import build_confidence_section, build_error_section, build_threshold_section

_TOP_FEATURE_COUNT = 6
_MAX_PLOTTED_IMPORTANCES = 15
_MAX_EFFECT_CLASSES = 3
_MAX_PERMUTED_FEATURES = 2 * _MAX_PLOTTED_IMPORTANCES
_MIN_PERMUTED_ROWS = 20
_CURVE_CAPTIONS = {
    curves.draw_roc_curves: "Recall is the fraction of {rows} that a threshold selects. Higher is better.",
    curves.draw_precision_recall_curves: "Precision is the fraction of the selected rows that are {rows}.",
    curves.draw_gains_curves: "The fraction of {rows} found by acting only on the most probable rows.",
    curves.draw_calibration_curves: "Near the dashed line, a probability can be read as a frequency.",
}


def _build_regression_parts(predictions: Predictions) -> list[PagePart]:
    def draw_points(plot_function: Any, ax: Any) -> None:
        plot_function(predictions.actual, predictions.predicted, ax=ax)
        ax.set_title(ax.get_title().replace(": ", "\n"))
        for axis in (ax.xaxis, ax.yaxis):
            format_number_ticks(axis)

    captions = {
        plots.plot_predictions: "Each point is a test row. On the line, the prediction is exact.",
        plots.plot_residuals: "Above the line, the prediction is too low. A trend indicates a systematic error.",
    }
    return [
        Heading("Performance"),
        PlotGrid([Plot(partial(draw_points, function), (4.4, 4.0), caption) for function, caption in captions.items()]),
        Heading("Errors"),
        Paragraph("The error that each fraction of the test rows does not exceed."),
        build_error_section(predictions),
    ]


def _build_classification_parts(predictions: ClassificationPredictions) -> list[PagePart]:
    actual, probabilities, positive_index = predictions.actual, predictions.probabilities, predictions.positive_index
    counts = np.bincount(actual, minlength=len(predictions.labels))
    candidates = np.argsort(-counts, kind="stable").tolist() if positive_index is None else [positive_index]
    indices = [index for index in candidates if 0 < counts[index] < len(actual)]
    if probabilities is None or not indices:
        return []
    weights = np.ones(len(actual)) if predictions.weights is None else predictions.weights
    classes = [
        curves.BinaryScores(str(predictions.labels[index]), actual == index, probabilities[:, index], weights)
        for index in indices[: len(SERIES_COLORS)]
    ]
    rows = "rows of the class" if positive_index is None else f"“{classes[0].label}” rows"
    size = (4.4, 3.2 + 0.2 * (len(classes) // 2))
    grid = PlotGrid(
        [Plot(partial(draw, classes), size, text.format(rows=rows)) for draw, text in _CURVE_CAPTIONS.items()]
    )
    if positive_index is None:
        subset = f", for the {len(classes)} most frequent classes" * (len(classes) < len(indices))
        return [
            Heading("Performance"),
            Paragraph(f"Each curve compares one class with all others{subset}."),
            grid,
            Heading("Thresholds"),
            Paragraph("The effect of accepting only the predictions whose probability reaches a threshold."),
            build_confidence_section(predictions, probabilities),
        ]
    return [
        Heading("Performance"),
        grid,
        Heading("Thresholds"),
        Paragraph(
            f"A row is selected if its probability of “{classes[0].label}” reaches the threshold. "
            f"A lower threshold finds more {rows} (recall), and usually selects more rows in error (precision)."
        ),
        build_threshold_section(predictions),
    ]


def _get_importances(result: EvaluationResult) -> Importances:
    """Avoids impurity, which overrates a feature that has many values or is correlated with a predictive one."""
    if isinstance(result, TrainingResult) and result.importances.method != "impurity":
        return result.importances
    if hasattr(split_pipeline(result.model).estimator, "coef_"):
        return compute_importances(result.model, result.test, 0)
    impurities = compute_impurity_importances(result.model)
    if len(result.test.y) < _MIN_PERMUTED_ROWS:
        return Importances("impurity", impurities)
    names = sorted(impurities, key=lambda name: -impurities[name])[:_MAX_PERMUTED_FEATURES]
    changes = compute_prediction_changes(result.model, result.test, names)
    return Importances("prediction_change", dict.fromkeys(impurities, 0.0) | changes)


def _make_importance_plot(importances: Importances) -> Plot:
    def draw_importances(ax: Any) -> None:
        names, values = list(importances.values), list(importances.values.values())
        plots.plot_importances(values, names, top=_MAX_PLOTTED_IMPORTANCES, ax=ax)
        ax.set_xlabel(wrap_text(IMPORTANCE_LABELS[importances.method], 30))
        ax.set_title(ax.get_title().replace(": ", "\n"))
        format_number_ticks(ax.xaxis)

    height = get_importances_size(len(importances.values), _MAX_PLOTTED_IMPORTANCES)[1]
    line_count = max(1 + wrap_text(name, 28).count("\n") for name in importances.values)
    return Plot(draw_importances, (5.0, 1.5 + (height - 1.2) * max(1, 0.75 * line_count)))


def _make_effect_plot(
    effect: FeatureEffect, effects: list[FeatureEffect], predictions: Predictions, target: str
) -> Plot:
    if not isinstance(predictions, ClassificationPredictions):
        outputs, quantity = {0: target}, f"mean predicted {target}"
    elif (index := predictions.positive_index) is not None:
        outputs, quantity = {index: target}, f"mean probability of “{predictions.labels[index]}”"
    else:
        indices = np.argsort(-np.ptp(effect.means, axis=0), kind="stable")[:_MAX_EFFECT_CLASSES].tolist()
        outputs, quantity = {index: str(predictions.labels[index]) for index in indices}, "mean probability"
    means = np.concatenate([other.means[:, list(outputs)] for other in effects])
    draw = partial(
        draw_effect, effect, outputs, quantity, predictions.task == "classification", (means.min(), means.max())
    )
    return Plot(draw, get_effect_size(effect, len(outputs)))


def format_report(
    result: EvaluationResult, title: str, target: str, sections: Sequence[Section], command: Section
) -> str:
    """`sections` are those of the text output. They follow under "Diagnostics", with the confusion matrix plotted."""
    model, predictions, importances = result.model, result.predictions, _get_importances(result)
    X = result.data.X if isinstance(result, TrainingResult) else result.test.X
    identifiers = find_identifier_columns(X)
    ranked_features = sorted(importances.values, key=lambda name: -importances.values[name])
    top_features = [name for name in ranked_features[:_TOP_FEATURE_COUNT] if importances.values[name] > 0]
    optional_effects = (
        compute_feature_effect(model, result.test, name) for name in top_features if name not in identifiers
    )
    effects = [effect for effect in optional_effects if effect]

    parts: list[PagePart] = [
        *(Paragraph(sentence, "summary") for sentence in describe_result(result, target, top_features, effects)),
        *(Paragraph(note, "note") for note in result.notes),
    ]
    diagnostic_plots = make_training_plots(result) if isinstance(result, TrainingResult) else []
    if isinstance(predictions, ClassificationPredictions):
        parts += _build_classification_parts(predictions)
        diagnostic_plots.insert(0, make_confusion_plot(predictions))
    else:
        parts += _build_regression_parts(predictions)
    parts += [Heading("What drives the predictions"), _make_importance_plot(importances)]
    if effects:
        parts += [
            Paragraph(
                "Below, one feature is set to each of its common values in a sample of the test rows, and the "
                "predictions are averaged. This describes the model, and is no evidence of cause."
            ),
            build_effect_section(effects, predictions),
            PlotGrid([_make_effect_plot(effect, effects, predictions, target) for effect in effects]),
        ]
    if hasattr(split_pipeline(model).estimator, "coef_"):
        parts += [
            Paragraph(
                "An odds ratio multiplies the odds while the other features stay fixed; above 1, it raises them."
            ),
            *build_odds_sections(model, top_features, getattr(predictions, "positive_index", None), identifiers),
        ]
    parts += [
        Heading("Diagnostics"),
        *(section for section in sections if not section.title.startswith(CONFUSION_MATRIX_TITLE)),
        PlotGrid(diagnostic_plots),
        describe_model(model).sections[0],
        *make_model_plots(model, identifiers),
        describe_columns(X, get_input_types(model), identifiers),
        command,
    ]
    return format_page(title, parts)
