"""Parameter validation. Each function returns a built-in value, or raises an error that names the parameter."""

import math
import os
import secrets
import sys
from collections.abc import Sequence
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from .. import _native
from ..limits import MAX_THREADS


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_real(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def make_parameter_error(name: str, requirement: str, value: Any) -> ValueError:
    return ValueError(f"{name} must be {requirement}, got {value!r}")


def check_integer(name: str, value: Any, minimum: int) -> int:
    if not is_integer(value) or value < minimum:
        raise make_parameter_error(name, f"an integer >= {minimum}", value)
    return min(int(value), 2**62)  # Larger values would overflow the native integer types.


def check_optional_integer(name: str, value: Any, minimum: int) -> int | None:
    return None if value is None else check_integer(name, value, minimum)


def check_real(name: str, value: Any, maximum: float = math.inf) -> float:
    if not is_real(value) or not 0 <= value <= maximum or math.isinf(value):
        requirement = "a finite number >= 0" if math.isinf(maximum) else f"a number in [0, {maximum}]"
        raise make_parameter_error(name, requirement, value)
    return float(value)


def resolve_count(name: str, value: Any, minimum: int, total: int, *, round_up: bool) -> int:
    """An integer is a count, and a float is a fraction of `total`."""
    if is_integer(value) and value >= minimum:
        return check_integer(name, value, minimum)
    if is_integer(value) or not is_real(value) or not 0 < value <= 1:
        raise make_parameter_error(name, f"an integer >= {minimum} or a float in (0, 1]", value)
    return max(minimum, math.ceil(value * total) if round_up else int(value * total))


def check_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise make_parameter_error(name, " or ".join(map(repr, choices)), value)
    return str(value)


def check_quantiles(quantiles: Any) -> list[float]:
    values = quantiles.tolist() if hasattr(quantiles, "tolist") else quantiles
    values = values.to_list() if hasattr(values, "to_list") else values
    if not isinstance(values, list | tuple | range) or not values:
        raise make_parameter_error("quantiles", "a non-empty sequence of numbers in [0, 1]", quantiles)
    return [check_real("each value of quantiles", value, 1) for value in values]


def check_bool(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise make_parameter_error(name, "True or False", value)
    return bool(value)


def resolve_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(63)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little", signed=True)
    if not is_integer(random_state) or not -(2**63) <= random_state < 2**63:
        raise make_parameter_error("random_state", "None, a NumPy generator or a signed 64-bit integer", random_state)
    return int(random_state)


@cache
def _get_cpu_count() -> int:
    """Cached, because reading a container's CPU quota takes longer than predicting a row."""
    return _native.get_cpu_count()


@cache
def _get_default_thread_count() -> int:
    """All cores, except in a joblib worker process, whose share of them is in its environment."""
    multiprocessing, limit = sys.modules.get("multiprocessing"), os.environ.get("OMP_NUM_THREADS", "")
    is_worker = multiprocessing is not None and multiprocessing.current_process().name.startswith("LokyProcess")
    return min(_get_cpu_count(), max(1, int(limit))) if is_worker and limit.isdecimal() else _get_cpu_count()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_default_thread_count.cache_clear)
    os.register_at_fork(after_in_child=_get_cpu_count.cache_clear)


def resolve_n_jobs(n_jobs: Any) -> int:
    """Returns the thread count."""
    if n_jobs is None:
        return _get_default_thread_count()
    if not (type(n_jobs) is int or is_integer(n_jobs)) or n_jobs == 0 or n_jobs > MAX_THREADS:
        raise make_parameter_error("n_jobs", f"None or a nonzero integer <= {MAX_THREADS}", n_jobs)
    return int(n_jobs) if n_jobs > 0 else max(1, _get_cpu_count() + 1 + int(n_jobs))
