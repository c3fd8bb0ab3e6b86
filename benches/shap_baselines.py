"""The SHAP libraries that explain other libraries' models."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from environment import import_optional
from timing import measure_time

# An implementation that explains each row separately is timed on this many rows, and its time is extrapolated.
MAX_TIMED_ROWS = 200


def measure_per_row_time(explain: Callable[[np.ndarray], Any], X: np.ndarray) -> float:
    """Return the time for all of X."""
    sample = X[:MAX_TIMED_ROWS]
    return measure_time(partial(explain, sample), 0.3).seconds * len(X) / len(sample)


def measure_shap_baselines(model: Any, X: np.ndarray, *, includes_woodelf: bool = True) -> dict[str, float]:
    """Time each library on `model`. shapiq explains only one class, so its time is a lower bound."""
    seconds = {}
    if shap := import_optional("shap"):
        seconds["shap"] = measure_per_row_time(
            partial(shap.TreeExplainer(model).shap_values, check_additivity=False), X
        )
    if shapiq := import_optional("shapiq"):
        seconds["shapiq"] = measure_per_row_time(shapiq.TreeExplainer(model, index="SV", max_order=1).explain_X, X)
    if includes_woodelf and (woodelf := import_optional("woodelf")):
        explain = partial(woodelf.WoodelfExplainer(model).shap_values, pd.DataFrame(X).add_prefix("x"), verbose=False)
        seconds["woodelf"] = measure_time(explain, 0.3).seconds
    return seconds
