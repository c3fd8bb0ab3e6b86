"""The series' two datasets, with its train-test splits."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from sklearn.pipeline import Pipeline

from ..model_selection import train_test_split
from ..preprocessing import DummyEncoder, GroupMedianImputer, MeanImputer, MostFrequentImputer
from ..table import ReadOptions, read_file, read_table

_BUNDLED_DATA_DIRECTORY = Path(__file__).parent / "data"
TITANIC_FEATURES = ["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]


@dataclass(frozen=True)
class DatasetSplit:
    origin: str
    X_train: pl.DataFrame
    X_test: pl.DataFrame
    y_train: pl.Series
    y_test: pl.Series


def load_iris(data_directory: Path | None) -> DatasetSplit:
    """The target is the last column. Missing values are imputed with the training mean."""
    path = (data_directory or _BUNDLED_DATA_DIRECTORY) / "iris.csv"
    frame = read_table(path)
    X_train, X_test, y_train, y_test = train_test_split(frame[:, :-1], frame.to_series(-1), test_size=0.3)
    imputer = MeanImputer(X_train.columns).fit(X_train)
    origin = str(path) if data_directory else "the public iris table"
    return DatasetSplit(origin, imputer.transform(X_train), imputer.transform(X_test), y_train, y_test)


def load_titanic(data_directory: Path | None) -> DatasetSplit:
    path = data_directory / "Survived.csv" if data_directory else _BUNDLED_DATA_DIRECTORY / "titanic.csv"
    frame = read_file(path, ReadOptions(target="Survived", columns=TITANIC_FEATURES)).frame
    parts = train_test_split(frame[TITANIC_FEATURES], frame["Survived"], test_size=0.2)
    return DatasetSplit(str(path) if data_directory else "the public Titanic table", *parts)


def make_titanic_pipeline(model: object) -> Pipeline:
    return Pipeline(
        [
            ("age", GroupMedianImputer("Age", by=["Pclass", "Sex"])),
            ("port", MostFrequentImputer(["Embarked"])),
            ("dummies", DummyEncoder(["Sex", "Embarked"])),
            ("model", model),
        ]
    )
