"""Drift from the training data, in Python and in the command."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import gsml_rs as g
from gsml_rs.evaluation.drift import DriftMonitor, summarize_features


def make_rows(row_count, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "income": rng.lognormal(10, 0.7, row_count),
            "year": rng.integers(2015, 2025, row_count),
            "claims": rng.poisson(0.05, row_count),
            "age": np.where(rng.random(row_count) < 0.2, np.nan, rng.normal(40, 10, row_count)),
            "region": rng.choice(["north", "south", "east"], row_count),
            "street": rng.zipf(1.5, row_count).astype(str),
        }
    )


def find_drift(training, *batches):
    monitor = DriftMonitor(summarize_features(training))
    model = g.DecisionTreeClassifier().fit(training, np.arange(len(training)) % 2)
    for batch in batches:
        monitor.add_batch(batch)
        with monitor.record_unseen_categories():
            model.predict(batch)
    return monitor.find_drift()


@pytest.mark.parametrize("training_count", [30, 2000])
@pytest.mark.parametrize("row_count", [0, 1, 2, 10, 300, 30_000])
def test_rows_of_the_training_distribution_have_no_drift(training_count, row_count):
    # Thirty rows are too few to show that new streets are normal.
    excluded = ["street"] * (training_count == 30)
    for seed in range(2 if row_count > 300 else 8):
        assert find_drift(make_rows(training_count, seed).drop(excluded), make_rows(row_count, 100 + seed)) == []


@pytest.mark.parametrize(
    ("change", "row_count", "kind", "text"),
    [
        (pl.col("income") / 1000, 5, "range", "check its unit"),
        (pl.col("age") * 12, 10, "range", "check its unit"),
        (pl.col("age") + 10, 300, "range", "has shifted"),
        (pl.col("year") + 10, 5, "range", "100% of its values are above 2024"),
        (pl.col("income") * None, 1, "missing", "missing in 1 row(s) (100.0%), against none in training"),
        (pl.when(pl.col("year") > 2018).then("age"), 300, "missing", "of the rows in training"),
        (pl.col("region").replace("east", "west"), 10, "unseen", "'west'"),
        (pl.col("street") + "b", 10, "unseen", "'1b'"),
    ],
)
def test_a_change_is_reported_for_its_column_only(change, row_count, kind, text):
    (drift,) = find_drift(make_rows(2000, 0), make_rows(row_count, 1).with_columns(change))
    assert (drift.column, drift.kind) == (change.meta.output_name(), kind)
    assert text in drift.message


def test_the_result_does_not_depend_on_batching():
    rows = make_rows(200, 1).with_columns(pl.col("age") + 15, pl.when(pl.col("year") > 2016).then("income"))
    expected = find_drift(make_rows(2000, 0), rows)
    assert len(expected) == 2
    assert find_drift(make_rows(2000, 0), *rows.iter_slices(7)) == expected


def test_the_summary_has_no_training_value():
    rows = make_rows(2000, 0)
    summaries = summarize_features(rows)
    assert not set(summaries["income"].cut_points) & set(rows["income"])
    assert "north" not in repr(summaries)


def test_commands_report_drift_from_the_saved_summary(run_cli):
    def write_rows(path, rows):
        rows.drop("street").with_columns(y=pl.col("year") % 2).write_csv(path)

    write_rows("train.csv", make_rows(500, 0))
    write_rows("similar.csv", make_rows(100, 1))
    write_rows("cents.csv", make_rows(100, 1).with_columns(pl.col("income") * 100))
    run_cli("train", "train.csv", "--target", "y", "--model", "tree", "--out", "m")
    for command in ("predict", "evaluate"):
        assert run_cli(command, "m", "similar.csv").err == ""
        assert run_cli(command, "m", "cents.csv").err.startswith("note: 'income' has shifted")
    (drift,) = json.loads(run_cli("evaluate", "m", "cents.csv", "--json").out)["drift"]
    assert (drift["column"], drift["kind"]) == ("income", "range")

    model = g.load("m")
    summary = model.source_.summaries["income"]
    for field, value in {"row_count": 0, "counts_below": (1,), "cut_points": ("a",) * 5, "missing_count": 500}.items():
        model.source_.summaries["income"] = replace(summary, **{field: value})
        g.save(model, "corrupt")
        with pytest.raises(ValueError, match=f"corrupt.*{field}"):
            g.load("corrupt")


def test_later_values_of_the_time_column_are_not_drift(run_cli):
    rows = make_rows(500, 0).drop("street").with_columns(y=pl.col("claims") > 0)
    rows.write_csv("train.csv")
    rows.with_columns(pl.col("year") + 10).write_csv("later.csv")
    rows.with_columns(pl.col("year").shift(100)).write_csv("incomplete.csv")
    run_cli("train", "train.csv", "--target", "y", "--model", "tree", "--time", "YEAR", "--out", "m")
    for command in ("predict", "evaluate"):
        assert run_cli(command, "m", "later.csv").err == ""
        assert "'year' is missing in 100 row(s)" in run_cli(command, "m", "incomplete.csv").err
