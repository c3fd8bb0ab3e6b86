"""Round trips through `save` and `load`, and corrupt files."""

import contextlib
import hashlib
import pickle
import random
import struct
from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import gsml_rs as g
from samples import MODEL_DIRECTORY, make_estimators, make_mixed_dataset

X, Y = make_mixed_dataset()


def recompute_checksum(contents):
    return contents[:-32] + hashlib.sha256(contents[:-32]).digest()


@pytest.mark.parametrize("name", make_estimators())
def test_round_trip_preserves_the_model_and_its_bytes(name, tmp_path):
    model, path = make_estimators()[name].fit(X, Y), tmp_path / "new" / "directory" / "model.gsml"
    g.save(model, path)
    loaded = g.load(path)
    assert repr(loaded) == repr(model)
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    for attribute in ("classes_", "feature_names_in_", "feature_importances_", "oob_score_", "estimators_features_"):
        assert np.array_equal(getattr(loaded, attribute, None), getattr(model, attribute, None))
    for equivalent_model in (loaded, make_estimators()[name].fit(X, Y)):
        g.save(equivalent_model, tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_any_truncation_or_changed_byte_is_rejected(tmp_path):
    original, path = (MODEL_DIRECTORY / "v1_tree.gsml").read_bytes(), tmp_path / "model"
    for offset in range(len(original)):
        for contents in (original[:offset], original[:offset] + bytes([original[offset] ^ 1]) + original[offset + 1 :]):
            path.write_bytes(contents)
            with pytest.raises(ValueError, match=r"corrupt|not a gsml_rs model"):
                g.load(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", make_estimators())
def test_corruption_with_a_valid_checksum_is_rejected_or_gives_valid_probabilities(name, tmp_path):
    original, path, rng, rejected_count = (
        (MODEL_DIRECTORY / f"v1_{name}.gsml").read_bytes(),
        tmp_path / "model",
        random.Random(0),
        0,
    )
    for _ in range(600):
        contents = bytearray(original)
        contents[rng.randrange(12, len(original) - 32)] = rng.choice([rng.randrange(256), *b"019-"])
        path.write_bytes(recompute_checksum(bytes(contents)))
        try:
            model = g.load(path)
        except ValueError:
            rejected_count += 1
            continue
        with contextlib.suppress(ValueError):
            assert model.predict_proba(X[:9]).sum(axis=1) == pytest.approx(1)
    assert rejected_count > 100


def test_wrong_signature_and_newer_format_are_reported(tmp_path):
    path, original = tmp_path / "model", (MODEL_DIRECTORY / "v1_tree.gsml").read_bytes()
    path.write_bytes(pickle.dumps(g.DecisionTreeClassifier()))
    with pytest.raises(ValueError, match="not a gsml_rs model"):
        g.load(path)
    path.write_bytes(recompute_checksum(original[:8] + b"\x63" + original[9:]))
    with pytest.raises(ValueError, match="format 99, newer"):
        g.load(path)


def test_a_failed_save_keeps_the_existing_file(tmp_path, classification_data):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(ValueError, match=r"'minmaxscaler'.*MinMaxScaler"):
        g.save(make_pipeline(MinMaxScaler(), g.LogisticRegression()).fit(*classification_data), path)
    with pytest.raises(NotFittedError):
        g.save(g.DecisionTreeClassifier(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_threshold_outside_the_date_range_is_formatted_as_a_number(tmp_path):
    tree = g.DecisionTreeClassifier().fit(pl.DataFrame({"day": [date(1970, 1, 1), date(1970, 1, 3)]}), [0, 1])
    g.save(tree, path := tmp_path / "model")
    path.write_bytes(
        recompute_checksum(path.read_bytes().replace(struct.pack("<d", 86400e6), struct.pack("<d", 2.0**120)))
    )
    assert g.format_tree(g.load(path)).startswith(f"day <= {2**120}.0000")
