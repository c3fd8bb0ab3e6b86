"""The standalone functions: impurity, best split, voting, softmax and cross-entropy."""

import math

import numpy as np
import pandas as pd
import pytest

import gsml_rs as g


def test_gini_majority_and_balanced_weights():
    assert [g.gini([]), g.gini(["a"]), g.gini(list("ab")), g.gini(list("ab"), [3, 1])] == [0, 0, 0.5, 0.375]
    assert [g.majority(list("baab")), g.majority(list("baa")), g.majority(list("baa"), [3, 1, 1])] == ["b", "a", "b"]
    assert g.majority(list("baa"), [0.3, 0.1, 0.2]) == "b"
    assert g.balanced_weights([0, 0, 0, 1]) == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2])


def test_best_split():
    assert g.best_split([[5, 1], [5, 2], [5, 3], [5, 4]], list("aaba")) == (1, 2.5, pytest.approx(0.25))
    assert g.best_split(pd.DataFrame({"size": [1, 3]}), [0, 1], [1, 9]) == ("size", 2, 0)
    assert g.best_split([], []) is g.best_split([[1], [2]], [0, 0]) is g.best_split([[1], [1]], [0, 1]) is None


def test_majority_vote():
    assert g.majority_vote([["a", "b"], ["a", "c"], ["b", "b"]]) == ["a", "b"]
    assert g.majority_vote([[2], [1], [1], [2]]) == [2]


def test_softmax_and_cross_entropy():
    assert g.softmax([0, math.log(3)]) == pytest.approx([0.25, 0.75], rel=1e-15)
    assert g.softmax([[-1000, -1000], [1000, 1000], [1000, -1000]]).tolist() == [[0.5, 0.5], [0.5, 0.5], [1, 0]]
    assert g.cross_entropy([[0.5, 0.5], [1, 0]], [0, 1]) == pytest.approx(-(math.log(0.5) + math.log(1e-12)) / 2)
    with pytest.raises(ValueError, match="class indices"):
        g.cross_entropy([[0.5, 0.5]], [2])
    with pytest.raises(ValueError, match="finite"):
        g.softmax([np.nan, 0])
