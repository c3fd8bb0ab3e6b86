"""Converting the header of an older format to the current one."""

from typing import Any


def migrate_header(header: dict[str, Any], version: int) -> dict[str, Any]:
    if version == 1:
        models = _list_models(header["model"])
        for model in models:
            _migrate_fitted_state_from_1(model["learned"])
        if header["source"] is not None:
            header["source"] = _migrate_source_from_1(header["source"], models[0]["learned"]["names"])
    return header


def _list_models(model: dict[str, Any] | None) -> list[dict[str, Any]]:
    if model is None:
        return []
    return [inner for _, step in model["steps"] for inner in _list_models(step)] if "steps" in model else [model]


def _migrate_fitted_state_from_1(state: dict[str, Any]) -> None:
    """The training weights and `oob_decision_function` are kept, so every result stays available."""
    if "width" in state:
        state["column_labels"] = None
    if state.get("sampling"):
        state["sampling"]["allows_holdout"] = False


def _migrate_source_from_1(source: dict[str, Any], feature_names: list[str]) -> dict[str, Any]:
    # The model supplies each column's actual type when a table is read.
    columns = {
        name: {"kind": "text", "missing": tuple(source["missing"]), "date_order": source["date_orders"].get(name)}
        for name in [*feature_names, source["target"]]
    }
    return {"target": source["target"], "separator": "", "digest": None, "columns": columns}
