"""How bench.py times each engine, in each of the settings that are worth trying."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import litertlm_assets

Figures = dict[str, float]
PROMPT = "What is the capital of France?"
CONTEXT = 2048
DECODE, START = "decode, tokens/s", "start to first token, s"
WARM_UP = 8  # tokens, as in junco bench
HUGE_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # for a peer's copy of the weights


@dataclass(frozen=True)
class Setup:
    model: Path
    build: Path
    threads: int
    prompts: list[int]
    n_decode: int
    depth: int
    tier: str | None


@dataclass(frozen=True)
class Setting:
    figures: Callable[[], Figures]
    at_depth: Callable[[], float] | None = None  # decode's speed


@dataclass(frozen=True)
class Contender:
    name: str
    settings: dict[str, Setting]
    files: list[Path] = field(default_factory=list)  # that it reads besides the model


def prefill(n_tokens: int) -> str:
    return f"prefill of {n_tokens}, tokens/s"


def output_of(*command: object, env: dict[str, str] | None = None) -> Any:
    result = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | (env or {}),
    )
    if result.returncode:
        sys.exit(f"{command[0]} failed: {result.stderr.strip()[-2000:]}")
    return json.loads(result.stdout)


def seconds_to_first_byte(*command: object) -> float:
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        first = process.stdout.read(1) if process.stdout else b""
        seconds = time.perf_counter() - start
        process.communicate()
    if process.returncode or not first:
        sys.exit(f"{command[0]} gave no answer")
    return seconds


def junco_command(s: Setup, command: str, *options: object) -> list[object]:
    tier = ["env", f"JUNCO_CPU={s.tier}"] if s.tier else []
    return [*tier, s.build / "junco", command, s.model, "--threads", s.threads, *options]


def junco(s: Setup) -> Contender:
    def bench(*options: object) -> Any:
        return output_of(*junco_command(s, "bench", "--json", *options))

    def figures() -> Figures:
        first = bench("-p", s.prompts[0], "-n", s.n_decode)
        rows = [first, *(bench("-p", n, "-n", 0, "--no-limits") for n in s.prompts[1:])]
        options = ["--raw", "-p", PROMPT, "-n", 1, "--temp", 0, "--ctx", CONTEXT]
        return {
            **{prefill(row["prefill_tokens"]): row["prefill_tok_s"] for row in rows},
            DECODE: first["decode_tok_s"],
            START: seconds_to_first_byte(*junco_command(s, "run", *options)),
            "peak": first["prefill_share_of_int8_peak"],
            "bandwidth": first["decode_share_of_bandwidth"],
        }

    def at_depth() -> float:
        row = bench("-p", 0, "-n", s.n_decode, "--depth", s.depth, "--no-limits")
        return float(row["decode_tok_s"])

    return Contender("junco", {"": Setting(figures, at_depth)})


def llama_bench(s: Setup, program: Path, *options: object) -> Any:
    common = ["-m", s.model, "-t", s.threads, "-r", 1, "-fa", 1, "-o", "json"]
    return output_of(program, *common, *options, env=HUGE_HEAP)


def llama_bench_figures(s: Setup, program: Path, *options: object) -> Figures:
    prompts = ",".join(map(str, [WARM_UP, *s.prompts]))
    rows = llama_bench(s, program, "-p", prompts, "-n", s.n_decode, *options)
    return {DECODE if r["n_gen"] else prefill(r["n_prompt"]): r["avg_ts"] for r in rows[1:]}


def llama_cpp(s: Setup, libllama: Path, program: Path | None) -> Contender:
    """Without a llama-bench, it times the library, held to AVX2 if junco is."""
    driver = [s.build / "tests/peer", libllama, s.model, f"t={s.threads}", f"ctx={CONTEXT}"]
    if s.tier == "avx2":
        driver.append(f"cpu={libllama.with_name('libggml-cpu-haswell.so')}")

    def figures(repack: int) -> Figures:
        peer = [*driver, f"repack={repack}"]
        speeds = partial(output_of, *peer, env=HUGE_HEAP)
        if program:  # its own warm-up would be a whole prompt
            found = llama_bench_figures(s, program, "--repack", repack, "--no-warmup")
        else:
            found = {prefill(n): speeds(f"pp={n}", "tg=0")["prefill_tok_s"] for n in s.prompts}
            found[DECODE] = speeds("pp=0", f"tg={s.n_decode}")["decode_tok_s"]
        if not repack:  # which can only delay it
            lazily = ([*peer, f"lazy={n}", f"prompt={PROMPT}"] for n in (1, 2))
            found[START] = min(seconds_to_first_byte(*command) for command in lazily)
        return found

    def at_depth(bench: Path, repack: int) -> float:
        rows = llama_bench(s, bench, "-p", 0, "-n", s.n_decode, "-d", s.depth, "--repack", repack)
        return float(rows[0]["avg_ts"])

    def setting(repack: int) -> Setting:
        deep = partial(at_depth, program, repack) if program else None
        return Setting(partial(figures, repack), deep)

    return Contender("llama.cpp", {"mapped": setting(0), "repacked": setting(1)})


def ik_llama_cpp(s: Setup, program: Path) -> Contender:
    """Its start is timed with the llama-cli beside its llama-bench."""

    def figures(repack: int) -> Figures:
        found = llama_bench_figures(s, program, "-rtr", repack)
        if not repack:  # which can only delay it
            sizes = ["-t", s.threads, "-c", CONTEXT, "-n", 1, "--temp", 0, "--no-warmup"]
            quiet = ["--no-display-prompt", "--log-disable", "--special"]
            cli = program.with_name("llama-cli")
            found[START] = seconds_to_first_byte(cli, "-m", s.model, *sizes, *quiet, "-p", PROMPT)
        return found

    def at_depth(repack: int) -> float:
        sizes = ["-p", 0, "-n", 0, "-gp", f"{s.depth},{s.n_decode}"]
        return float(llama_bench(s, program, *sizes, "-rtr", repack)[0]["avg_ts"])

    def setting(repack: int) -> Setting:
        return Setting(partial(figures, repack), partial(at_depth, repack))

    return Contender("ik_llama.cpp", {"mapped": setting(0), "repacked": setting(1)})


def litert_lm(s: Setup, model: Path) -> Contender:
    """Google's own benchmark, on a .litertlm file of the same model."""
    script = Path(__file__).with_name("litertlm_bench.py")

    def figures(threads: int) -> Figures:
        found: Figures = {}
        for n in reversed(s.prompts):
            command = [sys.executable, "-B", script, model, threads, n, s.n_decode]
            env = HUGE_HEAP | {"PYTHONPATH": str(litertlm_assets.client())}
            speeds = output_of(*command, env=env)
            found |= {prefill(n): speeds["prefill_tok_s"], DECODE: speeds["decode_tok_s"]}
        return found

    settings = {f"threads: {n}": Setting(partial(figures, n)) for n in sorted({1, s.threads})}
    return Contender("LiteRT-LM", settings, [model])
