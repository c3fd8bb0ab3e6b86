"""Draws docs/speed.svg from docs/performance.csv, and prints the figures of that file's summary table."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
# The label of each metric in the chart.
CHART_METRICS = {
    "forest fit": "classification forest, fit",
    "batch predict": "classification forest, predict",
    "fit_all": "regression forest, fit",
    "predict": "regression forest, predict",
    "boosting fit": "boosting, fit",
    "boosting predict": "boosting, predict",
}


def main() -> None:
    results = pd.read_csv(DOCS_DIRECTORY / "performance.csv")
    ratios = results.groupby("metric", sort=False)["ratio"]
    means = ratios.agg(lambda values: np.exp(np.log(values).mean()))
    worst = results.loc[ratios.idxmin()].set_index("metric")
    baselines = results.groupby("metric")["baseline_name"].agg(lambda names: names.mode()[0])
    print(worst[["ratio", "workload"]].assign(mean=means, tables=ratios.size(), baseline=baselines).to_string())

    figure = Figure((7.5, 3.2), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh([f"{label}: {means[name]:.1f}x" for name, label in CHART_METRICS.items()], means[[*CHART_METRICS]])
    for position, name in enumerate(CHART_METRICS):
        values = ratios.get_group(name)
        (points,) = ax.plot(values, np.full(len(values), position), "o", color="#1a202c", markersize=3)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.invert_yaxis()
    ax.set_xlabel("speedup over the fastest competing library, on 2 threads")
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend([bars, points], ["geometric mean", "one table"], frameon=False, loc="outside upper center", ncols=2)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(DOCS_DIRECTORY / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
