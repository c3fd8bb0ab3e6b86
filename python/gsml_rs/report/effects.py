"""Feature effects in words."""

from typing import Any

import numpy as np

from ..evaluation.effects import FeatureEffect
from ..evaluation.metrics import Predictions
from .text import Section, format_percentage, format_quantity


def select_output_index(effect: FeatureEffect, predictions: Predictions) -> int:
    """Returns the positive class, or else the class whose probability changes most; 0 for regression."""
    positive_index: int | None = getattr(predictions, "positive_index", None)
    return int(np.ptp(effect.means, axis=0).argmax()) if positive_index is None else positive_index


def format_feature_values(effect: FeatureEffect) -> list[str]:
    """Uses the fewest digits, from three, that distinguish the values."""
    for digit_count in range(3, 18):
        texts = [format_quantity(value, digit_count) for value in effect.values]
        if len(set(texts)) == len(texts):
            break
    return texts


def describe_direction(effect: FeatureEffect, predictions: Predictions) -> str:
    index = select_output_index(effect, predictions)
    labels: list[Any] | None = getattr(predictions, "labels", None)
    subject = "the prediction" if labels is None else f"the probability of “{labels[index]}”"
    peak = format_feature_values(effect)[effect.means[:, index].argmax()]
    return {
        "rising": f"higher values raise {subject}",
        "falling": f"higher values lower {subject}",
        "mixed": f"{subject} is highest {f'for “{peak}”' if effect.is_categorical else f'near {peak}'}",
        "flat": "no effect over its common values",
    }[effect.get_trend(index)]


def build_effect_section(effects: list[FeatureEffect], predictions: Predictions) -> Section:
    format_mean = format_quantity if predictions.task == "regression" else format_percentage
    rows = []
    for effect in effects:
        curve = effect.means[:, select_output_index(effect, predictions)]
        extremes = [
            f"{format_mean(float(curve[index]))} ({format_feature_values(effect)[index]})"
            for index in (curve.argmin(), curve.argmax())
        ]
        rows.append([effect.name, describe_direction(effect, predictions), *extremes])
    return Section("", ["feature", "direction", "lowest mean (at)", "highest mean (at)"], rows)
