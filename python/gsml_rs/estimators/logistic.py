"""Logistic (softmax) regression."""

import math
import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from .. import _native
from ..progress import open_progress_bar
from ..validation import Blocks, Schema, Targets, infer_schema, params, validate_targets
from . import logistic_solvers as solvers
from .base import BaseClassifier
from .logistic_inference import Inference, diagnose_solution, to_matrices

if TYPE_CHECKING:
    from ..coefficient_summary import CoefficientSummary


class LogisticRegression(BaseClassifier):
    """Logistic regression, multinomial for three or more classes.

    Categorical features must be encoded and missing values imputed, for example with `DummyEncoder` and `MeanImputer`.

    Parameters
    ----------
    C : float, default 1.0
        The inverse of the regularization strength; `inf` for no penalty. Not for `solver="gd"`.
    alpha : float, default 1.0
        The regularization strength, `1 / C`; 0 for no penalty. At most one of `C` and `alpha` may differ from 1.
    l1_ratio : float, default 0.0
        The fraction of the penalty that is L1: 0 for L2, 1 for L1, and otherwise elastic net. L1 gives exact zeros.
    solver : str, default "auto"
        "auto" minimizes the same objective as scikit-learn, and does not require scaled features. Each solver name
        of scikit-learn means "auto". "gd" runs unregularized batch gradient descent for exactly `max_iter` epochs.
    learning_rate : float, default 1.0
        The step size. Only for `solver="gd"`.
    max_iter : int, optional
        The maximum number of iterations: by default 10,000 for "auto" and 5,000 for "gd".
    tol : float, default 1e-8
        The tolerance of the stopping criterion: the distance to the minimum objective value, relative to the
        objective value. Without a penalty, its square is used. Not for `solver="gd"`.
    fit_intercept : bool, default True
        Whether to fit an intercept.
    class_weight : dict or "balanced", optional
        A weight for each label, multiplied with `sample_weight`. "balanced" is inversely proportional to the
        class frequencies.
    n_jobs : int, optional
        The number of threads. None or -1 uses all available cores, -2 all but one. It does not affect the results.
    warm_start : bool, default False
        Whether `fit` starts from the coefficients of the previous fit, which must have the same features and classes.
    verbose : int, default 0
        If positive, `fit` shows its iteration count on standard error.
    random_state : int or NumPy generator, optional
        Accepted for compatibility with scikit-learn. The solvers are deterministic, so it has no effect.
    dual : bool, default False
        Accepted for compatibility with scikit-learn. The dual problem has the same optimum, so it has no effect.
    intercept_scaling : float, default 1.0
        Accepted for compatibility with scikit-learn. The intercept is never penalized, so it has no effect.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only after a fit on a data frame with string column names.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients. There is one row for two classes.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    n_iter_ : ndarray of shape (1,)
        The number of iterations run.
    losses_ : ndarray
        The objective divided by the total sample weight: initially and after each iteration for "auto", and before
        each epoch for "gd".
    solver_ : str
        The algorithm used: "newton-cd" with an L1 penalty, else "newton-cg" for sparse and "lbfgs" for dense data;
        or "gd".
    """

    _feature_means: NDArray[np.float64]
    _inference: Inference | None = None

    def __init__(
        self,
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        solver: str = "auto",
        learning_rate: float = 1.0,
        max_iter: int | None = None,
        tol: float = solvers.DEFAULT_TOL,
        fit_intercept: bool = True,
        class_weight: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: Any = None,
        dual: bool = False,
        intercept_scaling: float = 1.0,
    ) -> None:
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state
        self.dual = dual
        self.intercept_scaling = intercept_scaling

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model to the training data.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Numeric, boolean and temporal features, without missing values or infinity.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Finite, non-negative sample weights. A class whose total weight is zero is omitted from `classes_`.

        Returns
        -------
        self
            The fitted estimator.

        Warns
        -----
        ConvergenceWarning
            If the solver stops before converging, or an unpenalized fit has collinear or separating features.
        """
        is_gradient_descent = self._check_solver() == "gd"
        C, l1_ratio = (
            solvers.resolve_inverse_strength(self.C, self.alpha),
            params.check_real("l1_ratio", self.l1_ratio, 1),
        )
        is_verbose = self._check_compatibility_params()
        schema, blocks = infer_schema(X)
        if schema.categories:
            column = schema.format_column_name(min(schema.categories))
            raise ValueError(f"column {column} is categorical; encode it first with DummyEncoder")
        targets = validate_targets(y, sample_weight, len(blocks[0]))
        targets = _drop_zero_weight_classes(targets.apply_class_weight(self.class_weight, balance_weights=True))
        solver_params = self._make_solver_params(schema, targets, is_gradient_descent)
        with schema.translate_native_errors(), open_progress_bar("Iterations", None, enabled=is_verbose) as callback:
            solver_params = solver_params._replace(progress_callback=callback)
            if is_gradient_descent:
                learning_rate = params.check_real("learning_rate", self.learning_rate)
                solution = solvers.run_gradient_descent(blocks, targets, solver_params, learning_rate)
            else:
                tolerance = params.check_real("tol", self.tol)
                solution = solvers.minimize_objective(
                    blocks, targets, solver_params, C=C, l1_ratio=l1_ratio, tolerance=tolerance
                )
            if callback:
                callback(solution.iteration_count)
        inference = None
        if math.isinf(C):
            inference, messages = diagnose_solution(blocks, schema, targets, solution, solver_params.fit_intercept)
            for message in messages:
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._set_fitted_attributes(
            schema,
            classes_=targets.classes,
            coef_=solution.coefficients[:, :-1].copy(),
            intercept_=solution.coefficients[:, -1].copy(),
            losses_=solution.losses,
            n_iter_=np.array([solution.iteration_count]),
            solver_=solution.algorithm,
            _feature_means=solution.feature_means,
            _inference=inference,
        )
        return self

    def _check_solver(self) -> str:
        solver = params.check_choice("solver", self.solver, solvers.SOLVER_NAMES)
        penalty_defaults = {"C": 1.0, "alpha": 1.0, "l1_ratio": 0.0, "tol": solvers.DEFAULT_TOL}
        for name, default in (penalty_defaults if solver == "gd" else {"learning_rate": 1.0}).items():
            if (value := getattr(self, name)) != default:
                raise ValueError(f"solver={solver!r} does not use {name}, so it must be {default}, got {value!r}")
        return solver

    def _check_compatibility_params(self) -> bool:
        """Validates the parameters that do not affect the result, and returns whether `verbose` is positive."""
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator):  # It would advance.
            params.resolve_seed(self.random_state)
        if not solvers.is_sklearn_placeholder(self.dual):
            params.check_bool("dual", self.dual)
        if not solvers.is_sklearn_placeholder(self.intercept_scaling):
            params.check_real("intercept_scaling", self.intercept_scaling)
        is_boolean = isinstance(self.verbose, bool | np.bool_)
        return bool(self.verbose if is_boolean else params.check_integer("verbose", self.verbose, 0))

    def _make_solver_params(self, schema: Schema, targets: Targets, is_gradient_descent: bool) -> solvers.SolverParams:
        fit_intercept, initial_coefficients = params.check_bool("fit_intercept", self.fit_intercept), None
        if params.check_bool("warm_start", self.warm_start) and hasattr(previous := self._get_snapshot(), "coef_"):
            expected_shape = (1 if targets.n_classes == 2 else targets.n_classes, schema.n_features)
            if np.shape(previous.coef_) != expected_shape:
                raise ValueError(
                    f"warm_start=True requires coef_ of shape {expected_shape} for this X and y, "
                    f"got {np.shape(previous.coef_)} from the previous fit"
                )
            intercepts = previous.intercept_ if fit_intercept else np.zeros(expected_shape[0])
            initial_coefficients = np.column_stack([previous.coef_, intercepts]).astype(np.float64).ravel()
        max_iterations = params.check_optional_integer("max_iter", self.max_iter, 0)
        if max_iterations is None:
            max_iterations = solvers.DEFAULT_GD_MAX_ITER if is_gradient_descent else solvers.DEFAULT_AUTO_MAX_ITER
        thread_count = params.resolve_n_jobs(self.n_jobs)
        return solvers.SolverParams(fit_intercept, max_iterations, initial_coefficients, thread_count)

    def summary(self, confidence: float = 0.95) -> "CoefficientSummary":  # noqa: UP037 (`inspect` evaluates it)
        """Returns the coefficients and odds ratios; for an unpenalized fit, also standard errors and p-values.

        For a pipeline, `summarize_coefficients(pipeline)` also names the reference category of each dummy.

        Parameters
        ----------
        confidence : float, default 0.95
            The confidence level of the intervals, in (0, 1).

        Returns
        -------
        CoefficientSummary
            The terms, each relative to the class `classes_[0]`. `print` shows them as a table.
        """
        from ..coefficient_summary import summarize_coefficients  # That module imports this one.

        return summarize_coefficients(self, confidence)

    def _predict_native(self, X: Any, output: str) -> NDArray[np.float64]:
        def predict_blocks(model: Self, blocks: Blocks, thread_count: int) -> NDArray[np.float64]:
            weights = np.require(model.coef_, np.float64, "A"), np.require(model.intercept_, np.float64, "A")
            return _native.predict_linear(blocks, *weights, output, thread_count)

        return self._call_native(X, predict_blocks)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predicts the class with the highest score; on a tie, the first in `classes_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted labels.
        """
        model = self._get_snapshot()
        codes = model._predict_native(X, "class_index")[:, 0].astype(np.intp)
        labels: NDArray[Any] = model.classes_[codes]
        return labels

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Computes the linear scores (logits).

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            For two classes, the log-odds of `classes_[1]`.
        """
        scores = self._predict_native(X, "logits")
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Predicts class probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        return self._predict_native(X, "proba")

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Predicts the natural logarithm of the class probabilities. It is finite even if they underflow.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        return self._predict_native(X, "log_proba")

    def _compute_group_contributions(
        self, X: Any, output_indices: NDArray[np.intp], group_indices: NDArray[np.intp], group_count: int
    ) -> NDArray[np.float64]:
        """Sums, by group of features, each coefficient times the feature's deviation from its training mean."""
        coefficients = np.vstack([-self.coef_, self.coef_]) if len(self.coef_) == 1 else self.coef_
        feature_count = len(group_indices)
        membership = sparse.csr_array(
            (np.ones(feature_count), group_indices, np.arange(feature_count + 1)), (feature_count, group_count)
        )
        matrices = to_matrices(self._schema.encode(X, type(self).__name__))
        if not sparse.issparse(matrix := matrices[0]):
            return np.asarray(((np.hstack(matrices) - self._feature_means) * coefficients[output_indices]) @ membership)
        matrix.data *= coefficients[output_indices.repeat(np.diff(matrix.indptr)), matrix.indices]
        mean_contributions = (coefficients * self._feature_means) @ membership
        return np.asarray((matrix @ membership).toarray() - mean_contributions[output_indices])


def _drop_zero_weight_classes(targets: Targets) -> Targets:
    """Removes the classes whose weight is zero, because no finite intercept gives a probability of zero."""
    if targets.weights is not None:
        has_weight = np.bincount(targets.codes[targets.weights > 0], minlength=targets.n_classes) > 0
        new_codes = np.maximum(has_weight.cumsum() - 1, 0).astype(np.uint32)
        targets = Targets(targets.classes[has_weight], new_codes[targets.codes], targets.weights)
    if targets.n_classes < 2:
        raise ValueError(f"logistic regression requires at least 2 classes, but y has one class: {targets.classes[0]}")
    return targets
