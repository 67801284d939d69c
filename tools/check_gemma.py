#!/usr/bin/env python3
"""Check that a real Gemma 4 names what a photograph shows and transcribes a spoken sentence."""

import argparse
import difflib
import json
import re
import subprocess
import sys
from pathlib import Path

import assets
import samples

REPOSITORY = "ggml-org/gemma-4-E2B-it-GGUF"
MODEL, MMPROJ = "gemma-4-E2B-it-Q4_0.gguf", "mmproj-gemma-4-E2B-it-Q8_0.gguf"
SUBJECTS = ("temple", "pagoda", "pavilion", "palace", "tower")
LEAST_SHARE_HEARD = 0.8


def words(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


def names_subject(answer: str) -> bool:
    return any(word.removesuffix("s") in SUBJECTS for word in words(answer))


def transcribes_speech(answer: str) -> bool:
    spoken = words(samples.SPEECH_WORDS)
    runs = difflib.SequenceMatcher(None, spoken, words(answer)).get_matching_blocks()
    return sum(run.size for run in runs) >= LEAST_SHARE_HEARD * len(spoken)


def fetch(file: str, size: str) -> Path:
    try:
        return assets.published(REPOSITORY, file, size)
    except assets.DOWNLOAD_ERRORS as error:
        raise assets.UnavailableError(
            f"cannot get {file}: {assets.first_cause(error)}. With your own copies, run "
            "`make check-gemma MODEL=FILE MMPROJ=FILE`"
        ) from error


def check(junco: Path, model: Path | None, mmproj: Path | None) -> bool:
    if not model:
        model, mmproj = fetch(MODEL, "2.8 GB"), mmproj or fetch(MMPROJ, "557 MB")
    command: list[str | Path] = [junco, "run", model, "--json", "--no-think", "--temp", "0"]
    if mmproj:
        command += ["--mmproj", mmproj]
    questions = [
        ("image", samples.photo(), "Describe this photo in one sentence.", names_subject,
         f"one of the words {', '.join(SUBJECTS)}"),
        ("audio", samples.speech(), "Transcribe this recording.", transcribes_speech,
         f"{LEAST_SHARE_HEARD:.0%} of the words of {samples.SPEECH_WORDS!r}, in order"),
    ]  # fmt: skip
    verdicts = []
    for kind, file, prompt, accepts, wanted in questions:
        output = subprocess.check_output([*command, f"--{kind}", file, "-p", prompt, "-n", "80"])
        answer = json.loads(output)["text"]
        verdicts.append(accepts(answer))
        print(f"{kind}: {'passed' if verdicts[-1] else 'FAILED'}")
        print(f"  wanted: {wanted}\n  answer: {answer!r}", flush=True)
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("junco", type=Path, help="the command to check")
    parser.add_argument("--model", type=Path, help=f"by default {MODEL} from {REPOSITORY}")
    parser.add_argument("--mmproj", type=Path, help="by default the one beside the model")
    args = parser.parse_args()
    try:
        passed = check(args.junco.absolute(), args.model, args.mmproj)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{parser.prog}: {error.cmd[0]} failed with status {error.returncode}")
    except (assets.UnavailableError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
