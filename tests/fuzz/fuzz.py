"""Coverage-guided fuzzing of `read_table`, `load` and loaded models: `make fuzz`.

Any exception but ValueError is a bug.
"""

import contextlib
import hashlib
import subprocess
import sys
import tempfile
import warnings
from datetime import time
from functools import partial
from pathlib import Path

import atheris
import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TEST_DIRECTORY = Path(__file__).parent.parent
sys.path[:0] = [str(TEST_DIRECTORY), str(TEST_DIRECTORY / "table")]
with atheris.instrument_imports(include=["gsml_rs"]):
    import test_read_table

    import gsml_rs as g
    import gsml_rs.export.estimators
    import gsml_rs.export.sql.outputs
    import gsml_rs.model_file.source  # A lazy import would not be instrumented.
    from gsml_rs import load, read_table
    from gsml_rs.estimators.decision import Calibration, DecisionModel
    from gsml_rs.model_file.keys import STORED_KINDS
    from gsml_rs.pipelines import apply_transformers, get_input_categories, get_input_types, split_pipeline
    from gsml_rs.table import ColumnFormat, ReadOptions, TableFormat, read_in_batches
    from samples import (
        MODEL_PATHS,
        make_boosted_models,
        make_mixed_dataset,
        make_mixed_regression_dataset,
        make_regressors,
        make_transformers,
    )

TEMP_DIRECTORY = Path(tempfile.mkdtemp())
PREAMBLE_SIZE = 12
MIXED_FEATURES = make_mixed_dataset(9)[0]
NUMBERS = np.arange(20.0) ** 2 / 3  # Enough rows for the SIMD scan.
COLUMNS = {
    "number": NUMBERS,
    "boolean": NUMBERS > 9,
    "date": (NUMBERS * 200).astype("M8[D]"),
    "datetime": (NUMBERS * 2e13).astype("M8[us]"),
    "time": [time(hour) for hour in range(len(NUMBERS))],
    "duration": (NUMBERS * 1e9).astype("m8[us]"),
}
OPTIONS = [
    {},
    {"target": "kind"},
    {"no_header": True},
    {"decimal": ","},
    {"date_format": "%d/%m/%Y"},
    {"numeric": "size"},
    {"skip_rows": [2], "skip_footer": 1},
    {"separator": " "},
    {"no_quotes": True, "min_year": 1930},
]
MODEL_FORMAT = TableFormat(
    {
        "size": ColumnFormat("number", decimal="."),
        "day": ColumnFormat("date", date_order="dmy"),
        "town": ColumnFormat("text"),
    },
    separator=",",
)
SEED_TABLES = [
    "@relation r\n@attribute size real\n@attribute town {a,b}\n@attribute day date\n@data\n1,a,2024-01-01\n?,b,?\n",
    "size;day;town\n12%;25:10:00;TRUE\n1,5%;1 days 02:00:00;false\n3%;13:30;NA\nTotal;;\n",
    "size  day  town\n89014103211118510720  2024-01-13T24:00+05:30  x\n1  1/2/55  y\n",
]


def make_model_input(model):
    """Returns rows with the model's own features, so that a mutated name or type still reaches the trees."""
    input_types = get_input_types(model)
    if not hasattr(model, "feature_names_in_") and "text" not in input_types.values():
        return np.tile(NUMBERS[:, None], len(input_types))
    categories = get_input_categories(model)
    return pl.DataFrame(
        {
            name: np.resize([*categories[name], "unseen"], len(NUMBERS)) if name in categories else COLUMNS[input_type]
            for name, input_type in input_types.items()
        }
    )


def check_predictions(model, X):
    predictions = model.predict(X)
    assert len(predictions) == len(X)
    if hasattr(model, "predict_proba"):
        outputs = model.predict_proba(X)
        for probabilities in outputs if isinstance(outputs, list) else [outputs]:
            assert abs(probabilities.sum(axis=1) - 1).max() < 1e-6
    if hasattr(model, "staged_predict"):
        np.testing.assert_array_equal(list(model.staged_predict(X))[-1], predictions)
    if hasattr(model, "predict_quantiles"):
        lower, upper = model.predict_quantiles(X, [0.1, 0.9]).T
        assert (lower <= upper).all()


def explain_model(model, X):
    estimator, X = split_pipeline(model).estimator, apply_transformers(model, X)
    if not hasattr(estimator, "shap_values"):
        g.summarize_coefficients(model)
        return
    estimator.shap_values(X), estimator.expected_value_, estimator.feature_importances_, estimator.apply(X)
    for tree in getattr(estimator, "estimators_", [estimator]):
        g.format_tree(tree), tree.feature_importances_


def fuzz_model_file(data):
    """Appends a valid checksum, so that the input reaches the deserializer."""
    (TEMP_DIRECTORY / "input").write_bytes(data + hashlib.sha256(data).digest())
    with contextlib.suppress(ValueError):
        model = load(TEMP_DIRECTORY / "input")
        if not hasattr(model, "predict"):
            model.transform(MIXED_FEATURES)
            return
        X = make_model_input(model)
        operations = [
            partial(check_predictions, model, X),
            partial(explain_model, model, X),
            partial(g.to_onnx, model),
            partial(g.to_sql, model),
            partial(g.save, model, TEMP_DIRECTORY / "output"),
        ]
        for operation in operations:
            with contextlib.suppress(ValueError):
                operation()


