"""The size and load time of a model file, against a pickled scikit-learn forest."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

from sklearn import ensemble

import gsml_rs
from report import Report
from timing import measure_time
from workloads import Workload, convert_to_array


def benchmark_serialization(name: str, workload: Workload, thread_count: int, report: Report) -> None:
    frame, y = workload.load_dataset()
    X = convert_to_array(frame)
    with tempfile.TemporaryDirectory() as directory:
        gsml_path, pickle_path = Path(directory, "model.gsml"), Path(directory, "model.pickle")
        gsml_rs.save(gsml_rs.RandomForestClassifier(n_jobs=thread_count).fit(X, y), gsml_path)
        pickle_path.write_bytes(
            pickle.dumps(ensemble.RandomForestClassifier(n_jobs=thread_count).fit(X, y), protocol=5)
        )
        report.add_result("file bytes", name, gsml_path.stat().st_size, {"pickle": pickle_path.stat().st_size})
        pickle_seconds = measure_time(lambda: pickle.loads(pickle_path.read_bytes()), 0.3).seconds
        gsml_seconds = measure_time(partial(gsml_rs.load, gsml_path), 0.3).seconds
        report.add_result("load", name, gsml_seconds, {"pickle": pickle_seconds})
