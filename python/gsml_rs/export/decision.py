"""The calibration and the threshold of a `DecisionModel` as ONNX nodes."""

from ..estimators.decision import DecisionModel
from .graph import Graph


def add_decision_nodes(graph: Graph, model: DecisionModel, class_indices: str, probabilities: str) -> tuple[str, str]:
    """Returns the replacements of `class_indices`, of shape (n_samples, 1), and of `probabilities`."""
    positive_index = model.positive_index
    if calibration := model.calibration:
        logarithms = graph.add_node("Log", graph.add_node("Add", probabilities, [float(calibration.smoothing)]))
        scores = graph.add_node("Mul", logarithms, [float(calibration.slope)])
        scores = graph.add_node("Add", scores, calibration.get_intercepts(len(model.classes_), positive_index))
        probabilities = graph.add_node("Softmax", scores, axis=1)
    if model.threshold is not None and positive_index is not None:
        positive_probabilities = graph.add_node("Gather", probabilities, [positive_index], axis=1)
        is_positive = graph.add_node("GreaterOrEqual", positive_probabilities, [float(model.threshold)])
        class_indices = graph.add_node("Where", is_positive, [positive_index], [1 - positive_index])
    return class_indices, probabilities
