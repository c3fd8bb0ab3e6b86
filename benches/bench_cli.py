"""The `gsml train` and `gsml predict` commands against an equivalent pandas and scikit-learn script."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from environment import import_optional
from generators import make_categorical_with_missing, make_continuous
from report import Report
from timing import measure_time

N_ROWS = 1_000_000
N_ESTIMATORS = 100

BASELINE_SCRIPT = """
import pickle, sys, pandas as pd
from {library}.ensemble import RandomForestClassifier
frame = pd.read_csv("table.csv")
y = frame.pop("y")
for name in frame.select_dtypes(exclude="number"):
    frame[name] = pd.factorize(frame[name], sort=True)[0]
X = frame.fillna(0).to_numpy("float32")
if sys.argv[1] == "train":
    forest, n_train = RandomForestClassifier({n_estimators}, n_jobs={thread_count}), len(X) * 3 // 4
    print(forest.fit(X[:n_train], y[:n_train]).score(X[n_train:], y[n_train:]))
    pickle.dump(forest.fit(X, y), open("model.pickle", "wb"))
else:
    predictions = pickle.load(open("model.pickle", "rb")).predict(X)
    pd.DataFrame({{"prediction": predictions}}).to_csv("baseline_predictions.csv", index=False)
"""


def _measure_python_process(arguments: list[str], directory: str) -> float:
    run_process = partial(subprocess.run, [sys.executable, *arguments], cwd=directory, check=True, capture_output=True)
    return measure_time(run_process).seconds


def benchmark_cli(thread_count: int, report: Report) -> None:
    """Time entire processes. Training scores a holdout set, refits on all rows and saves the model."""
    library = "sklearnex" if import_optional("sklearnex.ensemble") else "sklearn"
    script = BASELINE_SCRIPT.format(library=library, n_estimators=N_ESTIMATORS, thread_count=thread_count)
    frame, y = make_continuous(N_ROWS, 10, 2, seed=30)
    frame["kind"] = make_categorical_with_missing(N_ROWS, 4, 2, seed=31).frame["x0"]
    command_arguments = {
        "train": f"table.csv --target y --out model --set n_estimators={N_ESTIMATORS} --set n_jobs={thread_count}",
        "predict": "model table.csv --out gsml_predictions.csv",
    }
    with tempfile.TemporaryDirectory() as directory:
        frame.round(4).assign(y=y).to_csv(Path(directory, "table.csv"), index=False)
        for command, arguments in command_arguments.items():
            gsml_seconds = _measure_python_process(["-m", "gsml_rs", command, *arguments.split()], directory)
            baseline_seconds = _measure_python_process(["-c", script, command], directory)
            report.add_result("command", command, gsml_seconds, {library: baseline_seconds})
