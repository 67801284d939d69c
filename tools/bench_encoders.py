#!/usr/bin/env python3
"""Time junco's and llama.cpp's image and audio encoders in turn on one mmproj file.

junco runs at its defaults. The peer runs with flash attention on and off, and each figure takes
whichever was better. docs/performance.md has the method.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import wave
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import bench
import page_cache
import samples

# Whole tokens that fill the budget, so that neither engine scales the picture.
SIZES = {70: (432, 336), 140: (624, 480), 280: (912, 672), 560: (1296, 960), 1120: (1824, 1344)}
PEER = "llama.cpp"
PEER_TIME = re.compile(r"(?:encoding done|slice encoded) in (\d+) ms")


def write_media(folder: Path, image_tokens: int, seconds: float) -> dict[str, Path]:
    image, audio = folder / "image.png", folder / "audio.wav"
    Image.open(samples.photo()).resize(SIZES[image_tokens]).save(image)
    with wave.open(str(samples.speech())) as speech, wave.open(str(audio), "wb") as out:
        out.setparams(speech.getparams())
        once = np.frombuffer(speech.readframes(speech.getnframes()), np.int16)
        out.writeframes(np.resize(once, round(seconds * speech.getframerate())).tobytes())
    return {"image": image, "audio": audio}


def time_junco(a: argparse.Namespace, kind: str, file: Path) -> float:
    command = [a.build / "junco", "run", a.model, "--mmproj", a.mmproj, f"--{kind}", file]
    options = ["--image-tokens", a.image_tokens, "--threads", a.threads, "-p", "?", "-n", 0]
    return float(bench.output_of(*command, *options, "--json")["timings"][f"{kind}_ms"]) / 1000


def time_peer(a: argparse.Namespace, flash: int, kind: str, file: Path) -> float:
    """It is stopped once it has logged the time, before it reads the prompt."""
    command = [a.llama_mtmd_cli, "-m", a.model, "--mmproj", a.mmproj, f"--{kind}", file, "-p", "?"]
    command += ["--image-max-tokens", a.image_tokens, "-t", a.threads, "-fa", flash, "-c", 2048]
    command += ["--image-min-tokens", 1, "-n", 1, "--jinja", "--no-repack", "--verbose"]
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        line = ""
        for line in process.stdout or ():
            if found := PEER_TIME.search(line):
                process.kill()
                return int(found[1]) / 1000
    sys.exit(f"{a.llama_mtmd_cli} logged no time for the {kind}; its last line was: {line}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("mmproj", type=Path)
    parser.add_argument("llama_mtmd_cli", type=Path, help="of a build with this CPU's kernels")
    parser.add_argument("--build", type=Path, default=bench.ROOT / "build")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--image-tokens", type=int, choices=list(SIZES), default=280)
    parser.add_argument("--seconds", type=float, default=29.9, help="of audio, under 30")
    a = parser.parse_args()
    if min(a.rounds, a.threads) < 1 or not 0.1 <= a.seconds < 30:
        parser.error("every count must be at least 1, and the audio from 0.1 to under 30 seconds")
    with tempfile.TemporaryDirectory() as folder:
        media = write_media(Path(folder), a.image_tokens, a.seconds).items()

        def timer(time: Callable[[str, Path], float]) -> Callable[[], bench.Figures]:
            return lambda: {f"{kind}, s": time(kind, file) for kind, file in media}

        timers = {
            bench.JUNCO: timer(partial(time_junco, a)),
            (PEER, "flash attention off"): timer(partial(time_peer, a, 0)),
            (PEER, "flash attention on"): timer(partial(time_peer, a, 1)),
        }
        page_cache.evict(a.mmproj)
        rounds = bench.run_rounds(a.rounds, [a.mmproj], timers)
    print(f"{a.mmproj.name} on {bench.cpu_name()}, {a.threads} threads, {a.rounds} rounds\n")
    bench.print_heading([PEER])
    bench.print_rows(rounds, [PEER])


if __name__ == "__main__":
    main()
