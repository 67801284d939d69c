"""Random Q4_K_M models in the true shapes of Qwen3.5 and Gemma 4, against llama.cpp.

Two correct engines differ on a quantised model, since each rounds activations its own way. The
yardstick is how far llama.cpp differs from itself with its weight repacking on and off.
"""

import dataclasses
import functools
import tempfile
from pathlib import Path

import numpy as np
import pytest

import assets
import random_gguf
import shape_model
from engines import PINNED, llama_cpp_logits, rms

pytestmark = pytest.mark.slow

IDS = np.random.default_rng(0).integers(0, 248044, 48)


@functools.cache
def reference(name):
    """llama.cpp's logits, and the largest RMS difference from them that is allowed."""
    model = assets.true_size_model(name)
    plain = llama_cpp_logits(model, IDS, repack=False)
    own = rms(llama_cpp_logits(model, IDS, repack=True) - plain)
    assert own > 0, "llama.cpp does not repack on this CPU, so there is no yardstick"
    assert own < 0.2 * rms(plain), "the model is too chaotic to tell engines apart"
    return plain, 2 * own


def share_of_allowance(name, model):
    expected, allowed = reference(name)
    difference = rms(PINNED.logits(model, IDS, chunk=32) - expected)
    print(f"RMS difference {difference:.4f}; llama.cpp's own {allowed / 2:.4f}")
    return difference / allowed


@pytest.mark.parametrize("name", ["qwen3.5-0.8b", "qwen3.5-9b", "gemma4-e2b"])
def test_junco_is_within_twice_llama_cpps_own_difference(name):
    assert share_of_allowance(name, assets.true_size_model(name)) <= 1


def write_9b_with_key_heads(path, key_head_of):
    """A copy of the 9B in which value head j has its own copy of key head key_head_of[j].

    Running it is the same as running the original with that mapping built into the engine.
    """
    n_keys, n_values, head_size = 16, 32, 128
    heads = [*key_head_of, *(key_head_of + n_keys), *range(2 * n_keys, 2 * n_keys + n_values)]
    metadata, tensors = shape_model.describe("qwen3.5-9b", "Q4_K_M")
    metadata["qwen35.ssm.group_count"] = n_values
    widened = [
        dataclasses.replace(tensor, shape=(tensor.shape[0], len(heads) * head_size))
        if ".attn_qkv." in tensor.name or ".ssm_conv1d." in tensor.name
        else tensor
        for tensor in tensors
    ]
    assert all(tensor.nbytes % random_gguf.ALIGNMENT == 0 for tensor in tensors)
    with assets.true_size_model("qwen3.5-9b").open("rb") as source, path.open("wb") as out:
        source.seek(-sum(tensor.nbytes for tensor in tensors), 2)
        out.write(random_gguf.pack_header(metadata, widened))
        for old, new in zip(tensors, widened, strict=True):
            data = np.fromfile(source, np.uint8, old.nbytes)
            out.write(data if new is old else data.reshape(2 * n_keys + n_values, -1)[heads])


@pytest.mark.parametrize(
    ("key_head_of", "passes"),
    [
        pytest.param(np.arange(32) % 16, True, id="the-right-mapping-passes"),
        pytest.param(np.arange(32) // 2, False, id="the-checkpoints-mapping-fails"),
    ],
)
def test_the_bound_tells_head_mappings_apart(key_head_of, passes):
    """Only the 9B has more value heads than key heads. The first case checks the copying."""
    with tempfile.TemporaryDirectory(dir=assets.CACHE) as folder:  # /tmp may be too small
        model = Path(folder) / "remapped.gguf"
        write_9b_with_key_heads(model, key_head_of)
        share = share_of_allowance("qwen3.5-9b", model)
    assert share <= 1 if passes else share > 1
