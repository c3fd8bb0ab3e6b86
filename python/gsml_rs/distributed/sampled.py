"""Fitting a forest on a Dask frame that exceeds a worker's memory: each tree samples rows from all partitions."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from .. import _native
from ..estimators.forest import BaseForest, ForestFitTask, ForestParams
from ..validation import Schema, Targets, encode_labels, infer_categorical_schema, params
from ..validation.columns import FeatureType
from ..validation.dtypes import normalize_dtypes
from .alignment import TrainingData, get_delayed_partitions, unpack_partition
from .targets import Floats, PartitionTargets, TargetAdapter, make_target_adapter
from .tasks import count_worker_threads, fit_tree_range, gather_results


@dataclass(frozen=True)
class PartitionStats:
    schema: Schema
    features_with_values: set[int]
    classes: NDArray[Any]
    class_counts: Floats
    """The number of rows with a positive weight, by class."""
    class_weight_sums: Floats
    output_maxima: Floats
    """The maximum of each regression output over the rows with a positive weight."""


class SampleRequest(NamedTuple):
    seed: list[int]
    row_count: int


class PartitionSample(NamedTuple):
    """The rows of one tree's bootstrap sample that come from one partition."""

    X: Floats
    codes: NDArray[np.uint32]
    values: Floats
    weights: Floats


def _compute_partition_stats(
    partition: tuple[Any, ...], adapter: TargetAdapter, categorical_features: Any
) -> PartitionStats | None:
    """Returns None if no row has a positive weight."""
    X, y, sample_weight = unpack_partition(partition)
    if not len(X) or (sample_weight is not None and sample_weight.eq(0).fillna(False).all()):
        return None
    targets, values = adapter.read_targets(y, sample_weight, len(X))
    schema, encoded = infer_categorical_schema(normalize_dtypes(X), categorical_features)
    blocks = list(map(np.asarray, encoded))
    if (has_infinity := np.concatenate([np.isinf(block).any(axis=0) for block in blocks])).any():
        raise schema.make_invalid_value_error(_native.InvalidValueError("infinite", int(has_infinity.argmax())))
    missing_counts = np.concatenate([np.isnan(block).sum(axis=0) for block in blocks])
    weights = np.ones(len(X)) if targets.weights is None else targets.weights
    return PartitionStats(
        schema=replace(schema, features_with_missing=frozenset(np.flatnonzero(missing_counts).tolist())),
        features_with_values=set(np.flatnonzero(missing_counts < len(X)).tolist()),
        classes=targets.classes,
        class_counts=np.bincount(targets.codes, weights > 0).astype(float),
        class_weight_sums=np.bincount(targets.codes, weights).astype(float),
        output_maxima=values[weights > 0].max(axis=0),
    )


def _merge_schemas(all_stats: list[PartitionStats]) -> Schema:
    schemas, categories = [stats.schema for stats in all_stats], {}
    feature_types: dict[int, FeatureType] = {}
    for column in range(schemas[0].n_features):
        types = {stats.schema.get_feature_type(column) for stats in all_stats if column in stats.features_with_values}
        if len(types) > 1:
            raise ValueError(
                f"column {schemas[0].format_column_name(column)} is "
                f"{' in one partition and '.join(sorted(types))} in another"
            )
        if (feature_type := types.pop() if types else "number") != "number":
            feature_types[column] = feature_type
        if feature_type == "text":
            categories[column] = tuple(sorted(set().union(*(schema.categories.get(column, ()) for schema in schemas))))
    with_missing = frozenset[int]().union(*(schema.features_with_missing for schema in schemas))
    return replace(schemas[0], feature_types=feature_types, categories=categories, features_with_missing=with_missing)


@dataclass(frozen=True)
class BootstrapSampler:
    adapter: TargetAdapter
    schema: Schema
    classes: NDArray[Any]
    class_weights: Floats
    is_weighted_bootstrap: bool
    """Whether the weights are sampling probabilities. Otherwise they apply to the impurity."""

    def sample_partition(self, partition: tuple[Any, ...], requests: list[SampleRequest]) -> list[PartitionSample]:
        """`requests` has one element for each tree."""
        X, y, sample_weight = unpack_partition(partition)
        targets, values = self.adapter.read_targets(y, sample_weight, len(X))
        codes = np.searchsorted(self.classes, targets.classes).astype(np.uint32)[targets.codes]
        weights = self.class_weights[codes] * (1.0 if targets.weights is None else targets.weights)
        sampling_weights = weights if self.is_weighted_bootstrap else np.sign(weights)
        blocks, samples = list(map(np.asarray, self.schema.encode(normalize_dtypes(X), "forest"))), []
        for request in requests:
            probabilities = sampling_weights[sampling_weights > 0] / sampling_weights.sum()
            counts = np.random.default_rng(request.seed).multinomial(request.row_count, probabilities)
            rows, repeats = np.flatnonzero(sampling_weights)[counts > 0], counts[counts > 0].astype(float)
            features = np.hstack([block[rows] for block in blocks], dtype=np.float64)
            row_weights = repeats if self.is_weighted_bootstrap else repeats * weights[rows]
            samples.append(PartitionSample(features, codes[rows], values[rows], row_weights))
        return samples

    def fit_tree(self, samples: list[PartitionSample], forest_params: ForestParams, n_jobs: int | None) -> bytes:
        X, codes, values, weights = (np.concatenate(parts) for parts in zip(*samples, strict=True))
        sampler_params = forest_params.sampler_params | {"shape": X.shape, "trees": 1, "draws": None}
        targets = self.adapter.make_targets(PartitionTargets(Targets(self.classes, codes, weights), values))
        task = ForestFitTask([X], self.schema.categorical_mask, targets, forest_params.tree_params, sampler_params)
        return fit_tree_range(task, 0, 1, n_jobs).trees[0]


