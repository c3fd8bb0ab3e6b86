"""Reporting drift once for a file, instead of once for each batch."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ..evaluation.drift import DriftMonitor
from ..table.formats import ColumnSummary
from .output import print_diagnostic


@contextmanager
def report_drift(summaries: Mapping[str, ColumnSummary]) -> Iterator[DriftMonitor]:
    """Prints the drift of the batches that are added, and the unseen categories of the rows that are predicted."""
    monitor = DriftMonitor(summaries)
    with monitor.record_unseen_categories():
        yield monitor
    for drift in monitor.find_drift():
        print_diagnostic(f"note: {drift.message}")
