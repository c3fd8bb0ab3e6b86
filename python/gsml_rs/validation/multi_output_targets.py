"""Validation and encoding of class labels with several outputs."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .columns import as_frame
from .params import make_parameter_error
from .regression_targets import RegressionTargets
from .targets import Targets, check_weights, validate_sample_weight, validate_targets


@dataclass(frozen=True)
class MultiOutputTargets(RegressionTargets):
    """`values` has an indicator column for each class of each output."""

    outputs: list[Targets] = field(default_factory=list)
    """Without weights."""

    def apply_class_weight(self, class_weight: Any, *, balance_weights: bool = False) -> Self:
        """Multiplies the weights by the class weight of every output."""
        if class_weight is None:
            return self
        is_balanced = isinstance(class_weight, str) and class_weight == "balanced"
        if not is_balanced and not (isinstance(class_weight, list | tuple) and len(class_weight) == len(self.outputs)):
            requirement = f"None, 'balanced' or a list with a dict for each of the {len(self.outputs)} outputs"
            raise make_parameter_error("class_weight", requirement, class_weight)
        weights = np.ones(self.row_count) if self.weights is None else self.weights.copy()
        for index, output in enumerate(self.outputs):
            class_weights = replace(output, weights=self.weights).compute_class_weights(
                class_weight if is_balanced else class_weight[index], balance_weights=balance_weights
            )
            with np.errstate(over="ignore", invalid="ignore"):
                weights *= class_weights[output.codes]
        return replace(self, weights=check_weights(weights, "sample_weight times class_weight"))


def validate_class_targets(
    y: Any, sample_weight: Any = None, row_count: int | None = None
) -> Targets | MultiOutputTargets:
    """Accepts one output or several."""
    if len(columns := _split_outputs(y)) < 2:
        return validate_targets(y, sample_weight, row_count)
    outputs = [validate_targets(column, None, row_count) for column in columns]
    row_count, offsets = outputs[0].row_count, np.cumsum([0, *(output.n_classes for output in outputs)])
    indicators = np.zeros((row_count, offsets[-1]))
    for offset, output in zip(offsets, outputs, strict=False):
        indicators[np.arange(row_count), offset + output.codes] = 1
    return MultiOutputTargets(indicators, validate_sample_weight(sample_weight, row_count), outputs)


def _split_outputs(y: Any) -> list[Any]:
    """Returns the columns of a two-dimensional `y`, and otherwise an empty list."""
    if hasattr(y, "tocsr"):
        raise TypeError("sparse y is not supported; pass y.toarray()")
    if isinstance(y, list | tuple):
        y = np.array(y, dtype=object) if y and isinstance(y[0], list | tuple | np.ndarray) else None
    if hasattr(y, "columns") and (frame := as_frame(y)) is not None:
        return [frame[:, index].to_native() for index in range(frame.shape[1])]
    return list(y.T) if isinstance(y, np.ndarray) and y.ndim == 2 else []
