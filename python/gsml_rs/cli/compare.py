"""`gsml compare`."""

from ..evaluation.cross_validation import cross_validate_models
from ..report.scores import build_comparison_sections
from ..report.text import Report, make_text_section
from .dataset import Dataset
from .output import is_progress_enabled


def run_compare(dataset: Dataset, fold_count: int, seed: int, positive: str | None) -> Report:
    result = cross_validate_models(
        dataset.data, fold_count, seed, task=dataset.task, positive=positive, show_progress=is_progress_enabled()
    )
    lines = dataset.format_summary()
    if result.positive_label is not None:
        lines.append(f"The positive class is {result.positive_label}.")
    if result.duplicate_count:
        lines.append(f"{result.duplicate_count:,} test row(s) duplicate a training row of their fold.")
    json_values = {
        "folds": result.fold_count,
        "positive_label": result.positive_label,
        "duplicate_rows": result.duplicate_count,
        "models": [{"model": name, **scores} for name, scores in result.scores.items()],
    }
    title = f"Means over {result.fold_count} folds" + (" in time order" if dataset.data.times is not None else "")
    return Report(
        dataset.get_json_values() | json_values,
        [make_text_section("Data", lines), *build_comparison_sections(title, result.scores)],
    )
