"""Conversations with images and audio on tiny random Gemma 4 models, against transformers.

junco gets pixels, samples and text through its public API. transformers makes its own prompt from
them with its own template engine, tokenizer and processors, and its own greedy replies.
"""

import functools

import gguf
import numpy as np
import pytest

import convert_mmproj
import tiny_gemma4
from engines import (
    EVERY_TIER,
    PINNED,
    Junco,
    assert_close,
    clip,
    llama_cpp_logits,
    llama_cpp_soft_tokens,
    picture,
    rms,
    text,
)
from tiny_gemma4 import MODELS, N_STEPS, chats, media_as_minus_one

pytestmark = pytest.mark.slow

E2B, E4B = MODELS
CHATS = [
    "text",
    "image",
    "largest-image",
    "thin-image",
    "audio",
    "shortest-audio",
    "clip-ends",
    "long-audio",
    "mixed",
]


def converse(name, turns, *, junco=None, mmproj=None, **settings):
    files = tiny_gemma4.model(name), mmproj or tiny_gemma4.mmproj(name)
    return (junco or Junco()).chat(*files, turns, n_steps=N_STEPS, **settings)


def expected(name, chat):
    """For each turn, transformers' ids with the reply's at their end, and the reply's logits."""
    return tiny_gemma4.expected(name)["chats"][chat]


def assert_agrees(name, chat, **settings):
    turns = converse(name, chats()[chat], **settings)
    for turn, (ids, logits) in zip(turns, expected(name, chat), strict=True):
        assert_close(turn.logits, logits)
        assert media_as_minus_one(turn.tokens) == media_as_minus_one(ids[:-1])


def bits(turns):
    return [turn.logits.tobytes() for turn in turns]


@pytest.mark.parametrize("chat", CHATS)
@pytest.mark.parametrize("name", MODELS)
def test_tokens_and_logits_agree(name, chat):
    assert_agrees(name, chat)


@pytest.mark.parametrize("junco", EVERY_TIER)
def test_every_tier_agrees(junco):
    assert_agrees(E2B, "plain", junco=junco)


@pytest.mark.parametrize("chat", ["image", "audio"])
@pytest.mark.parametrize("name", MODELS)
def test_other_media_of_the_same_size_miss_by_far(name, chat):
    def reverse(part):
        if part["type"] == "image":
            return picture(part["pixels"][::-1], part["budget"])
        return clip(part["samples"][::-1]) if part["type"] == "audio" else part

    (turn,) = converse(name, [[reverse(part) for part in chats()[chat][0]]])
    ((ids, logits),) = expected(name, chat)
    miss = np.abs(turn.logits[0] - logits[0]).max()
    print(f"largest difference: {miss:.2f}")
    assert len(turn.tokens) == len(ids) - 1
    assert miss > 0.5


@pytest.mark.parametrize("file_type", ["F32", "BF16", "Q8_0"])
@pytest.mark.parametrize("name", MODELS)
def test_threads_and_chunks_do_not_change_the_bits(name, file_type):
    settings = {"mmproj": tiny_gemma4.mmproj(name, file_type), "kv": "f16"}
    first = bits(converse(name, chats()["mixed"], **settings))
    for threads, chunk in (1, 7), (3, 100):
        turns = converse(name, chats()["mixed"], threads=threads, chunk=chunk, **settings)
        assert bits(turns) == first


@pytest.mark.parametrize("file_type", ["F32", "Q8_0"])
@pytest.mark.parametrize(
    ("chat", "rate", "cuts"),
    [
        pytest.param("audio", 16000, range(8000, 84000, 8000), id="half-seconds"),
        pytest.param("audio", 16000, [1, 160, 161, 640, 641, 641, 801, 9999, 84000], id="ragged"),
        pytest.param("audio", 44100, range(7001, 84000, 7001), id="resampled"),
        pytest.param("long-audio", 16000, [300000, 479999, 480000, 480100, 490000], id="past-30-s"),
    ],
)
def test_audio_in_pieces_gives_the_same_bits(chat, rate, cuts, file_type):
    (samples,) = (part["samples"] for part in chats()[chat][0] if part["type"] == "audio")
    before = [picture(np.full((9, 9, 3), 200, np.uint8), 70), text("and")]
    mmproj = tiny_gemma4.mmproj(E2B, file_type)
    whole, pieces = (
        converse(E2B, [[*before, clip(samples, rate, ends)], [text("what?")]], mmproj=mmproj)
        for ends in (None, list(cuts))
    )
    assert bits(pieces) == bits(whole)
    assert whole[0].n_cached == 0
    assert len(pieces[0].tokens) - pieces[0].n_cached < 16, "little should be left to read"


