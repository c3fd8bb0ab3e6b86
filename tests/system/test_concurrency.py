"""Threads, child processes and resource leaks."""

import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gsml_rs as g
from samples import make_mixed_dataset

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and resource limits")


def test_one_model_predicts_from_many_threads():
    X, y = make_mixed_dataset(3000)
    forest = g.RandomForestClassifier(20).fit(X, y)
    expected = forest.predict_proba(X)
    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(lambda n: np.array_equal(forest.predict_proba(X[:n]), expected[:n]), range(1, 3000, 15)))


def fit_and_predict(X, y):
    return g.RandomForestClassifier(50, n_jobs=2).fit(X, y).predict_proba(X).tobytes()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_can_fit_after_its_parent(method, classification_data):
    expected = fit_and_predict(*classification_data)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(fit_and_predict, classification_data).get(60) == expected


def test_repeated_fits_leak_no_memory_or_threads(classification_data):
    def measure_usage_after_fits(fit_count):
        for _ in range(fit_count):
            g.RandomForestClassifier(4, n_jobs=2).fit(*classification_data).predict(classification_data[0])
            g.LogisticRegression(n_jobs=2).fit(*classification_data)
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096, len(os.listdir("/proc/self/task"))

    before, after = measure_usage_after_fits(200), measure_usage_after_fits(2000)
    assert after[0] - before[0] < 4 << 20
    assert after[1] <= before[1] + 1
