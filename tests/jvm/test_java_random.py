"""`JavaRandom` and the sampling built on it, against the output of Streams.java."""

import pickle
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gsml_rs import JavaRandom, RandomForestClassifier, bootstrap_sample, train_test_split

JVM_DIRECTORY = Path(__file__).parent
RECORDED_OUTPUT = (JVM_DIRECTORY / "streams.txt").read_text()


def fit_series_forest(seed):
    forest = RandomForestClassifier(3, max_features=3, feature_sampling="tree", voting="hard", random_state=seed)
    return forest.fit(np.eye(15, 6), np.arange(15) % 2)


def generate_values(stream_name, seed, arguments, count):
    random = JavaRandom(seed)
    generators = {
        "int": random.next_int,
        "long": random.next_long,
        "double": lambda: struct.unpack("q", struct.pack("d", random.next_double()))[0],
        "boolean": random.next_boolean,
        "bounded": lambda: random.next_int(*arguments),
    }
    if stream_name in generators:
        return [generators[stream_name]() for _ in range(count)]
    if stream_name == "shuffle":
        items = list(range(*arguments))
        random.shuffle(items)
        assert items == JavaRandom(seed).permutation(*arguments)
        return items
    if stream_name == "test-rows":
        return train_test_split(list(range(arguments[0])), test_size=arguments[1] / 100, random_state=seed)[1]
    forest = fit_series_forest(seed)
    return (forest.estimators_samples_ if stream_name == "forest-rows" else forest.estimators_features_)[
        arguments[0]
    ].tolist()


def test_every_recorded_stream():
    for line in RECORDED_OUTPUT.splitlines():
        header, values = line.split(":")
        stream_name, seed, *arguments = header.split()
        expected = list(map(int, values.split()))
        assert generate_values(stream_name, int(seed), list(map(int, arguments)), len(expected)) == expected, header
        if stream_name == "forest-rows" and arguments == ["0"]:
            assert bootstrap_sample(15, JavaRandom(int(seed))) == expected


@pytest.mark.skipif(not shutil.which("javac"), reason="no JDK is installed")
def test_the_installed_jvm_reproduces_the_recorded_output():
    assert subprocess.check_output(["java", JVM_DIRECTORY / "Streams.java"], text=True) == RECORDED_OUTPUT


def test_a_pickled_generator_keeps_its_state():
    random = JavaRandom(5)
    random.next_int()
    assert pickle.loads(pickle.dumps(random)).next_long() == random.next_long()


@pytest.mark.parametrize("bound", [0, -1, 2**31])
def test_bounds_outside_a_java_int_are_rejected(bound):
    with pytest.raises(ValueError, match="bound"):
        JavaRandom(0).next_int(bound)
