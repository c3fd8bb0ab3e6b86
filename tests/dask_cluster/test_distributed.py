"""Distributed fit and prediction on a local Dask cluster of two worker processes."""

import os
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from sklearn.base import clone

import gsml_rs as g
from gsml_rs.distributed import fit_forest, predict, predict_proba
from samples import make_mixed_dataset, make_mixed_regression_dataset


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


def serialize_model(forest, path):
    g.save(forest, path)
    return path.read_bytes()


@pytest.mark.parametrize("params", [{}, {"class_weight": "balanced"}, {"feature_sampling": "tree", "voting": "hard"}])
def test_distributed_fit_equals_local_fit(client, tmp_path, params):
    (X, y), forest = make_mixed_dataset(500), g.RandomForestClassifier(11, oob_score=True, **params)
    weights = np.arange(500) % 3
    expected = serialize_model(clone(forest).fit(X, y, weights), tmp_path / "local")
    assert (
        serialize_model(fit_forest(forest, X, y, client=client, sample_weight=weights), tmp_path / "distributed")
        == expected
    )


@pytest.mark.parametrize(
    "forest", [g.RandomForestRegressor(5, min_samples_leaf=4, oob_score=True), g.ExtraTreesRegressor(5)], ids=repr
)
def test_distributed_regression_equals_local_regression(client, tmp_path, forest):
    X, y = make_mixed_regression_dataset(300)
    local = clone(forest).fit(X, y)
    fit_forest(forest, X, y, client=client)
    assert serialize_model(forest, tmp_path / "distributed") == serialize_model(local, tmp_path / "local")
    assert np.array_equal(forest.predict_quantiles(X, [0.1, 0.9]), local.predict_quantiles(X, [0.1, 0.9]))


@pytest.fixture(scope="module")
def target_sorted_frame():
    """The first of four partitions has only zeros in `count`."""
    x = np.linspace(0, 8, 2000)
    return pd.DataFrame({"x": x, "count": np.floor(x / 2), "double": 2 * x, "is_high": x > 4})


@pytest.mark.parametrize("max_rows", [500, None], ids=["sampled", "replicated"])
@pytest.mark.parametrize(
    ("forest", "target"),
    [
        (g.RandomForestRegressor(4, criterion="poisson", monotonic_cst={"x": 1}), "count"),
        (g.ExtraTreesRegressor(4, bootstrap=True), ["count", "double"]),
        (g.ExtraTreesClassifier(4, bootstrap=True), "is_high"),
    ],
    ids=["poisson", "two_outputs", "classifier"],
)
def test_regression_and_extra_trees_on_a_dask_frame(client, target_sorted_frame, forest, target, max_rows):
    frame, X = dd.from_pandas(target_sorted_frame, npartitions=4), target_sorted_frame[["x"]]
    forest = fit_forest(clone(forest), frame[["x"]], frame[target], client=client, max_rows=max_rows)
    assert forest.score(X, target_sorted_frame[target]) > 0.97
    assert np.array_equal(client.compute(predict(forest, frame[["x"]])).result(), forest.predict(X))


def test_sampled_regression_has_quantiles_and_validates_its_input(client, target_sorted_frame):
    frame, forest = dd.from_pandas(target_sorted_frame, npartitions=4), g.RandomForestRegressor(4, min_samples_leaf=10)
    fit_forest(forest, frame[["x"]], frame["double"], client=client, max_rows=500)
    lower, upper = forest.predict_quantiles([[3.0]], [0, 1])[0]
    assert 5 < lower < 6 < upper < 7
    with pytest.raises(TypeError, match=r"must be a classifier.*RandomForestRegressor"):
        predict_proba(forest, frame[["x"]])
    forest.set_params(criterion="poisson")
    for y, message in [(frame["x"] - 1, "non-negative"), (frame["x"] * 0, "positive weighted sum")]:
        with pytest.raises(ValueError, match=message):
            fit_forest(forest, frame[["x"]], y, client=client, max_rows=500)


@pytest.fixture(scope="module")
def class_sorted_split():
    X, y = make_mixed_dataset(24_000)
    frame = X.drop("day").to_pandas().assign(y=y)
    frame.loc[(frame["y"] == "top") & (frame["size"] > 120), "town"] = "only at the end"
    return frame[:16_000].sort_values("y", kind="stable", ignore_index=True), frame[16_000:]


def test_a_dask_frame_within_worker_memory_gives_the_local_forest(client, class_sorted_split):
    (train, test), forest = class_sorted_split, g.RandomForestClassifier(4)
    dask_frame = dd.from_pandas(train.drop(columns="member"), npartitions=5)
    expected = clone(forest).fit(train.drop(columns=["y", "member"]), train["y"]).predict_proba(test)
    assert np.array_equal(
        fit_forest(forest, dask_frame.drop(columns="y"), dask_frame["y"], client=client).predict_proba(test), expected
    )


