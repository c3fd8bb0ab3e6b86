"""The CLI's diagnostics and output files."""

import gzip
import json
import re
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gsml_rs as g


@pytest.fixture
def training_labels(run_cli):
    """Writes t.csv, saves a tree trained on it as m, and returns the labels."""
    Path("t.csv").write_text(
        "a,b,y\n" + "".join(f"{row},{row % 3},{'-ve' if row < 20 else 'pos'}\n" for row in range(0, 80, 4))
    )
    run_cli("train", "t.csv", "--target", "y", "--model", "tree", "--out", "m")
    return ["-ve"] * 5 + ["pos"] * 15


def test_skipped_lines_are_reported_in_predict(run_cli, training_labels):
    Path("new.csv").write_text("a,b\n1,1\n,\n90,2\n")
    output = run_cli("predict", "m", "new.csv")
    assert (len(output.out.split()), "at line 3: empty" in output.err) == (3, True)


def test_excluded_rows_and_the_label_marker_are_reported_in_train(run_cli):
    Path("t.csv").write_text("A title\nx,y\n" + "1,EU\n2,NA\n3,AS\n" * 5 + "A note\n")
    output = run_cli("train", "t.csv", "--target", "y", "--skip-footer", 1, "--skip-rows", "3-4,5").out
    assert "line 1: above the header" in output
    assert "line 3, 4, 5, 18: skipped" in output
    assert re.search(r"4 row\(s\) without a label.*'NA'.*--missing", output)
    Path("t.csv").write_text("x,y\n" + "1,EU\n2,NA\n" * 5)
    assert re.search("'NA'.*--missing", run_cli("train", "t.csv", "--target", "y", status=1).err)


@pytest.mark.parametrize(
    ("name", "read_file"),
    [
        ("o.parquet", pl.read_parquet),
        ("o.CSV.gz", lambda path: pl.read_csv(gzip.decompress(path.read_bytes()))),
        ("o.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("o.json", pl.read_json),
        ("o.jsonl", pl.read_ndjson),
        ("o.txt", pl.read_csv),
    ],
)
def test_the_suffix_selects_the_output_format(run_cli, training_labels, name, read_file):
    run_cli("predict", "m", "t.csv", "--proba", "--out", name)
    assert read_file(Path(name))["proba_pos"].to_list() == [label == "pos" for label in training_labels]


@pytest.mark.parametrize("arguments", [["o.xlsx"], ["o.csv.zst"], ["o.parquet.gz"], ["o.csv", "--json"]])
def test_an_unsupported_output_format_is_an_error(run_cli, training_labels, arguments):
    assert "--out" in run_cli("predict", "m", "t.csv", "--out", *arguments, status=1).err
    assert not Path(arguments[0]).exists()


def test_escaped_fields_are_reported(run_cli, training_labels):
    output = run_cli("predict", "m", "t.csv")
    assert output.out.split()[1] == "'-ve"
    assert "5 field(s), such as '-ve', are escaped" in output.err
    assert run_cli("predict", "m", "t.csv", "--out", "o.parquet").err == ""
    assert pl.read_parquet("o.parquet")["prediction"].to_list() == training_labels


def test_duplicate_test_rows_are_counted_and_scored_separately(run_cli):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"a": rng.random(600), "b": rng.random(600), "y": rng.integers(0, 2, 600)})
    pl.concat([rows[:200]] * 3 + [rows[200:]]).write_csv("t.csv")
    labels = pl.read_csv("t.csv")["y"]
    row_ids = np.r_[np.tile(np.arange(200), 3), np.arange(200, 600)]
    train_ids, test_ids = g.train_test_split(row_ids, stratify=labels)
    result = json.loads(run_cli("train", "t.csv", "--target", "y", "--json").out)
    assert result["duplicate_rows"] == np.isin(test_ids, train_ids).sum()
    assert result["accuracy"] > 0.72 > 0.62 > result["accuracy_without_duplicates"]
    assert "duplicate a training row" in run_cli("train", "t.csv", "--target", "y").out
    forest = json.loads(run_cli("compare", "t.csv", "--target", "y", "--json").out)["models"][1]
    assert forest["accuracy"] > 0.72 > 0.62 > forest["accuracy_without_duplicates"]


