"""`gsml show --rules`."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gsml_rs as g
from samples import DATA_DIRECTORY

TITANIC = DATA_DIRECTORY / "titanic.csv"


def parse_condition(condition):
    """Converts a printed condition to a polars expression."""
    if match := re.fullmatch(r"\((.*), or missing\)", condition):
        return parse_condition(match[1]) | pl.col(match[1].split()[0]).is_null()
    if " and " in condition:
        return pl.all_horizontal(map(parse_condition, condition.split(" and ")))
    name, operator, operand = re.fullmatch(r"(\w+) (<=|>|not in|in|is) (.*)", condition).groups()
    if operator == "is":
        return pl.col(name).is_null() == (operand == "missing")
    if operator.endswith("in"):
        return pl.col(name).is_in(operand[1:-1].split(", ")) == (operator == "in")
    return pl.col(name) <= float(operand) if operator == "<=" else pl.col(name) > float(operand)


@pytest.mark.parametrize(
    "options",
    [["--target", "Survived"], ["--target", "Survived", "--threshold", "0.2", "--calibrate"], ["--target", "Fare"]],
    ids=["classes", "threshold", "regression"],
)
def test_each_rule_selects_its_training_rows(run_cli, options):
    run_cli("train", TITANIC, *options, "--drop", "Ticket", "--model", "tree", "--set", "max_depth=6", "--out", "m")
    rules, model = json.loads(run_cli("show", "m", "--rules", "--json").out)["rules"], g.load("m")
    table = g.read_table(TITANIC)
    assert sum(rule["rows"] for rule in rules) == len(table)
    for rule in rules:
        rows = table.filter(*map(parse_condition, rule["conditions"]))
        assert len(rows) == rule["rows"]
        assert set(model.predict(rows)) == {rule["prediction"]}
        assert rule.get("rate", rule["prediction"]) == pytest.approx(rows[options[1]].mean())
    values = [rule.get("rate", rule["prediction"]) for rule in rules]
    assert values == sorted(values, reverse=True)


def test_rows_are_counted_without_their_weights(run_cli):
    frame = pl.DataFrame({"x": np.arange(6)})
    g.save(g.DecisionTreeClassifier().fit(frame, list("aabbba"), sample_weight=[5, 5, 0.5, 0.5, 0.5, 1]), "m")
    assert run_cli("show", "m", "--rules").out.splitlines()[1:] == [
        "rows  prediction    rate  conditions",
        "   2  a           100.0%  x <= 1.5000",
        "   3  b           100.0%  x > 1.5000 and x <= 4.5000",
        "   1  a           100.0%  x > 4.5000",
    ]


def test_released_files_have_no_row_counts_and_forests_have_no_rules(run_cli):
    models = Path(__file__).parents[1] / "models"
    assert run_cli("show", models / "v1_tree.gsml", "--rules").out.splitlines()[2].startswith("unknown")
    assert "require a single tree" in run_cli("show", models / "v1_forest.gsml", "--rules", status=1).err
