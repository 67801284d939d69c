"""`junco plan`. No test depends on how fast this machine is."""

import re

import pytest

import assets
from engines import Junco, run

junco = Junco()

MIB = 1 << 20
QUICK = ["--ctx", 256, "--no-limits"]
PARTS = ["resident_weight", "cache", "scratch", "encoder", "other"]


@pytest.fixture(scope="module")
def smaller():
    return assets.smollm("Q4_0")


@pytest.mark.parametrize("budget", ["100M", "1G"])
def test_the_plan_is_what_a_run_with_a_full_context_takes(smollm, budget):
    plan = junco.json("plan", smollm, "--memory", budget, "--single-turn", *QUICK)
    options = ["--ids", "-p", list(range(252)), "--ctx", 256, "--ignore-eos", "--memory", budget]
    reply = junco.json("run", smollm, *options)
    assert 0 <= plan["peak_rss_bytes"] - sum(plan[f"{part}_bytes"] for part in PARTS) < 2 * MIB
    assert 0 <= plan["peak_rss_bytes"] - reply["memory"]["peak_rss_bytes"] < 20 * MIB
    assert plan["peak_rss_bytes"] <= plan["budget_bytes"] == reply["weights"]["budget_bytes"]
    assert (plan["streamed_weight_bytes"] > 0) == (budget == "100M")
    assert (plan["limits"], plan["decode_tokens_per_s"], plan["meets_ttft"]) == (None, None, None)


def test_the_options_reach_the_plan(smollm, tiny):
    def caches(model, *options):
        return junco.json("plan", model, *QUICK, "--ctx", 2048, *options)["cache_bytes"]

    assert caches(smollm, "--kv", "q8") < caches(smollm) < caches(smollm, "--ctx", 4096)
    assert caches(tiny, "--single-turn") < caches(tiny)


def test_encoders_are_counted_when_they_are_named(driver, tmp_path):
    for kind in "gemma4", "mmproj":
        run(driver("write_tiny_model"), kind, "quantised", tmp_path / f"{kind}.gguf")

    def encoders(*options):
        return junco.json("plan", tmp_path / "gemma4.gguf", "--no-limits", *options)[
            "encoder_bytes"
        ]

    named = ["--mmproj", tmp_path / "mmproj.gguf", "--image-tokens"]
    assert 0 == encoders() < encoders(*named, 70) < encoders(*named, 1120)


def test_a_budget_too_small_is_refused_with_the_smallest_that_runs(cli, smollm):
    result = run(cli, "plan", smollm, "--memory", "1M", *QUICK, status=1)
    smallest = int(re.fullmatch(rb"junco: .* --memory (\d+)M\n", result.stderr)[1])
    run(cli, "plan", smollm, "--memory", f"{smallest - 1}M", *QUICK, status=1)
    run(cli, "plan", smollm, "--memory", f"{smallest}M", *QUICK)
    reply = junco.json("run", smollm, "-p", "a", "-n", 2, "--ctx", 256, "--memory", f"{smallest}M")
    assert reply["memory"]["peak_rss_bytes"] <= smallest * MIB


def test_the_table_for_one_file(cli, smollm):
    table = run(cli, "plan", smollm, "--ctx", 256, "--ttft", 0.001).stdout.decode()
    for name in "resident weights", "streamed weights", "caches", "scratch", "encoders", "peak":
        assert re.search(rf"\n  {name} +[\d.]+ [KMG]iB", table)
    for words in "mostly Q8_0", "available memory", "estimates", "after 256 tokens: misses":
        assert words in table


@pytest.mark.parametrize(
    ("budget", "choice", "reason"),
    [
        ("1G", "Q8_0", "most bits"),
        ("140M", "Q4_0", "most bits"),
        ("80M", "Q4_0", "streams the least"),
        ("1M", None, "None of these files can run"),
    ],
)
def test_which_file_to_ship(smollm, smaller, budget, choice, reason):
    for paths in (smollm, smaller), (smaller, smollm):
        report = junco.json("plan", *paths, "--memory", budget, *QUICK)
        assert {f["path"]: f["main_type"] for f in report["files"]}.get(report["ship"]) == choice
        assert reason in report["reason"]


def test_a_deadline_and_slow_storage(smollm, smaller):
    options = ["plan", smollm, smaller, "--memory", "80M", "--ctx", 256, "--prompt-tokens", 8]
    report = junco.json(*options, "--read-speed", "20M", "--ttft", 1e8)
    assert 0 < report["limits"]["storage_bytes_per_s"] <= 20 * MIB
    assert [file["meets_ttft"] for file in report["files"]] == [True, True]
    assert (report["ship"], report["prompt_tokens"]) == (str(smaller), 8)
    assert "fastest estimated decode" in report["reason"]
    report = junco.json(*options, "--ttft", 0.001)
    assert [file["meets_ttft"] for file in report["files"]] == [False, False]
    assert (report["ship"], report["reason"]) == (
        None,
        "None of these files can meet the deadline.",
    )


def test_a_file_that_cannot_run_is_a_row_that_says_why(cli, smollm, tiny):
    options = ["plan", "missing.gguf", smollm, tiny, "--memory", "20M", *QUICK]
    missing, large, small = junco.json(*options)["files"]
    assert [file["runnable"] for file in (missing, large, small)] == [False, False, True]
    assert large["smallest_budget_bytes"] > 20 * MIB
    assert 8.5 < large["bits_per_weight"] < 8.7
    table = run(cli, *options).stdout.decode()
    assert re.search(r"\nmissing.gguf +cannot run: .*no such file", table)
    assert re.search(r"Q8_0 +8\.\d\d  cannot run: .*--memory \d+M\n", table)
    assert f"\nShip {tiny}. " in table
