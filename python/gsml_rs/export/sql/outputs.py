"""The result columns: the estimator's scores, and the link, calibration and threshold that follow them."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import is_regressor

from ...pipelines import split_pipeline
from .features import add_features
from .query import Query, format_case, format_lookup
from .trees import ClassScores, add_hard_votes, add_soft_votes, add_tree_label, add_value_mean, add_value_sum

# PostgreSQL raises an error if EXP underflows or overflows.
_EXPONENT_BOUNDS = (-700.0, 709.0)


def add_outputs(query: Query, model: Any, *, proba: bool) -> dict[str, str]:
    """Returns the expression of each result column, by name."""
    estimator = split_pipeline(model).estimator
    if (output_count := getattr(estimator, "n_outputs_", 1)) > 1:
        raise ValueError(f"SQL export supports one output, but the model has {output_count}")
    features = add_features(query, model)
    if not hasattr(estimator, "coef_"):
        # Many splits read each feature, so it is computed once.
        features = [query.add_column("feature", feature) for feature in features]
    if is_regressor(estimator):
        if proba:
            raise ValueError(f"probabilities (proba) require a classifier, got {type(estimator).__name__}")
        return {"prediction": _add_regression_value(query, estimator, features)}
    labels = estimator.classes_.tolist()
    class_index, probabilities = _add_classification(query, estimator, features)
    if calibration := getattr(model, "calibration", None):
        probabilities = _add_calibration(query, probabilities, calibration, model.positive_index)
    if (threshold := getattr(model, "threshold", None)) is not None:
        is_positive = f"{probabilities[model.positive_index]} >= {query.dialect.format_float(float(threshold))}"
        class_index = format_case([(is_positive, str(model.positive_index))], str(1 - model.positive_index))
    literals = [_format_label(query, label) for label in labels]
    outputs = {"prediction": format_lookup(query.add_column("class_index", class_index), literals)}
    if proba:
        outputs |= {f"proba_{label}": value for label, value in zip(labels, probabilities, strict=True)}
    return outputs


def _format_label(query: Query, label: Any) -> str:
    if isinstance(label, int):
        return str(label).upper()
    return query.dialect.format_float(label) if isinstance(label, float) else query.dialect.quote_string(str(label))


def _format_exponential(query: Query, exponent: str) -> str:
    return f"EXP({query.format_clipped(exponent, *_EXPONENT_BOUNDS)})"


def _add_boosting_scores(query: Query, trees: Any, features: Sequence[str]) -> list[str]:
    return [
        add_value_sum(query, trees, range(index, len(trees), len(trees.base_scores)), features, base=base_score)
        for index, base_score in enumerate(trees.base_scores)
    ]


def _add_regression_value(query: Query, estimator: Any, features: Sequence[str]) -> str:
    if (trees := estimator._trees).base_scores is None:
        return add_value_mean(query, trees, features)
    (score,) = _add_boosting_scores(query, trees, features)
    return _format_exponential(query, score) if trees.link == "log" else score


def _add_linear_scores(query: Query, estimator: Any, features: Sequence[str]) -> list[str]:
    format_float, scores = query.dialect.format_float, []
    for coefficients, intercept in zip(estimator.coef_.tolist(), estimator.intercept_.tolist(), strict=True):
        terms = (f"{format_float(weight)} * {feature}" for weight, feature in zip(coefficients, features, strict=True))
        scores.append(query.add_sum("logit", [*terms, format_float(intercept)]))
    query.add_invalid_condition(f"{scores[0]} IS NULL")
    return scores


def _add_softmax(query: Query, scores: Sequence[str]) -> list[str]:
    maximum = query.add_column("max_score", query.format_maximum(scores))
    terms = [query.add_column("exponential", _format_exponential(query, f"{score} - {maximum}")) for score in scores]
    total = query.add_sum("total", terms)
    return [f"{term} / {total}" for term in terms]


def _add_class_scores(query: Query, estimator: Any, features: Sequence[str]) -> ClassScores:
    if hasattr(estimator, "coef_"):
        logits = _add_linear_scores(query, estimator, features)
    elif estimator._trees.base_scores is not None:
        logits = _add_boosting_scores(query, estimator._trees, features)
    else:
        add_votes = add_hard_votes if estimator._voting_mode == "hard" else add_soft_votes
        return add_votes(query, estimator._trees, features, len(estimator.classes_))
    if len(logits) < len(estimator.classes_):
        logits.insert(0, query.dialect.format_float(0.0))
    return ClassScores(logits, _add_softmax(query, logits))


def _add_classification(query: Query, estimator: Any, features: Sequence[str]) -> tuple[str, list[str]]:
    """Returns the predicted class index and the probabilities."""
    scores, probabilities = _add_class_scores(query, estimator, features)
    if hasattr(estimator, "get_nodes"):
        # A single tree's leaf resolves tied classes by training order.
        return add_tree_label(query, estimator._trees, 0, features), probabilities
    branches = [(score, str(index)) for index, score in enumerate(scores)]
    return format_case(branches, operand=query.format_maximum(scores)), probabilities


def _add_calibration(
    query: Query, probabilities: Sequence[str], calibration: Any, positive_index: int | None
) -> list[str]:
    format_float = query.dialect.format_float
    slope, smoothing = format_float(float(calibration.slope)), format_float(float(calibration.smoothing))
    intercepts = calibration.get_intercepts(len(probabilities), positive_index).tolist()
    scores = [
        query.add_column("calibrated_score", f"{slope} * LN({probability} + {smoothing}) + {format_float(intercept)}")
        for probability, intercept in zip(probabilities, intercepts, strict=True)
    ]
    return _add_softmax(query, scores)
