"""Boosted models, run by ONNX Runtime."""

import pytest
from test_onnx import assert_onnx_matches, run_onnx

from samples import make_boosted_models, make_mixed_dataset

X = make_mixed_dataset(300, seed=1)[0]
MODELS = make_boosted_models()


@pytest.mark.parametrize("name", ["single_class", "binary", "multiclass"])
def test_a_boosted_classifier_matches(name):
    assert_onnx_matches(MODELS[name], X)


@pytest.mark.parametrize(("name", "tolerance"), [("huber", 0), ("gamma", 1e-14)])
def test_a_boosted_regressor_matches(name, tolerance):
    (actual,) = run_onnx(MODELS[name], X, ["prediction"])
    assert actual == pytest.approx(MODELS[name].predict(X), rel=tolerance, abs=0)
