"""Random and stratified train/test splits."""

import math
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import model_selection

import gsml_rs as g


def test_split_preserves_the_type_of_each_input(make_frame):
    numbers = list(range(10))
    inputs = [
        numbers,
        tuple(numbers),
        np.array(numbers),
        pd.Series(numbers),
        pa.array(numbers),
        make_frame({"a": numbers}),
    ]
    parts = g.train_test_split(*inputs, test_size=0.25)
    assert parts[:2] == [[4, 8, 9, 6, 3, 5, 2], [1, 7, 0]]
    for original, test in zip(inputs, parts[1::2], strict=True):
        assert (type(test), np.asarray(test).ravel().tolist()) == (type(original), [1, 7, 0])


def test_stratified_splits():
    for seed in range(300):
        rng = random.Random(seed)
        y = np.array([0, 0] + [int(rng.expovariate(0.6)) for _ in range(rng.randint(4, 80))])
        test_size = rng.choice([0.05, 0.3, 0.5, 0.8])
        train, test = g.train_test_split(np.arange(len(y)), test_size=test_size, random_state=seed, stratify=y)
        assert sorted([*train, *test]) == list(range(len(y)))
        class_counts = np.bincount(y)
        assert set(np.flatnonzero(class_counts > 1)) == set(y[train]) & set(y[test])
        assert len(test) == np.clip(
            math.ceil(len(y) * test_size), (class_counts > 1).sum(), len(y) - (class_counts > 0).sum()
        )
    y = [0] * 80 + [1] * 20
    assert sum(g.train_test_split(y, stratify=y)[1]) == 5


@pytest.mark.parametrize("test_size", [0, 1.0, -0.1, 10, "a"])
def test_invalid_test_size_is_rejected(test_size):
    with pytest.raises(ValueError, match="test_size"):
        g.train_test_split(list(range(10)), test_size=test_size)


def test_a_continuous_target_is_split_but_cannot_stratify():
    y = np.arange(8) + 0.5
    rows_train, rows_test, y_train, y_test = g.train_test_split(np.arange(8), y)
    assert (y_train.tolist(), y_test.tolist()) == (y[rows_train].tolist(), y[rows_test].tolist())
    with pytest.raises(ValueError, match="stratify must contain class labels, got continuous values"):
        g.train_test_split(y, stratify=y)


@pytest.mark.parametrize(
    "sizes", [{}, {"train_size": 0.55}, {"train_size": 7}, {"train_size": 0.3, "test_size": 4}, {"test_size": 0.1}]
)
def test_set_sizes_and_an_unshuffled_split_match_scikit_learn(sizes):
    rows = list(range(23))
    expected = model_selection.train_test_split(rows, shuffle=False, **sizes)
    assert g.train_test_split(rows, shuffle=False, **sizes) == expected
    train, test = g.train_test_split(rows, **sizes)
    assert ([len(train), len(test)], set(train) & set(test)) == (list(map(len, expected)), set())


def test_a_stratified_split_may_leave_rows_unused():
    labels = np.repeat([0, 1], [80, 20])
    train, test = g.train_test_split(labels, train_size=20, test_size=0.1, stratify=labels)
    assert (np.bincount(train).tolist(), np.bincount(test).tolist()) == ([16, 4], [8, 2])


@pytest.mark.parametrize(
    "options", [{"train_size": 1.0}, {"train_size": 3, "test_size": 2}, {"shuffle": False, "stratify": [0, 0, 1, 1]}]
)
def test_inconsistent_options_are_rejected(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        g.train_test_split(range(4), **options)
