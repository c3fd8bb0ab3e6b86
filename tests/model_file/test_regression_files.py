"""Model files of regressors and extra-trees."""

import json

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import gsml_rs as g
from gsml_rs.model_file import container
from samples import MODEL_DIRECTORY, make_mixed_dataset, make_mixed_regression_dataset, make_regressors

X, Y = make_mixed_regression_dataset()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize("name", make_regressors())
def test_a_regressor_round_trips(name, path):
    g.save(model := make_regressors()[name].fit(X, Y), path)
    contents, loaded = path.read_bytes(), g.load(path)
    assert repr(loaded) == repr(model)
    assert np.array_equal(loaded.predict(X), model.predict(X))
    g.save(loaded, path)
    assert path.read_bytes() == contents


@pytest.mark.parametrize("model", [g.ExtraTreeClassifier(), g.ExtraTreesClassifier(3)], ids=repr)
def test_an_extra_trees_classifier_round_trips(model, path):
    g.save(model.fit(*make_mixed_dataset()), path)
    assert type(g.load(path)) is type(model)
    assert np.array_equal(g.load(path).predict_proba(X), model.predict_proba(X))


def test_a_loaded_forest_recomputes_its_out_of_bag_results(path):
    y, weights = np.column_stack([Y, -Y]), np.arange(len(Y)) % 3
    g.save(forest := g.RandomForestRegressor(6, oob_score=True).fit(X, y, weights), path)
    loaded = g.load(path)
    assert (loaded.oob_score_, loaded.n_outputs_) == (forest.oob_score_, 2)
    assert np.array_equal(loaded.feature_importances_, forest.feature_importances_)
    np.testing.assert_array_equal(loaded.get_oob_prediction(X, y, weights), forest.oob_prediction_)
    with pytest.raises(AttributeError, match="get_oob_prediction"):
        _ = loaded.oob_prediction_
    with pytest.raises(ValueError, match="sample_weight"):
        loaded.get_oob_prediction(X, y)


def test_leaf_targets_are_stored_only_on_request(path):
    forest = g.RandomForestRegressor(4, min_samples_leaf=10).fit(X, Y)
    g.save(make_pipeline(forest), path, store_leaf_targets=True)
    size, loaded = path.stat().st_size, g.load(path)[-1]
    assert np.array_equal(loaded.predict_quantiles(X, [0.1, 0.9]), forest.predict_quantiles(X, [0.1, 0.9]))
    g.save(make_pipeline(forest), path)
    assert path.stat().st_size < size
    loaded = g.load(path)[-1]
    assert (forest._supports_quantiles, loaded._supports_quantiles) == (True, False)
    with pytest.raises(ValueError, match="store_leaf_targets=True"):
        loaded.predict_quantiles(X, [0.5])
    with pytest.raises(ValueError, match="loaded without them"):
        g.save(loaded, path, store_leaf_targets=True)
    with pytest.raises(ValueError, match="store_leaf_targets must be True or False"):
        g.save(forest, path, store_leaf_targets="yes")


def test_leaves_with_one_target_need_no_stored_targets(path):
    g.save(forest := g.RandomForestRegressor(4).fit(X, Y), path)
    assert np.array_equal(g.load(path).predict_quantiles(X, [0.1, 0.9]), forest.predict_quantiles(X, [0.1, 0.9]))


def test_a_format_1_tree_gets_the_default_of_later_parameters():
    parameters = g.load(MODEL_DIRECTORY / "v1_tree.gsml").get_params()
    assert (parameters["splitter"], parameters["monotonic_cst"]) == ("best", None)


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ({'["outputs", 1]': '["outputs", 2]'}, "corrupt: trees must be consistent"),
        ({'["outputs", 1]': '["outputs", true]'}, "corrupt: outputs must be an integer"),
        ({'["outputs", 1], ': "", ', ["outputs", 1]': ""}, "corrupt: the key 'outputs' is missing"),
        ({'["grown_by", "squared_error"]': '["grown_by", "gini"]'}, "no criterion 'gini'"),
        (
            {"Regressor": "Classifier", "squared_error": "gini", '["outputs", 1]': '["classes", {"objects": ["a"]}]'},
            "corrupt: trees must be consistent",
        ),
    ],
)
def test_an_inconsistent_header(path, replacements, message):
    g.save(g.DecisionTreeRegressor().fit(X, Y), path)
    _, header, blobs = container.read_container(path)
    text = json.dumps(header)
    for old, new in replacements.items():
        text = text.replace(old, new)
    container.write_container(path, json.loads(text), blobs)
    with pytest.raises(ValueError, match=message):
        g.load(path)
