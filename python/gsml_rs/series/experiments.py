"""Each experiment yields report sections. scikit-learn's models serve only as a reference."""

import math
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl
from sklearn import ensemble, linear_model, tree

from ..estimators import DecisionTreeClassifier, LogisticRegression, RandomForestClassifier
from ..model_file import load, save
from ..report.text import Section, make_text_section
from ..report.tree_text import format_tree
from . import datasets

_REFERENCE_HEADER = ["sklearn train", "sklearn test", "agree"]


def _fit_and_score(model: Any, data: datasets.DatasetSplit) -> list[Any]:
    model.fit(data.X_train, data.y_train)
    return [model.score(data.X_train, data.y_train), model.score(data.X_test, data.y_test)]


def _compare_with_sklearn(model: Any, reference: Any, data: datasets.DatasetSplit) -> list[Any]:
    """Fits `reference`; returns its accuracies and the number of test rows on which it agrees with `model`."""
    with warnings.catch_warnings(action="ignore"):
        scores = _fit_and_score(reference, data)
    return [*scores, f"{(model.predict(data.X_test) == reference.predict(data.X_test)).sum()}/{len(data.y_test)}"]


def _describe_split(data: datasets.DatasetSplit) -> str:
    return f"{data.origin}; {len(data.y_train)} training and {len(data.y_test)} test rows"


def run_depths(data_directory: Path | None) -> Iterator[Section]:
    data, rows = datasets.load_iris(data_directory), []
    for depth in (1, 2, 3, 4, 5, None):
        model, reference = (
            DecisionTreeClassifier(max_depth=depth),
            tree.DecisionTreeClassifier(max_depth=depth, random_state=0),
        )
        rows.append([depth or "no limit", *_fit_and_score(model, data), *_compare_with_sklearn(model, reference, data)])
    yield Section(f"Accuracy by depth ({_describe_split(data)})", ["depth", "train", "test", *_REFERENCE_HEADER], rows)
    text = format_tree(DecisionTreeClassifier(max_depth=2).fit(data.X_train, data.y_train))
    yield make_text_section("The tree of depth 2", text.splitlines())


def run_titanic(data_directory: Path | None) -> Iterator[Section]:
    data, rows, fitted = datasets.load_titanic(data_directory), [], {}
    survived = data.y_test.to_numpy() == 1
    for depth in (2, 3, 5, 8):
        for class_weight in (None, "balanced"):
            params: dict[str, Any] = {"max_depth": depth, "class_weight": class_weight, "random_state": 0}
            fitted[depth, class_weight] = model = datasets.make_titanic_pipeline(DecisionTreeClassifier(**params))
            reference = datasets.make_titanic_pipeline(tree.DecisionTreeClassifier(**params))
            scores = _fit_and_score(model, data)
            true_positive_count = int((model.predict(data.X_test)[survived] == 1).sum())
            *reference_scores, agreement = _compare_with_sklearn(model, reference, data)
            rounded = [f"{score:.3f}" for score in (*scores, *reference_scores)]
            rows.append([depth, class_weight or "none", *rounded[:2], true_positive_count, *rounded[2:], agreement])
    header = ["depth", "class weight", "train", "test", "survivors found", *_REFERENCE_HEADER]
    yield Section(f"Class weights ({_describe_split(data)}, {survived.sum()} of whom survived)", header, rows)

    balanced_model = fitted[5, "balanced"]
    imputed_values = [
        ["Age", f"Pclass {key[0]}, {key[1]}", f"{age:g}"] for key, age in sorted(balanced_model["age"].medians_.items())
    ]
    imputed_values += [
        ["Age", "any other", f"{balanced_model['age'].median_:g}"],
        ["Embarked", "all", balanced_model["port"].values_["Embarked"]],
    ]
    yield Section("Imputed values", ["column", "rows", "value"], imputed_values)
    yield Section("Columns after preprocessing", [], [[", ".join(balanced_model[-1].feature_names_in_)]])

    passengers = [[1, "female", None, 0, 0, 50, "C"], [3, "male", None, 0, 0, 8, "S"]]
    with tempfile.TemporaryDirectory() as directory:
        save(balanced_model, Path(directory) / "titanic.gsml")
        loaded = load(Path(directory) / "titanic.gsml")
    labels = loaded.predict(pl.DataFrame(passengers, schema=datasets.TITANIC_FEATURES, orient="row")).tolist()
    rows = [
        [*("" if value is None else value for value in row), label]
        for row, label in zip(passengers, labels, strict=True)
    ]
    yield Section("The balanced tree of depth 5, saved and loaded", [*datasets.TITANIC_FEATURES, "prediction"], rows)


def run_models(data_directory: Path | None) -> Iterator[Section]:
    data = datasets.load_iris(data_directory)

    def make_forests(depth: int | None) -> tuple[Any, Any]:
        params: dict[str, Any] = {"max_features": 2, "max_depth": depth, "random_state": 0}
        model = RandomForestClassifier(feature_sampling="tree", voting="hard", **params)
        return model, ensemble.RandomForestClassifier(**params)

    pairs = {
        "tree, depth 2": (
            DecisionTreeClassifier(max_depth=2),
            tree.DecisionTreeClassifier(max_depth=2, random_state=0),
        ),
        "logistic regression": (
            LogisticRegression(solver="gd"),
            linear_model.LogisticRegression(C=math.inf, max_iter=1000),
        ),
        "series' forest": make_forests(None),
        "series' forest, depth 2": make_forests(2),
        "default forest": (RandomForestClassifier(), ensemble.RandomForestClassifier(random_state=0)),
    }
    rows = [
        [name, *_fit_and_score(model, data), *_compare_with_sklearn(model, reference, data)]
        for name, (model, reference) in pairs.items()
    ]
    yield Section(f"Models ({_describe_split(data)})", ["model", "train", "test", *_REFERENCE_HEADER], rows)
    losses = pairs["logistic regression"][0].losses_
    yield Section(
        "Gradient descent", ["epoch", "loss"], [[epoch, f"{losses[epoch - 1]:.9f}"] for epoch in (1, len(losses))]
    )
    columns = {name: pairs[name][0] for name in ("tree, depth 2", "series' forest", "default forest")}
    columns["sklearn forest"] = pairs["default forest"][1]
    importances = zip(data.X_train.columns, *(model.feature_importances_ for model in columns.values()), strict=True)
    yield Section(
        "Importances", ["column", *columns], [[name, *(f"{value:.6f}" for value in row)] for name, *row in importances]
    )


EXPERIMENTS: dict[str, Callable[[Path | None], Iterator[Section]]] = {
    "depths": run_depths,
    "titanic": run_titanic,
    "models": run_models,
}
