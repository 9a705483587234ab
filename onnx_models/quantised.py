"""Matrix products in 8-bit integers that keep a transformer's scores.

Plain 8-bit arithmetic ruins them: a few channels and weights are hundreds of times the size of the rest,
and leave the rest no levels. So those few are multiplied in floating point.
"""

from typing import BinaryIO, NamedTuple

import numpy as np

from vcheck.onnx_models.graph import Array, Graph

SMALLEST_SIDE = 128
LOUD_SHARE = 1 / 32
"""Of an input's channels. Which they are is found anew for each input, so no calibration is needed."""
HEAVY_OUTPUTS = 16
HEAVY_FACTOR = 3
"""An output is heavy if its weights reach this many times as far as the median output's."""


class _Split(NamedTuple):
    loud_channels: str
    loud: str
    quiet: str
    levels: str
    """`quiet`, in steps of `step` from `zero`. Each token has its own step."""
    step: str
    zero: str


def new_graph(weights_file: BinaryIO, precision: str) -> Graph:
    return _QuantisedGraph(weights_file) if precision == "int8" else Graph(weights_file, precision)


class _QuantisedGraph(Graph):
    def __init__(self, weights_file: BinaryIO) -> None:
        super().__init__(weights_file, "int8")
        self._splits: dict[str, _Split] = {}

    def _product(self, x: str, weight: Array) -> str:
        if min(weight.shape) < SMALLEST_SIDE or weight.shape[1] % 2:
            return super()._product(x, weight)
        if x not in self._splits:
            self._splits[x] = self._split(x, weight.shape[1])
        split = self._splits[x]
        exact_inputs = split.loud
        exact_weights = self.embedding(split.loud_channels, weight.T.astype(np.float16))

        steps = weight_steps(weight)
        levels = np.rint(weight / steps[:, None]).astype(np.int8)
        heaviest = np.argsort(-steps, kind="stable")[:HEAVY_OUTPUTS]
        heavy = heaviest[steps[heaviest] > HEAVY_FACTOR * np.median(steps)]
        if heavy.size:
            levels[heavy] = 0
            # They join the loud channels, each with a row of weights that puts it in its place.
            places = (heavy[:, None] == np.arange(len(weight))).astype(np.float32)
            outputs = self.op("MatMul", split.quiet, self.constant(weight[heavy].T))
            exact_inputs = self.op("Concat", exact_inputs, outputs, axis=-1)
            exact_weights = self.op("Concat", exact_weights, self.constant(places), axis=0)

        inputs = (split.levels, self.constant(levels.T), self._floats(1), self.constant(steps), split.zero)
        rounded = self.op("MatMulIntegerToFloat", *inputs, domain="com.microsoft")
        exact = self.op("MatMul", exact_inputs, exact_weights)
        return self.op("Add", self.op("Mul", rounded, split.step), exact)

    def _split(self, x: str, width: int) -> _Split:
        count = int(width * LOUD_SHARE)
        tokens = self.op("Flatten", x, axis=-1)
        energy = self.op("ReduceSum", self.op("Mul", tokens, tokens), self.ints(0), keepdims=0)
        _, channels = self.op_with_outputs(2, "TopK", energy, self.ints(count))
        kept = self.op("ScatterElements", self._floats([1] * width), channels, self._floats([0] * count))
        quiet = self.op("Mul", x, kept)
        # Next to nothing that GELU gives is negative.
        zero = 16 if x.startswith("Gelu") else 128
        above = self.op("Div", self.op("ReduceMax", quiet, self.ints(-1)), self._floats(255 - zero))
        below = self.op("Div", self.op("ReduceMin", quiet, self.ints(-1)), self._floats(-zero))
        step = self.op("Max", above, below, self._floats(1e-12))
        zero_level = self.constant(np.array(zero, np.uint8))
        levels = self.op("QuantizeLinear", self.op("Div", quiet, step), self._floats(1), zero_level)
        return _Split(channels, self.op("Gather", x, channels, axis=-1), quiet, levels, step, zero_level)

    def _floats(self, values: float | list[int]) -> str:
        return self.constant(np.array(values, np.float32))


def weight_steps(weight: Array) -> Array:
    """One for each output. AVX2 adds neighbouring products in 16 bits, so each pair must fit in 8 too."""
    pairs = weight[:, ::2] + weight[:, 1::2]
    reach = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1))
    steps: Array = np.maximum(reach / 127, np.finfo(np.float32).tiny)
    return steps
