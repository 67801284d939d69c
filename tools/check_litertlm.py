#!/usr/bin/env python3
"""Compare junco with Google's own client on exported .litertlm models, on both ABIs.

The models are SmolLM2, and a tiny random Gemma 4 that is given an image and audio. The first run
installs Google's exporter (3 GB) and takes some minutes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import litertlm_assets

Reply = dict[str, Any]


def lines_of(command: list[str | Path], env: dict[str, str]) -> list[Reply]:
    done = subprocess.run(command, env=os.environ | env, capture_output=True, timeout=900)
    if done.returncode != 0 or done.stderr:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}: {done.stderr[-2000:]!r}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def ours(driver: Path, abi: str, model: Path, *steps: str) -> list[Reply]:
    """Anything on stderr is a failure."""
    with tempfile.TemporaryDirectory() as cache:
        return lines_of(
            [driver, model, litertlm_assets.library(abi), *steps], {"JUNCO_CACHE": cache}
        )


def googles(abi: str, model: Path, *steps: str) -> list[Reply]:
    client = litertlm_assets.TOOLS / "litertlm_client.py"
    path = {"PYTHONPATH": str(litertlm_assets.client(abi))}
    return lines_of([sys.executable, "-B", client, model, *steps], path)


def essence(replies: list[Reply]) -> list[tuple[Any, Any]]:
    """Each reply's pieces, as they were cut, and how many tokens they took."""
    return [(reply.get("pieces"), reply.get("generated")) for reply in replies]


def text_of(reply: Reply) -> str:
    return "".join(text for kind, text in reply["pieces"] if kind == "text")


def write_image(path: Path, seed: int) -> str:
    pixels = np.random.RandomState(seed).randint(0, 256, (6, 9, 3), np.uint8)
    image = Image.fromarray(pixels).resize((301, 200), Image.Resampling.BICUBIC)
    image.save(f"{path}.png")
    path.write_bytes(image.tobytes())
    return f"image={image.width},{path}"


def write_clip(path: Path, hertz: int) -> str:
    seconds = np.arange(24000) / 16000
    samples = (9000 * np.sin(2 * np.pi * hertz * seconds * (1 + seconds))).astype("<i2").tobytes()
    with wave.open(f"{path}.wav", "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples)
    path.write_bytes(samples)
    return f"audio={path}"


def cases(folder: Path) -> Iterator[tuple[str, Path, list[str]]]:
    smollm, gemma = litertlm_assets.smollm(), litertlm_assets.tiny_gemma4()
    chat = ["text=What is the capital of France?", "send", "text=And of Italy?", "send"]
    sampled = ["temperature=0.8", "top_k=40", "top_p=0.9", "seed=5"]
    yield "SmolLM2, greedy", smollm, ["system=Answer briefly.", "max=64", *chat]
    yield "SmolLM2, sampled", smollm, [*sampled, "max=64", *chat]
    images = [write_image(folder / f"image{seed}", seed) for seed in (1, 2)]
    clips = [write_clip(folder / f"clip{hertz}", hertz) for hertz in (200, 1500)]
    ask = ["max=24", "text=Describe it.", "send"]
    yield "Gemma 4, text", gemma, ask
    for i in 0, 1:
        yield f"Gemma 4, image {i + 1}", gemma, [images[i], *ask]
        yield f"Gemma 4, clip {i + 1}", gemma, [clips[i], *ask]
    both = ["text=See ", images[0], "text= and hear ", clips[0]]
    for i in 0, 1:
        earlier = [images[i], clips[0], "add=user", "text=Yes.", "add=assistant"]
        yield f"Gemma 4, image {i + 1} in the history", gemma, [*earlier, *ask]
    yield "Gemma 4, both", gemma, [*both, *ask, "text=More.", "send"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", type=Path, nargs="?", default=Path("build/tests/litertlm_chat"))
    driver = parser.parse_args().driver
    if not driver.exists():
        sys.exit(f"{driver} is missing; run `cmake --build build --target litertlm_chat`")
    n_failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for abi in litertlm_assets.RELEASES:
            seen = set()
            for name, model, steps in cases(Path(folder)):
                found, expected = ours(driver, abi, model, *steps), googles(abi, model, *steps)
                text = " | ".join(reply["error"] or text_of(reply) for reply in found)
                # A reply that another case also gave would not show that its input was heard.
                is_good = essence(found) == essence(expected) and text not in seen
                seen.add(text)
                n_failed += not is_good
                n_tokens = sum(reply["generated"] for reply in expected)
                verdict = "same" if is_good else "FAILED"
                print(f"{abi:5}{name:33}{n_tokens:4} tokens  {verdict:7}{text[:60]!r}", flush=True)
    sys.exit(n_failed > 0)


if __name__ == "__main__":
    main()
