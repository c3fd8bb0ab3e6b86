"""Validation and encoding of class labels and sample weights."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .. import _native
from .arrays import is_missing
from .columns import as_series, factorize, infer_feature_type, remove_pattern_name, to_numeric_array
from .params import is_real, make_parameter_error

Codes = NDArray[np.uint32]

# scikit-learn's estimator checks require this wording.
CONTINUOUS_LABELS_PREFIX = "Unknown label type: continuous."


@dataclass(frozen=True)
class Targets:
    classes: NDArray[Any]
    """The distinct labels, sorted."""
    codes: Codes
    """Each sample's index into `classes`. The native code reads this, `weights` and `n_classes` by name."""
    weights: NDArray[np.float64] | None = None

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def row_count(self) -> int:
        return len(self.codes)

    @property
    def n_positive_weights(self) -> int:
        return len(self.codes) if self.weights is None else int(np.count_nonzero(self.weights))

    def compute_class_weights(self, class_weight: Any, *, balance_weights: bool = False) -> NDArray[np.float64]:
        """ "balanced" equalizes the classes' sample counts, or with `balance_weights` their total weights."""
        if isinstance(class_weight, str) and class_weight == "balanced":
            weights = self.weights if balance_weights or self.weights is None else np.sign(self.weights)
            return _native.compute_balanced_weights(replace(self, weights=weights))
        if class_weight is None or isinstance(class_weight, Mapping):
            return _convert_class_weight_dict(class_weight or {}, self.classes.tolist())
        raise make_parameter_error("class_weight", "None, 'balanced' or a dict from label to weight", class_weight)

    def apply_class_weight(self, class_weight: Any, *, balance_weights: bool = False) -> Targets:
        if class_weight is None:
            return self
        class_weights = self.compute_class_weights(class_weight, balance_weights=balance_weights)
        with np.errstate(over="ignore"):
            weights = class_weights[self.codes] * (1.0 if self.weights is None else self.weights)
        return replace(self, weights=check_weights(weights, "sample_weight times class_weight"))


def _convert_class_weight_dict(class_weight: Mapping[Any, Any], classes: list[Any]) -> NDArray[np.float64]:
    for label, weight in class_weight.items():
        if not is_real(weight) or not 0 <= weight < np.inf:
            raise make_parameter_error(f"class_weight[{label!r}]", "a finite number >= 0", weight)
    # A fold may lack a class, so an unknown key suggests a typo only if some class also has no key.
    known = set(classes)
    unknown_labels = [label for label in class_weight if label not in known]
    same_type = all(isinstance(label, str) == isinstance(classes[0], str) for label in unknown_labels)
    if unknown_labels and not known <= class_weight.keys():
        message = f"class_weight has the key {unknown_labels[0]!r}, which is not among the labels {classes[:10]}"
        if not same_type:
            raise ValueError(message)
        warnings.warn(message, stacklevel=4)
    return np.array([class_weight.get(label, 1.0) for label in classes], dtype=np.float64)


def check_weights(weights: NDArray[np.float64], name: str) -> NDArray[np.float64]:
    is_invalid = ~(np.isfinite(weights) & (weights >= 0))
    if is_invalid.any():
        raise ValueError(
            f"{name} must be finite and non-negative; row {is_invalid.argmax()} has {weights[is_invalid.argmax()]}"
        )
    if not weights.any():
        raise ValueError(f"{name} is zero for all rows; at least one weight must be positive")
    return weights


