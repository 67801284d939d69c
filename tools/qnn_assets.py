"""ONNX Runtime and Qualcomm's plugin, whose libraries for x86 emulate a Snapdragon's NPU."""

from pathlib import Path

import assets


def onnxruntime() -> Path:
    """A folder for PYTHONPATH. Set ORT_DISABLE_TELEMETRY=1 before importing from it."""
    return assets.pypi_package("onnxruntime", "1.32.0")


def library_folders() -> list[Path]:
    """The folders in which the qnn route finds all that it loads."""
    plugin = assets.pypi_package("onnxruntime-qnn", "2.7.0")
    return [onnxruntime() / "onnxruntime/capi", plugin / "onnxruntime_qnn"]


def headers() -> Path:
    """The folder of onnxruntime_c_api.h, from the oldest release that junco takes."""

    def install(folder: Path) -> None:
        if not assets.conda_create(folder, "--no-deps", "onnxruntime-cpp=1.24.2=*cpu*"):
            raise assets.UnavailableError(
                "ONNX Runtime's headers come from conda-forge: install micromamba"
            )

    folder = assets.environment("onnxruntime-cpp-1.24.2", install)
    return folder / "include/onnxruntime/core/session"
