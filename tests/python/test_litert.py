"""The .tflite writer and the litert route, against float64, with Google's and Qualcomm's code."""

import json
import os
import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from gguf import GGMLQuantizationType as TensorType

import litert_assets
import qnn_assets
from engines import BUILD, ROOT, built, run
from test_tensor_types import FLOATS, SCALES

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="Qualcomm's tools need x86")
REFUSED = 3  # the driver's exit status


@dataclass
class Graph:
    curve: str
    width: int
    rows: str
    gate_gain: float = 1
    up_gain: float = 1
    type_name: str = "Q8_0"
    n_tokens: int = 16

    @property
    def bound(self):
        """Rounding to int8 leaves up to about 1e-2 in each product."""
        return 0.012 if self.curve == "linear" else 0.02

    def drive(self, action, folder, libraries=(), env=None, status=0):
        shape = [self.curve, TensorType[self.type_name].value, self.n_tokens, self.width, self.rows]
        command = [built(BUILD / "tests/npu/run_litert"), action, folder, *shape]
        folder.mkdir(exist_ok=True)
        return run(*command, self.gate_gain, self.up_gain, *libraries, env=env, status=status)

    def report(self, *arguments, **options):
        """The last line, since Qualcomm's libraries for x86 print too."""
        return json.loads(self.drive(*arguments, **options).stdout.splitlines()[-1])

    def refusal(self, *arguments, **options):
        return self.drive(*arguments, **options, status=REFUSED).stdout.decode()


FORMS = {
    "projections": Graph("linear", 256, "40,4,33,8", type_name="Q4_K"),
    "silu": Graph("silu", 64, "96"),
    "gelu": Graph("gelu", 64, "96"),
    "silu-gains": Graph("silu", 64, "96", 4, 0.25),
    "gelu-gains": Graph("gelu", 64, "96", 4000, 0.25),
}
SMALL = FORMS["gelu"]


def errors(folder, outputs):
    """The L2 distance of each output from the file of its name, over the norm of that."""
    assert sorted(outputs) == sorted(path.name for path in folder.glob("y?"))
    expected = {name: np.fromfile(folder / name) for name in outputs}
    return [np.linalg.norm(outputs[k].ravel() - y) / np.linalg.norm(y) for k, y in expected.items()]


def results(folder):
    return {f"y{path.name[1]}": np.fromfile(path, np.float32) for path in folder.glob("z?")}


@pytest.fixture(scope="module")
def npu_folder(tmp_path_factory):
    """A maker called Fake, which has Qualcomm's compiler and a dispatch library that echoes."""
    folder = tmp_path_factory.mktemp("maker")
    shutil.copy(built(BUILD / "tests/npu/dispatch/libLiteRtDispatch_Fake.so"), folder)
    real = litert_assets.qualcomm_plugin_folder()
    run(
        *("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", ROOT / "tests/npu/named_chip.c"),
        *("-o", folder / "libLiteRtCompilerPlugin_Fake.so", f"-Wl,--no-as-needed,-rpath,{real}"),
        real / "libLiteRtCompilerPlugin_Qualcomm.so",
    )
    return folder


@pytest.fixture
def phone(npu_folder):
    """phone(NAME=value) gives the arguments of a driver that finds that maker."""
    libraries = [*litert_assets.library_folders(), npu_folder]
    env = litert_assets.qualcomm_environment() | {"CHIP": "SM8650"}
    return lambda **more: {"libraries": libraries, "env": env | more}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_runs_on_the_cpu_back_end_in_silence(form, tmp_path):
    result = FORMS[form].drive("named", tmp_path, litert_assets.library_folders())
    report = json.loads(result.stdout)
    assert result.stderr == b""
    assert report["is_emulated"]
    assert "CPU" in report["name"]
    assert 0 < report["error"] < FORMS[form].bound


def test_every_type_is_taken(tmp_path):
    for name in [*FLOATS, *SCALES]:
        graph = Graph("linear", 256, "24", type_name=name, n_tokens=4)
        assert graph.report("named", tmp_path, litert_assets.library_folders())["error"] < 0.012


@pytest.mark.parametrize("form", FORMS)
def test_the_python_package_runs_a_written_file(form, tmp_path):
    """It rounds inputs to 8 bits too."""
    graph = FORMS[form]
    graph.drive("write", tmp_path)
    x = np.fromfile(tmp_path / "x", np.float32).reshape(1, graph.n_tokens, graph.width)
    outputs = litert_assets.run_tflite(tmp_path / "graph.tflite", x)
    assert max(errors(tmp_path, outputs)) < 1.5 * graph.bound


@needs_x86
def test_qualcomms_compiler_takes_every_operation_and_its_code_is_right(tmp_path):
    for form, graph in FORMS.items():
        graph.drive("write", tmp_path / form)
        files = (tmp_path / form / name for name in ("graph.tflite", "compiled.tflite"))
        litert_assets.compile_for_qualcomm(*files)
    path = os.pathsep.join(map(str, [*litert_assets.python_path(), qnn_assets.onnxruntime()]))
    plugin = qnn_assets.library_folders()[1] / "libonnxruntime_providers_qnn.so"
    script = Path(__file__).with_name("run_hexagon_code.py")
    run(sys.executable, script, plugin, *FORMS, cwd=tmp_path, env={"PYTHONPATH": path})
    for form, graph in FORMS.items():
        assert max(errors(tmp_path / form, results(tmp_path / form))) < graph.bound, form


