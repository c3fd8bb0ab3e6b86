"""Adding trees to a fitted forest."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..validation import AnyTargets, Schema, params
from .bootstrap import BootstrapState
from .tree_base import BaseTreeModel

if TYPE_CHECKING:
    from .forest import BaseForest


def check_continuable(
    forest: BaseTreeModel, schema: Schema, targets: AnyTargets, criterion: str, criterion_parameter: str = "criterion"
) -> None:
    """Raises unless the trees of the fitted `forest` mean the same under the new data and criterion."""
    fitted_schema = forest._schema
    for column, categories in fitted_schema.categories.items():
        if categories and schema.categories.get(column, categories) != categories:
            raise ValueError(
                "warm_start=True requires the categories of the previous fit, but those of column "
                f"{fitted_schema.format_column_name(column)} differ"
            )
    if replace(schema, categories={}) != replace(fitted_schema, categories={}, features_with_missing=frozenset()):
        raise ValueError("warm_start=True requires the features of the previous fit, with the same order and types")
    if not forest._has_same_outputs(targets):
        raise ValueError("warm_start=True requires y to have the classes and outputs of the previous fit")
    if criterion != forest._fitted_criterion:
        raise ValueError(
            f"warm_start=True requires the {criterion_parameter} of the previous fit, {forest._fitted_criterion!r}, "
            f"got {criterion!r}"
        )


def get_inherited_sampler_params(forest: BaseForest) -> dict[str, Any]:
    """Returns the parameters with which the new trees continue the random sequence of the fitted ones."""
    if forest._bootstrap_state is None:
        return {}
    names = ["allows_holdout"] if params.is_integer(forest.random_state) else ["allows_holdout", "seed"]
    return {name: forest._bootstrap_state.sampler_params[name] for name in names}


def has_same_samples(forest: BaseForest, state: BootstrapState, training_data_hash: int) -> bool:
    """Whether `state` also describes the bootstrap samples of the trees of the fitted `forest`."""
    fitted_state = forest._bootstrap_state
    return (
        fitted_state is not None
        and forest._training_data_hash == training_data_hash
        and fitted_state.sampler_params | {"trees": 0} == state.sampler_params | {"trees": 0}
        and (fitted_state.weights and fitted_state.weights.get_summary())
        == (state.weights and state.weights.get_summary())
    )
