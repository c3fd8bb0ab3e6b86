"""The Poisson loss's requirements on the targets. `parameter` is the name of the parameter that selects the loss."""

import numpy as np
from numpy.typing import NDArray

from ..validation.regression_targets import RegressionTargets, check_target_values


def check_non_negative(targets: RegressionTargets, parameter: str) -> None:
    check_target_values(targets.values, targets.values >= 0, f"non-negative for {parameter}='poisson'")


def check_positive_sums(is_positive: NDArray[np.bool_], parameter: str) -> None:
    """`is_positive` is the result of `RegressionTargets.find_positive_outputs`."""
    if not is_positive.all():
        location = f" in output {is_positive.argmin()}" * (len(is_positive) > 1)
        raise ValueError(f"y must have a positive weighted sum for {parameter}='poisson', but it is 0{location}")
