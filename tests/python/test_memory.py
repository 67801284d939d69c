"""What models of true size take, with a budget and without, as the kernel counts it."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

import assets
import page_cache
import samples
from engines import BUILD, Junco, built
from test_cli import chatting

pytestmark = pytest.mark.slow

MB = 1e6
MIB = 1 << 20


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


def run_and_plan(name, budget, context, prompt, planning=()):
    model = assets.true_size_model(name)
    settings = ["--ctx", context, "--memory", budget, "--speculate", "off"]
    greedy = ["--temp", 0, "--ignore-eos", "-n", 3, "--top-logits", 1 << 22]
    plan = Junco().json("plan", model, *settings, "--single-turn", "--no-limits", *planning)
    return Junco().json("run", model, *settings, *greedy, *prompt), plan


def ids_prompt(n_tokens):
    return ["--ids", "-p", ",".join(map(str, range(1000, 1000 + n_tokens)))]


def assert_holds(name, budget_mib, context, prompt, planning=()):
    free, roomy = run_and_plan(name, "unlimited", context, prompt, planning)
    within, plan = run_and_plan(name, f"{budget_mib}M", context, prompt, planning)
    peak, free_peak = (reply["memory"]["peak_rss_bytes"] for reply in (within, free))
    assert within["prompt_tokens"] > context - 8
    print(f"peak {peak / MIB:.0f}M; with no budget {free_peak / MIB:.0f}M")
    print(f"plans {plan['peak_rss_bytes'] / MIB:.0f}M and {roomy['peak_rss_bytes'] / MIB:.0f}M")
    assert peak <= plan["peak_rss_bytes"] <= budget_mib * MIB < free_peak
    held_by_the_command = 24 * sum(map(len, free["top_logits"]))  # which no plan counts
    assert free_peak <= roomy["peak_rss_bytes"] + held_by_the_command
    assert roomy["peak_rss_bytes"] - roomy["encoder_bytes"] < 1.05 * free_peak  # audio is not used
    assert within["top_logits"] == free["top_logits"]
    return peak / plan["peak_rss_bytes"]


def test_the_9b_runs_in_2_5_gb_with_the_same_bits():
    assert assert_holds("qwen3.5-9b", 2560, 64, ids_prompt(60)) > 0.95


def test_a_full_context_stays_within_the_budget():
    assert_holds("qwen3.5-0.8b", 400, 2048, ids_prompt(2045))


def test_drafts_stay_within_the_budget_while_weights_are_streamed():
    options = ["--chunk", 16, "--memory", "400M", "-p", 0, "-n", 0, "--no-limits"]
    model = assets.true_size_model("qwen3.5-0.8b")
    report = Junco().json("bench", model, *options, "--verify", 8)
    assert report["weights"]["streamed_bytes"] > 0
    assert 0.9 * 400 * MIB < report["memory"]["peak_rss_bytes"] <= 400 * MIB


def test_gemma_sees_a_picture_in_1_gb():
    mmproj = ["--mmproj", assets.true_size_mmproj("Q8_0")]
    prompt = [*mmproj, "--image", samples.photo(), "-p", "7" * 1768]  # which fills the context
    assert assert_holds("gemma4-e2b", 1024, 2048, prompt, mmproj) > 0.95


def test_the_smallest_budget_that_is_named_is_enough():
    model = assets.true_size_model("qwen3.5-0.8b")
    command = ["run", model, "--ctx", 600, "--ignore-eos", *ids_prompt(597)]
    refusal = Junco().run("junco", *command, "--memory", "70M", status=1).stderr.decode()
    smallest = int(re.search(r"smallest that would do is (\d+)M", refusal)[1])
    reply = Junco().json(*command, "--memory", f"{smallest}M")
    assert reply["finish_reason"] == "context_full"
    assert reply["memory"]["peak_rss_bytes"] <= smallest * MIB


@pytest.mark.parametrize("way", [[], ["--no-direct-io"]], ids=["direct", "buffered"])
def test_streaming_leaves_little_in_the_page_cache(way):
    model = assets.true_size_model("qwen3.5-0.8b")
    page_cache.evict(model)
    if page_cache.cached_bytes(model) > 20 * MIB:
        pytest.skip("this file system keeps the file in memory")
    options = ["--memory", "250M", "--ctx", 256, "-n", 4, "--ignore-eos", *ids_prompt(20), *way]
    weights = Junco().json("run", model, *options, "--speculate", "off")["weights"]
    left = page_cache.cached_bytes(model) - weights["resident_bytes"]
    print(f"{left / MIB:.0f}M beside the resident weights, {weights}")
    assert weights["read_bytes"] > 4 * 300 * MIB
    assert left < 60 * MIB


def test_a_lowered_budget_holds_and_the_chat_goes_on(cli):
    model = assets.true_size_model("qwen3.5-0.8b")

    def chat(*commands):
        """The second answer, and the peak from just before it."""
        options = ["--ctx", 512, "-n", 6, "--temp", 0, "--ignore-eos"]
        with chatting(cli, "run", model, *options) as say:
            say("Hello\n")
            for command in commands:
                say(command)
            process = Path("/proc") / str(say.pid)
            (process / "clear_refs").write_text("5")
            answer = say("And then?\n").partition("[cpu")[0]
            return answer, int(re.search(r"VmHWM:\s+(\d+)", (process / "status").read_text())[1])

    (expected, free_kib), (answer, peak_kib) = chat(), chat("/memory 300M\n")
    print(f"peak {peak_kib / 1024:.0f}M; with no budget {free_kib / 1024:.0f}M")
    assert answer == expected
    assert 250 * 1024 < peak_kib < 300 * 1024 < free_kib
