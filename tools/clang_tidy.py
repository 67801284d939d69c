#!/usr/bin/env python3
"""Run clang-tidy on every C file of the project, and so on the headers that they include.

A file is checked with the flags of the first build that compiles it, and again with the later
builds' flags if it has code for one architecture only.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("src", "cli", "examples", "tests", "tools", "android/jni", "android/sysroot")


def compiled_files(build: Path) -> set[Path]:
    commands = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    return {Path(command["file"]).resolve() for command in commands}


def findings(build: Path, source: Path) -> str:
    gcc_flags = "--extra-arg=-Wno-ignored-optimization-argument"
    command = ["clang-tidy-22", "--quiet", gcc_flags, f"-p={build}", str(source)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return f"{result.stdout}{result.stderr}{source}: failed\n" if result.returncode else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", type=Path, nargs="+", help="configured build folders")
    builds = {build: compiled_files(build) for build in parser.parse_args().builds}
    jobs = []
    for source in sorted(path for name in FOLDERS for path in (ROOT / name).rglob("*.c")):
        owners = [build for build, files in builds.items() if source in files]
        if not owners:
            sys.exit(f"{source} is in none of the builds, so it cannot be checked")
        per_architecture = re.search(rb"__aarch64__|__x86_64__", source.read_bytes())
        jobs += [(build, source) for build in (owners if per_architecture else owners[:1])]
    n_failed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for report in pool.map(lambda job: findings(*job), jobs):
            print(report, end="", flush=True)
            n_failed += bool(report)
    print(f"clang-tidy checked {len(jobs)} files; {n_failed} had findings")
    sys.exit(n_failed > 0)


if __name__ == "__main__":
    main()
