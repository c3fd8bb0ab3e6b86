"""Thresholds, calibration, selection and splits from the command, and the model that it saves."""

import io
import json
import tracemalloc
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import onnxruntime
import polars as pl
import pytest

import gsml_rs as g
from gsml_rs import distributed, evaluation
from gsml_rs.model_file import container
from gsml_rs.model_file.values import ValueDecoder, ValueEncoder
from samples import DATA_DIRECTORY, make_credit_table

TRAIN = ("train", "t.csv", "--target", "status", "--drop", "day,customer,exposure")
METRICS = {"roc_auc", "average_precision", "log_loss", "brier_score", "balanced_accuracy"}


@pytest.fixture
def table(run_cli):
    frame = make_credit_table(600)
    frame.write_csv("t.csv")
    return frame


def run_onnx(path, X):
    inputs = {column.name: column.to_numpy()[:, None] for column in X}
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {"X": X.to_numpy()} if session.get_inputs()[0].name == "X" else inputs)


@pytest.mark.parametrize("model", ["forest", "logistic", "boosting"])
def test_threshold_and_calibration_hold_wherever_the_model_predicts(run_cli, table, model):
    options = ["--model", model, "--calibrate", "--threshold", "recall=0.7", "--out", "m", "--json"]
    result = json.loads(run_cli(*TRAIN, *options).out)
    X, loaded = make_credit_table(300, seed=1)["debt", "income", "region"], g.load("m")
    slope, intercept, smoothing = (result["calibration"][key] for key in ("slope", "intercept", "smoothing"))
    raw = loaded.model.predict_proba(X)[:, 0]
    expected = 1 / (1 + np.exp(-intercept - slope * np.log((raw + smoothing) / (1 - raw + smoothing))))
    expected_labels = np.where(expected >= result["threshold"], "default", "paid").tolist()
    assert expected_labels != loaded.model.predict(X).tolist()

    X.write_csv("new.csv")
    output = pl.read_csv(io.StringIO(run_cli("predict", "m", "new.csv", "--proba").out))
    run_cli("export", "m", "--onnx", "m.onnx")
    partitions = dd.from_pandas(X.to_pandas(), npartitions=2)
    for labels, probabilities in [
        (loaded.predict(X), loaded.predict_proba(X)),
        (output["prediction"], output["proba_default", "proba_paid"]),
        run_onnx("m.onnx", X),
        [function(loaded, partitions).compute() for function in (distributed.predict, distributed.predict_proba)],
    ]:
        assert list(labels) == expected_labels
        assert np.asarray(probabilities) == pytest.approx(np.column_stack([expected, 1 - expected]))
    for arguments in (["evaluate", "m", "t.csv"], ["show", "m"]):
        reported = json.loads(run_cli(*arguments, "--json").out)
        assert (reported["threshold"], reported["calibrated"]) == (result["threshold"], True)


def test_a_probability_equal_to_the_threshold_is_positive(run_cli):
    X = pl.DataFrame({"x": [0.0] * 4 + [1.0] * 4})
    g.save(evaluation.DecisionModel(g.DecisionTreeClassifier().fit(X, [1, 0, 0, 0, 0, 0, 0, 0]), 1, 0.25), "m")
    run_cli("export", "m", "--onnx", "m.onnx")
    assert g.load("m").predict(X).tolist() == run_onnx("m.onnx", X)[0].tolist() == [1] * 4 + [0] * 4


def test_calibration_of_several_classes_is_saved_and_exported(run_cli):
    run_cli("train", DATA_DIRECTORY / "iris.csv", "--target", "species", "--model", "tree", "--calibrate", "--out", "m")
    run_cli("export", "m", "--onnx", "m.onnx")
    X, model = g.read_table(DATA_DIRECTORY / "iris.csv").drop("species"), g.load("m")
    labels, probabilities = run_onnx("m.onnx", X)
    assert labels.tolist() == model.model.predict(X).tolist()
    assert probabilities == pytest.approx(model.predict_proba(X))
    assert probabilities.max() < 0.999


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("threshold", 1.5, "corrupt: threshold must be"),
        ("threshold", None, "corrupt: threshold must be"),
        ("positive", 2, "corrupt: positive must be"),
        ("positive", None, "corrupt: positive_label must be"),
        ("calibration", {"slope": -1.0, "intercept": 0.0, "smoothing": 0.1}, "corrupt: calibration.slope"),
        ("calibration", {"knots": []}, "newer version"),
        ("costs", 1, "newer version"),
    ],
)
def test_load_validates_the_decision(tmp_path, key, value, message):
    tree, path = g.DecisionTreeClassifier().fit([[0], [1]], [0, 1]), tmp_path / "m"
    g.save(evaluation.DecisionModel(tree, 1, 0.5, evaluation.Calibration(1.0, 0.0, 0.1)), path)
    _, header, blobs = container.read_container(path)
    document, encoder = ValueDecoder(blobs).decode(header), ValueEncoder()
    document["model"][key] = value
    container.write_container(path, encoder.encode(document), encoder.blobs)
    with pytest.raises(ValueError, match=message):
        g.load(path)


