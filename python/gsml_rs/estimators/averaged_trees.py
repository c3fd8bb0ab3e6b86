"""What single trees and forests share, and boosted trees do not."""

from typing import Any

from ..validation import Schema
from .tree_base import BaseTreeModel


class TransientCache(dict[str, Any]):
    """Values derived from one fit. A pickle or a deep copy of it is empty."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()


class BaseAveragedTrees(BaseTreeModel):
    categorical_features: Any

    _cache: TransientCache
    _fitted_max_features: int

    def _set_fitted_attributes(self, schema: Schema, **attributes: Any) -> None:
        super()._set_fitted_attributes(schema, **({"_cache": TransientCache()} | attributes))

    @property
    def max_features_(self) -> int:
        """The number of features that `max_features` resolved to."""
        feature_count = self._get_fitted_schema().n_features
        # A format 1 file has only the parameter.
        return getattr(self, "_fitted_max_features", None) or self._resolve_max_features(feature_count)
