"""Forests on a Dask cluster, which schedules and retries the tasks. See `docs/distributed.md`."""

from ..extras import require_optional_dependency

require_optional_dependency("distributed", "dask")

from .prediction import predict, predict_proba  # noqa: E402
from .training import fit_forest  # noqa: E402

__all__ = ["fit_forest", "predict", "predict_proba"]
