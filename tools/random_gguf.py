"""Writes a GGUF file of random tensors, a piece at a time.

Quantised blocks are drawn directly, scaled so that each matrix keeps activations near unit
variance.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Metadata = dict[str, Any]
ALIGNMENT = 32
CHUNK_WEIGHTS = 1 << 22
# name: (GGUF type id, weights per block, bytes per block)
TYPES = {
    "F32": (0, 1, 4), "F16": (1, 1, 2), "BF16": (30, 1, 2),
    "Q4_0": (2, 32, 18), "Q8_0": (8, 32, 34),
    "Q4_K": (12, 256, 144), "Q5_K": (13, 256, 176), "Q6_K": (14, 256, 210),
}  # fmt: skip


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]  # GGUF order: the contiguous dimension first
    type: str
    std: float = 0.0
    mean: float | tuple[float, ...] = 0.0  # used by the float types only

    @property
    def nbytes(self) -> int:
        _, weights, size = TYPES[self.type]
        return math.prod(self.shape) // weights * size


def matrix(name: str, inputs: int, outputs: int, kind: str) -> Tensor:
    return Tensor(f"{name}.weight", (inputs, outputs), kind, inputs**-0.5)


def gain(name: str, size: int, mean: float = 1.0) -> Tensor:
    return Tensor(f"{name}.weight", (size,), "F32", 0.05 * mean, mean)


def random_blocks(tensor: Tensor, count: int, rng: np.random.Generator) -> bytes:
    """`count` blocks of the tensor's type: uniform codes under scales that give its std."""
    if tensor.type in ("F32", "F16", "BF16"):
        values = np.add(tensor.mean, tensor.std * math.sqrt(3) * rng.uniform(-1, 1, count))
        floats = values.astype("<f2" if tensor.type == "F16" else "<f4")
        return (floats.view("<u2")[1::2] if tensor.type == "BF16" else floats).tobytes()
    size, levels = TYPES[tensor.type][2], 1 << int(tensor.type[1])
    raw = rng.integers(0, 1 << 64, count * size // 8 + 1, np.uint64)
    blocks = raw.view(np.uint8)[: count * size].reshape(count, size)
    halves = blocks.view("<f2")
    step = tensor.std * math.sqrt(12) / levels * (0.75 + 0.5 * rng.random(count, np.float32))
    if tensor.type == "Q8_0":
        blocks[blocks == 128] = 0  # quantisers never emit -128, and some kernels rely on it
        halves[:, 0] = step
    elif tensor.type == "Q4_0":
        halves[:, 0] = np.where(blocks[:, 0] & 1, step, -step)  # the sign cancels the codes' bias
    elif tensor.type == "Q6_K":
        scales = blocks[:, 192:208]
        scales[:] = np.where(scales & 128, scales & 0xBF, scales | 0x40)  # magnitudes of 64 to 128
        halves[:, 104] = step / 97
    else:
        scale = 34 + blocks[:, :8] % 28
        low = scale + blocks[:, 8:16] % 5 - 2  # near the scale, so that each group is centred
        blocks[:, 4:8] = scale[:, :4] | (scale[:, 4:] >> 4 << 6)
        blocks[:, 8:12] = low[:, :4] | (low[:, 4:] >> 4 << 6)
        blocks[:, 12:16] = (scale[:, 4:] & 15) | (low[:, 4:] << 4)
        halves[:, 0] = step / 48
        halves[:, 1] = halves[:, 0].astype(np.float32) * ((levels - 1) / 2)
    return blocks.tobytes()


def tensor_data(tensor: Tensor, rng: np.random.Generator) -> Iterator[bytes]:
    total, per_block = math.prod(tensor.shape), TYPES[tensor.type][1]
    for start in range(0, total, CHUNK_WEIGHTS):
        yield random_blocks(tensor, min(CHUNK_WEIGHTS, total - start) // per_block, rng)
    yield bytes(-tensor.nbytes % ALIGNMENT)


def pack_string(text: str) -> bytes:
    data = text.encode()
    return struct.pack("<Q", len(data)) + data


def pack_value(value: Any) -> bytes:
    """A typed GGUF value. Integers are u32 alone and i32 in arrays, as converters write them."""
    if isinstance(value, str):
        return struct.pack("<I", 8) + pack_string(value)
    if not isinstance(value, list):
        code, letter = {int: (4, "I"), float: (6, "f"), bool: (7, "?")}[type(value)]
        return struct.pack(f"<I{letter}", code, value)
    if isinstance(value[0], str):
        return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(pack_string, value))
    code, letter = {int: (5, "i"), float: (6, "f"), bool: (7, "?")}[type(value[0])]
    return struct.pack(f"<IIQ{len(value)}{letter}", 9, code, len(value), *value)


def pack_header(metadata: Metadata, tensors: list[Tensor]) -> bytes:
    header = bytearray(struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), len(metadata)))
    for key, value in metadata.items():
        header += pack_string(key) + pack_value(value)
    offset = 0
    for t in tensors:
        rank = len(t.shape)
        header += pack_string(t.name) + struct.pack(
            f"<I{rank}QIQ", rank, *t.shape, TYPES[t.type][0], offset
        )
        offset += t.nbytes + -t.nbytes % ALIGNMENT
    return bytes(header) + bytes(-len(header) % ALIGNMENT)


def write(path: Path, metadata: Metadata, tensors: list[Tensor], seed: int) -> None:
    rng = np.random.default_rng(seed)
    with path.open("wb") as out:
        out.write(pack_header(metadata, tensors))
        for tensor in tensors:
            out.writelines(tensor_data(tensor, rng))
