"""Measures the run time of a function."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

MAX_REPEATS = 50


class Measurement(NamedTuple):
    seconds: float
    result: Any


def measure_time(function: Callable[[], Any], budget_seconds: float = 1.0, delay_seconds: float = 0.25) -> Measurement:
    """Call `function` until `budget_seconds` or `MAX_REPEATS` is reached; return the minimum time and last result."""
    # The idle threads of the previous library spin for a while, which would slow this measurement.
    time.sleep(delay_seconds)
    durations: list[float] = []
    while not durations or (sum(durations) < budget_seconds and len(durations) < MAX_REPEATS):
        result = None  # Frees the previous result outside the timed region.
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return Measurement(min(durations), result)
