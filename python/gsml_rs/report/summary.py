"""Report sections that describe a dataset or a model."""

from typing import Any

import polars as pl

from ..estimators.decision import DecisionModel
from ..evaluation.importances import ImportanceMethod, Importances, compute_impurity_importances
from ..evaluation.tasks import get_model_task
from ..pipelines import get_input_categories, get_input_types, split_pipeline
from ..table.identifiers import get_identifier_reason, may_identify_entities
from .text import Quantity, Report, Section, make_text_section
from .tree_text import format_tree

_MAX_LISTED_IMPORTANCES = 20
IMPORTANCE_LABELS: dict[ImportanceMethod, str] = {
    "contribution": "mean absolute contribution to the logit",
    "oob_accuracy": "decrease in out-of-bag accuracy when permuted",
    "oob_squared_error": "increase in out-of-bag mean squared error when permuted",
    "impurity": "normalized impurity decrease",
    "prediction_change": "mean absolute change of the prediction when permuted",
}


def build_importance_section(importances: Importances) -> Section:
    """Lists the most important features."""
    rows = sorted(importances.values.items(), key=lambda item: -item[1])[:_MAX_LISTED_IMPORTANCES]
    if importances.method == "oob_squared_error":
        rows = [(name, Quantity(value)) for name, value in rows]
    title = f"Importances ({IMPORTANCE_LABELS[importances.method]})"
    if len(rows) < len(importances.values):
        title += f", top {len(rows)} of {len(importances.values)}"
    return Section(title, ["column", "importance"], rows)


def find_identifier_columns(frame: pl.DataFrame) -> set[str]:
    """Returns the columns whose values may identify individual rows or people."""
    return {column.name for column in frame if get_identifier_reason(column) or may_identify_entities(column)}


def describe_columns(frame: pl.DataFrame, feature_types: dict[str, Any], identifiers: set[str]) -> Section:
    def format_values(name: str, values: pl.Series) -> str:
        if name in identifiers:
            return "not shown (identifier-like)"
        if feature_types[name] in ("text", "boolean") or not len(values):
            return ", ".join(map(str, values.unique(maintain_order=True).head(4))) + ", …" * (values.n_unique() > 4)
        bounds: list[Any] = [values.min(), values.max()]
        return " to ".join(f"{bound:.6g}" if isinstance(bound, float) else str(bound) for bound in bounds)

    columns = {name: frame[name].alias("").drop_nulls() for name in feature_types}
    rows = [
        [name, feature_types[name], len(frame) - len(values), values.n_unique(), format_values(name, values)]
        for name, values in columns.items()
    ]
    return Section("Columns", ["column", "type", "missing", "distinct", "values"], rows)


def _get_decision_json_values(model: Any) -> dict[str, Any]:
    if not isinstance(model, DecisionModel):
        return {}
    return {"positive_label": model.positive_label, "threshold": model.threshold, "calibrated": bool(model.calibration)}


def describe_model(model: Any) -> Report:
    (transformers, estimator), categories = split_pipeline(model), get_input_categories(model)
    defaults = type(estimator)().get_params()
    changed_params = [f"{name}={value!r}" for name, value in estimator.get_params().items() if value != defaults[name]]
    json_values: dict[str, Any] = {
        "model": f"{type(estimator).__name__}({', '.join(changed_params)})",
        "target": model.source_.target if hasattr(model, "source_") else None,
        "task": get_model_task(model),
        **({"classes": estimator.classes_.tolist()} if hasattr(estimator, "classes_") else {}),
        "steps": [type(transformer).__name__ for transformer in transformers],
    }
    lines = [
        [f"{name}: {', '.join(map(str, value)) if isinstance(value, list) else value}"]
        for name, value in json_values.items()
        if value
    ]
    decision = _get_decision_json_values(model)
    json_values |= decision
    lines += [[f"{name.replace('_', ' ')}: {value}"] for name, value in decision.items() if value is not None]
    json_values["columns"] = get_input_types(model)
    columns = [
        [name, feature_type, (len(categories[name]) or "unused") if name in categories else ""]
        for name, feature_type in json_values["columns"].items()
    ]
    sections = [Section("Model", [], lines), Section("Columns", ["column", "type", "categories"], columns)]
    if hasattr(estimator, "coef_"):
        names = [estimator._schema.get_feature_name(index) for index in range(estimator.n_features_in_)]
        json_values |= {
            "coefficients": dict(zip(names, estimator.coef_.T.tolist(), strict=True)),
            "intercepts": estimator.intercept_.tolist(),
        }
        rows = [*json_values["coefficients"].items(), ("(intercept)", json_values["intercepts"])]
        header = ["column", *map(str, estimator.classes_[-len(estimator.coef_) :])]
        formatted_rows = [[name, *(f"{value:+.5g}" for value in row)] for name, row in rows]
        return Report(json_values, [*sections, Section("Coefficients", header, formatted_rows)])
    json_values["importances"] = compute_impurity_importances(model)
    sections.append(build_importance_section(Importances("impurity", json_values["importances"])))
    if hasattr(estimator, "get_nodes"):
        json_values["tree"] = format_tree(estimator)
        sections.append(make_text_section("Tree", json_values["tree"].splitlines()))
    return Report(json_values, sections)
