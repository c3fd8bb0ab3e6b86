"""Text formatting of trees and tables."""

import pandas as pd

import gsml_rs as g
from gsml_rs.report.text import format_table


def test_format_tree():
    tree = g.DecisionTreeClassifier().fit(pd.DataFrame({"size": [2, 3, 3.00002]}), ["a", "b\x1b[2J", "c"])
    assert g.format_tree(tree) == (
        "size <= 2.5000\n  a\nsize > 2.5000\n  size <= 3.0000\n    b\\x1b[2J\n  size > 3.0000\n    c\n"
    )
    assert g.format_tree(g.DecisionTreeClassifier().fit([[1.00001], [1.00003]], [0, 1])).startswith("x0 <= 1.00002\n")


def test_tables_align_wide_characters():
    header, rows = ["列", "value"], [["花弁幅", 0.5], ["a", 12]]
    assert format_table(header, rows) == "列       value\n花弁幅  0.5000\na           12\n"
    assert format_table(header, [["a\tb", 1]], tabs=True) == "列\tvalue\na\\tb\t1\n"


def test_a_value_that_rounds_to_zero_has_no_sign():
    assert format_table(["r2"], [[-1e-9]]).split() == ["r2", "0.0000"]
