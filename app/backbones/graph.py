"""Write a transformer as an ONNX graph straight from its safetensors, in float32 or int8."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from safetensors import safe_open

from app.arrays import Floats, Ints

CONTEXT, STEPS = "context", "steps"
MASKED = -1e30
END = np.iinfo(np.int64).max
CONTRIB = "com.microsoft"
# A hidden unit is dead when its weights have under this share of a strong one's effect.
DEAD_SHARE = 0.003
# Input channels, or a head's directions, are dead when together they hold under this share of a
# matrix's norm, which is less than rounding to int8 costs.
DEAD_NORM = 0.005


@dataclass(frozen=True)
class Rows:
    """Activations ready for a matrix product: floats, or `scale * (values - zero)`."""

    values: str
    scale: str | None = None
    zero: int = 0


def _live_count(energies: Floats, *, multiple: int) -> int:
    """How many are left when the dead ones are dropped, a whole `multiple` at a time."""
    dead = (np.sort(energies).cumsum() < DEAD_NORM**2 * energies.sum()).sum()
    return len(energies) - int(dead) // multiple * multiple


def _weight_step(matrix: Floats) -> Floats:
    """The size of an int8 step for each output.

    Without VNNI, the products of two neighbouring inputs are added in 16 bits. That never overflows
    if their weights add up to at most 128 steps.
    """
    pairs = np.add.reduceat(matrix, np.arange(0, len(matrix), 2))
    return np.abs(np.vstack([matrix, pairs])).max(axis=0).clip(1e-30) / 127


class Graph:
    """Values are named by strings. The inputs are CONTEXT [window, step] and the scalar STEPS.

    In int8, weights have one scale an output and activations one scale a row. ONNX Runtime's own
    dynamic quantisation has one scale a tensor, which lets a window's neighbours change it.
    """

    def __init__(self, weights: Path, *, int8: bool) -> None:
        import onnx  # a warm start only reads finished graphs

        self._onnx = onnx
        self._weights = safe_open(weights, "numpy")
        self._int8 = int8
        self._model = onnx.ModelProto(ir_version=11)

    def weight(self, name: str) -> Floats:
        return self._weights.get_tensor(name).astype(np.float32)

    def matrix(self, layer: str) -> Floats:
        """A linear layer's weights as [input, output]."""
        return self.weight(f"{layer}.weight").T

    def constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        constants = self._model.graph.initializer
        constants.append(self._onnx.numpy_helper.from_array(array, f"constant{len(constants)}"))
        return constants[-1].name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator. Inputs that are not names become constants."""
        nodes = self._model.graph.node
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        result = f"{kind}{len(nodes)}"
        nodes.append(self._onnx.helper.make_node(kind, names, [result], **attributes))
        return result

    def floats(self, x: str) -> str:
        return self.op("Cast", x, to=self._onnx.TensorProto.FLOAT)

    def size(self, x: str, axis: int) -> str:
        """The length of an axis, as a one-element list."""
        return self.op("Shape", x, start=axis, end=axis + 1)

    def each_window(self, x: Any) -> str:
        """Repeat [token, width] as [window, token, width]."""
        return self.op("Expand", x, self.op("Concat", self.size(CONTEXT, 0), [1, 1], axis=0))

    def norm(self, x: str, gain: Floats, epsilon: float) -> str:
        return self.op("RMSNormalization", x, gain, epsilon=epsilon)

    def norm_into(
        self, x: str, gain: Floats, epsilon: float, *matrices: Floats
    ) -> tuple[Rows, list[Floats]]:
        """Normalise `x` for products with `matrices`, which come back cut to fit the rows.

        Training drives the gain of up to half the channels to zero. The int8 graph skips those.
        """
        x = self.norm(x, gain, epsilon)
        energies = (np.square(gain) * np.square(matrix).sum(axis=1) for matrix in matrices)
        energy = np.mean([own / max(own.sum(), 1e-30) for own in energies], axis=0)
        dead = len(gain) - _live_count(energy, multiple=16)
        # Picking channels out takes time too.
        if not self._int8 or not len(gain) // 8 <= dead < len(gain):
            return self.rows(x, len(gain)), list(matrices)
        live = np.sort(np.argsort(energy)[dead:]).astype(np.int32)
        # Four times as fast as Gather, which copies one number at a time.
        places = self.op("Expand", live, self._row_shape(x))
        x = self.op("GatherElements", x, places, axis=-1)
        return self.rows(x, len(live)), [matrix[live] for matrix in matrices]

    def rows(self, x: str, width: int) -> Rows:
        """Prepare [window, token, width] for one or more calls of `linear`."""
        if not self._int8:
            return Rows(x)
        scale = self._step(self.op("Abs", x), 127)
        zeros = self.op("Expand", np.uint8(128), self.op("Shape", scale))
        values = self.op("QuantizeLinear", x, scale, zeros, axis=-1, block_size=width)
        return Rows(values, scale, zero=128)

    def rectified(self, x: str, width: int) -> Rows:
        """ReLU, as `rows`. Unsigned bytes clip the negatives for free and gain a bit."""
        if not self._int8:
            return Rows(self.op("Relu", x))
        scale = self._step(x, 255)
        return Rows(self.op("QuantizeLinear", x, scale, axis=-1, block_size=width), scale)

    def _step(self, x: str, steps: int) -> str:
        peak = self.op("ReduceMax", x, [-1])
        return self.op("Mul", self.op("Clip", peak, 1e-20), 1 / steps)

    def _row_shape(self, x: str) -> str:
        return self.op("Concat", self.op("Shape", x, end=-1), [1], axis=0)

    def linear(self, x: str | Rows, matrix: Floats, bias: Floats | None = None) -> str:
        rows = self.rows(x, len(matrix)) if isinstance(x, str) else x
        if rows.scale is None:
            product = self.op("MatMul", rows.values, matrix)
        else:
            step = _weight_step(matrix)
            whole = np.rint(matrix / step).astype(np.int8)
            inputs = (rows.values, whole, rows.scale, step, np.uint8(rows.zero))
            product = self.op("MatMulIntegerToFloat", *inputs, domain=CONTRIB)
        return product if bias is None else self.op("Add", product, bias)

    def linears(self, rows: Rows, *matrices: Floats) -> list[str]:
        """`linear` with each of several matrices, as one product."""
        product = self.linear(rows, np.hstack(matrices))
        if len(matrices) == 1:
            return [product]
        parts = [f"{product}.{place}" for place in range(len(matrices))]
        widths = self.constant([matrix.shape[1] for matrix in matrices])
        split = self._onnx.helper.make_node("Split", [product, widths], parts, axis=-1)
        self._model.graph.node.append(split)
        return parts

    def linears_for_outliers(self, x: str, *matrices: Floats) -> list[str]:
        """`linear` with each matrix, for rows in which a few channels dwarf the rest.

        In int8, a rotation first spreads those over their neighbours, and the matrices undo it.
        """
        if not self._int8:
            return [self.linear(x, matrix) for matrix in matrices]
        width = len(matrices[0])
        block = math.gcd(width, 64)
        signs = np.bitwise_count(np.arange(block) & np.arange(block)[:, None])
        hadamard = ((-1.0) ** signs / block**0.5).astype(np.float32)
        x = self.op("MatMul", self.op("Reshape", x, [0, 0, -1, block]), hadamard)
        rows = self.rows(self.op("Reshape", x, [0, 0, -1]), width)
        undone = (hadamard @ matrix.reshape(width // block, block, -1) for matrix in matrices)
        return [self.linear(rows, matrix.reshape(width, -1)) for matrix in undone]

    def feed_forward(self, rows: Rows, up: Floats, down: Floats) -> str:
        """Linear, ReLU, linear."""
        live = self.live_units(up, down)
        up, down = up[:, live], down[live]
        if rows.scale is None:
            return self.linear(self.rectified(self.linear(rows, up), len(down)), down)
        # ReLU commutes with a row's scale, so that waits until the rows are narrow again.
        hidden = self.rectified(self.linear(replace(rows, scale=self.constant(1.0)), up), len(down))
        return self.linear(replace(hidden, scale=self.op("Mul", hidden.scale, rows.scale)), down)

    def live_units(self, up: Floats, down: Floats) -> Ints:
        """The hidden units worth computing.

        Weight decay has shrunk many of a trained model's units to almost nothing. The int8 graph
        leaves them out, and keeps a multiple of 64, which is how wide its kernel is.
        """
        strength = np.linalg.norm(up, axis=0) * np.linalg.norm(down, axis=1)
        alive = (strength >= DEAD_SHARE * np.quantile(strength, 0.9)).sum()
        count = -(-alive // 64) * 64 if self._int8 else len(strength)
        return np.sort(np.argsort(-strength)[:count])

    def narrowed(
        self, left: Floats, right: Floats, heads: int, gains: tuple[ArrayLike, ArrayLike]
    ) -> tuple[Floats, Floats]:
        """Two matrices [channel, head * width] that meet only as `left @ right.T`, head by head.

        Weight decay leaves those products of low rank, so the int8 graph has narrower heads.
        `gains` are the sizes of each side's channels.
        """
        if not self._int8:
            return left, right
        sides = [np.stack(np.hsplit(side.astype(np.float64), heads)) for side in (left, right)]
        first, second = (
            np.linalg.qr(np.reshape(gain, (-1, 1)) * side, mode="r")
            for gain, side in zip(gains, sides, strict=True)
        )
        u, strengths, vt = np.linalg.svd(first @ second.mT)
        width = _live_count(np.square(strengths).sum(axis=0), multiple=8)
        if width == strengths.shape[1]:
            return left, right
        roots = np.sqrt(np.maximum(strengths, 1e-30))[:, None]
        turns = (second.mT @ vt.mT / roots, first.mT @ u / roots)
        left, right = (
            np.hstack(side @ turn[..., :width]).astype(np.float32)
            for side, turn in zip(sides, turns, strict=True)
        )
        return left, right

    def attention(self, query: str, key: str, value: str, bias: str, heads: int) -> str:
        """Unscaled attention over [window, token, width]; `bias` is added to the scores."""
        inputs = (query, key, value, bias)
        return self.op("Attention", *inputs, q_num_heads=heads, kv_num_heads=heads, scale=1.0)

    def for_each_query(self, key_bias: str, queries: str) -> str:
        """Repeat scores [window, 1, key] as [window, 1, query, key]."""
        shape = self.op("Concat", self.size(queries, 1), [1], axis=0)
        return self.op("Expand", self.op("Unsqueeze", key_bias, [1]), shape)

    def rotary(self, most: int, head_width: int, base: float) -> Callable[[str], str]:
        """Rotary positions for [window, token, width] with at most `most` tokens."""
        speeds = base ** -(np.arange(0, head_width, 2) / head_width)
        angles = np.arange(most)[:, None] * speeds
        cos, sin = self.constant(np.cos(angles)), self.constant(np.sin(angles))
        start = self.constant([0])
        return lambda part: self.op("RotaryEmbedding", part, start, cos, sin, domain=CONTRIB)

    def finish(self, output: str) -> bytes:
        helper, types = self._onnx.helper, self._onnx.TensorProto
        graph = self._model.graph
        graph.name = "backbone"
        graph.input.append(helper.make_tensor_value_info(CONTEXT, types.FLOAT, ["window", "step"]))
        graph.input.append(helper.make_tensor_value_info(STEPS, types.INT64, []))
        graph.output.append(helper.make_tensor_value_info(output, types.FLOAT, None))
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid(CONTRIB, 1)]
        self._model.opset_import.extend(opsets)
        return self._model.SerializeToString()
