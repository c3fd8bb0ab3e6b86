"""`gsml train`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..evaluation import LabeledData, ModelConfig, compute_data_digest, fit_model
from ..evaluation.drift import summarize_features
from ..evaluation.labels import select_positive_index
from ..evaluation.settings import TrainingSettings
from ..evaluation.training import run_training
from ..model_file import save
from ..report.summary import build_importance_section
from ..report.text import Report, Section, make_text_section
from ..report.training import build_training_sections, get_training_json_values
from .dataset import Dataset
from .drift import report_drift
from .evaluate import read_labeled_file


@dataclass(frozen=True)
class TrainOptions:
    test_file: str | None
    model_path: Path | None
    report_path: Path | None
    store_leaf_targets: bool


def run_train(dataset: Dataset, settings: TrainingSettings, options: TrainOptions) -> Report:
    lines = dataset.format_summary()

    def read_test_file(model: Any) -> LabeledData:
        model.source_, selection = dataset.source, replace(dataset.selection, target=str(dataset.source.target))
        test_file = read_labeled_file(model, str(options.test_file), selection, dataset.read_options)
        lines.extend(f"{options.test_file}: {note}" for note in test_file.notes)
        return test_file.data

    with report_drift({}):
        result = run_training(dataset.data, settings, read_test_file if options.test_file else None)
    result.model.source_ = dataset.source
    sections = [make_text_section("Data", lines), *build_training_sections(result, settings, options.test_file)]
    if options.report_path:
        from .html_report import write_report

        title = f"Predicting {dataset.source.target} from {Path(dataset.file).name}"
        write_report(options.report_path, title, str(dataset.source.target), result, sections)
    sections.append(build_importance_section(result.importances))
    json_values = dataset.get_json_values() | get_training_json_values(result)
    json_values |= {"notes": dataset.notes + result.notes, "saved": options.model_path}
    if options.model_path:
        config, data, model = result.config, result.data, result.model if options.test_file else None
        del result  # Frees a large forest before its replacement is built.
        if model is None:
            model = fit_model(config, data, show_progress=settings.show_progress)
        _save_model(model, dataset, json_values.get("positive_label"), options)
        sections.append(_describe_saved_model(model, config, len(data.y), options))
    return Report(json_values, sections)


def _save_model(model: Any, dataset: Dataset, positive_label: Any, options: TrainOptions) -> None:
    classes = model.classes_.tolist() if dataset.task == "classification" else []
    model.source_ = replace(
        dataset.source,
        digest=compute_data_digest(*dataset.data),
        summaries=summarize_features(dataset.data.X, dataset.time_column),
        positive_index=select_positive_index(classes, dataset.data, positive_label) if len(classes) == 2 else None,
    )
    save(model, str(options.model_path), store_leaf_targets=options.store_leaf_targets)


def _describe_saved_model(model: Any, config: ModelConfig, row_count: int, options: TrainOptions) -> Section:
    action = "Fitted" if options.test_file else "Refitted"
    messages = [f"{action} on all {row_count:,} rows and saved to {options.model_path}."]
    if config.decision and (config.decision.calibration or config.decision.threshold is not None):
        messages.append("predict, evaluate and export apply the decision above.")
    if options.store_leaf_targets:
        messages.append("The file contains the training targets of each leaf.")
    elif hasattr(model, "predict_quantiles"):
        messages.append("If a leaf has several target values, predict --interval needs --store-leaf-targets.")
    return make_text_section("Saved", messages)
