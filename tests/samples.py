"""Paths of the test data, a synthetic dataset of mixed feature types, and estimators that accept it."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline

import gsml_rs as g

DATA_DIRECTORY = Path(__file__).parent.parent / "data"
MODEL_DIRECTORY = Path(__file__).parent / "models"
MODEL_PATHS = sorted(MODEL_DIRECTORY.glob("*.gsml"))


def make_mixed_dataset(row_count=120, seed=0):
    """Numeric, string, boolean and date features with missing values. Saved models in tests/models depend on it."""
    random = g.JavaRandom(seed)

    def make_column(make_value, has_missing=True):
        return [
            None if has_missing and random.next_int(8) == 0 else make_value(random.next_int(1000))
            for _ in range(row_count)
        ]

    X = pl.DataFrame(
        {
            "size": make_column(lambda n: n / 8),
            "grade": make_column(lambda n: n % 3, has_missing=False),
            "town": make_column(lambda n: ["Oslo", "東京", "Lima", "Cairo"][n % 4]),
            "member": make_column(lambda n: n % 2 == 0),
            "day": make_column(lambda n: date(2024, 1, 1) + timedelta(n)),
        }
    )
    score = X["size"].fill_null(90) / 60 + X["town"].is_in(["Oslo", "Lima"]).fill_null(False) + X["grade"] / 3
    noise = np.array([random.next_double() for _ in range(row_count)])
    return X, np.array(["low", "mid", "top"])[np.digitize(score.to_numpy() + noise, [1.9, 2.8])]


def make_mixed_regression_dataset(row_count=120, seed=0):
    """The features of `make_mixed_dataset`, with a positive continuous target."""
    X = make_mixed_dataset(row_count, seed)[0]
    signal = X["size"].fill_null(90) / 30 + X["town"].is_in(["Oslo", "Lima"]).fill_null(False) + X["grade"]
    return X, signal.to_numpy() + np.random.default_rng(seed).random(row_count)


def make_transformers():
    return [
        g.GroupMedianImputer("size", ["town", "grade"]),
        g.MeanImputer(["day"]),
        g.MostFrequentImputer(["town", "member"]),
        g.DummyEncoder(["town", "grade"]),
    ]


def make_estimators():
    return {
        "tree": g.DecisionTreeClassifier(max_depth=4, class_weight={"low": 0.3}),
        "forest": g.RandomForestClassifier(4, min_samples_leaf=2, oob_score=True, class_weight="balanced"),
        "series_forest": g.RandomForestClassifier(4, feature_sampling="tree", voting="hard"),
        "logistic_pipeline": make_pipeline(*make_transformers(), g.LogisticRegression()),
    }


def make_regressors():
    return {
        "tree": g.DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
        "extra_tree": g.ExtraTreeRegressor(criterion="poisson", max_depth=4),
        "forest": g.RandomForestRegressor(3, min_samples_leaf=5, oob_score=True, monotonic_cst={"size": 1}),
        "pipeline": make_pipeline(*make_transformers(), g.ExtraTreesRegressor(3, max_depth=4)),
    }


def make_credit_table(row_count, seed=0):
    """About 9% of the loans default. Each customer has four rows, and each day ten."""
    rng = np.random.default_rng(seed)
    debt, income, region = rng.normal(size=row_count), rng.normal(size=row_count), rng.choice(list("NESW"), row_count)
    logits = -3.1 + 1.1 * debt - 0.6 * income + 0.7 * (region == "S")
    return pl.DataFrame(
        {
            "debt": debt,
            "income": income,
            "region": region,
            "day": np.datetime64("2020-01-01") + (rng.permutation(row_count) // 10).astype("timedelta64[D]"),
            "customer": rng.permutation(row_count) // 4,
            "exposure": rng.integers(1, 4, row_count),
            "status": np.where(rng.random(row_count) < 1 / (1 + np.exp(-logits)), "default", "paid"),
        }
    )


def make_boosted_models():
    """Fitted on the features of `make_mixed_dataset`, with a model for each link function."""
    (X, labels), values = make_mixed_dataset(), make_mixed_regression_dataset()[1]
    return {
        "single_class": g.GradientBoostingClassifier().fit(X, ["only"] * len(X)),
        "binary": g.GradientBoostingClassifier(4, learning_rate=0.5).fit(X, labels == "low"),
        "multiclass": g.GradientBoostingClassifier(4, learning_rate=0.5, early_stopping=False).fit(X, labels),
        "huber": g.GradientBoostingRegressor(4, loss="huber").fit(X, values),
        "gamma": g.GradientBoostingRegressor(4, loss="gamma").fit(X, values),
    }
