"""Standard errors of an unpenalized logistic regression, and the detection of coefficients without an estimate."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _native
from ..validation import Blocks, Schema, Targets
from .logistic_solvers import Solution

# The information matrix has the square of this many elements, and its decomposition takes cubic time.
MAX_COEFFICIENT_COUNT = 2000
# Under separation, the solvers drive the probabilities of the excluded classes far below this.
ZERO_PROBABILITY = 1e-7
# Relative to the largest eigenvalue of a matrix with a unit diagonal.
_MAX_NULL_EIGENVALUE = 1e-12
# A coefficient is estimable if its unit vector has a smaller projection on the null space.
_MAX_NULL_PROJECTION = 1e-4
_BATCH_VALUE_COUNT = 1 << 20
_MAX_LISTED_COLUMNS = 10

type FloatArray = NDArray[np.float64]


class Inference(NamedTuple):
    """A model file stores the fields by name."""

    standard_errors: FloatArray
    """For each class against the first: the intercept, then the features. NaN if there is no estimate."""
    collinear_features: list[int]
    separating_features: list[int]
    is_weighted: bool

    def format_problems(self, schema: Schema) -> list[str]:
        def format_columns(indices: list[int]) -> str:
            listed = ", ".join(map(schema.format_column_name, indices[:_MAX_LISTED_COLUMNS]))
            return listed + f" and {len(indices) - _MAX_LISTED_COLUMNS:,} more" * (len(indices) > _MAX_LISTED_COLUMNS)

        messages = []
        if self.collinear_features:
            messages.append(
                f"the column(s) {format_columns(self.collinear_features)} are collinear or constant, so their "
                "coefficients are not unique and have no standard errors; remove a column or use a penalty"
            )
        if self.separating_features:
            messages.append(
                f"the column(s) {format_columns(self.separating_features)} exclude a class in some or all rows "
                "(quasi-separation or separation), so their coefficients have no finite estimate and no standard "
                "errors; merge rare categories or use a penalty"
            )
        return messages


class _Covariance(NamedTuple):
    standard_errors: FloatArray
    null_dimension: int


class _TrainingRows:
    """The rows of positive weight, in batches. A sparse matrix stays sparse."""

    def __init__(self, blocks: Blocks, weights: FloatArray | None, fit_intercept: bool) -> None:
        self._matrices = to_matrices(blocks)
        self._row_indices = np.arange(len(blocks[0])) if weights is None else np.flatnonzero(weights)
        self.weights = np.ones(len(self._row_indices)) if weights is None else weights[self._row_indices]
        self.feature_count = sum(matrix.shape[1] for matrix in self._matrices)
        self.fit_intercept = fit_intercept

    def iterate_batches(self) -> Iterator[tuple[slice, Any]]:
        value_count = sum(matrix.size for matrix in self._matrices)
        batch_size = max(256, _BATCH_VALUE_COUNT * self._matrices[0].shape[0] // max(value_count, 1))
        for start in range(0, len(self._row_indices), batch_size):
            rows = slice(start, start + batch_size)
            parts = [matrix[self._row_indices[rows]] for matrix in self._matrices]
            yield rows, parts[0] if sparse.issparse(parts[0]) else np.hstack(parts, dtype=np.float64)

    def compute_probabilities(self, coefficients: FloatArray) -> FloatArray:
        logits = (
            np.vstack([batch @ coefficients[:, :-1].T for _, batch in self.iterate_batches()]) + coefficients[:, -1]
        )
        from scipy.special import softmax  # Prediction does not need this slow import.

        return np.asarray(softmax(np.hstack([0 * logits, logits]) if len(coefficients) == 1 else logits, axis=1))

    def compute_scaling(self, row_weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns each feature's center and magnitude. `row_weights` sum to 1."""
        means, magnitudes, densities = np.zeros((3, self.feature_count))
        for rows, batch in self.iterate_batches():
            means += row_weights[rows] @ batch
            magnitudes += row_weights[rows] @ abs(batch)
            densities += (batch != 0).sum(axis=0) / len(row_weights)
        # Centering a mostly zero feature would densify it, and its mean is small relative to its deviation.
        return np.where((densities > 0.5) & self.fit_intercept, means, 0), np.where(magnitudes > 0, magnitudes, 1)


def to_matrices(blocks: Blocks) -> list[Any]:
    """Returns dense blocks unchanged. If any is sparse, returns all of them as one new CSR array."""
    if all(isinstance(block, np.ndarray) for block in blocks):
        return list(blocks)
    return [sparse.csr_array(_native.compress_rows(blocks), (len(blocks[0]), sum(block.shape[1] for block in blocks)))]


def _make_design(batch: Any, centers: FloatArray, magnitudes: FloatArray) -> Any:
    """Returns a column of ones, then the scaled features."""
    ones = np.ones((batch.shape[0], 1))
    if not sparse.issparse(batch):
        return np.hstack([ones, (batch - centers) / magnitudes])
    centered = batch - sparse.csr_array(ones) @ sparse.csr_array(centers[None])
    return sparse.hstack([sparse.csr_array(ones), centered @ sparse.diags_array(1 / magnitudes)], "csr")


