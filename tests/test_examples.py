"""The scripts in docs/examples run and give sound results."""

import runpy

import matplotlib
import matplotlib.pyplot as plt
import pytest
from joblib.externals.loky import get_reusable_executor
from scipy import sparse
from sklearn.metrics import roc_auc_score

from samples import DATA_DIRECTORY


@pytest.mark.filterwarnings("ignore:::shap")
def test_the_ported_notebook(monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(DATA_DIRECTORY.parent)
    try:
        variables = runpy.run_path("docs/examples/ported_notebook.py")
    finally:
        plt.close("all")
        get_reusable_executor(reuse=True).shutdown()
    explanation, selector = variables["explanation"], variables["features"][-1]
    assert sparse.issparse(variables["train_matrix"])
    assert 5 < selector.get_support().sum() < selector.n_features_in_ / 2
    assert roc_auc_score(variables["y_test"], variables["probabilities"]) > 0.8
    assert any(name.startswith("Sex") for name in variables["top_features"])
    expected = variables["forest"].predict_proba(variables["test_matrix"][:50])[:, 1]
    assert explanation.values.sum(axis=1) + explanation.base_values == pytest.approx(expected)
