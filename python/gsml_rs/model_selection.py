"""Splitting data into training and test sets."""

from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from ._native import JavaRandom
from .validation import encode_labels, params
from .validation.dtypes import normalize_dtypes
from .validation.targets import CONTINUOUS_LABELS_PREFIX


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = 0,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """Splits arrays into random training and test sets.

    The rows are shuffled by `JavaRandom(random_state)`, and the last `ceil(n_samples * test_size)` are the test set.

    Parameters
    ----------
    *arrays : sequences, arrays, sparse matrices, series or data frames
        One or more inputs of the same length.
    test_size : float or int, optional
        The fraction of the samples in the test set, or their number. By default, the samples that `train_size`
        leaves, or 0.25 without it.
    train_size : float or int, optional
        The fraction of the samples in the training set, rounded down, or their number. By default, all other samples.
    random_state : int, NumPy generator or None, default 0
        The seed of the shuffle. None uses a random seed.
    shuffle : bool, default True
        If False, the training set is the first samples, and the test set directly follows it.
    stratify : array-like of shape (n_samples,), optional
        Class labels. Each class is split proportionally, and a class with two or more samples is in both sets.

    Returns
    -------
    list of length 2 * len(arrays)
        The training set and the test set of each input, in the type of that input.
    """
    lengths = {array.shape[0] if hasattr(array, "tocsr") else len(array) for array in arrays}
    if len(lengths) != 1:
        raise ValueError(
            f"train_test_split requires one or more arrays of the same length, got lengths {sorted(lengths)}"
        )
    (row_count,) = lengths
    train_count, test_count = _resolve_set_sizes(train_size, test_size, row_count)
    if params.check_bool("shuffle", shuffle):
        order = JavaRandom(params.resolve_seed(random_state))._sample_permutation(row_count).astype(np.intp)
    elif stratify is None:
        order = np.arange(train_count + test_count)
    else:
        raise ValueError("stratify requires shuffle=True, got shuffle=False")
    if stratify is None:
        train_rows, test_rows = order[:train_count], order[-test_count:]
    else:
        try:
            _, codes = encode_labels(stratify)
        except ValueError as error:
            if not str(error).startswith(CONTINUOUS_LABELS_PREFIX):
                raise
            raise ValueError(
                "stratify must contain class labels, got continuous values; omit it, or pass the values' bin indices"
            ) from None
        if len(codes) != row_count:
            raise ValueError(f"stratify has {len(codes)} labels, but there are {row_count} rows")
        is_test = _make_stratified_test_mask(codes[order], test_count, min_class_count=1)
        if not is_test.any():
            raise ValueError("every class in stratify has only one sample, so the test set would be empty")
        train_rows, test_rows = order[~is_test], order[is_test]
        if train_count + test_count < row_count:
            unused_count = max(0, len(train_rows) - train_count)
            train_rows = train_rows[~_make_stratified_test_mask(codes[train_rows], unused_count, min_class_count=0)]
    return [_take_rows(array, indices) for array in arrays for indices in (train_rows, test_rows)]


def _resolve_set_sizes(train_size: Any, test_size: Any, row_count: int) -> tuple[int, int]:
    """Returns the row counts of the training set and the test set."""
    if train_size is None:
        test_size = 0.25 if test_size is None else test_size
        test_count = params.resolve_count("test_size", test_size, 1, row_count, round_up=True)
        if test_count >= row_count:
            raise ValueError(f"test_size={test_size} leaves none of the {row_count} row(s) for training")
        return row_count - test_count, test_count
    train_count = params.resolve_count("train_size", train_size, 1, row_count, round_up=False)
    if train_count >= row_count:
        raise ValueError(f"train_size={train_size} leaves none of the {row_count} row(s) for testing")
    if test_size is None:
        return train_count, row_count - train_count
    test_count = params.resolve_count("test_size", test_size, 1, row_count, round_up=True)
    if not (params.is_integer(train_size) or params.is_integer(test_size)) and train_size + test_size <= 1:
        # A product such as 0.07 * 100 is rounded up although it is an integer.
        test_count = min(test_count, row_count - train_count)
    if train_count + test_count > row_count:
        raise ValueError(f"train_size={train_size} and test_size={test_size} exceed the {row_count} row(s)")
    return train_count, test_count


def _allocate_test_counts(class_sizes: NDArray[np.intp], test_count: int, min_class_count: int) -> NDArray[np.intp]:
    """Allocates test samples to classes by the largest remainder method, leaving each class in the training set."""
    min_counts, max_counts = np.minimum(class_sizes - 1, min_class_count), class_sizes - 1
    scaled_ideal, row_count = class_sizes * test_count, class_sizes.sum()
    counts: NDArray[np.intp] = np.clip(scaled_ideal // row_count, min_counts, max_counts)
    while remainder := test_count - counts.sum():
        direction = 1 if remainder > 0 else -1
        adjustable = np.flatnonzero(counts < max_counts if remainder > 0 else counts > min_counts)
        if not adjustable.size:
            break
        counts[
            adjustable[np.argsort(direction * (counts * row_count - scaled_ideal)[adjustable], kind="stable")][
                : abs(remainder)
            ]
        ] += direction
    return counts


def _make_stratified_test_mask(codes: NDArray[np.uint32], test_count: int, min_class_count: int) -> NDArray[np.bool_]:
    class_sizes = np.bincount(codes)
    class_order = np.argsort(codes.astype(np.min_scalar_type(len(class_sizes))), kind="stable")
    is_test = np.empty(len(codes), dtype=bool)
    is_test[class_order] = np.arange(len(codes)) >= np.repeat(
        class_sizes.cumsum() - _allocate_test_counts(class_sizes, test_count, min_class_count), class_sizes
    )
    return is_test


def _take_rows(array: Any, indices: NDArray[np.intp]) -> Any:
    if isinstance(array, list | tuple | range):
        selected = [array[index] for index in indices.tolist()]
        return tuple(selected) if isinstance(array, tuple) else selected
    try:
        return _take_array_rows(array, indices)
    except NotImplementedError:  # pyarrow has no take kernel for some dtypes.
        return _take_array_rows(normalize_dtypes(array), indices)


def _take_array_rows(array: Any, indices: NDArray[np.intp]) -> Any:
    if hasattr(array, "iloc"):
        return array.iloc[indices]
    wrapped = nw.from_native(array, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[indices].to_native()
    return array.take(indices) if hasattr(array, "to_pylist") else array[indices]
