"""Every tensor type in a whole model, against the `gguf` package's dequantisers.

Each model has random blocks of one type in all its matrices, and a twin in F32 that holds what the
package reads from those blocks. Their logits may differ only by the rounding of activations.
"""

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as TensorType

import convert_model
from engines import EVERY_TIER, Junco, rms, run

# The byte offsets of a block's F16 scale and, if it has one, its F16 minimum.
SCALES = {
    "Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2], "Q8_0": [0], "IQ4_NL": [0],
    "Q2_K": [80, 82], "Q3_K": [108], "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208], "IQ4_XS": [0],
}  # fmt: skip
FLOATS = ["F32", "F16", "BF16"]
WIDTH, HIDDEN, KV_WIDTH, VOCAB = 256, 768, 128, 331
IDS = np.random.default_rng(0).integers(0, VOCAB, 45)
# Rounding an activation to int8 costs about 0.7% of its size, at each of five steps, and the
# softmax and the gate magnify it.
INT8_TOLERANCE = 0.03
FLOAT_TOLERANCE = 1e-5


def random_matrix(kind, n_rows, n_columns, rng):
    """Random bytes, under scales that centre each block and keep activations of order 1."""
    size = n_columns**-0.5
    if kind.name in FLOATS:
        return gguf.quantize(rng.normal(0, size, (n_rows, n_columns)).astype(np.float32), kind)
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (n_rows * n_columns // block_values, block_bytes), np.uint8)
    fields = [offset // 2 for offset in SCALES[kind.name]]

    def values_with(*scales):
        for field, scale in zip(fields, scales, strict=False):
            blocks.view(np.float16)[:, field] = scale
        return gguf.dequantize(blocks, kind)

    minimum = 0
    if len(fields) == 2:
        minimum = -values_with(1, 0).mean(axis=1) / values_with(0, 1).mean(axis=1)
    scale = size / rms(values_with(1, minimum)) * rng.choice([-1.2, -0.8, 0.8, 1.2], len(blocks))
    values_with(scale, scale * minimum)
    return blocks.reshape(n_rows, -1)


def write_model(path, kind, matrices):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    writer.add_layer_norm_rms_eps(1e-5)
    for name in "blk.0.attn_norm", "blk.0.ffn_norm", "output_norm":
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    for name, data in matrices.items():
        writer.add_tensor(f"{name}.weight", data, raw_dtype=kind)
    convert_model.finish_file(writer)
    return path


@pytest.fixture(scope="module", params=[*FLOATS, *SCALES])
def case(request, tmp_path_factory):
    """The type, the matrices, their file, and the twin's logits from the plain C kernels."""
    kind, rng = TensorType[request.param], np.random.default_rng(1)
    shapes = {
        "token_embd": (VOCAB, WIDTH), "output": (VOCAB, WIDTH),
        "blk.0.attn_q": (WIDTH, WIDTH), "blk.0.attn_output": (WIDTH, WIDTH),
        "blk.0.attn_k": (KV_WIDTH, WIDTH), "blk.0.attn_v": (KV_WIDTH, WIDTH),
        "blk.0.ffn_gate": (HIDDEN, WIDTH), "blk.0.ffn_up": (HIDDEN, WIDTH),
        "blk.0.ffn_down": (WIDTH, HIDDEN),
    }  # fmt: skip
    matrices = {name: random_matrix(kind, *shape, rng) for name, shape in shapes.items()}
    floats = {name: gguf.dequantize(data, kind) for name, data in matrices.items()}
    folder = tmp_path_factory.mktemp(kind.name)
    twin = write_model(folder / "twin.gguf", TensorType.F32, floats)
    expected = Junco(tier="c").logits(twin, IDS)
    assert 0.5 < rms(expected) < 2
    return kind, matrices, write_model(folder / "model.gguf", kind, matrices), expected


def tolerance(kind):
    return FLOAT_TOLERANCE if kind.name in FLOATS else INT8_TOLERANCE


def test_blocks_hold_what_the_package_reads(case, driver):
    kind, matrices, model, _ = case
    values = np.frombuffer(run(driver("dump_tensor"), model, "output.weight").stdout, np.float32)
    assert np.array_equal(values, gguf.dequantize(matrices["output"], kind).ravel())


@pytest.mark.parametrize("junco", EVERY_TIER)
def test_logits_match_the_dequantised_twin(case, junco):
    kind, _, model, expected = case
    error = rms(junco.logits(model, IDS) - expected) / rms(expected)
    print(f"relative RMS difference: {error:.1e}")
    assert error <= tolerance(kind)


def test_one_misread_byte_in_each_256_values_would_fail(case, tmp_path):
    kind, matrices, _, expected = case
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    damaged = {name: data.copy() for name, data in matrices.items()}
    for data in damaged.values():
        runs = data.view(np.uint8).reshape(-1, 256 // block_values * block_bytes)
        runs[:, 63] ^= 0x88  # quantised codes in every type; the sign and exponent of a float
    logits = Junco().logits(write_model(tmp_path / "damaged.gguf", kind, damaged), IDS)
    assert not rms(logits - expected) / rms(expected) <= tolerance(kind)
