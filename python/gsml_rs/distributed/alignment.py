"""Computing features, targets and weights so that their rows stay aligned.

Dask optimizes each collection separately: it fuses different partitions for different columns, and two runs of a
shuffle order their rows differently. The collections are therefore computed as one unoptimized expression.
"""

import re
from typing import Any, NamedTuple

import dask.dataframe as dd
from dask.base import is_dask_collection
from dask.dataframe.dispatch import concat
from dask.utils import key_split

_SHUFFLE_TASK = re.compile("shuffle|p2p|hash.?join")
_REMEDY = "take X, y and sample_weight as columns of one Dask frame, without computing or persisting them separately"


class TrainingData(NamedTuple):
    X: Any
    y: Any
    sample_weight: Any


def is_dask_frame(data: Any) -> bool:
    return isinstance(data, dd.DataFrame | dd.Series)


def _make_tuple(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _zip_partitions(collections: list[Any]) -> list[Any]:
    """Returns one delayed tuple for each partition."""
    zipped = dd.map_partitions(  # type: ignore[no-untyped-call]
        _make_tuple, *collections, meta=collections[0]._meta, enforce_metadata=False, align_dataframes=False
    )
    return list(zipped.to_delayed(optimize_graph=False))


def align_by_index(data: TrainingData, *, allows_positions: bool = False) -> TrainingData:
    """Orders `y` and `sample_weight` like the rows of `X`. With `allows_positions`, unrelated indices are ignored."""

    def align_values(name: str, values: Any) -> Any:
        if not (hasattr(values, "reindex") and hasattr(data.X, "reindex")) or values.index.equals(data.X.index):
            return values
        if (
            values.index.is_unique
            and data.X.index.is_unique
            and len(values) == len(data.X)
            and values.index.isin(data.X.index).all()
        ):
            return values.reindex(data.X.index)
        if allows_positions:
            return values
        raise ValueError(
            f"the index of {name} does not match the index of X, so their rows cannot be paired; {_REMEDY}"
        )

    return TrainingData(data.X, align_values("y", data.y), align_values("sample_weight", data.sample_weight))


def unpack_partition(partition: tuple[Any, ...]) -> TrainingData:
    return align_by_index(TrainingData(*(*partition, None)[:3]))


def get_delayed_partitions(data: TrainingData) -> list[Any]:
    """Returns a delayed argument of `unpack_partition` for each partition."""
    collections = {"X": data.X, "y": data.y} | (
        {} if data.sample_weight is None else {"sample_weight": data.sample_weight}
    )
    for name, collection in collections.items():
        if not is_dask_frame(collection) or collection.npartitions != data.X.npartitions:
            raise ValueError(f"{name} must be a Dask series with the partitions of X")
    return _zip_partitions(list(collections.values()))


def collect_data(data: TrainingData, client: Any) -> TrainingData:
    """Computes the Dask collections among `data` on the cluster, and returns in-memory data."""
    values = {name: value for name, value in data._asdict().items() if value is not None}
    lazy = {name: value for name, value in values.items() if is_dask_collection(value)}
    frames = {name: value for name, value in lazy.items() if is_dask_frame(value)}
    if frames:
        is_copartitioned = len({frame.npartitions for frame in frames.values()}) == 1
        collections = [frame if is_copartitioned else frame.repartition(npartitions=1) for frame in frames.values()]
        partitions = client.compute(_zip_partitions(collections), sync=True)
        values |= {
            name: concat(list(parts), uniform=True)  # type: ignore[no-untyped-call]
            for name, parts in zip(frames, zip(*partitions, strict=True), strict=True)
        }
    if arrays := {name: value for name, value in lazy.items() if name not in frames}:
        values |= dict(zip(arrays, client.compute(list(arrays.values()), sync=True), strict=True))
    data = data._replace(**values)
    is_joint = len(frames) == len(values)
    # Two runs of a shuffle order their rows differently, so only a unique index can pair them.
    is_shuffled = not is_joint and any(map(_has_shuffle, lazy.values()))
    for name, value in values.items():
        if is_shuffled and not (hasattr(value, "reindex") and value.index.is_unique):
            raise ValueError(
                f"{name} has no unique index, and a Dask shuffle leaves rows in arbitrary order; {_REMEDY}"
            )
    return align_by_index(data, allows_positions=not (is_joint or is_shuffled)) if lazy else data


def _has_shuffle(collection: Any) -> bool:
    lowered = collection.optimize(fuse=False) if is_dask_frame(collection) else collection
    return any(_SHUFFLE_TASK.search(key_split(key).lower()) for key in lowered.__dask_graph__())
