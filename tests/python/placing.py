"""Running the command with devices, in the current folder, and reading its report."""

import json
import platform
from pathlib import Path

import numpy as np

from engines import BUILD, PINNED, built, rms, run

SHIM = ["--lib-dir", BUILD / "tests/vulkan/shim"]
PROMPT = "A prompt that is long enough for two chunks and to slide the window."


def debians_driver():
    folder = Path("/usr/share/vulkan/icd.d")
    names = "lvp_icd.json", f"lvp_icd.{platform.machine()}.json"
    return built(next((folder / n for n in names if (folder / n).exists()), folder / names[0]))


def command(*words, icd=None, fault=None, env=None):
    env = (env or {}) | {
        "VK_ICD_FILENAMES": icd or debians_driver(),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        "JUNCO_FAKE_VULKAN": fault or "",
        "JUNCO_CPU": PINNED.tier or "",
    }
    return [built(BUILD / "junco"), *words, "--cache-dir", "cache", *(SHIM if fault else [])], env


def attempt(*words, status=0, **how):
    line, env = command(*words, **how)
    return run(*line, env=env, status=status)


def reply(model, *options, n=8, **how):
    """The layers print on stdout, so a message from them breaks the JSON."""
    settings = ["-p", PROMPT, "--chunk", 48, "--temp", 0, "--ignore-eos", "--top-logits", 999]
    result = attempt("run", *model, *settings, "-n", n, "--json", *options, **how)
    assert b"Validation" not in result.stdout + result.stderr, result.stdout[:2000]
    return json.loads(result.stdout)


def logits(answer):
    return np.array([[logit for _, logit in sorted(step)] for step in answer["top_logits"]])


def error_of(answer, expected):
    """Over the steps up to the first where a near tie parts the two, which must be several."""
    same = np.cumprod(np.equal(answer["tokens"], expected["tokens"])).sum() + 1
    assert same >= 3
    ours, theirs = logits(answer)[:same], logits(expected)[:same]
    return rms(ours - theirs) / rms(theirs - theirs.mean())


def ran_on(answer, device):
    return {f"{r['phase']}.{r['part']}" for r in answer["placement"] if r["device"] == device}


def reasons(answer):
    return " ".join(p["reason"] for row in answer["placement"] for p in row["passed_over"])
