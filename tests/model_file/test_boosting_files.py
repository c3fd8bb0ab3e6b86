"""Model files of boosted models."""

import numpy as np
import pytest

import gsml_rs as g
from gsml_rs.model_file import container
from gsml_rs.model_file.models import serialize_model
from gsml_rs.model_file.values import ValueEncoder
from samples import make_boosted_models, make_mixed_dataset

X = make_mixed_dataset()[0]
MODELS = make_boosted_models()


@pytest.mark.parametrize("name", MODELS)
def test_a_boosted_model_round_trips(name, tmp_path):
    g.save(model := MODELS[name], path := tmp_path / "model")
    contents, loaded = path.read_bytes(), g.load(path)
    assert repr(loaded) == repr(model)
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert np.array_equal(loaded.shap_values(X), model.shap_values(X))
    for attribute in ("n_estimators_", "train_losses_", "validation_losses_", "feature_importances_"):
        assert np.array_equal(getattr(loaded, attribute), getattr(model, attribute))
    g.save(loaded, path)
    assert path.read_bytes() == contents


@pytest.mark.parametrize(
    ("name", "key", "value", "message"),
    [
        ("binary", "base_scores", [np.nan], "base_scores must be finite"),
        ("binary", "base_scores", [], "number of base_scores"),
        ("binary", "classes", np.arange(3), "trees"),
        ("binary", "link", "identity", "trees"),
        ("binary", "link", "probit", "link must be one of"),
        ("multiclass", "base_scores", [0.0] * 7, "number of trees"),
        ("gamma", "base_scores", None, "base_scores"),
        ("gamma", "link", "identity", "link"),
        ("gamma", "train_losses", np.zeros(1), "train_losses"),
        ("gamma", "validation_losses", np.zeros((1, 1)), "validation_losses"),
    ],
)
def test_inconsistent_state_is_rejected(name, key, value, message, tmp_path):
    document, encoder = serialize_model(MODELS[name], False), ValueEncoder()
    document["learned"][key] = value
    container.write_container(tmp_path / "model", encoder.encode({"model": document, "source": None}), encoder.blobs)
    with pytest.raises(ValueError, match=f"is corrupt.*{message}"):
        g.load(tmp_path / "model")
