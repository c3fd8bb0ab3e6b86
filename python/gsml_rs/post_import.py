"""Running a function when another package imports a module, without importing it."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def call_after_import(module_name: str, callback: Callable[[ModuleType], None]) -> None:
    """Calls `callback` with the module: now if it is imported, and otherwise as soon as it is."""
    if module_name in sys.modules:
        callback(import_module(module_name))
    else:
        sys.meta_path.insert(0, _ImportHook(module_name, callback))


class _ImportHook:
    """A finder and loader for one module. It delegates to the regular ones, and then removes itself."""

    def __init__(self, module_name: str, callback: Callable[[ModuleType], None]) -> None:
        self._module_name, self._callback = module_name, callback
        self._loader: Any = None

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._module_name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if (spec := finder.find_spec(name, path, target)) is not None:
                self._loader, spec.loader = spec.loader, self  # type: ignore[assignment]
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> Any:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        self._callback(module)
