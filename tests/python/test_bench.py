"""The benchmark script runs both engines. Its figures are never a test."""

import re
import sys

import pytest

import assets
import tiny_gemma4
from engines import run

pytestmark = pytest.mark.slow


def test_it_prints_each_ratio_with_its_range(root, build_dir, smollm):
    options = ["--build", build_dir, "--rounds", 2, "-p", "16,8", "-n", 4, "--no-memory"]
    report = run(sys.executable, root / "tools/bench.py", smollm, *options).stdout.decode()
    rows = re.findall(r"\| ([\d.]+) \(([\d.]+) to ([\d.]+)\) \|", report)
    assert len(rows) == 4
    assert all(0 < float(low) <= float(middle) <= float(high) for middle, low, high in rows)


def test_it_times_both_encoders(root, build_dir):
    files = tiny_gemma4.model("gemma4-e4b"), tiny_gemma4.mmproj("gemma4-e4b")
    command = [sys.executable, root / "tools/bench_encoders.py", *files]
    options = ["--build", build_dir, "--rounds", 1, "--image-tokens", 70, "--seconds", 2]
    options += ["--threads", 1]  # llama.cpp's would spin while another test has a core
    report = run(*command, assets.llama_program("llama-mtmd-cli"), *options).stdout.decode()
    ratios = re.findall(r"\| (image|audio), s \|.* \| ([\d.]+) \(", report)
    assert [kind for kind, ratio in ratios if float(ratio) > 0] == ["image", "audio"]
