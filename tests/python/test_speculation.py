"""--speculate and bench --verify. tests/unit/test_speculation.c compares replies in depth."""

import sys

import pytest

from engines import Junco, run

REPEATING = ["--raw", "-p", ("red green blue yellow black white " * 8).strip(), "-n", 32]
SAME = "tokens", "text", "finish_reason", "top_logits"


@pytest.mark.parametrize(
    "sampling",
    [
        ["--temp", 0],
        ["--temp", 0.5, "--seed", 3, "--repeat-penalty", 1.05, "--stop", "k white red"],
    ],
)
def test_real_weights_accept_drafts_and_reply_the_same(smollm, sampling):
    command = ["run", smollm, *REPEATING, *sampling, "--top-logits", 5]
    auto, off = Junco().json(*command), Junco().json(*command, "--speculate", "off")
    assert [auto[key] for key in SAME] == [off[key] for key in SAME]
    assert 0 < auto["accepted_tokens"] <= auto["drafted_tokens"]
    assert off["accepted_tokens"] == off["drafted_tokens"] == 0


def test_a_file_with_an_mtp_block_drafts_from_it_and_saves_the_same_chat(driver, tmp_path):
    model = tmp_path / "mtp.gguf"
    run(driver("write_tiny_model"), "qwen35", "mtp", model)

    def chat(mode):
        options = ["-n", 8, "--seed", 1, "--ignore-eos", "--session", tmp_path / mode]
        return [Junco().json("run", model, "-p", p, *options, "--speculate", mode) for p in "12"]

    auto, off = chat("auto"), chat("off")
    assert [reply["tokens"] for reply in auto] == [reply["tokens"] for reply in off]
    assert auto[0]["drafted_tokens"] > 0
    assert (tmp_path / "auto").read_bytes() == (tmp_path / "off").read_bytes()


def test_bench_times_verifying(tiny):
    result = Junco().json("bench", tiny, "-p", 0, "-n", 0, "-d", 5, "--verify", 4, "--no-limits")
    assert result["verify_tokens"] == 4
    assert result["verify_ratio"] > 0
    assert result["verify_ms"] == pytest.approx(
        result["verify_ratio"] * result["verify_one_token_ms"], rel=0.05
    )
    table = Junco().run("junco", "bench", tiny, "-p", 4, "-n", 2, "--verify", 16, "--no-limits")
    assert b"verify     16 tokens" in table.stdout
    assert "verify_ms" not in Junco().json("bench", tiny, "-p", 4, "-n", 2, "--no-limits")


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        (["run", "-p", "a", "--speculate", "on"], 2, b"takes auto or off"),
        (["bench", "--speculate", "auto"], 2, b"not an option"),
        (["bench", "--verify", 17], 2, b"from 2 to 16"),
        (["bench", "--verify", 4, "--sustained", "1s"], 2, b"not both"),
        (["bench", "-p", 0, "-n", 0, "--verify", 4, "--chunk", 2], 1, b"only 2 tokens"),
    ],
)
def test_bad_options_are_explained(tiny, words, status, complaint):
    assert complaint in Junco().run("junco", *words, tiny, status=status).stderr


def test_the_benchmark_prints_a_row(root, build_dir, tiny):
    options = ["--build", build_dir, "--rounds", 2, "--tokens", 8, "--only", "greedy"]
    output = run(sys.executable, root / "tools/bench_speculation.py", tiny, *options).stdout
    assert b"| free text, greedy | 8 |" in output
    assert b"All replies were equal" in output
