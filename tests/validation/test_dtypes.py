"""Every dtype of pandas, polars and pyarrow, through every public function that takes a column."""

import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline

import gsml_rs as g

INTEGERS = [1, 2, 3]
FLOATS = [0.5, 1.0, 2.5]
STRINGS = ["a", "b", "c"]
BOOLEANS = [False, True, True]
DECIMALS = [Decimal("0.5"), Decimal("1.0"), Decimal("2.5")]
DATES = [date(2024, 1, day) for day in INTEGERS]
TIMESTAMPS = [datetime(2024, 1, 1, hour) for hour in INTEGERS]
AWARE_TIMESTAMPS = [value.replace(tzinfo=UTC) for value in TIMESTAMPS]
TIMES = [time(hour) for hour in INTEGERS]
DURATIONS = [timedelta(hours=hour) for hour in INTEGERS]
BYTES = [b"a", b"b", b"c"]
LISTS = [[1], [2], [3]]
STRUCTS = [{"a": value} for value in INTEGERS]
INTEGER_NAMES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]

ARROW_TYPES = [
    *[(pa.type_for_alias(name), INTEGERS) for name in INTEGER_NAMES],
    *[(dtype, FLOATS) for dtype in (pa.float16(), pa.float32(), pa.float64())],
    *[(make_type(5, 1), DECIMALS) for make_type in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)],
    *[(dtype, STRINGS) for dtype in (pa.string(), pa.large_string(), pa.string_view())],
    *[(pa.dictionary(keys, pa.string()), STRINGS) for keys in (pa.int8(), pa.uint8(), pa.uint32(), pa.uint64())],
    (pa.dictionary(pa.uint16(), pa.large_string(), ordered=True), STRINGS),
    (pa.dictionary(pa.int32(), pa.int64()), INTEGERS),
    (pa.bool_(), BOOLEANS),
    *[(dtype, DATES) for dtype in (pa.date32(), pa.date64())],
    *[(pa.timestamp(unit), TIMESTAMPS) for unit in ("s", "ms", "us", "ns")],
    *[(pa.timestamp("us", zone), AWARE_TIMESTAMPS) for zone in ("UTC", "Asia/Tokyo", "+05:30")],
    *[(dtype, TIMES) for dtype in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))],
    *[(pa.duration(unit), DURATIONS) for unit in ("s", "ms", "us", "ns")],
]
UNSUPPORTED_ARROW_TYPES = [
    *[(dtype, BYTES) for dtype in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1))],
    *[(make_type(pa.int64()), LISTS) for make_type in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)],
    (pa.list_(pa.int64(), 1), LISTS),
    (pa.struct({"a": pa.int64()}), STRUCTS),
    (pa.map_(pa.string(), pa.int64()), [[("a", value)] for value in INTEGERS]),
    (pa.month_day_nano_interval(), [(value, 0, 0) for value in INTEGERS]),
    (pa.run_end_encoded(pa.int32(), pa.int64()), INTEGERS),
    (pa.uuid(), [value * 16 for value in BYTES]),
    (pa.null(), [None] * 3),
]
POLARS_TYPES = [
    *[(dtype, INTEGERS) for dtype in (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128)],
    *[(dtype, INTEGERS) for dtype in (pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.UInt128)],
    *[(dtype, FLOATS) for dtype in (pl.Float16, pl.Float32, pl.Float64)],
    (pl.Decimal(5, 1), DECIMALS),
    *[(dtype, STRINGS) for dtype in (pl.String, pl.Categorical, pl.Enum(["z", *STRINGS]))],
    (pl.Boolean, BOOLEANS),
    (pl.Date, DATES),
    *[(pl.Datetime(unit), TIMESTAMPS) for unit in ("ms", "us", "ns")],
    (pl.Datetime("us", "Asia/Tokyo"), AWARE_TIMESTAMPS),
    (pl.Time, TIMES),
    *[(pl.Duration(unit), DURATIONS) for unit in ("ms", "us", "ns")],
]
UNSUPPORTED_POLARS_TYPES = [
    (pl.Binary, BYTES),
    (pl.List(pl.Int64), LISTS),
    (pl.Array(pl.Int64, 1), LISTS),
    (pl.Struct({"a": pl.Int64}), STRUCTS),
    (pl.Object, [Fraction(value) for value in INTEGERS]),
    (pl.Null, [None] * 3),
]
PANDAS_TYPES = [
    *[(name, INTEGERS) for name in INTEGER_NAMES],
    *[(name.replace("int", "Int").replace("u", "U"), INTEGERS) for name in INTEGER_NAMES],
    *[
        (name, FLOATS)
        for name in ("float16", "float32", "float64", "longdouble", "Float32", "Float64", "Sparse[float]")
    ],
    *[(name, STRINGS) for name in ("str", "string[python]", "string[pyarrow]", "category")],
    *[("category", values) for values in (INTEGERS, DATES, list(pd.interval_range(0, 3)))],
    *[(name, BOOLEANS) for name in ("bool", "boolean")],
    *[(f"datetime64[{unit}]", TIMESTAMPS) for unit in ("s", "ms", "us", "ns")],
    ("datetime64[us, Asia/Tokyo]", AWARE_TIMESTAMPS),
    (pd.DatetimeTZDtype("us", timezone(timedelta(hours=5, minutes=30))), AWARE_TIMESTAMPS),
    *[(f"timedelta64[{unit}]", DURATIONS) for unit in ("s", "ns")],
    *[
        (object, values)
        for values in (INTEGERS, FLOATS, STRINGS, BOOLEANS, DECIMALS, DATES, TIMESTAMPS, AWARE_TIMESTAMPS)
    ],
    *[(object, values) for values in (TIMES, DURATIONS, [0, Decimal("1.5"), 2.5])],
    *[(pd.ArrowDtype(dtype), values) for dtype, values in ARROW_TYPES],
]
UNSUPPORTED_PANDAS_TYPES = [
    ("complex128", [1j, 2j, 3j]),
    ("period[D]", [pd.Period(value, "D") for value in DATES]),
    ("interval", list(pd.interval_range(0, 3))),
    *[(object, values) for values in (BYTES, LISTS, STRUCTS, [np.zeros(2)] * 3, [(1,), (2,), (3,)], ["a", 1, 2.5])],
    *[(pd.ArrowDtype(dtype), values) for dtype, values in UNSUPPORTED_ARROW_TYPES],
]