def validate_sample_weight(sample_weight: Any, row_count: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    if (series := as_series(sample_weight)) is not None:
        if (feature_type := infer_feature_type(series)) not in ("number", "boolean"):
            raise ValueError(f"sample_weight must contain real numbers, got a {feature_type} column")
        sample_weight = to_numeric_array(series, training=False)[:, 0]
    values = np.asanyarray(sample_weight)
    if values.dtype.kind not in "biufO":
        raise ValueError(f"sample_weight must contain real numbers, got dtype {values.dtype}")
    if isinstance(values, np.ma.MaskedArray):
        values = values.astype(object).filled(np.nan)
    if values.dtype == object:
        values = np.where(np.vectorize(is_missing, [bool])(values), np.nan, values)
    weights = np.require(values, np.float64, ["C", "A", "E"])
    if weights.ndim == 0:
        weights = np.full(row_count, weights)
    if weights.shape != (row_count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {row_count} rows")
    return check_weights(weights, "sample_weight")


def check_y_is_given(y: Any) -> None:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")


def check_row_counts(row_count: int | None, target_count: int) -> None:
    if row_count is not None and target_count != row_count:
        raise ValueError(f"X and y have inconsistent numbers of samples: {row_count} and {target_count}")


def validate_targets(y: Any, sample_weight: Any = None, row_count: int | None = None) -> Targets:
    classes, codes = encode_labels(y)
    check_row_counts(row_count, len(codes))
    return Targets(classes, codes, validate_sample_weight(sample_weight, len(codes)))


def _make_missing_label_error(row: Any) -> ValueError:
    return ValueError(f"y has a missing label (NaN or None) at row {row}; remove the unlabeled rows")


def _sort_classes(distinct: list[Any], codes: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    order = sorted(range(len(distinct)), key=distinct.__getitem__)
    classes = np.fromiter((distinct[index] for index in order), dtype=object, count=len(order))
    return classes, np.argsort(order).astype(np.uint32)[codes]


def _encode_objects(labels: list[Any]) -> tuple[NDArray[Any], Codes]:
    types = set(map(type, labels))
    if types != {str}:
        for row, label in enumerate(labels):
            if np.ndim(label):
                raise ValueError(f"y must have one label per row, but row {row} is {label!r}")
            if is_missing(label):
                raise _make_missing_label_error(row)
        type_names = {_get_label_type_name(label_type) for label_type in types}
        if len(type_names) > 1:
            raise ValueError(f"y mixes labels of different types ({', '.join(sorted(type_names))}); use one type")
        if type_names <= {"bool", "number"} and (array := np.array(labels)).dtype != object:
            return _encode_array(array)
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    return _sort_classes(list(codes), np.fromiter(map(codes.__getitem__, labels), dtype=np.intp, count=len(labels)))


def _get_label_type_name(label_type: type) -> str:
    if issubclass(label_type, bool | np.bool_):
        return "bool"
    return "number" if issubclass(label_type, Real) else "str" if issubclass(label_type, str) else label_type.__name__


def _encode_array(labels: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    if labels.dtype.kind in "iu" and labels.size and labels.min() >= 0 and labels.max() < 65536:
        is_present = np.bincount(labels.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(is_present).astype(labels.dtype), (is_present.cumsum() - 1).astype(np.uint32)[labels]
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if hasattr(labels.dtype, "na_object") and any(is_null := [is_missing(label) for label in labels.tolist()]):
        raise _make_missing_label_error(is_null.index(True))
    if labels.dtype.kind in "fmM" and np.isnan(labels).any():
        raise _make_missing_label_error(np.isnan(labels).argmax())
    classes = np.unique(labels)
    if labels.dtype.kind == "f" and (non_integers := classes[np.isinf(classes) | (classes != np.floor(classes))]).size:
        raise ValueError(
            f"{CONTINUOUS_LABELS_PREFIX} y contains the non-integer value {non_integers[0]}, but a classifier "
            "requires discrete labels; use a regressor, or if these are class labels, pass them as strings"
        )
    return classes, np.searchsorted(classes, labels).astype(np.uint32)


def encode_labels(y: Any) -> tuple[NDArray[Any], Codes]:
    """Returns the sorted distinct labels, in their original type, and each sample's index into them."""
    check_y_is_given(y)
    if (series := as_series(y)) is not None:
        if series.null_count():
            raise _make_missing_label_error(remove_pattern_name(series).is_null().arg_true()[0])
        if infer_feature_type(series) == "text" and getattr(y, "dtype", None) != np.dtype(object):
            codes, distinct = factorize(series)
            if codes.min(initial=0) < 0:  # A null among the values of an Arrow dictionary.
                raise _make_missing_label_error(codes.argmin())
            classes, class_indices = _encode_objects(distinct)
            return classes, class_indices[codes]
        y = series.to_list() if series.dtype in (nw.Int128, nw.UInt128) else series.to_native()
    if isinstance(y, np.ma.MaskedArray) and y.mask.any():
        raise _make_missing_label_error(y.mask.argmax())
    # NumPy would convert [1, "1"] to strings, and [1, True] to integers.
    labels = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if labels.shape[1:] == (1,):
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected; use y.ravel()"
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array, got shape {labels.shape}")
    return _encode_objects(labels.tolist()) if labels.dtype == object else _encode_array(labels)
