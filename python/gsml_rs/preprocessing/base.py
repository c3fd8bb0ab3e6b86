"""The base class of the transformers, and their column helpers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..fitted_state import AtomicStateMixin
from ..validation.columns import FeatureType, Frame, as_frame, select_columns
from ..validation.dtypes import is_record_batch, to_record_batch
from ..validation.schema import check_required_columns
from ..validation.sparse import is_sparse_matrix
from .frame_columns import FrameColumns, SmallPandasColumns, wrap_frame

Columns = str | Sequence[str]


class DummySource(NamedTuple):
    column: str
    category: str
    reference_category: str


class _DerivedStateCache(dict[str, Any]):
    """Lookup tables that derive from the fitted attributes. They are not pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class BaseFrameTransformer(AtomicStateMixin, TransformerMixin, BaseEstimator, ABC):
    @abstractmethod
    def _fit_frame(self, frame: Frame) -> dict[str, Any]:
        """Returns the fitted attributes by name."""

    @abstractmethod
    def _transform_columns(self, columns: FrameColumns) -> Any:
        """Returns a native frame or a sparse matrix."""

    def _get_cached[T](self, key: str, compute_value: Callable[[], T]) -> T:
        """Computes a value once per fit, so that the time to transform a row does not grow with the fitted state."""
        cache = getattr(self, "_derived_state", {})
        value: T = cache[key] if key in cache else cache.setdefault(key, compute_value())
        return value

    def _validate_frame(self, X: Any) -> Frame:
        frame = as_frame(X)
        if frame is None or not all(isinstance(name, str) for name in frame.columns):
            raise TypeError(
                f"{type(self).__name__} requires a pandas, polars or pyarrow frame with string column names"
            )
        return frame

    def fit(self, X: Any, y: Any = None) -> Self:
        """Computes the fitted attributes from the training data.

        Parameters
        ----------
        X : pandas, polars or pyarrow frame
            The training data, with string column names.
        y : None
            Ignored; accepted for compatibility with `Pipeline`.

        Returns
        -------
        self
            The fitted estimator.
        """
        frame = self._validate_frame(X)
        self._set_fitted_attributes(frame.columns, self._fit_frame(frame))
        return self

    def _set_fitted_attributes(self, names: list[str], attributes: dict[str, Any]) -> None:
        inputs = {"feature_names_in_": np.array(names, dtype=object), "n_features_in_": len(names)}
        self._set_fitted_state(attributes | inputs | {"_derived_state": _DerivedStateCache()})

    def transform(self, X: Any) -> Any:
        """Applies the transformation. X is not modified.

        Parameters
        ----------
        X : pandas, polars or pyarrow frame
            It must have the columns seen in `fit`, in any order. Other columns are dropped.

        Returns
        -------
        data frame
            A frame of the same library as X, with the columns of `get_feature_names_out()`.
            A pandas index is preserved.
        """
        if not hasattr(transformer := self._get_snapshot(), "feature_names_in_"):
            check_is_fitted(transformer)
        names = transformer.feature_names_in_.tolist()
        columns: FrameColumns | None = SmallPandasColumns.from_native(X, names)
        if columns is None:
            if (frame := transformer._validate_frame(X)).columns != names:
                check_required_columns(frame.columns, names)
                frame = select_columns(frame, names)
            columns = wrap_frame(frame)
        return transformer._convert_output(transformer._transform_columns(columns), X)

    def _convert_output(self, native: Any, X: Any) -> Any:
        """Applies `set_output` here, because scikit-learn converts through NumPy and loses the dtypes."""
        library = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        if library in ("pandas", "polars") and not is_sparse_matrix(native):
            frame = nw.from_native(native, eager_only=True)
            try:
                return frame.to_pandas() if library == "pandas" else frame.to_polars()
            except ImportError, MemoryError:
                raise
            except Exception as error:  # Each library has its own exception classes.
                raise ValueError(f"set_output(transform={library!r}) cannot convert a column: {error}") from error
        if is_record_batch(X) and not is_sparse_matrix(native):
            return to_record_batch(native)
        return native

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Returns the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, optional
            If given, it must equal `feature_names_in_`.

        Returns
        -------
        ndarray of str
            The column names, in order.
        """
        check_is_fitted(self)
        if input_features is not None and list(input_features) != self.feature_names_in_.tolist():
            raise ValueError("input_features is not equal to feature_names_in_")
        return np.array(self._get_output_names(), dtype=object)

    def _get_output_names(self) -> list[str]:
        return list(self.feature_names_in_)

    # A transformer that replaces columns overrides the next three methods.

    def _get_output_sources(self) -> dict[str, DummySource]:
        """Maps each new column to the input column and the category that it derives from."""
        return {}

    def _get_replaced_types(self) -> dict[str, FeatureType]:
        """Returns the feature type of each replaced input column."""
        return {}

    def _get_replaced_categories(self) -> dict[str, list[str]]:
        """Returns the categories of each replaced input column."""
        return {}


def resolve_columns(frame: Frame, columns: Columns) -> list[str]:
    names = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    check_required_columns(frame.columns, names)
    return names


def make_empty_column_error(name: str) -> ValueError:
    return ValueError(f"column {name!r} has no values other than missing ones; remove it")


def check_finite(value: float, name: str) -> float:
    if not np.isfinite(value):
        raise ValueError(f"column {name!r} contains infinity; replace it with a finite number or NaN")
    return float(value)
