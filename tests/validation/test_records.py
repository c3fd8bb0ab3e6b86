"""Prediction from a dict for one row."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import gsml_rs as g

COLUMNS = {
    "age": [20.0, None, 40.0, 50.0, 35.0, 61.0],
    "town": ["Oslo", "Lima", None, "Lima", "Oslo", "Rome"],
    "joined": [date(2020, month, 1) for month in range(1, 7)],
}
LABELS = [0, 1, 2, 1, 0, 2]


@pytest.mark.parametrize(
    "model",
    [
        g.RandomForestClassifier(5),
        make_pipeline(
            g.MeanImputer("age"), g.MostFrequentImputer("town"), g.DummyEncoder("town"), g.LogisticRegression()
        ),
    ],
    ids=["forest", "pipeline"],
)
def test_a_dict_predicts_like_its_row_of_a_frame(make_frame, model):
    expected = model.fit(make_frame(COLUMNS), LABELS).predict_proba(make_frame(COLUMNS))
    for index in range(len(LABELS)):
        row = {"unused": 1} | {name: values[index] for name, values in reversed(COLUMNS.items())}
        np.testing.assert_allclose(model.predict_proba(row), expected[[index]], rtol=1e-9)


def test_numpy_and_pandas_scalars_are_accepted():
    tree = g.DecisionTreeClassifier().fit(pd.DataFrame(COLUMNS), LABELS)
    assert tree.predict({"age": np.int32(40), "town": pd.NA, "joined": np.datetime64("2020-03-01")}).tolist() == [2]
    assert tree.predict({"age": np.nan, "town": np.str_("Lima"), "joined": pd.Timestamp(2020, 2, 1)}).tolist() == [1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"town": "Oslo"}, "missing the column.*'age'"),
        ({"age": "20", "town": "Oslo"}, "'age' had type number"),
        ({"age": [20, 30], "town": "Oslo"}, r"one row, but X\['age'\] is a list"),
        ({0: 20}, "must be column names"),
    ],
)
def test_an_invalid_row_is_rejected(row, message):
    tree = g.DecisionTreeClassifier().fit(pd.DataFrame(COLUMNS)[["age", "town"]], LABELS)
    with pytest.raises((ValueError, TypeError), match=message):
        tree.predict(row)
