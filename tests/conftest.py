import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gsml_rs import read_table
from gsml_rs.cli import main
from samples import DATA_DIRECTORY


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "pyarrow"])
def make_frame(request):
    """Parametrizes a test over the data frame libraries."""
    return request.param


@pytest.fixture
def iris():
    frame = pd.read_csv(DATA_DIRECTORY / "iris.csv")
    return frame.iloc[:, :4], frame["species"]


@pytest.fixture
def classification_data():
    """600 rows, 6 features and 3 overlapping classes, so that every hyperparameter affects the model."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 6))
    return X, np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=600) * 0.7, [-0.8, 0.4])


@pytest.fixture
def read_columns(tmp_path):
    """Calls `read_table` on a file with the given contents, and returns lists by column name."""

    def read_contents(contents, *arguments, **options):
        (tmp_path / "table").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return read_table(tmp_path / "table", *arguments, **options).to_dict(as_series=False)

    return read_contents


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    """Runs the CLI in this process, in a temporary directory, and returns the captured output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ML_DATA_DIR", raising=False)

    def run_command(*arguments, status=0):
        monkeypatch.setattr("sys.argv", ["gsml", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr()
        assert (exit_info.value.code or 0) == status, output.err
        return output

    return run_command
