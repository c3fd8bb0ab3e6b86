"""The fit time of a forest on a data frame with string columns."""

from functools import partial

import numpy as np
import pandas as pd

import gsml_rs
from baselines import FOREST_BASELINES, FitTask
from environment import import_optional
from report import Report, print_scores
from timing import measure_time
from workloads import Workload, convert_to_array


def benchmark_categorical_fit(name: str, workload: Workload, thread_count: int, report: Report) -> None:
    """gsml_rs gets the raw frame. The baselines get it imputed and encoded, which is not timed."""
    frame, y = workload.load_dataset()
    if frame.select_dtypes(exclude="number").empty:
        return
    imputed_frame = frame.fillna(frame.median(numeric_only=True))
    X_train, X_test, y_train, y_test = gsml_rs.train_test_split(frame, y, test_size=0.2)
    gsml_seconds, forest = measure_time(
        partial(gsml_rs.RandomForestClassifier(n_jobs=thread_count).fit, X_train, y_train)
    )
    baseline_times, accuracies = {}, {"gsml_rs": forest.score(X_test, y_test)}
    for encoding, features in {"one-hot": pd.get_dummies(imputed_frame, dtype=float), "ordinal": imputed_frame}.items():
        encoded_train, encoded_test = gsml_rs.train_test_split(convert_to_array(features, np.float32), test_size=0.2)
        task = FitTask(
            encoded_train, y_train, sample_weight=None, n_estimators=100, params={}, thread_count=thread_count
        )
        for library in ("sklearn", "intelex"):
            baseline, label = FOREST_BASELINES[library], f"{library}/{encoding}"
            if import_optional(baseline.required_module):
                baseline_times[label], predict = measure_time(partial(baseline.fit, task), 0.5)
                accuracies[label] = np.mean(predict(encoded_test) == y_test)
    print_scores(name, "accuracy", accuracies)
    report.add_result("fit with text", name, gsml_seconds, baseline_times)
