#!/usr/bin/env python3
"""Estimate the speed of the Arm products with llvm-mca-22. docs/arm.md explains the figures.

Each product is compiled as the build compiles it and run under qemu. The instructions that it
executed, in their order, go through LLVM's model of each core.
"""

import argparse
import functools
import json
import math
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PRESETS = {
    "clang": ("android-arm64-v8a", "build-android/arm64-v8a"),
    "gcc": ("arm64", "build-arm64"),
}
# LLVM times cortex-a76 to cortex-a78 as a Cortex-A57, so the A76's sibling stands in for them.
CORES = {
    "i8mm": ("cortex-x2", "cortex-x4", "cortex-a710", "cortex-a725"),
    "dotprod": ("cortex-x1", "neoverse-n1"),
}
MULTIPLIES = {"i8mm": ("smmla", 32), "dotprod": ("sdot", 16)}  # and the multiply-adds in each
SLAB_BYTES = {
    "Q4_K": 144, "Q5_K": 176, "Q6_K": 210, "Q4_0": 144, "Q8_0": 272, "Q4_1": 160, "Q5_0": 176,
    "Q5_1": 192, "Q2_K": 84, "Q3_K": 110, "IQ4_NL": 144, "IQ4_XS": 136,
}  # fmt: skip
SLAB = 256
PANEL, LONG_ROWS = (64, 512), (8, 2048)  # rows and columns
TOKENS = (12, 24)  # whole numbers of every kernel's step
QEMU = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "max,pauth=off")