def fit_on_samples(forest: BaseForest, data: TrainingData, max_rows: int, client: Any) -> None:
    if forest.oob_score or not forest.bootstrap:
        raise ValueError(
            f"a frame of more than {max_rows:,} rows (max_rows) requires bootstrap=True and oob_score=False"
        )
    if forest._count_kept_trees():
        raise ValueError(f"a frame of more than {max_rows:,} rows (max_rows) requires warm_start=False to refit")
    partitions, adapter = get_delayed_partitions(data), make_target_adapter(forest)
    futures = client.compute(
        [delayed(_compute_partition_stats)(partition, adapter, forest.categorical_features) for partition in partitions]
    )
    results = gather_results(client, futures, verbose=False)
    partitions = [partition for partition, stats in zip(partitions, results, strict=True) if stats]
    if not (all_stats := [stats for stats in results if stats]):
        raise ValueError("sample_weight is zero for all rows; at least one weight must be positive")
    schema = _merge_schemas(all_stats)

    # These arrays have one element for each class of each partition.
    classes, codes = encode_labels(np.concatenate([stats.classes for stats in all_stats]))
    partition_indices = np.repeat(np.arange(len(all_stats)), [len(stats.classes) for stats in all_stats])
    counts = np.concatenate([stats.class_counts for stats in all_stats])
    weight_sums = np.concatenate([stats.class_weight_sums for stats in all_stats])

    maxima = np.array([stats.output_maxima for stats in all_stats])
    adapter.check_output_maxima(maxima.max(axis=0))
    labels = Targets(classes, codes, weight_sums)
    # It has the classes or the output count of all the data.
    summary = adapter.make_targets(PartitionTargets(labels, maxima[partition_indices]))

    class_weights = labels.compute_class_weights(adapter.class_weight, balance_weights=True)
    counts *= class_weights[codes] > 0
    sampler_params = forest._resolve_forest_params(int(counts.sum()), schema, summary).sampler_params
    sampler = BootstrapSampler(adapter, schema, classes, class_weights, sampler_params["feature_sampling"] == "split")
    partition_weights = np.bincount(
        partition_indices, weight_sums * class_weights[codes] if sampler.is_weighted_bootstrap else counts
    )
    if not partition_weights.any():
        raise ValueError("sample_weight times class_weight is zero for all rows")
    probabilities = partition_weights / partition_weights.sum()
    sample_size, random = min(sampler_params["draws"], max_rows), _native.JavaRandom(sampler_params["seed"])
    tree_params = forest._resolve_forest_params(sample_size, schema, summary).tree_params
    seeds = [random.next_long() for _ in range(sampler_params["trees"])]

    trees: list[bytes] = []
    # One tree for each worker thread at a time, so that only the samples in use are in memory.
    while seed_batch := seeds[len(trees) :][: count_worker_threads(client)]:
        row_counts = [
            np.random.default_rng(seed % 2**64).multinomial(sample_size, probabilities) for seed in seed_batch
        ]
        samples_by_partition = []
        for index in np.flatnonzero(partition_weights).tolist():
            requests = [
                SampleRequest([seed % 2**64, index + 1], int(tree_row_counts[index]))
                for seed, tree_row_counts in zip(seed_batch, row_counts, strict=True)
            ]
            samples_by_partition.append(delayed(sampler.sample_partition)(partitions[index], requests))
        tasks = [
            delayed(sampler.fit_tree)(
                [samples[index] for samples in samples_by_partition],
                ForestParams(tree_params, sampler_params | {"seed": seed}),
                forest.n_jobs,
            )
            for index, seed in enumerate(seed_batch)
        ]
        trees += gather_results(client, client.compute(tasks), verbose=bool(forest.verbose))
    forest._set_trees(
        schema,
        summary,
        _native.Forest(trees, params.resolve_n_jobs(forest.n_jobs)),
        _fitted_criterion=tree_params["criterion"],
        _fitted_max_features=tree_params["max_features"],
        _bootstrap_state=None,
        _training_data_hash=0,
    )