@pytest.mark.parametrize("params", [{}, {"class_weight": "balanced"}])
def test_a_frame_sorted_by_class_and_too_large_for_a_worker(client, class_sorted_split, tmp_path, params):
    train, test = (part.astype({"member": float}) for part in class_sorted_split)
    dask_frame = dd.from_pandas(train, npartitions=8)
    forest = g.RandomForestClassifier(30, **params)
    local = clone(forest).set_params(max_samples=2000).fit(train.drop(columns="y"), train["y"])
    g.save(
        fit_forest(forest, dask_frame.drop(columns="y"), dask_frame["y"], client=client, max_rows=2000),
        tmp_path / "model",
    )
    forest = g.load(tmp_path / "model")
    assert (forest._schema, forest.classes_.tolist()) == (local._schema, local.classes_.tolist())
    assert forest.score(test, test["y"]) == pytest.approx(local.score(test, test["y"]), abs=0.01)
    assert forest.expected_value_ == pytest.approx(local.expected_value_, abs=0.01)
    with pytest.raises(ValueError, match="oob_score"):
        fit_forest(
            forest.set_params(oob_score=True),
            dask_frame.drop(columns="y"),
            dask_frame["y"],
            client=client,
            max_rows=2000,
        )


def test_prediction_by_partition(client, class_sorted_split):
    train, test = (part.astype({"member": float}) for part in class_sorted_split)
    forest, dask_frame = (
        g.RandomForestClassifier(3).fit(train.drop(columns="y"), train["y"]),
        dd.from_pandas(test, npartitions=3),
    )
    labels, probabilities = client.compute([predict(forest, dask_frame), predict_proba(forest, dask_frame)], sync=True)
    assert labels.to_dict() == dict(zip(test.index, forest.predict(test), strict=True))
    assert probabilities.equals(pd.DataFrame(forest.predict_proba(test), test.index, forest.classes_))


def test_a_workers_error_names_the_column(client):
    with pytest.raises(ValueError, match="'a' contains infinity"):
        fit_forest(g.RandomForestClassifier(2), pd.DataFrame({"a": [1, np.inf]}), [0, 1], client=client)


def test_result_is_unchanged_when_a_worker_is_killed(client, classification_data, tmp_path):
    marker = tmp_path / "killed"

    class KillWorkerOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and "fit_tree_range" in str(key) and not marker.exists():
                marker.touch()
                time.sleep(0.05)
                os._exit(1)

    client.register_plugin(KillWorkerOnce(), name="kill worker once")
    forest = g.RandomForestClassifier(40, oob_score=True)
    assert serialize_model(fit_forest(forest, *classification_data, client=client), tmp_path / "a") == serialize_model(
        clone(forest).fit(*classification_data), tmp_path / "b"
    )
    assert marker.exists()


@pytest.fixture(scope="module")
def parquet_directory(tmp_path_factory):
    """`y` is whether `x` exceeds 0.5, except in the rows of weight 0. `key` has many ties."""
    rng, directory = np.random.default_rng(0), tmp_path_factory.mktemp("parquet")
    frame = pd.DataFrame({"key": rng.integers(0, 20, 3000), "x": rng.random(3000), "noise": rng.random(3000)})
    frame = frame.assign(y=frame["x"] > 0.5, weight=(frame["x"] - 0.5).abs().gt(0.1) * 2.0)
    frame.loc[frame["weight"] == 0, "y"] ^= True
    for index in range(6):
        frame[index::6].to_parquet(directory / f"{index}.parquet", index=False)
    return directory


OPERATIONS = {
    "none": lambda frame: frame,
    "sort": lambda frame: frame.sort_values("key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "set_index": lambda frame: frame.set_index("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(pd.DataFrame({"key": range(20)}), npartitions=3), on="key"),
    "unseeded sample": lambda frame: frame.map_partitions(lambda partition: partition.sample(frac=0.9)),
}


@pytest.mark.parametrize("max_rows", [None, 1000])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_rows_stay_aligned_after_any_operation(client, parquet_directory, operation, max_rows):
    with client.as_current():
        frame = OPERATIONS[operation](dd.read_parquet(parquet_directory))
        forest = g.RandomForestClassifier(2, max_features=None)
        fit_forest(
            forest, frame[["x", "noise"]], frame["y"], client=client, sample_weight=frame["weight"], max_rows=max_rows
        )
    # The rows of positive weight are separable by one split.
    assert [tree.get_n_leaves() for tree in forest.estimators_] == [2, 2]
    assert hasattr(forest, "estimators_samples_") == (max_rows is None)
    assert "RandomForestClassifier" in forest._repr_html_()


def test_rows_that_cannot_be_aligned_are_an_error(client, parquet_directory):
    with client.as_current():
        frame = dd.read_parquet(parquet_directory)
        X = frame.sort_values("key")[["x"]]
        for y in (frame["y"], np.arange(3000) % 2):
            with pytest.raises(ValueError, match="columns of one Dask frame"):
                fit_forest(g.RandomForestClassifier(2), X, y, client=client)


def test_separate_collections_are_aligned_by_index(client, parquet_directory):
    frame = pd.read_parquet(parquet_directory)
    X, y = dd.from_pandas(frame[["x"]], npartitions=4), frame["x"] > 0.5
    for labels in (dd.from_pandas(y[::-1], npartitions=3, sort=False), y.to_numpy()):
        assert fit_forest(g.RandomForestClassifier(1), X, labels, client=client).estimators_[0].get_n_leaves() == 2


def test_a_persisted_frame_is_aligned_with_a_pandas_series_by_index(client, parquet_directory):
    frame = pd.read_parquet(parquet_directory)
    with client.as_current():
        X = client.persist(dd.from_pandas(frame, npartitions=3).sort_values("key"))[["x"]]
        forest = fit_forest(g.RandomForestClassifier(1), X, frame["x"] > 0.5, client=client)
    assert forest.estimators_[0].get_n_leaves() == 2
