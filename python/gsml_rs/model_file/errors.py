"""Errors in a model file."""

from collections.abc import Collection, Iterable
from typing import Any


class ModelFormatError(Exception):
    """The message completes a sentence that starts with the file's name."""


def check_field(is_valid: Any, field: str, requirement: str) -> None:
    if not is_valid:
        raise ValueError(f"{field} must be {requirement}")


def check_known(description: str, values: Iterable[Any], known: Collection[Any]) -> None:
    """The checksum is correct at this point, so an unknown name comes from a later release."""
    for value in values:
        if value not in known:
            raise ModelFormatError(
                f"was written by a newer version of gsml_rs: this one has no {description} {value!r}; upgrade gsml_rs"
            )
