"""Whole models on Vulkan, through the command: Mesa's lavapipe under the validation layers, with
faults from the shim. tests/unit/test_placement.c has the rules, on fake devices.
"""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

import assets
import samples
import test_media_files as files
import tiny_gemma4
from engines import BUILD, run
from placing import SHIM, attempt, command, debians_driver, error_of, ran_on, reasons, reply

PARTS = ["projections", "attention", "mlp", "head"]
EVERYTHING = {f"{phase}.{part}" for phase in ("prefill", "decode") for part in PARTS}
SPLITS = {
    "whole": (["--device", "gpu"], EVERYTHING | {"prefill.vision"}),
    "attention": (["--place", "attention=gpu"], {"prefill.attention", "decode.attention"}),
    "prefill": (["--place", "prefill=gpu"], {f"prefill.{part}" for part in [*PARTS, "vision"]}),
}
# The CPU rounds activations to 8 bits and the GPU does not, so this is mostly the CPU's error.
BOUND = 0.06


DRIVERS = [
    pytest.param(debians_driver, id="debian"),
    pytest.param(assets.newer_lavapipe, id="conda-forge", marks=pytest.mark.slow),
]


@pytest.fixture(scope="module")
def models(driver, tmp_path_factory):
    """The words that run each family, Gemma's with an image."""
    folder = tmp_path_factory.mktemp("placement")
    for name in "qwen35", "gemma4", "mmproj":
        run(driver("write_tiny_model"), name, "quantised", folder / f"{name}.gguf")
    (folder / "a.png").write_bytes(files.PNG)
    image = ["--mmproj", folder / "mmproj.gguf", "--image", folder / "a.png", "--image-tokens", 70]
    return {"qwen35": [folder / "qwen35.gguf"], "gemma4": [folder / "gemma4.gguf", *image]}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("icd", DRIVERS)
@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("family", ["qwen35", "gemma4"])
def test_vulkan_matches_the_cpu_and_copies_no_cache(models, family, split, icd):
    options, on_gpu = SPLITS[split]
    expected = reply(models[family])
    answer = reply(models[family], *options, "--strict", icd=icd())
    assert error_of(answer, expected) < BOUND
    print(f"error {error_of(answer, expected):.2g}")
    assert ran_on(answer, "gpu") == on_gpu & ran_on(expected, "cpu")
    assert ran_on(answer, "cpu") == ran_on(expected, "cpu") - on_gpu
    for row, same in zip(answer["placement"], expected["placement"], strict=True):
        assert (row["layers"], row["tokens"]) == (same["layers"], same["tokens"])
        assert row["copied_kv_bytes"] == 0
        assert row["copied_bytes"] < 20_000, "only norms and taps are copied"
        assert row["ms"] > 0
    if split == "whole":
        assert sum(r["submissions"] for r in answer["placement"] if r["phase"] == "decode") == 7


@pytest.mark.slow
@pytest.mark.parametrize("icd", DRIVERS)
@pytest.mark.parametrize("split", SPLITS)
def test_on_float_weights_only_the_order_of_sums_differs(split, icd):
    """These are the files on which the CPU is checked against transformers."""
    model = [tiny_gemma4.model("gemma4-e2b"), "--mmproj", tiny_gemma4.mmproj("gemma4-e2b")]
    model += ["--image", samples.photo(), "--image-tokens", 70, "--kv", "f32"]
    answer = reply(model, *SPLITS[split][0], "--strict", "--no-fp16", icd=icd())
    error = error_of(answer, reply(model))
    print(f"error {error:.2g}")
    assert 0 < error < 1e-4


@pytest.mark.slow
def test_real_weights_answer_on_vulkan_within_a_budget(smollm):
    words = ["run", smollm, "--raw", "-p", "The capital of France is", "--temp", 0, "-n", 2]
    words += ["--device", "gpu", "--ctx", 256, "--json", "--cache-dir", "cache"]

    def under(
        mebibytes, *options
    ):  # without the validation layers, whose memory is not the driver's
        env = {"VK_ICD_FILENAMES": debians_driver()}
        answer = json.loads(
            run(BUILD / "junco", *words, "--memory", f"{mebibytes}M", *options, env=env).stdout
        )
        assert answer["text"].startswith(" Paris")
        assert answer["memory"]["peak_rss_bytes"] <= mebibytes << 20
        return answer

    assert ran_on(under(400), "gpu") == EVERYTHING
    tight = under(200)
    assert ran_on(tight, "gpu") == {"prefill.attention", "decode.attention"}
    assert "the memory budget has no room" in reasons(tight)
    assert under(220, "--device", "auto", "--reset-verdicts")["device"] == "cpu"


