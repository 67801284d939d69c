#!/usr/bin/env python3
"""Count the instructions for each token on the Arm tiers, under qemu. docs/arm.md has the figures.

The default model is a sixth of Qwen3.5-0.8B in Q4_K_M: four layers and a sixth of the vocabulary,
with random weights. `make test-arm64` must have configured build-arm64.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import random_gguf
import shape_model
from arm_cycles import PRESETS, QEMU, ROOT, compile_tier, output_of, print_row

BUILD = ROOT / "build-arm64"
TIERS = ("neon", "dotprod", "i8mm")
FIRST_LAYER, N_LAYERS = 4, 4  # whose mix of types is the commonest
N_VOCAB = 248320 // 6
N_DECODED = 2


def write_model(path: Path) -> None:
    shape, tensors = shape_model.qwen35("Q4_K_M", large=False)
    kept = []
    for tensor in tensors:
        if tensor.name.startswith("blk."):
            _, layer, rest = tensor.name.split(".", 2)
            if 0 <= int(layer) - FIRST_LAYER < N_LAYERS:
                kept.append(replace(tensor, name=f"blk.{int(layer) - FIRST_LAYER}.{rest}"))
        elif tensor.name.startswith("token_embd"):
            kept.append(replace(tensor, shape=(tensor.shape[0], N_VOCAB)))
        else:
            kept.append(tensor)
    vocabulary = shape_model.qwen_vocabulary()
    for key in "tokens", "token_type", "merges":
        values = vocabulary[key]
        assert isinstance(values, list)
        vocabulary[key] = values[: 1 if key == "merges" else N_VOCAB]
    vocabulary |= {"eos_token_id": 0, "padding_token_id": 0}
    metadata: random_gguf.Metadata = {
        "general.architecture": "qwen35",
        **{f"qwen35.{key}": value for key, value in (shape | {"block_count": N_LAYERS}).items()},
        **{f"tokenizer.ggml.{key}": value for key, value in vocabulary.items()},
    }
    random_gguf.write(path, metadata, kept, seed=1)


def link_command(tiers: list[str], compiler: str, folder: Path) -> None:
    """Makes folder/junco. The tiers' objects take the place of those in the library."""
    output_of("cmake", "--build", BUILD, "--target", "junco_cli")
    link = output_of("ninja", "-C", BUILD, "-t", "commands", "-s", "junco").split(" && ")[1].split()
    link[link.index("-o") + 1] = str(folder / "junco")
    objects = [compile_tier(tier, compiler, folder) for tier in tiers]
    output_of(link[0], *objects, *link[1:], cwd=BUILD)


def count(folder: Path, tier: str, model: Path, *options: str) -> Counter[str]:
    """The instructions that `junco bench` executes in each function."""
    log = folder / "counts"
    output_of(
        *QEMU, "-E", f"JUNCO_CPU={tier}", "-plugin", folder / "counter.so", "-d", "plugin",
        "-D", log, folder / "junco", "bench", model, "--device", "cpu", "--threads", "1", "-r", "1",
        "--no-limits", *options,
    )  # fmt: skip
    counts: Counter[str] = Counter()
    for line in log.read_text(encoding="utf-8").splitlines():
        number, function = line.split()
        counts[function] += int(number)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, nargs="?", help="another GGUF file")
    parser.add_argument("--tiers", nargs="+", choices=TIERS, default=list(TIERS))
    parser.add_argument("--prompt", type=int, default=64, help="tokens of prefill")
    parser.add_argument("--compiler", choices=PRESETS, default="clang", help="of the kernels")
    parser.add_argument("--functions", type=int, default=0, help="list this many of the busiest")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = args.model.resolve() if args.model else folder / "model.gguf"
        if not args.model:
            write_model(model)
        output_of("cc", "-shared", "-fPIC", "tools/arm_counter.c", "-o", folder / "counter.so")
        link_command(args.tiers, args.compiler, folder)
        print("| Tier | Phase | Millions of instructions a token |\n|---|---|---|")
        for tier in args.tiers:
            # Taking away a run of one token leaves out starting up and warming up.
            start = count(folder, tier, model, "-p", "0", "-n", "1")
            for phase, n_tokens, options in (
                ("prefill", args.prompt, ("-p", str(args.prompt), "-n", "1")),
                ("decode", N_DECODED, ("-p", "0", "-n", str(1 + N_DECODED))),
            ):
                counts = count(folder, tier, model, *options) - start
                busiest = counts.most_common(args.functions)
                shares = "".join(f", {f} {100 * n / counts.total():.1f}%" for f, n in busiest)
                print_row([tier, phase, f"{counts.total() / n_tokens / 1e6:.1f}{shares}"])


if __name__ == "__main__":
    main()
