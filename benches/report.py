"""Collects and prints the benchmark results."""

import csv
import statistics
from collections import defaultdict
from pathlib import Path

CSV_HEADER = ["metric", "workload", "ratio", "gsml_rs", "baseline", "baseline_name"]


class Report:
    """The ratio of the best baseline's time or size to that of gsml_rs, by metric and workload."""

    def __init__(self, csv_path: Path | None = None) -> None:
        self._csv_path = csv_path
        self.ratios: dict[str, dict[str, float]] = defaultdict(dict)
        self._decimals: dict[str, int] = {}

    def add_result(
        self,
        metric: str,
        workload_name: str,
        gsml_value: float,
        baseline_values: dict[str, float],
        *,
        decimals: int = 1,
    ) -> None:
        """Record and print one comparison. Lower values are better."""
        if not baseline_values:
            print(f"{workload_name:28} {metric:19} no baseline  gsml_rs {gsml_value:.3g}", flush=True)
            return
        self._decimals[metric] = decimals
        ranking = sorted(baseline_values, key=baseline_values.__getitem__)
        baselines = "  ".join(f"{name} {baseline_values[name]:.3g}" for name in ranking)
        self.ratios[metric][workload_name] = ratio = min(baseline_values.values()) / gsml_value
        print(
            f"{workload_name:28} {metric:19} {ratio:6.{decimals}f}x  gsml_rs {gsml_value:.3g}  {baselines}", flush=True
        )
        if self._csv_path:
            values = [f"{value:.4g}" for value in (ratio, gsml_value, baseline_values[ranking[0]])]
            with self._csv_path.open("a", newline="") as file:
                rows = [CSV_HEADER] * (file.tell() == 0) + [[metric, workload_name, *values, ranking[0]]]
                csv.writer(file, lineterminator="\n").writerows(rows)

    def print_summary(self) -> None:
        for metric, ratios in self.ratios.items():
            worst = min(ratios, key=ratios.__getitem__)
            mean = statistics.geometric_mean(ratios.values())
            mean_text, worst_text = (f"{ratio:.{self._decimals[metric]}f}x" for ratio in (mean, ratios[worst]))
            print(f"{metric:19} geometric mean {mean_text} over {len(ratios)}, minimum {worst_text} ({worst})")


def print_scores(workload_name: str, score_name: str, scores: dict[str, float]) -> None:
    values = "  ".join(f"{library} {score:.4f}" for library, score in scores.items())
    print(f"{workload_name:28} {score_name}  {values}")