@pytest.mark.parametrize("way", ["android,phone", "no-import"])
def test_a_phones_way_of_sharing_copies_weights_once_and_no_cache(models, way):
    expected = reply(models["gemma4"])
    answer = reply(models["gemma4"], "--place", "prefill=gpu", "--strict", fault=way)
    assert error_of(answer, expected) < BOUND
    copied = sum(row["copied_bytes"] for row in answer["placement"])
    files_bytes = sum(word.stat().st_size for word in models["gemma4"][:3:2])
    assert 0.5 * files_bytes < copied < files_bytes
    assert not any(row["copied_kv_bytes"] for row in answer["placement"])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no-driver", "driver"),
        ("no-memory", "memory"),
        ("no-memory=9", "memory"),
        ("zeros", "disagreed with the CPU"),
        ("nan", "NaN"),
        ("lost=3", "lost"),
    ],
)
def test_a_device_that_fails_its_trial_leaves_the_cpus_very_answer(models, fault, cause):
    expected = reply(models["qwen35"])
    answer = reply(models["qwen35"], "--device", "gpu", fault=fault)
    assert answer["top_logits"] == expected["top_logits"]
    assert cause in reasons(answer)
    assert (answer["device"], ran_on(answer, "cpu")) == ("cpu", EVERYTHING)

    words = ["run", *models["qwen35"], "-p", "a", "-n", 1, "--device", "gpu", "--reset-verdicts"]
    assert cause in attempt(*words, "--strict", fault=fault, status=3).stderr.decode()
    warning = attempt(*words, fault=fault).stderr.partition(b"warning: ")[2]
    assert cause.encode() in warning


@pytest.mark.parametrize("family", ["qwen35", "gemma4"])
@pytest.mark.parametrize(("fault", "cause"), [("lost", "lost"), ("nan", "NaN")])
def test_a_failure_at_token_20_hands_over_and_the_reply_completes(models, family, fault, cause):
    options = ["--place", "prefill=cpu", "--device", "gpu"]
    expected = reply(models[family], n=30)
    answer = reply(models[family], *options, n=30, fault=f"{fault}-at-token=20")
    heads = [r for r in answer["placement"] if (r["phase"], r["part"]) == ("decode", "head")]
    assert [(r["device"], r["tokens"]) for r in heads] == [("gpu", 19), ("cpu", 9)]
    assert cause in heads[1]["passed_over"][0]["reason"]
    assert answer["tokens"] == expected["tokens"]
    assert answer["top_logits"][20:] == expected["top_logits"][20:]
    words = ["run", *models[family], "-p", "a", "-n", 30, "--ignore-eos", "--strict", *options]
    assert cause in attempt(*words, fault=f"{fault}-at-token=20", status=3).stderr.decode()


def kill_while_it_hangs(words):
    line, env = command(*words, fault="hang")
    with subprocess.Popen(map(str, line), env={k: str(v) for k, v in env.items()}) as process:
        while not any(note.stat().st_size for note in Path("cache").glob("*.tries")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()


@pytest.mark.parametrize("death", ["crash", "kill"])
def test_a_death_in_start_up_is_skipped_once(models, death):
    words = ["run", *models["qwen35"], "-p", "a", "--device", "gpu"]
    if death == "crash":
        attempt(*words, fault="crash", status=-signal.SIGSEGV)
    else:
        kill_while_it_hangs(words)
    answer = reply(models["qwen35"], "--device", "gpu", fault="crash")
    assert answer["top_logits"] == reply(models["qwen35"])["top_logits"]
    assert "the process died while trying it" in reasons(answer)
    assert reply(models["qwen35"], "--device", "gpu", fault="phone")["device"] == "gpu"


def test_auto_turns_lavapipe_down_and_then_never_loads_it(models):
    first = reply(models["gemma4"], "--device", "auto", "--strict", fault="phone")
    assert first["device"] == "cpu"
    assert all("slower" in row["passed_over"][-1]["reason"] for row in first["placement"])
    again = reply(models["gemma4"], "--device", "auto", fault="crash")
    assert reasons(again) == reasons(first)
    attempt("bench", *models["qwen35"], "--device", "auto", fault="crash", status=-signal.SIGSEGV)


def test_the_report_is_a_table_and_wrong_rules_are_named(models):
    words = ["run", *models["qwen35"], "-p", "a", "-n", 2]
    table = attempt(*words, "--place", "decode.mlp=npu,gpu", "--report").stderr.decode()
    assert "decode   mlp          gpu         2       1" in table
    assert "not on qnn: an NPU takes only" in table
    assert b'"tpu" is not a device' in attempt(*words, "--device", "tpu", status=1).stderr
    assert b"no folder" in attempt(*words, "--lib-dir", "nowhere", status=2).stderr


def test_doctor_and_the_benchmark_find_the_same_devices(cli, models):
    def devices(*options, **env):
        findings = json.loads(run(cli, "doctor", "--json", *options, env=env).stdout)["findings"]
        return {f["name"]: f for f in findings if f["kind"] == "device"}

    found = devices(VK_ICD_FILENAMES=debians_driver())
    assert [name for name in found if found[name]["is_present"]] == ["cpu", "gpu"]
    assert "llvmpipe" in found["gpu"]["detail"]
    assert not devices(*SHIM, JUNCO_FAKE_VULKAN="no-driver")["gpu"]["is_present"]
    words = ["bench", *models["qwen35"], "--all-devices", "-p", 8, "-n", 2, "--no-limits", "--json"]
    results = json.loads(attempt(*words).stdout)
    assert [(r["device"], r["decode_tok_s"] > 0) for r in results] == [("cpu", True), ("gpu", True)]
