"""String columns get the same category codes for every library, storage type and length."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gsml_rs import DecisionTreeClassifier
from gsml_rs.validation import infer_schema

# An Arrow string view stores up to 12 bytes inline, and longer strings in a separate buffer.
CATEGORIES = ["", "a", "a\0", "twelve bytes", "twelve bytes!", "naïve 木", "nan", "None"]
DECLARED_CATEGORIES = ["unused", *CATEGORIES[::-1], "new"]


def make_pandas_factory(dtype):
    return lambda values, numbers: pd.DataFrame({"number": numbers, "text": pd.Series(values, dtype=dtype)})


def make_polars_factory(dtype):
    return lambda values, numbers: pl.DataFrame({"number": numbers, "text": pl.Series(values, dtype=dtype)})


def make_pyarrow_factory(dtype):
    return lambda values, numbers: pa.table({"number": numbers, "text": pa.array(values, dtype)})


FRAME_FACTORIES = {
    "pandas object": make_pandas_factory(object),
    "pandas python": make_pandas_factory("string[python]"),
    "pandas pyarrow": make_pandas_factory("string[pyarrow]"),
    "pandas arrow": make_pandas_factory(pd.ArrowDtype(pa.string())),
    "pandas category": make_pandas_factory(pd.CategoricalDtype(DECLARED_CATEGORIES)),
    "polars string": make_polars_factory(pl.String),
    "polars categorical": make_polars_factory(pl.Categorical),
    "polars enum": make_polars_factory(pl.Enum(DECLARED_CATEGORIES)),
    "pyarrow string": make_pyarrow_factory(pa.string()),
    "pyarrow large": make_pyarrow_factory(pa.large_string()),
    "pyarrow view": make_pyarrow_factory(pa.string_view()),
}


def make_chunked_frame(make_frame, values, numbers):
    """Returns a frame of two chunks, whose offsets in the validity bitmap are not byte-aligned."""
    half = len(values) // 2
    padded = make_frame(["new"] * 3 + values, np.concatenate([np.zeros(3), numbers]))
    chunks = [padded[3 : 3 + half], padded[3 + half :]]
    concat_functions = {pd.DataFrame: pd.concat, pl.DataFrame: pl.concat, pa.Table: pa.concat_tables}
    return concat_functions[type(padded)](chunks)


def stack_blocks(blocks):
    return np.hstack(blocks).astype(float)


@pytest.mark.filterwarnings("ignore::gsml_rs.UnseenCategoryWarning")
@pytest.mark.parametrize("storage", FRAME_FACTORIES)
@pytest.mark.parametrize("row_count", [150, 2500])
@pytest.mark.parametrize("is_contiguous", [True, False])
def test_category_codes_follow_string_order(storage, row_count, is_contiguous):
    rng = np.random.default_rng(0)

    def sample_frame(choices):
        values, numbers = [choices[index] for index in rng.integers(0, len(choices), row_count)], rng.random(row_count)
        codes = [sorted(CATEGORIES).index(value) if value in CATEGORIES else np.nan for value in values]
        frame = (
            FRAME_FACTORIES[storage](values, numbers)
            if is_contiguous
            else make_chunked_frame(FRAME_FACTORIES[storage], values, numbers)
        )
        return frame, np.column_stack([numbers, codes])

    frame, expected = sample_frame([*CATEGORIES, None])
    schema, blocks = infer_schema(frame)
    assert (schema.feature_types, schema.categories) == ({1: "text"}, {1: tuple(sorted(CATEGORIES))})
    np.testing.assert_array_equal(stack_blocks(blocks), expected)
    for choices in ([*CATEGORIES[2:], "new", None], [None]):
        frame, expected = sample_frame(choices)
        np.testing.assert_array_equal(stack_blocks(schema.encode(frame, "model")), expected)
    assert stack_blocks(schema.encode(frame[:0], "model")).shape == (0, 2)


@pytest.mark.parametrize("row_count", [9, 2502])
@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Int8, pl.UInt32, pl.Int64, pl.Float32, pl.Float64])
def test_polars_numeric_and_missing_values_are_preserved_with_string_columns(row_count, dtype):
    frame = pl.DataFrame({"text": ["a"] * row_count, "number": pl.Series([1, None, 0] * (row_count // 3)).cast(dtype)})
    schema, blocks = infer_schema(frame)
    assert schema.get_feature_type(1) == ("boolean" if dtype == pl.Boolean else "number")
    for actual in (blocks, schema.encode(frame[1:], "model")):
        np.testing.assert_array_equal(stack_blocks(actual)[-3:], [[0, 1], [0, np.nan], [0, 0]])


@pytest.mark.parametrize("library", [pd, pl])
def test_precision_loss_is_reported_in_a_frame_with_string_columns(library):
    frame = library.DataFrame({"text": [*"abc"], "serial": [2**60, 2**60 + 1, None if library is pl else 0]})
    with pytest.raises(ValueError, match="column 'serial' contains distinct values that are equal in float64"):
        DecisionTreeClassifier().fit(frame, [0, 1, 0])


def test_invalid_utf8_is_rejected():
    frame = pa.table({"text": pa.array([b"\xff", b"a"]).view(pa.string())})
    with pytest.raises(UnicodeDecodeError):
        DecisionTreeClassifier().fit(frame, [0, 1])


def test_a_list_column_is_rejected():
    frame = pd.DataFrame({"tags": pd.Series([["a"], ["b"]], dtype=pd.ArrowDtype(pa.list_(pa.string())))})
    with pytest.raises(ValueError, match="column 'tags' has dtype list"):
        DecisionTreeClassifier().fit(frame, [0, 1])


def test_concurrent_predictions_on_one_frame():
    frame = make_chunked_frame(FRAME_FACTORIES["polars string"], [*"ab"] * 50, np.zeros(100))
    tree = DecisionTreeClassifier().fit(frame.clone(), [0, 1] * 50)
    with ThreadPoolExecutor(4) as pool:
        assert all(labels.tolist() == [0, 1] * 50 for labels in pool.map(tree.predict, [frame] * 200))


@pytest.mark.parametrize("row_count", [3, 2502])
@pytest.mark.parametrize("dtype", ["boolean", "Int8", "UInt64", "Float32", "int64[pyarrow]", "bool[pyarrow]"])
def test_pandas_column_positions_are_preserved_for_every_dtype(row_count, dtype):
    frame = pd.DataFrame(
        {
            "day": pd.to_datetime(["1970-01-02", None, "1970-01-01"]),
            "nullable": pd.Series([1.0, None, 0.0]).astype("Float64" if "pyarrow" in dtype else float).astype(dtype),
            "text": ["b", "a", None],
            "fraction": [0.25, 0.5, 0.75],
        }
    ).iloc[[0, 1, 2] * (row_count // 3)]
    expected = [[86_400e6, 1, 1, 0.25], [np.nan, np.nan, 0, 0.5], [0, 0, np.nan, 0.75]]
    schema, blocks = infer_schema(frame)
    for actual in (blocks, schema.encode(frame, "model"), schema.encode(frame.iloc[:, ::-1], "model")):
        np.testing.assert_array_equal(stack_blocks(actual)[-3:], expected)
