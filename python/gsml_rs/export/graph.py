"""A small builder of ONNX graphs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from ..validation.columns import make_unique_name

ML_DOMAIN = "ai.onnx.ml"


def make_tensor(values: Any, dtype: Any = None) -> TensorProto:
    array = np.asarray(values, dtype)
    return numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array)


class Output(NamedTuple):
    value: str
    element_type: int
    row_shape: tuple[int, ...]
    """The shape after the first axis."""


class Graph:
    """Values are referenced by name. Any other argument of a node becomes a constant."""

    def __init__(self, output_names: Sequence[str]) -> None:
        self._output_names = output_names
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        self._used_names = set(output_names)
        self._invalid_masks: dict[str, list[str]] = {}

    def _make_name(self) -> str:
        return make_unique_name(f"_{len(self._used_names)}", self._used_names)

    def add_input(self, name: str, column_count: int, *, is_string: bool = False) -> str:
        name = make_unique_name(name or "column", self._used_names)
        element_type = TensorProto.STRING if is_string else TensorProto.DOUBLE
        self._inputs.append(helper.make_tensor_value_info(name, element_type, ["rows", column_count]))
        return name

    def add_constant(self, values: Any, dtype: Any = None) -> str:
        self._constants.append(make_tensor(values, dtype))
        self._constants[-1].name = self._make_name()
        return str(self._constants[-1].name)

    def add_multi_output_node(self, count: int, operator: str, *arguments: Any, **attributes: Any) -> list[str]:
        inputs = [argument if isinstance(argument, str) else self.add_constant(argument) for argument in arguments]
        outputs = [self._make_name() for _ in range(count)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def add_node(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        return self.add_multi_output_node(1, operator, *arguments, **attributes)[0]

    def add_label_encoder(self, keys: Sequence[Any], value: str) -> str:
        """Adds a node that maps each element to its index in `keys`, or to `len(keys)` if it is absent."""
        if not len(keys):
            return self.add_node("ConstantOfShape", self.add_node("Shape", value), value=make_tensor([0], np.int64))
        indices, default = make_tensor(range(len(keys)), np.int64), make_tensor([len(keys)], np.int64)
        return self.add_node(
            "LabelEncoder",
            value,
            domain=ML_DOMAIN,
            keys_tensor=make_tensor(keys),
            values_tensor=indices,
            default_tensor=default,
        )

    def add_assertion(self, mask: str, reason: str) -> None:
        """Makes a run fail if any element of the two-dimensional `mask` is true."""
        self._invalid_masks.setdefault(reason, []).append(mask)

    def apply_assertions(self, indices: str) -> str:
        """Returns `indices`, an int64 matrix with a row for each sample, as a value that depends on all assertions.

        ONNX has no assertion operator, so each check is a Gather whose index is out of range for an invalid row.
        """
        for reason, masks in self._invalid_masks.items():
            flags = self.add_node("Cast", self.add_node("Concat", *masks, axis=1), to=TensorProto.INT64)
            zeros = self.add_node("Gather", [0], self.add_node("ReduceMax", flags, [1], keepdims=1))
            self._nodes[-1].name = reason  # A runtime's error message quotes the node's name.
            indices = self.add_node("Add", indices, zeros)
        return indices

    def add_sparse_constant(self, shape: tuple[int, int], flat_indices: list[int], values: list[float]) -> str:
        """Adds a matrix that is zero except at `flat_indices`. The file stores only the other elements."""
        zeros = self.add_node("ConstantOfShape", [shape[0] * shape[1]], value=make_tensor([0.0]))
        return self.add_node("Reshape", self.add_node("ScatterElements", zeros, flat_indices, values), list(shape))

    def build_model(self, results: Sequence[Output]) -> ModelProto:
        """`results` has an element for each output name."""
        outputs = []
        for name, result in zip(self._output_names, results, strict=True):
            self._nodes.append(helper.make_node("Identity", [result.value], [name]))
            outputs.append(helper.make_tensor_value_info(name, result.element_type, ["rows", *result.row_shape]))
        graph = helper.make_graph(self._nodes, "gsml_rs", self._inputs, outputs, self._constants)
        versions = [helper.make_opsetid("", 21), helper.make_opsetid(ML_DOMAIN, 5)]
        return helper.make_model(graph, opset_imports=versions, ir_version=10, producer_name="gsml_rs")
