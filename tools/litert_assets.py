"""LiteRT's library, its Python package, and its compiler for Qualcomm's NPUs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt

import assets
import qnn_assets

RUN = """
import sys
import numpy as np
from ai_edge_litert.interpreter import Interpreter
model, x, outputs = sys.argv[1:]
np.savez(outputs, **Interpreter(model_path=model).get_signature_runner()(x=np.load(x)))
"""

LIST_OPERATIONS = """
import sys
from ai_edge_litert import schema_py_generated as schema
model = schema.Model.GetRootAs(open(sys.argv[1], "rb").read())
names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
body = model.Subgraphs(0)
for i in range(body.OperatorsLength()):
    code = model.OperatorCodes(body.Operators(i).OpcodeIndex())
    print((code.CustomCode() or b"").decode() or names[code.BuiltinCode()])
"""


class LiteRtError(Exception):
    """LiteRT refused a file, or a part of one."""


def package() -> Path:
    """Of the releases whose compiler takes float inputs, the one that fits qnn_assets' QNN."""
    return assets.pypi_package("ai-edge-litert", "2.3.0") / "ai_edge_litert"


def library_folders() -> list[Path]:
    """The folders in which the litert route finds LiteRT, and no NPU."""
    return [package()]


def qualcomm_plugin_folder() -> Path:
    return package() / "vendors/qualcomm/compiler"


def qualcomm_environment() -> dict[str, str]:
    """What a process needs to load Qualcomm's plugin."""

    def make_stand_in(folder: Path) -> None:
        folder.mkdir()
        assets.run("cc", "-shared", "-xc", os.devnull, "-o", folder / "libQnnLpai.so")

    # The plugin links to that library, which no wheel has, and calls nothing in it.
    folders = [qnn_assets.library_folders()[1], assets.cached("packages/empty-lpai", make_stand_in)]
    return {"LD_LIBRARY_PATH": os.pathsep.join(map(str, folders))}


def output_of(*command: str | Path, env: dict[str, str]) -> str:
    result = subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        raise LiteRtError(f"{command[0]} exited with {result.returncode}: {result.stderr[-2000:]}")
    return result.stdout


def python_path() -> list[Path]:
    """The folders from which ai_edge_litert can be imported."""
    return [package().parent, assets.pypi_package("flatbuffers", "25.12.19")]


def run_script(script: str, *arguments: Path) -> str:
    """The package runs in a process of its own, since it is not among the tools' requirements."""
    env = {"PYTHONPATH": os.pathsep.join(map(str, python_path())), "OPENBLAS_NUM_THREADS": "1"}
    return output_of(sys.executable, "-c", script, *arguments, env=env)


def run_tflite(model: Path, x: npt.NDArray[np.float32]) -> dict[str, npt.NDArray[np.float32]]:
    """Runs a file's signature on x, of [1, n_tokens, width], and gives its outputs by name."""
    with tempfile.TemporaryDirectory() as folder:
        given, outputs = Path(folder, "x.npy"), Path(folder, "y.npz")
        np.save(given, x)
        run_script(RUN, model, given, outputs)
        with np.load(outputs) as arrays:
            return dict(arrays)


def operations(model: Path) -> list[str]:
    return run_script(LIST_OPERATIONS, model).split()


def compile_for_qualcomm(model: Path, compiled: Path, soc: str = "SM8650") -> None:
    """Raises LiteRtError unless it took every operation, which its exit status does not tell."""
    output_of(
        package() / "tools/apply_plugin_main",
        "--cmd=apply",
        f"--model={model}",
        "--soc_manufacturer=Qualcomm",
        f"--soc_model={soc}",
        f"--libs={qualcomm_plugin_folder()}",
        f"-o={compiled}",
        env=qualcomm_environment(),
    )
    if (left := operations(compiled)) != ["DISPATCH_OP"]:
        raise LiteRtError(f"Qualcomm's compiler left {model.name} as {', '.join(left)}")
