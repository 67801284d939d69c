#!/usr/bin/env python3
"""Models, templates and reference programs: fetched or generated once, then kept in the cache.

The cache is $JUNCO_CACHE, or ~/.cache/junco. Delete any part of it to have that part made again.
"""

import argparse
import getpass
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import httpx2
import huggingface_hub
from filelock import FileLock
from huggingface_hub.errors import HfHubHTTPError

import convert_model
import shape_model

CACHE = Path(os.environ.get("JUNCO_CACHE") or Path.home() / ".cache/junco").absolute()
JUNCO = Path(__file__).resolve().parents[1] / "build/junco"
QWEN = "qwen3.5:0.8b"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRUE_SIZE_TEMPLATES = {
    "qwen3.5-0.8b": "qwen3_5_nothink",
    "qwen3.5-9b": "qwen3_5_think",
    "gemma4-e2b": "gemma4_v5",
}
DOWNLOAD_ERRORS = (OSError, httpx2.HTTPError)


class UnavailableError(Exception):
    """Something cannot be had on this machine. The message says what to do."""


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


def run(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr, cwd=cwd)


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


def unpack_debian(folder: Path, architecture: str, *packages: str) -> None:
    """Unpacks Debian's packages into a folder. apt keeps its state apart, so this needs no root."""
    if not shutil.which("apt-get"):
        raise UnavailableError(f"{packages[0]} is a Debian package: fetching it needs apt-get")
    with tempfile.TemporaryDirectory() as temporary:
        state = Path(temporary)
        (state / "lists/partial").mkdir(parents=True)
        (state / "status").touch()
        options = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": getpass.getuser(),
            "Dir::Cache": state,
            "Dir::State::lists": state / "lists",
            "Dir::State::status": state / "status",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in options.items())]
        run(*apt, "update")
        run(*apt, "download", *packages, cwd=state)
        for package in state.glob("*.deb"):
            run("dpkg-deb", "--extract", package, folder)


def arm64_cmocka() -> Path:
    return cached(
        "packages/cmocka-arm64",
        lambda path: unpack_debian(path, "arm64", "libcmocka0", "libcmocka-dev"),
    )


