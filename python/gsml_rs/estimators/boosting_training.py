"""Running boosting rounds, and choosing their number by early stopping."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..progress import open_progress_bar
from ..validation import AnyTargets, Blocks
from . import boosting_defaults as defaults

_MIN_COMPARABLE_LOSS = 1e-280
# Up to this product of rows and features, threads are faster on separate folds than within one.
_MAX_CONCURRENT_FOLD_VALUES = 100_000


class ValidationSet(NamedTuple):
    blocks: Blocks
    targets: AnyTargets


@dataclass(frozen=True)
class BoostingState:
    """The rounds so far. Element i of a loss curve is the loss after i rounds."""

    trees: _native.Forest | None = None
    features_with_missing: frozenset[int] = frozenset()
    train_losses: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    validation_losses: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    @property
    def round_count(self) -> int:
        return 0 if self.trees is None else len(self.trees) // self.trees.output_count


def _find_best_round(curves: list[NDArray[np.float64]], losses: NDArray[np.float64], n_iter_no_change: int) -> int:
    """Returns the index of the minimum of `losses`, which is the mean of `curves`."""
    if _MIN_COMPARABLE_LOSS < losses[0] < np.inf:
        return int(losses.argmin())
    # The losses of extreme targets overflow or underflow. The native code compares scaled losses, so it stopped
    # `n_iter_no_change` rounds after their minimum, unless it reached the maximum number of rounds.
    stop_round = round(float(np.mean([len(curve) - 1 for curve in curves])))
    return stop_round - n_iter_no_change if stop_round >= n_iter_no_change else stop_round


def _map_concurrently[T](fit_fold: Callable[..., T], masks: list[NDArray[np.bool_]], worker_count: int) -> list[T]:
    """Only the main thread receives Ctrl-C, so the workers poll a flag through `progress_callback`."""
    is_cancelled = threading.Event()

    def check_cancellation(_: int) -> None:
        if is_cancelled.is_set():
            raise CancelledError

    with ThreadPoolExecutor(worker_count) as executor:
        try:
            return list(executor.map(partial(fit_fold, progress_callback=check_cancellation), masks))
        finally:
            is_cancelled.set()


@dataclass(frozen=True)
class BoostingTask:
    blocks: Blocks
    categorical_mask: NDArray[np.bool_]
    targets: AnyTargets
    validation_set: ValidationSet | None
    params: dict[str, Any]
    """The `params` of `_native.fit_boosting` that do not concern the number of rounds."""
    link: str
    thread_count: int
    shows_progress: bool

    def _run_rounds(
        self,
        rounds: range,
        n_iter_no_change: int | None,
        validation_mask: NDArray[np.bool_] | None = None,
        initial_scores: NDArray[np.float64] | None = None,
        progress_callback: Callable[[int], None] | None = None,
    ) -> dict[str, Any]:
        round_params = {"first_round": rounds.start, "round_count": len(rounds), "n_iter_no_change": n_iter_no_change}
        description = "Boosting" if validation_mask is None else "Choosing the number of rounds"
        with open_progress_bar(description, len(rounds), enabled=self.shows_progress) as report_progress:
            return _native.fit_boosting(
                self.blocks,
                self.categorical_mask,
                self.targets,
                params=self.params | round_params,
                validation_mask=validation_mask,
                validation_set=self.validation_set,
                initial_scores=initial_scores,
                thread_count=self.thread_count,
                progress_callback=progress_callback or report_progress,
            )

    def choose_round_count(
        self, masks: list[NDArray[np.bool_]], max_round_count: int, n_iter_no_change: int
    ) -> tuple[int, NDArray[np.float64]]:
        """Returns the round count of a fit on all rows, and the mean loss curve of the validation `masks`."""
        value_count = self.targets.row_count * len(self.categorical_mask)
        is_concurrent = value_count <= _MAX_CONCURRENT_FOLD_VALUES and not self.shows_progress
        worker_count = min(self.thread_count, len(masks)) if is_concurrent else 1
        task = replace(self, thread_count=self.thread_count // worker_count)
        fit_fold = partial(task._run_rounds, range(max_round_count), n_iter_no_change)
        results = _map_concurrently(fit_fold, masks, worker_count) if worker_count > 1 else map(fit_fold, masks)
        curves = [result["validation_losses"] for result in results]
        # A fold that has stopped keeps its last loss.
        length, fold_sizes = max(map(len, curves)), np.sum(masks, axis=1)
        padded_curves = [np.pad(curve, (0, length - len(curve)), "edge") for curve in curves]
        losses = np.sum(padded_curves * (fold_sizes / fold_sizes.sum())[:, None], axis=0)
        round_count = math.floor(defaults.REFIT_ROUND_FACTOR * _find_best_round(curves, losses, n_iter_no_change) + 0.5)
        return min(max(round_count, 1), max_round_count), losses

    def add_rounds(self, state: BoostingState, total_round_count: int, n_iter_no_change: int | None) -> BoostingState:
        """With `n_iter_no_change`, discards the rounds after the minimum of the loss on `validation_set`."""
        first_round, initial_scores = state.round_count, None
        if first_round >= total_round_count:
            return state
        if state.trees is not None:
            inputs = [self.blocks, *([self.validation_set.blocks] if self.validation_set else [])]
            initial_scores = np.vstack([state.trees.predict_raw_scores(blocks, self.thread_count) for blocks in inputs])
        result = self._run_rounds(range(first_round, total_round_count), n_iter_no_change, None, initial_scores)
        validation_losses = result["validation_losses"] if self.validation_set else np.empty(0)
        if n_iter_no_change is not None:
            best_round = _find_best_round([validation_losses], validation_losses, n_iter_no_change)
            total_round_count = max(first_round + best_round, 1)
        if self.validation_set:
            earlier_losses = np.concatenate([state.validation_losses, np.full(first_round, np.nan)])[:first_round]
            validation_losses = np.concatenate([earlier_losses, validation_losses])
        forests = [result["trees"]] if state.trees is None else [state.trees, result["trees"]]
        base_scores = (state.trees and state.trees.base_scores) or result["base_scores"]
        return BoostingState(
            _native.Forest.make_additive(forests, total_round_count * len(base_scores), base_scores, self.link),
            state.features_with_missing | frozenset(result["features_with_missing"]),
            np.concatenate([state.train_losses[:first_round], result["train_losses"]])[: total_round_count + 1],
            validation_losses,
        )
