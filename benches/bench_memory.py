"""The peak memory of a fit and the size of the fitted model. Requires Linux and glibc."""

import ctypes
import gc
import multiprocessing
import multiprocessing.pool
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from sklearn import ensemble, tree
from sklearn.base import clone

import gsml_rs
from report import Report
from workloads import INPUT_FORMATS, Workload, encode_categories

# Smaller measurements are rounded up to this, so that every ratio is finite.
PAGE_BYTES = 4096


class MemoryUsage(NamedTuple):
    """Bytes in addition to the loaded dataset."""

    peak_bytes: int
    model_bytes: int


class _Mallinfo2(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in (
            "arena",
            "ordblks",
            "smblks",
            "hblks",
            "hblkhd",
            "usmblks",
            "fsmblks",
            "uordblks",
            "fordblks",
            "keepcost",
        )
    )


def _read_status_bytes(field: str) -> int:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def _measure_allocated_bytes() -> int:
    """Return the bytes that glibc has allocated, on the heap and with mmap."""
    gc.collect()
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    libc.mallinfo2.restype = _Mallinfo2
    info = libc.mallinfo2()
    return info.hblkhd + info.uordblks


def _measure_workload_memory(model: Any, workload: Workload) -> MemoryUsage:
    frame, y = workload.load_dataset()
    # scikit-learn does not accept string columns, so both libraries get ordinal codes.
    X = INPUT_FORMATS[workload.input_format](encode_categories(frame))
    return measure_fit_memory(model, X, y, workload.make_sample_weight(len(y)))


def measure_peak_bytes(function: Callable[[], Any]) -> int:
    """Return the peak resident memory during the call, above that before it."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
    initial_bytes = _read_status_bytes("RssAnon")
    function()
    # File-backed pages hold code, so they are excluded.
    return _read_status_bytes("VmHWM") - _read_status_bytes("RssFile") - initial_bytes


def measure_fit_memory(model: Any, X: Any, y: Any, sample_weight: Any = None) -> MemoryUsage:
    """Must run in a process of `open_memory_pool`."""
    # A warm-up fit excludes lazy imports from the measurement.
    clone(model).set_params(max_depth=1).fit(X[:200], y[:200])
    initial_allocated_bytes = _measure_allocated_bytes()
    peak_bytes = measure_peak_bytes(lambda: model.fit(X, y, sample_weight))
    model_bytes = _measure_allocated_bytes() - initial_allocated_bytes
    return MemoryUsage(max(peak_bytes, PAGE_BYTES), max(model_bytes, PAGE_BYTES))


@contextmanager
def open_memory_pool() -> Iterator[multiprocessing.pool.Pool]:
    """A pool that runs each task in a new process."""
    # glibc counts freed blocks in its thread caches as allocated, and huge pages round sizes up to 2 MiB.
    environment = mock.patch.dict(os.environ, GLIBC_TUNABLES="glibc.malloc.tcache_count=0", NUMPY_MADVISE_HUGEPAGE="0")
    with environment, multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        yield pool


def measure_memory_usages(models: Sequence[Any], workload: Workload) -> list[MemoryUsage]:
    """Fit each model in a new process."""
    with open_memory_pool() as pool:
        return [pool.apply(_measure_workload_memory, (model, workload)) for model in models]


def benchmark_memory(name: str, workload: Workload, thread_count: int, report: Report) -> None:
    suffix = "Regressor" if workload.is_regression else "Classifier"
    forest_name, tree_name = f"RandomForest{suffix}", f"DecisionTree{suffix}"
    models = (
        getattr(gsml_rs, forest_name)(workload.n_estimators, n_jobs=thread_count, **workload.params),
        getattr(ensemble, forest_name)(workload.n_estimators, n_jobs=thread_count, **workload.params),
        getattr(gsml_rs, tree_name)(n_jobs=thread_count, **workload.params),
        getattr(tree, tree_name)(**workload.params),
    )
    gsml_forest, sklearn_forest, gsml_tree, sklearn_tree = measure_memory_usages(models, workload)
    report.add_result("peak bytes", name, gsml_forest.peak_bytes, {"sklearn": sklearn_forest.peak_bytes})
    report.add_result("forest bytes", name, gsml_forest.model_bytes, {"sklearn": sklearn_forest.model_bytes})
    report.add_result("tree peak", name, gsml_tree.peak_bytes, {"sklearn": sklearn_tree.peak_bytes})
