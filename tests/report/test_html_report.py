"""The HTML report, rendered in a headless browser."""

import json
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


# The frame has the width of a phone.
INSPECTION_PAGE = """<iframe src="report.html" width="375" onload="
  const page = this.contentDocument, getTexts = s => [...page.querySelectorAll(s)].map(e => e.textContent);
  const isClipped = e => {
    const text = e.getBoundingClientRect(), svg = e.closest('svg').getBoundingClientRect();
    return Math.max(svg.left - text.left, text.right - svg.right, svg.top - text.top, text.bottom - svg.bottom) > 1;
  };
  document.body.textContent = JSON.stringify({
    tags: [...new Set([...page.querySelectorAll('*')].map(e => e.localName))],
    links: [...page.querySelectorAll('*')].flatMap(e => [...e.attributes])
      .filter(a => /src|href/.test(a.name) && !a.value.startsWith('#')).length,
    clippedTexts: [...page.querySelectorAll('svg text')].filter(isClipped).map(e => e.textContent),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    tableCells: getTexts('td'), svgTexts: getTexts('svg text'), preformatted: getTexts('pre')})"></iframe>"""


def inspect_report():
    Path("probe.html").write_text(INSPECTION_PAGE)
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={Path('profile').resolve()}", "--dump-dom"]
    dom = subprocess.run([BROWSER, *flags, Path("probe.html").resolve().as_uri()], capture_output=True, timeout=120)
    return json.loads(unescape(re.search("<body>(.*)</body>", dom.stdout.decode(), re.S)[1]))


@pytest.mark.skipif(not BROWSER, reason="no Chromium is installed")
@pytest.mark.parametrize("command", ["forest", "tree", "logistic", "evaluate"])
def test_markup_in_the_data_is_escaped(run_cli, command):
    names, labels = ["<img src=x>", "$a^2$ 花弁幅"], ["<script>", "</svg><b>"]
    rows = "".join(f"{index % 2},{index % 7},{labels[index % 2]}\n" for index in range(40))
    Path("t.csv").write_text(",".join([*names, "<i>"]) + "\n" + rows, "utf-8")
    if command == "evaluate":
        run_cli("train", "t.csv", "--target", "<i>", "--out", "m")
        run_cli("evaluate", "m", "t.csv", "--report", "report.html")
    else:
        run_cli("train", "t.csv", "--target", "<i>", "--model", command, "--report", "report.html")
    page = inspect_report()
    assert not {"img", "script", "b", "i"} & set(page["tags"])
    assert page["links"] == 0
    assert {*names, *labels} <= set(page["tableCells"])
    assert {*names, *labels} <= set(page["svgTexts"])
    assert page["preformatted"][-1].endswith("--report report.html")
    assert (page["clippedTexts"], page["overflow"]) == ([], 0)


def write_loans(target):
    rng = np.random.default_rng(0)
    debt, income, is_owner = rng.normal(size=400), rng.normal(size=400), rng.random(400) < 0.5
    risk = 3 * debt - 2 * income - 2 * is_owner + rng.logistic(size=400)
    targets = {
        "binary": np.where(risk > 2, "bad", "good"),
        "multiclass": np.array(["_low " * 12, "medium", "high"])[np.digitize(risk, [-3, 2])],
        "regression": risk * 1e6,
    }
    housing = np.where(is_owner, "owner", "tenant of a furnished apartment")
    pl.DataFrame({"debt": debt, "income": income, "housing": housing, "y": targets[target]}).write_csv("t.csv")


def read_elements(pattern):
    return [unescape(text) for text in re.findall(pattern, Path("report.html").read_text("utf-8"))]


def test_overview_thresholds_and_odds_refer_to_the_positive_class(run_cli):
    write_loans("binary")
    options = ["--model", "logistic", "--threshold", "0.3", "--report", "report.html", "--json"]
    scores = json.loads(run_cli("train", "t.csv", "--target", "y", *options).out)
    task, performance, drivers = read_elements('<p class="summary">(.*?)</p>')
    assert "whether y is “bad”" in task
    assert performance.startswith("It is better than the baseline")
    assert f"{scores['roc_auc']:.1%} of the time" in performance
    assert "debt (higher values raise the probability of “bad”), income (higher values lower" in drivers
    assert read_elements("<h2>(.*?)</h2>") == [
        "Performance",
        "Thresholds",
        "What drives the predictions",
        "Diagnostics",
    ]
    assert {"ROC", "Precision and recall", "Gains", "Calibration"} <= set(read_elements(">([^<]*)</text>"))
    cells, positive_scores = read_elements("<td.*?>(.*?)</td>"), scores["test"]["classes"][0]
    index = cells.index("0.3 (in use)")
    assert cells[index + 2 : index + 4] == [f"{positive_scores[key]:.1%}" for key in ("precision", "recall")]
    # The data was generated with the coefficients 3 and -2, which the penalty shrinks.
    coefficients = [np.log(float(cells[cells.index(f"{name} (per unit)") + 1])) for name in ("debt", "income")]
    assert coefficients == pytest.approx([3, -2], rel=0.35)


def test_a_model_of_noise_is_not_called_better(run_cli):
    rng = np.random.default_rng(0)
    pl.DataFrame({"x": rng.random(200), "y": rng.integers(0, 2, 200)}).write_csv("t.csv")
    run_cli("train", "t.csv", "--target", "y", "--model", "logistic", "--report", "report.html")
    assert re.match("It is (no|not clearly) better", read_elements('<p class="summary">(.*?)</p>')[1])


@pytest.mark.skipif(not BROWSER, reason="no Chromium is installed")
@pytest.mark.parametrize("target", ["multiclass", "regression"])
def test_no_label_is_clipped_on_a_phone(run_cli, target):
    write_loans(target)
    run_cli("train", "t.csv", "--target", "y", "--model", "boosting", "--report", "report.html")
    page = inspect_report()
    assert (page["clippedTexts"], page["overflow"]) == ([], 0)
    assert "apartment" in " ".join(page["svgTexts"])


def test_drivers_are_ranked_by_their_effect_on_the_predictions(run_cli):
    """The deep splits on the continuous `noise` have a greater impurity decrease than the split on `flag`."""
    rng = np.random.default_rng(0)
    flag, noise = rng.integers(0, 2, 2000), rng.random(2000)
    y = flag + 20 * (rng.random(2000) < 0.004)
    pl.DataFrame({"flag": flag, "noise": noise, "y": y}).write_csv("t.csv")
    options = ["--task", "regression", "--model", "tree", "--report", "report.html", "--json"]
    impurities = json.loads(run_cli("train", "t.csv", "--target", "y", *options).out)["importances"]
    assert impurities["noise"] > impurities["flag"]
    assert "depend most on flag" in read_elements('<p class="summary">(.*?)</p>')[2]
