"""What Gemma 4 E2B takes at its true size, as the kernel counts it."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

import assets
from engines import BUILD, Junco, built

pytestmark = pytest.mark.slow

MB = 1e6


def peaks(n_tokens):
    """Its ids are spread over the vocabulary, so that mapped rows of the tables would show."""
    ids = ",".join(map(str, np.random.default_rng(0).integers(500, 250_000, n_tokens)))
    model = assets.true_size_model("gemma4-e2b")
    reply = Junco().json("run", model, "--ids", "-p", ids, "--ctx", 32768, "-n", 4, "--ignore-eos")
    print(n_tokens, reply["memory"])
    return reply["memory"]["peak_rss_bytes"], reply["memory"]["peak_anon_bytes"]


def test_2k_tokens_fit_and_only_the_full_caches_grow():
    (_, anon_at_1k), (rss, anon) = peaks(1020), peaks(2044)
    assert rss < 1700 * MB
    assert anon < 150 * MB
    assert (anon - anon_at_1k) / 1024 * (32768 - 2048) < 220 * MB


def resident_bytes(path):
    maps = re.split(r"\n(?=[0-9a-f]+-)", Path("/proc/self/smaps").read_text())
    return sum(int(re.search(r"\nRss: +(\d+)", m)[1]) * 1024 for m in maps if str(path) in m)


class Audio(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_size_t) for name in ("struct_size", "samples", "n_frames", "n_channels")),
        ("sample_rate", ctypes.c_uint32),
        ("format", ctypes.c_int),
    )


def test_an_encoder_is_resident_only_from_its_use_to_its_release():
    junco = ctypes.CDLL(built(BUILD / "libjunco.so"))
    model, mmproj = assets.true_size_model("gemma4-e2b"), assets.true_size_mmproj("Q8_0").resolve()
    engine, conversation, message = (ctypes.c_void_p() for _ in range(3))
    samples = np.zeros(8000, np.float32)
    audio = Audio(ctypes.sizeof(Audio), samples.ctypes.data, len(samples), 1, 16000, 0)
    sizes = []
    try:
        assert junco.junco_engine_open(ctypes.byref(engine), bytes(model), None, None) == 0
        assert junco.junco_engine_attach_mmproj(engine, bytes(mmproj), None) == 0
        sizes.append(resident_bytes(mmproj))
        assert junco.junco_conversation_create(ctypes.byref(conversation), engine, None, None) == 0
        assert junco.junco_message_create(ctypes.byref(message), 1, None) == 0
        assert junco.junco_message_add_audio(message, ctypes.byref(audio), None) == 0
        assert junco.junco_conversation_read_ahead(conversation, message, None, None) == 0
        sizes.append(resident_bytes(mmproj))
        junco.junco_engine_release_encoders(engine, 3)
        sizes.append(resident_bytes(mmproj))
    finally:
        junco.junco_message_close(message)
        junco.junco_conversation_close(conversation)
        junco.junco_engine_close(engine)
    print(sizes)
    assert sizes[0] < 10 * MB
    assert 300 * MB < sizes[1] < 350 * MB, "the audio encoder, and not the image encoder"
    assert sizes[2] < 10 * MB
