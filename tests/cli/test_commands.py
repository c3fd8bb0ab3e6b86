"""The CLI's subcommands, end to end."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gsml_rs as g
from gsml_rs.table import delimited
from samples import DATA_DIRECTORY, make_mixed_dataset

TITANIC_PATH = DATA_DIRECTORY / "titanic.csv"


def parse_csv_output(output):
    return list(csv.DictReader(io.StringIO(output.out)))


@pytest.fixture
def training_frame(run_cli):
    X, y = make_mixed_dataset(300)
    frame = X.with_columns(kind=y)
    frame.write_csv("table.csv")
    return frame


@pytest.mark.parametrize("model", ["forest", "tree", "logistic"])
def test_train_predict_evaluate_show_and_export(run_cli, model):
    output = run_cli("train", TITANIC_PATH, "--target", "survived", "--model", model, "--out", "m.gsml").out
    for substring in (
        "Excluded PassengerId",
        "223 held-out rows",
        "baseline",
        "recall",
        "Confusion",
        "Refitted on all 891",
    ):
        assert substring in output
    frame, loaded = g.read_table(TITANIC_PATH), g.load("m.gsml")
    rows = parse_csv_output(run_cli("predict", "m.gsml", TITANIC_PATH, "--proba", "--keep", "passengerid,Fare"))
    assert list(rows[0]) == ["PassengerId", "Fare", "prediction", "proba_0", "proba_1"]
    assert [int(row["PassengerId"]) for row in rows] == list(range(1, 892))
    assert [float(row["proba_1"]) for row in rows] == loaded.predict_proba(frame)[:, 1].tolist()
    is_correct = np.equal([int(row["prediction"]) for row in rows], frame["Survived"].to_numpy())
    scores = json.loads(run_cli("evaluate", "m.gsml", TITANIC_PATH, "--json").out)
    assert (scores["accuracy"], scores["baseline"]) == (is_correct.mean(), 549 / 891)
    assert scores["classes"][1]["recall"] == is_correct[frame["Survived"].to_numpy() == 1].mean()
    assert "target: Survived" in run_cli("show", "m.gsml").out
    assert json.loads(run_cli("show", "m.gsml", "--json").out)["columns"]["Sex"] == "text"
    run_cli("export", "m.gsml", "--onnx", "m.onnx")
    assert Path("m.onnx").read_bytes() == g.to_onnx(loaded).SerializeToString()


def test_score_matches_the_python_api_and_the_saved_model_is_refitted_on_all_rows(run_cli, training_frame):
    arguments = ["--set", "n_estimators=9", "--set", "criterion=entropy", "--seed", 4, "--test-size", 0.4]
    result = json.loads(run_cli("train", "table.csv", "--target", "kind", *arguments, "--json", "--out", "m").out)
    X, y, forest = (
        training_frame.drop("kind"),
        training_frame["kind"],
        g.RandomForestClassifier(9, criterion="entropy", random_state=4),
    )
    train, test = map(sorted, g.train_test_split(list(range(300)), test_size=0.4, random_state=4, stratify=y))
    assert result["accuracy"] == forest.fit(X[train], y[train]).score(X[test], y[test])
    assert np.array_equal(g.load("m").predict_proba(X), forest.fit(X, y).predict_proba(X))


def test_excluded_columns_and_rows_are_reported(run_cli, training_frame):
    extra_columns = {
        "n": pl.int_range(300),
        "name": pl.int_range(300).cast(pl.String) + "x",
        "amount": pl.int_range(300) ** 2,
    }
    training_frame.with_columns(training_frame["kind"].scatter([0, 1], None), **extra_columns, empty=None).write_csv(
        "table.csv"
    )
    result = json.loads(run_cli("train", "table.csv", "--target", "kind", "--drop", "Day", "--json").out)
    assert (set(result["left_out"]), result["rows_without_label"]) == ({"day", "n", "name", "empty"}, 2)
    assert "n" in json.loads(run_cli("train", "table.csv", "--target", "kind", "--use", "n", "--json").out)["columns"]


def test_groups_are_not_split_between_train_and_test(run_cli):
    rng = np.random.default_rng(0)
    group_ids = np.arange(2000) // 10
    pl.DataFrame(
        {"who": group_ids, "x": rng.random(200)[group_ids], "y": rng.integers(0, 2, 200)[group_ids]}
    ).write_csv("t.csv")
    assert json.loads(run_cli("train", "t.csv", "--target", "y", "--json").out)["accuracy"] > 0.95
    assert json.loads(run_cli("train", "t.csv", "--target", "y", "--group", "who", "--json").out)["accuracy"] < 0.7
    model_results = json.loads(run_cli("compare", "t.csv", "--target", "y", "--group", "who", "--json").out)["models"]
    assert [model["model"] for model in model_results] == ["majority baseline", "forest", "tree", "logistic"]
    assert max(model["accuracy"] for model in model_results) < 0.7


def test_the_test_file_is_parsed_with_the_training_formats(run_cli, training_frame):
    training_frame[:50].with_columns(pl.col("town", "kind").str.to_uppercase()).write_parquet("test.parquet")
    result = json.loads(run_cli("train", "table.csv", "--target", "kind", "--test-file", "test.parquet", "--json").out)
    assert (result["training_rows"], result["test"]["rows"], result["accuracy"]) == (300, 50, 1)


def test_another_csv_dialect_in_small_batches_gives_the_same_predictions(run_cli, training_frame, monkeypatch):
    run_cli("train", "table.csv", "--target", "kind", "--out", "m")
    expected = run_cli("predict", "m", "table.csv", "--proba").out
    changed = training_frame.with_columns(pl.col("town").str.to_uppercase()).rename(str.upper)[:, ::-1]
    Path("other.csv").write_text(
        "Report\n\n" + changed.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    )
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 2000)
    run_cli("predict", "m", "other.csv", "--proba", "--out", "out/p.csv")
    assert Path("out/p.csv").read_text() == expected


def test_column_types_at_prediction_come_from_the_model(run_cli):
    Path("t.csv").write_text("code,n,y\n" + "007,1,a\nx1,1,b\n" * 9)
    run_cli("train", "t.csv", "--target", "y", "--model", "tree", "--out", "m")
    Path("new.csv").write_text("code,n\n007,\nnever,NA\n")
    output = run_cli("predict", "m", "new.csv")
    assert (output.out.split()[:2], "1 row(s) have a category of 'code'" in output.err) == (["prediction", "a"], True)
    Path("new.csv").write_text("code,n\n")
    assert run_cli("predict", "m", "new.csv").out == "prediction\n"
    Path("new.csv").write_text("code,n\n007,many\n")
    assert "line 2: 'many' in column 'n'" in run_cli("predict", "m", "new.csv", "--out", "p.csv", status=1).err
    assert not list(Path().glob("*p.csv*"))


@pytest.mark.parametrize("model", ["tree", "logistic"])
def test_explain_reports_feature_contributions(run_cli, model):
    Path("t.csv").write_text("colour,n,y\n" + "red,1,a\nblue,1,b\n" * 9)
    run_cli("train", "t.csv", "--target", "y", "--model", model, "--out", "m")
    contribution = 0.5 if model == "tree" else abs(g.load("m")[-1].coef_[0, 1]) / 2

    def list_reasons(*options):
        lines = run_cli("predict", "m", "t.csv", "--explain", "--json", *options).out.splitlines()
        return [list(json.loads(line).values()) for line in lines[:2]]

    # The reasons are for the positive class, which is the second of two equally frequent ones.
    assert list_reasons() == [["a", None, None], ["b", f"colour = blue (+{contribution:.3g})", None]]
    assert list_reasons("--positive", "a") == [["a", f"colour = red (+{contribution:.3g})", None], ["b", None, None]]
    assert (
        "--positive must be 'a' or 'b'"
        in run_cli("predict", "m", "t.csv", "--explain", "--positive", "c", status=1).err
    )


def test_formulas_and_control_characters_are_escaped(run_cli):
    Path("t.csv").write_text("=sum,n,y\n" + "@x,-1,=1+1\n-y,-2.5,\x1b[2J\n" * 9)
    assert "\x1b" not in run_cli("train", "t.csv", "--target", "y", "--out", "m").out
    lines = run_cli("predict", "m", "t.csv", "--keep", "=sum,n").out.splitlines()
    assert [*lines[:2], lines[2][:8]] == ["'=sum,n,prediction", "'@x,-1,'=1+1", "'-y,-2.5"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv --target y", "absent.csv: No such file"),
        ("train table.csv --target kinds", "did you mean 'kind'"),
        ("train table.csv --target day", "like an identifier"),
        ("train table.csv --target kind --out ./table.csv", "would replace an input"),
        ("train table.csv --target kind --set depth=3", "max_depth"),
        ("train table.csv --target kind --set max_depth=-1", "max_depth must be"),
        ("train table.csv --target kind --test-size 30", "--test-size"),
        ("train table.csv --target kind --drop size,grade,town,member,day", "no feature column remains"),
        ("train table.csv --target kind --sheet 1", "--sheet"),
        ("predict table.csv table.csv", "not a gsml_rs model"),
    ],
)
def test_error_messages_are_one_line(run_cli, training_frame, arguments, message):
    output = run_cli(*arguments.split(), status=1)
    assert (output.out, output.err.count("\n"), message in output.err) == ("", 1, True)


def test_usage_error_and_classes_flag(run_cli, training_frame):
    assert run_cli("train", "table.csv", status=2).err.count("\n") == 1
    assert "accuracy" in run_cli("train", "table.csv", "--target", "size", "--classes").out


def test_reproduce(run_cli):
    output = run_cli("reproduce").out
    for substring in ("public iris", "petal_length <= 0.2288", "0.848  0.804", "0.077941083", "0.469919", "45/45"):
        assert substring in output
    assert "2\t0.9524\t0.9778\t" in run_cli("reproduce", "depths", "--tsv").out


def test_standard_input_and_lazy_imports():
    def run_python(*arguments, **options):
        return subprocess.check_output([sys.executable, *arguments], text=True, **options)

    assert "150 rows" in run_python(
        "-m", "gsml_rs", "train", "-", "--target", "species", input=(DATA_DIRECTORY / "iris.csv").read_text()
    )
    imported_modules = run_python("-c", "import sys, gsml_rs.cli.commands; print(*sys.modules)").split()
    assert not {"sklearn", "polars", "numpy"} & set(imported_modules)
