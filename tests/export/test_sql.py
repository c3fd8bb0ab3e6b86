"""Exported SQL, run in each database, equals `predict`.

PostgreSQL is tested only if GSML_TEST_POSTGRES is the connection string of a server, and psycopg is installed.
"""

import itertools
import math
import os
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gsml_rs as g
from gsml_rs.evaluation import Calibration, DecisionModel
from gsml_rs.export.sql.dialects import DIALECTS

pytestmark = pytest.mark.filterwarnings("ignore::gsml_rs.UnseenCategoryWarning")

TABLE = 'new "rows"; --'
NUMBER, CATEGORY = 'a "quoted" name', "owner's %s ?"
CATEGORIES = ["O'Brien", 'say "x"', "back\\slash", "'); DROP TABLE t; --", "line\nbreak", "東京", "total_1", ""]
COLUMN_TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    pl.String: "TEXT",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    pl.Time: "TIME",
    pl.Duration: "INTERVAL",
}


def quote_name(name):
    return '"' + name.replace('"', '""') + '"'


def to_sqlite_value(value):
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1)
    return value.isoformat() if isinstance(value, date | time) else value


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load_frame(self, frame):
        self.connection.execute(f"DROP TABLE IF EXISTS {quote_name(TABLE)}")
        if self.dialect == "duckdb":
            self.connection.from_arrow(frame.to_arrow()).create_view("frame")
            self.connection.execute(f"CREATE TEMPORARY TABLE {quote_name(TABLE)} AS SELECT * FROM frame")
            return
        columns = (
            f"{quote_name(name)} {COLUMN_TYPES[dtype.base_type()]}{'TZ' * bool(getattr(dtype, 'time_zone', None))}"
            for name, dtype in frame.schema.items()
        )
        self.connection.execute(f"CREATE TEMPORARY TABLE {quote_name(TABLE)} ({', '.join(columns)})")
        is_sqlite = self.dialect == "sqlite"
        rows = [tuple(map(to_sqlite_value, row)) for row in frame.rows()] if is_sqlite else frame.rows()
        placeholders = ", ".join(["?" if is_sqlite else "%s"] * frame.width)
        self.connection.cursor().executemany(f"INSERT INTO {quote_name(TABLE)} VALUES ({placeholders})", rows)

    def run_query(self, query):
        cursor = self.connection.execute(query)
        names = [column[0] for column in cursor.description]
        return dict(zip(names, map(list, zip(*cursor.fetchall(), strict=True)), strict=True))

    def predict_frame(self, model, frame, **options):
        self.load_frame(frame)
        return self.run_query(g.to_sql(model, self.dialect, TABLE, **options))

    def assert_equals_model(self, model, frame):
        is_classifier = hasattr(model, "classes_")
        result = self.predict_frame(model, frame, proba=is_classifier)
        if is_classifier:
            assert result.pop("prediction") == model.predict(frame).tolist()
            assert list(result) == [f"proba_{label}" for label in model.classes_]
            np.testing.assert_allclose(np.transpose(list(result.values())), model.predict_proba(frame), atol=1e-12)
        else:
            np.testing.assert_allclose(result["prediction"], model.predict(frame), rtol=1e-12)


def connect_to_database(dialect):
    if dialect == "duckdb":
        return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    if dialect == "sqlite":
        connection = sqlite3.connect(":memory:")
        connection.setlimit(sqlite3.SQLITE_LIMIT_EXPR_DEPTH, 1000)  # The default, which some builds raise.
        return connection
    if "GSML_TEST_POSTGRES" not in os.environ:
        pytest.skip("GSML_TEST_POSTGRES is not set")
    return pytest.importorskip("psycopg").connect(os.environ["GSML_TEST_POSTGRES"], autocommit=True)


@pytest.fixture(scope="module", params=list(DIALECTS))
def database(request):
    with closing(connect_to_database(request.param)) as connection:
        yield Database(request.param, connection)


