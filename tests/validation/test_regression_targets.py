"""The accepted forms of a regression target, and the errors for all others."""

from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gsml_rs as g

X = [[1], [2], [3]]
VALUES = [1.0, 0.0, 1.0]


@pytest.mark.parametrize(
    "y",
    [
        VALUES,
        (1, 0, 1),
        [True, False, True],
        [Decimal(1), Fraction(0), np.True_],
        [[1], [0], [1]],
        np.array(VALUES, ">f4"),
        np.array([1, 9, 0, 9, 1], np.uint8)[::2],
        np.ma.masked_array(VALUES),
        pd.Series(VALUES, index=[7, 5, 6], dtype="Float64"),
        pd.Series([1, 0, 1], dtype="category"),
        pd.Series([Decimal(1), Decimal(0), Decimal(1)]),
        pd.DataFrame({0: VALUES}),
        pl.Series("^a$", [True, False, True]),
        pl.Series([Decimal("1.0"), Decimal("0.0"), Decimal("1.0")]),
        pl.Series([1, 0, 1], dtype=pl.Int128),
        pa.array(VALUES),
        pa.chunked_array([[1], [0, 1]]),
    ],
    ids=lambda y: type(y).__name__,
)
def test_a_single_output_gives_one_dimensional_predictions(y):
    assert g.DecisionTreeRegressor().fit(X, y).predict(X).tolist() == VALUES


def test_a_frame_has_an_output_for_each_column(make_frame):
    tree = g.DecisionTreeRegressor().fit(X, make_frame({"a": [0.5, 1.5, 2.5], "b": [True, False, True]}))
    assert (tree.n_outputs_, tree.predict(X).tolist()) == (2, [[0.5, 1], [1.5, 0], [2.5, 1]])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "target y is None"),
        ([1, np.nan, 2], "finite.*row 1 has nan"),
        ([1, 2, None], "finite.*row 2 has nan"),
        ([1, Decimal("NaN"), 2], "finite.*row 1"),
        ([[1, 2], [3, 4], [5, -np.inf]], "row 2 has -inf in output 1"),
        (np.ma.masked_array(VALUES, [0, 1, 0]), "finite.*row 1"),
        (pd.Series([1, None, 2], dtype="Int64"), "finite.*row 1"),
        (pl.Series([True, False, None]), "finite.*row 2"),
        ([1, 10**400, 2], "cannot represent at row 1"),
        ([1, "2", 3], "row 1 has '2'"),
        (pl.Series(["a", "b", "c"]), "row 0 has 'a'; use a classifier"),
        (pl.Series([date(2024, 1, 1)] * 3), "real numbers, but row 0"),
        (np.array([1, 2, 3], "timedelta64[D]"), "got dtype timedelta64"),
        ([1j, 2, 3], "Complex"),
        ([[1, 2], [3], [4]], "same number of outputs"),
        (np.empty((3, 0)), r"got shape \(3, 0\)"),
        (np.ones((3, 1, 1)), r"got shape \(3, 1, 1\)"),
        (5.0, r"got shape \(\)"),
        ([1, 2], "inconsistent numbers of samples: 3 and 2"),
    ],
)
def test_invalid_targets(y, message):
    with pytest.raises(ValueError, match=message):
        g.RandomForestRegressor(2).fit(X, y)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([1, 2, -0.5], None, "non-negative.*poisson.*row 2 has -0.5"),
        ([[1, 0], [2, 0], [3, 0]], None, "positive weighted sum.*in output 1"),
        ([0, 5, 0], [1, 0, 1], "positive weighted sum"),
    ],
)
def test_invalid_poisson_targets(y, weights, message):
    with pytest.raises(ValueError, match=message):
        g.DecisionTreeRegressor(criterion="poisson").fit(X, y, weights)
