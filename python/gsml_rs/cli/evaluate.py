"""`gsml evaluate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ..evaluation import EvaluationResult, LabeledData, compute_data_digest, evaluate_model, get_model_task
from ..evaluation.columns import ColumnSelection, select_test_columns
from ..evaluation.drift import get_stored_summaries
from ..evaluation.prediction import format_label_notes
from ..pipelines import get_input_types
from ..report.scores import build_metric_sections
from ..report.text import Report, make_text_section
from ..table import ReadOptions, concatenate_tables, read_in_batches
from ..table.formats import ColumnFormat
from ..table.model_format import get_model_format
from ..validation.categories import normalize_name
from .drift import report_drift
from .model import load_single_output_model


@dataclass(frozen=True)
class EvaluateOptions:
    target: str | None
    group: str | None
    weight: str | None
    positive: str | None
    report_path: Path | None


class LabeledFile(NamedTuple):
    data: LabeledData
    target: str
    unlabeled_count: int
    notes: list[str]


def read_labeled_file(model: Any, file: str, selection: ColumnSelection, read_options: dict[str, Any]) -> LabeledFile:
    model_format, target, weight = get_model_format(model), selection.target, selection.weight
    for option, name in {"--group": selection.group, "--weight": weight}.items():
        if name is not None and normalize_name(name) == normalize_name(target):
            raise ValueError(f"{option} cannot name {target!r}, which is the target")
    if weight is not None and normalize_name(weight) not in map(normalize_name, model_format.columns):
        model_format = replace(model_format, columns=model_format.columns | {weight: ColumnFormat("number")})
    table = concatenate_tables(list(read_in_batches(file, ReadOptions(target=target, **read_options), model_format)))
    target = str(table.format.target)
    if (unlabeled_count := table.frame[target].null_count()) == len(table.frame):
        raise ValueError(f"{file} has no row with a label in {target!r}. {table.format_marker_note()}".strip())
    # The group column needs no format: its fields are only compared.
    parsed_names = set(map(normalize_name, table.frame.columns))
    unparsed_columns = {
        name: fields for name, fields in table.raw_columns.items() if normalize_name(name) not in parsed_names
    }
    frame = pl.DataFrame(table.frame.to_dict() | unparsed_columns)
    data = select_test_columns(frame, list(get_input_types(model)), replace(selection, target=target))
    return LabeledFile(data, target, unlabeled_count, table.format_notes())


def run_evaluate(model_path: Path, file: str, read_options: dict[str, Any], options: EvaluateOptions) -> Report:
    model = load_single_output_model(model_path)
    source = getattr(model, "source_", None)
    if not (target := options.target or (source and source.target)):
        raise ValueError("the model file does not store a target column; pass --target")
    selection = ColumnSelection(target, group=options.group, weight=options.weight)
    required_columns = [] if options.group is None else [options.group]
    test_file = read_labeled_file(model, file, selection, read_options | {"columns": required_columns})
    test, notes = test_file.data.drop_zero_weight_rows(), list(test_file.notes)
    with report_drift(get_stored_summaries(model)) as monitor:
        monitor.add_batch(test.X)
        predictions = evaluate_model(model, test, positive=options.positive)
    is_training_data = bool(source and source.digest == compute_data_digest(*test_file.data))
    if is_training_data:
        notes.append("These are the training rows, so the scores overstate the performance on new data.")
    notes += format_label_notes(model, predictions)
    result = EvaluationResult(model, test, predictions, predictions.compute_metrics(), notes)
    sections = [
        make_text_section("Data", [f"{file}: {len(test_file.data.y):,} rows.", *notes]),
        *build_metric_sections(f"Scores on {len(test.y):,} rows", result.metrics),
    ]
    if options.report_path:
        from .html_report import write_report

        result = replace(result, notes=[*notes, *(f"{drift.message}." for drift in monitor.find_drift())])
        write_report(options.report_path, f"{model_path.name} on {Path(file).name}", test_file.target, result, sections)
    json_values = {
        "target": test_file.target,
        "task": get_model_task(model),
        "rows_without_label": test_file.unlabeled_count,
        "is_training_data": is_training_data,
        "notes": notes,
        "drift": [drift._asdict() for drift in monitor.find_drift()],
    }
    return Report(json_values | result.metrics, sections)
