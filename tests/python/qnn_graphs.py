"""Graphs for tests/drivers/run_qnn.c, and what they should give in float64."""

from dataclasses import dataclass

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType

from test_tensor_types import FLOATS, SCALES, random_matrix

CURVES = {"linear": 0, "silu": 2, "gelu": 3}


@dataclass
class Matrix:
    kind: TensorType
    data: np.ndarray
    bias: np.ndarray | None = None

    def values(self):
        return gguf.dequantize(self.data, self.kind).astype(np.float64)


def matrix(type_name, n_rows, n_columns, rng, sigma=0.02, biased=False):
    """Random blocks whose values have about that RMS."""
    kind = TensorType[type_name]
    if type_name in FLOATS:
        data = gguf.quantize(rng.normal(0, sigma, (n_rows, n_columns)).astype(np.float32), kind)
    else:
        data = random_matrix(kind, n_rows, n_columns, rng)
        halves = data.reshape(-1, gguf.GGML_QUANT_SIZES[kind][1]).view(np.float16)
        halves[:, [offset // 2 for offset in SCALES[type_name]]] *= sigma * n_columns**0.5
    bias = rng.normal(0, sigma * n_columns**0.5, n_rows).astype(np.float32)
    return Matrix(kind, data, bias if biased else None)


@dataclass
class Graph:
    x: np.ndarray
    matrices: list[Matrix]
    curve: str = "linear"
    gate_gain: float = 1
    up_gain: float = 1

    def expected(self):
        x = self.x.astype(np.float32).astype(np.float64)
        if self.curve == "linear":
            return [x @ m.values().T + (0 if m.bias is None else m.bias) for m in self.matrices]
        gate, up, down = (m.values().T for m in self.matrices)
        g = self.gate_gain * (x @ gate)
        inner = g / 2 if self.curve == "silu" else (2 / np.pi) ** 0.5 * (g + 0.044715 * g**3)
        return [(g * (1 + np.tanh(inner)) / 2 * self.up_gain * (x @ up)) @ down]

    def write(self, folder):
        """Writes its files, and gives the line for a driver that runs in the folder's parent."""
        folder.mkdir(parents=True, exist_ok=True)
        self.x.astype(np.float32).tofile(folder / "x")
        words = [folder.name, len(self.x), CURVES[self.curve], self.gate_gain, self.up_gain]
        words.append(len(self.matrices))
        for i, m in enumerate(self.matrices):
            m.data.tofile(folder / f"w{i}")
            if m.bias is not None:
                m.bias.tofile(folder / f"b{i}")
            shape = gguf.quant_shape_from_byte_shape(m.data.view(np.uint8).shape, m.kind)
            words += [m.kind.value, *shape, int(m.bias is not None)]
        return " ".join(map(str, words)) + "\n"

    def errors(self, folder, suffix="0"):
        """Each output's L2 distance from what is expected, over the norm of that."""
        return [
            float(np.linalg.norm(np.fromfile(folder / f"y{i}-{suffix}", np.float32) - y.ravel()))
            / float(np.linalg.norm(y))
            for i, y in enumerate(self.expected())
        ]
