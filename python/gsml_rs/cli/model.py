"""Loading a model to predict with."""

from pathlib import Path
from typing import Any

from ..model_file import load
from ..pipelines import split_pipeline


def load_single_output_model(path: Path) -> Any:
    model = load(path)
    if (output_count := getattr(split_pipeline(model).estimator, "n_outputs_", 1)) > 1:
        raise ValueError(f"{path} has {output_count} outputs, but this command supports one; use it from Python")
    return model
