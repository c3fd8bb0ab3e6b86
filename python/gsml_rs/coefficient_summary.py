"""The coefficient table of a logistic regression, in terms of the model's input features."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from .estimators.logistic_inference import MAX_COEFFICIENT_COUNT
from .pipelines import get_feature_scales, get_input_types, get_output_categories, split_pipeline
from .report.text import Section, escape_control_characters, format_table
from .validation import params

if TYPE_CHECKING:
    import polars as pl

INTERCEPT_NAME = "(intercept)"
_MICROSECONDS = {"year": 365.25 * 86_400e6, "day": 86_400e6, "hour": 3600e6, "minute": 60e6, "second": 1e6}
# The candidate units of each temporal feature type, in descending order.
_TIME_UNITS = {
    "date": ("year", "day"),
    "datetime": tuple(_MICROSECONDS),
    "time": ("hour", "minute", "second"),
    "duration": ("day", "hour", "minute", "second"),
}
# A temporal feature gets the largest unit whose coefficient is at most this in absolute value.
_MAX_TEMPORAL_COEFFICIENT = 5.0
_MAX_REPR_TERM_COUNT = 200


class CoefficientTerm(NamedTuple):
    """One coefficient. The inference fields are None if it has no standard error.

    Attributes
    ----------
    name : str
        A description, such as "Sex: male vs female", "Joined (per year)" or "(intercept)".
    feature : str or None
        The input feature; None for the intercept.
    category, reference_category : str or None
        For a dummy, its category and the category that it is compared with.
    unit : str or None
        The increase of the feature that the coefficient refers to, such as "year"; None for an increase of 1.
    label : object
        The class whose odds against `CoefficientSummary.reference_label` the coefficient changes.
    coefficient, odds_ratio : float
        The change of the log-odds, and its exponential.
    standard_error, z_score, p_value : float or None
        The two-sided Wald test of a zero coefficient.
    lower, upper, odds_ratio_lower, odds_ratio_upper : float or None
        The confidence intervals of the coefficient and of the odds ratio.
    """

    name: str
    feature: str | None
    category: str | None
    reference_category: str | None
    unit: str | None
    label: Any
    coefficient: float
    odds_ratio: float
    standard_error: float | None
    z_score: float | None
    p_value: float | None
    lower: float | None
    upper: float | None
    odds_ratio_lower: float | None
    odds_ratio_upper: float | None


@dataclass(frozen=True, repr=False)
class CoefficientSummary:
    """The coefficients of a logistic regression. `print` shows them as a table.

    Attributes
    ----------
    terms : tuple of CoefficientTerm
        For each class except the reference, the intercept (if fitted) and then the features.
    reference_label : object
        The class that the odds are relative to: `classes_[0]`.
    confidence : float
        The confidence level of the intervals.
    collinear_features, separating_features : tuple of str
        In an unpenalized fit, the columns whose coefficients are not unique, and those that have no finite estimate.
    notes : tuple of str
        Sentences on missing standard errors and on the interpretation.
    """

    terms: tuple[CoefficientTerm, ...]
    reference_label: Any
    confidence: float
    collinear_features: tuple[str, ...]
    separating_features: tuple[str, ...]
    notes: tuple[str, ...]

    def to_frame(self) -> "pl.DataFrame":  # noqa: UP037 (`inspect.signature` evaluates annotations)
        """Returns a polars frame with a row for each term and a column for each field. `label` is a string."""
        import polars as pl

        fields = CoefficientTerm._fields
        schema = {
            name: pl.String if index <= fields.index("label") else pl.Float64 for index, name in enumerate(fields)
        }
        return pl.DataFrame([term._replace(label=str(term.label)) for term in self.terms], schema, orient="row")

    def to_sections(self, max_term_count: int | None = None) -> list[Section]:
        """Returns a table of formatted values for each class except the reference."""
        header = ["term", "coefficient", "odds ratio"]
        if any(term.standard_error is not None for term in self.terms):
            level = f"{100 * self.confidence:g}%"
            header += [f"{level} lower", f"{level} upper", "std. error", "z", "p-value"]
        rows_by_label: dict[Any, list[list[Any]]] = {}
        for term in self.terms[:max_term_count]:
            values = [term.coefficient, term.odds_ratio, term.odds_ratio_lower, term.odds_ratio_upper]
            values += [term.standard_error, term.z_score, term.p_value]
            row = [term.name, *("" if value is None else f"{value:.5g}" for value in values)]
            rows_by_label.setdefault(term.label, []).append(row[: len(header)])
        return [
            Section(f"Odds of {label} against {self.reference_label}", header, rows)
            for label, rows in rows_by_label.items()
        ]

    def _format_text(self, max_term_count: int | None) -> str:
        parts = []
        for title, header, rows in self.to_sections(max_term_count):
            widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
            aligned_header, *aligned_rows = (
                [row[0], *map(str.rjust, row[1:], widths[1:], strict=True)] for row in [header, *rows]
            )
            parts.append(f"{escape_control_characters(title)}\n{format_table(aligned_header, aligned_rows)}")
        notes = list(self.notes)
        if max_term_count is not None and len(self.terms) > max_term_count:
            notes.append(f"{max_term_count} of {len(self.terms):,} terms are shown; print or to_frame gives all.")
        return "\n".join([*parts, *map(escape_control_characters, notes)]).rstrip()

    def __str__(self) -> str:
        return self._format_text(None)

    def __repr__(self) -> str:
        return self._format_text(_MAX_REPR_TERM_COUNT)


class _TermDescription(NamedTuple):
    name: str
    feature: str | None = None
    category: str | None = None
    reference_category: str | None = None
    unit: str | None = None
    factor: float = 1.0
    """Converts the estimator's coefficient to `unit`."""


