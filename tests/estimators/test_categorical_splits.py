"""Splits on categorical features with rare or unseen categories."""

import numpy as np
import polars as pl
import pytest

import gsml_rs as g

pytestmark = pytest.mark.filterwarnings("ignore::gsml_rs.UnseenCategoryWarning")


@pytest.mark.parametrize(("category_count", "row_count"), [(17, 4), (100, 2), (500, 1)])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_rare_categories_that_determine_the_label(category_count, row_count, criterion):
    codes = np.repeat(np.arange(category_count), row_count)
    X, y = pl.DataFrame({"c": codes.astype(str)}), codes % 2
    assert g.DecisionTreeClassifier(criterion=criterion).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_an_identifier_does_not_displace_an_informative_feature(criterion):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"id": np.arange(400).astype(str), "x": rng.random(400)})
    y = (X["x"].to_numpy() > 0.5) ^ (rng.random(400) < 0.1)
    assert g.DecisionTreeClassifier(criterion=criterion).fit(X, y).get_nodes()[0].column == 1


def test_a_category_absent_from_a_node_is_routed_like_an_unseen_category():
    X = pl.DataFrame({"x": [0] * 9 + [1] * 9, "c": [*"aaaaaabbb", *"cccccdddd"]})
    tree = g.DecisionTreeClassifier().fit(X, [*"ppppppqqq", *"rrrrrrrrr"])
    assert set(tree.predict(pl.DataFrame({"x": 0, "c": ["c", "unseen", None, "a"]}))) == {"p"}