def make_rows(seed, row_count=120, categories=CATEGORIES):
    """Returns every feature type with missing values, and a continuous target that depends on all of them."""
    rng = np.random.default_rng(seed)
    values = rng.random((8, row_count))
    offsets = [timedelta(microseconds=int(value * 86_400e6)) for value in values[2]]
    columns = {
        NUMBER: np.where(rng.random(row_count) < 0.1, np.nan, values[0]),
        CATEGORY: [categories[int(value * len(categories))] for value in values[1]],
        "timestamp": [datetime(1969, 12, 31, 12) + offset for offset in offsets],
        "date": [date(2024, 2, 1) + timedelta(int(value * 60)) for value in values[3]],
        "select": values[4] < 0.5,
        "float32": values[5].astype(np.float32),
        "time": [(datetime(2000, 1, 1) + timedelta(value)).time() for value in values[6]],
        "duration": [timedelta(value * 3 - 1) for value in values[7]],
        "count": rng.integers(0, 3, row_count),
    }
    frame = pl.DataFrame(columns)
    frame = pl.DataFrame([column.scatter(np.flatnonzero(rng.random(row_count) < 0.1), None) for column in frame])
    return frame, values.sum(axis=0)


def make_labels(target, labels):
    return np.array(labels)[target.argsort().argsort() * len(labels) // len(target)]


X, TARGET = make_rows(0)
NEW_ROWS = pl.concat([X[:40], make_rows(1, categories=[*CATEGORIES, "unseen", " o'brien ", "TOTAL_1"])[0]])
TWO_LABELS, THREE_LABELS = make_labels(TARGET, ["it's", "no"]), make_labels(TARGET, [7, -1, 3])


def make_logistic_pipeline(*transformers, sparse_output=False):
    return make_pipeline(
        g.GroupMedianImputer(NUMBER, [CATEGORY, "count"]),
        g.MeanImputer(["float32", "timestamp"]),
        g.MostFrequentImputer([CATEGORY, "date", "select", "time", "duration", "count"]),
        g.DummyEncoder([CATEGORY, "count"], sparse_output=sparse_output),
        *transformers,
        g.LogisticRegression(),
    )


CLASSIFIERS = {
    "tree": g.DecisionTreeClassifier(max_depth=4),
    "soft": g.RandomForestClassifier(4, random_state=0),
    "soft with mixed leaves": g.RandomForestClassifier(3, min_samples_leaf=3, random_state=0),
    "hard": g.RandomForestClassifier(4, voting="hard", random_state=0),
    "extra-trees": g.ExtraTreesClassifier(2, random_state=0),
    "boosting": g.GradientBoostingClassifier(n_estimators=3, min_samples_leaf=10, random_state=0),
    "logistic": make_logistic_pipeline(),
    "sparse logistic": make_logistic_pipeline(StandardScaler(with_mean=False), sparse_output=True),
    "imputed tree": make_pipeline(g.MostFrequentImputer([CATEGORY, NUMBER]), g.DecisionTreeClassifier()),
}
REGRESSORS = {
    "tree": g.DecisionTreeRegressor(),
    "forest": g.RandomForestRegressor(3, random_state=0),
    "extra-trees": g.ExtraTreesRegressor(2, random_state=0),
    "boosting": g.GradientBoostingRegressor(n_estimators=4, min_samples_leaf=10, random_state=0),
    "poisson": g.GradientBoostingRegressor(loss="poisson", n_estimators=4, min_samples_leaf=10, random_state=0),
}


@pytest.mark.parametrize("labels", [TWO_LABELS, THREE_LABELS], ids=["2", "3"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier_equals_predict(database, name, labels):
    database.assert_equals_model(clone(CLASSIFIERS[name]).fit(X, labels), NEW_ROWS)


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressor_equals_predict(database, name):
    database.assert_equals_model(clone(REGRESSORS[name]).fit(X, TARGET), NEW_ROWS)


@pytest.mark.parametrize("with_mean", [True, False])
@pytest.mark.parametrize("estimator", [g.LogisticRegression(), g.DecisionTreeClassifier()], ids=["logistic", "tree"])
def test_standard_scaler_equals_predict(database, estimator, with_mean):
    names = [NUMBER, CATEGORY, "count"]
    steps = [g.MostFrequentImputer(names), g.DummyEncoder(CATEGORY), StandardScaler(with_mean=with_mean)]
    model = make_pipeline(*steps, clone(estimator)).fit(X[names], TWO_LABELS)
    database.assert_equals_model(model, NEW_ROWS[names])


def test_decision_model_equals_predict(database):
    forest = clone(CLASSIFIERS["soft"]).fit(X, TWO_LABELS)
    assert 0.25 in forest.predict_proba(NEW_ROWS)[:, 0]
    database.assert_equals_model(DecisionModel(forest, "it's", 0.25), NEW_ROWS)
    database.assert_equals_model(DecisionModel(forest, "no", 0.3, Calibration(0.7, -0.4, 0.01)), NEW_ROWS)
    database.assert_equals_model(
        DecisionModel(forest.fit(X, THREE_LABELS), None, None, Calibration(2, 0, 0.1)), NEW_ROWS
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_at_and_beside_thresholds(database, dtype):
    rng = np.random.default_rng(0)
    max_exponent = 300 if dtype is np.float64 else 30
    values = [rng.normal(size=40) * 10.0 ** rng.integers(-max_exponent, max_exponent, 40), rng.random(60).round(3)]
    values = np.unique(np.concatenate([*values, rng.random(60)]))
    tree = g.DecisionTreeRegressor().fit(pl.DataFrame({"x": values}), values.argsort() * math.pi)
    thresholds = np.array([node.threshold for node in tree.get_nodes() if hasattr(node, "threshold")], dtype)
    neighbors = [np.nextafter(thresholds, dtype(limit)) for limit in (-np.inf, np.inf)]
    frame = pl.DataFrame({"x": np.concatenate([thresholds, *neighbors])})
    assert database.predict_frame(tree, frame)["prediction"] == tree.predict(frame).tolist()


def test_timestamps_are_compared_in_utc_microseconds(database):
    start = datetime(2024, 3, 10, 6, 59, 59, 999_990, UTC)
    frame = pl.DataFrame({"t": [start + timedelta(microseconds=count) for count in range(20)]})
    tree = g.DecisionTreeRegressor().fit(frame, np.arange(20))
    local_frame = frame.select(pl.col("t").dt.convert_time_zone("America/New_York"))
    assert database.predict_frame(tree, local_frame)["prediction"] == list(range(20))


def test_a_tree_deeper_than_the_expression_limit(database):
    values = np.arange(1100.0)
    tree = g.DecisionTreeClassifier().fit(values[:, None], values % 2 == 0)
    assert tree.get_depth() > 1000
    assert database.predict_frame(tree, pl.DataFrame({"x0": values}))["prediction"] == [True, False] * 550


@pytest.mark.parametrize(
    "forest",
    [g.RandomForestClassifier(), g.RandomForestClassifier(voting="hard"), g.RandomForestRegressor()],
    ids=["soft", "hard", "regression"],
)
def test_trees_are_accumulated_over_several_stages(database, forest):
    forest = clone(forest).set_params(n_estimators=210, max_depth=1, random_state=0)
    database.assert_equals_model(forest.fit(X[[NUMBER, "count"]], THREE_LABELS), NEW_ROWS[[NUMBER, "count"]])


def test_prediction_is_null_where_predict_raises(database):
    training = pl.DataFrame({"x": [0.0, 1.0, 2.0, 3.0], "c": ["a", "b", "a", "b"]})
    model = make_pipeline(g.DummyEncoder("c"), g.LogisticRegression()).fit(training, [0, 0, 1, 1])
    frame = pl.DataFrame({"x": [None, math.nan, math.inf, 1.0, 1e6, -1e6], "c": ["a", "a", "a", None, "a", "a"]})
    result = database.predict_frame(model, frame, proba=True)
    assert result["prediction"] == [None, None, None, None, 1, 0]
    assert result["proba_1"] == [None, None, None, None, 1.0, pytest.approx(0.0)]


def test_kept_columns_precede_the_prediction(database):
    frame = pl.DataFrame({"x": [0.0, 1.0], "prediction": ["p", "q"], CATEGORY: [5, 6]})
    tree = g.DecisionTreeClassifier().fit(frame[["x"]], ["a", "b"])
    result = database.predict_frame(tree, frame, keep=[CATEGORY, "prediction"])
    assert list(result.items()) == [(CATEGORY, [5, 6]), ("prediction_2", ["p", "q"]), ("prediction", ["a", "b"])]


def test_a_constant_model_predicts_every_row(database):
    tree = g.DecisionTreeClassifier().fit(X[[CATEGORY]], ["only"] * len(X))
    assert database.predict_frame(tree, X[:3]) == {"prediction": ["only"] * 3}


def test_an_absent_column_is_a_database_error(database):
    tree = g.DecisionTreeClassifier().fit(pl.DataFrame({"absent": ["a", "b"]}), [0, 1])
    with pytest.raises(Exception, match="absent"):
        database.predict_frame(tree, X)


def test_a_model_beyond_a_limit_is_refused(monkeypatch):
    wide = g.LogisticRegression().fit(np.eye(2, 2001), [0, 1])
    for dialect in ("sqlite", "postgres"):
        with pytest.raises(ValueError, match=rf"too large for {dialect}: its query needs 2,00\d columns"):
            g.to_sql(wide, dialect)
    monkeypatch.setattr(type(DIALECTS["duckdb"]), "max_query_bytes", 10_000)
    with pytest.raises(ValueError, match=r"too large for duckdb.*10,000 bytes.*max_depth"):
        g.to_sql(g.RandomForestRegressor(20).fit(X, TARGET), "duckdb")


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["a", "A"], {}, "does not distinguish the columns 'a' and 'A'"),
        (["a", "b\0"], {}, "NUL character"),
        (["a", "b"], {"dialect": "oracle"}, "dialect must be"),
        (["a", "b"], {"table": ""}, "non-empty string"),
        (["a", "b"], {"proba": True}, "require a classifier"),
    ],
)
def test_invalid_arguments_are_rejected(names, options, message):
    tree = g.DecisionTreeRegressor().fit(pl.DataFrame({name: [0, 1] for name in names}), [0, 1])
    with pytest.raises(ValueError, match=message):
        g.to_sql(tree, **options)


@pytest.mark.parametrize("model", ["tree", "logistic"])
def test_command_equals_predict_on_a_table_imported_as_text(run_cli, model):
    values = itertools.product(["1", "2.5", "-3e0", "", "NA", "-999"], ["a", "b", "", "NA"], ["true", "False"])
    rows = [(*row, str(index * index % 7 % 2)) for index, row in enumerate(values)]
    Path("t.csv").write_text("x,c,b,y\n" + "".join(",".join(row) + "\n" for row in rows))
    run_cli("train", "t.csv", "--target", "y", "--model", model, "--missing", "NA,-999", "--out", "m")
    run_cli("export", "m", "--sql", "m.sql", "--table", "stage1", "--schema", "main", "--proba")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE stage1 (x TEXT, c TEXT, b TEXT, y TEXT)")
        connection.executemany("INSERT INTO stage1 VALUES (?, ?, ?, ?)", rows)
        actual = connection.execute(Path("m.sql").read_text("utf-8")).fetchall()
    expected = pl.read_csv(run_cli("predict", "m", "t.csv", "--proba").out.encode())
    np.testing.assert_allclose(actual, expected.to_numpy(), atol=1e-12)