@needs_x86
def test_the_check_of_the_compiler_sees_operations_that_are_left(tmp_path, monkeypatch, npu_folder):
    SMALL.drive("write", tmp_path)
    monkeypatch.setattr(litert_assets, "qualcomm_plugin_folder", lambda: npu_folder)
    monkeypatch.setenv("CHIP", "SM8650")
    monkeypatch.setenv("REFUSED", "150")
    monkeypatch.setenv("LD_PRELOAD", str(litert_assets.package() / "libLiteRt.so"))
    with pytest.raises(litert_assets.LiteRtError, match=r"DISPATCH_OP, .*GELU"):
        litert_assets.compile_for_qualcomm(tmp_path / "graph.tflite", tmp_path / "compiled.tflite")


@needs_x86
def test_compiled_code_gets_its_buffers_through_a_dispatch_library(phone, tmp_path):
    graph = FORMS["projections"]
    graph.drive("write", tmp_path)
    report = graph.report("any", tmp_path, **phone())
    assert (report["name"], report["is_emulated"]) == ("Fake NPU (LiteRT)", False)
    x, outputs = np.fromfile(tmp_path / "x", np.float32), results(tmp_path)
    for i, n_rows in enumerate(map(int, graph.rows.split(","))):
        np.testing.assert_array_equal(outputs[f"y{i}"], (i + 2) * x[: graph.n_tokens * n_rows])


@needs_x86
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"REFUSED": 150}, "does not take the operation GELU"),
        ({"REFUSED": 9}, "does not take the operation FULLY_CONNECTED"),
        ({"LD_LIBRARY_PATH": ""}, "compiled nothing"),
        ({"JUNCO_FAKE_DISPATCH": "absent"}, "could not run a graph"),
        ({"JUNCO_FAKE_DISPATCH": "padded"}, "16 rows of 64 floats laid out in 5120 bytes"),
        ({"JUNCO_FAKE_DISPATCH": "fails"}, "could not run a graph"),
        ({"SOC": "sm8750"}, "only for the chip that it runs on, not for SM8750"),
        ({"NO_FP16": 1}, "compute in fp16"),
    ],
)
def test_an_npu_that_cannot_serve_is_refused(settings, words, phone, tmp_path):
    """Naming the route does not turn that into a run on the CPU."""
    assert words in SMALL.refusal("named", tmp_path, **phone(**settings))


def test_missing_libraries_are_named(tmp_path):
    libraries = [*litert_assets.library_folders(), tmp_path]
    assert "libLiteRt.so was not found" in SMALL.refusal("named", tmp_path)
    assert "holds libLiteRtDispatch_MAKER.so" in SMALL.refusal("any", tmp_path, libraries)
    (tmp_path / "libLiteRtDispatch_MediaTek.so").touch()
    (tmp_path / "libLiteRtCompilerPlugin_Qualcomm.so").touch()
    assert "libLiteRtCompilerPlugin_MediaTek.so" in SMALL.refusal("named", tmp_path, libraries)
    (tmp_path / "libLiteRtCompilerPlugin_MediaTek.so").touch()
    assert "compiled nothing" in SMALL.refusal("any", tmp_path, libraries)
    (tmp_path / "libLiteRtDispatch_Qualcomm.so").touch()
    assert "holds several" in SMALL.refusal("any", tmp_path, libraries)


def test_an_old_library_is_refused_before_it_is_called(tmp_path):
    source = b"void LiteRtCreateEnvironment(void) { __builtin_trap(); }"
    run("cc", "-shared", "-xc", "-", "-o", tmp_path / "libLiteRt.so", stdin=source)
    assert "too old: it lacks LiteRtCreateModelFromFd" in SMALL.refusal(
        "named", tmp_path, [tmp_path]
    )


LARGE = [Graph("gelu", 1024, "2048", 2, 0.5, n_tokens=64), Graph("linear", 2048, "2048,16")]


@pytest.mark.parametrize("graph", LARGE, ids=lambda graph: graph.curve)
def test_the_cpu_back_end_stays_within_its_costs(graph, tmp_path):
    report = graph.report("named", tmp_path, litert_assets.library_folders())
    assert report["held"][1] / 2 < report["held"][0] < report["held"][1]
    assert report["fixed"][0] < report["fixed"][1]


@needs_x86
@pytest.mark.parametrize("graph", LARGE, ids=lambda graph: graph.curve)
def test_compiling_stays_within_its_costs_and_leaves_one_file(graph, phone, tmp_path):
    report = graph.report("compile", tmp_path, **phone())
    assert [path.name for path in tmp_path.iterdir()] == ["graph.tflite"]
    assert report["compiling"][1] / 4 < report["compiling"][0] < report["compiling"][1]
    assert report["fixed"][0] < report["fixed"][1]
