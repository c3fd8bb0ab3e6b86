"""A coarse summary of the training data, and the differences from it that are both large and not due to chance."""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..table.formats import ColumnSummary
from ..validation.categories import UnseenCategoryWarning, format_categories

_QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.99)
# The approximate probability of any significant difference between two samples of one distribution.
_FALSE_POSITIVE_RATE = 1e-4
# As Cohen's h. 0.5 is a change from 1% to 12%, or from 50% to 74%; 0.2 is a change from 1% to 4%.
_MIN_RANGE_EFFECT_SIZE = 0.5
_MIN_RATE_EFFECT_SIZE = 0.2
# The rule of three: an event that n rows lack can still have a probability of 3 / n.
_UNOBSERVED_EVENT_COUNT = 3
# With this many categories that occur once in training, similar data has unseen categories too.
_MIN_SINGLETON_COUNT = 10
_MIN_UNIT_RATIO = 2
_MAX_RETAINED_CATEGORIES = 10


class Drift(NamedTuple):
    column: str
    kind: Literal["missing", "range", "unseen"]
    message: str


class _Proportion(NamedTuple):
    event_count: int
    row_count: int

    @property
    def rate(self) -> float:
        return self.event_count / self.row_count

    def compute_log_likelihood(self) -> float:
        counts = (self.event_count, self.row_count - self.event_count)
        return sum(count * math.log(count / self.row_count) for count in counts if count)


def _compute_effect_size(expected: _Proportion, actual: _Proportion) -> float:
    return 2 * (math.asin(math.sqrt(actual.rate)) - math.asin(math.sqrt(expected.rate)))


def _get_present_numbers(column: pl.Series) -> NDArray[np.float64]:
    return column.alias("").cast(pl.Float64).drop_nulls().drop_nans().to_numpy()


def _count_missing(column: pl.Series) -> int:
    return column.null_count() + (int(column.alias("").is_nan().sum()) if column.dtype.is_float() else 0)


def _count_beyond_cut_points(values: NDArray[np.float64], cut_points: tuple[float, ...]) -> NDArray[np.int64]:
    """Returns the counts below and above each cut point, in shape (2, len(cut_points))."""
    comparisons = (np.less, np.greater)
    return np.array([[compare(values, point).sum() for point in cut_points] for compare in comparisons], np.int64)


def _round_quantile(value: float, spread: float) -> float:
    """Keeps two digits of the value, or of the spread if that is smaller, as for years."""
    if not value or abs(value) > 1e300:
        return float(f"{value:.1g}") if abs(value) < 1e308 else math.copysign(1e308, value)
    return round(value, 1 - math.floor(math.log10(min(abs(value), spread or math.inf))))


def _summarize_column(column: pl.Series, *, is_time: bool) -> ColumnSummary:
    row_count, missing_count = len(column), _count_missing(column)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        singleton_count = int(column.alias("").drop_nulls().is_unique().sum())
        return ColumnSummary(row_count, missing_count, singleton_count=singleton_count)
    # New rows are normally later than the training rows, so dates and the time column have no range.
    if is_time or not column.dtype.is_numeric() or missing_count == row_count:
        return ColumnSummary(row_count, missing_count)
    values = _get_present_numbers(column)
    quantiles = np.quantile(values, _QUANTILES, method="nearest").tolist()
    cut_points = tuple(_round_quantile(value, quantiles[-1] - quantiles[0]) for value in quantiles)
    counts_below, counts_above = map(tuple, _count_beyond_cut_points(values, cut_points).tolist())
    return ColumnSummary(row_count, missing_count, 0, cut_points, counts_below, counts_above)


def summarize_features(X: pl.DataFrame, time: str | None = None) -> dict[str, ColumnSummary]:
    """Returns counts and rounded quantiles of the training features, but no category, minimum or maximum.

    `time` is the name of a column that orders the rows in time. It gets no quantiles.
    """
    return {column.name: _summarize_column(column, is_time=column.name == time) for column in X}


def get_stored_summaries(model: Any) -> dict[str, ColumnSummary]:
    """Returns the summaries that `gsml train` stored with the model, if any."""
    return dict(model.source_.summaries) if hasattr(model, "source_") else {}


