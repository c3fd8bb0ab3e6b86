"""Detecting test rows that also occur in the training data."""

import hashlib

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..validation import infer_schema

_MULTIPLIER = np.uint64(0xD6E8_FEB8_6659_FD93)


def _rename_by_position(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({str(index): column for index, column in enumerate(frame)})


def find_duplicate_rows(X_train: pl.DataFrame, X_test: pl.DataFrame) -> NDArray[np.bool_]:
    """Returns whether each test row equals a training row in every feature."""
    frames = [_rename_by_position(X_train[X_test.columns]), _rename_by_position(X_test)]
    rows = pl.concat(frames, how="vertical_relaxed").with_row_index("index")
    first_indices = rows.select(pl.col("index").min().over(frames[0].columns)).to_series()
    return (first_indices[len(X_train) :] < len(X_train)).to_numpy()


def compute_data_digest(X: pl.DataFrame, y: pl.Series) -> str:
    """Hashes the labeled rows as a set, so that neither their order nor the file's format changes the result."""
    row_hashes = np.zeros(len(X), np.uint64)
    for column in [*(X[name] for name in sorted(X.columns)), y.cast(pl.String)]:
        column = column.cast(pl.Float64) if (column := column.alias("values")).dtype.is_numeric() else column
        encoded = np.asarray(infer_schema(column.to_frame())[1][0], np.float64)[:, 0]
        # Adding zero turns -0.0 into 0.0, and infinity stands for every NaN.
        values = np.nan_to_num(encoded + 0.0, nan=np.inf)
        row_hashes = (row_hashes ^ values.view(np.uint64)) * _MULTIPLIER
        row_hashes ^= row_hashes >> np.uint64(32)
    return hashlib.sha256(np.sort(row_hashes).astype("<u8").tobytes()).hexdigest()
