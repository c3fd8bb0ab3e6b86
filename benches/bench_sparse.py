"""Forests on sparse matrices: fit and predict times beside scikit-learn's, and the peak memory of a fit."""

from functools import partial

from sklearn import ensemble
from sklearn.base import is_classifier

import gsml_rs
from bench_memory import measure_fit_memory, open_memory_pool
from report import Report, print_scores
from sparse_workloads import SPARSE_WORKLOADS, select_sparse_workloads
from timing import measure_time

DEFAULT_TREE_COUNT = 10
MAX_TEST_ROWS = 20_000
# With all features, scikit-learn needs minutes for one regression tree on a larger matrix.
MAX_ALL_FEATURES_VALUES = 300_000
# The class and parameters of each metric.
FORESTS = {
    "classifier": ("RandomForestClassifier", {}),
    "extra trees": ("ExtraTreesClassifier", {}),
    "regressor": ("RandomForestRegressor", {"max_features": "sqrt"}),
    "all features": ("RandomForestRegressor", {}),
}


def _measure_relative_memory(name: str, tree_count: int, thread_count: int) -> float:
    """Returns the peak memory beyond the matrix and the model, as a multiple of the matrix."""
    X, labels, _ = SPARSE_WORKLOADS[name]()
    usage = measure_fit_memory(gsml_rs.RandomForestClassifier(tree_count, n_jobs=thread_count), X, labels)
    return (usage.peak_bytes - usage.model_bytes) / (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes)


def benchmark_sparse(name_filters: list[str], tree_count: int | None, thread_count: int, report: Report) -> None:
    tree_count = tree_count or DEFAULT_TREE_COUNT
    for name, generate_dataset in select_sparse_workloads(name_filters).items():
        X, labels, targets = generate_dataset()
        test_count = min(X.shape[0] // 5, MAX_TEST_ROWS)
        X_train, X_test = X[test_count:], X[:test_count]
        print(f"{name:28} {X.shape[0]:,} rows, {X.shape[1]:,} features, {X.nnz:,} values, {tree_count} trees")
        for metric, (class_name, params) in FORESTS.items():
            if metric == "all features" and X.nnz > MAX_ALL_FEATURES_VALUES:
                continue
            fit_seconds, predict_seconds, scores = {}, {}, {}
            for library, module in {"gsml_rs": gsml_rs, "sklearn": ensemble}.items():
                model = getattr(module, class_name)(tree_count, n_jobs=thread_count, random_state=0, **params)
                y = labels if is_classifier(model) else targets
                fit_seconds[library] = measure_time(partial(model.fit, X_train, y[test_count:])).seconds
                predict_seconds[library] = measure_time(partial(model.predict, X_test)).seconds
                scores[library] = model.score(X_test, y[:test_count])
            report.add_result(f"{metric} fit", name, fit_seconds.pop("gsml_rs"), fit_seconds)
            report.add_result("sparse predict", f"{name} {metric}", predict_seconds.pop("gsml_rs"), predict_seconds)
            print_scores(name, "test score", scores)
        with open_memory_pool() as pool:
            ratio = pool.apply(_measure_relative_memory, (name, tree_count, thread_count))
        print(f"{name:28} peak memory beyond the model: {ratio:.1f} times the matrix")
