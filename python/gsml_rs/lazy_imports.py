"""Deferring slow imports until their first use."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def make_lazy_getattr(package: str, names_by_module: dict[str, str]) -> Callable[[str], Any]:
    """Returns a module `__getattr__` for `package`. Each value lists a submodule's names, separated by spaces."""

    def import_attribute(name: str) -> Any:
        for module, names in names_by_module.items():
            if name in names.split():
                value = getattr(import_module(f".{module}", package), name)
                setattr(sys.modules[package], name, value)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return import_attribute


# Importing either class takes half a second, and no instance can exist before its module is imported.


def is_pipeline(model: Any, *, allow_subclass: bool = True) -> bool:
    pipeline_class: Any = getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", ())
    return isinstance(model, pipeline_class) if allow_subclass else type(model) is pipeline_class


def is_standard_scaler(model: Any) -> bool:
    """A subclass is not accepted, because it may transform differently."""
    return type(model) is getattr(sys.modules.get("sklearn.preprocessing"), "StandardScaler", None)
