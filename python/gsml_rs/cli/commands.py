"""The commands and their options. Each imports its implementation lazily, so that `--help` is fast."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option, Typer

from ..report.text import Report
from .arguments import (
    ClassesOption,
    DropOption,
    GroupOption,
    JsonOption,
    ModelArgument,
    PositiveOption,
    ReportOption,
    SeedOption,
    TableArgument,
    TargetOption,
    TaskOption,
    TimeOption,
    UseOption,
    WeightOption,
    add_read_options,
    resolve_task,
    split_list_option,
    translate_setting_errors,
)
from .output import check_output_paths, is_progress_enabled, print_report
from .params import TrainCommand, parse_assignments

# The rich renderer shows a value type beside each flag.
app = Typer(
    rich_markup_mode=None,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class ModelName(StrEnum):
    FOREST = "forest"
    TREE = "tree"
    EXTRA_TREES = "extra-trees"
    BOOSTING = "boosting"
    LOGISTIC = "logistic"
    AUTO = "auto"


class DialectName(StrEnum):
    SQLITE = "sqlite"
    POSTGRES = "postgres"
    DUCKDB = "duckdb"


class ExperimentName(StrEnum):
    DEPTHS = "depths"
    TITANIC = "titanic"
    MODELS = "models"


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"gsml {version('gsml_rs')}")
        raise Exit


@app.callback()
def handle_global_options(
    _: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Classification and regression on tabular data: gradient boosting, forests, trees and logistic regression."""


@app.command(cls=TrainCommand)
@add_read_options
def train(
    file: TableArgument,
    *,
    target: TargetOption,
    model: Annotated[
        ModelName, Option(help="The model to fit; auto cross-validates the others and keeps the best.")
    ] = ModelName.FOREST,
    tune: Annotated[
        int, Option(help="Also cross-validate this many sampled configurations, and keep the best.", min=0, metavar="N")
    ] = 0,
    metric: Annotated[
        str | None,
        Option(
            help="The score that auto and --tune optimize: log_loss, brier_score, roc_auc, average_precision, "
            "accuracy, balanced_accuracy or macro_f1; for regression rmse, mae or r2.",
            metavar="NAME",
            show_default="log_loss or rmse",
        ),
    ] = None,
    positive: PositiveOption = None,
    threshold: Annotated[
        str | None,
        Option(
            help="The probability from which the positive class is predicted: a number, or f1, recall=0.7 or "
            "precision=0.5 to select it on out-of-fold predictions.",
            metavar="RULE",
        ),
    ] = None,
    calibrate: Annotated[
        bool, Option("--calibrate", help="Calibrate the probabilities on out-of-fold predictions.")
    ] = False,
    drop: DropOption = None,
    use: UseOption = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", help="Set a model parameter (listed below); may be repeated.", metavar="NAME=VALUE"),
    ] = None,
    test_size: Annotated[
        float | None, Option(help="The fraction of the rows in the test set.", show_default="0.25")
    ] = None,
    test_file: Annotated[
        str | None, Option(help="Use this file as the test set, and train on all of FILE.", metavar="FILE")
    ] = None,
    time: TimeOption = None,
    group: GroupOption = None,
    weight: WeightOption = None,
    task: TaskOption = None,
    classes: ClassesOption = False,
    seed: SeedOption = 0,
    out: Annotated[
        Path | None, Option(help="Refit on all rows and save the model to this file.", metavar="MODEL")
    ] = None,
    store_leaf_targets: Annotated[
        bool,
        Option(
            "--store-leaf-targets",
            help="Store the training targets of each leaf of a regression forest in --out, for predict --interval.",
        ),
    ] = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
    read_options: dict[str, Any],
) -> None:
    """Fit a model and evaluate it on a test set."""
    check_output_paths([file, test_file], out=out, report=report)
    if test_file and test_size is not None:
        raise ValueError("--test-file cannot be combined with --test-size")
    if store_leaf_targets and not out:
        raise ValueError("--store-leaf-targets requires --out")
    if metric and model != ModelName.AUTO and not tune:
        raise ValueError("--metric ranks candidates, so it requires --model auto or --tune")
    from ..evaluation.columns import ColumnSelection
    from ..evaluation.settings import TrainingSettings
    from .dataset import read_dataset
    from .train import TrainOptions, run_train

    selection = ColumnSelection(target, split_list_option(drop), split_list_option(use), group, time, weight)
    with translate_setting_errors():
        dataset = read_dataset(file, selection, resolve_task(task, classes=classes), read_options)
        settings = TrainingSettings(
            dataset.task,
            model=model.value,
            params=parse_assignments(assignments or []),
            tune=tune,
            metric=metric,
            positive=positive,
            threshold=threshold,
            calibrate=calibrate,
            test_size=TrainingSettings.test_size if test_size is None else test_size,
            seed=seed,
            requires_quantiles=store_leaf_targets,
            show_progress=is_progress_enabled(),
        )
        options = TrainOptions(test_file, model_path=out, report_path=report, store_leaf_targets=store_leaf_targets)
        print_report(run_train(dataset, settings, options), as_json=as_json)


