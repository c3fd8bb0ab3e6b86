"""Interrupts, I/O failures, and input that exceeds a size or memory limit."""

import gzip
import os
import signal
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import gsml_rs as g
from gsml_rs import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and resource limits")


def run_python(code, directory):
    prelude = "import os, resource, signal, numpy as np, gsml_rs as g\n"
    return subprocess.run(
        [sys.executable, "-c", prelude + code], cwd=directory, capture_output=True, text=True, timeout=120
    )


@pytest.fixture(scope="module")
def long_calls():
    """Calls that run for many seconds unless interrupted."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 8)), rng.integers(0, 4, 20_000)
    forest, large_batch = g.RandomForestClassifier(300).fit(X, y), np.broadcast_to(X[0], (20_000_000, 8))
    deep_tree_data = np.arange(200_000.0)[:, None], np.arange(200_000) % 2
    wide_data = rng.normal(size=(3000, 3000)), np.arange(3000) % 500
    return {
        "tree": lambda: g.DecisionTreeClassifier().fit(*deep_tree_data),
        "20,000 classes": lambda: g.DecisionTreeClassifier().fit(X, np.arange(20_000)),
        "20,000 classes, entropy": lambda: g.RandomForestClassifier(criterion="entropy").fit(X, np.arange(20_000)),
        "one large tree of a forest": lambda: g.RandomForestClassifier(2, bootstrap=False).fit(*deep_tree_data),
        "per-tree feature sampling": lambda: g.RandomForestClassifier(900_000, feature_sampling="tree").fit(X, y),
        "gradient descent": lambda: g.LogisticRegression(solver="gd", max_iter=10**9).fit(X, y),
        "L-BFGS": lambda: g.LogisticRegression(C=1e6, tol=0).fit(*wide_data),
        "concurrent validation folds": lambda: g.GradientBoostingClassifier(
            10**7, n_iter_no_change=10**7, n_jobs=2
        ).fit(X[:300], y[:300]),
        "predict": lambda: forest.predict(large_batch),
        "predict_proba": lambda: forest.predict_proba(large_batch),
        "shap": lambda: forest.shap_values(X),
        "permutation": lambda: [forest.oob_permutation_importances(X, y) for _ in range(200)],
    }


def is_interruptible(call):
    """Sends SIGINT during `call`, and returns whether it raised KeyboardInterrupt within 3 seconds."""
    timer, start = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)), time.monotonic()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    return time.monotonic() - start < 3


def test_ctrl_c_stops_every_long_call(long_calls):
    assert [name for name, call in long_calls.items() if not is_interruptible(call)] == []


def test_an_interrupted_boosting_fit_keeps_the_previous_model(classification_data):
    model = g.GradientBoostingClassifier(2, early_stopping=False).fit(*classification_data)
    assert is_interruptible(lambda: model.set_params(n_estimators=100_000).fit(*classification_data))
    assert model.n_estimators_ == 2


def test_an_interrupted_fit_keeps_the_previous_model(classification_data):
    forest = g.RandomForestClassifier(3).fit(*classification_data)
    expected = forest.predict_proba(classification_data[0])
    assert is_interruptible(
        lambda: forest.set_params(n_estimators=900_000).fit(classification_data[0][:, :2], classification_data[1])
    )
    assert np.array_equal(forest.predict_proba(classification_data[0]), expected)
    assert np.array_equal(
        forest.set_params(n_estimators=3).fit(*classification_data).predict_proba(classification_data[0]), expected
    )


FIT_SCRIPT = "model = g.RandomForestClassifier().fit(np.arange(200.)[:, None], np.arange(200) % 2)\n"


def test_a_full_disk_during_save_keeps_the_existing_file(tmp_path):
    (tmp_path / "model").write_text("old")
    limit_script = (
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); g.save; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))\n"
    )
    assert "OSError" in run_python(FIT_SCRIPT + limit_script + "g.save(model, 'model')", tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_sigkill_during_save_keeps_the_existing_file(tmp_path):
    (tmp_path / "model").write_text("old")
    kill_script = "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)\n"
    assert run_python(FIT_SCRIPT + kill_script + "g.save(model, 'model')", tmp_path).returncode == -signal.SIGKILL
    assert (tmp_path / "model").read_text() == "old"


def test_a_closed_pipe_exits_without_a_traceback(run_cli):
    Path("t.csv").write_text("x,y\n" + "0,a\n1,b\n" * 100_000)
    run_cli("train", "t.csv", "--target", "y", "--model", "tree", "--out", "m")
    command = [sys.executable, "-m", "gsml_rs", "predict", "m", "t.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


MEMORY_LIMIT_SCRIPT = """
import polars
g.read_table, g.load, g.RandomForestClassifier(2).fit([[0], [1]], [0, 1]), polars.read_csv(b"a\\n1")
make_zeros = lambda *shape: np.broadcast_to(0.0, shape)
data = np.random.default_rng(0).random((20_000, 2)), np.arange(20_000)
used_bytes = int(open("/proc/self/statm").read().split()[0]) * 4096
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + (1 << 30),) * 2)
for call in {calls!r}:
    try:
        eval(call)
        print("no error")
    except (ValueError, MemoryError) as error:
        print("MemoryError" if isinstance(error, MemoryError) else error)
