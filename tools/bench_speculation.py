#!/usr/bin/env python3
"""Time --speculate auto against off, on real weights. docs/speculation.md has the figures."""

import argparse
import json
import os
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import assets

ROOT = Path(__file__).resolve().parents[1]
PASSAGE = (
    "The dark-eyed junco is a small grey sparrow of North America. It breeds in northern forests "
    "and in the mountains of the west, and spends the winter in fields, parks and gardens further "
    "south. Flocks feed on the ground, where they hop about under shrubs and look for fallen "
    "seeds. When a bird takes flight, it shows the white feathers at the edges of its tail. The "
    "female builds her nest in a hollow among roots or stones, and lays three to five eggs. Both "
    "parents bring insects to the young, who leave the nest after about twelve days."
)
CODE = """\
def summarise(rows):
    total = 0
    largest = None
    for row in rows:
        if row.price is None:
            continue
        total += row.price * row.count
        if largest is None or row.price > largest.price:
            largest = row
    if largest is None:
        raise ValueError("there are no prices in the rows")
    return {"total": total, "largest": largest.name, "rows": len(rows)}
"""


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    target: float
    options: tuple[str, ...] = ("--temp", "0")


SAMPLED = ("--temp", "0.8", "--seed", "1")
TASKS = [
    Task("quoting", f"Repeat the following text exactly.\n\n{PASSAGE}", 2),
    Task(
        "editing prose",
        "Correct the spelling mistakes in this text:\n\n"
        + PASSAGE.replace("winter", "wintr").replace("feathers", "fethers"),
        2,
    ),
    Task("editing code", f"Add a docstring to this function.\n\n```python\n{CODE}```", 2),
    Task("free text, greedy", "Explain why the sky is blue and why sunsets are red.", 0.97),
    Task("free text, sampled", "Write a story about a lighthouse keeper.", 0.97, SAMPLED),
]


def reply(a: argparse.Namespace, task: Task, mode: str) -> dict[str, Any]:
    command = [a.build / "junco", "run", a.model, "-p", task.prompt, *task.options, "--json"]
    command += ["-t", a.threads, "-n", a.tokens, "--speculate", mode]
    result = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    if result.returncode != 0:
        raise SystemExit(result.stderr.decode().strip())
    answer: dict[str, Any] = json.loads(result.stdout)
    return answer


def measure(a: argparse.Namespace, task: Task) -> str:
    """A row of the table. The two modes take turns to go first."""
    rounds = [
        {mode: reply(a, task, mode) for mode in (("off", "auto"), ("auto", "off"))[i % 2]}
        for i in range(a.rounds)
    ]
    first = rounds[0]["off"]
    for answer in (answer for pair in rounds for answer in pair.values()):
        if any(answer[key] != first[key] for key in ("tokens", "text", "finish_reason")):
            raise SystemExit(f"{task.name}: the replies differ")
    if a.show:
        print(f"\n{first['text']}\n")
    speeds = {mode: [r[mode]["timings"]["decode_tok_s"] for r in rounds] for mode in rounds[0]}
    ratios = [auto / off for auto, off in zip(speeds["auto"], speeds["off"], strict=True)]
    accepted, drafted = (
        statistics.median_low(r["auto"][key] for r in rounds)
        for key in ("accepted_tokens", "drafted_tokens")
    )
    cells = [
        task.name,
        str(first["generated_tokens"]),
        f"{accepted} of {drafted}",
        *(f"{statistics.median(speeds[mode]):.0f}" for mode in ("off", "auto")),
        f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{task.target:g}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="by default, SmolLM2-135M in Q8_0")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=160, help="the most in a reply")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="the tasks whose names have this in them")
    parser.add_argument("--show", action="store_true", help="print the replies too")
    a = parser.parse_args()
    a.model = a.model or assets.smollm("Q8_0")
    print("| Task | Tokens | Drafts accepted | Off, tok/s | Auto, tok/s | Ratio | Target |")
    print("|---|---|---|---|---|---|---|")
    for task in TASKS:
        if a.only in task.name:
            print(measure(a, task), flush=True)
    print(f"All replies were equal. Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")


if __name__ == "__main__":
    main()
