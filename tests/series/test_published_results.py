"""The results published in the article series that gsml_rs reproduces (docs/series.md)."""

import os
from pathlib import Path

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import gsml_rs as g
from gsml_rs.series import EXPERIMENTS, datasets
from samples import DATA_DIRECTORY

BOOK_DATA_DIRECTORY = os.environ.get("ML_DATA_DIR")
EXPECTED = {
    "public": {
        "depths": [(0.6762, 0.6444), (0.9524, 0.9778), (0.9810, 0.9778), (0.9905, 0.9778), (1, 0.9778), (1, 0.9778)],
        "splits": [("petal_length", 0.2288), ("petal_width", 0.64585)],
        "gradient_descent": {5000: (0.9714, 0.9778)},
        "forest": {None: (1, 0.9556), 2: (0.9524, 0.9778)},
        "importances": approx([0.108700, 0.065329, 0.469919, 0.356052], abs=5e-7),
    },
    "book": {
        "depths": [
            (0.6762, 0.6444),
            (0.9333, 0.9556),
            (0.9524, 0.9556),
            (0.9619, 0.9556),
            (0.981, 0.9333),
            (1, 0.9333),
        ],
        "splits": [("花弁幅", 0.2950), ("花弁幅", 0.6500)],
        "gradient_descent": {5000: (0.9143, 0.9111), 1000: (0.9238, 0.9111)},
        "forest": {None: (1, 0.9333), 2: (0.9429, 0.9556)},
        "importances": approx([0.1882, 0.1271, 0.2708, 0.4140], abs=0.002),
    },
}
REQUIRES_BOOK_DATA = pytest.mark.skipif(
    not BOOK_DATA_DIRECTORY, reason="the textbook's files cannot be redistributed; set ML_DATA_DIR"
)


@pytest.fixture(params=["public", pytest.param("book", marks=REQUIRES_BOOK_DATA)])
def iris_case(request):
    return datasets.load_iris(Path(BOOK_DATA_DIRECTORY) if request.param == "book" else None), EXPECTED[request.param]


def fit_and_score(model, data, digits=4):
    model.fit(data.X_train, data.y_train)
    return round(model.score(data.X_train, data.y_train), digits), round(model.score(data.X_test, data.y_test), digits)


def test_iris_trees(iris_case):
    data, expected = iris_case
    assert (len(data.y_train), len(data.y_test)) == (105, 45)
    assert [
        fit_and_score(g.DecisionTreeClassifier(max_depth=depth), data) for depth in (1, 2, 3, 4, 5, None)
    ] == expected["depths"]
    nodes = g.DecisionTreeClassifier(max_depth=2).fit(data.X_train, data.y_train).get_nodes()
    splits = [
        (data.X_train.columns[node.column], round(node.threshold, 5)) for node in nodes if hasattr(node, "column")
    ]
    assert splits == expected["splits"]


def test_iris_gradient_descent(iris_case):
    data, expected = iris_case
    for epochs, accuracies in expected["gradient_descent"].items():
        assert fit_and_score(g.LogisticRegression(solver="gd", max_iter=epochs), data) == accuracies


def test_iris_gradient_descent_losses():
    data = datasets.load_iris(None)
    losses = g.LogisticRegression(solver="gd").fit(data.X_train, data.y_train).losses_
    assert (len(losses), losses[0], losses[-1]) == (
        5000,
        approx(1.098612289, abs=5e-10),
        approx(0.077941083, abs=5e-10),
    )


def test_iris_forest(iris_case):
    data, expected = iris_case
    forest = g.RandomForestClassifier(max_features=2, feature_sampling="tree", voting="hard")
    for depth in (2, None):
        assert fit_and_score(forest.set_params(max_depth=depth), data) == expected["forest"][depth]
    assert forest.feature_importances_ == expected["importances"]


@pytest.mark.parametrize(
    ("depth", "unweighted", "balanced"),
    [
        (2, (0.803, 0.765, 41), (0.754, 0.737, 68)),
        (3, (0.824, 0.810, 59), (0.796, 0.771, 69)),
        (5, (0.854, 0.799, 59), (0.848, 0.804, 65)),
        (8, (0.903, 0.816, 60), (0.903, 0.827, 58)),
    ],
)
def test_titanic_class_weights(depth, unweighted, balanced):
    data = datasets.load_titanic(None)
    for class_weight, expected in ((None, unweighted), ("balanced", balanced)):
        model = datasets.make_titanic_pipeline(g.DecisionTreeClassifier(max_depth=depth, class_weight=class_weight))
        assert (*fit_and_score(model, data, 3), (model.predict(data.X_test) & data.y_test.to_numpy()).sum()) == expected


def test_titanic_pipeline_state_and_predictions(tmp_path, make_frame):
    data = datasets.load_titanic(None)
    assert (len(data.y_train), len(data.y_test), data.y_test.sum(), data.y_train.sum()) == (712, 179, 79, 342 - 79)
    model = datasets.make_titanic_pipeline(g.DecisionTreeClassifier(max_depth=5, class_weight="balanced"))
    g.save(model.fit(make_frame(data.X_train.to_dict(as_series=False)), data.y_train), tmp_path / "model")
    model = g.load(tmp_path / "model")
    medians = {(1, "male"): 45, (2, "female"): 28, (3, "male"): 25, (3, "female"): 22}
    assert medians.items() <= model["age"].medians_.items()
    assert (model["age"].median_, model["port"].values_) == (28, {"Embarked": "S"})
    assert " ".join(model[:-1].get_feature_names_out()) == "Pclass Age SibSp Parch Fare Sex_male Embarked_Q Embarked_S"
    values = [[1, 3], ["female", "male"], [None, None], [0, 0], [0, 0], [50, 8], ["C", "S"]]
    assert model.predict(make_frame(dict(zip(datasets.TITANIC_FEATURES, values, strict=True)))).tolist() == [1, 0]


def test_files_in_the_textbook_format_are_read(tmp_path):
    rows = [
        f"{'' if index == 4 else index % 3},{index % 5},{index % 7},{index / 100},{'甲乙'[index >= 50]}"
        for index in range(100)
    ]
    (tmp_path / "iris.csv").write_text("\n".join(["がく片長さ,がく片幅,花弁長さ,花弁幅,種類", *rows]), "utf-8-sig")
    (tmp_path / "Survived.csv").write_text((DATA_DIRECTORY / "titanic.csv").read_text(), "utf-8-sig")
    data = datasets.load_iris(tmp_path)
    assert pl.concat([data.X_train, data.X_test]).null_count().row(0) == (0, 0, 0, 0)
    table, tree = EXPERIMENTS["depths"](tmp_path)
    assert str(tmp_path / "iris.csv") in table.title
    assert tree.rows[0][0].startswith("花弁幅 <= 0.")
    assert next(EXPERIMENTS["titanic"](tmp_path)).rows[0][:5] == [2, "none", "0.803", "0.765", 41]


def test_packaged_data_equals_the_data_directory():
    packaged_directory = Path(datasets.__file__).parent / "data"
    assert {path.name: path.read_bytes() for path in packaged_directory.iterdir()} == {
        path.name: path.read_bytes() for path in DATA_DIRECTORY.iterdir()
    }
