"""The functions that run on a Dask worker, and waiting for their results."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from distributed import as_completed

from ..estimators.forest import ForestFitTask
from ..progress import open_progress_bar
from ..validation import SparseBlock, params


class SerializedFitResult(NamedTuple):
    """A `ForestFitResult` with its trees as bytes."""

    trees: list[bytes]
    features_with_missing: list[int]
    training_data_hash: int


def return_task(task: ForestFitTask) -> ForestFitTask:
    """The identity function. Submitting it stores `task` on the cluster."""
    return task


def _align_array(array: Any) -> Any:
    """A deserialized array may start at any offset of a network buffer."""
    if isinstance(array, SparseBlock):
        return replace(array, **{name: _align_array(getattr(array, name)) for name in ("offsets", "indices", "values")})
    return None if array is None else np.require(array, requirements="A")


def fit_tree_range(task: ForestFitTask, start: int, stop: int, n_jobs: int | None) -> SerializedFitResult:
    """Uses one thread unless `n_jobs` is set, because Dask runs a task on each of a worker's threads."""
    targets = replace(task.targets, **{name: _align_array(array) for name, array in vars(task.targets).items()})
    task = replace(task, blocks=list(map(_align_array, task.blocks)), targets=targets)
    result = task.fit_trees(range(start, stop), params.resolve_n_jobs(n_jobs or 1))
    return SerializedFitResult(result.trees.to_bytes(), result.features_with_missing, result.training_data_hash)


def count_worker_threads(client: Any) -> int:
    client.wait_for_workers(1)
    return max(1, int(sum(client.nthreads().values())))


def gather_results(client: Any, futures: list[Any], *, verbose: bool) -> list[Any]:
    """Returns the results in order. An error or a keyboard interrupt cancels the remaining tasks."""
    try:
        with open_progress_bar("Tasks", len(futures), enabled=verbose) as report_progress:
            for completed_count, future in enumerate(as_completed(futures, loop=client.loop), 1):
                if future.status == "error":
                    future.result()
                if report_progress:
                    report_progress(completed_count)
        return list(client.gather(futures))
    except BaseException:
        client.cancel(futures)
        raise