def _describe_features(model: Any, names: list[str], coefficients: NDArray[np.float64]) -> list[_TermDescription]:
    types, dummies, scales = get_input_types(model), get_output_categories(model), get_feature_scales(model)

    def describe_feature(name: str, max_coefficient: float) -> _TermDescription:
        if dummy := dummies.get(name):
            text = f"{dummy.column}: {dummy.category} vs {dummy.reference_category}"
            return _TermDescription(text, *dummy, factor=1 / scales.get(name, 1.0))
        if name in scales:
            return _TermDescription(f"{name} (per standard deviation)", name, unit="standard deviation")
        if units := _TIME_UNITS.get(types.get(name, "number")):
            readable = (unit for unit in units if max_coefficient * _MICROSECONDS[unit] <= _MAX_TEMPORAL_COEFFICIENT)
            unit = next(readable, units[-1])
            return _TermDescription(f"{name} (per {unit})", name, unit=unit, factor=_MICROSECONDS[unit])
        return _TermDescription(name, name)

    return list(map(describe_feature, names, np.abs(coefficients).max(axis=0).tolist(), strict=True))


def _compute_statistics(coefficients: NDArray[np.float64], errors: NDArray[np.float64], confidence: float) -> Any:
    """Returns the numeric fields of `CoefficientTerm` as nested lists, by class and term."""
    margins = ndtri(0.5 + confidence / 2) * errors
    with np.errstate(all="ignore"):
        z_scores, bounds = coefficients / errors, [coefficients - margins, coefficients + margins]
        fields = [coefficients, np.exp(coefficients), errors, z_scores, 2 * ndtr(-np.abs(z_scores))]
        return np.stack([*fields, *bounds, *np.exp(bounds)], axis=-1).tolist()


def summarize_coefficients(model: Any, confidence: float = 0.95) -> CoefficientSummary:
    """Returns the coefficients and odds ratios of a logistic regression, or of a pipeline that ends in one.

    An unpenalized fit also has standard errors, confidence intervals and p-values.

    Parameters
    ----------
    model : LogisticRegression or Pipeline
        The fitted model. A pipeline supplies the reference category of each dummy.
    confidence : float, default 0.95
        The confidence level of the intervals, in (0, 1).

    Returns
    -------
    CoefficientSummary
        The terms, each relative to the class `classes_[0]`.
    """
    if not params.is_real(confidence) or not 0 < confidence < 1:
        raise params.make_parameter_error("confidence", "a number in (0, 1)", confidence)
    transformers, estimator = split_pipeline(model)
    if not hasattr(estimator, "coef_"):
        raise TypeError(f"model must be a logistic regression or a pipeline of one, got {type(estimator).__name__}")
    names = [estimator._schema.get_feature_name(index) for index in range(estimator.n_features_in_)]
    coefficients = np.column_stack([estimator.intercept_, estimator.coef_])
    if len(coefficients) > 1:
        coefficients = coefficients[1:] - coefficients[0]
    descriptions = [_TermDescription(INTERCEPT_NAME), *_describe_features(model, names, coefficients[:, 1:])]
    factors = np.array([description.factor for description in descriptions])
    inference = estimator._inference
    errors = inference.standard_errors if inference else np.full(coefficients.shape, np.nan)
    statistics = _compute_statistics(coefficients * factors, errors * factors, float(confidence))
    reference_label, *labels = estimator.classes_.tolist()
    has_intercept = bool(estimator.fit_intercept or estimator.intercept_.any())
    terms = tuple(
        CoefficientTerm._make([*description[:-1], label, *(None if math.isnan(value) else value for value in values)])
        for label, class_statistics in zip(labels, statistics, strict=True)
        for description, values in zip(descriptions, class_statistics, strict=True)
        if has_intercept or description.feature is not None
    )
    if inference:
        notes = [f"{message[0].upper()}{message[1:]}." for message in inference.format_problems(estimator._schema)]
        notes += ["The standard errors treat the weights as frequencies of the rows."] * inference.is_weighted
    else:
        notes = [
            "Standard errors require a converged fit without a penalty (alpha=0), "
            f"of at most {MAX_COEFFICIENT_COUNT:,} coefficients."
        ]
    if has_intercept and any(getattr(transformer, "with_mean", False) for transformer in transformers):
        notes.append("The intercept refers to the training means, which StandardScaler subtracts.")
    return CoefficientSummary(
        terms,
        reference_label,
        float(confidence),
        tuple(names[index] for index in inference.collinear_features) if inference else (),
        tuple(names[index] for index in inference.separating_features) if inference else (),
        tuple(notes),
    )
