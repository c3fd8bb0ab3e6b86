"""The fast paths for numeric and small data frames agree with the general path."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gsml_rs import DecisionTreeClassifier, RandomForestClassifier
from gsml_rs.validation.schema import infer_schema


@pytest.mark.parametrize("library", [pd, pl])
def test_a_small_frame_of_mixed_numeric_dtypes_loses_no_precision(library):
    columns = {"count": 2**30 + np.arange(6), "fraction": np.full(6, 0.5, np.float32)}
    tree = DecisionTreeClassifier().fit(library.DataFrame(columns), np.arange(6))
    for frame in (library.DataFrame(columns), library.DataFrame(dict(reversed(columns.items())))):
        assert tree.predict(frame).tolist() == list(range(6))


@pytest.mark.parametrize("row_count", [40, 2500])
@pytest.mark.parametrize("columns", [slice(None), slice(None, None, -1), slice(None, None, -3), [4, 0, 5, 1]])
@pytest.mark.parametrize("has_blocks", [True, False])
def test_pandas_column_order_is_preserved(monkeypatch, row_count, columns, has_blocks):
    """The fast path reads the private dtype blocks of pandas, so the fallback without them is tested too."""
    if not has_blocks:
        monkeypatch.setattr("gsml_rs.validation.fast_path._get_pandas_blocks", lambda _: [])
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 50, (row_count, 7)), rng.integers(0, 2, row_count)
    frame = pd.DataFrame({f"c{index}": X[:, index].astype(["f8", "i8", "f4"][index % 3]) for index in range(7)}).iloc[
        :, columns
    ]
    forests = [RandomForestClassifier(3).fit(data, y) for data in (frame, X[:, columns])]
    assert forests[0]._trees.to_bytes() == forests[1]._trees.to_bytes()
    assert np.array_equal(forests[0].predict_proba(frame), forests[1].predict_proba(X[:, columns]))


def test_a_small_frame_is_validated_like_a_large_one():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3, 4]})
    tree = DecisionTreeClassifier().fit(frame, [0, 1])
    for changed in (frame.astype({"b": "category"}), pl.DataFrame(frame).cast({"b": pl.Date})):
        with pytest.raises(ValueError, match="'b' had type number"):
            tree.predict(changed)
    with pytest.raises(ValueError, match="'b' had type number"):
        tree.fit(frame[["b"]], [0, 1]).predict(frame[["b"]].astype("category"))


@pytest.mark.parametrize("row_count", [4, 2500])
@pytest.mark.parametrize("library", [pd, pl])
def test_precision_loss_is_reported_in_any_numeric_frame(library, row_count):
    frame = library.DataFrame({"fraction": np.zeros(row_count), "serial": 2**60 + np.arange(row_count)})
    with pytest.raises(ValueError, match="column 'serial' contains distinct values that are equal in float64"):
        DecisionTreeClassifier().fit(frame, np.arange(row_count) % 2)


def make_mixed_frame(library, row_count):
    rng = np.random.default_rng(0)
    columns = {
        "text": rng.choice(np.array(["p", "q", "1", None]), row_count).tolist(),
        "kind": rng.choice([*"uvw"], row_count),
        "flag": rng.random(row_count) < 0.5,
        "small": rng.integers(-9, 9, row_count, dtype=np.int8),
        "serial": rng.integers(2**30, 2**30 + 9, row_count, dtype=np.int32),
        "fraction": rng.random(row_count, dtype=np.float32),
    }
    frame = library.DataFrame(columns)
    if library is pd:
        return frame.astype({"kind": "category"})
    nullable_columns = (pl.when(pl.col("fraction") > 0.1).then(name).alias(name) for name in ("flag", "serial"))
    return frame.with_columns(pl.col("kind").cast(pl.Categorical), *nullable_columns)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("columns", [slice(None), slice(2, None), slice(2, 3), slice(4, None)])
def test_small_and_large_frames_give_the_same_predictions(library, columns):
    frame = make_mixed_frame(library, 2500)
    frame = frame[list(frame.columns[columns])]
    forest = RandomForestClassifier(5).fit(frame[:300], np.random.default_rng(1).integers(0, 3, 300))
    expected = forest.predict_proba(frame)
    for row_count in (0, 1, 500, 1000):
        for small_frame in (frame[:row_count], frame[:row_count][list(frame.columns[::-1])]):
            assert np.array_equal(forest.predict_proba(small_frame), expected[:row_count])


@pytest.mark.parametrize("library", [pd, pl])
def test_numbers_in_a_small_frame_match_string_categories(library):
    tree = DecisionTreeClassifier().fit(library.DataFrame({"code": ["1", "2", "x"]}), ["one", "two", "other"])
    assert tree.predict(library.DataFrame({"code": [2.0, 1.0]})).tolist() == ["two", "one"]


FRAME_CONVERTERS = {
    "pandas": pl.DataFrame.to_pandas,
    "polars": pl.DataFrame.clone,
    "table": pl.DataFrame.to_arrow,
    "chunked_table": lambda frame: pa.concat_tables(part.to_arrow() for part in (frame[:0], frame[:1], frame[1:])),
    "record_batch": lambda frame: frame.rechunk().to_arrow().to_batches()[0],
}


@pytest.mark.parametrize("convert_frame", FRAME_CONVERTERS.values(), ids=FRAME_CONVERTERS)
@pytest.mark.parametrize("numeric_count", [2, 120])
@pytest.mark.parametrize("has_other_types", [False, True])
def test_a_small_frame_is_encoded_without_loss(convert_frame, numeric_count, has_other_types):
    columns = {f"n{index}": (pl.Series([index, None, 1], dtype=pl.Int8), [index, np.nan, 1]) for index in range(120)}
    items = list(columns.items())[:numeric_count]
    items += [("serial", (pl.Series([2**30 + 1, 0, 1], dtype=pl.Int32), [2**30 + 1, 0, 1]))]
    items += [("fraction", (pl.Series([0.5, None, 2], dtype=pl.Float32), [0.5, np.nan, 2]))]
    if has_other_types:
        items.insert(0, ("^text$", (pl.Series(["b", None, "a"]), [1, np.nan, 0])))
        items.insert(2, ("flag", (pl.Series([True, None, False]), [1, np.nan, 0])))
        items.insert(3, ("day", (pl.Series([date(1970, 1, 2), None, date(1970, 1, 1)]), [86_400e6, np.nan, 0])))
        items += [("zoned", (pl.Series([5, None, 7]).cast(pl.Datetime("us", "Asia/Tokyo")), [5, np.nan, 7]))]
    frame = pl.DataFrame({name: series for name, (series, _) in items})
    expected = np.array([values for _, (_, values) in items]).T
    schema = infer_schema(frame)[0]
    for row_count in (1, 3):
        actual = np.hstack(schema.encode(convert_frame(frame[:row_count]), "model"))
        np.testing.assert_array_equal(actual, expected[:row_count])


@pytest.mark.parametrize("convert_frame", FRAME_CONVERTERS.values(), ids=FRAME_CONVERTERS)
@pytest.mark.parametrize("numeric_count", [2, 120])
def test_a_changed_type_in_a_small_frame_is_rejected(convert_frame, numeric_count):
    frame = pl.DataFrame({f"n{index}": [1, 2] for index in range(numeric_count)} | {"day": [date(2024, 1, 1)] * 2})
    tree = DecisionTreeClassifier().fit(frame, [0, 1])
    with pytest.raises(ValueError, match="'n1' had type number"):
        tree.predict(convert_frame(frame.cast({"n1": pl.Date})))
    with pytest.raises(ValueError, match="'day' had type date"):
        tree.predict(convert_frame(frame.cast({"day": pl.Int32})))
