"""Notes about a threshold that does not serve its purpose."""

import numpy as np
import polars as pl
import pytest

from gsml_rs.evaluation import train_model


def make_table(*, test_period_shift=0.0):
    """About 5% of the rows are positive. The last quarter's `x` is shifted after its labels are drawn."""
    rng, days = np.random.default_rng(0), np.arange(4000)
    x = rng.normal(size=len(days))
    y = np.where(x + rng.logistic(size=len(days)) > 3.3, "bad", "good")
    return pl.DataFrame({"x": x + test_period_shift * (days >= 3000), "day": days, "y": y})


def get_notes(table, **settings):
    return train_model(table, "y", time="day", drop="day", **{"model": "logistic"} | settings).notes


def test_low_recall_suggests_a_threshold():
    (note,) = get_notes(make_table())
    assert "recall of 'bad' is only" in note
    assert "--threshold" in note


@pytest.mark.parametrize("threshold", ["recall=0.7", "f1", 0.9])
def test_a_met_target_has_no_note(threshold):
    assert get_notes(make_table(), threshold=threshold) == []


def test_noise_has_no_note():
    assert get_notes(make_table().with_columns(pl.col("x").reverse())) == []


@pytest.mark.parametrize(
    ("threshold", "shift", "expected"),
    [
        ("recall=0.7", -2, "below the target of 0.7"),
        ("precision=0.2", 3, "below the target of 0.2"),
        ("precision=0.2", -10, "precision is undefined"),
    ],
)
def test_a_missed_target_is_reported(threshold, shift, expected):
    (note,) = get_notes(make_table(test_period_shift=shift), threshold=threshold)
    assert expected in note


def test_a_threshold_of_zero_is_reported():
    (note,) = get_notes(make_table(), model="tree", threshold="recall=0.7")
    assert "every prediction is 'bad'" in note