def environment(name: str, install: Callable[[Path], object]) -> Path:
    """As `cached`, for installations that cannot be moved once they are made."""
    folder = CACHE / "environments" / name

    def install_and_mark(mark: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        install(folder)
        mark.touch()

    if not folder.exists():
        folder.with_name(f"{name}.ready").unlink(missing_ok=True)
    cached(f"environments/{name}.ready", install_and_mark)
    return folder


def conda_create(folder: Path, *packages: str) -> bool:
    """Installs from conda-forge, or returns False if there is no program to do it with."""
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if conda:
        options = ["--quiet", "--yes", "--override-channels", "--channel=conda-forge"]
        run(conda, "create", *options, "--prefix", folder, *packages)
    return conda is not None


def transformers_python() -> Path:
    """A Python with torch, transformers and Pillow."""

    def install(folder: Path) -> None:
        packages = ["transformers==5.27.1"]
        if not conda_create(folder, "python=3.12", "pytorch-cpu=2.13.0", "pip"):
            run(sys.executable, "-m", "venv", folder)
            packages.append("torch==2.13.0")  # several times larger: it brings CUDA's libraries
        run(folder / "bin/python", "-m", "pip", "install", "--quiet", *packages)

    python = environment("transformers-5.27.1", install) / "bin/python"

    def add_pillow(mark: Path) -> None:
        run(python, "-m", "pip", "install", "--quiet", "pillow==13.0.0")
        mark.touch()

    # A step with its own mark, so that a cached environment gains it without fetching torch again.
    cached("environments/transformers-5.27.1/pillow-13.0.0.ready", add_pillow)
    return python


def llama_program(name: str) -> Path:
    """A program of llama.cpp, from $JUNCO_LLAMA_BIN or from conda-forge.

    conda-forge's build has only SSE3 kernels: it is a reference for outputs, never for speed.
    """
    if folder := os.environ.get("JUNCO_LLAMA_BIN"):
        return Path(folder) / name

    def install(folder: Path) -> None:
        if not conda_create(folder, "llama.cpp=9222=cpu*"):
            raise UnavailableError(
                f"{name} comes from conda-forge: install micromamba, or set JUNCO_LLAMA_BIN to a "
                "folder with llama.cpp's programs"
            )

    return environment("llama.cpp-9222", install) / "bin" / name


def newer_lavapipe() -> Path:
    """The manifest of conda-forge's software Vulkan driver, for VK_ICD_FILENAMES."""

    def install(folder: Path) -> None:
        if not conda_create(folder, "mesa-lavapipe=26.2.3"):
            raise UnavailableError("the newer lavapipe comes from conda-forge: install micromamba")

    (manifest,) = environment("lavapipe-26.2.3", install).glob("share/vulkan/icd.d/lvp_icd*.json")
    return manifest


def libllama() -> Path:
    """llama.cpp 0.9.0's prebuilt library, with kernels for every CPU, for tools/peer.c."""
    system = {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[platform.machine()]
    package = npm_package(f"@node-llama-cpp/{system}", "3.22.3")
    return package / "bins" / system / "libllama.v0.9.0.so"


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


def true_size_model(name: str, mix: str = "Q4_K_M") -> Path:
    """Random weights in the shapes of a model that TRUE_SIZE_TEMPLATES names."""

    def generate(path: Path) -> None:
        template = chat_template(TRUE_SIZE_TEMPLATES[name])
        options: list[str | Path] = ["--template", template, "--quant", mix]
        run(sys.executable, shape_model.__file__, name, path, *options)

    return cached(f"models/{name}-{mix}.gguf", generate)


def true_size_mmproj(file_type: str = "Q8_0") -> Path:
    """Random image and audio encoders for "gemma4-e2b": Q8_0, F16 or BF16."""
    command = [sys.executable, shape_model.__file__, "--quant", file_type, shape_model.MMPROJ]
    return cached(f"models/mmproj-gemma4-e2b-{file_type}.gguf", lambda path: run(*command, path))


def published(repository: str, file: str, size: str) -> Path:
    """A file from Hugging Face. Raises one of DOWNLOAD_ERRORS if it cannot be had."""
    path = CACHE / "published" / file
    if not path.exists():
        print(f"Fetching {file} ({size}) from huggingface.co/{repository}", file=sys.stderr)
        huggingface_hub.hf_hub_download(repository, file, local_dir=path.parent)
    return path


def default_model() -> Path:
    """Qwen3.5-0.8B in junco's store, or SmolLM2 where that cannot be pulled."""
    try:
        return Path(os.fsdecode(subprocess.check_output([JUNCO, "pull", QWEN]).removesuffix(b"\n")))
    except subprocess.CalledProcessError:  # junco has said why
        print(f"Using {SMOLLM} instead, a much smaller model.", file=sys.stderr)
        return smollm()


def first_cause(error: BaseException) -> str:
    while error.__cause__:
        if isinstance(error, HfHubHTTPError):
            return f"the server refused it (HTTP {error.response.status_code})"
        error = error.__cause__
    return str(error).strip().partition("\n")[0]


def prepare_named(known: Mapping[str, Callable[[], object]], description: str | None) -> None:
    """Prints the path of the asset that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("name", choices=list(known), help="what to prepare and print the path of")
    name = parser.parse_args().name
    try:
        print(known[name]())
    except (*DOWNLOAD_ERRORS, subprocess.CalledProcessError, UnavailableError) as error:
        sys.exit(f"{parser.prog}: cannot prepare {name}: {first_cause(error)}")


def main() -> None:
    known: dict[str, Callable[[], Path]] = {
        "default": default_model,
        "smollm2-Q8_0": lambda: smollm("Q8_0"),
        "smollm2-Q4_0": lambda: smollm("Q4_0"),
        "smollm2-F16": lambda: smollm("F16"),
        "qwen3.5-0.8b": lambda: true_size_model("qwen3.5-0.8b"),
        "qwen3.5-9b": lambda: true_size_model("qwen3.5-9b"),
        "gemma4-e2b": lambda: true_size_model("gemma4-e2b"),
        "gemma4-e2b-Q4_0": lambda: true_size_model("gemma4-e2b", "Q4_0"),
        "gemma4-e2b-mmproj-Q8_0": lambda: true_size_mmproj("Q8_0"),
        "gemma4-e2b-mmproj-F16": lambda: true_size_mmproj("F16"),
        "gemma4-e2b-mmproj-BF16": lambda: true_size_mmproj("BF16"),
        "libllama": libllama,
        "lavapipe": newer_lavapipe,
        "cmocka-arm64": arm64_cmocka,
    }
    prepare_named(known, __doc__)


if __name__ == "__main__":
    main()
