#!/usr/bin/env python3
"""Measure a model that is larger than its memory budget. docs/memory.md has the method."""

import argparse
import contextlib
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bench
import page_cache

PHONE_BYTES_PER_S = 3_000_000_000
MIB = 1 << 20


def junco(a: argparse.Namespace, command: str, *options: object) -> list[object]:
    return [a.build / "junco", command, a.model, "--threads", a.threads, "--json", *options]


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def memory(a: argparse.Namespace) -> None:
    """A full context from a cold cache, and again with no budget."""
    ids = ",".join(str(1000 + i * 7919 % 40000) for i in range(bench.CONTEXT - 3))
    context = ["--ctx", bench.CONTEXT]
    run = junco(a, "run", "--ids", "-p", ids, *context, "--temp", 0, "--ignore-eos")
    run += ["--top-logits", 1 << 22]
    plan = bench.output_of(*junco(a, "plan", "--memory", a.memory, *context, "--single-turn"))
    page_cache.evict(a.model)
    within = bench.output_of(*run, "--memory", a.memory)
    left = page_cache.cached_bytes(a.model) - within["weights"]["resident_bytes"]
    free = bench.output_of(*run, "--memory", "unlimited")
    peak, planned = within["memory"]["peak_rss_bytes"], plan["peak_rss_bytes"]
    print(f"peak {peak / MIB:.0f}M, planned {planned / MIB:.0f}M ({planned / peak - 1:+.1%})")
    print(f"streamed {within['weights']['streamed_bytes'] / MIB:.0f}M a token")
    print(f"page cache beyond the resident weights {left / MIB:.0f}M")
    same = within["top_logits"] == free["top_logits"]
    print(f"all logits of {len(free['tokens'])} tokens: {'the same' if same else 'DIFFERENT'}")
    print(f"peak with no budget {free['memory']['peak_rss_bytes'] / MIB:.0f}M")


def speed(a: argparse.Namespace) -> None:
    """Streamed against resident, with reads held to a phone's speed and not."""
    timed = junco(a, "bench", "-p", 512, "-n", a.n, "--no-limits")
    ways = {"paced": ["--read-speed", PHONE_BYTES_PER_S], "unpaced": []}
    rounds: list[dict[str, Any]] = []
    for _ in range(a.rounds):
        bench.warm(a.model)
        runs = {"paced": bench.output_of(*timed, "--memory", a.memory, *ways["paced"])}
        bench.warm(a.model)
        runs["resident"] = bench.output_of(*timed, "--memory", "unlimited")
        runs["unpaced"] = bench.output_of(*timed, "--memory", a.memory)
        rounds.append(runs)
    for way in ways:
        figures: dict[str, list[float]] = {}
        for runs in rounds:
            ours, resident = runs[way], runs["resident"]
            rate = ours["decode_reads"]["read_bytes"] / ours["decode_reads"]["read_ms"] * 1000
            bound = max(1 / resident["decode_tok_s"], ours["weights"]["streamed_bytes"] / rate)
            for name, value in {
                "reads, GB/s": rate / 1e9,
                "decode, tokens/s": ours["decode_tok_s"],
                "decode time / the larger of compute and read": 1 / ours["decode_tok_s"] / bound,
                "prefill, tokens/s": ours["prefill_tok_s"],
                "prefill time / resident": resident["prefill_tok_s"] / ours["prefill_tok_s"],
            }.items():
                figures.setdefault(name, []).append(value)
        for name, values in figures.items():
            print(f"{way}: {name}: {spread(values)}")


@contextlib.contextmanager
def child_cgroup(limit_bytes: int) -> Iterator[Path]:
    """The list of processes of a new memory cgroup, inside this process's own."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    is_first_version = "memory" in groups
    own = f"memory{groups['memory']}" if is_first_version else f".{groups['']}"
    folder = Path("/sys/fs/cgroup") / own / f"junco-bench-{os.getpid()}"
    folder.mkdir()
    try:
        limit = folder / ("memory.limit_in_bytes" if is_first_version else "memory.max")
        limit.write_text(str(limit_bytes))
        yield folder / "cgroup.procs"
    finally:
        folder.rmdir()


def capped(a: argparse.Namespace) -> None:
    """Each engine in a cgroup of the budget's size, from a cold cache. junco finds the cap."""
    if not a.llama_bench:
        sys.exit("this part needs --llama-bench")
    limit = bench.output_of(*junco(a, "plan", "--memory", a.memory, "--no-limits"))["budget_bytes"]

    def inside(*command: object) -> Any:
        page_cache.evict(a.model)
        with child_cgroup(limit) as processes:
            return bench.output_of("sh", "-c", 'echo $$ > "$0" && exec "$@"', processes, *command)

    # Repacking would copy the weights to the heap, and be killed.
    peer = [a.llama_bench, "-m", a.model, "-t", a.threads, "-fa", 1, "--repack", 0, "-o", "json"]
    ours, theirs = [], []
    try:
        for _ in range(a.rounds):
            theirs.append(inside(*peer, "-p", 0, "-n", a.n, "-r", 1)[0]["avg_ts"])
            timed = junco(a, "bench", "-p", 0, "-n", a.n, "--no-limits")
            ours.append(inside(*timed)["decode_tok_s"])
    except OSError as error:
        sys.exit(f"no cap can be set on this machine: {error}")
    print(f"decode, tokens/s: junco {spread(ours)}, llama.cpp {spread(theirs)}")
    print(f"ratio {spread([x / y for x, y in zip(ours, theirs, strict=True)])}")


def cold(a: argparse.Namespace) -> None:
    """From opening a cold file to the end of the first layer, for one sentence."""
    run = junco(a, "run", "--raw", "-p", bench.PROMPT, "-n", 1, "--ctx", bench.CONTEXT)
    replies = []
    for _ in range(a.rounds):
        page_cache.evict(a.model)
        replies.append(bench.output_of(*run, "--memory", a.memory))
    seconds = [reply["weights"]["first_layer_ms"] / 1000 for reply in replies]
    whole = a.model.stat().st_size / PHONE_BYTES_PER_S
    print(f"open, s: {spread([reply['timings']['load_ms'] / 1000 for reply in replies])}")
    print(f"first layer, s: {spread(seconds)}")
    print(f"as a share of reading the file at 3 GB/s: {spread([s / whole for s in seconds])}")
    print(f"first token, s: {spread([reply['timings']['ttft_ms'] / 1000 for reply in replies])}")


def main() -> None:
    parts = {part.__name__: part for part in (memory, speed, capped, cold)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--memory", default="2.5G")
    parser.add_argument("--llama-bench", type=Path)
    parser.add_argument("--build", type=Path, default=bench.ROOT / "build")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("-n", type=int, default=8, help="tokens of decode")
    a = parser.parse_args()
    if min(a.rounds, a.threads, a.n) < 1 or not a.model.is_file():
        parser.error("the model must be a file, and every count at least 1")
    print(f"{a.model.name} in {a.memory} on {bench.cpu_name()}, {a.threads} threads")
    for name in a.parts:
        parts[name](a)


if __name__ == "__main__":
    main()
