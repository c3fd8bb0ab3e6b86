"""Fitting a forest on a cluster: the data is replicated to each worker if it fits in memory, and otherwise sampled."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from .. import _native
from ..estimators.forest import BaseForest, ForestFitResult, ForestFitTask
from ..validation import params
from .alignment import TrainingData, collect_data, is_dask_frame
from .sampled import fit_on_samples
from .tasks import count_worker_threads, fit_tree_range, gather_results, return_task

# A task's memory for each input value: the frame, its encoding, its ranks and the trees.
_BYTES_PER_VALUE = 64


def fit_forest[ForestT: BaseForest](
    forest: ForestT,
    X: Any,
    y: Any,
    *,
    client: Any,
    sample_weight: Any = None,
    max_rows: int | None = None,
) -> ForestT:
    """Fits a random forest or extra-trees on a Dask cluster.

    In-memory data, or a Dask frame of up to `max_rows` rows, gives the same forest as a local fit, bit for bit. On a
    larger Dask frame, each tree is built on up to `max_rows` rows sampled from all partitions; that requires
    `bootstrap=True` and `oob_score=False`.

    Parameters
    ----------
    forest : RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier or ExtraTreesRegressor
        The forest to fit in place. Each task uses one thread unless its `n_jobs` is set.
    X : array-like, data frame or Dask frame of shape (n_samples, n_features)
        The training samples.
    y : array-like, Dask series or Dask frame of shape (n_samples,) or (n_samples, n_outputs)
        The class labels or the regression targets. If X is a Dask frame, take both from the same one.
    client : distributed.Client
        The connection to the cluster.
    sample_weight : array-like or Dask series of shape (n_samples,), optional
        Finite, non-negative sample weights.
    max_rows : int, optional
        The maximum number of rows of a Dask frame that one task loads. By default, it is derived from the smallest
        memory limit per worker thread.

    Returns
    -------
    forest
        `forest`, fitted.
    """
    if not isinstance(forest, BaseForest):
        raise TypeError(f"forest must be a gsml_rs random forest or extra-trees forest, got {type(forest).__name__}")
    data = TrainingData(X, y, sample_weight)
    if is_dask_frame(X) and X.ndim == 2:
        row_limit = (
            _estimate_max_rows(client, len(X.columns))
            if max_rows is None
            else params.check_integer("max_rows", max_rows, 1)
        )
        if client.compute(X.shape[0]).result() > row_limit:
            fit_on_samples(forest, data, row_limit, client)
            return forest
    elif max_rows is not None:
        raise ValueError("max_rows applies only to a Dask data frame; use max_samples for other input")
    return forest._fit(*collect_data(data, client), partial(_fit_replicated, client, forest))


def _estimate_max_rows(client: Any, feature_count: int) -> int:
    client.wait_for_workers(1)
    workers = client.run(lambda dask_worker: (dask_worker.memory_manager.memory_limit, dask_worker.state.nthreads))
    bytes_per_thread = min((memory_limit or 2**33) // thread_count for memory_limit, thread_count in workers.values())
    return max(1, int(bytes_per_thread) // (_BYTES_PER_VALUE * (feature_count + 4)))


def _fit_replicated(client: Any, forest: BaseForest, task: ForestFitTask) -> ForestFitResult:
    # Submitted instead of scattered, so that the scheduler can resend it if workers fail.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        task_future = client.submit(return_task, task, pure=False)
    tree_count = task.sampler_params["trees"]
    # Each range ranks the features again, so there are only as many ranges as load balancing requires.
    range_count = min(tree_count - task.first_tree_index, 2 * count_worker_threads(client))
    bounds = np.linspace(task.first_tree_index, tree_count, range_count + 1).astype(int).tolist()
    fit_range = partial(fit_tree_range, n_jobs=forest.n_jobs)
    futures = client.map(fit_range, [task_future] * range_count, bounds[:-1], bounds[1:], pure=False)
    results = gather_results(client, futures, verbose=bool(forest.verbose))
    trees = _native.Forest([tree for result in results for tree in result.trees], params.resolve_n_jobs(forest.n_jobs))
    return ForestFitResult(trees, results[0].features_with_missing, results[0].training_data_hash)