def test_every_command_reports_the_metrics_for_the_rarer_class_of_training(run_cli, table):
    trained = json.loads(run_cli(*TRAIN, "--model", "tree", "--out", "m", "--json").out)
    assert type(g.load("m")) is g.DecisionTreeClassifier
    pl.concat([table.filter(status="default"), table[:20]]).write_csv("new.csv")
    evaluated = json.loads(run_cli("evaluate", "m", "new.csv", "--json").out)
    for result in (trained, evaluated):
        assert result.keys() & result["baselines"].keys() >= METRICS
        assert (result["positive_label"], result["confidence_interval"]["metric"]) == ("default", "roc_auc")
    assert "positive: paid" in run_cli("evaluate", "m", "new.csv", "--positive", "PAID").out
    compared = json.loads(run_cli("compare", *TRAIN[1:], "--folds", 2, "--time", "day", "--json").out)
    assert all(model.keys() >= METRICS for model in compared["models"])
    assert compared["models"][0]["roc_auc"] == 0.5 < compared["models"][3]["confidence_interval"]["lower"]


def test_the_command_equals_train_model(run_cli, table):
    options = {"model": "tree", "tune": 2, "threshold": "f1", "time": "day", "weight": "exposure", "drop": "customer"}
    arguments = [part for name, value in options.items() for part in (f"--{name}", value)]
    result = json.loads(run_cli(*TRAIN[:4], *arguments, "--json").out)
    assert result["test"] == evaluation.train_model(table, "status", **options).metrics
    assert (result["columns"], result["split"]) == (["debt", "income", "region", "day"], "time")
    output = run_cli(*TRAIN[:4], *arguments).out
    assert all(text in output for text in ("Selection", "the highest F1", "(the latest)", "ROC AUC", "95% interval"))


def test_weights_apply_to_a_test_file_and_to_evaluate(run_cli):
    Path("t.csv").write_text("x,w,y\n" + "0,1,a\n1,1,b\n" * 10)
    Path("new.csv").write_text("x,W,y\n0,3,a\n0,1,b\n1,0,a\n")
    options = ["--model", "tree", "--weight", "w", "--test-file", "new.csv", "--out", "m", "--json"]
    assert json.loads(run_cli("train", "t.csv", "--target", "y", *options).out)["accuracy"] == 0.75
    assert json.loads(run_cli("evaluate", "m", "new.csv", "--weight", "w", "--json").out)["accuracy"] == 0.75


@pytest.mark.parametrize("group", ["customer", "income"])
def test_copies_within_a_group_do_not_narrow_the_confidence_interval(run_cli, table, group):
    def get_interval(*arguments):
        interval = json.loads(run_cli(*arguments, "--json").out)["confidence_interval"]
        return interval["lower"], interval["upper"]

    rows = make_credit_table(200, seed=1).with_columns(customer=pl.int_range(200))
    copies = pl.concat([rows] * 9)
    rows.write_csv("rows.csv")
    copies.rename(str.upper).write_csv("copies.csv")
    train = (*TRAIN, "--model", "logistic", "--use", "income", "--group", group)
    actual = get_interval(*train, "--test-file", "copies.csv", "--out", "m")
    expected = get_interval("evaluate", "m", "rows.csv")
    assert actual == pytest.approx(expected)
    assert get_interval("evaluate", "m", "copies.csv", "--group", group) == pytest.approx(expected)
    assert np.ptp(get_interval("evaluate", "m", "copies.csv")) < np.ptp(expected) / 2
    options = {"model": "logistic", "drop": ["day", "customer", "exposure"], "use": "income", "group": group}
    interval = evaluation.train_model(table, "status", test_table=copies, **options).metrics["confidence_interval"]
    assert (interval["lower"], interval["upper"]) == pytest.approx(expected)


