"""Labeled rows with their groups, times and weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class LabeledData:
    """Unpacks as `X, y`. Every subset carries the other fields, so that each nested split applies them."""

    X: pl.DataFrame
    y: pl.Series
    groups: NDArray[np.uint32] | None = None
    """Each row's group index."""
    times: NDArray[np.uint32] | None = None
    """The rank of each row's time stamp. Equal time stamps have equal ranks."""
    weights: NDArray[np.float64] | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.y))

    def take_rows(self, indices: NDArray[np.intp]) -> LabeledData:
        groups, times = (None if values is None else values[indices] for values in (self.groups, self.times))
        weights = None if self.weights is None else self.weights[indices]
        return LabeledData(self.X[indices], self.y[indices], groups, times, weights)

    def drop_zero_weight_rows(self) -> LabeledData:
        return self if self.weights is None or self.weights.all() else self.take_rows(np.flatnonzero(self.weights))
