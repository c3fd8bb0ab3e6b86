"""Prediction intervals of a regression forest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..pipelines import apply_transformers, split_pipeline


def predict_interval(model: Any, X: Any, coverage: float) -> NDArray[np.float64]:
    """Returns the bounds of the central interval with the nominal `coverage`, in shape (n_samples, 2)."""
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must be a fraction in (0, 1), got {coverage:g}")
    # Rounding makes a coverage of 0.9 select the quantile 0.05, not 0.04999999999999999.
    quantiles = [round((1 - coverage) / 2, 15), round((1 + coverage) / 2, 15)]
    return np.asarray(split_pipeline(model).estimator.predict_quantiles(apply_transformers(model, X), quantiles))
