"""Voting, out-of-bag scores and importances, against aggregates of the individual trees."""

from collections import Counter

import numpy as np
import pytest

from gsml_rs import DecisionTreeClassifier, RandomForestClassifier, load, save


@pytest.mark.parametrize("distinct_weight_count", [2, 256, 257])
def test_a_forest_copies_its_sample_weights(distinct_weight_count, tmp_path):
    """With a constant feature, each tree is one leaf that holds the class proportions of its bootstrap sample."""
    y = np.random.default_rng(0).integers(0, 2, 1000)
    X, weights = np.zeros((1000, 1)), np.resize(np.linspace(3, 0, distinct_weight_count), 1000)
    forest = RandomForestClassifier(4).fit(X, y, weights)
    original, weights[:] = weights.copy(), 1
    save(forest, tmp_path / "forest.gsml")
    loaded = load(tmp_path / "forest.gsml")
    for model, samples in [(forest, forest.estimators_samples_), (loaded, loaded.get_estimators_samples(y, original))]:
        probabilities = [tree.predict_proba(X[:1])[0, 1] for tree in model.estimators_]
        assert [y[rows].mean() for rows in samples] == pytest.approx(probabilities, abs=1e-12)


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("max_depth", [None, 3])
def test_votes_and_out_of_bag_scores(classification_data, voting, max_depth):
    X, y = classification_data
    forest = RandomForestClassifier(6, voting=voting, max_depth=max_depth, oob_score=True).fit(X, y)
    labels = np.array([tree.predict(X) for tree in forest.estimators_])
    probabilities = (
        np.array([tree.predict_proba(X) for tree in forest.estimators_]) if voting == "soft" else np.eye(3)[labels]
    )

    def aggregate_votes(row, trees):
        mean = sum(probabilities[tree, row] for tree in trees) / len(trees)
        return mean, mean.argmax() if voting == "soft" else Counter(labels[trees, row]).most_common(1)[0][0]

    means, expected_labels = zip(*(aggregate_votes(row, range(6)) for row in range(600)), strict=True)
    assert np.array_equal(forest.predict_proba(X), means)
    assert forest.predict(X).tolist() == list(expected_labels)
    for row in range(40):
        assert np.array_equal(forest.predict_proba(X[row : row + 1])[0], means[row])
        assert forest.predict(X[row : row + 1])[0] == expected_labels[row]

    samples, is_correct = forest.estimators_samples_, []
    for row in range(600):
        if trees := [tree for tree in range(6) if row not in samples[tree]]:
            mean, label = aggregate_votes(row, trees)
            assert np.array_equal(forest.oob_decision_function_[row], mean)
            is_correct.append(label == y[row])
        else:
            assert np.isnan(forest.oob_decision_function_[row]).all()
    assert len(is_correct) < 600
    assert forest.oob_score_ == np.mean(is_correct)


def test_early_exit_does_not_change_predicted_labels(classification_data):
    forest = RandomForestClassifier(61, min_samples_leaf=2).fit(*classification_data)
    X = np.random.default_rng(5).normal(size=(5000, 6))
    assert np.array_equal(forest.predict(X), forest.predict_proba(X).argmax(axis=1))


def test_importances_are_normalized_per_tree(classification_data):
    forest = RandomForestClassifier(5, max_depth=2).fit(*classification_data)
    assert forest.feature_importances_ == pytest.approx(
        np.mean([tree.feature_importances_ for tree in forest.estimators_], 0)
    )
    assert not DecisionTreeClassifier(max_depth=0).fit(*classification_data).feature_importances_.any()


def test_balanced_class_weights_are_sampling_probabilities(classification_data):
    y = np.arange(600) < 30
    forest = RandomForestClassifier(20, class_weight="balanced").fit(classification_data[0], y)
    assert y[np.concatenate(forest.estimators_samples_)].mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("feature_sampling", ["split", "tree"])
def test_zero_weight_rows_are_ignored(classification_data, feature_sampling):
    (X, y), weights = classification_data, np.arange(600) % 3
    has_weight = weights > 0
    forest = RandomForestClassifier(
        8, feature_sampling=feature_sampling, class_weight="balanced", min_samples_leaf=0.01, oob_score=True
    )
    expected = forest.fit(X[has_weight], y[has_weight], weights[has_weight]).predict_proba(X), forest.oob_score_
    assert np.array_equal(forest.fit(X, y, weights).predict_proba(X), expected[0])
    assert forest.oob_score_ == expected[1]


def test_refit_removes_stale_attributes(iris):
    forest = RandomForestClassifier(20, oob_score=True).fit(*iris)
    forest.set_params(oob_score=False).fit(iris[0].to_numpy(), iris[1])
    assert not hasattr(forest, "oob_score_")
    assert not hasattr(forest, "feature_names_in_")