def test_evaluate_recognizes_the_training_rows(run_cli, training_labels):
    assert "These are the training rows" in run_cli("evaluate", "m", "t.csv").out
    pl.read_csv("t.csv").reverse()[:, ::-1].write_parquet("resaved.parquet")
    assert "These are the training rows" in run_cli("evaluate", "m", "resaved.parquet").out
    pl.read_csv("t.csv").with_columns(pl.col("a") + 1).write_csv("other.csv")
    assert "training rows" not in run_cli("evaluate", "m", "other.csv").out


@pytest.mark.parametrize("model", ["tree", "logistic"])
def test_durations_lists_and_regex_like_column_names(run_cli, model):
    columns = {"wait": [timedelta(hours=row % 2 * 30) for row in range(40)], "tags": [[1]] * 40, "^y$": ["a", "b"] * 20}
    columns |= {"*": [None, 1.0, 2.0, 3.0, 4.0] * 8, "^t.*$": [None, *"pqpq"] * 8, "^g$": np.arange(40) // 4}
    pl.DataFrame(columns).write_parquet("t.parquet")
    options = ["--target", "^y$", "--drop", "tags", "--group", "^g$"]
    run_cli("train", "t.parquet", *options, "--model", model, "--out", "m", "--report", "r.html")
    (
        run_cli("compare", "t.parquet", *options, "--folds", 2),
        run_cli("show", "m"),
        run_cli("export", "m", "--onnx", "m.onnx"),
    )
    assert json.loads(run_cli("evaluate", "m", "t.parquet", "--json").out)["accuracy"] == 1
    lines = run_cli("predict", "m", "t.parquet", "--explain", "--keep", "wait,tags,*,^t.*$").out.splitlines()
    assert lines[2].startswith('"1 day, 6:00:00",[1],1.0,p,b,"wait = 1 day, 6:00:00')


def test_interval_labels_are_saved_and_predicted(run_cli):
    X = pd.DataFrame({"x": np.arange(30.0)})
    y = pd.cut(X["x"], [-1, 5, 10, 30])
    g.save(g.DecisionTreeClassifier().fit(X, y), "m")
    assert g.load("m").predict(X).tolist() == y.tolist()
    X.to_csv("t.csv", index=False)
    run_cli("predict", "m", "t.csv", "--out", "o.parquet")
    assert pl.read_parquet("o.parquet")["prediction"].to_list() == list(map(str, y))


def test_oversized_integers_are_identifiers(run_cli):
    rows = [f"{89014103211118510720 + row},{2**60 + row * 7 % 31 * 3},{row % 2},{row % 2}\n" for row in range(30)]
    Path("t.csv").write_text("sim,card,x,y\n" + "".join(rows))
    assert json.loads(run_cli("train", "t.csv", "--target", "y", "--json").out)["columns"] == ["x"]


def test_a_report_shows_no_value_of_an_identifier(run_cli):
    customers = np.arange(300) % 60
    emails = [f"customer{customer}@example.org" for customer in customers]
    pl.DataFrame({"email": emails, "town": ["Oslo", "Lima", "Rome"] * 100, "y": customers % 2}).write_csv("t.csv")
    run_cli("train", "t.csv", "--target", "y", "--model", "tree", "--report", "train.html", "--out", "m")
    run_cli("evaluate", "m", "t.csv", "--report", "evaluate.html")
    for name in ("train.html", "evaluate.html"):
        page = Path(name).read_text()
        assert ("Oslo" in page, "customer" in page) == (True, False)


@pytest.mark.parametrize("command", ["train", "predict", "evaluate", "compare", "show", "export", "reproduce"])
def test_help_shows_no_value_for_a_flag(run_cli, command):
    output = run_cli(command, "-h").out
    assert ("--help" in output, "bool" in output.lower()) == (True, False)
