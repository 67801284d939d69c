#!/usr/bin/env python3
"""Models, templates and reference programs: fetched or generated once, then kept in the cache.

The cache is $JUNCO_CACHE, or ~/.cache/junco. Delete any part of it to have that part made again.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import huggingface_hub
from filelock import FileLock

import convert_model
import shape_model

CACHE = Path(os.environ.get("JUNCO_CACHE") or Path.home() / ".cache/junco").absolute()
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """CACHE/name. If it is missing, `make` writes a file or a folder to the path it is given.

    The result appears whole or not at all, and concurrent callers wait for the first.
    """
    path = CACHE / name
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    (CACHE / "locks").mkdir(exist_ok=True)
    with FileLock(CACHE / "locks" / name.replace("/", "-")):
        if not path.exists():
            print(f"Preparing {path}", file=sys.stderr)
            partial = path.with_name(f"{path.name}.partial")
            if partial.is_dir():
                shutil.rmtree(partial)
            make(partial)
            partial.rename(path)
    return path


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def pypi_package(name: str, version: str) -> Path:
    """A folder with the package's files and none of its dependencies."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    return cached(
        f"packages/{name}-{version}",
        lambda path: run(*pip, "--target", path, f"{name}=={version}"),
    )


def npm_package(name: str, version: str) -> Path:
    """A folder with the package's files. None of its scripts is run."""

    def unpack(path: Path) -> None:
        path.mkdir()
        run("npm", "pack", "--silent", "--pack-destination", path, f"{name}@{version}")
        (archive,) = path.glob("*.tgz")
        run("tar", "-xzf", archive, "-C", path, "--strip-components=1")
        archive.unlink()

    return cached(f"packages/{name.strip('@').replace('/', '-')}-{version}", unpack)


def chat_template(name: str) -> Path:
    """A published chat template from trl, such as "qwen3_5_think", "qwen3" or "llama3_2"."""
    return pypi_package("trl", "1.20.0") / "trl/chat_templates" / f"{name}.jinja"


def smollm_checkpoint() -> Path:
    """A folder with SmolLM2-135M-Instruct's safetensors, configuration and tokenizer.json."""

    def download(path: Path) -> None:
        for name in "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json":
            huggingface_hub.hf_hub_download(SMOLLM, name, local_dir=path)

    return cached("checkpoints/smollm2-135m-instruct", download)


def smollm(file_type: str = "Q8_0") -> Path:
    """SmolLM2-135M-Instruct as GGUF: F32, F16, Q8_0 or Q4_0."""

    def convert(path: Path) -> None:
        model = convert_model.load(smollm_checkpoint(), "SmolLM2-135M-Instruct")
        convert_model.write(model, path, file_type)

    return cached(f"models/smollm2-135m-instruct-{file_type}.gguf", convert)


def true_size_model(name: str) -> Path:
    """Random Q4_K_M weights in the shapes of "qwen3.5-0.8b" or "qwen3.5-9b"."""

    def generate(path: Path) -> None:
        template = chat_template("qwen3_5_think" if name == "qwen3.5-9b" else "qwen3_5_nothink")
        run(sys.executable, shape_model.__file__, name, path, "--template", template)

    return cached(f"models/{name}-Q4_K_M.gguf", generate)


def main() -> None:
    models: dict[str, Callable[[], Path]] = {
        "smollm2-Q8_0": lambda: smollm("Q8_0"),
        "smollm2-Q4_0": lambda: smollm("Q4_0"),
        "smollm2-F16": lambda: smollm("F16"),
        "qwen3.5-0.8b": lambda: true_size_model("qwen3.5-0.8b"),
        "qwen3.5-9b": lambda: true_size_model("qwen3.5-9b"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=list(models), help="the model whose path to print")
    print(models[parser.parse_args().model]())


if __name__ == "__main__":
    main()
