"""Out-of-bag permutation importances."""

import math

import numpy as np
import pandas as pd
import pytest

import gsml_rs as g
from samples import make_mixed_dataset


@pytest.mark.parametrize("max_rows", [None, 40])
def test_importances_equal_the_accuracy_decrease_of_each_tree(max_rows):
    X, y = make_mixed_dataset(400)
    forest, generator = g.RandomForestClassifier(3).fit(X, y), g.JavaRandom(9)
    result = forest.oob_permutation_importances(X, y, random_state=9, max_rows=max_rows)
    for tree, sample, importances in zip(
        forest.estimators_, forest.estimators_samples_, result.importances.T, strict=True
    ):
        rows = np.setdiff1d(np.arange(400), sample)
        rows = rows[:: math.ceil(len(rows) / (max_rows or 400))]
        source_rows = rows[g.JavaRandom(generator.next_long()).permutation(len(rows))]
        permuted_scores = [tree.score(X[rows].with_columns(column[source_rows]), y[rows]) for column in X]
        assert importances == pytest.approx(tree.score(X[rows], y[rows]) - np.array(permuted_scores))
    assert result.importances_std == pytest.approx(result.importances.std(axis=1))


def test_noise_features_have_near_zero_importance():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"signal": rng.integers(0, 2, 4000), "noise": rng.random(4000), "id": rng.integers(0, 200, 4000).astype(str)}
    )
    y = X["signal"] ^ (rng.random(4000) < 0.2)
    means = g.RandomForestClassifier(40).fit(X, y).oob_permutation_importances(X, y).importances_mean
    assert means[0] > 0.1
    assert means[1:] == pytest.approx([0, 0], abs=0.01)


def test_data_other_than_the_training_data_is_rejected(classification_data):
    (X, y), forest = classification_data, g.RandomForestClassifier(3).fit(*classification_data)
    for other_data in ((X[1:], y[1:]), (X[::-1], y[::-1]), (X + 1e-9, y), (X, np.roll(y, 1)), (X, y + 1)):
        with pytest.raises(ValueError, match="trained on"):
            forest.oob_permutation_importances(*other_data)
