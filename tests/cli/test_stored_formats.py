"""A model parses new files with the column formats of its training file, in the CLI and in Python."""

import json
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

import gsml_rs as g
from gsml_rs.table import delimited

DAYS = [date(2021, 1, 1) + timedelta(row * 37) for row in range(40)]


def train_model(run_cli, fields, *options, separator=","):
    """The first half of `fields` has the label a, and the second half b."""
    rows = [f'"{field}"{separator}0{separator}{"ab"[2 * row >= len(fields)]}\n' for row, field in enumerate(fields)]
    Path("train.csv").write_text(f"v{separator}w{separator}y\n" + "".join(rows))
    run_cli("train", "train.csv", "--target", "y", "--model", "tree", "--use", "v", "--out", "m", *options)


def write_rows(fields, separator=","):
    Path("new.csv").write_text(f"v{separator}w\n" + "".join(f'"{field}"{separator}0\n' for field in fields))
    return "new.csv"


def predict_labels(run_cli, fields, separator=","):
    """Returns the command's predictions, after checking that Python gives the same."""
    labels, model = run_cli("predict", "m", write_rows(fields, separator)).out.split()[1:], g.load("m")
    assert model.predict(g.read_table("new.csv", model=model)).tolist() == labels
    return "".join(labels)


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ([day.strftime("%y/%m/%d") for day in DAYS], ["--date-format", "%y/%m/%d"]),
        ([day.strftime("%Y%m%d") for day in DAYS], ["--date-format", "%Y%m%d"]),
        ([day.strftime("%d/%m/%Y") for day in DAYS], []),
        ([f"1/31/{year % 100:02}" for year in range(1965, 2005)], ["--min-year", "1930"]),
        ([f"{row}.125" for row in range(1, 41)], ["--decimal", ","]),
        ([f"{row},125" for row in range(1, 41)], ["--decimal", ","]),
        (["0,5", *(f"{row},125" for row in range(1, 40))], []),
        (["bad", *range(39)], ["--numeric", "v"]),
        (["-", *range(39)], ["--missing=-"]),
        ([f"{row}%" for row in range(40)], []),
    ],
)
def test_stored_formats_apply_at_prediction(run_cli, fields, options):
    train_model(run_cli, fields, *options)
    assert json.loads(run_cli("evaluate", "m", "train.csv", "--json").out)["accuracy"] == 1
    assert "".join(predict_labels(run_cli, [fields[row]]) for row in (0, 1, 19, 20, 39)) == "aaabb"
    model = g.load("m")
    frame = g.read_table("train.csv", model=model)
    assert model.score(frame, frame["y"]) == 1


@pytest.mark.parametrize(
    ("training_unit", "field"), [("{}%", "12"), ("{}", "12%"), ("${}", "€12")], ids=["percent", "bare", "currency"]
)
def test_another_unit_is_an_error(run_cli, training_unit, field):
    train_model(run_cli, [training_unit.format(row * 2) for row in range(40)])
    assert f"line 2: {field!r} in column 'v' has the unit" in run_cli("predict", "m", write_rows([field]), status=1).err


def test_fields_that_contradict_each_other_and_the_stored_format_are_an_error(run_cli):
    train_model(run_cli, [day.strftime("%d/%m/%Y") for day in DAYS])
    assert "--date-format" in run_cli("predict", "m", write_rows(["01/02/2021", "01/13/2021"]), status=1).err
    assert predict_labels(run_cli, ["2021-02-01", "2024-12-01"]) == "ab"


def test_a_file_of_another_locale_is_resolved_from_all_its_batches(run_cli, monkeypatch):
    train_model(run_cli, [row + 0.5 for row in range(40)])
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 100)
    assert predict_labels(run_cli, ["1,125"] * 400 + ["30,5"], ";") == "a" * 400 + "b"
    assert "--decimal" in run_cli("predict", "m", write_rows(["1,125"] * 400, ";"), status=1).err


def test_a_known_category_or_class_is_not_a_missing_marker(run_cli):
    X = pl.DataFrame({"v": ["NA", "EU", None] * 3, "w": 0})
    g.save(g.DecisionTreeClassifier().fit(X, ["NA", "b", "c"] * 3), "m")
    assert predict_labels(run_cli, ["NA", "na", "EU", "", "null"]) == "NANAbcc"
    Path("test.csv").write_text("v,w,y\nNA,0,NA\nEU,0,b\n")
    assert json.loads(run_cli("evaluate", "m", "test.csv", "--target", "y", "--json").out)["rows"] == 2


def test_normalized_and_unseen_categories_behave_as_in_python(run_cli):
    train_model(run_cli, ["007", "Oslo"] * 5 + ["x1", "Lima"] * 5)
    assert predict_labels(run_cli, ["7", "OSLO", "X1", "lima"]) == "aabb"
    assert (
        "2 row(s) have a category of 'v' that was not seen in training: 'Rome'"
        in run_cli("predict", "m", write_rows(["Rome"] * 2), "--proba", "--explain").err
    )


@pytest.mark.parametrize("field", ["24/02/30", "12/13/24"])
def test_an_explicit_date_format_is_not_replaced(run_cli, field):
    train_model(run_cli, [day.strftime("%y/%m/%d") for day in DAYS], "--date-format", "%y/%m/%d")
    assert "--date-format" in run_cli("predict", "m", write_rows([field]), status=1).err
