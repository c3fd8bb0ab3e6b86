"""Optional dependencies and properties of the machine."""

import contextlib
import importlib
import platform
from functools import cache
from importlib import metadata
from typing import Any

import threadpoolctl

from gsml_rs import _native

PACKAGES = [
    "gsml_rs",
    "numpy",
    "scikit-learn",
    "scikit-learn-intelex",
    "ydf",
    "quantile-forest",
    "onnxruntime",
    "lightgbm",
    "xgboost-cpu",
    "shap",
    "shapiq",
    "woodelf-explainer",
    "catboost",
]


@cache
def import_optional(module_name: str) -> Any:
    """Return the module, or None if it cannot be imported."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        print(f"BASELINE NOT INSTALLED: {module_name} ({error})")
        return None


def detect_best_instruction_set() -> str:
    """Return the widest value of `GSML_SIMD` that gsml_rs supports on this CPU."""
    return min(_native.list_instruction_sets(), key=["avx512", "avx2", "portable"].index)


def print_environment(thread_count: int) -> None:
    print(f"{platform.machine()}, {detect_best_instruction_set()}, {thread_count} threads; times in seconds")
    for package in PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            print(f"{package} {metadata.version(package)}", end="; ")
    print("BLAS kernels:", {pool["architecture"] for pool in threadpoolctl.threadpool_info() if "architecture" in pool})
