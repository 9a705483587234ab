"""Writes an ONNX graph node by node, streaming its weights to a file beside it."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]

RUNTIME_OPS = "com.microsoft"
OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_OPS, 1)]
IR_VERSION = 9
# Lets the runtime map weights into memory in place, on Windows too.
ALIGNMENT = 1 << 16
HALF = np.finfo(np.float16)
HALF_MASK = 10_000
"""Hides a score from a softmax, yet stays finite in half precision when several are added up."""


class Graph:
    """A model from padded `input_ids` and `attention_mask` to `logits`. Values go by their names."""

    def __init__(self, weights_file: BinaryIO, precision: str) -> None:
        self._file = weights_file
        self._precision = precision
        self.float_type = TensorProto.FLOAT16 if precision == "fp16" else TensorProto.FLOAT
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        return self.op_with_outputs(1, kind, *inputs, domain=domain, **attributes)[0]

    def op_with_outputs(self, count: int, kind: str, *inputs: str, **attributes: Any) -> list[str]:
        name = f"{kind}_{len(self._nodes)}"
        outputs = [f"{name}_{number}" for number in range(count)]
        self._nodes.append(helper.make_node(kind, inputs, outputs, name, **attributes))
        return outputs

    def constant(self, array: Array) -> str:
        if self._precision == "fp16" and array.dtype == np.float32:
            array = _halved(array)
        name = f"constant_{len(self._constants)}"
        if array.nbytes < ALIGNMENT:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        self._file.write(bytes(-self._file.tell() % ALIGNMENT))
        place = {"location": Path(self._file.name).name, "offset": self._file.tell(), "length": array.nbytes}
        self._file.write(np.ascontiguousarray(array).data)
        self._constants.append(
            TensorProto(
                name=name,
                dims=array.shape,
                data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
                data_location=TensorProto.EXTERNAL,
                external_data=[onnx.StringStringEntryProto(key=k, value=str(v)) for k, v in place.items()],
            )
        )
        return name

    def ints(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def slice(self, x: str, start: str, stop: str, axis: int) -> str:
        return self.op("Slice", x, start, stop, self.ints(axis))

    def embedding(self, ids: str, table: Array) -> str:
        """The table keeps the checkpoint's precision, which halves the largest tensor of most."""
        return self.op("Cast", self.op("Gather", self.constant(table), ids), to=self.float_type)

    def linear(self, x: str, weight: Array, bias: Array | None = None) -> str:
        """`weight` is laid out as in PyTorch: outputs by inputs."""
        product = self._product(x, weight.astype(np.float32))
        return product if bias is None else self.op("Add", product, self.constant(bias.astype(np.float32)))

    def layer_norm(self, x: str, weight: Array, bias: Array, epsilon: float) -> str:
        return self.op("LayerNormalization", x, self.constant(weight), self.constant(bias), epsilon=epsilon)

    def save(self, logits: str, path: Path) -> None:
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"])
            for name in ("input_ids", "attention_mask")
        ]
        output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, None)
        nodes = [*self._nodes, helper.make_node("Cast", [logits], ["logits"], to=TensorProto.FLOAT)]
        graph = helper.make_graph(nodes, "vcheck", inputs, [output], self._constants)
        model = helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION)
        path.write_bytes(model.SerializeToString())

    def _product(self, x: str, weight: Array) -> str:
        return self.op("MatMul", x, self.constant(weight.T))


def _halved(array: Array) -> Array:
    """In half precision a mask must not become infinite, nor an epsilon zero."""
    if array.size == 1 and 0 < array.item() < HALF.smallest_subnormal:
        return np.full(array.shape, HALF.smallest_subnormal, np.float16)
    in_range = np.where(np.abs(array) > HALF.max, np.copysign(HALF_MASK, array), array)
    return in_range.astype(np.float16)
