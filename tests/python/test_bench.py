"""The benchmark script runs both engines. Its figures are never a test."""

import re
import sys

import pytest

from engines import run

pytestmark = pytest.mark.slow


def test_it_prints_each_ratio_with_its_range(root, build_dir, smollm):
    options = ["--build", build_dir, "--rounds", 2, "-p", 16, "-n", 4, "--no-memory"]
    report = run(sys.executable, root / "tools/bench.py", smollm, *options).stdout.decode()
    rows = re.findall(r"\| ([\d.]+) \(([\d.]+) to ([\d.]+)\) \|", report)
    assert len(rows) == 3
    assert all(0 < float(low) <= float(middle) <= float(high) for middle, low, high in rows)
