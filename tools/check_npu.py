#!/usr/bin/env python3
"""The checks of the NPU's routes that take too long for the tests. Each fails if it misses.

qnn and litert: SmolLM2's perplexity with every MLP and projection there, beside the CPU's.
budget: Qwen3.5-9B at true size, with MLPs on the emulated NPU and attention on Vulkan, is planned,
compiled and loaded in 2.5G, and answers.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import assets
import litert_assets
import qnn_assets

TEXT = Path(__file__).resolve().parents[1] / "LICENSE"
MOST_CHANGE = {"qnn": 0.01, "litert": 0.02}
BUDGET_BYTES = 5 << 29


def junco(program: Path, *words: object) -> Any:
    command = [str(word) for word in (program, *words, "--json")]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def route_options(route: str, cache: str) -> list[object]:
    folders = (qnn_assets if route == "qnn" else litert_assets).library_folders()
    chip = ["--soc", "SM8750"] if route == "qnn" else []
    return [*(word for f in folders for word in ("--lib-dir", f)), *chip, "--cache-dir", cache]


def check_perplexity(program: Path, route: str, file_type: str, cache: str) -> bool:
    words = ["perplexity", assets.smollm(file_type), "-f", TEXT, "--ctx", 256, "--windows", 2]
    cpu = junco(program, *words)
    npu = junco(program, *words, "--device", route, "--strict", *route_options(route, cache))
    change = npu["perplexity"] / cpu["perplexity"] - 1
    names = {row["device_name"] for row in npu["placement"] if row["device"] == route}
    print(
        f"SmolLM2 {file_type} on {', '.join(names)}: perplexity {npu['perplexity']:.4f} against "
        f"the CPU's {cpu['perplexity']:.4f} ({change:+.2%}), {npu['scored_tokens']} tokens scored"
    )
    return bool(abs(change) <= MOST_CHANGE[route])


def check_budget(program: Path, cache: str) -> bool:
    words = [assets.true_size_model("qwen3.5-9b"), "--memory", BUDGET_BYTES, "--ctx", 2048]
    words += ["--place", "prefill.mlp=npu,attention=gpu", *route_options("qnn", cache)]
    plan = junco(program, "plan", *words, "--no-limits", "--single-turn")
    print(
        f"The plan gives the NPU {plan['npu_layers']} of {plan['npu_wanted_layers']} layers; "
        f"all of them need {plan['npu_whole_budget_bytes'] >> 20}M",
        flush=True,
    )
    answer = junco(program, "run", *words, "--preload", "--raw", "-p", "One, two,", "-n", 2)
    rows = {(r["phase"], r["part"], r["device"]): r["layers"] for r in answer["placement"]}
    peak = answer["memory"]["peak_rss_bytes"]
    print(
        f"It got {rows.get(('prefill', 'mlp', 'qnn'), 0)}, after compiling "
        f"{answer['npu']['compiled_graphs']} graphs; the peak was {peak / 2**20:.0f}M"
    )
    return bool(
        peak <= BUDGET_BYTES
        and rows.get(("prefill", "mlp", "qnn")) == plan["npu_layers"]
        and ("prefill", "attention", "gpu") in rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("junco", type=Path, help="the command")
    parser.add_argument("--only", choices=[*MOST_CHANGE, "budget"], help="default: all three")
    parser.add_argument("--type", choices=["Q8_0", "Q4_0"], default="Q8_0", help="of SmolLM2")
    arguments = parser.parse_args()
    missed = []
    for name in [arguments.only] if arguments.only else [*MOST_CHANGE, "budget"]:
        with tempfile.TemporaryDirectory() as cache:
            passes = (
                check_budget(arguments.junco, cache)
                if name == "budget"
                else check_perplexity(arguments.junco, name, arguments.type, cache)
            )
        missed += [] if passes else [name]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