def test_only_evaluate_requires_the_group_column(run_cli, table):
    table.drop("customer").write_csv("new.csv")
    table.with_columns(pl.col("customer").shift()).write_csv("incomplete.csv")
    run_cli(*TRAIN, "--model", "tree", "--group", "customer", "--test-file", "new.csv", "--out", "m")
    for file, group, message in [
        ("new.csv", "customer", "there is no column 'customer'"),
        ("incomplete.csv", "customer", "--group 'customer' is missing in 1 row(s)"),
        ("t.csv", "status", "--group cannot name 'status'"),
    ]:
        assert message in run_cli("evaluate", "m", file, "--group", group, status=1).err


def test_auto_selects_among_forests_if_intervals_are_required(run_cli, table):
    options = ["--model", "auto", "--metric", "mae", "--set", "n_estimators=5", "--store-leaf-targets", "--out", "m"]
    result = json.loads(run_cli("train", "t.csv", "--target", "debt", *options, "--json").out)
    assert {candidate["model"] for candidate in result["selection"]["candidates"]} == {"forest", "extra-trees"}
    assert result["confidence_interval"]["lower"] < result["rmse"] < result["confidence_interval"]["upper"]
    assert run_cli("predict", "m", "t.csv", "--interval", 0.9).out.startswith("prediction,lower,upper")


def test_help_lists_the_parameters_and_the_metrics(run_cli):
    words = set(run_cli("train", "--help").out.replace(",", " ").replace(";", " ").replace(".", " ").split())
    for task, model_classes in evaluation.MODEL_CLASSES.items():
        assert words >= {name for model_class in model_classes.values() for name in model_class().get_params()}
        assert words >= set(evaluation.metrics.METRICS[task])


def test_thousands_of_classes_allocate_no_dense_matrix(run_cli):
    labels = np.arange(6000) // 2
    pl.DataFrame({"x": labels / 2, "y": labels}).write_csv("t.csv")
    arguments = ["train", "t.csv", "--target", "y", "--classes", "--model", "tree", "--set", "max_depth=2"]
    tracemalloc.start()
    try:
        result = json.loads(run_cli(*arguments, "--json").out)["test"]
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 3000**2 * 4
    assert (result["confusion_matrix"], sum(count for *_, count in result["confusion_counts"])) == (
        None,
        result["rows"],
    )
    assert "most frequent errors" in run_cli(*arguments).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target status --threshold 70", "--threshold must be a probability"),
        ("--target status --threshold recall=0", "--threshold must be a probability"),
        ("--target status --threshold accuracy=0.5", "--threshold must be a probability"),
        ("--target status --positive late", "--positive must be 'default' or 'paid', got 'late'"),
        ("--target region --threshold f1", "--threshold requires 2 classes, but the target has 4"),
        ("--target region --positive N", "--positive requires 2 classes"),
        ("--target debt --threshold 0.5", "--threshold applies only to classification"),
        ("--target debt --calibrate", "--calibrate applies only to classification"),
        ("--target debt --positive 1", "--positive applies only to classification"),
        ("--target debt --tune 2 --metric roc_auc", "--metric must be one of rmse, mae, r2"),
        ("--target status --metric roc_auc", "requires --model auto or --tune"),
        ("--target status --model auto --set C=1", "--set C is not among the parameters common to all models"),
        ("--target status --model tree --tune 2 --set max_depth=-1", "max_depth must be"),
        ("--target status --time region", "--time 'region' must contain dates or numbers"),
        ("--target status --time status", "--time cannot name 'status'"),
        ("--target status --time day --group region", "--group leaves no training rows"),
        ("--target status --weight debt", "--weight 'debt' must be finite and non-negative"),
        ("--target status --weight region", "--weight 'region' must contain numbers"),
    ],
)
def test_invalid_options_are_errors(run_cli, table, arguments, message):
    assert message in run_cli("train", "t.csv", *arguments.split(), status=1).err
