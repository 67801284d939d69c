#!/usr/bin/env python3
"""Time decode through the Kotlin SDK and through the command in turn, and print their ratio.

Both sample a reply to one token, with the weights in memory. The command reports the engine's own
time. Kotlin's is on the wall, at the collector, in a JVM that has given one reply before.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

from bench import ROOT, output_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("-t", "--threads", type=int, default=2)
    parser.add_argument("-n", "--tokens", type=int, default=96)
    parser.add_argument("-r", "--rounds", type=int, default=31)
    a = parser.parse_args()
    gradle = [sys.executable, str(ROOT / "tools/gradle.py"), "--quiet", "--no-daemon"]
    subprocess.run([*gradle, ":core:writeTestClasspath"], check=True, stdout=sys.stderr)
    classpath = (ROOT / "android/core/build/test-classpath.txt").read_text(encoding="utf-8")
    java = ["java", "-cp", classpath, "dev.junco.DecodeBenchmark", a.model, a.threads, a.tokens]
    command = [ROOT / "build/junco", "run", a.model, "-t", a.threads, "-n", a.tokens, "--seed", 1]
    command += ["--ids", "-p", 100, "--ignore-eos", "--preload", "--speculate", "off", "--json"]

    pipe = subprocess.PIPE
    with subprocess.Popen(list(map(str, java)), stdin=pipe, stdout=pipe, text=True) as jvm:

        def time_kotlin() -> float:
            assert jvm.stdin
            assert jvm.stdout
            print(file=jvm.stdin, flush=True)
            return float(jvm.stdout.readline() or sys.exit("the JVM gave no result"))

        time_kotlin()
        rounds = [
            (time_kotlin(), output_of(*command)["timings"]["decode_tok_s"]) for _ in range(a.rounds)
        ]
    kotlin, cli = map(statistics.median, zip(*rounds, strict=True))
    ratios = sorted(ours / theirs for ours, theirs in rounds)
    print(f"decode, tokens/s: Kotlin {kotlin:.2f}, the command {cli:.2f}")
    print(f"ratio: {statistics.median(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})")


if __name__ == "__main__":
    main()
