"""SHAP values and permutation importances, on forests with equal hyperparameters."""

from functools import partial

import numpy as np
from sklearn import ensemble
from sklearn.inspection import permutation_importance

import gsml_rs
from environment import import_optional
from report import Report
from shap_baselines import measure_shap_baselines
from timing import measure_time
from workloads import Workload, convert_to_array

MAX_TRAINING_ROWS = 10_000
N_ESTIMATORS = 20
N_EXPLAINED_ROWS = 64
SHALLOW_DEPTH = 6


def benchmark_explanations(name: str, workload: Workload, thread_count: int, report: Report) -> None:
    frame, y = workload.load_dataset()
    row_indices = np.random.default_rng(0).permutation(len(y))[:MAX_TRAINING_ROWS]
    X, y = convert_to_array(frame)[row_indices], y[row_indices]
    X_explained = X[:N_EXPLAINED_ROWS]
    gsml_forest = gsml_rs.RandomForestClassifier(N_ESTIMATORS, n_jobs=thread_count).fit(X, y)
    sklearn_forest = ensemble.RandomForestClassifier(N_ESTIMATORS, random_state=0).fit(X, y)

    # Woodelf is designed for shallow trees and many rows, which the next comparison has.
    shap_times = measure_shap_baselines(sklearn_forest, X_explained, includes_woodelf=False)
    if ydf := import_optional("ydf"):
        learner = ydf.RandomForestLearner(
            label="y", num_trees=N_ESTIMATORS, max_depth=-1, min_examples=1, winner_take_all=False
        )
        model = learner.train({"X": X, "y": y}, verbose=0)
        explain = partial(model.predict_shap, {"X": X_explained}, num_threads=thread_count)
        shap_times["ydf"] = measure_time(explain, 0.3).seconds
    if shap_times:
        gsml_seconds = measure_time(partial(gsml_forest.shap_values, X_explained), 0.3).seconds
        report.add_result("shap values", name, gsml_seconds, shap_times)

    # Woodelf explains only one output, so the shallow forests are regressors.
    params = {"n_estimators": N_ESTIMATORS, "max_depth": SHALLOW_DEPTH, "max_features": "sqrt", "random_state": 0}
    shallow_forest = gsml_rs.RandomForestRegressor(**params, n_jobs=thread_count).fit(X, y)
    shap_times = measure_shap_baselines(ensemble.RandomForestRegressor(**params).fit(X, y), X)
    report.add_result(
        "shap shallow", name, measure_time(partial(shallow_forest.shap_values, X), 0.3).seconds, shap_times
    )

    # scikit-learn can parallelize over features (processes) or over trees (threads); the faster is the baseline.
    compute_importances = partial(permutation_importance, sklearn_forest, X, y, n_repeats=1)
    permutation_times = {"sklearn processes": measure_time(partial(compute_importances, n_jobs=thread_count)).seconds}
    sklearn_forest.set_params(n_jobs=thread_count)
    permutation_times["sklearn threads"] = measure_time(compute_importances, 0.3).seconds
    gsml_seconds = measure_time(partial(gsml_forest.oob_permutation_importances, X, y), 0.3).seconds
    report.add_result("permutation", name, gsml_seconds, permutation_times)
