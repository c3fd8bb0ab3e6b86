"""Every public signature is documented in NumPy style."""

import dataclasses
import inspect
import re

import polars as pl
import pytest

import gsml_rs as g
from gsml_rs import distributed, evaluation, plots
from gsml_rs.estimators.nodes import Leaf, RegressionLeaf, Split
from gsml_rs.functions import BestSplit

RECORDS = [Leaf, RegressionLeaf, Split, BestSplit]
EXPORTS = [getattr(module, name) for module in (g, plots, distributed) for name in module.__all__]
# The native class is documented in Rust.
EXPORTS.remove(g.JavaRandom)
ESTIMATORS = [export for export in EXPORTS if hasattr(export, "fit")]


def get_public_members(cls):
    """Returns the members that gsml_rs defines, without those that scikit-learn generates or defines."""
    bases = [base for base in reversed(cls.__mro__) if base.__module__.startswith("gsml_rs")]
    members = {name: member for base in bases for name, member in vars(base).items() if not name.startswith("_")}
    return {name: member for name, member in members.items() if not re.fullmatch(r"set_\w+_request", name)}


def get_section(documented, title):
    match = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.cleandoc(documented.__doc__), re.M | re.S)
    return match[1] if match else ""


def get_documented_names(documented, title):
    """Returns the names of the section's entries that have a type and a description."""
    entries = re.findall(r"^\*?(\w[\w, ]*) : .+\n    \S", get_section(documented, title), re.M)
    return [name for entry in entries for name in entry.split(", ")]


METHODS = [member for cls in ESTIMATORS for member in get_public_members(cls).values() if inspect.isfunction(member)]
FUNCTIONS = list(dict.fromkeys([*filter(inspect.isfunction, EXPORTS), evaluation.train_model, *METHODS]))


@pytest.mark.parametrize("documented", [*FUNCTIONS, *ESTIMATORS], ids=lambda documented: documented.__qualname__)
def test_documented_parameters_match_the_signature(documented):
    expected = [name for name in inspect.signature(documented).parameters if name != "self"]
    assert get_documented_names(documented, "Parameters") == expected


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_return_value_is_documented(function):
    assert bool(get_section(function, "Returns")) == (inspect.signature(function).return_annotation is not None)


@pytest.mark.parametrize("cls", ESTIMATORS, ids=lambda cls: cls.__name__)
def test_fitted_attributes_are_documented(cls):
    arguments = {"columns": ["a"], "column": "a", "by": ["b"], "oob_score": True, "bootstrap": True}
    estimator = cls(**{name: value for name, value in arguments.items() if name in inspect.signature(cls).parameters})
    estimator.fit(pl.DataFrame({"a": [1.0, 2.0, 3.0, 4.0], "b": [0, 1, 1, 0]}), [0, 1, 0, 1])
    members = get_public_members(cls)
    assert all(member.__doc__ for member in members.values())
    expected = {name for name in [*vars(estimator), *members] if name.endswith("_")}
    assert set(get_documented_names(cls, "Attributes")) == expected


@pytest.mark.parametrize("cls", RECORDS, ids=lambda cls: cls.__name__)
def test_record_fields_are_documented(cls):
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else cls._fields
    properties = [name for name, member in vars(cls).items() if isinstance(member, property)]
    assert set(get_documented_names(cls, "Attributes")) == {*fields, *properties}


def test_every_export_has_a_docstring():
    assert [export for export in [*EXPORTS, g.JavaRandom] if not export.__doc__] == []