def make_pandas_frame(values, dtype, x_values):
    if isinstance(dtype, pd.ArrowDtype):
        return pd.DataFrame({"c": pd.arrays.ArrowExtensionArray(pa.array(values, dtype.pyarrow_dtype)), "x": x_values})
    if dtype in (*INTEGER_NAMES, "bool"):
        values = [values[0] if value is None else value for value in values]  # These dtypes are not nullable.
    return pd.DataFrame({"c": pd.Series(values, dtype=dtype), "x": x_values})


def make_polars_frame(values, dtype, x_values):
    return pl.DataFrame({"c": pl.Series(values, dtype=dtype), "x": x_values})


def make_arrow_table(values, dtype, x_values):
    return pa.table({"c": pa.array(values, dtype), "x": x_values})


def list_cases(*libraries):
    return [
        pytest.param(
            make_frame, dtype, values, id=f"{make_frame.__name__.split('_')[1]}-{dtype}-{type(values[0]).__name__}"
        )
        for make_frame, cases in zip((make_pandas_frame, make_polars_frame, make_arrow_table), libraries, strict=True)
        for dtype, values in cases
    ]


def make_dataset(make_frame, dtype, values, has_missing, row_count=24):
    """The label is False where the column is `values[0]` or missing, and True elsewhere."""
    rng = random.Random(str(dtype))
    indices = [0, 1, 2, 1, 1, *(rng.randrange(3) for _ in range(row_count - 5))]
    column = [values[index] for index in indices]
    if has_missing:
        column[-1], indices[-1] = None, 0
    x_values = [None if row == 3 else float(index > 0) for row, index in enumerate(indices)]
    return make_frame(column, dtype, x_values), np.array(indices) > 0


def select_column(X):
    return X.select(["c"]) if isinstance(X, pa.Table) else X[["c"]]


def save_and_load(model, tmp_path):
    g.save(model, tmp_path / "model")
    return g.load(tmp_path / "model")


