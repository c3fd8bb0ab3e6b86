"""Concurrent refits, introspection, and idle threads."""

import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import gsml_rs as g


class RefittingArray:
    """Refits an estimator in the middle of the call that reads it, as another thread could."""

    def __init__(self, values, refit):
        self.values, self.refit = values, refit

    def __array__(self, dtype=None, copy=None):
        self.refit()
        return self.values


@pytest.mark.parametrize(
    "model", [g.DecisionTreeClassifier(), g.RandomForestClassifier(3), g.LogisticRegression()], ids=repr
)
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_prediction_is_atomic_with_respect_to_refit(model, method, classification_data):
    X, y = classification_data
    model = clone(model).fit(X, y)
    expected = getattr(model, method)(X)
    actual = getattr(model, method)(RefittingArray(X, lambda: model.fit(X[:, :2], np.where(y == 0, "a", "b"))))
    assert np.array_equal(actual, expected)


def test_transform_during_refits_in_another_thread():
    frames = [pl.DataFrame({"c": list(categories)}) for categories in ("ab", "abc")]
    encoder, is_done = g.DummyEncoder("c").fit(frames[0]), threading.Event()

    def refit_repeatedly():
        while not is_done.is_set():
            encoder.fit(frames[1]).fit(frames[0])

    (thread := threading.Thread(target=refit_repeatedly)).start()
    try:
        results = {tuple(encoder.transform(frames[0]).rows()) for _ in range(200)}
    finally:
        is_done.set()
        thread.join()
    assert results <= {((0,), (1,)), ((0, 0), (1, 0))}


def test_introspection_does_not_recompute_bootstrap_samples(classification_data, monkeypatch):
    forest = g.RandomForestClassifier(3).fit(*classification_data)
    monkeypatch.delattr("gsml_rs._native.Sampler")
    assert {"predict", "feature_importances_"} <= set(dir(forest))
    monkeypatch.setattr("gsml_rs._native.Sampler", lambda *_: pytest.fail("recomputed"), raising=False)
    assert "RandomForestClassifier" in forest._repr_html_()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_idle_threads_are_bounded():
    code = """
import os, time, numpy as np, gsml_rs as g
X = np.random.default_rng(0).random((2000, 4))
g.RandomForestClassifier(2, n_jobs=1).fit(X, X[:, 0] > 0.5)
count_threads = lambda: len(os.listdir("/proc/self/task"))
limit, deadline = count_threads() + 12, time.monotonic() + 20
for n_jobs in range(2, 13):
    g.RandomForestClassifier(24, n_jobs=n_jobs).fit(X, X[:, 0] > 0.5)
while count_threads() > limit and time.monotonic() < deadline:
    time.sleep(0.01)
print(count_threads() <= limit)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"