def output_of(*command: str | Path, text: str | None = None, cwd: Path = ROOT) -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, cwd=cwd)
    if result.returncode:
        raise SystemExit(f"{shlex.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def compile_tier(tier: str, compiler: str, folder: Path) -> Path:
    """The tier's object file, made by the command that the compiler's preset has for it."""
    preset, build = PRESETS[compiler]
    database = ROOT / build / "compile_commands.json"
    if not database.exists():
        output_of("cmake", "--preset", preset)
    entries = json.loads(database.read_text(encoding="utf-8"))
    entry = next(e for e in entries if e["file"].endswith(f"/tier_{tier}.c"))
    command, path = shlex.split(entry["command"]), folder / f"{tier}.o"
    command[command.index("-o") + 1] = str(path)
    output_of(*command, "-g0", cwd=Path(entry["directory"]))
    return path


def cycles(core: str, instructions: list[str], n_rounds: int = 1) -> float:
    """For one round."""
    report = output_of(
        "llvm-mca-22", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={n_rounds}",
        "-all-views=false", "-summary-view", text="\n".join(instructions),
    )  # fmt: skip
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / n_rounds


@functools.cache
def peak(tier: str, core: str) -> float:
    """Multiply-adds a cycle, in a loop of nothing else."""
    name, n_macs = MULTIPLIES[tier]
    loop = [f"{name} v{i}.4s, v30.16b, v31.16b" for i in range(24)]
    return len(loop) * n_macs / cycles(core, loop, 1000)


class Program:
    """arm_product.c, linked with a tier."""

    def __init__(self, tier: str, tier_object: Path):
        self.tier, self.path = tier, tier_object.with_suffix("")
        output_of(
            "aarch64-linux-gnu-gcc", "-O1", "-no-pie", "-Iinclude", "-Isrc",
            f"-DTIER_TABLE=jn_kernels_{tier}", "-o", self.path,
            "tools/arm_product.c", "src/formats/tensor_type.c", tier_object, "-lm",
        )  # fmt: skip
        names = output_of("llvm-nm-22", "--defined-only", "--just-symbol-name", tier_object).split()
        listing = output_of("llvm-objdump-22", "-d", "--no-show-raw-insn", self.path)
        self.code: dict[int, str] = {}
        for name, body in re.findall(r"^\w+ <(\S+)>:\n((?:.+\n)+)", listing, re.MULTILINE):
            for address, text in re.findall(r"(\w+):\s+(.+)", body if name in names else ""):
                # llvm-mca follows no branch, and would charge 100 cycles for a call.
                text = re.sub(r"0x\w+ <.*", ".", text.split("//")[0])
                self.code[int(address, 16)] = re.sub(r"^bl\t", "b\t", text).strip()

    def trace(self, kind: str, product: str, shape: tuple[int, int], n_tokens: int) -> list[int]:
        """The address of each instruction that the tier executes, which leaves out libc's."""
        log = self.path.with_suffix(".log")
        output_of(
            *QEMU, "-singlestep", "-d", "exec,nochain", "-D", log,
            "-dfilter", f"{min(self.code):#x}..{max(self.code):#x}",
            self.path, kind, product, *map(str, shape), str(n_tokens),
        )  # fmt: skip
        addresses = re.findall(r"\[\w+/(\w+)/", log.read_text(encoding="utf-8"))
        return [address for text in addresses if (address := int(text, 16)) in self.code]

    def instructions(self, trace: list[int]) -> list[str]:
        return [self.code[address] for address in trace]

    def inner_loop(self, trace: list[int]) -> list[str]:
        """The usual path from the busiest multiplication back to itself."""
        name = MULTIPLIES[self.tier][0]
        busiest = Counter(a for a in trace if self.code[a].startswith(name)).most_common(1)[0][0]
        visits = [i for i, address in enumerate(trace) if address == busiest]
        rounds = Counter(tuple(trace[start:end]) for start, end in pairwise(visits))
        return self.instructions(list(rounds.most_common(1)[0][0]))


def count_spills(loop: list[str]) -> int:
    """An inner loop keeps its sums in registers, so it should store no vector."""
    return sum(bool(re.match(r"st\w+\s+(q\d|\{)", instruction)) for instruction in loop)


def loop_share(tier: str, core: str, loop: list[str]) -> float:
    name, n_macs = MULTIPLIES[tier]
    n_multiplies = sum(instruction.startswith(name) for instruction in loop)
    return n_multiplies * n_macs / cycles(core, loop, 200) / peak(tier, core)


def print_prefill(program: Program, kinds: list[str], cores: list[str]) -> None:
    print(f"\n{program.tier}, prefill, % of the peak: inner loop / whole slab / 64 tokens")
    peaks = {core: peak(program.tier, core) for core in cores}
    print_head([*(f"{core} ({peaks[core]:.0f} a cycle)" for core in cores), "Stores in the loop"])
    for kind in kinds:
        traces = [program.trace(kind, "tiled", PANEL, n_tokens) for n_tokens in TOKENS]
        loop = program.inner_loop(traces[1])
        cells = []
        for core in cores:
            fewer, more = (cycles(core, program.instructions(trace)) for trace in traces)
            per_token = (more - fewer) / (TOKENS[1] - TOKENS[0])
            ideal = math.prod(PANEL) / peaks[core]
            shares = (
                loop_share(program.tier, core, loop),
                ideal / per_token,
                64 * ideal / (more + (64 - TOKENS[1]) * per_token),
            )
            cells.append(" / ".join(f"{100 * share:.0f}" for share in shares))
        print_row([kind, *cells, str(count_spills(loop))])


def print_decode(program: Program, kinds: list[str], cores: list[str]) -> None:
    print(f"\n{program.tier}, one token: cycles for {SLAB} weights (bytes a cycle)")
    print_head(cores)
    for kind in kinds:
        costs = slab_cycles(program, kind, "direct", 1, cores)
        print_row([kind, *(f"{cost:.0f} ({SLAB_BYTES[kind] / cost:.1f})" for cost in costs)])


def print_drafts(program: Program, kinds: list[str], cores: list[str]) -> None:
    runs = (("tiled", 2), ("tiled", 4), ("tiled", 8))
    names = " / ".join(f"{product} {n_tokens}" for product, n_tokens in runs)
    print(f"\n{program.tier}, a few tokens, cycles for {SLAB} weights: {names}")
    print_head(cores)
    for kind in kinds:
        by_core = zip(*(slab_cycles(program, kind, *run, cores) for run in runs), strict=True)
        print_row([kind, *(" / ".join(f"{cost:.0f}" for cost in costs) for costs in by_core)])


def slab_cycles(
    program: Program, kind: str, product: str, n_tokens: int, cores: list[str]
) -> list[float]:
    shape = LONG_ROWS if n_tokens <= 4 else PANEL
    instructions = program.instructions(program.trace(kind, product, shape, n_tokens))
    return [cycles(core, instructions) / (math.prod(shape) / SLAB) for core in cores]


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(titles: list[str]) -> None:
    print_row(["Type", *titles])
    print("|---" * (len(titles) + 1) + "|")


TABLES = {"prefill": print_prefill, "decode": print_decode, "drafts": print_drafts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiers", nargs="+", choices=CORES, default=list(CORES))
    parser.add_argument("--types", nargs="+", choices=SLAB_BYTES, default=list(SLAB_BYTES)[:5])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=["prefill", "decode"])
    parser.add_argument("--cores", nargs="+", help="LLVM's names, in place of each tier's own")
    parser.add_argument("--compiler", choices=PRESETS, default="clang")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for tier in args.tiers:
            program = Program(tier, compile_tier(tier, args.compiler, Path(folder)))
            for table in args.tables:
                TABLES[table](program, args.types, args.cores or list(CORES[tier]))


if __name__ == "__main__":
    main()
