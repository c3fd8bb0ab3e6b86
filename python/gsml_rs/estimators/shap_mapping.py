"""A tree in the dictionary format that the `shap` library reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_KEYS = (
    "children_left",
    "children_right",
    "children_default",
    "features",
    "thresholds",
    "values",
    "node_sample_weight",
)


class ShapMapping(dict[str, Any]):
    """`shap` accepts scikit-learn's private tree class or a dict. This one computes each value on access."""

    __eq__ = object.__eq__
    __ne__ = object.__ne__
    __hash__ = object.__hash__  # type: ignore[assignment]

    def _compute_shap_array(self, key: str) -> NDArray[Any]:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return True

    def __contains__(self, key: object) -> bool:
        return key in _KEYS

    def __missing__(self, key: str) -> NDArray[Any]:
        if key not in _KEYS:
            raise KeyError(key)
        return self._compute_shap_array(key)


def adjust_thresholds_for_float32(thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns thresholds that send a value rounded to float32 to the same child as the unrounded value.

    Only the values that round to the same float32 as the threshold are ambiguous. They follow the shortest decimal
    among them, which is common in real data: 0.4 is above the midpoint of 0.1 and 0.7 by one unit in the last place.
    """
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
        goes_left = rounded.astype(str).astype(np.float64) <= thresholds
        adjusted = np.where(goes_left, rounded, np.nextafter(rounded, np.float32(-np.inf)))
    # The midpoint of two float32 values has few significant bits, and rounding does not change such data.
    is_short = thresholds.view(np.uint64) % 2**16 == 0
    return np.where(is_short & (np.isfinite(rounded) | np.isinf(thresholds)), thresholds, adjusted)