def list_calls(X, y, tmp_path):
    """Each function is also given the column where it expects labels or weights."""
    column, numeric_frame = X["c"], pl.DataFrame({"c": np.arange(len(y)) % 3, "x": 0.0})

    def check_model(model):
        loaded = save_and_load(model.fit(X, y), tmp_path)
        assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
        g.to_onnx(loaded)

    def check_forest():
        forest = g.RandomForestClassifier(3, oob_score=True).fit(X, y)
        forest.shap_values(X), forest.apply(X), forest.oob_permutation_importances(X, y)
        g.format_tree(forest.estimators_[0])

    def check_transformer(transformer):
        transformer.fit_transform(X)
        save_and_load(transformer, tmp_path).transform(X)
        transformer.set_output(transform="pandas").transform(X)
        transformer.set_output(transform="polars").transform(X)

    def check_labels():
        tree = save_and_load(g.DecisionTreeClassifier().fit(numeric_frame, column), tmp_path)
        tree.predict(numeric_frame), g.format_tree(tree), g.to_onnx(tree)

    imputers = [g.GroupMedianImputer("x", "c"), g.MostFrequentImputer("c")]
    return {
        "tree": lambda: check_model(g.DecisionTreeClassifier()),
        "forest": check_forest,
        "pipeline": lambda: check_model(make_pipeline(*imputers, g.DummyEncoder("c"), g.LogisticRegression())),
        "logistic": lambda: g.LogisticRegression().fit(select_column(X), y),
        "mean": lambda: check_transformer(g.MeanImputer("c")),
        "mode": lambda: check_transformer(g.MostFrequentImputer("c")),
        "group key": lambda: check_transformer(g.GroupMedianImputer("x", "c")),
        "group value": lambda: check_transformer(g.GroupMedianImputer("c", "x")),
        "one-hot": lambda: check_transformer(g.DummyEncoder("c")),
        "as number": lambda: g.DecisionTreeClassifier().fit(numeric_frame, np.arange(len(y)) % 3).predict(X),
        "as text": lambda: (
            g.DecisionTreeClassifier().fit(numeric_frame.cast({"c": pl.String}), np.arange(len(y)) % 3).predict(X)
        ),
        "imputed as number": lambda: g.MostFrequentImputer("c").fit(numeric_frame).transform(X),
        "imputed as text": lambda: g.MostFrequentImputer("c").fit(numeric_frame.cast({"c": pl.String})).transform(X),
        "split": lambda: g.train_test_split(X, column),
        "stratify": lambda: g.train_test_split(y, stratify=column),
        "best_split": lambda: g.best_split(X, y),
        "labels": check_labels,
        "weights": lambda: g.DecisionTreeClassifier().fit(numeric_frame, y, sample_weight=column),
        "gini": lambda: (g.gini(column), g.majority(column), g.balanced_weights(column)),
    }


def is_validation_error(error):
    """A library's subclass of ValueError or TypeError, such as ArrowInvalid, is a raw library exception."""
    return type(error) in (ValueError, TypeError)


SUPPORTED_CASES = list_cases(PANDAS_TYPES, POLARS_TYPES, ARROW_TYPES)
UNSUPPORTED_CASES = list_cases(UNSUPPORTED_PANDAS_TYPES, UNSUPPORTED_POLARS_TYPES, UNSUPPORTED_ARROW_TYPES)


@pytest.mark.filterwarnings("ignore::gsml_rs.UnseenCategoryWarning")
@pytest.mark.parametrize(("make_frame", "dtype", "values"), SUPPORTED_CASES + UNSUPPORTED_CASES)
def test_each_function_works_or_raises_a_clear_error(make_frame, dtype, values, tmp_path):
    failures = {}
    for has_missing in (False, True):
        for name, call in list_calls(*make_dataset(make_frame, dtype, values, has_missing), tmp_path).items():
            try:
                call()
            except BaseException as error:
                if not is_validation_error(error):
                    failures[name] = f"{type(error).__name__}: {error}"[:110]
    assert failures == {}


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize(("make_frame", "dtype", "values"), SUPPORTED_CASES)
def test_supported_dtypes_keep_their_values(make_frame, dtype, values, has_missing, tmp_path):
    X, y = make_dataset(make_frame, dtype, values, has_missing)
    tree = save_and_load(g.DecisionTreeClassifier().fit(select_column(X), y), tmp_path)
    assert tree.predict(X).tolist() == y.tolist()
    imputer = save_and_load(g.GroupMedianImputer("x", "c").fit(X), tmp_path)
    assert np.asarray(imputer.transform(X)["x"]).tolist() == y.tolist()
    pipeline = make_pipeline(g.MostFrequentImputer("c"), g.DummyEncoder("c")).fit(X)
    assert save_and_load(pipeline, tmp_path).transform(X).shape[1] == len(set(values))
    assert [len(part) for part in g.train_test_split(X, X["c"])] == [18, 6, 18, 6]
    if not isinstance(values[0], pd.Interval):
        reference = pl.DataFrame({"c": pl.Series([*values[:2], values[1]], strict=False), "x": [None, None, 0.0]})
        assert tree.predict(reference[:2]).tolist() == [False, True]
        assert imputer.transform(reference)["x"].to_list() == [0, 1, 0]
