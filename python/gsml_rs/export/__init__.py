"""Models as ONNX graphs, in float64. `docs/onnx.md` describes their inputs."""

from typing import TYPE_CHECKING, Any

from ..extras import require_optional_dependency

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any) -> "ModelProto":  # noqa: UP037 (`inspect.signature` evaluates annotations)
    """Converts a fitted model to ONNX. Requires the `onnx` extra.

    Parameters
    ----------
    model : classifier, regressor or Pipeline
        A fitted gsml_rs classifier or regressor, or a pipeline of gsml_rs transformers and `StandardScaler` steps
        that ends in one.

    Returns
    -------
    onnx.ModelProto
        A float64 graph with the outputs `label` and `probabilities`, or for a regressor `prediction`. Without
        categorical features or transformers, its only input is `X`; otherwise it has an input of shape
        (n_samples, 1) for each feature.
    """
    require_optional_dependency("onnx", "onnx")
    from .estimators import convert_model

    return convert_model(model)