"""


def test_exceeding_a_limit_raises_a_clear_error_within_1_gib(tmp_path):
    with gzip.open(tmp_path / "line", "wb", 1) as line:
        line.write(b"a" * (limits.MAX_LINE_CHARACTERS * 2))
    (tmp_path / "wide").write_text("a," * limits.FILE_COLUMNS.maximum + "a\n")
    with xlsxwriter.Workbook(tmp_path / "corners") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", 1), sheet.write("XFD1048576", 1)
    with zipfile.ZipFile(tmp_path / "bomb", "w") as archive:
        archive.writestr("sheet.xml", b"")
        archive.filelist[0].file_size = limits.WORKBOOK_BYTES.maximum + 1
    with (tmp_path / "model").open("wb") as model:
        model.write(b"\x89GSML\r\n\x1a"), model.truncate(limits.MODEL_BYTES.maximum + 1)
    expected = {
        "g.DecisionTreeClassifier().fit(make_zeros(500_000_001, 1), make_zeros(500_000_001))": "500,000,000 rows",
        "g.DecisionTreeClassifier().fit(make_zeros(2, 10_000_001), [0, 1])": "10,000,000 columns",
        "g.DecisionTreeClassifier().fit(make_zeros(1_000_001, 1), np.arange(1_000_001))": "1000000 classes",
        "g.RandomForestClassifier(10**9).fit(*data)": "1000000 trees",
        "g.read_table('line')": "a line is longer",
        "g.read_table('wide')": "100,000 columns",
        "g.read_table('corners')": "used range",
        "g.read_table('bomb')": "uncompressed bytes",
        "g.load('model')": "32 GiB",
        "g.JavaRandom(0).permutation(2**31 - 1)": "MemoryError",
        "g.LogisticRegression().fit(make_zeros(20_000, 20_000), data[1] % 2)": "MemoryError",
        "g.DecisionTreeClassifier().fit(make_zeros(20_000, 100_000), data[1] % 2)": "MemoryError",
        "g.RandomForestClassifier(2).fit(make_zeros(50_000_000, 1), np.zeros(50_000_000, 'u1'))": "MemoryError",
        "g.DecisionTreeClassifier(max_depth=0).fit(*data).predict_proba(data[0])": "MemoryError",
        "g.RandomForestClassifier(900_000).fit(data[0], data[1] % 5)": "MemoryError",
    }
    result = run_python(MEMORY_LIMIT_SCRIPT.format(calls=list(expected)), tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    for substring, line in zip(expected.values(), result.stdout.splitlines(), strict=True):
        assert substring in line


def test_too_many_categories_are_rejected(monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", limits.CATEGORIES._replace(maximum=2))
    with pytest.raises(ValueError, match="at most 2 categories in column 'c'"):
        g.DecisionTreeClassifier().fit(pl.DataFrame({"c": list("abc")}), [0, 1, 0])
