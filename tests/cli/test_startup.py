"""The modules that a command imports, which determine its start-up time."""

import subprocess
import sys

from samples import DATA_DIRECTORY


def test_predict_imports_no_training_module(run_cli):
    iris = DATA_DIRECTORY / "iris.csv"
    run_cli("train", iris, "--target", "species", "--model", "tree", "--out", "m")
    command = [sys.executable, "-X", "importtime", "-m", "gsml_rs", "predict", "m", iris, "--proba"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines}
    assert "polars" in modules
    slow_modules = {"sklearn.metrics", "sklearn.model_selection", "sklearn.preprocessing", "scipy.stats", "pandas"}
    assert modules & slow_modules == set()
