"""Format 2 stores no per-row training data, and detects files from a newer release."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from fitted_state import make_sample_weights, make_training_data

import gsml_rs as g
from gsml_rs.model_file import container
from samples import MODEL_DIRECTORY, MODEL_PATHS, make_mixed_dataset


def save_and_load(model, path):
    g.save(model, path)
    return g.load(path)


def test_categories_of_unused_features_are_not_stored(tmp_path):
    X = pl.DataFrame({"email": [f"user{row}@example.org" for row in range(50)], "x": np.arange(50) % 2})
    forest = g.RandomForestClassifier(5, max_features=None).fit(X, X["x"])
    loaded = save_and_load(forest, tmp_path / "model")
    assert b"example.org" not in (tmp_path / "model").read_bytes() + pickle.dumps(forest)
    assert loaded.predict(X.with_columns(email=pl.lit("new"))).tolist() == X["x"].to_list()
    assert loaded.oob_permutation_importances(X, X["x"]).importances_mean[0] == 0


def test_file_size_is_independent_of_the_row_count(tmp_path):
    X = np.random.default_rng(0).random((20_000, 2))
    g.save(g.RandomForestClassifier(2, max_depth=1, oob_score=True).fit(X, X[:, 0] > 0.5, X[:, 1]), tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 2000


@pytest.mark.parametrize("feature_sampling", ["split", "tree"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_loaded_forest_takes_its_weights_as_an_argument(tmp_path, feature_sampling, class_weight):
    (X, y), weights = make_mixed_dataset(), make_sample_weights(120)
    forest = g.RandomForestClassifier(7, oob_score=True, class_weight=class_weight, feature_sampling=feature_sampling)
    loaded = save_and_load(forest.fit(X, y, weights), tmp_path / "model")
    np.testing.assert_array_equal(loaded.get_oob_decision_function(X, y, weights), forest.oob_decision_function_)
    np.testing.assert_array_equal(loaded.get_estimators_samples(y, weights), forest.estimators_samples_)
    np.testing.assert_array_equal(loaded.estimators_features_, forest.estimators_features_)
    np.testing.assert_array_equal(
        loaded.oob_permutation_importances(X, y, sample_weight=weights).importances,
        forest.oob_permutation_importances(X, y).importances,
    )
    for other_weights in (None, weights[::-1]):
        with pytest.raises(ValueError, match="sample_weight"):
            loaded.oob_permutation_importances(X, y, other_weights)
    for name, method in [("estimators_samples_", "get_estimators_samples"), ("oob_decision_function_", "get_oob")]:
        with pytest.raises(AttributeError, match=method):
            getattr(loaded, name)


def test_class_weights_need_no_argument(tmp_path):
    X, y = make_mixed_dataset()
    forest = g.RandomForestClassifier(7, oob_score=True, class_weight="balanced").fit(X, y)
    actual = save_and_load(forest, tmp_path / "model").get_oob_decision_function(X, y)
    np.testing.assert_array_equal(actual, forest.oob_decision_function_)


@pytest.mark.parametrize(
    "path", [path for path in MODEL_PATHS if "command" not in path.stem], ids=lambda path: path.stem
)
def test_a_format_1_model_can_be_saved_again(path, tmp_path):
    model, (X, _) = g.load(path), make_training_data(path.stem)
    np.testing.assert_array_equal(save_and_load(model, tmp_path / "model").predict_proba(X), model.predict_proba(X))


def test_a_format_1_forest_keeps_its_samples_when_saved_again(tmp_path):
    model = g.load(MODEL_DIRECTORY / "v1_forest.gsml")
    actual = save_and_load(model, tmp_path / "model").get_estimators_samples(make_mixed_dataset()[1])
    np.testing.assert_array_equal(actual, model.estimators_samples_)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"RandomForestClassifier"', '"FutureClassifier"'),
        ('"ccp_alpha"', '"future_parameter"'),
        ('"fingerprint"', '"future_attribute"'),
        ('["grown_by", "gini"]', '["grown_by", "future"]'),
        ('"boolean"', '"future_kind"'),
        ('{"tuple"', '{"future_type"'),
    ],
)
def test_unknown_names_come_from_a_newer_version(tmp_path, old, new):
    g.save(g.RandomForestClassifier(2).fit(*make_mixed_dataset()), path := tmp_path / "model")
    _, header, blobs = container.read_container(path)
    container.write_container(path, json.loads(json.dumps(header).replace(old, new)), blobs)
    with pytest.raises(ValueError, match=r"written by a newer version.*[fF]uture"):
        g.load(path)
