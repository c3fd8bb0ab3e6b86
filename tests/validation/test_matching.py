"""Columns match by name, and categories and group keys by value."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gsml_rs as g


@pytest.mark.parametrize("repeat_count", [1, 1000])
def test_categories_match_after_normalization_and_unseen_ones_warn(make_frame, repeat_count):
    training = make_frame({"c": ["007", "Oslo", "x", "X", None]})
    tree = g.DecisionTreeClassifier().fit(training, list("abcde"))
    assert "".join(tree.predict(make_frame({"c": ["7", " OSLO", "x", "X"] * repeat_count}))) == "abcd" * repeat_count
    assert tree.predict(make_frame({"c": [7]})).tolist() == ["a"]
    # A full-width x is ambiguous: it normalizes to both "x" and "X".
    with pytest.warns(g.UnseenCategoryWarning, match="column 'c' .* 2 category value.*: 'Rome', '\uff58'") as caught:
        assert set(tree.predict(make_frame({"c": ["Rome", "\uff58"] * repeat_count}))) == {"e"}
    assert caught[0].filename == __file__


def test_transformers_match_categories_after_normalization(make_frame):
    training, other = make_frame({"c": ["007", "Oslo"], "x": [1.0, 3.0]}), pl.DataFrame({"c": ["7", "OSLO"], "x": None})
    assert g.DummyEncoder("c").fit(training).transform(other)["c_Oslo"].to_list() == [0, 1]
    assert g.GroupMedianImputer("x", "c").fit(training).transform(other)["x"].to_list() == [1, 3]


@pytest.mark.parametrize(
    "labels", [[0, 1], [2019, 2020], [("a", 1), ("a", 2)], pd.to_datetime(["2024-01-01", "2024-01-02"])]
)
def test_non_string_column_labels_match_by_name(labels, tmp_path):
    X = pd.DataFrame([[0, 1], [1, 0]], columns=pd.Index(labels))
    g.save(g.DecisionTreeClassifier().fit(X, ["a", "b"]), tmp_path / "model")
    tree = g.load(tmp_path / "model")
    assert tree.predict(X.iloc[:, ::-1]).tolist() == tree.predict(X.to_numpy()).tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="is missing the column"):
        tree.predict(X.set_axis([X.columns[1], 7], axis=1))


def test_default_column_labels_match_by_position():
    tree = g.DecisionTreeClassifier().fit(pd.DataFrame({"p": [0, 1], "q": [1, 0]}), ["a", "b"])
    assert tree.predict(pd.DataFrame([[0, 1], [1, 0]])).tolist() == ["a", "b"]


def test_a_record_batch_is_a_frame():
    batch = pa.record_batch({"p": [0, 1], "q": [1.0, None]})
    tree = g.DecisionTreeClassifier().fit(batch, ["a", "b"])
    assert tree.predict(batch.select(["q", "p"])).tolist() == ["a", "b"]
    assert g.MeanImputer("q").fit_transform(batch) == pa.record_batch({"p": [0, 1], "q": [1.0, 1.0]})


def test_mixed_numeric_objects_are_numbers():
    X = pd.DataFrame({"price": pd.Series([Decimal("1.5"), None, Decimal("10.5"), Decimal(20)]).fillna(0)})
    assert g.best_split(X, list("aabb")) == ("price", 6.0, 0.0)


@pytest.mark.parametrize(
    ("training_keys", "keys"),
    [
        ([date(2024, 1, 1), date(2024, 1, 2)], pd.to_datetime(["2024-01-01", "2024-01-02"])),
        ([timedelta(0), timedelta(1)], pd.to_timedelta([0, 24], "h")),
        ([False, True], [0.0, 1.0]),
        ([Decimal("1.50"), Decimal("2.00")], [1.5, 2]),
        (
            [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (0, 1)],
            [datetime(2024, 1, 1, hour, tzinfo=timezone(timedelta(hours=9))) for hour in (9, 10)],
        ),
    ],
)
def test_keys_compare_by_value_across_libraries(training_keys, keys):
    training, other = pl.DataFrame({"key": training_keys, "x": [1.0, 9.0]}), pd.DataFrame({"key": keys, "x": np.nan})
    assert g.GroupMedianImputer("x", "key").fit(training).transform(other)["x"].tolist() == [1, 9]
    assert g.DummyEncoder("key").fit(training).transform(other).iloc[:, 1].tolist() == [0, 1]


@pytest.mark.parametrize("transformer", [g.MeanImputer("x"), g.DummyEncoder("c")], ids=repr)
def test_set_output_keeps_dtypes(transformer):
    X = pl.DataFrame({"day": [date(2020, 1, 1)] * 2, "x": [1.0, None], "c": [1, 2]})
    for output in (transformer.set_output(transform="pandas").fit_transform(X), transformer.transform(X)):
        assert output["day"].tolist() == [pd.Timestamp("2020-01-01")] * 2


@pytest.mark.parametrize(
    "y",
    [
        np.array(["a", np.nan], np.dtypes.StringDType(na_object=np.nan)),
        np.array(["a", None], np.dtypes.StringDType(na_object=None)),
        np.ma.masked_array([0, 1], [False, True]),
        [0, np.ma.masked],
        pa.array(["a", None]),
        pa.chunked_array([pa.DictionaryArray.from_arrays([0, 1], ["a", None])]),
        pl.Series([0.0, np.nan]),
        [Decimal(1), Decimal("NaN")],
    ],
    ids=lambda y: type(y).__name__,
)
def test_a_missing_label_is_an_error(y):
    with pytest.raises(ValueError, match=r"missing label .* at row 1"):
        g.DecisionTreeClassifier().fit([[0], [1]], y)


@pytest.mark.parametrize(
    "weights",
    [np.ma.masked_array([1, 1], [False, True]), [1, pd.NA], [1, None], pd.array([1, None]), pl.Series([1, None])],
    ids=lambda weights: type(weights).__name__,
)
def test_a_missing_weight_is_an_error(weights):
    with pytest.raises(ValueError, match=r"sample_weight .* row 1"):
        g.DecisionTreeClassifier().fit([[0], [1]], [0, 1], weights)
