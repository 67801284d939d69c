#!/usr/bin/env python3
"""Google's LiteRT-LM library and client, and .litertlm models: made once, and then cached."""

import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

import assets

TOOLS = Path(__file__).resolve().parent
RELEASES = {
    "0.18": ("litert-lm-api", "0.18.1"),
    "1.0": ("litert-lm-api-nightly", "0.19.0.dev20261026"),
}
ANDROID_PLATFORM = "android_23_arm64_v8a"
BUILDER = {
    "litert-lm-builder": "0.18.1",
    "ai-edge-litert": "2.3.0",  # for TFLite's schema
    "absl-py": "2.5.1",
    "flatbuffers": "26.12.11",
    "protobuf": "7.37.1",
    "tomli": "2.5.0",
}


def client(abi: str = "0.18") -> Path:
    """A folder for PYTHONPATH with Google's package `litert_lm`, whose C API is "0.18" or "1.0"."""
    return assets.pypi_package(*RELEASES[abi])


def library(abi: str = "0.18") -> Path:
    """The folder with liblitert-lm.so for this machine."""
    return client(abi) / "litert_lm"


def android_package() -> Path:
    """The same package for Android on arm64."""
    name, version = RELEASES["0.18"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    pip += ["--only-binary=:all:", f"--platform={ANDROID_PLATFORM}", f"{name}=={version}"]
    return assets.cached(
        f"packages/{name}-{version}-{ANDROID_PLATFORM}",
        lambda path: assets.run(*pip, "--target", path),
    )


def digest(script: Path) -> str:
    return hashlib.sha256(script.read_bytes()).hexdigest()[:12]


def toys() -> Path:
    """A folder with the models of litertlm_toy.py."""
    script = TOOLS / "litertlm_toy.py"

    def make(path: Path) -> None:
        packages = os.pathsep.join(str(assets.pypi_package(*it)) for it in BUILDER.items())
        assets.run("env", f"PYTHONPATH={packages}", sys.executable, "-B", script, path)

    return assets.cached(f"models/litertlm-toys-{digest(script)}", make)


def exporter_python() -> Path:
    def install(folder: Path) -> None:
        torch = "python=3.11", "pytorch-cpu=2.13", "torchvision=*=cpu*", "pip"
        if not assets.conda_create(folder, *torch):
            raise assets.UnavailableError("the exporter needs conda-forge: install micromamba")
        packages = "litert-torch==0.10.0", "transformers==5.19.0"
        assets.run(folder / "bin/python", "-m", "pip", "install", "--quiet", *packages)

    return assets.environment("litert-torch-0.10.0", install) / "bin/python"


def smollm() -> Path:
    """SmolLM2-135M-Instruct in int8, with a context of 1,024 tokens."""
    return assets.cached(
        "models/smollm2-135m-instruct.litertlm",
        lambda path: assets.run(
            exporter_python(), TOOLS / "litertlm_export.py", path, assets.smollm_checkpoint()
        ),
    )


def tiny_gemma4() -> Path:
    """A random Gemma 4 of two layers, with its encoders of images and audio."""
    return assets.cached(
        "models/tiny-gemma4.litertlm",
        lambda path: assets.run(exporter_python(), TOOLS / "litertlm_export.py", path),
    )


def main() -> None:
    known: dict[str, Callable[[], Path]] = {
        "library": library,
        "library-1.0": lambda: library("1.0"),
        "android": android_package,
        "toys": toys,
        "smollm2": smollm,
        "tiny-gemma4": tiny_gemma4,
    }
    assets.prepare_named(known, __doc__)


if __name__ == "__main__":
    main()
