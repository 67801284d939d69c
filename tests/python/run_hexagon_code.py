"""Runs what LiteRT compiled for an SM8650 on Qualcomm's emulator, which only ONNX Runtime reaches.

The first argument is the QNN plugin. Each other is a folder with compiled.tflite and the input x,
and gets the outputs z0... The script needs onnxruntime, ai_edge_litert and flatbuffers.
"""

import os
import sys
from pathlib import Path

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

PROVIDER = "QNNExecutionProvider"


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def message(*fields):
    """A protocol buffer from pairs of a field's number and its value."""
    out = b""
    for number, value in fields:
        data = value.encode() if isinstance(value, str) else value
        if isinstance(data, int):
            out += varint(number << 3) + varint(data)
        else:
            out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def port(name, shape):
    axes = message(*((1, message((1, int(size)))) for size in shape))
    return message((1, name), (2, message((1, message((1, 1), (2, axes))))))


def attribute(name, value):
    fields = [(3, value), (20, 2)] if isinstance(value, int) else [(4, value), (20, 3)]
    return message((1, name), *fields)


def as_onnx(file):
    """The one DISPATCH_OP of a .tflite file as an EPContext node, and the input's shape."""
    body = schema.Model.GetRootAs(file).Subgraphs(0)
    options = flexbuffers.Loads(body.Operators(0).CustomOptionsAsNumpy().tobytes())
    attributes = {
        "embed_mode": 1,
        "main_context": 1,
        "ep_cache_context": file[options["bytecode_offset"] :][: options["bytecode_size"]],
        "source": PROVIDER,
        "partition_name": options["name"],
    }
    shape = body.Tensors(body.Inputs(0)).ShapeAsNumpy()
    outputs = {f"y{i}": body.Tensors(t).ShapeAsNumpy() for i, t in enumerate(body.OutputsAsNumpy())}
    node = message(
        (1, "x"),
        *((2, name) for name in outputs),
        (3, options["name"]),
        (4, "EPContext"),
        (7, "com.microsoft"),
        *((5, attribute(*pair)) for pair in attributes.items()),
    )
    ports = [(11, port("x", shape)), *((12, port(*pair)) for pair in outputs.items())]
    sets = [(8, message((2, 21))), (8, message((1, "com.microsoft"), (2, 1)))]
    return message((1, 10), (7, message((1, node), (2, "graph"), *ports)), *sets), shape


def main():
    onnxruntime.register_execution_provider_library(PROVIDER, sys.argv[1])
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    for folder in map(Path, sys.argv[2:]):
        model, shape = as_onnx((folder / "compiled.tflite").read_bytes())
        options = onnxruntime.SessionOptions()
        options.add_provider_for_devices(devices, {"backend_type": "htp", "soc_model": "SM8650"})
        x = np.fromfile(folder / "x", np.float32).reshape(shape)
        for i, y in enumerate(onnxruntime.InferenceSession(model, options).run(None, {"x": x})):
            y.tofile(folder / f"z{i}")


main()
