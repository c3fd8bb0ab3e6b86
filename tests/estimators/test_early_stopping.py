"""How gradient boosting chooses its number of rounds."""

import numpy as np
import polars as pl
import pytest

from gsml_rs import GradientBoostingClassifier, GradientBoostingRegressor
from gsml_rs.estimators import boosting_defaults
from gsml_rs.estimators.validation_split import make_validation_folds

FAST = {"learning_rate": 0.3, "n_iter_no_change": 5}


def make_noisy_signal(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 5))
    return X, X[:, 0] + rng.normal(size=row_count)


def test_the_model_is_refitted_on_all_rows_with_more_rounds():
    X, y = make_noisy_signal(3000)
    model = GradientBoostingRegressor(**FAST).fit(X, y)
    best_round = model.validation_losses_.argmin()
    assert len(model.validation_losses_) == best_round + 6
    assert model.n_estimators_ == int(best_round * boosting_defaults.REFIT_ROUND_FACTOR + 0.5)
    for params in ({"early_stopping": False}, {"n_iter_no_change": None}):
        expected = GradientBoostingRegressor(model.n_estimators_, **FAST | params).fit(X, y)
        assert np.array_equal(model.predict(X), expected.predict(X))
        assert len(expected.validation_losses_) == 0
    assert GradientBoostingRegressor(10, learning_rate=0.01).fit(X, y).n_estimators_ == 10


def test_a_validation_set_selects_the_best_round_and_is_not_trained_on():
    (X, y), (X_val, y_val) = make_noisy_signal(400), make_noisy_signal(400, seed=1)
    model = GradientBoostingRegressor(**FAST).fit(X, y, X_val=X_val, y_val=y_val)
    longer = GradientBoostingRegressor(model.n_estimators_ + 5, early_stopping=False, **FAST).fit(X, y)
    stages = list(longer.staged_predict(X_val))
    assert model.n_estimators_ == 1 + np.argmin([np.square(stage - y_val).mean() for stage in stages])
    assert np.array_equal(model.predict(X_val), stages[-6])
    assert len(model.train_losses_) == model.n_estimators_ + 1


@pytest.mark.parametrize("has_groups", [True, False])
def test_repeated_noise_rows_stop_early(has_groups):
    rng = np.random.default_rng(0)
    X, y, groups = rng.normal(size=(1200, 5)), rng.normal(size=1200), np.arange(200).repeat(10)
    # With `groups`, the rows of a group need not be equal.
    X_train = X[groups] + has_groups * rng.normal(scale=1e-3, size=(2000, 5))
    model = GradientBoostingRegressor().fit(X_train, y[groups], groups=groups.astype(str) if has_groups else None)
    assert model.n_estimators_ < 20
    assert model.score(X[200:], y[200:]) > -0.08


@pytest.mark.parametrize("feature_count", [2, 6])
def test_rows_that_repeat_by_chance_are_learned(feature_count):
    X = np.random.default_rng(0).integers(0, 2, (1000, feature_count))
    y = X[:, 0] ^ X[:, 1]
    assert GradientBoostingClassifier(30, **FAST).fit(X, y).predict_proba(X)[np.arange(1000), y].min() > 0.8


def test_noise_categories_are_not_overfitted():
    rng = np.random.default_rng(0)
    X, y = pl.DataFrame({"category": rng.permutation(4000) % 200}).cast(pl.String), rng.normal(size=4000)
    assert GradientBoostingRegressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > -0.02


@pytest.mark.parametrize("row_count", [2, 3, 25, 49, 50, 70])
def test_tiny_tables_and_classes_of_one_row_are_fitted(row_count):
    X = np.arange(row_count)[:, None]
    y = np.where(X[:, 0] == 0, 2, X[:, 0] >= row_count / 2)
    model = GradientBoostingClassifier(30, **FAST).fit(X, y)
    assert model.classes_.tolist() == np.unique(y).tolist()
    assert (model.predict_proba(X) > 0).all()
    assert model.score(X, y) > (0.85 if row_count >= 25 else 0.3)


def test_a_table_that_cannot_be_split_gets_the_fixed_round_count():
    X, y = make_noisy_signal(60)
    assert (
        GradientBoostingRegressor().fit(X, y, groups=np.zeros(60)).n_estimators_ == boosting_defaults.FIXED_ROUND_COUNT
    )
    assert GradientBoostingClassifier(3).fit(X[:, :1].repeat(2, axis=1), np.arange(60)).n_estimators_ == 3


def test_one_positive_poisson_target_stays_in_training():
    X = make_noisy_signal(60)[0]
    assert np.isfinite(GradientBoostingRegressor(5, loss="poisson").fit(X, np.arange(60) == 3).predict(X)).all()


def test_validation_fraction_is_the_size_of_the_validation_set():
    X, y = make_noisy_signal(2000)
    fraction, count, other = (
        GradientBoostingRegressor(2, validation_fraction=size).fit(X, y).validation_losses_ for size in (0.25, 500, 0.5)
    )
    assert fraction.tolist() == count.tolist() != other.tolist()
    strata = np.arange(4000) % 10 == 0
    (mask,) = make_validation_folds(np.arange(4000), strata.astype(int), 0.25, seed=0)
    assert (mask.sum(), strata[mask].sum()) == (1000, 100)


def test_concurrent_folds_give_the_model_of_one_thread():
    X, y = make_noisy_signal(300)
    sequential, concurrent = (GradientBoostingRegressor(n_jobs=count).fit(X, y) for count in (1, 4))
    assert np.array_equal(concurrent.validation_losses_, sequential.validation_losses_)
    assert np.array_equal(concurrent.predict(X), sequential.predict(X))


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_disjoint_and_divide_no_group_and_leave_every_class(seed):
    rng = np.random.default_rng(seed)
    groups, strata = rng.integers(0, rng.integers(6, 100), 200) * 3, rng.geometric(0.5, 200)
    masks = make_validation_folds(groups, strata, 0.15, seed)
    assert np.sum(masks, axis=0).max() == 1
    for mask in masks:
        assert set(groups[mask]).isdisjoint(groups[~mask])
        assert set(strata[~mask]) == set(strata)
