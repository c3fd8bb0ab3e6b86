"""Selecting a model and its parameters by cross-validation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from sklearn.model_selection import ParameterGrid, ParameterSampler

from ..progress import open_progress_bar
from .cross_validation import average_scores, pool_predictions, predict_folds
from .errors import SettingError
from .metrics import LOSS_METRICS, Predictions
from .models import MODEL_CLASSES, ModelConfig
from .results import Candidate, Selection
from .splits import Folds

_FOREST_SPACE: dict[str, list[Any]] = {
    "min_samples_leaf": [1, 2, 3, 5, 10, 20, 50, 100],
    "max_features": ["sqrt", 0.2, 0.35, 0.5, 0.75, 1.0],
}
SEARCH_SPACES: dict[str, dict[str, list[Any]]] = {
    "forest": _FOREST_SPACE,
    "extra-trees": _FOREST_SPACE,
    "tree": {"max_depth": [2, 3, 4, 6, 8, 12, None], "min_samples_leaf": [1, 2, 5, 10, 20, 50, 100, 200]},
    "logistic": {"C": [float(f"{digit}e{exponent}") for exponent in range(-4, 4) for digit in (1, 2, 5)]},
    "boosting": {
        "learning_rate": [0.03, 0.05, 0.1, 0.2],
        "max_leaf_nodes": ["auto", 4, 8, 16, 31, 63, 127],
        "min_samples_leaf": [2, 4, 10, 20, 50, 100],
        "l2_regularization": [0.0, 1.0, 10.0],
        "subsample": [0.6, 0.8, 1.0],
        "max_features": [0.3, 0.6, 1.0],
    },
}
# The sampled configurations are divided among this many of the best models.
_TUNED_MODEL_COUNT = 2


class SelectionResult(NamedTuple):
    selection: Selection
    predictions: Predictions
    """The out-of-fold predictions of the best candidate."""


def _sample_configs(config: ModelConfig, count: int) -> Iterator[ModelConfig]:
    """Yields distinct configurations other than `config`, whose explicit parameters stay fixed."""
    space = {name: values for name, values in SEARCH_SPACES[config.name].items() if name not in config.params}
    defaults = MODEL_CLASSES[config.task][config.name]().get_params()
    sample_count = min(count + 1, len(ParameterGrid(space)))
    for params in ParameterSampler(space, sample_count, random_state=config.seed % 2**32):
        if any(value != defaults[name] for name, value in params.items()):
            yield replace(config, params=config.params | dict(sorted(params.items())))


def select_model(
    configs: Sequence[ModelConfig], folds: Folds, metric: str, *, tune: int, positive: Any, show_progress: bool
) -> SelectionResult:
    """Scores `configs`, and then up to `tune` variations of the best, on the same folds. The earliest wins a tie."""
    candidates: list[Candidate] = []
    best_predictions: Predictions | None = None

    def get_sort_key(candidate: Candidate) -> float:
        return math.inf if candidate.score is None else candidate.score * (1 if metric in LOSS_METRICS else -1)

    def add_candidate(config: ModelConfig) -> None:
        nonlocal best_predictions
        try:
            results = list(predict_folds(config, folds, positive))
        except SettingError:
            raise
        except ValueError as error:  # One model may reject data that another accepts.
            candidate = Candidate(config, None, str(error))
        else:
            scores = [result.predictions.compute_score(metric) for result in results]
            candidate = Candidate(config, average_scores(scores))
            if get_sort_key(candidate) < min(map(get_sort_key, candidates), default=math.inf):
                best_predictions = pool_predictions(results)
        candidates.append(candidate)
        if report_progress:
            report_progress(len(candidates))

    with open_progress_bar("Candidates", len(configs) + tune, enabled=show_progress) as report_progress:
        for config in configs:
            add_candidate(config)
        if best_predictions is None:
            if error := next((candidate.error for candidate in candidates if candidate.error), None):
                raise ValueError(f"cross-validation failed: {error}")
            raise SettingError("metric", f"{metric} is undefined in every fold; choose another metric")
        ranked = [candidate.config for candidate in sorted(candidates, key=get_sort_key) if candidate.score is not None]
        samples = zip_longest(*(_sample_configs(config, tune) for config in ranked[:_TUNED_MODEL_COUNT]))
        for config in islice(filter(None, chain.from_iterable(samples)), tune):
            add_candidate(config)
    return SelectionResult(Selection(metric, len(folds), sorted(candidates, key=get_sort_key)), best_predictions)
