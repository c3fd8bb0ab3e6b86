"""Replacing and reading an estimator's fitted state atomically."""

from collections.abc import Mapping
from typing import Any, Self


class AtomicStateMixin:
    """`fit` installs a new `__dict__` and never mutates the old one, so concurrent calls see one fit or the other."""

    def _set_fitted_state(self, attributes: Mapping[str, Any]) -> None:
        """Replaces all fitted attributes in one assignment, so a failed or interrupted fit changes nothing."""
        self.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")} | dict(attributes)

    def _get_snapshot(self) -> Self:
        """Returns a view of the current state that a later `fit` does not affect."""
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__
        return snapshot