def _compute_covariance(training_rows: _TrainingRows, probabilities: FloatArray) -> _Covariance:
    """Inverts the Fisher information of the coefficients relative to the first class."""
    output_count, column_count = probabilities.shape[1] - 1, training_rows.feature_count + 1
    max_weight = training_rows.weights.max()
    weights = training_rows.weights / max_weight
    # Outliers that are predicted with certainty have no curvature, so they do not affect the scaling.
    traces = weights * (probabilities * (1 - probabilities)).sum(axis=1)
    centers, magnitudes = training_rows.compute_scaling(traces / (traces.sum() or 1))
    information = np.zeros((output_count, column_count, output_count, column_count))
    for rows, batch in training_rows.iterate_batches():
        design, batch_probabilities = _make_design(batch, centers, magnitudes), probabilities[rows, 1:]
        for first, second in combinations_with_replacement(range(output_count), 2):
            curvatures = batch_probabilities[:, first] * ((first == second) - batch_probabilities[:, second])
            product = design.T @ (design * (weights[rows] * curvatures)[:, None])
            information[second, :, first] += product.toarray() if sparse.issparse(product) else product
    if not training_rows.fit_intercept:
        information[:, 0] = information[..., 0] = 0
    information = information.reshape(output_count * column_count, -1)
    norms = np.sqrt(np.where(information.diagonal() > 0, information.diagonal(), 1))
    eigenvalues, eigenvectors = np.linalg.eigh(information / norms / norms[:, None], "L")
    is_null = eigenvalues <= _MAX_NULL_EIGENVALUE * eigenvalues[-1]

    # Each row expresses one coefficient in the eigenbasis. The intercept includes the centers of the features.
    loadings = (eigenvectors / norms[:, None]).reshape(output_count, column_count, -1)
    loadings[:, 0] -= (centers / magnitudes) @ loadings[:, 1:]
    squares = loadings**2
    errors = np.sqrt(squares[..., ~is_null] @ (1 / eigenvalues[~is_null])) / np.sqrt(max_weight)
    errors[squares[..., is_null].sum(axis=-1) > _MAX_NULL_PROJECTION**2 * squares.sum(axis=-1)] = np.nan
    null_dimension = int(is_null.sum()) - (0 if training_rows.fit_intercept else output_count)
    return _Covariance(errors / np.append(1, magnitudes), null_dimension)


def _list_inestimable_features(covariance: _Covariance) -> list[int]:
    return list(map(int, np.flatnonzero(np.isnan(covariance.standard_errors[:, 1:]).any(axis=0))))


def _compute_inference(training_rows: _TrainingRows, probabilities: FloatArray) -> Inference:
    is_weighted = bool((training_rows.weights != 1).any())
    # With the limits of the vanishing probabilities, the information is singular in each separating direction.
    is_zero = probabilities < ZERO_PROBABILITY
    limits = np.where(is_zero, 0, probabilities)
    covariance = _compute_covariance(training_rows, limits / limits.sum(axis=1, keepdims=True))
    if not covariance.null_dimension:
        if is_zero.any():
            covariance = _compute_covariance(training_rows, probabilities)
        return Inference(covariance.standard_errors, [], [], is_weighted)
    inestimable = _list_inestimable_features(covariance)
    if not is_zero.any():
        return Inference(covariance.standard_errors, inestimable, [], is_weighted)

    # With constant probabilities, only collinearity makes it singular.
    design_covariance = _compute_covariance(training_rows, np.full((len(probabilities), 2), 0.5))
    collinear = _list_inestimable_features(design_covariance)
    is_separated = covariance.null_dimension > design_covariance.null_dimension * (probabilities.shape[1] - 1)
    separating = (sorted(set(inestimable) - set(collinear)) or inestimable) if is_separated else []
    return Inference(covariance.standard_errors, collinear, separating, is_weighted)


def diagnose_solution(
    blocks: Blocks, schema: Schema, targets: Targets, solution: Solution, fit_intercept: bool
) -> tuple[Inference | None, list[str]]:
    """Returns the inference for an unpenalized fit, if it is available, and the warnings that the solver lacks."""
    shape = (targets.n_classes - 1, schema.n_features + 1)
    if solution.termination_reason == "separable":
        return Inference(np.full(shape, np.nan), [], list(range(schema.n_features)), False), []
    if solution.termination_reason != "converged":
        return None, []
    training_rows = _TrainingRows(blocks, targets.weights, fit_intercept)
    probabilities = training_rows.compute_probabilities(solution.coefficients)
    if shape[0] * shape[1] <= MAX_COEFFICIENT_COUNT:
        inference = _compute_inference(training_rows, probabilities)
        return inference, inference.format_problems(schema)
    row_count = np.count_nonzero(probabilities.min(axis=1) < ZERO_PROBABILITY)
    message = (
        f"{row_count:,} row(s) have a fitted probability below {ZERO_PROBABILITY:g}, which suggests quasi-separation: "
        "some coefficients may have no finite estimate; merge rare categories or use a penalty"
    )
    return None, [message] if row_count else []
