"""Data frames as input to the tree estimators."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gsml_rs import DecisionTreeClassifier, RandomForestClassifier, format_tree


def fit_tree(X, y):
    return DecisionTreeClassifier().fit(X, list(y))


@pytest.mark.parametrize(
    ("values", "first_line"),
    [
        ([1, 1, None], "c is present"),
        ([1, 2, 1, None, 5][2:], "c <= 3.0000 or missing"),
        (["x", "z", "y"], "c in {y}"),
        (["x", None, "y"], "c in {y}"),
        ([False, False, True], "c in {False}"),
        ([False, None, True], "c in {False} or missing"),
        ([date(2024, 1, 1), None, date(2024, 1, 4)], "c <= 2024-01-02 or missing"),
        ([datetime(2024, 1, 1, 0, 0, s) for s in (0, 1, 2)], "c <= 2024-01-01 00:00:01.5"),
        ([datetime(2024, 1, 1, h, tzinfo=UTC) for h in (0, 1, 3)], "c <= 2024-01-01 02:00:00"),
        ([time(8), time(9), time(10)], "c <= 09:30:00"),
        ([timedelta(1), timedelta(2), timedelta(3)], "c <= 2 days 12:00:00"),
    ],
)
def test_each_feature_type(make_frame, values, first_line):
    X = make_frame({"c": values})
    tree = fit_tree(X, "aab")
    assert format_tree(tree).splitlines()[0] == first_line
    assert "".join(tree.predict(X)) == "aab" == "".join(tree.predict(pl.DataFrame({"c": values})))


def test_columns_are_matched_by_name(make_frame):
    tree = fit_tree(make_frame({"a": [0, 1], "b": [0, 0]}), "xy")
    assert tree.feature_names_in_.tolist() == ["a", "b"]
    assert tree.predict(make_frame({"extra": ["?"], "b": [0], "a": [1]})).tolist() == ["y"]
    with pytest.raises(ValueError, match=r"is missing the column.*'a'"):
        tree.predict(make_frame({"b": [0], "c": [1]}))
    with pytest.raises(ValueError, match="'a' had type number"):
        tree.predict(make_frame({"a": ["1"], "b": [0]}))


@pytest.mark.filterwarnings("ignore::gsml_rs.UnseenCategoryWarning")
def test_every_missing_value_representation():
    X = pl.DataFrame({"n": [1.0, None, 2, 3], "t": ["p", "p", None, "q"]})
    trees = [fit_tree(X[["n"]], "abaa"), fit_tree(X[["t"]], "aaba")]
    for missing_value in (np.nan, None, pd.NA):
        assert [tree.predict(pd.DataFrame({"n": [missing_value], "t": [missing_value]}))[0] for tree in trees] == [
            "b",
            "b",
        ]
    frames = [
        pd.DataFrame({"n": pd.array([None], "Int64"), "t": pd.array([None], "string")}),
        pa.table({"n": [None], "t": [None]}),
    ]
    for frame in [*frames, pl.DataFrame({"n": [float("nan")], "t": ["unseen"]})]:
        assert [tree.predict(frame)[0] for tree in trees] == ["b", "b"]


@pytest.mark.filterwarnings("ignore::gsml_rs.UnseenCategoryWarning")
def test_missing_values_unseen_in_training_go_to_the_child_with_more_weight():
    for y, expected in (("abb", "b"), ("aab", "a")):
        assert fit_tree([[0], [1], [2]], y).predict([[np.nan]])[0] == expected
        assert fit_tree(pd.DataFrame({"c": list("pqr")}), y).predict(pd.DataFrame({"c": ["new"]}))[0] == expected


def test_result_is_independent_of_category_order_and_batch_size():
    rng = np.random.default_rng(0)
    values = [f"l{code}" for code in rng.integers(0, 150, 3000)]
    y = [int(value[1:]) % 3 for value in values]
    categories = [*sorted(set(values), reverse=True), "unused"]
    frames = [
        pd.DataFrame({"c": values}),
        pd.DataFrame({"c": pd.Series(values, dtype=object)}),
        pd.DataFrame({"c": pd.Categorical(values, categories)}),
        pl.DataFrame({"c": pl.Series(values, dtype=pl.Enum(categories))}),
        pl.DataFrame({"c": pl.Series(values, dtype=pl.Categorical)}),
        pa.table({"c": pa.array(values).dictionary_encode()}),
    ]
    expected = RandomForestClassifier(5).fit(frames[0], y).predict_proba(frames[0])
    assert (expected.argmax(axis=1) == y).mean() > 0.99
    for frame in frames:
        forest = RandomForestClassifier(5).fit(frame, y)
        assert np.array_equal(forest.predict_proba(frame), expected)
        assert np.array_equal(forest.predict_proba(frame[7:8]), expected[7:8])


def test_a_numeric_frame_and_an_array_give_the_same_forest(make_frame, classification_data):
    X, y = classification_data
    frame = make_frame({f"c{index}": column for index, column in enumerate(X.T)})
    assert np.array_equal(*(RandomForestClassifier(5).fit(data, y).predict_proba(data) for data in (frame, X)))


def test_random_categories_do_not_inflate_the_out_of_bag_score():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"id": rng.integers(0, 500, 4000).astype(str), "x": rng.random(4000)}), rng.integers(0, 2, 4000)
    assert RandomForestClassifier(40, oob_score=True).fit(X, y).oob_score_ == pytest.approx(0.5, abs=0.03)