def mutate_model_file(data, max_size, seed):
    """Mutates one section and updates its length prefix. A change of size would otherwise always be rejected."""
    sections, body = [], data[PREAMBLE_SIZE:]
    while body:
        end = 8 + int.from_bytes(body[:8], "little")
        sections.append(body[8:end])
        body = body[end:]
    if not sections or seed % 16 == 0:
        return atheris.Mutate(data, max_size)
    index = seed // 16 % len(sections)
    sections[index] = atheris.Mutate(sections[index], len(sections[index]) + 16)
    return (data[:PREAMBLE_SIZE] + b"".join(len(item).to_bytes(8, "little") + item for item in sections))[:max_size]


def make_seed_models():
    features, values = make_mixed_regression_dataset(40)
    is_large, classes = values > 4, (values // 2).astype(int)
    *imputers, encoder = make_transformers()
    sparse_encoder = g.DummyEncoder(encoder.columns, sparse_output=True)
    sparse_steps = [*imputers, sparse_encoder, StandardScaler(with_mean=False), g.LogisticRegression(l1_ratio=1)]
    dense_steps = [g.MostFrequentImputer(["size", "town"]), encoder, StandardScaler(), g.LogisticRegression(alpha=0)]
    logistic_pipelines = [
        clone(make_pipeline(*sparse_steps)).fit(features, is_large),
        clone(make_pipeline(*dense_steps)).fit(features.select("size", "town", "grade"), is_large),
        clone(make_pipeline(*imputers, encoder, "passthrough", g.LogisticRegression())).fit(features, classes),
    ]
    boosted_models = make_boosted_models()
    forest = g.RandomForestClassifier(2, max_depth=2).fit(features, classes)
    return [
        *(model.fit(features, values) for model in make_regressors().values()),
        g.RandomForestRegressor(2, max_depth=2).fit(features, np.column_stack([values, -values])),
        g.ExtraTreesRegressor(2, max_depth=2).fit(features, values),
        g.DecisionTreeClassifier(max_depth=3).fit(features, classes),
        g.ExtraTreeClassifier(max_depth=3).fit(features, classes),
        g.ExtraTreesClassifier(2, max_depth=2, monotonic_cst={"size": 1}).fit(features, is_large),
        g.RandomForestClassifier(2, max_depth=2).fit(features, np.column_stack([is_large, classes])),
        g.LogisticRegression().fit(values[:, None], classes),
        forest,
        *boosted_models.values(),
        *logistic_pipelines,
        *(transformer.fit(features) for transformer in imputers),
        g.DummyEncoder("grade").fit(features),
        DecisionModel(boosted_models["binary"], True, 0.4, Calibration(0.9, 0.1, 0.01)),
        DecisionModel(logistic_pipelines[1], False, 0.7),
        DecisionModel(forest, calibration=Calibration(0.9, 0.0, 0.01)),
    ]


def make_model_seeds():
    """Returns the released files, and current files of every model kind, without their checksums."""
    seeds, models = [path.read_bytes() for path in MODEL_PATHS], make_seed_models()
    assert set(map(type, models)) >= {kind.model_class for kind in STORED_KINDS.values()}
    for model in models:
        for store_leaf_targets in (False, True):
            g.save(model, TEMP_DIRECTORY / "seed", store_leaf_targets=store_leaf_targets)
            seeds.append((TEMP_DIRECTORY / "seed").read_bytes())
    # Only the command stores column formats and summaries.
    features, labels = make_mixed_dataset()
    features.with_columns(kind=labels).write_csv(TEMP_DIRECTORY / "table.csv")
    command = [sys.executable, "-m", "gsml_rs", "train", TEMP_DIRECTORY / "table.csv", "--target", "kind"]
    subprocess.run([*command, "--model", "tree", "--out", TEMP_DIRECTORY / "seed"], check=True, stdout=subprocess.PIPE)
    seeds.append((TEMP_DIRECTORY / "seed").read_bytes())
    return [seed[:-32] for seed in dict.fromkeys(seeds)]


def fuzz_table(data):
    (TEMP_DIRECTORY / "input").write_bytes(data)
    with contextlib.suppress(ValueError):
        if len(data) % 10 < len(OPTIONS):
            assert len(read_table(TEMP_DIRECTORY / "input", **OPTIONS[len(data) % 10])) > 0
        else:
            list(read_in_batches(TEMP_DIRECTORY / "input", ReadOptions(), MODEL_FORMAT))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    target, seconds = sys.argv[1:3]
    texts = [
        text.encode() + b"\n" * newline_count
        for text in [*test_read_table.CSV_VARIANTS.values(), *SEED_TABLES]
        for newline_count in range(10)
    ]
    seeds = make_model_seeds() if target == "model" else texts
    (TEMP_DIRECTORY / "corpus").mkdir()
    for index, seed in enumerate(seeds):
        (TEMP_DIRECTORY / "corpus" / str(index)).write_bytes(seed)
    flags = [f"-max_total_time={seconds}", "-timeout=20", f"-artifact_prefix={TEMP_DIRECTORY}/", "-rss_limit_mb=4096"]
    arguments = [sys.argv[0], str(TEMP_DIRECTORY / "corpus"), *flags]
    if target == "model":
        atheris.Setup(arguments, fuzz_model_file, custom_mutator=mutate_model_file)
    else:
        atheris.Setup(arguments, fuzz_table)
    atheris.Fuzz()
