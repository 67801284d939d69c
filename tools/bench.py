#!/usr/bin/env python3
"""Time junco and its peers in turn on one file, and print the ratios with their spread.

junco runs at its defaults. A peer runs in each of its settings, and each figure takes the best.
docs/performance.md has the method.
"""

import argparse
import contextlib
import mmap
import os
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import assets
import contenders
import page_cache
from contenders import CONTEXT, DECODE, PROMPT, Contender, Figures, Setup, output_of

__all__ = ["CONTEXT", "PROMPT", "Figures", "output_of"]  # for the other benchmarks

ROOT = Path(__file__).resolve().parents[1]
Entrant = tuple[str, str]  # an engine and a setting
Rounds = dict[Entrant, list[Figures]]
JUNCO = ("junco", "")


def warm(path: Path) -> None:
    """Idle files leave the page cache. This brings one back in huge pages, where there are any."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        with contextlib.suppress(OSError):
            mapped.madvise(mmap.MADV_HUGEPAGE)
        _ = mapped[:: mmap.PAGESIZE]


def median(rounds: list[Figures], name: str) -> float:
    return statistics.median(figures[name] for figures in rounds)


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")),
        os.uname().machine,
    )


def run_rounds(
    n_rounds: int, files: list[Path], timers: dict[Entrant, Callable[[], Figures]]
) -> Rounds:
    """junco runs in the middle of each round, and the order of the others turns round."""
    order = [entrant for entrant in timers if entrant != JUNCO]
    order = [*order[::2], JUNCO, *order[1::2]]
    rounds: Rounds = {entrant: [] for entrant in timers}
    for i in range(n_rounds):
        for entrant in order[:: -1 if i % 2 else 1]:
            for file in files:
                warm(file)
            rounds[entrant].append(timers[entrant]())
            shown = ", ".join(f"{value:.4g}" for value in rounds[entrant][-1].values())
            print(f"round {i + 1}: {' '.join(entrant)}: {shown}", file=sys.stderr)
    return rounds


def best_entrant(rounds: Rounds, engine: str, name: str) -> Entrant | None:
    medians = {e: median(r, name) for e, r in rounds.items() if e[0] == engine and name in r[0]}
    choose: Callable[..., Entrant | None] = min if name.endswith(", s") else max
    return choose(medians, key=medians.get, default=None)


def print_heading(peers: list[str]) -> None:
    print(f"| | junco | {' | '.join(f'{peer} | times as fast' for peer in peers)} |")
    print("|---|---|" + "---|---|" * len(peers))


def print_rows(rounds: Rounds, peers: list[str]) -> None:
    """Every ratio is how many times as fast junco is."""
    for name in rounds[JUNCO][0]:
        cells = []
        for peer in peers:
            best = best_entrant(rounds, peer, name)
            if not best:
                cells += ["", ""]
                continue
            pairs = zip(rounds[JUNCO], rounds[best], strict=True)
            ratios = [(a[name] / b[name]) ** (-1 if name.endswith(", s") else 1) for a, b in pairs]
            cells.append(f"{median(rounds[best], name):.4g}, {best[1]}")
            cells.append(
                f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            )
        if any(cells):
            print(
                f"| {name} | {median(rounds[JUNCO], name):.4g} | {' | '.join(cells)} |", flush=True
            )


def deep_timers(
    s: Setup, engines: list[Contender], shallow: Rounds
) -> dict[Entrant, Callable[[], Figures]]:
    """Filling a cache takes long, so a peer runs only in the setting that decoded best."""

    def timer(at_depth: Callable[[], float]) -> Callable[[], Figures]:
        return lambda: {f"decode at depth {s.depth}, tokens/s": at_depth()}

    return {
        (engine.name, name): timer(setting.at_depth)
        for engine in engines
        for name, setting in engine.settings.items()
        if setting.at_depth and (engine.name, name) == best_entrant(shallow, engine.name, DECODE)
    }


def counts(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", type=Path)
    add("--llama-bench", type=Path, help="time llama.cpp's prefill and decode with this program")
    add("--libllama", type=Path, help="default: the prebuilt 0.9.0 from npm")
    add("--ik-bench", type=Path, help="ik_llama.cpp's llama-bench, with llama-cli beside it")
    add("--litertlm", type=Path, help="a file of the same model, to time in LiteRT-LM")
    add("--avx2", action="store_true", help="hold junco and the llama.cpp library to AVX2")
    add("--build", type=Path, default=ROOT / "build")
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=5)
    add("-p", type=counts, default=[512, 64], help="tokens of prefill, as in 512,64")
    add("-n", type=int, default=64, help="tokens of decode")
    add("--depth", type=int, default=4096, help="tokens in the cache for --depth-rounds")
    add("--depth-rounds", type=int, default=0, help="of decode at that depth, with llama-bench")
    add("--no-memory", action="store_true", help="skip the run that fills a 2K context")
    a = parser.parse_args()
    if min(a.rounds, a.threads, *a.p, a.n, a.depth) < 1 or not a.model.is_file():
        parser.error("the model must be a file, and every count at least 1")
    if a.avx2 and (a.llama_bench or a.ik_bench or a.litertlm):
        parser.error("only the library can be held to AVX2; leave out the other peers")
    if a.depth_rounds and not (a.llama_bench or a.ik_bench):
        parser.error("--depth-rounds needs --llama-bench or --ik-bench")
    return a


def main() -> None:
    a = arguments()
    s = Setup(a.model, a.build, a.threads, a.p, a.n, a.depth, "avx2" if a.avx2 else None)
    peers = [contenders.llama_cpp(s, a.libllama or assets.libllama(), a.llama_bench)]
    if a.ik_bench:
        peers.append(contenders.ik_llama_cpp(s, a.ik_bench))
    if a.litertlm:
        peers.append(contenders.litert_lm(s, a.litertlm))
    engines = [contenders.junco(s), *peers]
    files = [s.model, *(file for peer in peers for file in peer.files)]
    for file in files:
        page_cache.evict(file)  # or the size of its pages would depend on how it was written
    timers = {(e.name, name): it.figures for e in engines for name, it in e.settings.items()}
    rounds = run_rounds(a.rounds, files, timers)

    probe = contenders.junco_command(s, "bench", "-p", 1, "-n", 0, "--no-limits", "--json")
    tier = output_of(*probe)["cpu_tier"]
    print(f"{s.model.name} on {cpu_name()} ({tier}), {s.threads} threads, {a.rounds} rounds\n")
    names = [peer.name for peer in peers]
    print_heading(names)
    print_rows(rounds, names)
    if a.depth_rounds:
        print_rows(run_rounds(a.depth_rounds, files, deep_timers(s, engines, rounds)), names)
    print(f"\nPrefill used {median(rounds[JUNCO], 'peak'):.0%} of the int8 peak,", end=" ")
    print(f"and decode {median(rounds[JUNCO], 'bandwidth'):.0%} of the memory bandwidth.")
    if not a.no_memory:
        ids = ",".join(str(1 + i % 200) for i in range(CONTEXT - 8))
        options = ["--ids", "-p", ids, "--ctx", CONTEXT, "--ignore-eos", "--json"]
        reply = output_of(*contenders.junco_command(s, "run", *options))
        megabytes = reply["memory"]["peak_anon_bytes"] / 1e6
        print(f"Anonymous memory with a full 2K context: {megabytes:.0f} MB.")


if __name__ == "__main__":
    main()
