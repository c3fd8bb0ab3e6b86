"""The documentation's examples run, and its relative links resolve."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest

from samples import DATA_DIRECTORY

PAGES = [DATA_DIRECTORY.parent / "README.md", *sorted((DATA_DIRECTORY.parent / "docs").glob("*.md"))]
EXAMPLE_PATTERN = re.compile(r"^```(python|console)\n(.*?)^```", re.M | re.S)


def write_download_substitutes():
    """Writes small tables with the file and column names of those that the README downloads."""
    signal, noise = np.random.default_rng(0).random((2, 200))
    labels = np.where(signal + noise > 1.4, "yes", "no")
    pl.DataFrame({"balance": signal, "duration": noise, "y": labels}).write_csv("bank-full.csv", separator=";")
    pl.DataFrame({"carat": signal, "price": 4000 * signal + 500 * noise}).write_csv("diamonds.csv")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE_PATTERN.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, run_cli):
    matplotlib.use("agg")
    shutil.copytree(DATA_DIRECTORY, "data")
    write_download_substitutes()
    namespace = {}
    for language, code in EXAMPLE_PATTERN.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, namespace)
            continue
        for line in code.splitlines():
            arguments = shlex.split(line.removeprefix("$ gsml"))
            assert run_cli(*arguments).out or Path(arguments[-1]).stat().st_size


def test_relative_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_link_anchors_resolve():
    def get_anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    links = [
        (page.parent / (path or page.name), anchor)
        for page in [*PAGES, DATA_DIRECTORY.parent / "CHANGELOG.md"]
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text("utf-8"))
    ]
    assert [(page.name, anchor) for page, anchor in links if anchor not in get_anchors(page)] == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text("utf-8")] == []