@app.command()
@add_read_options
def predict(
    model: ModelArgument,
    file: TableArgument,
    *,
    out: Annotated[
        Path | None,
        Option(
            help="Write to this file instead of to standard output. The suffix selects the format: "
            ".csv, .tsv, .json or .jsonl (each also with .gz), or .parquet.",
            metavar="FILE",
        ),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None,
        Option(help="Add the bounds of a regression forest's prediction interval, such as 0.9.", metavar="COVERAGE"),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(help="Columns to copy from the input to the output.", metavar="COLUMNS")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add the three features that contribute most to each prediction.")
    ] = False,
    positive: Annotated[
        str | None,
        Option(help="Of two classes, the one to give reasons for.", metavar="LABEL", show_default="as in training"),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Write a line of JSON for each row.")] = False,
    read_options: dict[str, Any],
) -> None:
    """Write CSV with a prediction for each row, in order."""
    check_output_paths([model, file], out=out)
    from .predict import PredictOptions, run_predict

    options = PredictOptions(
        out,
        keep=split_list_option(keep),
        proba=proba,
        interval=interval,
        explain=explain,
        positive=positive,
        as_json=as_json,
    )
    with translate_setting_errors():
        run_predict(model, file, read_options, options)


@app.command()
@add_read_options
def evaluate(
    model: ModelArgument,
    file: TableArgument,
    *,
    target: Annotated[
        str | None, Option(help="The target column.", metavar="COLUMN", show_default="as in training")
    ] = None,
    group: Annotated[
        str | None,
        Option(
            help="Rows with the same value in this column are one unit of the confidence interval.", metavar="COLUMN"
        ),
    ] = None,
    weight: WeightOption = None,
    positive: PositiveOption = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
    read_options: dict[str, Any],
) -> None:
    """Evaluate a saved model on a labeled file."""
    check_output_paths([model, file], report=report)
    from .evaluate import EvaluateOptions, run_evaluate

    options = EvaluateOptions(target, group=group, weight=weight, positive=positive, report_path=report)
    with translate_setting_errors():
        print_report(run_evaluate(model, file, read_options, options), as_json=as_json)


@app.command()
@add_read_options
def compare(
    file: TableArgument,
    *,
    target: TargetOption,
    drop: DropOption = None,
    use: UseOption = None,
    time: TimeOption = None,
    group: GroupOption = None,
    weight: WeightOption = None,
    task: TaskOption = None,
    classes: ClassesOption = False,
    positive: PositiveOption = None,
    folds: Annotated[int, Option(help="The number of folds.", min=2)] = 5,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    read_options: dict[str, Any],
) -> None:
    """Cross-validate four models and the majority-class or mean baseline."""
    from ..evaluation.columns import ColumnSelection
    from .compare import run_compare
    from .dataset import read_dataset

    selection = ColumnSelection(target, split_list_option(drop), split_list_option(use), group, time, weight)
    with translate_setting_errors():
        dataset = read_dataset(file, selection, resolve_task(task, classes=classes), read_options)
        print_report(run_compare(dataset, folds, seed, positive), as_json=as_json)


@app.command()
def show(
    model: ModelArgument,
    rules: Annotated[bool, Option("--rules", help="Print a tree as flat rules, with row counts and rates.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Describe a saved model."""
    from ..model_file import load
    from ..report.rules import describe_rules
    from ..report.summary import describe_model

    print_report((describe_rules if rules else describe_model)(load(model)), as_json=as_json)


@app.command()
def export(
    model: ModelArgument,
    *,
    onnx: Annotated[Path | None, Option(help="The ONNX file to write.", metavar="FILE.onnx")] = None,
    sql: Annotated[Path | None, Option(help="The SQL query to write.", metavar="FILE.sql")] = None,
    dialect: Annotated[DialectName | None, Option(help="The database that runs --sql.", show_default="sqlite")] = None,
    table: Annotated[
        str | None, Option(help="The table that --sql reads.", metavar="NAME", show_default="data")
    ] = None,
    schema: Annotated[str | None, Option(help="The database schema of --table.", metavar="NAME")] = None,
    keep: Annotated[
        list[str] | None, Option(help="Columns that --sql copies from the table.", metavar="COLUMNS")
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability to --sql.")] = False,
) -> None:
    """Convert a saved model to ONNX or SQL, which run without Python."""
    options = {"dialect": dialect and dialect.value, "table": table, "schema": schema, "keep": split_list_option(keep)}
    sql_options = {
        name: value for name, value in (options | {"proba": proba}).items() if value not in (None, False, [])
    }
    if not (onnx or sql):
        raise BadParameter("pass --onnx FILE or --sql FILE")
    if sql_options and not sql:
        raise ValueError(f"--{min(sql_options)} requires --sql")
    check_output_paths([model], onnx=onnx, sql=sql)
    from .export import run_export

    run_export(model, onnx, sql, sql_options)


@app.command()
def reproduce(
    experiments: Annotated[
        list[ExperimentName] | None, Argument(help="The experiments to run; all three by default.")
    ] = None,
    data: Annotated[
        Path | None,
        Option(help="A directory with the textbook's iris.csv and Survived.csv.", envvar="ML_DATA_DIR", metavar="DIR"),
    ] = None,
    tsv: Annotated[bool, Option("--tsv", help="Print tab-separated tables.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Reproduce the experiments of the series Getting Started Machine Learning."""
    from ..series import EXPERIMENTS

    sections = [section for name in experiments or ExperimentName for section in EXPERIMENTS[name](data)]
    print_report(Report({"sections": [section._asdict() for section in sections]}, sections), as_json=as_json, tabs=tsv)
