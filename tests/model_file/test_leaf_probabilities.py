"""`load` validates the leaves of a classifier with several outputs."""

import hashlib
import struct

import pytest

import gsml_rs as g


@pytest.mark.parametrize("probability", [-0.25, 0.5])
def test_load_rejects_a_leaf_that_is_not_a_distribution(tmp_path, probability):
    path = tmp_path / "model.gsml"
    g.save(g.DecisionTreeClassifier().fit([[0]] * 4, [[0, 0], [0, 1], [1, 1], [1, 1]]), path)
    assert g.load(path).predict_proba([[0]])[1].tolist() == [[0.25, 0.75]]
    content = path.read_bytes()[:-32].replace(struct.pack("<d", 0.25), struct.pack("<d", probability))
    path.write_bytes(content + hashlib.sha256(content).digest())
    with pytest.raises(ValueError, match=r"is corrupt: .*a probability distribution for each output"):
        g.load(path)
