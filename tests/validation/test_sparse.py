"""Conversion of SciPy sparse matrices and pandas sparse columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from gsml_rs import DecisionTreeClassifier, DecisionTreeRegressor
from gsml_rs.validation import SparseBlock, infer_schema

DENSE = np.kron(np.eye(12, dtype=int), [[1, 0, 3], [2, 1, 0]])
TARGETS = np.arange(len(DENSE)) % 7


def assert_same_tree(X, dense_X, y=TARGETS):
    original = pickle.dumps(X)
    actual, expected = DecisionTreeRegressor().fit(X, y), DecisionTreeRegressor().fit(dense_X, y)
    assert actual._trees.to_bytes() == expected._trees.to_bytes()
    assert_array_equal(actual.predict(X), expected.predict(dense_X))
    assert pickle.dumps(X) == original


@pytest.mark.parametrize("container", ["array", "matrix"])
@pytest.mark.parametrize("sparse_format", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
def test_every_format(sparse_format, container):
    assert_same_tree(getattr(sp, f"{sparse_format}_{container}")(DENSE), DENSE)


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int32, np.int64, np.uint64, np.float32, np.longdouble])
def test_every_dtype(dtype, index_dtype):
    X = sp.csr_array(DENSE.astype(dtype))
    X.indices, X.indptr = X.indices.astype(index_dtype), X.indptr.astype(index_dtype)
    assert_same_tree(X, DENSE.astype(dtype))


@pytest.mark.parametrize("make_sparse", [sp.csr_array, sp.csc_array])
def test_unsorted_indices_duplicates_and_explicit_zeros(make_sparse):
    rng = np.random.default_rng(0)
    values = rng.choice([-1.0, -0.0, 0.0, 1.0, 2.0, np.nan], 72)
    X = make_sparse((values, rng.integers(24, size=72), np.arange(25) * 3), (24, 24))
    X.has_canonical_format = True  # A stale flag must not be trusted.
    assert_same_tree(X, X.toarray())


def test_a_matrix_without_stored_values():
    assert_same_tree(sp.csr_array(DENSE.shape), np.zeros(DENSE.shape))


def test_canonical_arrays_are_not_copied():
    X = sp.csr_array(DENSE.astype(np.float32))
    _, [block] = infer_schema(X)
    assert np.shares_memory(block.values, X.data)
    assert np.shares_memory(block.indices, X.indices)


@pytest.mark.parametrize(
    ("sparse_format", "attribute", "index", "value", "message"),
    [
        ("csr", "indices", 3, 36, r"X.indices must be in \[0, 36\), got 36"),
        ("csc", "indices", 3, -1, r"X.indices must be in \[0, 24\), got -1"),
        ("csr", "indptr", -1, 99, r"X.indptr must be in \[0, 49\), got 99"),
        ("csr", "indptr", 2, 0, "X.indptr must start at 0 and be non-decreasing"),
        ("coo", "row", 0, 24, r"X.row must be in \[0, 24\), got 24"),
    ],
)
def test_malformed_indices_are_rejected(sparse_format, attribute, index, value, message):
    X = sp.csr_array(DENSE).asformat(sparse_format)
    tree = DecisionTreeClassifier().fit(X, TARGETS)
    getattr(X, attribute)[index] = value
    for call_method in (lambda: tree.predict(X), lambda: tree.fit(X, TARGETS)):
        with pytest.raises(ValueError, match=f"malformed sparse matrix: {message}"):
            call_method()


def test_invalid_values_and_shapes_are_rejected():
    X = sp.csr_array(([1.0, 2.0], ([0, 1], [5, 700])), (2, 900))
    tree = DecisionTreeClassifier().fit(X, [0, 1])
    X.data[1] = np.inf
    for call_method in (lambda: tree.predict(X), lambda: tree.fit(X, [0, 1])):
        with pytest.raises(ValueError, match="column 700 contains infinity"):
            call_method()
    with pytest.raises(ValueError, match="X has 3 features"):
        tree.predict(X[:, :3])
    with pytest.raises(ValueError, match="Expected a 2D array"):
        tree.predict(sp.coo_array(np.ones(900)))
    with pytest.raises(ValueError, match="Complex data"):
        tree.fit(X.astype(complex), [0, 1])
    with pytest.raises(ValueError, match="column 1 contains distinct values that are equal in float64"):
        tree.fit(sp.csr_array([[0, 2**60], [0, 2**60 + 1]]), [0, 1])


def test_adjacent_sparse_columns_form_one_block():
    frame = pd.DataFrame({"number": np.arange(24.0), "text": list("abcdef") * 4})
    schema, [_, block] = infer_schema(pd.get_dummies(frame, sparse=True))
    assert isinstance(block, SparseBlock)
    assert (block.shape, len(block.values), schema.get_feature_type(1)) == ((24, 6), 24, "boolean")
    assert_same_tree(pd.get_dummies(frame, sparse=True), pd.get_dummies(frame))


def test_sparse_columns_are_matched_by_name_and_may_be_categorical():
    frame = pd.DataFrame({"number": DENSE[:, 0], "code": np.arange(24) % 7, "text": ["a", None, "b"] * 8})
    tree = DecisionTreeClassifier().fit(frame.astype({"code": str}), TARGETS)
    sparse_frame = frame.astype({"number": "Sparse[int]", "code": "Sparse[int]", "text": "Sparse[object]"})
    assert_array_equal(tree.predict(sparse_frame.iloc[:, ::-1]), TARGETS)
