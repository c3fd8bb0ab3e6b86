"""The settings of a training run, and their validation against the data."""

from dataclasses import dataclass, field
from typing import Any

from ..validation.params import check_bool, is_integer
from .errors import SettingError
from .metrics import MAX_DENSE_CLASSES, METRICS
from .models import MODEL_CLASSES, ModelConfig, get_parameter_names
from .tasks import Task
from .thresholds import parse_threshold_rule

AUTO_MODEL = "auto"


@dataclass(frozen=True)
class TrainingSettings:
    """`train_model` documents the fields."""

    task: Task
    model: str = "forest"
    params: dict[str, Any] = field(default_factory=dict)
    tune: int = 0
    metric: str | None = None
    positive: Any = None
    threshold: float | str | None = None
    calibrate: bool = False
    test_size: float = 0.25
    seed: int = 0
    requires_quantiles: bool = False
    """Whether only models with `predict_quantiles` qualify."""
    show_progress: bool = False

    def __post_init__(self) -> None:
        if self.task not in MODEL_CLASSES:
            raise SettingError("task", f"must be 'classification', 'regression' or None, got {self.task!r}")
        self._check_model()
        if not is_integer(self.tune) or self.tune < 0:
            raise SettingError("tune", f"must be an integer >= 0, got {self.tune!r}")
        if self.metric is not None and self.metric not in METRICS[self.task]:
            names = ", ".join(METRICS[self.task])
            raise SettingError("metric", f"must be one of {names} for {self.task}, got {self.metric!r}")
        if self.metric is not None and not self.has_selection:
            raise SettingError("metric", "ranks candidates, so it requires the auto model or tuning")
        if self.threshold is not None:
            parse_threshold_rule(self.threshold)
        is_given = {"threshold": self.threshold is not None, "calibrate": check_bool("calibrate", self.calibrate)}
        if self.task == "regression" and (parameter := next(filter(is_given.get, is_given), None)):
            raise SettingError(parameter, "applies only to classification, but the task is regression")

    def _check_model(self) -> None:
        if self.model not in (names := [*MODEL_CLASSES[self.task], AUTO_MODEL]):
            raise SettingError("model", f"{self.model} does not support {self.task}; use one of {', '.join(names)}")
        if not (configs := self.make_configs()):
            raise SettingError(
                "store_leaf_targets", f"applies only to regression forests, not to {self.model} for {self.task}"
            )
        valid_names = get_parameter_names([config.name for config in configs], self.task)
        for name in self.params:
            if name in valid_names:
                continue
            if name in get_parameter_names([config.name for config in configs], "classification"):
                raise SettingError("params", f"{name} applies only to classification, but the task is {self.task}")
            subject = "common to all models" if self.model == AUTO_MODEL else f"of the {self.model} model"
            raise SettingError("params", f"{name} is not among the parameters {subject}: {', '.join(valid_names)}")

    @property
    def has_selection(self) -> bool:
        return self.model == AUTO_MODEL or self.tune > 0

    def make_configs(self) -> list[ModelConfig]:
        """Returns the models to choose from, before tuning."""
        return [
            ModelConfig(name, self.seed, self.params, self.task)
            for name, model_class in MODEL_CLASSES[self.task].items()
            if self.model in (name, AUTO_MODEL)
            and (not self.requires_quantiles or hasattr(model_class, "predict_quantiles"))
        ]

    def get_metric(self, class_count: int) -> str:
        if self.metric or self.task == "regression":
            return self.metric or "rmse"
        return "log_loss" if class_count <= MAX_DENSE_CLASSES else "accuracy"