class DriftMonitor:
    """Accumulates counts over batches, so that the result does not depend on how the rows are batched."""

    def __init__(self, summaries: Mapping[str, ColumnSummary]) -> None:
        """Without `summaries`, only unseen categories are reported."""
        self._summaries = summaries
        self._row_count = 0
        self._missing_counts: Counter[str] = Counter()
        self._range_counts: dict[str, NDArray[np.int64]] = {}
        self._batch_medians: dict[str, list[float]] = defaultdict(list)
        self._unseen_counts: Counter[str] = Counter()
        self._unseen_categories: dict[str, list[str]] = defaultdict(list)
        # The Bonferroni correction of the bound exp(-log likelihood ratio) on each test's p-value.
        test_count = sum(2 + 2 * len(summary.cut_points) for summary in summaries.values())
        self._min_log_likelihood_ratio = math.log(max(1, test_count) / _FALSE_POSITIVE_RATE)

    def add_batch(self, X: pl.DataFrame) -> None:
        self._row_count += len(X)
        for column in X:
            if (summary := self._summaries.get(name := column.name)) is None:
                continue
            self._missing_counts[name] += _count_missing(column)
            if summary.cut_points and len(values := _get_present_numbers(column)):
                counts = _count_beyond_cut_points(values, summary.cut_points)
                self._range_counts[name] = self._range_counts.get(name, 0) + counts
                self._batch_medians[name].append(float(np.quantile(values, 0.5, method="nearest")))

    @contextmanager
    def record_unseen_categories(self) -> Iterator[None]:
        """Counts each `UnseenCategoryWarning` instead of showing it. Each row must be predicted once in the block."""
        show_warning = warnings.showwarning

        def record_warning(message: Any, *arguments: Any, **keywords: Any) -> None:
            if not isinstance(message, UnseenCategoryWarning):
                return show_warning(message, *arguments, **keywords)
            self._unseen_counts[message.column] += message.row_count
            categories = {*self._unseen_categories[message.column], *message.categories}
            self._unseen_categories[message.column] = sorted(categories)[:_MAX_RETAINED_CATEGORIES]

        with warnings.catch_warnings(action="always", category=UnseenCategoryWarning):
            warnings.showwarning = record_warning
            yield

    def find_drift(self) -> list[Drift]:
        """Returns the differences between the training data and all batches so far."""
        return [*self._find_missing_drift(), *self._find_range_drift(), *self._find_unseen_categories()]

    def _has_increased(self, expected: _Proportion, actual: _Proportion, min_effect_size: float) -> bool:
        """A likelihood-ratio test of two proportions, which allows for the sampling error of both."""
        pooled = _Proportion(expected.event_count + actual.event_count, expected.row_count + actual.row_count)
        ratio = expected.compute_log_likelihood() + actual.compute_log_likelihood() - pooled.compute_log_likelihood()
        return ratio > self._min_log_likelihood_ratio and _compute_effect_size(expected, actual) >= min_effect_size

    def _find_missing_drift(self) -> Iterator[Drift]:
        for name, count in (+self._missing_counts).items():
            summary = self._summaries[name]
            expected, actual = (
                _Proportion(summary.missing_count, summary.row_count),
                _Proportion(count, self._row_count),
            )
            is_new = not expected.event_count and actual.rate > _UNOBSERVED_EVENT_COUNT / expected.row_count
            if is_new or self._has_increased(expected, actual, _MIN_RATE_EFFECT_SIZE):
                training = f"{expected.rate:.1%} of the rows" if expected.event_count else "none"
                message = f"{name!r} is missing in {count:,} row(s) ({actual.rate:.1%}), against {training} in training"
                yield Drift(name, "missing", message)

    def _find_range_drift(self) -> Iterator[Drift]:
        for name, counts in self._range_counts.items():
            summary, increases = self._summaries[name], []
            training_counts = {"below": summary.counts_below, "above": summary.counts_above}
            for (side, expected_counts), actual_counts in zip(training_counts.items(), counts.tolist(), strict=True):
                for point, expected_count, count in zip(
                    summary.cut_points, expected_counts, actual_counts, strict=True
                ):
                    expected = _Proportion(expected_count, summary.row_count - summary.missing_count)
                    actual = _Proportion(count, self._row_count - self._missing_counts[name])
                    if self._has_increased(expected, actual, _MIN_RANGE_EFFECT_SIZE):
                        text = f"{actual.rate:.0%} of its values are {side} {point:.12g}, against {expected.rate:.0%}"
                        increases.append((_compute_effect_size(expected, actual), text))
            if increases:
                message = f"{name!r} has shifted: {max(increases)[1]} in training{self._format_unit_hint(name)}"
                yield Drift(name, "range", message)

    def _format_unit_hint(self, name: str) -> str:
        cut_points, medians = self._summaries[name].cut_points, sorted(self._batch_medians[name])
        expected, actual = cut_points[len(cut_points) // 2], medians[len(medians) // 2]
        if expected and actual / expected > 0 and not 1 / _MIN_UNIT_RATIO < actual / expected < _MIN_UNIT_RATIO:
            return f"; its median is about {actual:.6g} instead of {expected:.12g}, so check its unit"
        return ""

    def _find_unseen_categories(self) -> Iterator[Drift]:
        for name, count in self._unseen_counts.items():
            if (summary := self._summaries.get(name)) and summary.singleton_count >= _MIN_SINGLETON_COUNT:
                # The Good-Turing estimate of the probability of an unseen category.
                expected = _Proportion(summary.singleton_count, summary.row_count)
                actual = _Proportion(min(count, self._row_count), self._row_count)
                if not self._has_increased(expected, actual, _MIN_RATE_EFFECT_SIZE):
                    continue
            listed = format_categories(self._unseen_categories[name])
            message = f"{count:,} row(s) have a category of {name!r} that was not seen in training: {listed}"
            yield Drift(name, "unseen", message)
