"""The imputers and `DummyEncoder`."""

from datetime import date, datetime

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from gsml_rs import DummyEncoder, GroupMedianImputer, MeanImputer, MostFrequentImputer
from samples import DATA_DIRECTORY

TRANSFORMERS = [
    MeanImputer(["n"]),
    GroupMedianImputer("n", ["k"]),
    MostFrequentImputer(["n", "k"]),
    DummyEncoder(["k"]),
]
COLUMNS = {"n": [1.0, None, 4.0], "k": ["a", "a", "b"]}


def to_column_dict(frame):
    return nw.from_native(frame).to_dict(as_series=False)


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_common_transformer_contract(transformer, make_frame):
    X = make_frame(COLUMNS)
    with pytest.raises(NotFittedError):
        clone(transformer).transform(X)
    transformer = clone(transformer).fit(X)
    transformed = transformer.transform(X)
    assert type(transformed) is type(X)
    assert X.equals(make_frame(COLUMNS))
    assert list(to_column_dict(transformed)) == transformer.get_feature_names_out().tolist()
    assert transformed.equals(transformer.transform(make_frame({"k": COLUMNS["k"], "n": COLUMNS["n"]})))
    with pytest.raises(ValueError, match="is missing the column"):
        transformer.transform(make_frame({"other": [1]}))
    with pytest.raises(ValueError, match=r"column '[nk]' has no values"):
        transformer.fit(make_frame({"n": [None, None], "k": [None, None]}))


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_the_pandas_index_is_preserved(transformer):
    X = pd.DataFrame(COLUMNS, index=[9, 9, 2])
    assert (
        clone(transformer)
        .fit_transform(X)
        .equals(clone(transformer).fit_transform(pd.DataFrame(COLUMNS)).set_axis([9, 9, 2]))
    )


def test_mean_imputer(make_frame):
    X = make_frame(
        {"n": [1, None, 2], "big": [1.5e308, float("nan"), 1.7e308], "d": [date(2024, 1, 1), None, date(2024, 1, 2)]}
    )
    imputed = {
        name: column[1] for name, column in to_column_dict(MeanImputer(["n", "big", "d"]).fit_transform(X)).items()
    }
    assert imputed == {"n": 1.5, "big": pytest.approx(1.6e308), "d": datetime(2024, 1, 1, 12)}
    with pytest.raises(ValueError, match="'k' must be numeric, got type text"):
        MeanImputer("k").fit(make_frame(COLUMNS))


def test_group_median_imputer(make_frame):
    keys = {"p": ["a-b", "a-b", "a", "z", None], "q": ["c", "c", "b-c", "z", "c"]}
    transformer = GroupMedianImputer("n", ["p", "q"]).fit(make_frame({"n": [1, 2, 10, None, 20], **keys}))
    assert (transformer.medians_, transformer.median_) == ({("a-b", "c"): 1.5, ("a", "b-c"): 10}, 6)
    new_columns = {
        "n": [None] * 5 + [7],
        "p": ["a-b", "a", "z", None, "new", "a"],
        "q": ["c", "b-c", "z", "c", "c", "b-c"],
    }
    assert to_column_dict(transformer.transform(make_frame(new_columns)))["n"] == [1.5, 10, 6, 6, 6, 7]


@pytest.mark.parametrize("group_count", [5, 3000])
def test_group_medians_match_pandas(group_count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"n": rng.normal(size=9000), "p": rng.integers(0, group_count, 9000), "q": rng.integers(0, 2, 9000)}
    )
    assert GroupMedianImputer("n", ["p", "q"]).fit(X).medians_ == X.groupby(["p", "q"])["n"].median().to_dict()


def test_most_frequent_imputer(make_frame):
    X = make_frame({"t": ["9", "10", None], "n": [9, 10, None], "f": [0.5, 0.5, float("nan")], "b": [True, None, True]})
    transformer = MostFrequentImputer(["t", "n", "f", "b"]).fit(X)
    assert to_column_dict(transformer.transform(X)) == {
        "t": ["9", "10", "10"],
        "n": [9, 10, 10],
        "f": [0.5] * 3,
        "b": [True] * 3,
    }
    assert to_column_dict(transformer.transform(make_frame({name: [None] for name in "tnfb"})))["t"] == ["10"]


def test_a_categorical_that_lacks_the_fill_value():
    transformer = MostFrequentImputer("k").fit(pd.DataFrame(COLUMNS))
    for X in (
        pd.DataFrame({"k": pd.Categorical(["z", None])}),
        pl.DataFrame({"k": pl.Series(["z", None], dtype=pl.Enum(["z"]))}),
    ):
        assert to_column_dict(transformer.transform(nw.from_native(X).with_columns(n=nw.lit(0)).to_native()))["k"] == [
            "z",
            "a",
        ]


def test_dummy_encoder(make_frame):
    X = make_frame({"k": ["9", "10", "x"], "k_x": [5, 6, 7]})
    transformer = DummyEncoder(["k"]).fit(X)
    assert to_column_dict(transformer.transform(X)) == {"k_x": [5, 6, 7], "k_9": [1, 0, 0], "k_x_2": [0, 0, 1]}
    with pytest.warns(UserWarning, match=r"'k' has 2 row\(s\)"):
        assert to_column_dict(transformer.transform(make_frame({"k": ["new", "new"], "k_x": [0, 0]})))["k_9"] == [0, 0]
    with pytest.raises(ValueError, match="'k' has missing"):
        transformer.transform(make_frame({"k": ["x", None], "k_x": [0, 0]}))


def test_imputation_and_encoding_match_scikit_learn():
    X = pd.read_csv(DATA_DIRECTORY / "titanic.csv")
    assert MeanImputer("Age").fit(X).means_["Age"] == pytest.approx(SimpleImputer().fit(X[["Age"]]).statistics_[0])
    imputed = MostFrequentImputer(["Embarked"]).fit_transform(X)[["Sex", "Embarked"]]
    assert np.array_equal(imputed, SimpleImputer(strategy="most_frequent").fit_transform(X[["Sex", "Embarked"]]))
    expected = OneHotEncoder(drop="first").fit_transform(imputed).toarray()
    assert np.array_equal(DummyEncoder(["Sex", "Embarked"]).fit_transform(imputed), expected)
