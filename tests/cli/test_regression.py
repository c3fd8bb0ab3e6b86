"""The CLI on a continuous target."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gsml_rs as g
from gsml_rs.table import delimited
from samples import DATA_DIRECTORY

SMALL_FOREST = ("--set", "n_estimators=10")
TRAIN = ("train", "t.csv", "--target", "price")


@pytest.fixture
def frame(run_cli):
    """Writes t.csv, in which many rows have the same features but different prices."""
    rng = np.random.default_rng(0)
    area, town = rng.integers(20, 80, 240), rng.choice(["Oslo", "Lima", "Rome"], 240)
    price = (3 * area + 40 * (town == "Oslo") + rng.normal(size=240) * 5).round(2)
    table = pl.DataFrame({"area": area, "town": town, "price": price})
    table.write_csv("t.csv")
    return table


def compute_expected_scores(actual, predicted):
    errors = actual - predicted
    r2 = 1 - np.sum(errors**2) / np.sum((actual - actual.mean()) ** 2)
    return {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.mean(np.abs(errors)), "r2": r2}


def get_scores(result):
    return {key: result[key] for key in ("rmse", "mae", "r2")}


@pytest.mark.parametrize(
    ("name", "model_class"),
    [("forest", g.RandomForestRegressor), ("tree", g.DecisionTreeRegressor), ("extra-trees", g.ExtraTreesRegressor)],
)
def test_every_command_agrees_with_the_python_api(run_cli, frame, name, model_class):
    result = json.loads(run_cli(*TRAIN, "--model", name, "--seed", 3, "--out", "m", "--json").out)
    X, y, model = frame.drop("price"), frame["price"].to_numpy(), model_class(random_state=3)
    train, test = map(sorted, g.train_test_split(list(range(240)), random_state=3))
    expected = compute_expected_scores(y[test], model.fit(X[train], y[train]).predict(X[test]))
    assert (result["task"], get_scores(result)) == ("regression", pytest.approx(expected))
    mean = y[train].mean()
    assert result["baseline"] == pytest.approx({"mean": mean, **compute_expected_scores(y[test], mean)})
    assert result["duplicate_rows"] == sum(row in X[train].rows() for row in X[test].rows())

    predicted = model.fit(X, y).predict(X)
    assert pl.read_csv(io.StringIO(run_cli("predict", "m", "t.csv").out))["prediction"].to_list() == predicted.tolist()
    result = json.loads(run_cli("evaluate", "m", "t.csv", "--json").out)
    assert get_scores(result) == pytest.approx(compute_expected_scores(y, predicted))
    assert (result["is_training_data"], result["baseline"]["mean"]) == (True, pytest.approx(y.mean()))
    result = json.loads(run_cli("show", "m", "--json").out)
    assert (result["task"], result["target"], "classes" in result) == ("regression", "price", False)
    assert model_class.__name__ in run_cli("show", "m").out
    run_cli("export", "m", "--onnx", "m.onnx")
    assert Path("m.onnx").read_bytes() == g.to_onnx(g.load("m")).SerializeToString()


def test_train_reports_the_task_and_the_metrics(run_cli, frame):
    output = run_cli(*TRAIN, *SMALL_FOREST).out
    for substring in ("the task is regression", "RMSE", "MAE", "R^2", "mean baseline", "out-of-bag mean squared"):
        assert substring in output


def test_task_overrides_the_inferred_task(run_cli, frame):
    assert "accuracy" in run_cli(*TRAIN, "--model", "tree", "--task", "classification").out
    frame.with_columns(pl.col("price") // 40).write_csv("t.csv")
    assert "they are classes (--task regression" in run_cli(*TRAIN, "--model", "tree").out
    for arguments in (["--task", "regression"], ["--numeric", "price"]):
        assert json.loads(run_cli(*TRAIN, "--model", "tree", *arguments, "--json").out)["task"] == "regression"


def test_extra_trees_classify(run_cli):
    run_cli("train", DATA_DIRECTORY / "iris.csv", "--target", "species", "--model", "extra-trees", "--out", "m")
    assert type(g.load("m")) is g.ExtraTreesClassifier


def test_compare_scores_the_mean_baseline_and_four_models(run_cli, frame):
    baseline, *models = json.loads(run_cli("compare", *TRAIN[1:], "--folds", 3, "--json").out)["models"]
    assert [model["model"] for model in models] == ["forest", "tree", "extra-trees", "boosting"]
    assert (baseline["model"], baseline["rmse"]) == ("mean baseline", pytest.approx(frame["price"].std(), rel=0.05))
    assert all(model["r2"] > 0.9 for model in models)
    assert "RMSE" in run_cli("compare", *TRAIN[1:], "--folds", 2, "--group", "town").out


@pytest.mark.parametrize(
    ("separator", "format_field", "scale"),
    [
        (";", lambda value: f"{value:.2f}".replace(".", ","), 1),
        (";", lambda value: f"{value:_.2f} €".replace(".", ",").replace("_", "."), 1),
        (",", lambda value: f'"${value:,.2f}"', 1),
        (",", lambda value: f"{value}%", 0.01),
    ],
    ids=["decimal comma", "euro", "dollar", "percent"],
)
def test_target_format_is_read_the_same_way_in_train_and_evaluate(run_cli, monkeypatch, separator, format_field, scale):
    values = np.arange(40) ** 2 * 1.25 + 0.5
    fields = [*map(format_field, values), "", "NA"]
    rows = "".join(f"{index / 2:g}e0{separator}{field}\n" for index, field in enumerate(fields))
    Path("t.csv").write_text(f"x{separator}price\n{rows}", "utf-8")
    assert "Excluded 2 row(s) without a target value" in run_cli(*TRAIN, "--model", "tree", "--out", "m").out
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 200)
    model = g.load("m")
    table = g.read_table("t.csv", model=model)[:40]
    assert model.predict(table).tolist() == table["price"].to_list() == pytest.approx(values * scale)
    result = json.loads(run_cli("evaluate", "m", "t.csv", "--json").out)
    assert (result["rmse"], result["rows_without_label"], result["is_training_data"]) == (0, 2, True)
    assert json.loads(run_cli(*TRAIN, "--model", "tree", "--test-file", "t.csv", "--json").out)["rmse"] == 0


def test_an_ambiguous_target_is_read_in_the_training_format(run_cli):
    Path("t.csv").write_text("x;price\n" + "".join(f"{index % 20};{index % 20},5\n" for index in range(60)))
    run_cli(*TRAIN, "--model", "tree", "--out", "m")
    Path("new.csv").write_text("x;price\n1;1,500\n")
    result = json.loads(run_cli("evaluate", "m", "new.csv", "--json").out)
    assert get_scores(result) == {"rmse": 0, "mae": 0, "r2": None}
    assert "undefined" in run_cli("evaluate", "m", "new.csv").out


def test_nan_in_a_parquet_target_is_missing(run_cli, frame):
    frame.with_columns(frame["price"].scatter([0, 1], [float("nan"), None])).write_parquet("t.parquet")
    arguments = ("train", "t.parquet", "--target", "price", "--model", "tree", "--out", "m", "--json")
    assert json.loads(run_cli(*arguments).out)["rows_without_label"] == 2
    assert json.loads(run_cli("evaluate", "m", "t.parquet", "--json").out)["is_training_data"]


@pytest.mark.parametrize(
    ("field", "message", "remedy"),
    [("unknown", "line 242: 'unknown'", ["--numeric", "price"]), ("inf", "is infinite", ["--missing", "inf,-inf"])],
)
def test_an_invalid_target_value_is_an_error_with_a_remedy(run_cli, frame, field, message, remedy):
    Path("t.csv").write_text(frame.write_csv() + f"30,Oslo,{field}\n")
    error = run_cli(*TRAIN, status=1).err
    assert (message in error, remedy[0] in error) == (True, True)
    assert json.loads(run_cli(*TRAIN, *remedy, "--model", "tree", "--json").out)["rows_without_label"] == 1


def test_only_a_unique_statistic_name_is_a_summary_row(run_cli, frame):
    table = frame.select("town", "area", "price")
    Path("t.csv").write_text(table.write_csv() + "Average,50,161.234\n")
    assert "row of totals" in run_cli(*TRAIN, status=1).err
    Path("t.csv").write_text(table.write_csv() + "Max,50,161.234\nMax,51,162.345\n")
    assert "242 rows" in run_cli(*TRAIN, "--model", "tree").out


def test_small_errors_are_not_printed_as_zero(run_cli, frame):
    frame.with_columns(pl.col("price") * 1e-9).write_csv("t.csv")
    assert "0.0000" not in run_cli(*TRAIN, *SMALL_FOREST).out


@pytest.mark.parametrize("name", ["forest", "extra-trees"])
def test_interval_requires_stored_leaf_targets_for_duplicate_rows(run_cli, frame, name):
    assert "--store-leaf-targets" in run_cli(*TRAIN, "--model", name, "--out", "m").out
    output = run_cli("predict", "m", "t.csv", "--interval", 0.9, status=1)
    assert (output.out, "--store-leaf-targets" in output.err) == ("", True)
    run_cli(*TRAIN, "--model", name, "--out", "m", "--store-leaf-targets")
    result = pl.read_csv(io.StringIO(run_cli("predict", "m", "t.csv", "--interval", 0.9).out))
    assert result.columns == ["prediction", "lower", "upper"]
    assert np.array_equal(result["lower", "upper"], g.load("m").predict_quantiles(frame, [0.05, 0.95]))
    Path("empty.csv").write_text("area,town\n")
    output = run_cli("predict", "m", "empty.csv", "--interval", 0.9, "--explain").out
    assert output == "prediction,lower,upper,reason_1,reason_2\n"


def test_interval_works_by_default_if_each_leaf_has_one_target(run_cli, frame):
    frame.unique(["area", "town"], keep="first", maintain_order=True).write_csv("t.csv")
    run_cli(*TRAIN, *SMALL_FOREST, "--out", "m")
    result = pl.read_csv(io.StringIO(run_cli("predict", "m", "t.csv", "--interval", 0.5).out))
    assert np.isin(result["lower", "upper"], frame["price"]).all()


def test_explain_orders_contributions_by_magnitude(run_cli):
    rows = [f"{a},{b},0,{3000 * a + 20 * b}\n" for a in (0, 1) for b in (0, 1)]
    Path("t.csv").write_text("a,b,c,price\n" + "".join(rows) * 5)
    run_cli(*TRAIN, "--task", "regression", "--model", "tree", "--out", "m")
    second_row = json.loads(run_cli("predict", "m", "t.csv", "--explain", "--json").out.splitlines()[1])
    assert second_row == {"prediction": 20, "reason_1": "a = 0 (-1500)", "reason_2": "b = 1 (+10)", "reason_3": None}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target price --model logistic", "--model logistic does not support regression"),
        ("--target price --set class_weight=balanced", "class_weight applies only to classification"),
        ("--target price --task regression --classes", "--classes contradicts"),
        ("--target price --classes --numeric price", "--numeric names the target"),
        ("--target price --task regression --text price", "--text names 'price'"),
        ("--target price --store-leaf-targets", "requires --out"),
        ("--target price --store-leaf-targets --out m --model tree", "only to regression forests"),
        ("--target town --store-leaf-targets --out m", "only to regression forests"),
        ("--target town --task regression", "in column 'town' is not a number"),
    ],
)
def test_inapplicable_train_options_are_errors(run_cli, frame, arguments, message):
    assert message in run_cli("train", "t.csv", *arguments.split(), status=1).err


@pytest.mark.parametrize(
    ("model", "target", "arguments", "message"),
    [
        (g.RandomForestRegressor(2), "price", "--proba", "--proba requires a classifier"),
        (g.RandomForestRegressor(2), "price", "--interval 90", "--interval must be a fraction in (0, 1)"),
        (g.RandomForestRegressor(2), "price", "--interval nan", "--interval must be a fraction in (0, 1)"),
        (g.DecisionTreeRegressor(), "price", "--interval 0.9", "--interval requires a regression forest"),
        (g.RandomForestClassifier(2), "town", "--interval 0.9", "--interval requires a regression forest"),
        (g.DecisionTreeRegressor(), ["price", "area"], "", "has 2 outputs"),
    ],
)
def test_inapplicable_predict_options_are_errors(run_cli, frame, model, target, arguments, message):
    g.save(model.fit(frame[["area"]], frame[target].to_numpy()), "m")
    assert message in run_cli("predict", "m", "t.csv", *arguments.split(), status=1).err


def test_evaluate_accepts_a_regressor_fitted_in_python(run_cli, frame):
    model = g.DecisionTreeRegressor(max_depth=2).fit(frame.drop("price"), frame["price"])
    g.save(model, "m")
    result = json.loads(run_cli("evaluate", "m", "t.csv", "--target", "price", "--json").out)
    assert result["r2"] == pytest.approx(model.score(frame.drop("price"), frame["price"]))


def test_reports_plot_predictions_and_residuals(run_cli, frame):
    run_cli(*TRAIN, *SMALL_FOREST, "--out", "m", "--report", "train.html")
    run_cli("evaluate", "m", "t.csv", "--report", "evaluate.html")
    for name in ("train.html", "evaluate.html"):
        page = Path(name).read_text("utf-8")
        assert all(text in page for text in ("Predicted against actual", "Residuals", "RMSE", "mean baseline"))
        assert "accuracy" not in page.lower()
