"""The results of evaluating and of training a model."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .data import LabeledData
from .importances import Importances
from .metrics import Predictions
from .models import ModelConfig, fit_model

SplitMethod = Literal["random", "stratified", "group", "time", "test_data"]


class Candidate(NamedTuple):
    config: ModelConfig
    score: float | None
    """The mean over the folds; None if it is undefined or the fit failed."""
    error: str | None = None


class Selection(NamedTuple):
    metric: str
    fold_count: int
    candidates: list[Candidate]
    """Best first."""


@dataclass(frozen=True)
class EvaluationResult:
    """A model's scores on labeled rows.

    Attributes
    ----------
    model : estimator, Pipeline or DecisionModel
        The model that was scored.
    test : LabeledData
        The rows that were scored.
    predictions : ClassificationPredictions or RegressionPredictions
        Their actual and predicted targets. For classification, also the probabilities, the positive class and the
        threshold.
    metrics : dict
        The scores, their baselines and the confidence interval, under the keys that `--json` prints.
    notes : list of str
        Sentences about what may make the scores misleading.
    """

    model: Any
    test: LabeledData
    predictions: Predictions
    metrics: dict[str, Any]
    notes: list[str]


@dataclass(frozen=True)
class TrainingResult(EvaluationResult):
    """An `EvaluationResult` whose `model` was fitted on `train`.

    Attributes
    ----------
    data : LabeledData
        All rows, except those of separate test data.
    train : LabeledData
        The only rows that selection, calibration and the threshold depend on.
    split_method : {"random", "stratified", "group", "time", "test_data"}
        How `test` was chosen.
    config : ModelConfig
        The name and the parameters of the model, and its threshold and calibration.
    selection : Selection or None
        The cross-validated candidates, if there were several.
    importances : Importances
        The importance of each input feature.
    """

    data: LabeledData
    train: LabeledData
    split_method: SplitMethod
    config: ModelConfig
    selection: Selection | None
    importances: Importances

    def refit_model(self) -> Any:
        """Returns a model fitted on all of `data`, with the same parameters, threshold and calibration."""
        return fit_model(self.config, self.data)
