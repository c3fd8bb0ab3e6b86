"""The files in tests/models and their results were written by release 0.1.0. Never regenerate them."""

import json

import polars as pl
import pytest
from fitted_state import get_fitted_state, make_training_data
from polars.testing import assert_frame_equal

import gsml_rs as g
from samples import MODEL_DIRECTORY, MODEL_PATHS


def assert_state_matches(actual, expected, path="state"):
    """Floats may differ in the last digits between instruction sets. Later releases may add parameters."""
    if isinstance(expected, dict):
        assert actual.keys() >= expected.keys() if path.endswith("params") else actual.keys() == expected.keys(), path
        for key, item in expected.items():
            assert_state_matches(actual[key], item, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, item in enumerate(expected):
            assert_state_matches(actual[index], item, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-13, abs=1e-14, nan_ok=True), path
    else:
        assert (type(actual), actual) == (type(expected), expected), path


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: path.stem)
def test_a_released_file_gives_every_recorded_result(path):
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    assert_state_matches(get_fitted_state(g.load(path), *make_training_data(path.stem)), expected)


@pytest.mark.parametrize("name", ["v1_command_forest", "v1_command_logistic"])
def test_a_released_cli_model_keeps_its_missing_markers_and_date_order(run_cli, name):
    output = run_cli(
        "predict", MODEL_DIRECTORY / f"{name}.gsml", MODEL_DIRECTORY / "command_scoring.csv", "--proba"
    ).out
    assert_frame_equal(pl.read_csv(output.encode()), pl.read_csv(MODEL_DIRECTORY / f"{name}.csv"), rel_tol=1e-12)
