"""Tiny random F32 models of each architecture, made and run by transformers.

junco's agreement shows that its mathematics is right. llama.cpp's agreement on the same files
shows that they are laid out as published ones are, so that junco reads the published layout.
"""

import hashlib
import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import assets
import convert_model
import tiny_gemma4
from engines import EVERY_TIER, Junco, assert_close, llama_cpp_logits, rms, run

pytestmark = pytest.mark.slow

MODELS = ["llama", "llama3", "qwen2", "qwen3", "qwen35-tied", "qwen35", "qwen35-mtp"]
# A token's id is its byte. 300 tokens cross several chunks and the first segment of the cache.
PROMPT = "".join(random.Random(1).choices([chr(byte) for byte in range(48, 123)], k=300))
IDS = list(PROMPT.encode())


@dataclass(frozen=True)
class Case:
    model: Path
    prompt: str
    ids: list[int]
    expected: np.ndarray  # transformers' logits


def write_byte_tokenizer(folder):
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    vocab = {chr(byte): byte for byte in printable}
    vocab |= {chr(256 + i): byte for i, byte in enumerate(others)}
    split = {"type": "Split", "pattern": {"Regex": convert_model.SPLIT_PATTERNS["qwen2"]}}
    tokenizer = {
        "model": {"vocab": vocab | {"!!": 256}, "merges": ["! !"]},
        "added_tokens": [{"id": 257, "content": "<|endoftext|>", "special": True}],
        "pre_tokenizer": {"pretokenizers": [split, {"type": "ByteLevel"}]},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def as_ollama_writes_it(model):
    settings, tensors = model.settings, model.tensors
    settings["rope.dimension_sections"] = settings["rope.dimension_sections"][:3]
    settings["ssm.v_head_reordered"] = True
    settings["attention.head_count_kv"] = [
        settings["attention.head_count_kv"] if f"blk.{i}.attn_k.weight" in tensors else 0
        for i in range(settings["block_count"])
    ]
    model.tensors = {name.replace("ssm_dt.bias", "ssm_dt"): w for name, w in tensors.items()}
    model.tensors["v.blk.0.attn_q.weight"] = np.ones((8, 8), np.float32)
    model.tensors["mtp.fc.weight"] = np.ones((8, 8), np.float32)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    script = Path(__file__).with_name("make_checkpoints.py")
    version = hashlib.sha256(script.read_bytes() + bytes(IDS)).hexdigest()[:12]
    checkpoints = assets.cached(
        f"checkpoints/tiny-{version}",
        lambda path: run(assets.transformers_python(), script, path, *IDS),
    )
    folder = tmp_path_factory.mktemp("tiny")
    write_byte_tokenizer(folder)
    result = {}
    for name in [*MODELS, "qwen35-ollama"]:
        checkpoint = checkpoints / name.removesuffix("-ollama")
        model = convert_model.load(checkpoint, name)
        model.checkpoint = folder
        if name.endswith("-ollama"):
            as_ollama_writes_it(model)
        assert ("blk.8.nextn.eh_proj.weight" in model.tensors) == (name == "qwen35-mtp")
        assert ("rope_freqs.weight" in model.tensors) == (name == "llama3")
        convert_model.write(model, folder / f"{name}.gguf", "F32")
        result[name] = Case(
            folder / f"{name}.gguf", PROMPT, IDS, np.load(checkpoint / "logits.npy")
        )
    for name in tiny_gemma4.MODELS:
        given = tiny_gemma4.expected(name)
        result[name] = Case(
            tiny_gemma4.model(name), tiny_gemma4.PROMPT, given["ids"], given["logits"]
        )
    for case in result.values():
        assert case.expected.std() > 0.5, "logits this flat would hide errors"
    return result


@pytest.mark.parametrize("junco", EVERY_TIER)
@pytest.mark.parametrize("name", [*MODELS, "qwen35-ollama", *tiny_gemma4.MODELS])
def test_junco_agrees_at_every_position(cases, name, junco):
    case = cases[name]
    n_tokens = 80 if junco.emulator else len(case.ids)  # qemu is slow at floats
    assert_close(junco.logits(case.model, case.ids[:n_tokens], chunk=64), case.expected[:n_tokens])


@pytest.mark.parametrize("kv", ["f16", "f32", "q8"])
@pytest.mark.parametrize("name", tiny_gemma4.MODELS)
def test_sliding_layers_give_the_same_bits_however_they_are_fed(cases, name, kv):
    case = cases[name]
    first = Junco().logits(case.model, case.ids, kv=kv)
    for threads, chunk, n_decoded in (1, 7, 0), (3, 100, 300), (2, 4096, 1):
        settings = {"threads": threads, "chunk": chunk, "n_decoded": n_decoded}
        logits = Junco().logits(case.model, case.ids, kv=kv, **settings)
        assert logits.tobytes() == first.tobytes(), settings


@pytest.mark.parametrize("name", MODELS)
def test_llama_cpp_agrees_on_the_same_file(cases, name):
    case = cases[name]
    assert_close(llama_cpp_logits(case.model, case.ids), case.expected)


@pytest.mark.parametrize("name", tiny_gemma4.MODELS)
def test_llama_cpp_is_as_close_to_junco_as_to_transformers(cases, name):
    """llama.cpp's GELU has half precision, which keeps it further from both."""
    case = cases[name]
    theirs = llama_cpp_logits(case.model, case.ids)
    to_transformers = rms(theirs - case.expected)
    to_junco = rms(theirs - Junco().logits(case.model, case.ids))
    print(f"RMS difference from junco {to_junco:.2e}, from transformers {to_transformers:.2e}")
    assert to_transformers < 3e-3
    assert to_junco < 1.05 * to_transformers


@pytest.mark.parametrize(
    ("device", "name"),
    [("cpu", name) for name in [*MODELS, *tiny_gemma4.MODELS]]
    + [("gpu", name) for name in ("qwen35-tied", "gemma4-e4b", "llama3")],
)
def test_the_cli_agrees_with_an_f32_cache(cases, name, device):
    case = cases[name]
    options = ["--raw", "--kv", "f32", "--chunk", 64, "-n", 1, "--temp", 0, "--top-logits", 20]
    options += ["--device", device, "--strict", "--no-fp16", "--cache-dir", ""]
    reply = Junco().json("run", case.model, "-p", case.prompt, "--ignore-eos", *options)
    assert reply["prompt_tokens"] == len(case.ids)
    ids, logits = zip(*reply["top_logits"][0], strict=True)
    assert len(ids) == 20
    assert ids[0] == case.expected[-1].argmax()
    assert_close(np.array([logits]), case.expected[-1:, ids])


@pytest.mark.parametrize("name", [*MODELS, *tiny_gemma4.MODELS])
def test_the_f16_cache_costs_only_its_rounding(cases, name):
    """Keys and values keep 11 bits, so logits of order 1 move by a few thousandths."""
    case = cases[name]
    assert_close(Junco().logits(case.model, case.ids, kv="f16"), case.expected, tolerance=2e-2)


@pytest.mark.parametrize("junco", EVERY_TIER)
@pytest.mark.parametrize("name", [*MODELS, *tiny_gemma4.MODELS])
def test_the_q8_cache_costs_only_its_rounding(cases, name, junco):
    """Keys and values move by about 0.5% of their size, and logits by up to a few times that."""
    case = cases[name]
    n_tokens = 80 if junco.emulator else len(case.ids)
    expected = case.expected[:n_tokens]
    error = rms(junco.logits(case.model, case.ids[:n_tokens], kv="q8") - expected) / expected.std()
    print(f"RMS difference: {error:.2%} of the logits' deviation")
    assert 5e-4 < error < 0.03
