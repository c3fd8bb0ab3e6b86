"""Serialization of a `DecisionModel`, apart from the model that it wraps."""

from dataclasses import asdict
from typing import Any

from ..estimators.decision import Calibration, DecisionModel
from ..pipelines import split_pipeline
from .checks import check_integer
from .errors import check_known
from .keys import CALIBRATION_KEYS, DECISION_KEYS, DECISION_KIND


def serialize_decision(decision: DecisionModel, model_document: Any) -> dict[str, Any]:
    decision._check_params()  # `set_params` does not validate.
    return {
        "kind": DECISION_KIND,
        "model": model_document,
        "positive": decision.positive_index,
        "threshold": decision.threshold,
        "calibration": decision.calibration and asdict(decision.calibration),
    }


def deserialize_decision(document: dict[str, Any], model: Any) -> DecisionModel:
    check_known("decision key", document, DECISION_KEYS)
    positive_label, calibration = None, None
    if (index := document["positive"]) is not None:
        check_integer("positive", index, 0, 1)
        positive_label = split_pipeline(model).estimator.classes_.tolist()[index]
    if document["calibration"] is not None:
        check_known("calibration key", document["calibration"], CALIBRATION_KEYS)
        calibration = Calibration(**document["calibration"])
    return DecisionModel(model, positive_label, document["threshold"], calibration)
