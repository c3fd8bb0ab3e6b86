"""The base classes of all classifiers and regressors."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from .. import _native
from ..fitted_state import AtomicStateMixin
from ..validation import Blocks, Schema, params


class BaseModel(AtomicStateMixin, BaseEstimator):
    n_jobs: int | None
    _schema: Schema

    def _set_fitted_attributes(self, schema: Schema, **attributes: Any) -> None:
        if schema.names:
            attributes["feature_names_in_"] = np.array(schema.names, dtype=object)
        self._set_fitted_state(attributes | {"_schema": schema, "n_features_in_": schema.n_features})

    def _get_fitted_schema(self) -> Schema:
        try:
            return self._schema
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.") from None

    def _call_native[T](self, X: Any, function: Callable[[Self, Blocks, int], T]) -> T:
        """Calls `function` with a snapshot of this estimator, X encoded for that snapshot, and the thread count."""
        model = self._get_snapshot()
        schema = model._get_fitted_schema()
        # Not `translate_native_errors`: a context manager would slow down single-row prediction.
        try:
            return function(model, schema.encode(X, type(self).__name__), params.resolve_n_jobs(self.n_jobs))
        except _native.InvalidValueError as error:
            raise schema.make_invalid_value_error(error) from None

    @property
    def _supports_quantiles(self) -> bool:
        """Whether `predict_quantiles` exists and has the leaf distributions that it needs."""
        return False

    def _compute_contributions(self, X: Any, output_indices: NDArray[np.intp]) -> NDArray[np.float64]:
        """Returns each feature's contribution to each sample's given class or output: (n_samples, n_features)."""
        raise NotImplementedError


class BaseClassifier(ClassifierMixin, BaseModel):
    classes_: NDArray[Any]
