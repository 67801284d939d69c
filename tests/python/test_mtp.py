"""Qwen3.5's MTP block, tiny and random, against the drafts that transformers makes with it."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

import assets
import convert_model
from engines import Junco, assert_close, run
from test_transformers import IDS, write_byte_tokenizer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checkpoint():
    script = Path(__file__).with_name("make_mtp.py")
    sources = script.read_bytes() + script.with_name("make_checkpoints.py").read_bytes()
    return assets.cached(
        f"checkpoints/mtp-{hashlib.sha256(sources + bytes(IDS)).hexdigest()[:12]}",
        lambda path: run(assets.transformers_python(), script, path, *IDS),
    )


@pytest.fixture(scope="module")
def expected(checkpoint):
    given = np.load(checkpoint / "drafts.npz")
    assert len(given["lengths"]) >= 16
    assert given["first"].std() > 0.5, "logits this flat would hide errors"
    return given


def drafted_logits(checkpoint, expected, folder, depth, change=lambda _: None):
    """junco's, after each of the lengths at which transformers drafted."""
    model = convert_model.load(checkpoint, "mtp")
    write_byte_tokenizer(folder)
    model.checkpoint = folder
    change(model.tensors)
    convert_model.write(model, folder / "model.gguf", "F32")
    output = Junco().run(
        "tests/dump_drafts", folder / "model.gguf", len(IDS), depth, *expected["ids"]
    )
    logits = np.frombuffer(output.stdout, np.float32).reshape(-1, expected["first"].shape[1])
    return logits[expected["lengths"] - len(IDS) - 1]


def test_the_first_draft_is_that_of_use_mtp(checkpoint, expected, tmp_path):
    assert_close(drafted_logits(checkpoint, expected, tmp_path, 1), expected["first"])


def test_deeper_drafts_start_from_the_blocks_own_state(checkpoint, expected, tmp_path):
    logits = drafted_logits(checkpoint, expected, tmp_path, expected["depth"])
    assert_close(logits, expected["deeper"])


def test_the_comparison_would_notice_swapped_norms(checkpoint, expected, tmp_path):
    def swap(tensors):
        first, second = (f"blk.4.nextn.{name}.weight" for name in ("enorm", "hnorm"))
        tensors[first], tensors[second] = tensors[second], tensors[first]

    logits = drafted_logits(checkpoint, expected, tmp_path, 1, swap)
    assert np.abs(logits - expected["first"]).max() > 0.1
