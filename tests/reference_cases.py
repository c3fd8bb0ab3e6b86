"""Seeded tables and parameters for the comparisons with tests/reference.py."""

import numpy as np
import polars as pl

WEIGHT_SAMPLERS = [
    lambda rng: 1,
    lambda rng: 1,
    lambda rng: rng.randint(0, 3),
    lambda rng: rng.choice([0.1, 0.2, 0.3, 0.7]),
    lambda rng: rng.random(),
    lambda rng: rng.choice([1e-9, 1.0, 1e9]),
]
PARAM_CHOICES = {
    "criterion": ["entropy"],
    "max_depth": [0, 1, 2, 4],
    "min_samples_split": [3, 6],
    "min_samples_leaf": [2, 3, 7],
    "min_weight_fraction_leaf": [0.05, 0.1, 0.25, 0.5],
    "min_impurity_decrease": [0.01, 0.03125, 0.125],
    "max_features": [1, 2],
    "max_leaf_nodes": [2, 4, 9],
    "ccp_alpha": [0.01, 0.03125, 0.1],
}


def make_case(rng, row_count, *, mixed_types=False, param_probability=0.15):
    class_count = rng.choice([2, 2, 3, 6])
    labels = [min(rng.randrange(class_count), rng.randrange(class_count)) for _ in range(row_count)]
    columns = []
    for _ in range(rng.randint(1, 4)):
        value_count, signal = rng.choice([1, 2, 3, 8, 40, 10**6]), rng.choice([0, 0, 0.3])
        column = [(rng.randrange(value_count) + int(signal * value_count * label)) / 4 for label in labels]
        if mixed_types and rng.random() < 0.5:
            column = [f"v{value % 17}" for value in column]
        if mixed_types and rng.random() < 0.6:
            column[1:] = [None if rng.random() < 0.25 else value for value in column[1:]]
        columns.append(columns[-1] if columns and rng.random() < 0.1 else column)
    sample_weight = rng.choice(WEIGHT_SAMPLERS)
    weights = [sample_weight(rng) for _ in range(row_count)]
    weights[0] = weights[0] or 1
    return (
        columns,
        labels,
        weights,
        {name: rng.choice(choices) for name, choices in PARAM_CHOICES.items() if rng.random() < param_probability},
    )


def make_feature_matrix(columns):
    if all(isinstance(value, float) for column in columns for value in column):
        return np.array(columns).T
    return pl.DataFrame({f"c{index}": column for index, column in enumerate(columns)})


EXTREME_WEIGHTS = [1.0, 1.0, 1e-100, 3e-100]
TARGET_SAMPLERS = [
    lambda rng, label: label,
    lambda rng, label: rng.randrange(3) + label,
    lambda rng, label: rng.choice([0, 0, 0, 1, 7]),
    lambda rng, label: rng.choice([0.1, 0.2, 0.3, 0.7]),
    lambda rng, label: rng.random() + label,
    lambda rng, label: rng.lognormvariate(label, 3),
]
# (offset, scale). The squares of the last two overflow and underflow.
TARGET_TRANSFORMS = [(0, 1)] * 6 + [(-2, 1), (1e9, 1), (-1e12, 1), (0, 1e-9), (0, 1e200), (0, 1e-200)]


def make_regression_case(rng, row_count, criterion, *, output_count=1, has_extreme_weights=False, **options):
    """Like `make_case`, with a tuple of `output_count` floats as each row's target."""
    columns, labels, weights, params = make_case(rng, row_count, **options)
    outputs = []
    for _ in range(output_count):
        if not outputs or rng.random() < 0.2:
            offset, scale = rng.choice(TARGET_TRANSFORMS)
        sample_target = rng.choice(TARGET_SAMPLERS)
        values = [float(offset + scale * sample_target(rng, label)) for label in labels]
        if criterion == "poisson":
            # Row 0 has a positive weight, so the weighted sum is positive.
            values = [abs(values[0]) or float(scale), *map(abs, values[1:])]
        outputs.append(values)
    if has_extreme_weights:
        weights = [rng.choice(EXTREME_WEIGHTS) for _ in labels]
    return columns, list(zip(*outputs, strict=True)), weights, params | {"criterion": criterion}


def sample_monotonic_constraints(rng, columns):
    """Appends a constrained numeric column to `columns`, and returns a constraint for each column."""
    constraints = [0 if isinstance(column[0], str) else rng.choice([-1, 0, 1]) for column in columns]
    columns.append([float(rng.randrange(12)) for _ in columns[0]])
    return [*constraints, rng.choice([-1, 1])]
