"""`junco export`: its files in the makers' own Python packages, beside the GGUF's own values."""

import json
import os
import sys

import gguf
import numpy as np
import pytest

import litert_assets
import qnn_assets
from engines import rms, run

GROUPS = {
    "attn_q": ["attn_q", "attn_k", "attn_v"],
    "attn_qkv": ["attn_qkv", "attn_gate", "ssm_alpha", "ssm_beta"],
}
# Each runs every file in the folder, on seeded inputs, and saves those with the outputs.
START = "import pathlib, numpy as np\nfor path in list(pathlib.Path().iterdir()):\n"
RUNNERS = {
    "onnx": """
    import onnxruntime
    session = onnxruntime.InferenceSession(path)
    x = np.random.default_rng(1).standard_normal(session.get_inputs()[0].shape, np.float32)
    names = [port.name for port in session.get_outputs()]
    np.savez(f"{path}.npz", x=x, **dict(zip(names, session.run(None, {"x": x}))))
""",
    "tflite": """
    from ai_edge_litert.interpreter import Interpreter
    runner = Interpreter(model_path=str(path)).get_signature_runner()
    x = np.random.default_rng(1).standard_normal(runner.get_input_details()["x"]["shape"], "f")
    np.savez(f"{path}.npz", x=x, **runner(x=x))
""",
}
# LiteRT's Python package rounds the inputs to 8 bits, as well as the weights being so.
BOUNDS = {"onnx": 1e-5, "tflite": 0.04}


@pytest.fixture
def export(cli, driver, tmp_path):
    def write(family, part, file_format, *options):
        model = tmp_path / "model.gguf"
        run(driver("write_tiny_model"), family, "quantised", model)
        words = ["--part", part, "--format", file_format, "-o", tmp_path / "é graphs", *options]
        return json.loads(run(cli, "export", model, *words, "--json").stdout)["files"]

    return write


def expected_outputs(tensors, layer, name, x, family):
    def product(name, x):
        weights = tensors.get(f"blk.{layer}.{name}.weight")
        if name == "per_layer_model_proj":
            weights = np.split(tensors[f"{name}.weight"], 5)[layer]
        return x @ weights.T + tensors.get(f"blk.{layer}.{name}.bias", 0)

    if name != "mlp":
        borrows = family == "gemma4" and layer >= 3
        return [product(n, x) for n in ([name] if borrows else GROUPS.get(name, [name]))]
    g = product("ffn_gate", x)
    z = 2 * np.sqrt(2 / np.pi) * (g + 0.044715 * g**3) if family == "gemma4" else g
    return [product("ffn_down", g * (1 + np.tanh(z / 2)) / 2 * product("ffn_up", x))]


@pytest.mark.parametrize("file_format", RUNNERS)
@pytest.mark.parametrize(("family", "n_files"), [("qwen35", 6), ("qwen2", 6), ("gemma4", 30)])
def test_every_graph_gives_the_models_own_numbers(export, tmp_path, family, n_files, file_format):
    assert sum(export(family, part, file_format) for part in ("attention", "mlp")) == n_files
    paths = [qnn_assets.onnxruntime(), *litert_assets.python_path()]
    env = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "ORT_DISABLE_TELEMETRY": 1}
    run(sys.executable, "-c", START + RUNNERS[file_format], cwd=tmp_path / "é graphs", env=env)
    tensors = {
        t.name: gguf.dequantize(t.data, t.tensor_type).astype(np.float64)
        for t in gguf.GGUFReader(tmp_path / "model.gguf").tensors
    }
    results = list((tmp_path / "é graphs").glob("*.npz"))
    assert len(results) == n_files
    for path in results:
        _, layer, name, *_ = path.name.split(".")
        found = np.load(path)
        expected = expected_outputs(tensors, int(layer), name, found["x"], family)
        assert (len(found), found["x"].shape[:2]) == (1 + len(expected), (1, 64)), path.name
        for i, y in enumerate(expected):
            assert rms(found[f"y{i}"] - y) < BOUNDS[file_format] * rms(y), path.name


@pytest.mark.parametrize("family", ["qwen35", "gemma4"])
def test_litert_s_qualcomm_compiler_takes_every_operation_of_an_mlp(export, tmp_path, family):
    export(family, "mlp", "tflite", "--npu-chunk", 32)
    graph, compiled = tmp_path / "é graphs/blk.0.mlp.tflite", tmp_path / "compiled.tflite"
    assert litert_assets.operations(graph).count("FULLY_CONNECTED") == 3
    litert_assets.compile_for_qualcomm(graph, compiled)


def test_what_cannot_be_exported_is_named(cli, tiny, tmp_path):
    def refusal(*words, status=1):
        return run(cli, "export", tiny, *words, status=status).stderr.decode()

    assert "--format tflite|onnx" in refusal("--part", "mlp", status=2)
    assert "attention or mlp" in refusal("--part", "head", "--format", "onnx", "-o", tmp_path)
    assert "onnx or tflite" in refusal("--part", "mlp", "--format", "pb", "-o", tmp_path)
    assert "cannot make the folder" in refusal("--part", "mlp", "--format", "onnx", "-o", tiny)
    assert not list(tmp_path.iterdir())