# By tier, activations are floats or 16-bit integers, and for Q8_0 they may have only 8 bits.
@pytest.mark.parametrize(("file_type", "tolerance"), [("F16", 0.02), ("BF16", 0.02), ("Q8_0", 0.2)])
@pytest.mark.parametrize("junco", EVERY_TIER)
def test_smaller_types_cost_only_their_rounding(junco, file_type, tolerance):
    """Each type holds this model's encoders exactly, so one reference serves for all."""
    mmproj = tiny_gemma4.mmproj(E4B, file_type)
    weights = convert_mmproj.load(tiny_gemma4.checkpoints() / E4B, E4B).tensors
    small = [t for t in gguf.GGUFReader(mmproj).tensors if t.tensor_type.name == file_type]
    assert len(small) > 30
    for tensor in small:
        assert np.array_equal(
            gguf.dequantize(tensor.data, tensor.tensor_type), weights[tensor.name]
        )
    chat = "plain" if junco.emulator else "mixed"
    (turn,) = converse(E4B, chats()[chat][:1], junco=junco, mmproj=mmproj)
    assert_close(turn.logits[:1], expected(E4B, chat)[0][1][:1], tolerance)


def swap_conv_norms(tensors):
    for name in [name for name in tensors if ".conv_norm." in name]:
        other = name.replace("conv_norm", "norm_conv")
        tensors[name], tensors[other] = tensors[other], tensors[name]


def unpermute_patches(tensors):
    weights = tensors["v.patch_embd.weight"]
    tensors["v.patch_embd.weight"] = np.moveaxis(weights, 1, 3).reshape(weights.shape)


def drop_bounds(tensors):
    for name in [name for name in tensors if name.endswith(("_min", "_max"))]:
        del tensors[name]


def write_mmproj(path, mistake=None, file_type="F32"):
    """Matrices with one input share its bounds in this model. llama.cpp's build 9222 needs that,
    as it clamps in place, and it needs the key to choose the right GELU."""
    mmproj = convert_mmproj.load(tiny_gemma4.checkpoints() / E4B, E4B)
    mmproj.settings["use_gelu"] = True
    if mistake:
        mistake(mmproj.tensors)
    convert_mmproj.write(mmproj, path, file_type)
    return path


def llama_cpp_encodes(mmproj, part):
    """Its soft tokens, and their RMS difference from transformers'."""
    rows = llama_cpp_soft_tokens(tiny_gemma4.model(E4B), mmproj, part)
    reference = tiny_gemma4.expected(E4B)["soft_tokens"][part["type"]]
    lengths = functools.partial(np.linalg.norm, axis=1, keepdims=True)
    if np.allclose(lengths(rows), rows.shape[1] ** 0.5, rtol=1e-3):
        # Build 9222 normalises an image's tokens after the projection, which loses their lengths.
        rows *= lengths(reference) / lengths(rows)
    error = rms(rows - reference)
    print(f"{part['type']}: RMS difference of soft tokens {error:.1e}")
    return rows, error


def both_engines(mmproj):
    """The logits of junco, llama.cpp and transformers, and llama.cpp's worst soft tokens' error."""
    rows, errors = zip(
        *(llama_cpp_encodes(mmproj, p) for p in chats()["plain"][0][:2]), strict=True
    )
    ((ids, logits),) = expected(E4B, "plain")
    ids = media_as_minus_one(ids[:-1])
    theirs = llama_cpp_logits(tiny_gemma4.model(E4B), ids, rows=np.concatenate(rows))[-N_STEPS:]
    (turn,) = converse(E4B, chats()["plain"], junco=PINNED, mmproj=mmproj)
    return turn.logits, theirs, logits, max(errors)


def test_llama_cpp_is_as_close_to_junco_as_to_transformers(tmp_path):
    ours, theirs, logits, error = both_engines(write_mmproj(tmp_path / "mmproj.gguf"))
    assert error < 3e-3
    to_junco, to_transformers = rms(theirs - ours), rms(theirs - logits)
    print(f"RMS difference from junco {to_junco:.2e}, from transformers {to_transformers:.2e}")
    assert to_transformers < 3e-3
    assert to_junco < 1.05 * to_transformers


@pytest.mark.skipif(PINNED.tier != "avx2", reason="it is about the avx2 tier's 16-bit products")
@pytest.mark.parametrize("file_type", ["F16", "BF16", "Q8_0"])
def test_rounding_costs_junco_no_more_than_llama_cpp(file_type, tmp_path):
    ours, theirs, logits, _ = both_engines(write_mmproj(tmp_path / "m.gguf", file_type=file_type))
    errors = rms(ours - logits), rms(theirs - logits)
    print("RMS difference from transformers: junco {:.1e}, llama.cpp {:.1e}".format(*errors))
    assert errors[0] < errors[1]


@pytest.mark.parametrize(
    ("mistake", "index"),
    [(unpermute_patches, 0), (swap_conv_norms, 1), (drop_bounds, 0), (drop_bounds, 1)],
)
def test_both_engines_would_show_a_wrong_layout(mistake, index, tmp_path):
    mmproj = write_mmproj(tmp_path / "mmproj.gguf", mistake)
    assert llama_cpp_encodes(mmproj, chats()["plain"][0][index])[1] > 0.03
    (turn,) = converse(E4B, chats()["plain"], mmproj=mmproj)
    miss = np.abs(turn.logits[0] - expected(E4B, "plain")[0][1][0]).max()
    print(f"largest difference of junco's logits: {miss:.2f}")
    assert miss > 0.2
